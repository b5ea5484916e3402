"""Expectations: the failures that are known, as queries with their exact status, and what they say of a result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from onnx_conformance.cases.catalogue import Selection, is_in_profile
from onnx_conformance.cases.queries import QuerySet
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import MISMATCHES, Status
from onnx_conformance.spec.ids import FOLDERS, CaseId

PASSING = frozenset({Status.PASS})
ANSWERS = frozenset({Status.PASS, *MISMATCHES})
"""The statuses between which the CPU can move a case."""
FLAKY_CRASHES = "flaky_crashes"


@dataclass(frozen=True)
class Entry:
    query: str
    statuses: frozenset[Status]
    reason: str = ""
    profile: str = "full"
    """It speaks only of the cases of this profile."""

    @property
    def words(self) -> str:
        return " or ".join(status for status in Status if status in self.statuses)


def outcome(row: Row) -> Status | None:
    """The status that expectations speak of, or None if any would do."""
    if row.inapplicable or row.status is Status.UNSPECIFIED:
        return None
    return Status.PASS if row.may_refuse and row.status is Status.UNSUPPORTED else row.status


class Entries:
    """One table of the file."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.by_query = {entry.query: entry for entry in entries}
        self._queries = QuerySet(self.by_query)
        self._rank = {
            query: (len(query.segments), place) for place, query in enumerate(self._queries.queries)
        }

    def matching(self, case_id: str) -> list[Entry]:
        """The one that counts is first: that with the most segments, and of those the last."""
        queries = sorted(set(self._queries.matching(case_id)), key=self._rank.__getitem__, reverse=True)
        entries = (self.by_query[query.text] for query in queries)
        return [entry for entry in entries if is_in_profile(case_id, entry.profile)]

    def governing(self, case_id: str) -> Entry | None:
        return next(iter(self.matching(case_id)), None)

    def stale(self, selection: Selection) -> list[Entry]:
        """The entries that match no case in any profile. Nobody knows all the test folders, so theirs never are."""
        if selection.folder:
            return []
        unmatched = {query for query in self._queries.queries if query.segments[0] != FOLDERS}
        for ref in selection.candidates(unmatched, "full") if unmatched else ():
            unmatched.difference_update(self._queries.matching(ref.id))
            if not unmatched:
                break
        return [self.by_query[query.text] for query in self._queries.queries if query in unmatched]


@dataclass(frozen=True)
class Expectations:
    """What is expected of one runner. A case that no entry matches is expected to pass."""

    general: Entries = field(default_factory=Entries)
    by_cpu: Mapping[str, Entries] = field(default_factory=dict)
    """For each class of CPU on which they were recorded, the answers that can depend on it."""
    allows_flaky_crashes: bool = False
    source: Path | None = None
    update_command: str = ""

    def is_from_another_cpu(self, row: Row) -> bool:
        """Whether the answer may depend on the CPU, and was recorded only on other classes."""
        entry = self.general.governing(row.case) if row.verdict.cpu else None
        is_answered_there = not ANSWERS.isdisjoint(entry.statuses if entry else PASSING)
        is_unrecorded = bool(row.verdict.cpu and self.by_cpu) and row.verdict.cpu not in self.by_cpu
        return is_unrecorded and is_answered_there and row.status in ANSWERS

    def complaint(self, row: Row, runner: str) -> str | None:
        """What is unexpected about a result, and what to do about it."""
        advice = self._about_status(row) or self._about_crash(row)
        if advice is None:
            return None
        details = "" if CaseId.parse(row.case).is_folder else f"details: onnx-conformance explain {row.case}"
        return "\n  ".join(filter(None, [row.describe(runner), details, advice]))

    def _about_status(self, row: Row) -> str | None:
        status = outcome(row)
        if status is None or self.is_from_another_cpu(row):
            return None
        for_this_cpu = self.by_cpu.get(row.verdict.cpu) if status in ANSWERS else None
        entry = (for_this_cpu and for_this_cpu.governing(row.case)) or self.general.governing(row.case)
        if status in (entry.statuses if entry else PASSING):
            return None
        if status is Status.HARNESS_ERROR:
            return (
                f"The case has no verdict. Mend the environment, or accept that with: {self.update_command}"
            )
        if entry is None:
            return f"A new failure. Fix it, or record it with: {self.update_command}"
        kind = "An unexpected pass" if status is Status.PASS else "A changed failure"
        return f"{kind}: {self.source} says {entry.query!r} is {entry.words}. Edit it, or run: {self.update_command}"

    def _about_crash(self, row: Row) -> str | None:
        if row.verdict.flaky is not Status.CRASH or self.allows_flaky_crashes:
            return None
        return (
            "A crash that a fresh worker does not show, so an earlier case may have caused it. "
            f"Fix it, or set `{FLAKY_CRASHES} = true` with: {self.update_command}"
        )

    def stale_complaints(self, selection: Selection) -> list[str]:
        return [
            f"A stale entry: {entry.query!r} in {self.source} matches no case. Remove it, or run: {self.update_command}"
            for entries in (self.general, *self.by_cpu.values())
            for entry in entries.stale(selection)
        ]

    def cpu_notice(self, count: int, cpu: str) -> str:
        return (
            f"{count:,} answers that can depend on the CPU were not compared: this one is {cpu}, and {self.source} "
            f"has {' and '.join(self.by_cpu)}. Record them here too with: {self.update_command}"
        )
