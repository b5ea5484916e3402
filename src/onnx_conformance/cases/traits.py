"""The facts of each case's nodes, as text that ships with the results so that `check` need not build the cases.

A snapshot keeps those of generated cases. Real models take frameworks to build, so theirs are in a file that is written
with the census.
"""

from __future__ import annotations

import lzma
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from onnx import ModelProto, inliner, numpy_helper, shape_inference

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.cases.suites import Tag, full_subject, tags_of
from onnx_conformance.spec.facts import REVISION, described, text_of
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.uses import Use, decode

REAL_MODELS = Path(__file__).with_name("real_models.txt.xz")


def uses_of(model: ModelProto, feeds: Mapping[str, object]) -> list[Use]:
    inferred = shape_inference.infer_shapes(
        inliner.inline_local_functions(model) if model.functions else model, data_prop=True
    )
    inferred.functions.extend(model.functions)
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    return [use for _, use in described(inferred, model.graph, {**weights, **feeds})]


def traits_of(case_id: str, digest: str, earlier: str = "") -> str:
    """Empty for a case that says nothing about a model's nodes. An `earlier` text is kept until a better one is known.

    A digest changes with the data and the bounds too. So today's case speaks for a result with another digest if it
    has the operators, versions and types that `earlier` has.
    """
    parts = CaseId.parse(case_id)
    tags, operator = tags_of(parts.suite, parts.subject, parts.scenario), full_subject(parts)
    if REVISION in earlier or not digest or not tags & (Tag.ONE_NODE | Tag.IN_GRAPHS) or Tag.RANDOM in tags:
        return earlier
    case = model_case(case_id)
    if case is None or case.must_refuse or case.files:
        return earlier
    uses = uses_of(case.model, case.feeds[0])
    if Tag.ONE_NODE in tags:
        uses = [use._replace(sources=()) for use in uses if use.operator == operator][:1]
    is_the_same = case.digest == digest or _cells(uses) == _cells(decode(earlier))
    return text_of(uses) if is_the_same else earlier


def _cells(uses: Iterable[Use]) -> set[tuple[str, int, frozenset[str]]]:
    return {(use.operator, use.version, use.types) for use in uses}


@cache
def of_real_models() -> dict[str, str]:
    with lzma.open(REAL_MODELS, "rt", encoding="utf-8") as lines:
        return dict(line.rstrip("\n").split("\t") for line in lines)


def write_real_models(cases: Iterable[Case]) -> None:
    """Their feeds are left out, as those of a user's model are."""
    lines = sorted(f"{case.id}\t{text_of(uses_of(case.model, {}))}\n" for case in cases)
    REAL_MODELS.write_bytes(lzma.compress("".join(lines).encode()))
