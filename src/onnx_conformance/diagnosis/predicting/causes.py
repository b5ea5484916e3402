"""Why a runner's cases fail, and how likely a model is to fail for the same reason.

A *fault* is a group of failing examples that share facts which no working example has all of. Any few of those facts
that are enough to exclude every working example are a possible *cause*. A model meets a fault as surely as it has
its possible causes, of which the short and the unusual ones count for more.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import filterfalse
from math import log, prod
from typing import NamedTuple

import numpy as np

from onnx_conformance.cases.suites import full_subject
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import (
    Facts,
    Flags,
    Key,
    Table,
    common,
    facts_at,
    is_circumstance,
    is_unusual,
    places_in,
    weight_of,
)
from onnx_conformance.spec.facts import guesses_in
from onnx_conformance.spec.uses import Use

_SEEDS, _OTHER_SEEDS = 3, 8
"""How many first facts are tried for a fault, and for its possible causes."""
_MOST_SUSPECTS = 6
"""For each node or edge of a model and each scenario."""
_LEAST_SHARE = 0.01
"""Of the blame for a case."""
_NEAR = 0.4
"""The greatest distance at which a node is near to another, as a share of the weight of its facts."""
BY_LIKENESS = 0.5
"""How possible a fault is whose cause is unclear, for a model that is like its examples."""

_NO_CHANCE = 3
"""So many failures that agree are no chance."""


@dataclass(frozen=True, eq=False)
class Fault:
    key: Key
    examples: int
    cases: Sequence[int]
    breadth: int
    """How many cases, with the forms of one architecture as one."""
    causes: Mapping[Facts, float]
    """With weights that add up to 1."""
    shared: Facts
    """What all its examples have."""
    required: Facts
    """The unusual ones of those, unless they may be chance. A model must have them whatever the cause."""
    scenario: int | None
    """Where the same nodes work in other scenarios, so that the cause lies partly in the values or the sizes."""

    @property
    def is_of_data(self) -> bool:
        return self.scenario is not None

    @cached_property
    def pattern(self) -> Facts:
        return frozenset(filterfalse(is_circumstance, self.shared))

    def share_of(self, facts: Facts, *, but_for_circumstances: bool = False) -> float:
        """The weight of the causes that these facts have."""
        lacking = (self.pattern if but_for_circumstances else self.shared) - facts
        return sum(weight for cause, weight in self.causes.items() if cause.isdisjoint(lacking))

    @cached_property
    def _gist(self) -> Facts:
        """What is left of its causes without the circumstances."""
        told = {fact for cause in self.causes for fact in cause if not is_circumstance(fact)}
        return frozenset(told).union(filter(is_unusual, self.shared))

    def likeliest_cause(self, facts: Facts) -> Facts:
        met = (cause for cause in self.causes if cause <= facts)
        return max(met, key=self.causes.__getitem__, default=self._gist & facts)


class Chance(NamedTuple):
    """That a model meets a fault, from 0 to 1."""

    possible: float = 0
    certain: float = 0
    """Counting only what several failures show, and only where the model is nearer to them than to what works."""


class Match(NamedTuple):
    key: Key
    cases: Sequence[int]
    is_of_data: bool
    chance: Chance
    cause: Facts
    places: list[int]
    """Of the model's nodes."""


def is_near(distance: float, facts: Facts) -> bool:
    return distance < _NEAR * sum(map(weight_of, facts))


class Model:
    """A model's nodes and edges, with their facts."""

    def __init__(self, uses: Sequence[Use]) -> None:
        self.uses = uses
        self.places: dict[Key, list[tuple[tuple[int, ...], Facts]]] = defaultdict(list)
        for places in places_in(uses):
            own = [uses[place] for place in places]
            if all(use.version for use in own):
                self.places[tuple(use.operator for use in own)].append((places, facts_at(own)))


