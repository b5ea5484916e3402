"""What triggers a failure, worked out from the ids of the cases that fail and of those that pass.

A subject is one or two parts of an id, such as `float16` or `ceil_mode:1`, with which no case passes. Subjects are
chosen greedily: first the one that covers the most failures, then the one that covers the most of the rest. A set of
cases is an integer, with a bit for each.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from onnx_conformance.analysis.usage import version_at
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.schemas import versions_named

TYPE, VERSION, SCENARIO = "@type", "@version", "@scenario"
"""Any other name is that of a parameter."""
_MOST_SUBJECTS = 40

Subject = tuple[tuple[str, str], ...]
"""A name and a value for each part."""


class Trigger(NamedTuple):
    names: tuple[str, ...]
    """None means every case."""
    values: tuple[tuple[str, ...], ...]
    """The alternatives, each with a value for every name."""

    @property
    def is_broad(self) -> bool:
        """Whether it holds wherever the operator is in these types and versions."""
        return {TYPE, VERSION} >= set(self.names)

    def holds_for(self, type_name: str, version: int) -> bool:
        own = {TYPE: type_name, VERSION: str(version)}
        return tuple(own.get(name) for name in self.names) in self.values


EVERY_CASE = Trigger((), ((),))


class Cases:
    """Those of one operator, or of another subject."""

    def __init__(self, ids: Sequence[str], is_beside: Sequence[bool]) -> None:
        self.own = sum(1 << place for place, beside in enumerate(is_beside) if not beside)
        """Without the graphs of several nodes and the gradients, which only their scenarios tell apart."""
        having: dict[Subject, int] = defaultdict(int)
        tails: dict[tuple[str, tuple[str, ...]], int] = defaultdict(int)
        heads: dict[tuple[str, str, str], int] = defaultdict(int)
        for place, case in enumerate(map(CaseId.parse, ids)):
            if case.subject:
                heads[case.type, str(version_at(case.subject, case.version)), case.scenario] |= 1 << place
                tails[case.scenario, case.parameters] |= 1 << place
        for head, cases in heads.items():
            for subject in _up_to_two(list(zip((TYPE, VERSION, SCENARIO), head, strict=True))):
                having[subject] |= cases
        for (scenario, parameters), cases in tails.items():
            parts = [(name, value) for name, _, value in (text.partition(":") for text in parameters)]
            for subject in _up_to_two([*parts, (SCENARIO, scenario)]):
                having[subject] |= cases & self.own
        self.having = {subject: having[subject] for subject in sorted(having, key=_simplest_first)}
        self.scenarios = [cases for subject, cases in self.having.items() if subject[0][0] == SCENARIO]

    def never_passing(self, passed: int, failed: int) -> dict[Subject, int]:
        """With their cases. A graph that passes says nothing of its operator's types and versions."""
        own_passes = passed & self.own
        return {
            subject: cases
            for subject, cases in self.having.items()
            if cases & failed
            and not cases & own_passes
            and not (subject[-1][0] == SCENARIO and cases & passed)
        }


def _up_to_two(parts: Sequence[tuple[str, str]]) -> Iterator[Subject]:
    yield from ((part,) for part in parts)
    yield from combinations(parts, 2)


def _simplest_first(subject: Subject) -> tuple[int, ...]:
    """Of two subjects that cover as much, the first is chosen."""
    return len(subject), *({VERSION: 0, TYPE: 1, SCENARIO: 3}.get(name, 2) for name, _ in subject)


def cover(failures: int, subjects: Mapping[Subject, int]) -> Iterator[tuple[Trigger, int]]:
    """Triggers, each with all the cases that it holds for. Subjects that differ only in a value make one."""
    waiting = [
        (-(cases & failures).bit_count(), place, s) for place, (s, cases) in enumerate(subjects.items())
    ]
    heapq.heapify(waiting)
    chosen: dict[tuple[tuple[str, ...], str], dict[tuple[str, ...], int]] = defaultdict(dict)
    left = _MOST_SUBJECTS
    while waiting and failures and left:
        count, place, subject = heapq.heappop(waiting)
        covered = subjects[subject] & failures
        if covered and covered.bit_count() == -count:
            names, values = zip(*subject, strict=True)
            chosen[names, dict(subject).get(SCENARIO, "")][values] = subjects[subject]
            failures, left = failures & ~covered, left - 1
        elif covered:
            heapq.heappush(waiting, (-covered.bit_count(), place, subject))
    for (names, _), alternatives in chosen.items():
        yield Trigger(names, tuple(alternatives)), reduce(or_, alternatives.values())


def opsets_of(operator: str, versions: Iterable[int]) -> list[tuple[int, int | None]]:
    """The first and the last opset of each stretch in which one of the versions is in force. None is no end."""
    all_versions = [schema.version for schema in versions_named(operator)]
    stretches: list[tuple[int, int | None]] = []
    for version in sorted(set(versions)):
        last = min((v - 1 for v in all_versions if v > version), default=None) if all_versions else version
        first = stretches.pop()[0] if stretches and stretches[-1][1] == version - 1 else version
        stretches.append((first, last))
    return stretches
