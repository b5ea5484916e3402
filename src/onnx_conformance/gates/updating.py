"""Rewriting expectations to fit a run: a short list of queries, with what a person wrote left in place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

import tomlkit

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.queries import Query
from onnx_conformance.gates.expectations import Entry, Expectations, ExpectationsFile
from onnx_conformance.results.verdicts import Status

Wanted = Mapping[str, Entry | None]
"""For each case, the entry that it needs, with a blank query, or None if it must be left to pass."""

_MOST_SEGMENTS = 4


def update(
    file: ExpectationsFile, runner: str, seen: Mapping[str, Status | None], selection: Selection
) -> int:
    """Change the document so that it expects what was `seen`, and the same as before of the cases that were not.

    A case seen as None says nothing about the backend. Returns how many entries the runner then has.
    """
    old = Expectations(_with_comments_as_reasons(file, runner))
    stale = old.stale(selection)
    kept = Expectations(entry for entry in old.entries.values() if entry not in stale)
    while wrong := {
        e for case, s in seen.items() if s and (e := kept.governing(case)) and s not in e.statuses
    }:
        kept = Expectations(entry for entry in kept.entries.values() if entry not in wrong)

    operators = {case.split("/")[1] for case in seen}
    dropped = old.entries.keys() - kept.entries.keys() - {entry.query for entry in stale}
    near = [Query(text) for text in operators | dropped] if selection.queries else []
    cases = [ref.id for ref in selection.candidates(near) if seen.get(ref.id, Status.PASS)]
    wanted = {case: _wanted(kept.governing(case) or old.governing(case), seen.get(case)) for case in cases}
    uncovered = {case for case, entry in wanted.items() if entry and not kept.governing(case)}
    added = list(
        _collapse(wanted, uncovered, across_operators=not selection.queries and not selection.folder)
    )

    if added and runner not in file.document:
        file.document[runner] = tomlkit.table()
    table = file.document.get(runner, {})
    for query in old.entries.keys() - kept.entries.keys():
        del table[query]
    for entry in sorted(added, key=lambda entry: entry.query):
        table[entry.query] = _as_toml(entry)
    return len(table)


def _with_comments_as_reasons(file: ExpectationsFile, runner: str) -> Iterator[Entry]:
    """A comment on an entry's line would be lost with the line, so it passes to the entries that replace it."""
    for entry in file.runners.get(runner, []):
        trivia = getattr(file.document[runner][entry.query], "trivia", None)
        comment = trivia.comment.lstrip("# ") if trivia else ""
        yield replace(entry, reason=" ".join(filter(None, [entry.reason, comment])))


def _wanted(entry: Entry | None, status: Status | None) -> Entry | None:
    if entry and (status is None or status in entry.statuses):
        return replace(entry, query="")
    if status in (None, Status.PASS):
        return None
    assert status is not None
    return Entry("", frozenset([status]), entry.reason if entry else "")


def _collapse(wanted: Wanted, uncovered: set[str], *, across_operators: bool) -> Iterator[Entry]:
    if across_operators:
        for positions in ((0,), (0, 3), (0, 2), (0, 2, 3)):  # The suite, a type, a version, or both.
            groups = defaultdict(list)
            for case in wanted:
                segments = case.split("/")
                groups["/".join(segments[position] for position in positions)].append(case)
            for query, cases in groups.items():
                entry, *others = {wanted[case] for case in cases}
                is_shared = len({case.split("/")[1] for case in uncovered.intersection(cases)}) > 1
                if entry and not others and is_shared:
                    uncovered.difference_update(cases)
                    yield replace(entry, query=query)
    families = defaultdict(list)
    for case in wanted:
        first, second, *_ = case.split("/")
        families[first if first == "cases" else second].append(case)
    for name, cases in families.items():
        yield from _cover(name, cases, wanted, uncovered)


def _cover(name: str, cases: list[str], wanted: Wanted, uncovered: set[str]) -> Iterator[Entry]:
    """A greedy cover by queries that have the segment `name`. Sets of cases are the bits of an integer."""
    having: dict[str, int] = defaultdict(int)
    needing: dict[Entry | None, int] = defaultdict(int)
    for index, case in enumerate(cases):
        needing[wanted[case]] |= 1 << index
        for segment in case.split("/"):
            having[segment] |= 1 << index
    left = sum(1 << index for index, case in enumerate(cases) if case in uncovered)
    while left:
        case = cases[(left & -left).bit_length() - 1]
        entry, segments = wanted[case], case.split("/")
        assert entry is not None
        best, most = tuple(segments), 0
        for candidate in (
            c for n in range(1, _MOST_SEGMENTS + 2) for c in combinations(segments, n) if name in c
        ):
            matched = -1
            for segment in candidate:
                matched &= having[segment]
            if not matched & ~needing[entry] and (matched & left).bit_count() > most:
                best, most = candidate, (matched & left).bit_count()
        query = Query("/".join(best))
        left &= ~sum(
            1 << i for i, other in enumerate(cases) if left >> i & 1 and query.matches(other.split("/"))
        )
        yield replace(entry, query=query.text)


def _as_toml(entry: Entry) -> object:
    names = [status.value for status in Status if status in entry.statuses]
    status = names[0] if len(names) == 1 else names
    if not entry.reason:
        return status
    table = tomlkit.inline_table()
    table.update(status=status, reason=entry.reason)
    return table
