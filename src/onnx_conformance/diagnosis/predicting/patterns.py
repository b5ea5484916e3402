"""Failing cases that a model contains, but for their sizes and what surrounds them.

An optimizer's bug is often shown by a few cases, which leaves open whether their sizes matter. If the same nodes fail
in many of the cases that have them, they are taken not to.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, reduce
from itertools import chain, filterfalse
from operator import or_

from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import Facts, Key, Table, facts_at, members
from onnx_conformance.diagnosis.predicting.faults import NO_CHANCE
from onnx_conformance.diagnosis.predicting.matches import BY_LIKENESS, Chance, Match, Model, Place, is_near
from onnx_conformance.diagnosis.predicting.plausibility import is_circumstance, is_unusual

_ODDS = 3
"""A pattern fails often if it works at most so many times for each failure."""
_WORTH_OF_A_MODEL = 3
"""An architecture that works counts as so many cases."""
_TOLD, _MOST_LACKING = 2, 2
_IMPLIED = (":folds", ":foreknown", ":varies", ":computed", "=default", "inputs:data")
_MOST_TRIED = 24
"""Failing examples, for each node or edge of a model."""


class Patterns:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.examples = evidence, evidence.examples
        self._of, self._pattern = cache(self._with_outcome), cache(_pattern_of)

    def _with_outcome(self, table: Table, outcome: Outcome, is_real: bool = False) -> int:
        evidence = self.evidence
        return table.of_cases(
            evidence.where(outcome) & ~evidence.is_explained & (evidence.is_real == is_real)
        )

    def met_by(self, model: Model, outcome: Outcome) -> Iterator[Match]:
        """A node that keeps a model from running does so alone, and is left to the causes."""
        told: set[int] = set()
        for key in (key for key in model.places if len(key) > 1 or outcome is Outcome.WRONG):
            table = self.examples.table(key)
            for place in model.places[key]:
                facts = place.known(outcome)
                for example in self._contained(table, facts, self._of(table, outcome)):
                    shared, case = self._pattern(table, example) & facts, int(table.cases[example])
                    if case in told or not (
                        self._fails_often(table, shared) and self._has_most_of(model, case, key)
                    ):
                        continue
                    if not self._works_in_use(table, shared, place):
                        told.add(case)
                        cause = self._telling(table, shared)
                        yield Match(key, [case], False, Chance(BY_LIKENESS), cause, list(place.nodes))
                    break

    def _works_in_use(self, table: Table, pattern: Facts, place: Place) -> bool:
        """Whether right real models that have it are very near, or are several and nearer than what fails."""
        in_use = table.having_all(pattern, self._of(table, Outcome.RIGHT, True))
        distance = table.distance(place.uses, in_use)
        is_nearer = distance < table.distance(place.uses, table.having_all(pattern, self._failing(table)))
        is_common = self.examples.breadth(table.cases_of(in_use)) > NO_CHANCE
        return is_near(2 * distance, place.facts) or (is_common and is_nearer)

    def _failing(self, table: Table) -> int:
        """In whatever way, since one bug may give a wrong answer in one case and an error in the next."""
        return self._of(table, Outcome.WRONG) | self._of(table, Outcome.NO_ANSWER)

    def _contained(self, table: Table, facts: Facts, failing: int) -> Iterator[int]:
        for _ in range(_MOST_TRIED):
            if not failing:
                return
            example = next(members(failing))
            failing &= ~(1 << example)
            lacking = self._pattern(table, example) - facts
            if _is_too_much(lacking):
                failing &= ~table.having_all(lacking, failing)
            elif self._fits(table, example, facts):
                yield example

    def _fits(self, table: Table, example: int, facts: Facts) -> bool:
        """Whether a place has the example's pattern, or all of it but something ordinary without which it fails too."""
        pattern = self._pattern(table, example)
        lacking = pattern - facts
        if _is_too_much(lacking):
            return False
        return not lacking or self._fails_often(table, pattern & facts, without=lacking)

    def _fails_often(self, table: Table, pattern: Facts, without: Facts = frozenset()) -> bool:
        others = reduce(or_, map(table.having, without), 0)
        count, right = (
            table.having_all(pattern, examples & ~others).bit_count()
            for examples in (self._failing(table), self._of(table, Outcome.RIGHT))
        )
        if count < 2 or _ODDS * count < right:
            return False
        in_use = table.cases_of(table.having_all(pattern, self._of(table, Outcome.RIGHT, True)))
        return _ODDS * count >= right + _WORTH_OF_A_MODEL * self.examples.breadth(in_use)

    def _has_most_of(self, model: Model, case: int, key: Key) -> bool:
        """Of the case's edges, of which `key` must be one that matters. A node will do for a case of one node."""
        if len(key) == 1:
            return bool(self.evidence.is_of_one_node[case])
        tables = [self.examples.table(each) for each in self.examples.keys_in(case) if len(each) > 1]
        found = [
            (
                table.key,
                any(self._fits(table, example, place.facts) for place in model.places.get(table.key, ())),
            )
            for table in tables
            for example in table.in_case(case)
        ]
        fitting = [edge for edge, fits in found if fits]
        has_every_operator = {*chain(*fitting)} == {*chain(*(table.key for table in tables))}
        return key in fitting and has_every_operator and 3 * len(fitting) >= 2 * len(found)

    def _telling(self, table: Table, pattern: Facts) -> Facts:
        """What is worth telling: each fact in turn that the fewest of the remaining working examples have."""
        right, told = self._of(table, Outcome.RIGHT), set()
        facts = sorted(fact for fact in pattern if not fact.endswith(_IMPLIED))
        for _ in range(_TOLD):
            if left := {fact: right & table.having(fact) for fact in facts if right & ~table.having(fact)}:
                rarest = min(left, key=lambda fact: left[fact].bit_count())
                right = left[rarest]
                told.add(rarest)
        return frozenset(told)


def _is_too_much(lacking: Facts) -> bool:
    return len(lacking) > _MOST_LACKING or any(map(is_unusual, lacking))


def _pattern_of(table: Table, example: int) -> Facts:
    return frozenset(filterfalse(is_circumstance, facts_at(table.uses(example))))
