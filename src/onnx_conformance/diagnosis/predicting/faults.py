"""Why a runner's cases fail. Nothing here depends on a model.

A *fault* is a group of failing examples that share facts which no working example has all of. Any few of those facts
that are enough to exclude every working example are a possible *cause*, and short and unusual ones count for more.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import filterfalse
from math import prod
from typing import NamedTuple

import numpy as np

from onnx_conformance.cases.suites import full_subject
from onnx_conformance.diagnosis.predicting import rules
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import Facts, Flags, Key, Table, facts_at, members
from onnx_conformance.diagnosis.predicting.plausibility import (
    is_circumstance,
    is_plain,
    is_unusual,
    weight_of,
)

NO_CHANCE = 3
"""So many failures that agree are no chance."""
_LEAST_SHARE = 0.01
"""Of the blame for a case."""


class Sides(NamedTuple):
    working: int
    failing: int


@dataclass(frozen=True, eq=False)
class Fault:
    key: Key
    examples: int
    cases: Sequence[int]
    breadth: int
    """How many cases, with the forms of one architecture as one."""
    shared: Mapping[str, int]
    """The facts that all its examples have, each with all the examples that have it."""
    working: int
    required: Facts
    """The unusual ones of those, unless they may be chance. A model must have them whatever the cause."""
    scenario: int | None
    """Where the same nodes work in other scenarios, so that the cause lies partly in the values or the sizes."""

    @property
    def is_of_data(self) -> bool:
        return self.scenario is not None

    @cached_property
    def causes(self) -> dict[Facts, float]:
        """With weights that add up to 1."""
        found = rules.possible_causes(self.shared, self.working)
        weights = [prod(map(weight_of, sorted(cause))) for cause in found]
        return {cause: weight / sum(weights) for cause, weight in zip(found, weights, strict=True)}

    def share_of(self, facts: Facts, *, but_for_circumstances: bool = False) -> float:
        """The weight of the causes that these facts have."""
        lacking = self.shared.keys() - facts
        if but_for_circumstances:
            lacking = set(filterfalse(is_circumstance, lacking))
        return sum(weight for cause, weight in self.causes.items() if cause.isdisjoint(lacking))

    def lies_in_what_nodes_do(self, facts: Facts) -> bool:
        """Whether the facts have a plain cause without any circumstance, so that likeness in the rest is not needed."""
        return any(
            cause <= facts and is_plain(cause) and not any(map(is_circumstance, cause))
            for cause in self.causes
        )

    def likeliest_cause(self, facts: Facts) -> Facts:
        """If the facts have none of its causes, what they have of them besides circumstances."""
        if met := [cause for cause in self.causes if cause <= facts]:
            return max(met, key=self.causes.__getitem__)
        told = {fact for cause in self.causes for fact in cause if not is_circumstance(fact)}
        return facts & told.union(filter(is_unusual, self.shared))


class Faults:
    """Of one runner's failures of one kind. Each is worked out when it is first asked for."""

    def __init__(self, evidence: Evidence, outcome: Outcome) -> None:
        self.evidence, self.examples = evidence, evidence.examples
        self._failing = evidence.where(outcome) & ~evidence.is_explained
        self._working = evidence.answered if outcome is Outcome.NO_ANSWER else evidence.where(Outcome.RIGHT)
        self._known: dict[tuple[Key, int | None], list[Fault]] = defaultdict(list)
        self.sides, self.blame = cache(self._sides), cache(self._blame)
        self._by_symptom = cache(self._sorted_by_symptom)

    def _sides(self, key: Key, scenario: int | None) -> Sides:
        """Within a scenario, only its own examples and real models' count."""
        evidence, table = self.evidence, self.examples.table(key)
        is_real = evidence.is_real[table.cases]
        if scenario is not None:
            working, failing = self.sides(key, None)
            own: Flags = self.examples.scenarios[table.cases] == scenario
            return Sides(working & table.where(own | is_real), failing & table.where(own))
        suspected = ~is_real | evidence.is_blamed_on(key[-1])[table.cases]
        if len(key) == 1:
            suspected |= evidence.is_blamed_on(None)[table.cases]
        return Sides(table.of_cases(self._working), table.where(suspected & self._failing[table.cases]))

    def _sorted_by_symptom(self, table: Table) -> Mapping[Hashable, int]:
        found: dict[Hashable, int] = defaultdict(int)
        for example in members(self.sides(table.key, None).failing):
            found[self.evidence.symptom(table.cases[example])] |= 1 << example
        return found

    def _blame(self, case: int) -> dict[Fault, float]:
        """The faults that could each explain a case. One that explains many other cases too is the likelier."""
        tables = [self.examples.table(key) for key in self.examples.keys_in(case)]
        faults = self._in_case(case, tables, None)
        if not self.evidence.is_real[case]:
            faults = self._of_its_data(case, tables, faults) or faults
        weights = {fault: fault.breadth**3 / len(fault.key) for fault in faults}
        total = sum(weights.values())
        return {fault: weight / total for fault, weight in weights.items() if weight > _LEAST_SHARE * total}

    def _of_its_data(self, case: int, tables: Sequence[Table], others: Sequence[Fault]) -> list[Fault]:
        """The faults within the case's scenario that explain far more than the others do."""
        scenario = int(self.examples.scenarios[case])
        widest = max((len(fault.cases) for fault in others), default=0)
        if 2 * widest >= self._failures_by_scenario[scenario]:
            return []
        subject = full_subject(self.examples.ids[case])
        central = [table for table in tables if subject in table.key] or tables
        edges = [table for table in central if len(table.key) > 1]
        return [
            fault
            for fault in self._in_case(case, edges or central, scenario)
            if len(fault.cases) > 2 * widest
        ]

    @cached_property
    def _failures_by_scenario(self) -> Sequence[int]:
        return np.bincount(self.examples.scenarios[self._failing]).tolist()

    def _in_case(self, case: int, tables: Iterable[Table], scenario: int | None) -> list[Fault]:
        found = []
        for table in tables:
            failing, known = self.sides(table.key, scenario).failing, self._known[table.key, scenario]
            for example in (example for example in table.in_case(case) if failing >> example & 1):
                fault = next((fault for fault in known if fault.examples >> example & 1), None)
                if fault is None and (fault := self._of_example(table, example, scenario)):
                    known.append(fault)
                if fault:
                    found.append(fault)
        return list(dict.fromkeys(found))

    def _of_example(self, table: Table, example: int, scenario: int | None) -> Fault | None:
        """The widest that is found to have it. None if one that works has all its facts."""
        (working, failing), facts = self.sides(table.key, scenario), facts_at(table.uses(example))
        if table.having_all(facts, working):
            return None
        failing &= self._by_symptom(table)[self.evidence.symptom(table.cases[example])]
        masks = {fact: table.having(fact) for fact in sorted(facts)}
        groups = rules.groups(masks, working, failing)
        breadths = {group: self.examples.breadth(table.cases_of(group)) for group in groups}
        group = max(breadths, key=breadths.__getitem__)
        shared = {fact: mask for fact, mask in masks.items() if not group & ~mask}
        cases, required = table.cases_of(group).tolist(), frozenset(filter(is_unusual, shared))
        if scenario is None:
            is_no_chance = breadths[group] >= NO_CHANCE or self.evidence.is_real[cases].any()
            required = frozenset(fact for fact in required if is_no_chance and not fact.endswith("=other"))
        return Fault(table.key, group, cases, breadths[group], shared, working, required, scenario)
