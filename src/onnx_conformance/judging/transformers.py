"""The examiner of a model-to-model transformer. A failure names its stage: transform, validity, signature or values.

The oracle runs the transformed model, so that no runtime's bug is blamed on the transformer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from onnx_conformance.cases.case import Case
from onnx_conformance.judging.models import failure, judge_outputs, unless_open
from onnx_conformance.judging.precisions import answer_in, fits_float16, is_blind
from onnx_conformance.judging.shipped_bodies import with_shipped_bodies, without_checking_bodies
from onnx_conformance.oracle import UnknownOperatorError, best_values, evaluate
from onnx_conformance.oracle.arithmetic import FLOAT32, FLOAT64, PRECISIONS
from onnx_conformance.results.verdicts import FAILURES, Stage, Status, Verdict
from onnx_conformance.spec.checking import check_model
from onnx_conformance.spec.nesting import nodes_of
from onnx_conformance.spec.stamps import opset_of
from onnx_conformance.spec.types import describe
from onnx_conformance.workers.worker import Reply, Worker

_REJECTIONS = (ValueError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def examine(case: Case, worker: Worker, timeout: float) -> Callable[[], Verdict | None]:
    narrows = worker.runner.settings.transformer.narrows_to_float16
    is_valid_and_whole = not (case.is_rejected or case.must_refuse or case.files)
    in_float16 = narrowed(case) if narrows and is_valid_and_whole else None
    if not is_valid_and_whole or (narrows and in_float16 is None):
        return lambda: None
    return partial(judge_transformed, case, worker.run(case.model_bytes, [], timeout), in_float16)


def judge_transformed(case: Case, reply: Reply, in_float16: Case | None = None) -> Verdict | None:
    """A converter to float16 may leave a node as it is, so it is right by either `in_float16` or `case`."""
    if reply.outcome == "inapplicable":
        return None
    if reply.outcome != "model":
        return failure(reply, Stage.TRANSFORM)
    try:
        model = onnx.load_from_string(reply.model)
    except DecodeError as error:
        return Verdict(Status.WRONG, str(error), Stage.VALIDITY)
    details = {"changed": _computation(model) != _computation(case.model)}
    verdict = replace(_judge_model(case, model, in_float16), details=details)
    if verdict.status not in FAILURES:
        return verdict
    if faulty := " or ".join(_with_faulty_bodies(case, model, in_float16, verdict)):
        return unless_open(verdict, [f"the function body that ONNX ships for {faulty} fails here"])
    return verdict


def _with_faulty_bodies(
    case: Case, model: onnx.ModelProto, in_float16: Case | None, verdict: Verdict
) -> list[str]:
    """The operators whose bodies explain the failure: the transformer has copied them in, or the checker does."""
    gone = {node.op_type for node in case.model.graph.node} - {node.op_type for node in model.graph.node}
    by_bodies, expanded = with_shipped_bodies(case.model, gone)
    if expanded and _is_alike(_judge_model(case, by_bodies, in_float16), verdict):
        return expanded
    if verdict.stage is not Stage.VALIDITY:
        return []
    unchecked, hidden = without_checking_bodies(model)
    return hidden if hidden and judge_form(case.model, unchecked) is None else []


def _computation(model: onnx.ModelProto) -> list[object]:
    """What a model computes with, apart from its names and notes."""
    nodes = [(node.domain, node.op_type, len(node.input), list(node.attribute)) for node in model.graph.node]
    constants = sorted((tensor.data_type, list(tensor.dims)) for tensor in model.graph.initializer)
    return [nodes, constants, opset_of(model), len(model.functions)]


def _is_alike(one: Verdict, other: Verdict) -> bool:
    return (one.status, one.stage) == (other.status, other.stage)


def _judge_model(case: Case, model: onnx.ModelProto, in_float16: Case | None) -> Verdict:
    return judge_form(case.model, model) or _judge_values(case, model, in_float16)


def judge_form(original: onnx.ModelProto, model: onnx.ModelProto) -> Verdict | None:
    """None if the transformed model is valid, and has the original's signature."""
    try:
        check_model(model)
    except _REJECTIONS as error:
        return Verdict(Status.WRONG, str(error), Stage.VALIDITY)
    if calls := lost_calls(original, model, nodes_of(model)):
        return Verdict(Status.WRONG, f"it {calls[0]}", Stage.VALIDITY)
    if change := _changed_signature(original, model):
        return Verdict(Status.WRONG, change, Stage.SIGNATURE)
    return None


