"""A model as the predictions see it, and what is found when it is matched against failing cases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from onnx_conformance.diagnosis.predicting.evidence import Outcome
from onnx_conformance.diagnosis.predicting.examples import Facts, Key, facts_at
from onnx_conformance.diagnosis.predicting.plausibility import weight_of
from onnx_conformance.spec.facts import guesses_in
from onnx_conformance.spec.uses import Use

BY_LIKENESS = 0.5
"""How possible a fault is whose cause is unclear, for a model that is like its examples."""
_NEAR = 0.4
"""The greatest distance at which a node is near to another, as a share of the weight of its facts."""


class Place(NamedTuple):
    """A node, or the two at the ends of an edge."""

    nodes: tuple[int, ...]
    uses: Sequence[Use]
    facts: Facts

    def known(self, outcome: Outcome) -> Facts:
        """Values that a node may be given can make it wrong, and cannot keep the model from running."""
        return self.facts - guesses_in(self.facts) if outcome is Outcome.NO_ANSWER else self.facts


class Model:
    def __init__(self, uses: Sequence[Use]) -> None:
        self.uses = uses
        self.places: dict[Key, list[Place]] = defaultdict(list)
        for number, use in enumerate(uses):
            for nodes in ((number,), *((source, number) for source in use.sources)):
                own = [uses[node] for node in nodes]
                if all(each.version for each in own):
                    self.places[tuple(each.operator for each in own)].append(Place(nodes, own, facts_at(own)))


class Chance(NamedTuple):
    """That a model meets a fault, from 0 to 1."""

    possible: float = 0
    certain: float = 0
    """Counting only what several failures show, where its cause is plain or the model is nearest to them."""


class Match(NamedTuple):
    key: Key
    cases: Sequence[int]
    is_of_data: bool
    chance: Chance
    cause: Facts
    nodes: list[int]


def is_near(distance: float, facts: Facts) -> bool:
    return distance < _NEAR * sum(map(weight_of, facts))