class Causes:
    """Of one runner's failures of one kind. A fault is worked out when a model first comes near it."""

    def __init__(self, evidence: Evidence, outcome: Outcome) -> None:
        self.evidence, self.examples = evidence, evidence.examples
        self._failing = evidence.where(outcome) & ~evidence.is_explained
        self._working = evidence.answered if outcome is Outcome.NO_ANSWER else evidence.where(Outcome.RIGHT)
        self.outcome = outcome
        self._faults: dict[tuple[Key, int | None], list[Fault]] = defaultdict(list)
        self._sides, self._blame = cache(self._find_sides), cache(self._share_blame)

        self._real = cache(lambda table: table.of_cases(evidence.is_real))

    def met_by(self, model: Model) -> list[Match]:
        """The likeliest first."""
        suspects: set[int] = set()
        for key, places in model.places.items():
            for facts in dict.fromkeys(self._known(facts) for _, facts in places):
                suspects.update(self._suspects(self.examples.table(key), facts))

        @cache
        def chances(fault: Fault) -> list[Chance]:
            own = model.places.get(fault.key, ())
            return [self._chance(fault, [model.uses[p] for p in places], facts) for places, facts in own]

        found: dict[Fault, Chance] = defaultdict(Chance)
        for case in sorted(suspects):
            blame = self._blame(case)
            parts = {f: blame[f] * np.max([Chance(), *chances(f)], axis=0) for f in blame}
            if met := [fault for fault in parts if parts[fault][0]]:
                main = max(met, key=lambda fault: parts[fault][0] * len(fault.key) ** 2)
                found[main] = Chance(*np.maximum(found[main], sum(parts.values())))
        matches = [_match(fault, chance, model, chances(fault)) for fault, chance in found.items()]
        return sorted(matches, key=lambda match: (-match.chance.certain, -match.chance.possible))

    def _known(self, facts: Facts) -> Facts:
        """Values that a node may be given can make it wrong, and cannot keep the model from running."""
        return facts - guesses_in(facts) if self.outcome is Outcome.NO_ANSWER else facts

    def _chance(self, fault: Fault, uses: Sequence[Use], facts: Facts) -> Chance:
        """A fault with few cases has many possible causes, most of them chance, so likeness counts too."""
        table, (working, _) = self.examples.table(fault.key), self._sides(fault.key, fault.scenario)
        facts = self._known(facts)
        if not fault.required <= facts or table.having_all(fault.shared & facts, working):
            return Chance()
        distance, by_cause = table.distance(uses, fault.examples), fault.share_of(facts)
        is_nearer = distance < table.distance(uses, working)
        certain = by_cause if is_nearer and fault.breadth >= _NO_CHANCE and not fault.is_of_data else 0
        if (
            is_nearer
            and is_near(distance, facts)
            and fault.share_of(facts, but_for_circumstances=True) >= 1 / 2
        ):
            return Chance(max(by_cause, BY_LIKENESS), certain)
        return Chance(by_cause if fault.breadth > 1 or not working else 0, certain)

    def _find_sides(self, key: Key, scenario: int | None) -> tuple[int, int]:
        """The examples that work and those that fail. Within a scenario, only its own and real models' count."""
        table = self.examples.table(key)
        if scenario is not None:
            working, failing = self._sides(key, None)
            own: Flags = self.examples.scenarios[table.cases] == scenario
            return working & table.where(own | self.evidence.is_real[table.cases]), failing & table.where(own)
        suspected = ~self.evidence.is_real[table.cases] | self.evidence.is_blamed_on(key[-1])[table.cases]
        suspected |= self.evidence.is_blamed_on(None)[table.cases] & (len(key) == 1)
        return table.of_cases(self._working), table.where(suspected & self._failing[table.cases])

    def _suspects(self, table: Table, facts: Facts) -> Iterator[int]:
        """Some failing cases whose likeness to these facts no working example has."""
        working, failing = self._sides(table.key, None)
        real = self._real(table)
        if not failing or table.having_all(facts, working & real):
            return
        masks = [table.having(fact) for fact in sorted(facts, key=lambda fact: (-weight_of(fact), fact))]
        yield from self._unexcused(table, masks, None, failing)

        if self.outcome is Outcome.NO_ANSWER:
            return
        made_up = _not_excused_by_the_nearest(masks, working & real, failing & ~real)
        for scenario in np.unique(self.examples.scenarios[table.cases_of(made_up)]).tolist():
            yield from self._unexcused(table, masks, scenario, made_up)

    def _unexcused(
        self, table: Table, masks: Sequence[int], scenario: int | None, among: int
    ) -> Iterator[int]:
        working, failing = self._sides(table.key, scenario)
        left, count = failing & among, 0
        while left and count < _MOST_SUSPECTS * (4 if scenario is None else 1):
            bit = left & -left
            shared = [mask for mask in masks if mask & bit]
            if alike := common(shared, working):
                left = _not_excused_by_the_nearest(masks, alike, left)
                continue
            example, count = bit.bit_length() - 1, count + 1
            case = int(table.cases[example])
            yield case
            left &= ~bit
            for fault in self._blame(case):
                left &= ~fault.examples if fault.key == table.key else left

    def _share_blame(self, case: int) -> dict[Fault, float]:
        """The faults that could each explain a case. One that explains many other cases too is the likelier."""
        tables = [self.examples.table(key) for key in self.examples.keys_in(case)]
        faults = self._faults_in(case, tables, None)
        if not self.evidence.is_real[case]:
            subject = full_subject(self.examples.ids[case])
            central = [table for table in tables if subject in table.key] or tables
            central = [table for table in central if len(table.key) > 1] or central
            widest = max((len(fault.cases) for fault in faults), default=0)
            if widest < self._failures_by_scenario[self.examples.scenarios[case]] / 2:
                of_data = self._faults_in(case, central, int(self.examples.scenarios[case]))
                faults = [fault for fault in of_data if len(fault.cases) > 2 * widest] or faults
        weights = {fault: fault.breadth**3 / len(fault.key) for fault in faults}
        total = sum(weights.values())
        return {fault: weight / total for fault, weight in weights.items() if weight > _LEAST_SHARE * total}

    @cached_property
    def _failures_by_scenario(self) -> Sequence[int]:
        return np.bincount(self.examples.scenarios[self._failing]).tolist()

    def _faults_in(self, case: int, tables: Iterable[Table], scenario: int | None) -> list[Fault]:
        found = []
        for table in tables:
            (_, failing), known = self._sides(table.key, scenario), self._faults[table.key, scenario]
            for example in (example for example in table.in_case(case) if failing >> example & 1):
                fault = next((fault for fault in known if fault.examples >> example & 1), None)
                fault = fault or self._fault_of(table, example, scenario)
                if fault:
                    known += [fault] * (fault not in known)
                    found.append(fault)
        return list(dict.fromkeys(found))

    def _fault_of(self, table: Table, example: int, scenario: int | None) -> Fault | None:
        """The widest that is found to have this example. None if one that works has all its facts."""
        (working, failing), facts = self._sides(table.key, scenario), facts_at(table.uses(example))
        if table.having_all(facts, working):
            return None
        symptoms = self.evidence.symptoms
        failing &= table.of_cases(symptoms == symptoms[table.cases[example]])
        masks = {fact: table.having(fact) for fact in sorted(facts)}
        telling = {fact: mask for fact, mask in masks.items() if working & ~mask}
        gains = _gains(telling, working, failing)
        seeds = [telling[fact] for fact in sorted(gains, key=lambda fact: -gains[fact])[:_SEEDS]]
        groups = [_grown(telling, working & seed, failing & seed) for seed in seeds] or [failing]
        breadths = [len(set(self.examples.witnesses[table.cases_of(group)].tolist())) for group in groups]
        group = groups[breadths.index(max(breadths))]
        shared = {fact: mask for fact, mask in masks.items() if not group & ~mask}
        causes = {cause: prod(map(weight_of, cause)) for cause in _causes(shared, working)}
        total, cases = sum(causes.values()), table.cases_of(group).tolist()
        weights = {cause: weight / total for cause, weight in causes.items()}
        required = frozenset(filter(is_unusual, shared))
        if scenario is None:
            is_no_chance = max(breadths) >= _NO_CHANCE or self.evidence.is_real[cases].any()
            required = frozenset(fact for fact in required if is_no_chance and not fact.endswith("=other"))
        return Fault(table.key, group, cases, max(breadths), weights, frozenset(shared), required, scenario)


