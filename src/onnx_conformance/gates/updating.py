"""Rewriting expectations to fit a run. Nothing changes in what they say of a case that did not run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.queries import Query
from onnx_conformance.gates.covering import Cover, Wish
from onnx_conformance.gates.expectations import ANSWERS, FLAKY_CRASHES, PASSING, Entries, Entry, outcome
from onnx_conformance.gates.files import ExpectationsFile, table_name
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.workers.runners import Runner

Statuses = Mapping[str, Status | None]
"""By case. None means that the case ran, and that any entry would do."""


class Seen(NamedTuple):
    """What an update needs of a result, in values that can pass between pytest's processes."""

    status: str
    cpu: str = ""
    crashed_first: bool = False

    @classmethod
    def of(cls, row: Row) -> Seen:
        return cls(str(outcome(row) or ""), row.verdict.cpu, row.verdict.flaky is Status.CRASH)


def update(
    file: ExpectationsFile, runner: Runner, seen: Mapping[str, Seen], selection: Selection
) -> list[str]:
    """Changes the document so that it expects what was seen. Returns what to tell the user."""
    statuses = {case: Status(own.status) if own.status else None for case, own in seen.items()}
    cpus = {case: own.cpu for case, own in seen.items() if own.cpu and statuses[case] in ANSWERS}

    # All that holds for every CPU is that such a case gets an answer.
    before, general = Entries(file.entries(runner.name)), dict(statuses)
    for case in cpus:
        if ANSWERS.isdisjoint(_expected(before.governing(case))):
            general[case] = Status.PASS
        else:
            del general[case]
    lines = _Table(file, runner.name, runner, selection, lambda _: PASSING).fit(general)

    after = Entries(file.entries(runner.name))
    for cpu in sorted(set(cpus.values())):
        name = table_name(runner.name, cpu)
        file.table(name)  # Even an empty one says that this class was recorded.
        own = {case: status if cpus.get(case) == cpu else None for case, status in statuses.items()}
        table = _Table(file, name, runner, selection, lambda case: _expected(after.governing(case)))
        lines += table.fit(own)
    if any(own.crashed_first for own in seen.values()):
        file.table(runner.name)[FLAKY_CRASHES] = True
        lines.append(
            f"{runner.name} crashed in a worker that had run other cases, so it has `{FLAKY_CRASHES}`."
        )
    return lines


def _expected(entry: Entry | None) -> frozenset[Status]:
    return entry.statuses if entry else PASSING


