"""Notes that say in a few words where a runner fails an operator, worked out from the ids of the failing cases.

A note names subjects, such as `float16` or `ceil_mode:1`, of which no case passes. They are chosen greedily: first the
one that covers the most failures, then the one that covers the most of the rest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import CaseId

_VERBS = {
    "refuses": [Status.UNSUPPORTED],
    "fails on": [Status.ERROR, Status.TIMEOUT],
    "is wrong on": [Status.WRONG],
    "crashes on": [Status.CRASH],
    "is imprecise on": [Status.IMPRECISE],
}
_GIVES_NO_ANSWER = ("refuses", "fails on")
_MOST_SUBJECTS = 8

Subject = tuple[str, ...]
"""One or two segments of an id."""


class Note(NamedTuple):
    verb: str
    subjects: list[Subject]
    """No case that has one of them passes. Empty means every case."""
    is_cut: bool
    """There are more such failures than the subjects cover."""


def notes(rows: pd.DataFrame) -> dict[str, list[Note]]:
    """By runner, for the scored rows of one operator."""
    statuses: dict[str, dict[str, str]] = defaultdict(dict)
    for runner, case, status in zip(
        *(rows[name].tolist() for name in ("runner", "case", "status")), strict=True
    ):
        statuses[runner][case] = status
    cases_with: dict[Subject, set[str]] = defaultdict(set)
    for case in rows["case"].unique():
        for subject in _subjects(CaseId.parse(case)):
            cases_with[subject].add(case)
    # Of two subjects that cover as much, the first is chosen, so those of one segment come first.
    in_order = {subject: cases_with[subject] for subject in sorted(cases_with, key=len)}
    return {runner: list(_notes_of_a_runner(own, in_order)) for runner, own in statuses.items()}


def _subjects(case: CaseId) -> Iterator[Subject]:
    version = f"v{case.version}"
    yield from ((part,) for part in (version, case.type, *case.parameters, case.scenario))
    yield from combinations(case.parameters, 2)
    yield from ((case.type, version), (case.scenario, case.type), (case.scenario, version))
    yield from ((case.scenario, parameter) for parameter in case.parameters)


def _notes_of_a_runner(statuses: Mapping[str, str], cases_with: Mapping[Subject, set[str]]) -> Iterator[Note]:
    def cases_that_are(wanted: list[Status]) -> set[str]:
        return {case for case, status in statuses.items() if status in wanted}

    passed = cases_that_are([Status.PASS])
    refused = cases_that_are([Status.UNSUPPORTED])
    answered_badly = cases_that_are([Status.WRONG, Status.IMPRECISE])
    never_passing = {subject: cases for subject, cases in cases_with.items() if cases.isdisjoint(passed)}

    for verb, meant in _VERBS.items():
        failures = cases_that_are(meant)
        if not failures:
            continue
        if len(failures) == len(statuses):
            yield Note(verb, [], is_cut=False)
            continue
        if verb in _GIVES_NO_ANSWER:
            # "Refuses float16" would be false if some case of float16 got an answer.
            fitting = [(s, cases) for s, cases in never_passing.items() if cases.isdisjoint(answered_badly)]
        else:
            # "Is wrong on float16" would mislead if float16 were mostly refused.
            fitting = [
                (s, cases)
                for s, cases in never_passing.items()
                if len(cases & refused) <= len(cases & failures)
            ]
        chosen, uncovered = _cover(failures, fitting)
        if chosen:
            yield Note(verb, chosen, is_cut=bool(uncovered))


def _cover(
    failures: set[str], subjects: Iterable[tuple[Subject, set[str]]]
) -> tuple[list[Subject], set[str]]:
    """A few subjects that cover the most failures, and the failures that they leave."""
    covers = {subject: cases for subject, cases in subjects if not cases.isdisjoint(failures)}
    chosen: list[Subject] = []
    uncovered = set(failures)
    while covers and len(chosen) < _MOST_SUBJECTS:
        counts = {subject: len(cases & uncovered) for subject, cases in covers.items()}
        best = max(counts, key=counts.__getitem__)
        chosen.append(best)
        uncovered -= covers[best]
        covers = {subject: cases for subject, cases in covers.items() if not cases.isdisjoint(uncovered)}
    return chosen, uncovered


def sentences(own: list[Note], failures: int) -> str:
    """One runner's notes as text. `failures` is how many of its cases fail, since a note may not explain any."""
    said = []
    for note in own:
        subjects = ", ".join(" with ".join(subject) for subject in note.subjects) or "every case"
        said.append(f"{note.verb.capitalize()} {subjects}{' and more' * note.is_cut}.")
    return " ".join(said) or (f"Fails {failures} with nothing in common." if failures else "")
