"""A fault: the failures that have one cause, known by the smallest model that shows it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

from onnx_conformance.analysis.causes import gist
from onnx_conformance.results.verdicts import Stage, Status, Verdict
from onnx_conformance.search.conditions import ANY, INSIDE, READS, Condition, Conditions, firm, operators_of
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.types import DTYPES

FOUND = (Status.WRONG, Status.ERROR, Status.CRASH, Status.TIMEOUT)
"""A refusal is no bug, and an imprecise answer is seldom a new one."""

_MOST_OF_ONE_KIND = 3
"""So many faults may have the same operators and the same symptom. More are taken for repeats."""
_REPEATS_BEFORE_A_WIDE_BERTH = 3
_TELLING_SURROUNDINGS = 3
"""Two faults seldom need so many of the same unusual things, whatever their operators."""

_BRACKETED = re.compile(r"\[[^][]*\]|\([^()]*\)")

Symptom = tuple[Status, Stage | None, str]


def symptom_of(verdict: Verdict) -> Symptom:
    """An exception is told by its message."""
    return verdict.status, verdict.stage, _gist(verdict) if verdict.status is Status.ERROR else ""


def _gist(verdict: Verdict) -> str:
    """Of an exception or of the checker's complaint, without the operators, nodes and shapes that it names."""
    if verdict.status is not Status.ERROR and verdict.stage is not Stage.VALIDITY:
        return ""
    words, count = re.sub(r"\w*\d\w*", "0", verdict.reason), 1
    while count:
        words, count = _BRACKETED.subn("", words)
    return gist(words, _any_operator())


@cache
def _any_operator() -> str:
    return f"(?:{'|'.join(sorted(history(), key=len, reverse=True))})"


@dataclass
class Fault:
    model: int
    """The number of the model that first showed it."""
    verdict: Verdict
    conditions: Conditions
    nodes: int
    opset: int
    shown_by: str = ""
    """A case of the fixed suite that fails by the same cause, or the entry of the expectations that lists it."""
    is_expected: bool = False
    confirmed: str = ""
    """Who else gives the expected answer."""
    doubt: str = ""
    """Why it is no finding. It is remembered so that its like is not shrunk again and again."""
    repeats: dict[Conditions, int] = field(default_factory=dict)
    """The conditions of the other smallest models that turned out to have this cause, and those models' numbers."""

    @property
    def operators(self) -> frozenset[str]:
        return operators_of(self.conditions)

    @property
    def name(self) -> str:
        """The same in any search that shrinks to the same conditions, so that expectations can list it."""
        about = repr((sorted(map(str, firm(self.conditions))), *map(str, symptom_of(self.verdict))))
        parts = [*(sorted(self.operators)[:4] or ["any"]), self.verdict.status]
        return "-".join([*parts, hashlib.sha256(about.encode()).hexdigest()[:6]])

    def to_avoid(self) -> tuple[Conditions, ...]:
        """A model that has all the conditions of one of these would only show it again."""
        return _to_avoid(self.conditions, *self.repeats)

    def explains(self, other: Fault) -> bool:
        # One bad rewrite gives an invalid model or a wrong value, as the shapes happen to fall.
        are_wrong = self.verdict.status is other.verdict.status is Status.WRONG
        if not are_wrong and symptom_of(self.verdict) != symptom_of(other.verdict):
            return False
        shared = _surroundings(self.conditions) & _surroundings(other.conditions)
        says_the_same = _gist(self.verdict) and _gist(self.verdict) == _gist(other.verdict)
        are_inside = _are_inside(self.conditions, other.conditions)
        if says_the_same and (shared or are_inside or self.operators & other.operators):
            return True
        if len(_apart_from_types(shared)) >= _TELLING_SURROUNDINGS:
            return True
        return any(_are_one_cause(own, other.conditions) for own in (self.conditions, *self.repeats))


@lru_cache(maxsize=4096)
def _to_avoid(*everything: Conditions) -> tuple[Conditions, ...]:
    is_persistent = len(everything) > _REPEATS_BEFORE_A_WIDE_BERTH
    own = tuple(map(firm, everything)) if is_persistent else everything
    is_of_many_operators = len(set(map(operators_of, everything))) > _REPEATS_BEFORE_A_WIDE_BERTH
    shared = frozenset.intersection(*map(_surroundings, everything))
    return (*own, shared) if is_of_many_operators and shared else own


def _surroundings(conditions: Conditions) -> Conditions:
    """What is unusual about a model, whatever its operators."""
    return frozenset(c for c in firm(conditions) if c.operator in (ANY, "") and c.words != READS)


def _are_inside(*models: Conditions) -> bool:
    return all(any(c.words.startswith(INSIDE) for c in conditions) for conditions in models)


def _are_one_cause(one: Conditions, other: Conditions) -> bool:
    if not (firm(one) and firm(other)):  # What has no known condition is like no other fault.
        return firm(one) == firm(other)
    if one <= other or other <= one or firm(one) == firm(other):
        return True
    fewer, more = sorted((firm(one), firm(other)), key=len)
    if fewer <= more and _has_a_trigger(fewer):
        return True
    return _differ_in_types(one, other) or _differ_in_a_sibling(one, other)


def _apart_from_types(conditions: Conditions) -> Conditions:
    return frozenset(c for c in firm(conditions) if c.words.rpartition(" ")[2] not in DTYPES)


def _has_a_trigger(conditions: Conditions) -> bool:
    """More than the operators themselves, and their types."""
    return any(c.words and c.operator != ANY for c in _apart_from_types(conditions))


def _differ_in_types(one: Conditions, other: Conditions) -> bool:
    return _has_a_trigger(one) and _apart_from_types(one) == _apart_from_types(other)


def _differ_in_a_sibling(one: Conditions, other: Conditions) -> bool:
    """Operators with the same signature, such as ReduceMax and ReduceMin, tend to share their code."""
    match list(operators_of(one) - operators_of(other)), list(operators_of(other) - operators_of(one)):
        case [own], [theirs] if _signature(own) == _signature(theirs):
            name = {own: theirs}
            renamed = {
                Condition(name.get(c.operator, c.operator), c.words, name.get(c.other, c.other))
                for c in firm(one)
            }
            return _has_a_trigger(one) and renamed == firm(other)
    return False


def _signature(operator: str) -> object:
    return history()[operator][-1].signature if operator in history() else operator


def original_of(fault: Fault, earlier: Sequence[Fault]) -> Fault | None:
    """The earlier fault of which this one is a repeat. A doubtful one never stands in the way of a finding."""
    earlier = [other for other in earlier if fault.doubt or not other.doubt]
    if original := next((other for other in earlier if other.explains(fault)), None):
        return original
    kind = (fault.operators, symptom_of(fault.verdict))
    alike = [other for other in earlier if (other.operators, symptom_of(other.verdict)) == kind]
    if len(alike) < _MOST_OF_ONE_KIND or not fault.operators:
        return None
    return max(alike, key=lambda other: len(other.conditions & fault.conditions))
