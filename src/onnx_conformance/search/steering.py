"""What a search has learned so far, by which it draws its next models."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from onnx import NodeProto

from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.results.verdicts import Verdict
from onnx_conformance.search.conditions import READS, Conditions, conditions_of, of_node, operators_of
from onnx_conformance.search.faults import Fault, symptom_of
from onnx_conformance.spec.nesting import reads

_SLOTS = 1 << 18
_MOST_WARY = 0.9
_FAILING_OFTEN = 0.25
_TELLING = 0.5
"""The wariness of a fault's conditions above which a failure that has them is taken for that fault."""


@dataclass
class Steering:
    tried: bytearray = field(default_factory=lambda: bytearray(_SLOTS))
    """How often each chain of operators, condition and fault's pattern has been run, by its hash, up to 255."""
    answered: dict[str, int] = field(default_factory=dict)
    """For each ingredient, the models with it that the runner answered."""
    blamed: dict[str, float] = field(default_factory=dict)
    """For each ingredient, its share of the blame for the models that the runner did not answer."""
    faults: list[Fault] = field(default_factory=list)

    def before(self, model: int) -> Steering:
        """A copy, which knows only the faults that earlier models showed."""
        faults = [
            replace(fault, repeats={own: number for own, number in fault.repeats.items() if number < model})
            for fault in self.faults
            if fault.model < model
        ]
        return Steering(self.tried.copy(), self.answered.copy(), self.blamed.copy(), faults)

    def times_tried(self, key: str) -> int:
        return self.tried[zlib.crc32(key.encode()) % _SLOTS]

    def note_tried(self, keys: Iterable[str]) -> None:
        for slot in (zlib.crc32(key.encode()) % _SLOTS for key in keys):
            self.tried[slot] = min(self.tried[slot] + 1, 255)

    def note_answered(self, ingredients: Collection[str]) -> None:
        for key in ingredients:
            self.answered[key] = self.answered.get(key, 0) + 1

    def note_refused(self, ingredients: Collection[str]) -> None:
        """The blame goes to what has never been answered, or else mostly to what has seldom been."""
        weights = {key: 1 / (0.1 + self.answered.get(key, 0)) ** 2 for key in ingredients}
        heaviest = max(weights.values())
        for key, weight in weights.items():
            if weight > heaviest / 100:
                self.blamed[key] = self.blamed.get(key, 0) + weight / heaviest

    def chance(self, ingredients: Iterable[str]) -> float:
        """How willing the search still is to use these. It never quite gives up."""
        suspects = (key for key in ingredients if key in self.blamed)
        return min((self._chance(key) for key in suspects), default=1.0)

    def _chance(self, key: str) -> float:
        trust, blame = 1 + 2 * self.answered.get(key, 0), self.blamed[key]
        return trust**2 / (trust**2 + blame**3)

    def patterns_in(self, conditions: Conditions) -> list[Conditions]:
        """The conditions of each known fault that a model meets."""
        return _patterns_in(conditions, self.faults)

    def explains(self, verdict: Verdict, conditions: Conditions) -> bool:
        """Whether a failure is a known fault's: it has that one's conditions, or raises the same exception."""
        symptom, operators = symptom_of(verdict), operators_of(conditions)
        alike = [fault for fault in self.faults if symptom_of(fault.verdict) == symptom]
        if symptom[2] and any(fault.operators & operators for fault in alike):
            return True
        return any(self.wariness(pattern) > _TELLING for pattern in _patterns_in(conditions, alike))

    def note_met(self, patterns: Collection[Conditions], *, has_failed: bool) -> None:
        self.note_tried(f"met {_words(pattern)}" for pattern in patterns)
        self.note_tried(f"failed {_words(pattern)}" for pattern in patterns if has_failed)

    def wariness(self, pattern: Conditions) -> float:
        """The chance that a model with it is kept from the runner.

        A fault may need more than its conditions say, such as one value. Most models with them then pass, and to avoid
        them all would hide every other fault of their operators.
        """
        failed, met = (self.times_tried(f"{end} {_words(pattern)}") for end in ("failed", "met"))
        return min(_MOST_WARY, (failed + 0.5) / (met + 1) / _FAILING_OFTEN)


def _patterns_in(conditions: Conditions, faults: Iterable[Fault]) -> list[Conditions]:
    return [pattern for fault in faults for pattern in fault.to_avoid() if pattern <= conditions]


@cache
def _words(pattern: Conditions) -> str:
    return "; ".join(sorted(map(str, pattern)))


def ingredients_of_node(sketch: Sketch, node: NodeProto) -> Iterator[str]:
    """What a runner may refuse."""
    yield f"{node.op_type} {sketch.schema(node).version}"
    yield from (str(c) for c in of_node(sketch, node) if c.is_firm and c.words != READS)


def ingredients_of(sketch: Sketch, conditions: Conditions | None = None) -> list[str]:
    conditions = conditions_of(sketch) if conditions is None else conditions
    versions = {f"{node.op_type} {sketch.schema(node).version}" for node in sketch.nodes}
    traits = {str(c) for c in conditions if c.is_firm and c.words != READS}
    return sorted({f"opset {sketch.opset}", *versions, *traits})


def chains_of(sketch: Sketch) -> tuple[set[str], set[str]]:
    """Its pairs and its triples of operators, each of which reads the one before."""
    before = {
        node.name: [sketch.makers[name] for name in reads(node) if name in sketch.makers]
        for node in sketch.nodes
    }
    edges = [(maker, node) for node in sketch.nodes for maker in before[node.name]]
    pairs = {f"{maker.op_type}>{node.op_type}" for maker, node in edges}
    triples = {
        f"{first.op_type}>{maker.op_type}>{node.op_type}"
        for maker, node in edges
        for first in before[maker.name]
    }
    return pairs, triples