@dataclass(frozen=True)
class _Table:
    file: ExpectationsFile
    name: str
    runner: Runner
    selection: Selection
    fallback: Callable[[str], frozenset[Status]]
    """What is expected of a case that no entry of this table matches."""

    def fit(self, seen: Statuses) -> list[str]:
        old = Entries(self.file.annotated_entries(self.name))
        matches = {case: old.matching(case) for case in self._cases_at_stake(old, seen)}
        dropped = self._outdated(matches, seen)
        wishes = {case: self._wish(case, entries, seen, dropped) for case, entries in matches.items()}
        removed = {entry.query for entry in (*dropped, *old.stale(self.selection))}
        kept = [entry for entry in old.by_query.values() if entry.query not in removed]
        added = sorted(self._additions(kept, wishes), key=lambda entry: entry.query)
        removed |= {entry.query for entry in added} & old.by_query.keys()
        idle = self._idle([e for e in kept if e.query not in removed], added, matches, seen)
        removed |= idle & old.by_query.keys()
        added = [entry for entry in added if entry.query not in idle]
        if removed or added:
            self.file.edit(self.name, removed, added)

        count = len(old.by_query) - len(removed) + len(added)
        lines = [f"{self.file.path} has {count} {'entry' if count == 1 else 'entries'} for {self.name}."]
        passed_on = {"", *(entry.reason for entry in added)}
        for entry in old.by_query.values():
            if entry.query in removed and entry.reason not in passed_on:
                lines.append(f"  Removed {entry.query!r}, with its note: {entry.reason}")
        return lines

    def _cases_at_stake(self, old: Entries, seen: Statuses) -> list[str]:
        """Those that ran, and all that share a subject or an entry with one that did."""
        if self.selection.folder:
            return list(seen)
        texts = {CaseId.parse(case).subject for case in seen}
        texts |= {entry.query for case in seen for entry in old.matching(case)}
        near = [Query(text) for text in texts] if self.selection.wanted else []
        others = self.selection.candidates(near, "full", [self.runner])
        return list(dict.fromkeys([*seen, *(ref.id for ref in others)]))

    def _is_known(self, entry: Entry, seen: Statuses) -> bool:
        """Whether all its cases are at stake. An entry for several test folders may be for some that are elsewhere."""
        return not self.selection.folder or entry.query in seen

    def _outdated(self, matches: Mapping[str, list[Entry]], seen: Statuses) -> set[Entry]:
        """The entries that are mostly untrue, and that no case which did not run relies on."""
        governed = defaultdict(list)
        for case, entries in matches.items():
            if entries:
                governed[entries[0]].append(case)
        outdated = set()
        for entry, cases in governed.items():
            verdicts = [s for case in cases if (s := seen.get(case)) and s is not Status.HARNESS_ERROR]
            untrue = sum(status not in entry.statuses for status in verdicts)
            # A list of statuses is a person's choice, so it stays for as long as it is true of any case.
            is_untrue = untrue == len(verdicts) if len(entry.statuses) > 1 else 2 * untrue >= len(verdicts)
            has_run_whole = self._is_known(entry, seen) and all(case in seen for case in cases)
            if untrue and is_untrue and has_run_whole:
                outdated.add(entry)
        return outdated

    def _wish(self, case: str, entries: Sequence[Entry], seen: Statuses, dropped: set[Entry]) -> Wish | None:
        old = Wish(entries[0].statuses, entries[0].reason) if entries else Wish(self.fallback(case))
        if case not in seen:
            return old
        status = seen[case]
        if status is None:
            return None
        if status in old.statuses:
            return old
        if status is Status.HARNESS_ERROR and old.statuses != PASSING:
            return Wish(old.statuses | {status}, old.reason)  # It says nothing against what is known.
        inherits = status is not Status.PASS and entries and entries[0] in dropped
        return Wish(frozenset({status}), old.reason if inherits else "")

    def _additions(self, kept: list[Entry], wishes: Mapping[str, Wish | None]) -> Iterator[Entry]:
        entries, needy = Entries(kept), {}
        for case, wish in wishes.items():
            entry = entries.governing(case)
            if wish and wish.statuses != (entry.statuses if entry else self.fallback(case)):
                needy[case] = len(Query(entry.query).segments) if entry else 0
        if self.selection.folder:
            yield from _for_each_folder(needy, wishes)
        elif needy:
            cover = Cover(wishes, self.selection.profile, is_everything=not self.selection.wanted)
            yield from cover.entries(needy, entries.by_query)

    def _idle(
        self, kept: list[Entry], added: list[Entry], matches: Mapping[str, list[Entry]], seen: Statuses
    ) -> set[str]:
        """The exceptions and narrow entries that change nothing, given the others."""
        touched = {entry for case in seen for entry in matches[case] if self._is_known(entry, seen)}
        suspects = [
            e
            for e in (*kept, *added)
            if (e in touched or e in added)
            and not e.reason
            and (e.statuses == PASSING or e.profile != "full")
        ]
        entries, cases_of = Entries([*kept, *added]), defaultdict(list)
        ranked = {case: entries.matching(case) for case in matches} if suspects else {}
        for case, own in ranked.items():
            for entry in own:
                cases_of[entry].append(case)

        def expected(case: str, without: set[str]) -> frozenset[Status]:
            return next((e.statuses for e in ranked[case] if e.query not in without), self.fallback(case))

        idle: set[str] = set()
        for entry in suspects * 2:  # The going of one can leave another idle.
            if all(expected(case, idle) == expected(case, idle | {entry.query}) for case in cases_of[entry]):
                idle.add(entry.query)
        return idle


def _for_each_folder(needy: Mapping[str, int], wishes: Mapping[str, Wish | None]) -> Iterator[Entry]:
    """A wider query would speak of folders that are elsewhere. Even a whole id can match a longer one."""
    exact = Entries(Entry(case, *wish) for case in needy if (wish := wishes[case]))
    for case, wish in wishes.items():
        entry = exact.governing(case)
        if wish and entry and (case in needy or entry.statuses != wish.statuses):
            yield Entry(case, *wish)
