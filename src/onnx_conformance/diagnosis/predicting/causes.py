"""How likely a model is to meet each of a runner's faults: as surely as it has their possible causes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import Facts, Table, common
from onnx_conformance.diagnosis.predicting.faults import NO_CHANCE, Fault, Faults
from onnx_conformance.diagnosis.predicting.matches import BY_LIKENESS, Chance, Match, Model, Place, is_near
from onnx_conformance.diagnosis.predicting.plausibility import is_plain, weight_of

_MOST_SUSPECTS, _MOST_IN_A_SCENARIO = 24, 6
"""For each node or edge of a model."""
_AS_LIKELY = 0.75
"""A place is named if its chance is at least this share of the likeliest one's."""


class Causes:
    """Of one runner's failures of one kind."""

    def __init__(self, evidence: Evidence, outcome: Outcome) -> None:
        self.examples, self.outcome, self._faults = evidence.examples, outcome, Faults(evidence, outcome)
        self._real = cache(lambda table: table.of_cases(evidence.is_real))

    def met_by(self, model: Model) -> list[Match]:
        """The likeliest first."""
        suspects: set[int] = set()
        for key, places in model.places.items():
            for facts in dict.fromkeys(place.known(self.outcome) for place in places):
                suspects.update(self._suspects(self.examples.table(key), facts))

        @cache
        def chances(fault: Fault) -> list[Chance]:
            return [self._chance(fault, place) for place in model.places.get(fault.key, ())]

        found: dict[Fault, Chance] = defaultdict(Chance)
        for case in sorted(suspects):
            blame = self._faults.blame(case)
            parts = {f: blame[f] * np.max([Chance(), *chances(f)], axis=0) for f in blame}
            if met := [fault for fault in parts if parts[fault][0]]:
                main = max(met, key=lambda fault: parts[fault][0] * len(fault.key) ** 2)
                found[main] = Chance(*np.maximum(found[main], sum(parts.values())))
        matches = [_match(fault, chance, model, chances(fault)) for fault, chance in found.items()]
        return sorted(matches, key=lambda match: (-match.chance.certain, -match.chance.possible))

    def _chance(self, fault: Fault, place: Place) -> Chance:
        """A fault with few cases has many possible causes, most of them chance, so likeness counts too."""
        table, facts = self.examples.table(fault.key), place.known(self.outcome)
        if not fault.required <= facts or table.having_all(fault.shared.keys() & facts, fault.working):
            return Chance()
        distance, by_cause = table.distance(place.uses, fault.examples), fault.share_of(facts)
        has_a_plain_cause = by_cause > 0 and is_plain(fault.likeliest_cause(facts))
        if not has_a_plain_cause and table.distance(place.uses, fault.working & self._real(table)) < distance:
            return Chance()
        is_nearer = distance < table.distance(place.uses, fault.working)
        is_established = fault.breadth >= NO_CHANCE and not fault.is_of_data
        certain = by_cause if is_established and (is_nearer or fault.lies_in_what_nodes_do(facts)) else 0
        is_alike = is_near(distance, facts) and fault.share_of(facts, but_for_circumstances=True) >= 1 / 2
        if is_nearer and is_alike:
            return Chance(max(by_cause, BY_LIKENESS), certain)
        return Chance(by_cause if fault.breadth > 1 or not fault.working else 0, certain)

    def _suspects(self, table: Table, facts: Facts) -> Iterator[int]:
        """Some failing cases whose likeness to these facts no working example has."""
        (working, failing), real = self._faults.sides(table.key, None), self._real(table)
        if not failing or table.having_all(facts, working & real):
            return
        masks = [table.having(fact) for fact in sorted(facts, key=lambda fact: (-weight_of(fact), fact))]
        yield from self._unexcused(table, masks, None, failing)
        if self.outcome is Outcome.WRONG:
            made_up = _not_excused_by_the_nearest(masks, working & real, failing & ~real)
            for scenario in np.unique(self.examples.scenarios[table.cases_of(made_up)]).tolist():
                yield from self._unexcused(table, masks, scenario, made_up)

    def _unexcused(
        self, table: Table, masks: Sequence[int], scenario: int | None, among: int
    ) -> Iterator[int]:
        """One case for each fault."""
        working, failing = self._faults.sides(table.key, scenario)
        left, room = failing & among, _MOST_SUSPECTS if scenario is None else _MOST_IN_A_SCENARIO
        while left and room:
            first = left & -left
            if alike := common((mask for mask in masks if mask & first), working):
                left = _not_excused_by_the_nearest(masks, alike, left)
                continue
            case = int(table.cases[first.bit_length() - 1])
            yield case
            left, room = left & ~first, room - 1
            for fault in self._faults.blame(case):
                if fault.key == table.key:
                    left &= ~fault.examples


def _match(fault: Fault, chance: Chance, model: Model, each: Sequence[Chance]) -> Match:
    """`each` is for the model's places of the fault's kind."""
    least = _AS_LIKELY * max(own.possible for own in each)
    met = [place for place, own in zip(model.places[fault.key], each, strict=True) if own.possible >= least]
    cause = fault.likeliest_cause(met[0].facts)
    nodes = sorted({node for place in met for node in place.nodes})
    return Match(fault.key, fault.cases, fault.is_of_data, chance, cause, nodes)


def _not_excused_by_the_nearest(masks: Sequence[int], working: int, failing: int) -> int:
    """The failing examples that have one of the facts that the nearest working example lacks."""
    if not working:
        return failing
    lacking = 0
    for mask in masks:
        if working & mask:
            working &= mask
        else:
            lacking |= mask
    return failing & lacking
