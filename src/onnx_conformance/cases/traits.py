"""What each generated case uses, as text that a snapshot keeps so that `check` need not build the cases."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from onnx import shape_inference

from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.cases.suites import Tag, full_subject, tags_of
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.uses import encode, uses_in


def traits_of(case_id: str, digest: str) -> str:
    """Empty for a case that says nothing about a model's nodes, or that is no longer what the digest was of."""
    parts = CaseId.parse(case_id)
    tags, operator = tags_of(parts.suite, parts.subject, parts.scenario), full_subject(parts)
    if not digest or not tags & (Tag.ONE_NODE | Tag.IN_GRAPHS):
        return ""
    case = model_case(case_id)
    if case is None or case.digest != digest or case.must_refuse or case.files or case.model.functions:
        return ""
    uses = [use for _, use in uses_in(shape_inference.infer_shapes(case.model))]
    if Tag.ONE_NODE in tags:
        uses = [use._replace(sources=()) for use in uses if use.operator == operator][:1]
    return encode(uses)


def with_traits(
    cases: Iterable[str], digests: Iterable[str], traits: Iterable[str], known: Mapping[str, str]
) -> list[str]:
    """`traits` with its gaps filled. `known` has those of some digests already."""
    found = dict(known)
    filled = []
    for case, digest, given in zip(cases, digests, traits, strict=True):
        if not given and digest not in found:
            found[digest] = traits_of(case, digest)
        filled.append(given or found[digest])
    return filled
