"""Putting a sketch to a runner, as an ordinary case."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.export import tensors
from onnx_conformance.cases.programs import build_case
from onnx_conformance.cases.sketches import INVALID, Sketch
from onnx_conformance.cases.writing import program_of
from onnx_conformance.diagnosis.trials import REQUIREMENT
from onnx_conformance.execution.bench import StartedRunner, worker_of
from onnx_conformance.judging.examiners import examine
from onnx_conformance.oracle import Arithmetic
from onnx_conformance.oracle.evaluator import DIVERGED, DivergedError
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.contents import operators_in, types_in
from onnx_conformance.spec.ids import FOLDERS

_QUANTIZED = {"QuantizeLinear", "DequantizeLinear"}


def case_of(sketch: Sketch, claim: Claim) -> Case | None:
    """None unless the model is valid, has a settled answer, and is within the claim."""
    if claim.opsets and sketch.opset not in claim.opsets:
        return None
    with suppress(*INVALID):
        case = build_case(f"{FOLDERS}/search", REQUIREMENT, program_of(sketch))
        has_other_operators = claim.operators is not None and not operators_in(case.model) <= claim.operators
        has_other_types = claim.types is not None and not types_in(case.model) <= claim.types
        if not (case.unspecified or has_other_operators or has_other_types):
            for expected in tensors(case.answers[0].plain):
                expected.signed_zero = False  # The fixed suite tests that, and no real model depends on it.
            return case
    return None


def verdict_on(case: Case, started: StartedRunner, timeout: float) -> Verdict:
    try:
        verdict = examine(case, worker_of(started), timeout)().verdict
        if verdict.status is Status.WRONG and _is_a_step_off(case, started, timeout):
            return replace(verdict, status=Status.IMPRECISE)
    except DivergedError:
        return Verdict(Status.UNSPECIFIED, open_points=DIVERGED)
    return verdict


def _is_a_step_off(case: Case, started: StartedRunner, timeout: float) -> bool:
    """A backend may fuse quantized nodes into integer arithmetic, and later nodes can make much of one step."""
    if case.lenient is None or not operators_in(case.model) >= _QUANTIZED:
        return False
    lenient = replace(case, answers=[case.lenient(0, Arithmetic(spare_steps=1))])
    return examine(lenient, worker_of(started), timeout)().status is not Status.WRONG
