"""Failing cases that a model contains, but for their sizes and what surrounds them.

An optimizer's bug is often shown by a few cases, which leaves open whether their sizes matter. If the same nodes fail
in many of the cases that have them, they are taken not to.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, reduce
from itertools import chain, filterfalse
from operator import or_

from onnx_conformance.diagnosis.predicting.causes import BY_LIKENESS, Chance, Match, Model, is_near
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import (
    Facts,
    Key,
    Table,
    facts_at,
    is_circumstance,
    is_unusual,
    members,
)
from onnx_conformance.spec.facts import guesses_in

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
        told: set[int] = set()
        for key in (key for key in model.places if len(key) > 1 or outcome is Outcome.WRONG):
            table = self.examples.table(key)
            for places, facts in model.places[key] if self._of(table, outcome) else ():
                known = facts - guesses_in(facts) if outcome is Outcome.NO_ANSWER else facts
                for example in self._contained(table, known, self._of(table, outcome)):
                    shared, case = self._pattern(table, example) & known, int(table.cases[example])
                    if case in told or not (
                        self._fails_often(table, shared) and self._has_most_of(model, case, key)
                    ):
                        continue
                    in_use = table.having_all(shared, self._of(table, Outcome.RIGHT, True))
                    if not is_near(
                        2 * table.distance([model.uses[place] for place in places], in_use), facts
                    ):
                        told.add(case)
                        yield Match(
                            key, [case], False, Chance(BY_LIKENESS), self._rare(table, shared), list(places)
                        )
                    break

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
        """In whatever way, since one bug may give a wrong answer in one case and an error in the next."""
        others = reduce(or_, map(table.having, without), 0)
        failing = self._of(table, Outcome.WRONG) | self._of(table, Outcome.NO_ANSWER)
        count, right = (
            table.having_all(pattern, examples & ~others).bit_count()
            for examples in (failing, self._of(table, Outcome.RIGHT))
        )
        if count < 2 or _ODDS * count < right:
            return False
        in_use = table.cases_of(table.having_all(pattern, self._of(table, Outcome.RIGHT, True)))
        return _ODDS * count >= right + _WORTH_OF_A_MODEL * len(set(self.examples.witnesses[in_use]))

    def _has_most_of(self, model: Model, case: int, key: Key) -> bool:
        """Of the case's edges, of which `key` must be one that matters. A node will do for a case of one node."""
        if len(key) == 1:
            return bool(self.evidence.is_of_one_node[case])
        tables = [self.examples.table(each) for each in self.examples.keys_in(case) if len(each) > 1]
        found = [
            (
                table.key,
                any(self._fits(table, example, facts) for _, facts in model.places.get(table.key, ())),
            )
            for table in tables
            for example in table.in_case(case)
        ]
        fitting = [edge for edge, fits in found if fits]
        has_every_operator = {*chain(*fitting)} == {*chain(*(table.key for table in tables))}
        return key in fitting and has_every_operator and 3 * len(fitting) >= 2 * len(found)

    def _rare(self, table: Table, pattern: Facts) -> Facts:
        """What is worth telling: the facts that the fewest working examples have."""
        right = self._of(table, Outcome.RIGHT)
        counts = {fact: (table.having(fact) & right).bit_count() for fact in sorted(pattern)}
        rare = [fact for fact in counts if counts[fact] < right.bit_count() and not fact.endswith(_IMPLIED)]
        return frozenset(sorted(rare, key=counts.__getitem__)[:_TOLD])


def _is_too_much(lacking: Facts) -> bool:
    return len(lacking) > _MOST_LACKING or any(map(is_unusual, lacking))


def _pattern_of(table: Table, example: int) -> Facts:
    return frozenset(filterfalse(is_circumstance, facts_at(table.uses(example))))
