"""Whether the fixed suite already shows a fault: some case has its conditions, and fails in the same way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.declarations import FULL, GeneratedRef, Op
from onnx_conformance.cases.scoping import is_in_scope
from onnx_conformance.cases.sketches import INVALID, Sketch
from onnx_conformance.cases.suites import Tag, tags_of
from onnx_conformance.cases.topics import GraphRef, Topic
from onnx_conformance.cases.variations import Variations, VariedRef
from onnx_conformance.execution.bench import StartedRunner
from onnx_conformance.results.verdicts import Status
from onnx_conformance.search.conditions import Conditions, conditions_of, firm
from onnx_conformance.search.faults import Fault, Symptom, symptom_of
from onnx_conformance.search.stock import MOST_NODES
from onnx_conformance.search.trials import verdict_on
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.schemas import history

_MOST_RUN, _MOST_RUN_FOR_AN_EXCEPTION = 24, 80
_MOST_OF_A_PATTERN = 120
_STAND_IN = "Neg"
_LEFT_OUT = Tag.COSTLY | Tag.DERIVATIVES | Tag.RANDOM | Tag.ON_REQUEST | Tag.UNOFFICIAL

_Ref = GeneratedRef | GraphRef | VariedRef
_Family = Op | Topic | Variations
_SYMPTOMS: dict[tuple[str, str], Symptom] = {}
"""By runner and case."""


def fixed_case_showing(fault: Fault, started: StartedRunner, timeout: float) -> str:
    for ref in _likeliest(fault):
        key = (started.label, ref.id)
        if key not in _SYMPTOMS and is_in_scope(ref, started.runner.claim):
            _SYMPTOMS[key] = symptom_of(verdict_on(ref.build(), started, timeout))
        if _SYMPTOMS.get(key) == symptom_of(fault.verdict):
            return ref.id
    return ""


def _likeliest(fault: Fault) -> list[_Ref]:
    """An exception names its own cause, so for one it is enough that a case has the same operators."""
    needed, is_raised = firm(fault.conditions), fault.verdict.status is Status.ERROR
    operators = fault.operators or frozenset([_STAND_IN])
    given = {c.words.removeprefix("is given ") for c in needed}
    ranked = []
    for scenario in _scenarios(operators, fault.opset, given):
        found = {ref.id: _conditions(ref.id) for ref in scenario}
        fitting = [ref for ref in scenario if found[ref.id] and (is_raised or needed <= found[ref.id])]
        fitting.sort(key=lambda ref: (len(needed - found[ref.id]), len(fault.conditions - found[ref.id])))
        # The scenarios take turns, since one of them is likely to be about the very thing.
        ranked += [(len(needed - found[ref.id]), turn, ref) for turn, ref in enumerate(fitting)]
    ranked.sort(key=lambda entry: entry[:2])
    return [ref for *_, ref in ranked[: _MOST_RUN_FOR_AN_EXCEPTION if is_raised else _MOST_RUN]]


def _scenarios(operators: frozenset[str], opset: int, types: set[str]) -> Iterator[list[_Ref]]:
    """The cases of each scenario that have the operators: in its usual type, or in one that the fault has."""
    for family in families():
        if isinstance(family, _Family) and _may_have(family, operators):
            for refs in _by_scenario(family):
                if any(operators <= _operators(ref.id) for ref in refs if ref.level < FULL or ref is refs[0]):
                    own = [
                        ref for ref in _nearest(refs, opset) if ref.type in types or ref.type == refs[0].type
                    ]
                    yield own[:: len(own) // _MOST_OF_A_PATTERN + 1]


def _may_have(family: _Family, operators: frozenset[str]) -> bool:
    if family.operator in operators:
        return len(operators) == 1 or not isinstance(family, Op)
    is_spelled_out = Tag.SPELLED_OUT in tags_of(family.suite, family.operator)
    is_of_any_operators = family.operator not in history() or is_spelled_out
    return is_of_any_operators and not isinstance(family, Op) and not getattr(family, "is_derived", False)


def _nearest(refs: list[_Ref], opset: int) -> list[_Ref]:
    """Those of the latest version that is not after the opset, or else of the first."""
    versions = [CaseId.parse(ref.id).version for ref in refs]
    wanted = max((version for version in versions if version <= opset), default=min(versions))
    return [ref for ref, version in zip(refs, versions, strict=True) if version == wanted]


@cache
def _by_scenario(family: _Family) -> list[list[_Ref]]:
    found: dict[tuple[str, str], list[_Ref]] = {}
    for ref in family.refs("full"):
        parts = CaseId.parse(ref.id)
        if not tags_of(parts.suite, parts.subject, parts.scenario) & _LEFT_OUT:
            found.setdefault((parts.scenario, parts.values.get("of", "")), []).append(ref)
            _REFS[ref.id] = ref
    return list(found.values())


_REFS: dict[str, _Ref] = {}


def _sketch(case_id: str) -> Sketch | None:
    program = _REFS[case_id].program()
    is_small = len(program.model.graph.node) <= MOST_NODES  # A network has most conditions somewhere.
    return None if program.edit or not is_small else Sketch.of(program.model, program.feeds[0])


@cache
def _operators(case_id: str) -> frozenset[str]:
    return frozenset(node.op_type for node in _REFS[case_id].program().model.graph.node)


@cache
def _conditions(case_id: str) -> Conditions:
    with suppress(*INVALID):
        if sketch := _sketch(case_id):
            return conditions_of(sketch)
    return frozenset()