def _match(fault: Fault, chance: Chance, model: Model, each: Sequence[Chance]) -> Match:
    """`each` is for the model's places of the fault's kind."""
    least = 0.75 * max(own.possible for own in each)
    met = [place for place, own in zip(model.places[fault.key], each, strict=True) if own.possible >= least]
    nodes = sorted({node for places, _ in met for node in places})
    return Match(
        fault.key,
        fault.cases,
        fault.is_of_data,
        chance,
        fault.likeliest_cause(met[0][1]) | fault.required,
        nodes,
    )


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


def _gains(masks: Mapping[str, int], working: int, failing: int) -> dict[str, float]:
    """How well each fact tells the failing from the working, as in Quinlan's FOIL."""
    all_good, all_bad, gains = working.bit_count(), failing.bit_count(), {}
    for fact, mask in masks.items():
        good, bad = (working & mask).bit_count(), (failing & mask).bit_count()
        if good < all_good:
            gains[fact] = bad * log(bad / (bad + good) * (all_bad + all_good) / all_bad) + weight_of(fact)
    return gains


def _grown(masks: Mapping[str, int], working: int, failing: int) -> int:
    """The failing examples that are left once facts have been added until no working one is."""
    while working:
        gains = _gains(masks, working, failing)
        masks = {fact: masks[fact] for fact in gains}
        best = masks[max(gains, key=gains.__getitem__)]
        working, failing = working & best, failing & best
    return failing


def _causes(masks: Mapping[str, int], working: int) -> list[Facts]:
    """Small sets of the facts that exclude every working example, none with a fact to spare."""
    if not working:
        return [frozenset()]
    left = {fact: working & mask for fact, mask in masks.items() if working & ~mask}
    found = {frozenset([fact]) for fact, rest in left.items() if not rest}
    left = {fact: rest for fact, rest in left.items() if rest}
    for seed in sorted(left, key=lambda fact: left[fact].bit_count())[:_OTHER_SEEDS]:
        chosen, rest = [seed], left[seed]
        while not (lasts := [fact for fact in left if not rest & left[fact]]):
            fact = min(left, key=lambda fact: (rest & left[fact]).bit_count())
            if rest & left[fact] == rest:
                break
            chosen, rest = [*chosen, fact], rest & left[fact]
        for last in lasts:
            cause = [*chosen, last]
            for fact in chosen:
                if not common((left[other] for other in cause if other != fact), working):
                    cause.remove(fact)
            found.add(frozenset(cause))
    return sorted(found, key=sorted)
