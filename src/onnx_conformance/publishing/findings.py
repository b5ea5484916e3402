"""The findings of searches, as the published folder keeps them. docs/formats.md gives the format."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from onnx import printer

from onnx_conformance.analysis.releases import in_release_order
from onnx_conformance.analysis.table import RESULT_SUFFIXES
from onnx_conformance.cases.explain import show_value
from onnx_conformance.cases.folders import FolderRef
from onnx_conformance.errors import InputError
from onnx_conformance.results.verdicts import FAILURES
from onnx_conformance.spec.ids import RunnerName

FORMAT = 1
NAME = "findings.json"
_OF_A_SEARCH = "search.json"
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_DATA_FILE = re.compile(r"model\.onnx|data\.json|test_data_set_\d+/(in|out)put_\d+\.pb")
"""A search runs other people's code, so no script of its folder is passed on to readers."""


@dataclass(frozen=True)
class Finding:
    runner: str
    name: str
    releases: list[str]
    """Those on which a search met it, oldest first."""
    status: str
    operators: list[str]
    conditions: list[str]
    message: str
    model: str
    inputs: str
    expected: str
    files: dict[str, str]
    """Its test folder, in base64."""
    shown_by: str = ""
    """A case of the fixed suite that fails by the same cause."""
    confirmed: str = ""
    """How a second derivation confirmed the expected answer."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), {"s": str, "l": list, "d": dict}[str(field.type)[0]]
            if not isinstance(value, kind) or not all(isinstance(item, str) for item in value):
                raise ValueError(f"{field.name} cannot be {value!r}")
        if not _PLAIN_NAME.fullmatch(self.name) or self.status not in FAILURES:
            raise ValueError(f"there can be no finding {self.name!r} with the status {self.status!r}")
        if not all(map(_DATA_FILE.fullmatch, self.contents())):
            raise ValueError(f"{self.name} has a file that is no part of a test folder")

    def contents(self) -> dict[str, bytes]:
        return {name: base64.b64decode(text, validate=True) for name, text in self.files.items()}


def has_only_findings(path: Path) -> bool:
    """Whether it is a search's folder or a list of findings, with no journal or snapshot beside it."""
    return bool(_files_in(path)) and (
        path.is_file() or not any(own.name.endswith(RESULT_SUFFIXES) for own in path.iterdir())
    )


def _files_in(path: Path) -> list[Path]:
    named = [path / NAME, path / _OF_A_SEARCH] if path.is_dir() else [path]
    return [own for own in named if own.name in (NAME, _OF_A_SEARCH) and own.is_file()]


def read_findings(paths: Sequence[Path]) -> list[Finding]:
    """Those of searches' folders and of published folders. Other paths have none."""
    return merged(finding for path in paths for file in _files_in(path) for finding in _read(file))


def _read(path: Path) -> list[Finding]:
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > FORMAT:
            raise InputError(f"{path} has format {document['format']}, which needs a newer onnx-conformance.")
        if path.name == _OF_A_SEARCH:
            return [_of_a_search(document, line, path.parent) for line in document["findings"]]
        known = {field.name for field in fields(Finding)}
        return [Finding(**{key: own[key] for key in own.keys() & known}) for own in document["findings"]]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged or is not a list of findings ({error!r}).") from error


def _of_a_search(search: dict[str, Any], line: dict[str, Any], root: Path) -> Finding:
    if not _PLAIN_NAME.fullmatch(line["name"]):
        raise ValueError(f"there can be no finding {line['name']!r}")
    folder = root / "findings" / line["name"]
    case = FolderRef(line["name"], folder).build()
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    answers = [zip(case.model.graph.output, answer.outputs, strict=True) for answer in case.answers]
    return Finding(
        runner=RunnerName.parse(search["runner"]).unpinned,
        releases=list(search["versions"].values())[:1],
        model=printer.to_text(case.model).strip(),
        inputs="\n".join(show_value(name, value) for feeds in case.feeds for name, value in feeds.items()),
        expected="\n".join(show_value(output.name, result) for own in answers for output, result in own),
        files={
            name: base64.b64encode(path.read_bytes()).decode()
            for name, path in files.items()
            if _DATA_FILE.fullmatch(name)
        },
        **{key: line[key] for key in ("name", "status", "operators", "conditions", "message")},
        shown_by=line.get("shown_by") or "",
        confirmed=line.get("confirmed") or "",
    )


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One for each runner and name. The later one counts, unless only the earlier one's answer was confirmed."""
    kept: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        earlier = kept.get((finding.runner, finding.name), finding)
        chosen = earlier if earlier.confirmed and not finding.confirmed else finding
        kept[finding.runner, finding.name] = replace(
            chosen,
            releases=in_release_order([*earlier.releases, *finding.releases]),
            shown_by=finding.shown_by or earlier.shown_by,
        )
    return [kept[key] for key in sorted(kept)]


def add_findings(findings: Sequence[Finding], folder: Path) -> str:
    """Returns what to tell the user."""
    before = read_findings([folder / NAME])
    after = merged([*before, *findings])
    draft = (folder / NAME).with_suffix(".draft")
    draft.write_text(json.dumps({"format": FORMAT, "findings": list(map(asdict, after))}, indent=1) + "\n")
    draft.replace(folder / NAME)
    return f"Findings: {len(after) - len(before)} added, and {len(after)} in {folder / NAME}."
