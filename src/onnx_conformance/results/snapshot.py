"""Snapshots: the published results of many runners, in one small file. docs/formats.md gives the format."""

from __future__ import annotations

import json
import lzma
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from onnx_conformance.errors import InputError
from onnx_conformance.results import journal, migration
from onnx_conformance.results.headers import Header
from onnx_conformance.results.sheets import FLAGS, UNBUILT, Sheet
from onnx_conformance.results.verdicts import Status, Verdict

FORMAT = 2
NAME = "snapshot.json.xz"
SUFFIX = ".json.xz"

_TEXTS_OF_A_CASE = ("types", "requirement", "traits", "special", "model")
_NEED_NO_RULE = {Status.PASS, Status.UNSUPPORTED}
_LETTERS_OF_FORMAT_1 = dict(zip("piwuectohn", Status, strict=True))


def write_snapshot(sheets: Sequence[Sheet], path: Path) -> None:
    """Each distinct verdict is stored once, and so is what is true of a case whoever ran it."""
    about = _about_cases(sheets)
    keys = sorted(about)
    places = {key: place for place, key in enumerate(keys)}
    texts: dict[str, int] = defaultdict(count().__next__, {"": -1, UNBUILT: -1})
    cases: dict[str, Any] = {"case": [key[0] for key in keys], "digest": [key[1] for key in keys]}
    cases |= {name: [texts[about[key][name]] for key in keys] for name in _TEXTS_OF_A_CASE}
    cases |= {name: [int(about[key][name]) for key in keys] for name in FLAGS}

    verdicts: dict[Verdict, int] = defaultdict(count().__next__)
    stored = []
    for sheet in sheets:
        own = [places[key] for key in zip(sheet.fields["case"], sheet.fields["digest"], strict=True)]
        order = np.argsort(own)
        stored.append(
            {
                "headers": [asdict(header) | {"format": journal.FORMAT} for header in sheet.headers],
                "steps": np.diff(np.array(own, int)[order], prepend=0).tolist(),
                "verdict": [verdicts[verdict] for verdict in sheet.fields["verdict"][order]],
            }
        )
    document = {
        "format": FORMAT,
        "cases": cases,
        "texts": list(texts)[2:],
        "verdicts": [verdict.record() for verdict in verdicts],
        "runners": stored,
    }
    draft = path.with_suffix(".draft")
    draft.write_bytes(lzma.compress(json.dumps(document, separators=(",", ":")).encode()))
    draft.replace(path)


def _about_cases(sheets: Sequence[Sheet]) -> dict[tuple[str, str], dict[str, Any]]:
    """By id and digest. A row may lack what another runner's row has, such as the requirement."""
    names = (*_TEXTS_OF_A_CASE, *FLAGS)
    about: dict[tuple[str, str], list[Any]] = {}
    for sheet in sheets:
        columns = [sheet.fields[name].tolist() for name in ("case", "digest", *names)]
        for case, digest, *known in zip(*columns, strict=True):
            earlier = about.setdefault((case, digest), known)
            if earlier != known:
                about[case, digest] = [old or new for old, new in zip(earlier, known, strict=True)]
    return {key: dict(zip(names, known, strict=True)) for key, known in about.items()}


def is_snapshot(path: Path) -> bool:
    """Whether it has our name for one, or starts as one."""
    with suppress(lzma.LZMAError, EOFError, OSError), lzma.open(path) as file:
        if re.match(rb'{"format": ?\d+,\s*"cases"', file.read(32)):
            return True
    return path.name == NAME


def read_snapshot(path: Path, wanted: Callable[[Header], bool] = lambda _: True) -> list[Sheet]:
    """`wanted` keeps only some sheets, by their latest headers."""
    try:
        document = json.loads(lzma.decompress(path.read_bytes()))
        if document["format"] > FORMAT:
            raise InputError(f"{path} has format {document['format']}, which needs a newer onnx-conformance.")
        return _sheets(path, document, wanted)
    except (lzma.LZMAError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not a snapshot ({error!r}).") from error


def _sheets(path: Path, document: dict[str, Any], wanted: Callable[[Header], bool]) -> list[Sheet]:
    texts, cases = np.array([*document["texts"], ""], object), document["cases"]
    cases = dict.fromkeys(("special", "model"), [-1] * len(cases["case"])) | cases
    shared = {name: np.array(cases[name], object) for name in ("case", "digest")}
    shared |= {name: texts[cases[name]] for name in _TEXTS_OF_A_CASE}
    shared |= {name: np.array(cases[name], bool) for name in FLAGS}
    verdicts = np.array([Verdict.of_record(record) for record in document.get("verdicts", [])], object)
    need_no_rule = _need_no_rule(verdicts)

    sheets = []
    for stored in document["runners"]:
        headers = [journal.parse_header(path, header) for header in stored["headers"]]
        if headers and not wanted(headers[-1]):
            continue
        places = np.cumsum(stored["steps"], dtype=int)
        fields = {name: values[places] for name, values in shared.items()}
        if document["format"] == 1:
            fields["verdict"] = _verdicts_of_format_1(stored, headers, fields["case"], texts)
            is_without_rule = _need_no_rule(fields["verdict"])
        else:
            numbers = np.array(stored["verdict"], int)
            fields["verdict"], is_without_rule = verdicts[numbers], need_no_rule[numbers]
        if len(fields["verdict"]) != len(places) or not headers:
            raise ValueError("its lists differ in length")
        fields["requirement"][is_without_rule] = ""
        sheets.append(Sheet(headers, fields))
    return sheets


def _need_no_rule(verdicts: Any) -> Any:
    return np.array([verdict.status in _NEED_NO_RULE for verdict in verdicts], bool)


def _verdicts_of_format_1(stored: dict[str, Any], headers: list[Header], cases: Any, texts: Any) -> Any:
    role, cpu = headers[-1].role, migration.cpu_of(headers)

    @cache
    def verdict(letter: str, message: int, details: int, depends_on_cpu: bool) -> Verdict:
        status, measured = _LETTERS_OF_FORMAT_1[letter], json.loads(texts[details] or "{}")
        return migration.verdict_of(status, texts[message], measured, role, cpu if depends_on_cpu else "")

    depends = [migration.depends_on_cpu(case, role) for case in cases]
    rows = zip(stored["status"], stored["message"], stored["details"], depends, strict=True)
    return np.array([verdict(*row) for row in rows], object)
