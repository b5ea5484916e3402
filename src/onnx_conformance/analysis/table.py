"""The journals of one or more runs as one table, with a row for each case and runner."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from onnx_conformance.results.journal import Header, find_journals, read_journal
from onnx_conformance.results.rows import Row, Status

_GENERATED = re.compile(r"([^/]+)/([A-Z]\w*)/v(\d+)/([^/]+)/([^/]+)")
_ROW = ["case", "runner", "status", "message", "requirement", "digest", "types", "may_refuse", "details"]
_ID = ["suite", "operator", "version", "type", "scenario"]


@dataclass(frozen=True)
class Column:
    """One runner at one release, from as many journals as it took."""

    name: str
    headers: list[Header]
    is_complete: bool

    @property
    def latest(self) -> Header:
        return self.headers[-1]

    @property
    def release(self) -> str:
        return _release(self.latest)

    @property
    def profile(self) -> str:
        """The widest profile that was run whole, or else `selection`."""
        for profile in ("full", "core", "smoke", "folders"):
            shards = {h.shard for h in self.headers if h.profile == profile and not h.queries}
            counts = {int(shard.partition("/")[2] or 1) for shard in shards}
            if "" in shards or any({f"{i + 1}/{n}" for i in range(n)} <= shards for n in counts):
                return profile
        return "selection"

    @property
    def is_ranked(self) -> bool:
        return (
            self.latest.ranked
            and self.is_complete
            and self.profile in ("core", "full")
            and not self.latest.problem
        )


@dataclass(frozen=True)
class Results:
    columns: list[Column]
    table: pd.DataFrame
    """Sorted by case and runner. It has a `Row`'s fields, `runner`, and the parts of the id. `details` is JSON."""


def _release(header: Header) -> str:
    return next(iter(header.versions.values()), "")


def load(runs: Sequence[Path]) -> Results:
    """Where two journals have a result for the same case and runner, the later one counts."""
    journals = sorted(map(read_journal, find_journals(runs)), key=lambda journal: journal[0].started)
    headers: dict[str, list[Header]] = {}
    rows: dict[str, dict[str, Row]] = {}
    for header, journal_rows in journals:
        releases = {_release(h) for h, _ in journals if h.runner == header.runner and not h.problem}
        name = f"{header.runner} {_release(header)}".strip() if len(releases) > 1 else header.runner
        headers.setdefault(name, []).append(header)
        own = rows.setdefault(name, {})
        own.update((row.case, row) for row in journal_rows)
        own.update({case: Row(case, Status.NOT_RUN) for case in header.cases if case not in own})

    rows = {
        name: {case: row for case, row in own.items() if not row.inapplicable} for name, own in rows.items()
    }
    parts = {case: _parts(case) for case in set().union(*rows.values())}
    records = [
        (
            r.case,
            name,
            r.status.value,
            r.message,
            r.requirement,
            r.digest,
            _joined(r.types),
            r.may_refuse,
            json.dumps(r.details) if r.details else "",
            *parts[r.case],
        )
        for name, own in rows.items()
        for r in own.values()
    ]
    records.sort(key=lambda record: record[:2])
    columns = [
        Column(name, headers[name], all(row.status is not Status.NOT_RUN for row in rows[name].values()))
        for name in headers
    ]
    return Results(columns, pd.DataFrame(records, columns=_ROW + _ID).astype({"may_refuse": bool}))


def _joined(types: dict[str, str]) -> str:
    return " ".join(f"{parameter}={name}" for parameter, name in types.items())


def _parts(case: str) -> tuple[str, str, int, str, str]:
    match = _GENERATED.match(case)
    if match is None or match[1] == "cases":
        return case.partition("/")[0], "", 0, "", case.rpartition("/")[2]
    return match[1], match[2], int(match[3]), match[4], match[5]


def counts(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """How many rows of each group have each status."""
    tally = table.groupby([*by, "status"]).size().unstack(fill_value=0)
    return tally.reindex(columns=[status.value for status in Status], fill_value=0)
