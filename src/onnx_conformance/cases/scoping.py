"""Which cases lie within a backend's claim, and a case as it is put to a backend that claims some opsets."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar, cast

import onnx
from onnx import ModelProto

from onnx_conformance.cases.case import AnyCase, Case, Ref, concerns, frameworks_of, writer_of
from onnx_conformance.cases.exercises import Autograd, TrainingCase
from onnx_conformance.cases.suites import Tag, full_subject, tags_of, versions_of
from onnx_conformance.errors import InputError
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.contents import Contents, elements_of, operators_in, types_in
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.schemas import in_force
from onnx_conformance.spec.stamps import nearest_opset, opset_of, stamped
from onnx_conformance.workers.runners import Runner

_C = TypeVar("_C", bound=AnyCase)
_DECIDED: dict[tuple[str, Claim], bool] = {}
"""A plan asks about each case several times."""


def is_planned(ref: Ref, runner: Runner) -> bool:
    is_its_own_export = runner.takes_programs and bool(writer_of(ref))
    return concerns(ref, runner) and (is_its_own_export or is_in_scope(ref, runner.claim))


def is_in_scope(ref: Ref, claim: Claim) -> bool:
    """All its operators and tensor types are claimed, and some opset of the range can express it."""
    if not claim.is_scoped:
        return True
    if (ref.id, claim) not in _DECIDED:
        _DECIDED[ref.id, claim] = _is_in_scope(ref, claim)
    return _DECIDED[ref.id, claim]


def _is_in_scope(ref: Ref, claim: Claim) -> bool:
    parts = CaseId.parse(ref.id)
    if claim.types and not elements_of(parts.type) <= claim.types:
        return False
    if frameworks_of(ref):
        return True  # Which operators and opset its model has is for the exporter to say.
    if _is_ruled_out_by_its_subject(parts, claim):
        return False
    if Tag.ON_REQUEST in tags_of(parts.suite) and (listed := listed_contents(ref)):
        return (
            (claim.operators is None or listed.operators <= claim.operators)
            and (not (claim.opsets and claim.limits_opsets) or parts.version in claim.opsets)
            and (claim.types is None or listed.types <= claim.types)
        )
    try:
        model = outline(ref)
    except InputError:
        raise
    except Exception:
        return True  # The run will report that it cannot be built.
    return (
        (claim.operators is None or operators_in(model) <= claim.operators)
        and (not claim.limits_opsets or _opset_for(parts, model, claim) is not None)
        and (claim.types is None or types_in(model) <= claim.types)
    )


def _is_ruled_out_by_its_subject(parts: CaseId, claim: Claim) -> bool:
    """This spares building most models."""
    tags = tags_of(parts.suite, parts.subject, parts.scenario)
    if not versions_of(parts.suite, parts.subject) or Tag.SPELLED_OUT in tags:
        return False
    if claim.operators is not None and full_subject(parts) not in claim.operators:
        return True
    if not (claim.opsets and claim.limits_opsets and Tag.ONE_NODE in tags):
        return False
    own = None if Tag.VENDOR in tags else in_force("", parts.subject, parts.version)
    return own is not None and all(in_force("", parts.subject, opset) is not own for opset in claim.opsets)


def listed_contents(ref: Ref) -> Contents | None:
    """What a model has, where its suite keeps a list so that it need not be built. It runs only at its own opset."""
    return ref.contents() if hasattr(ref, "contents") else None


def outline(ref: Ref) -> ModelProto:
    """The case's model, without the cost of its answers where the ref can do that."""
    if hasattr(ref, "outline"):
        return ref.outline()
    case = ref.build()
    assert isinstance(case, Case)
    return case.model


def _opset_for(parts: CaseId, model: ModelProto, claim: Claim) -> int | None:
    assert claim.opsets is not None
    opset = nearest_opset(model, claim.opsets)
    is_fixed = Tag.FIXED_OPSET in tags_of(parts.suite, parts.subject, parts.scenario)
    return None if is_fixed and opset != (opset_of(model) or opset) else opset


def as_claimed(case: _C, claim: Claim) -> _C:
    """The case at the backend's precision, and at an opset that it claims. Its id and its digest stay."""
    if not isinstance(case, Case):
        return case
    judged = replace(case, precision=claim.precision) if claim.precision else case
    return cast(_C, _stamped(judged, claim))


def _stamped(case: Case, claim: Claim) -> Case:
    if claim.opsets is None or (opset_of(case.model) or claim.opsets[0]) in claim.opsets:
        return case
    opset = _opset_for(CaseId.parse(case.id), case.model, claim)
    if opset is None:
        return case
    model = stamped(case.model, opset)
    moved = replace(case, model=model, model_bytes=model.SerializeToString())
    if isinstance(moved, TrainingCase) and isinstance(moved.exercise, Autograd):
        forward = stamped(onnx.load_from_string(moved.exercise.forward), opset).SerializeToString()
        return replace(moved, exercise=replace(moved.exercise, forward=forward))
    return moved
