"""Snapshots: the published results of many runners, in one small file. docs/results.md gives the format."""

from __future__ import annotations

import json
import lzma
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from onnx_conformance.errors import InputError
from onnx_conformance.results.journal import parse_header
from onnx_conformance.results.rows import Status
from onnx_conformance.results.sheets import FLAGS, Sheet

FORMAT = 1
NAME = "snapshot.json.xz"
SUFFIX = ".json.xz"

_LETTERS = {
    Status.PASS: "p",
    Status.IMPRECISE: "i",
    Status.WRONG: "w",
    Status.UNSUPPORTED: "u",
    Status.ERROR: "e",
    Status.CRASH: "c",
    Status.TIMEOUT: "t",
    Status.UNSPECIFIED: "o",
    Status.HARNESS_ERROR: "h",
    Status.NOT_RUN: "n",
}
_OF_A_CASE = ("types", "requirement", "traits")
_OF_A_RESULT = ("message", "details")


def write_snapshot(sheets: Sequence[Sheet], path: Path) -> None:
    """What is true of a case, whoever ran it, is stored once for each id and digest."""
    texts: dict[str, int] = defaultdict(count().__next__, {"": -1})
    about: dict[tuple[str, str], list[Any]] = {}
    for sheet in sheets:
        names = ("case", "digest", *_OF_A_CASE, *FLAGS)
        for case, digest, *known in zip(*(sheet.fields[name] for name in names), strict=True):
            earlier = about.setdefault((case, digest), known)
            if earlier != known:
                about[case, digest] = [old or new for old, new in zip(earlier, known, strict=True)]
    keys = sorted(about)
    places = {key: place for place, key in enumerate(keys)}
    cases: dict[str, Any] = {"case": [key[0] for key in keys], "digest": [key[1] for key in keys]}
    cases |= {name: [texts[about[key][i]] for key in keys] for i, name in enumerate(_OF_A_CASE)}
    cases |= {name: [int(about[key][i]) for key in keys] for i, name in enumerate(FLAGS, len(_OF_A_CASE))}
    runners = [
        {
            "headers": [asdict(header) for header in sheet.headers],
            "steps": np.diff(
                [places[key] for key in zip(sheet.fields["case"], sheet.fields["digest"], strict=True)],
                prepend=0,
            ).tolist(),
            "status": "".join([_LETTERS[status] for status in sheet.fields["status"]]),
            **{name: [texts[text] for text in sheet.fields[name]] for name in _OF_A_RESULT},
        }
        for sheet in sheets
    ]
    document = {"format": FORMAT, "cases": cases, "texts": list(texts)[1:], "runners": runners}
    draft = path.with_suffix(".draft")
    draft.write_bytes(lzma.compress(json.dumps(document, separators=(",", ":")).encode()))
    draft.replace(path)


def read_snapshot(path: Path) -> list[Sheet]:
    try:
        document = json.loads(lzma.decompress(path.read_bytes()))
        if document["format"] > FORMAT:
            raise InputError(f"{path} has format {document['format']}, which needs a newer onnx-conformance.")
        texts, cases = np.array([*document["texts"], ""], object), document["cases"]
        shared = {name: np.array(cases[name], object) for name in ("case", "digest")}
        shared |= {name: texts[cases[name]] for name in _OF_A_CASE}
        shared |= {name: np.array(cases[name], bool) for name in FLAGS}
        return [_sheet(path, runner, shared, texts) for runner in document["runners"]]
    except (lzma.LZMAError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not a snapshot ({error!r}).") from error


def _sheet(path: Path, runner: dict[str, Any], shared: dict[str, Any], texts: Any) -> Sheet:
    statuses = {letter: status.value for status, letter in _LETTERS.items()}
    places = np.cumsum(runner["steps"], dtype=int)
    fields = {name: values[places] for name, values in shared.items()}
    fields |= {name: texts[runner[name]] for name in _OF_A_RESULT}
    fields["status"] = status = np.array([statuses[letter] for letter in runner["status"]], object)
    fields["requirement"][(status == Status.PASS.value) | (status == Status.UNSUPPORTED.value)] = ""
    if len({len(values) for values in fields.values()}) > 1 or not runner["headers"]:
        raise ValueError("its lists differ in length")
    return Sheet([parse_header(path, header) for header in runner["headers"]], fields)
