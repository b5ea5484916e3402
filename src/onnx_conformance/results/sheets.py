"""One runner's results as parallel lists, which is how journals and snapshots are read for analysis."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from sys import intern
from typing import Any

from onnx_conformance.results.journal import Header, read_records
from onnx_conformance.results.rows import Status

INAPPLICABLE = ""
"""The status of a row that no table has."""

FIELDS = (
    "case",
    "status",
    "message",
    "requirement",
    "digest",
    "types",
    "may_refuse",
    "beyond_core",
    "details",
    "traits",
)
"""A `Row`'s, with `types` as `T=int8 Tind=int64` and `details` as JSON. Only a snapshot has `traits`."""
FLAGS = ("may_refuse", "beyond_core")


@dataclass(frozen=True)
class Sheet:
    headers: list[Header]
    """Those of the journals that it came from, without their plans."""
    fields: dict[str, Sequence[Any]]


def of_journal(path: Path) -> Sheet:
    header, records = read_records(path)
    return _sheet(header, header.cases, {row[0]: row for row in _rows(records)})


def unreached(header: Header, cases: Sequence[str]) -> Sheet:
    return _sheet(header, cases, {})


def _sheet(header: Header, plan: Sequence[str], rows: dict[str, tuple[Any, ...]]) -> Sheet:
    left = [
        (case, Status.NOT_RUN.value, "", "", "", "", False, False, "", "")
        for case in plan
        if case not in rows
    ]
    columns = list(zip(*left, *rows.values(), strict=True)) or [()] * len(FIELDS)
    return Sheet([replace(header, cases=[])], dict(zip(FIELDS, columns, strict=True)))


def _rows(records: Iterator[dict[str, Any]]) -> Iterator[tuple[Any, ...]]:
    """Most texts are the same for every runner, so one copy of each is kept."""
    for record in records:
        get = record.get
        yield (
            intern(record["case"]),
            INAPPLICABLE if get("inapplicable") else intern(record["status"]),
            intern(get("message", "")),
            intern(get("requirement", "")),
            intern(get("digest", "")),
            intern(" ".join([f"{parameter}={name}" for parameter, name in get("types", {}).items()])),
            get("may_refuse", False),
            get("beyond_core", False),
            intern(json.dumps(record["details"])) if get("details") else "",
            "",
        )
