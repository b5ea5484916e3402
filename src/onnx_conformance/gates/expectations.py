"""Expectations: the failures that are known, as queries with their exact status, in a table for each runner."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.queries import Query, QuerySet
from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.workers.toml_files import read_toml

FORMAT = 1
_ADVICE = "pytest --onnx-update-expectations"


@dataclass(frozen=True)
class Entry:
    query: str
    statuses: frozenset[Status]
    reason: str = ""

    @property
    def words(self) -> str:
        return " or ".join(status for status in Status if status in self.statuses)


def outcome(row: Row) -> Status | None:
    """The status that expectations speak of, or None if the row says nothing about the backend."""
    if row.may_refuse and row.status is Status.UNSUPPORTED:
        return Status.PASS
    return row.status if row.status in SCORED else None


class Expectations:
    """One runner's entries. A case that none matches is expected to pass."""

    def __init__(self, entries: Iterable[Entry], source: Path | None = None) -> None:
        self.entries = {entry.query: entry for entry in entries}
        self.source = source
        self._queries = QuerySet(self.entries)
        self._rank = {
            query: (len(query.segments), index) for index, query in enumerate(self._queries.queries)
        }

    def governing(self, case_id: str) -> Entry | None:
        """Of the entries that match, the one with the most segments, and of those the last."""
        query = max(self._queries.matching(case_id), key=self._rank.__getitem__, default=None)
        return self.entries[query.text] if query else None

    def complaint(self, row: Row, runner: str) -> str | None:
        """What is unexpected about a result, and what to do about it."""
        status, entry = outcome(row), self.governing(row.case)
        if status is None or status in (entry.statuses if entry else {Status.PASS}):
            return None
        if entry is None:
            advice = (
                f"A new failure. Fix it, or add it to {self.source} with {_ADVICE}." if self.source else ""
            )
        else:
            kind = "An unexpected pass" if status is Status.PASS else "A changed failure"
            advice = (
                f"{kind}: {self.source} says {entry.query!r} is {entry.words}. Edit it, or run {_ADVICE}."
            )
        details = "" if row.case.startswith("cases/") else f"details: onnx-conformance explain {row.case}"
        return "\n  ".join(filter(None, [row.describe(runner), details, advice]))

    def stale(self, selection: Selection) -> list[Entry]:
        """The entries that match no case at all. One that is merely not selected is not stale."""
        unmatched = {q for q in self._queries.queries if selection.folder or q.segments[0] != "cases"}
        if selection.folder:
            unmatched = {query for query in unmatched if query.segments[0] == "cases"}
        for ref in selection.candidates(unmatched, "full") if unmatched else ():
            unmatched.difference_update(self._queries.matching(ref.id))
            if not unmatched:
                break
        return [self.entries[query.text] for query in self._queries.queries if query in unmatched]

    def stale_complaints(self, selection: Selection) -> list[str]:
        return [
            f"A stale entry: {entry.query!r} in {self.source} matches no case. Remove it, or run {_ADVICE}."
            for entry in self.stale(selection)
        ]


@dataclass(frozen=True)
class ExpectationsFile:
    path: Path
    document: tomlkit.TOMLDocument
    runners: dict[str, list[Entry]]

    @classmethod
    def new(cls, path: Path) -> ExpectationsFile:
        heading = f"# Known ONNX conformance failures. `{_ADVICE}` rewrites them and keeps each `reason`.\n"
        return cls(path, tomlkit.parse(f"{heading}format = {FORMAT}\n"), {})

    @classmethod
    def read(cls, path: Path) -> ExpectationsFile:
        document = read_toml(path)
        tables = document.unwrap()
        form = tables.pop("format", FORMAT)
        if not isinstance(form, int):
            raise InputError(f"{path}: `format` must be a whole number, not {form!r}.")
        if form > FORMAT:
            raise InputError(f"{path} has format {form!r}, and this onnx-conformance reads format {FORMAT}.")
        runners = {}
        for runner, table in tables.items():
            if not isinstance(table, dict) or "status" in table:
                raise InputError(
                    f"{path}: {runner!r} must stand below the name of a runner, such as [onnxruntime]."
                )
            runners[runner] = [_entry(f"{path}, [{runner}]", query, value) for query, value in table.items()]
        return cls(path, document, runners)

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f"{self.path.name}.draft")
        draft.write_text(self.document.as_string(), encoding="utf-8")
        draft.replace(self.path)

    def of(self, runner: str) -> Expectations:
        return Expectations(self.runners.get(runner, []), self.path)


def _entry(place: str, query: str, value: Any) -> Entry:
    settings = value if isinstance(value, dict) else {"status": value}
    place = f"{place}, {query!r}"
    if unknown := sorted(settings.keys() - {"status", "reason"}):
        hint = (
            suggestion(unknown[0], ["status", "reason"]) or " A runner's name with a dot in it needs quotes."
        )
        raise InputError(f"{place}: an entry has `status` and `reason`, not {unknown[0]!r}.{hint}")
    given = settings.get("status", [])
    names = given if isinstance(given, list) else [given]
    allowed = [status.value for status in SCORED]
    if not names:
        raise InputError(f"{place} has no status.")
    for name in names:
        if name not in allowed:
            raise InputError(
                f"{place}: {name!r} is none of {', '.join(allowed)}.{suggestion(str(name), allowed)}"
            )
    try:
        Query(query)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    return Entry(query, frozenset(map(Status, names)), str(settings.get("reason", "")))