def _judge_values(case: Case, model: onnx.ModelProto, in_float16: Case | None) -> Verdict:
    try:
        values = [best_values(model, feeds) for feeds in case.feeds]
    except UnknownOperatorError as error:
        return Verdict(Status.HARNESS_ERROR, str(error), Stage.VALUES)
    except Exception as error:
        return Verdict(Status.WRONG, f"the result cannot be evaluated: {error!r}", Stage.VALUES)

    verdict = judge_outputs(case, values)
    if in_float16 and verdict.status in FAILURES:
        verdict = judge_outputs(in_float16, values)
    if verdict.status not in FAILURES:
        return verdict
    # The new model may well mean the same, on a backend that reads an open point another way.
    open_points = [point for feeds in case.feeds for point in evaluate(model, feeds).unspecified]
    return unless_open(replace(verdict, stage=Stage.VALUES), open_points)


def lost_calls(before: onnx.ModelProto, after: onnx.ModelProto, nodes: Iterable[onnx.NodeProto]) -> list[str]:
    """To the checker, a call of a function that is gone is some vendor's operator."""
    lost = {(f.domain, f.name) for f in before.functions} - {(f.domain, f.name) for f in after.functions}
    return [
        f"calls the function {node.op_type!r}, which was removed."
        for node in nodes
        if (node.domain, node.op_type) in lost
    ]


def _changed_signature(original: onnx.ModelProto, model: onnx.ModelProto) -> str:
    """An input may gain a default, as it must below IR version 4, and a dimension may be left open or be found.

    An output that is listed again may get another name there, since callers by name and by place both still find it.
    """
    before, after = original.graph, model.graph
    defaults = {tensor.name for tensor in after.initializer} - {value.name for value in before.input}
    sides = {
        "inputs": (list(before.input), [value for value in after.input if value.name not in defaults]),
        "outputs": (list(before.output), list(after.output)),
    }
    for side, (old, new) in sides.items():
        old_names, new_names = [value.name for value in old], [value.name for value in new]
        if len(old) != len(new) or any(new_names[old_names.index(name)] != name for name in old_names):
            return f"the {side} were {old_names} and are {new_names}"
        for was, now in zip(old, new, strict=True):
            if not _agree(was.type, now.type):
                return (
                    f"{onnx.helper.printable_value_info(was)} became {onnx.helper.printable_value_info(now)}"
                )
    return ""


def _agree(was: onnx.TypeProto, now: onnx.TypeProto) -> bool:
    if describe(was) != describe(now):
        return False
    if not (was.tensor_type.HasField("shape") and now.tensor_type.HasField("shape")):
        return True
    old, new = was.tensor_type.shape.dim, now.tensor_type.shape.dim
    known = [
        (a, b) for a, b in zip(old, new, strict=False) if a.HasField("dim_value") and b.HasField("dim_value")
    ]
    return len(old) == len(new) and all(a.dim_value == b.dim_value for a, b in known)


def narrowed(case: Case) -> Case | None:
    """The case under float16's rules, for a converter to float16. None if that type cannot carry it, or does now."""
    if any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in case.model.graph.initializer):
        return None
    inputs = [x for feeds in case.feeds for x in feeds.values() if isinstance(x, np.ndarray)]
    inputs += [onnx.numpy_helper.to_array(tensor) for tensor in case.model.graph.initializer]
    dtypes = {x.dtype for x in inputs}
    if case.lenient is None or FLOAT32 not in dtypes or FLOAT64 in dtypes or not fits_float16(case):
        return None
    answers = [answer_in(case.lenient, index, PRECISIONS["float16"]) for index in range(len(case.feeds))]
    if any(map(is_blind, case.answers, answers)):
        return None
    return replace(case, answers=answers)
