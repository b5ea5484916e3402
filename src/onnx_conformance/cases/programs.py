"""From a model and its feeds to a checked case with the oracle's answer."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import onnx
from onnx import GraphProto, ModelProto, TypeProto, helper

from onnx_conformance.cases.case import Case
from onnx_conformance.oracle import Answer, Expected, accuracy, evaluate
from onnx_conformance.oracle.arithmetic import AS_DECLARED, Arithmetic
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.spec.checking import check_model
from onnx_conformance.spec.nesting import subgraphs
from onnx_conformance.spec.schemas import REVIEWED, lowest_ir_version
from onnx_conformance.spec.types import declare, name_of
from onnx_conformance.spec.values import Value, serialize

USUAL_OPSET = 13
"""Converters import the default domain even where no node is of it, and tools count on that. Most take this opset."""


@dataclass(frozen=True)
class Program:
    """A model that the oracle can run. Outputs that have no type get the one that the oracle finds."""

    model: ModelProto
    feeds: list[dict[str, Value]]
    """The model is loaded once, and run on each in turn."""
    open_shapes: bool = False
    """Declare the outputs' ranks but not their dimensions."""
    fused: Program | None = None
    """The same outputs, by the operator that the model spells out. A backend may fuse the nodes into it."""
    edit: Callable[[ModelProto], Mapping[str, bytes] | None] | None = None
    """Changes the model after the oracle has run it, and returns any files that must lie beside it."""
    rejected: str | None = None
    """What the checker says of the model, for a case that is about such a model."""
    unscored: str = ""
    """Why the specification settles no behaviour for the edited model."""
    may_refuse: bool = False
    invalidity: str = ""
    """How the edited model breaks the format, though its meaning is plain."""
    must_refuse: bool = False
    """The edited model has no meaning, so any answer is wrong."""
    finish: Callable[[Case], Case] | None = None
    """Completes a case that is more than a model and its feeds."""


def make_model(graph: GraphProto, opsets: Mapping[str, int]) -> ModelProto:
    """A model with the lowest IR version that expresses the graph."""
    opsets = {"": USUAL_OPSET, **opsets}
    ir_version = max(
        lowest_ir_version(domain, opset) for domain, opset in opsets.items() if domain in REVIEWED
    )
    return ModelProto(
        # Before IR version 4, an initializer had to be an input too.
        ir_version=max(ir_version, 4) if _has_initializers(graph) else ir_version,
        opset_import=[helper.make_opsetid(domain, opset) for domain, opset in opsets.items()],
        graph=graph,
    )


def _has_initializers(graph: GraphProto) -> bool:
    inner = (subgraph for node in graph.node for subgraph in subgraphs(node))
    return bool(graph.initializer) or any(map(_has_initializers, inner))


def build_case(case_id: str, requirement: str, program: Program) -> Case:
    judged = model = program.model
    answers = [
        _answer(program, index, AS_DECLARED, steady_shapes=not program.open_shapes)
        for index in range(len(program.feeds))
    ]
    _declare_outputs(model, answers, open_shapes=program.open_shapes or any(a.unspecified for a in answers))
    files: Mapping[str, bytes] = {}
    if program.edit:
        _check(judged, None)
        model = ModelProto.FromString(judged.SerializeToString())
        files = program.edit(model) or {}
    model_bytes = model.SerializeToString()
    if not files:  # The checker looks for them on disk.
        _check(model, program.rejected)
    if program.unscored:
        answers = [replace(answer, unspecified=(program.unscored,)) for answer in answers]

    digest = hashlib.sha256(b"".join([b"%d" % accuracy.REVISION, model_bytes, *files.values()]))
    declared = {value.name: value.type for value in model.graph.input}
    for name, value in (item for feeds in program.feeds for item in feeds.items()):
        digest.update(serialize(value, name, declared[name]))
    case = Case(
        id=case_id,
        requirement=requirement,
        model=model,
        model_bytes=model_bytes,
        feeds=program.feeds,
        answers=answers,
        lenient=lambda index, arithmetic: _answer(program, index, arithmetic, steady_shapes=True),
        digest=digest.hexdigest()[:16],
        files=dict(files),
        may_refuse=program.may_refuse or program.must_refuse or bool(program.invalidity),
        invalidity=program.invalidity,
        must_refuse=program.must_refuse,
        is_rejected=bool(program.rejected),
    )
    return program.finish(case) if program.finish else case


def _answer(program: Program, index: int, arithmetic: Arithmetic, *, steady_shapes: bool) -> Answer:
    answer = evaluate(program.model, program.feeds[index], arithmetic, steady_shapes=steady_shapes)
    if program.fused is None:
        return answer
    return replace(answer, fused=_answer(program.fused, index, arithmetic, steady_shapes=steady_shapes))


def _declare_outputs(model: ModelProto, answers: list[Answer], *, open_shapes: bool) -> None:
    """Tensors are declared as the oracle found them, so that the checker compares that with inference."""
    for index, output in enumerate(model.graph.output):
        if not output.HasField("type"):
            output.type.CopyFrom(_found([answer.plain[index] for answer in answers], open_shapes))


def _found(results: list[Result], open_shapes: bool) -> TypeProto:
    if not isinstance(results[0], Expected):
        return declare(f"seq-{name_of(results[0][0].value.dtype)}")
    sizes = zip(*(result.value.shape for result in results), strict=True)
    shape = tuple(None if open_shapes or len(set(seen)) > 1 else seen[0] for seen in sizes)
    return declare(name_of(results[0].value.dtype), shape)


def _check(model: ModelProto, rejected: str | None) -> None:
    try:
        check_model(model)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        if rejected is None or rejected not in str(error):
            raise
    else:
        assert rejected is None, f"the checker was to say {rejected!r}, and accepted the model"
