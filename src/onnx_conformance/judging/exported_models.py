"""What can be told of an exported model without its values: what it holds, its validity and its signature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, ValueInfoProto
from onnx.helper import printable_value_info

from onnx_conformance.cases.explain import signature
from onnx_conformance.oracle.graphs import opsets_of
from onnx_conformance.spec.checking import check_model
from onnx_conformance.spec.nesting import nodes_of
from onnx_conformance.spec.schemas import REVIEWED, in_force
from onnx_conformance.spec.types import Array, describe, name_of

_STANDARD = {*REVIEWED, "ai.onnx"}
_REJECTIONS = (ValueError, RuntimeError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


class SignatureError(Exception):
    """The model does not take the program's inputs."""


def _schema(node: NodeProto, opsets: dict[str, int]) -> Any:
    domain = "" if node.domain == "ai.onnx" else node.domain
    return in_force(domain, node.op_type, opsets.get(domain, 0))


def contents(model: ModelProto) -> dict[str, Any]:
    """The ONNX operators, the other domains, the number of nodes that compute something, and the opset."""
    nodes, opsets = nodes_of(model), opsets_of(model)
    standard = [node.op_type for node in nodes if (schema := _schema(node, opsets)) and not schema.is_vendors]
    return {
        "operators": sorted(set(standard)),
        "domains": sorted({node.domain for node in nodes} - _STANDARD),
        "nodes": sum(name not in ("Constant", "Identity") for name in standard),
        "opset": opsets.get("", 0),
    }


def foreign_operators(model: ModelProto) -> list[str]:
    """The operators of other domains for which the model brings no function."""
    local = {(function.domain, function.name) for function in model.functions}
    used = {(node.domain, node.op_type) for node in nodes_of(model) if node.domain not in _STANDARD}
    return sorted(map(".".join, used - local))


def invalidity(model: ModelProto, opset: int, is_ceiling: bool) -> str:
    opsets = opsets_of(model)
    for node in nodes_of(model):
        if (schema := _schema(node, opsets)) and schema.deprecated:
            return f"{schema} is deprecated"
    try:
        check_model(model)
    except _REJECTIONS as error:
        return str(error)
    used = opsets.get("", opset)  # A model of classical ML may need no operator of the default domain.
    if used > opset or (used < opset and not is_ceiling):
        return f"opset {opset} was asked for, and the model has {used}"
    return ""


def _admits(declared: ValueInfoProto, shape: Sequence[int]) -> bool:
    if not declared.type.tensor_type.HasField("shape"):
        return True
    dims = declared.type.tensor_type.shape.dim
    return len(dims) == len(shape) and all(
        not dim.HasField("dim_value") or dim.dim_value in (size, -1)
        for dim, size in zip(dims, shape, strict=True)
    )


def feeds_for(model: ModelProto, arrays: list[Array]) -> dict[str, Array]:
    """Inputs go by their names, `input_0` and so on, which lets an exporter drop unused ones; or else in order."""
    defaults = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in defaults]
    feeds = {f"input_{index}": array for index, array in enumerate(arrays)}
    if any(value.name not in feeds for value in inputs):
        if len(inputs) != len(arrays):
            names = [value.name for value in inputs]
            raise SignatureError(f"the program has {len(arrays)} inputs, and the model has {names}")
        feeds = {value.name: array for value, array in zip(inputs, arrays, strict=True)}
    for value in inputs:
        array = feeds[value.name]
        if describe(value.type) != name_of(array.dtype) or not _admits(value, array.shape):
            raise SignatureError(
                f"the program takes {signature(array)}, and the model {printable_value_info(value)}"
            )
    return {value.name: feeds[value.name] for value in inputs}


def changed_outputs(model: ModelProto, answers: list[Any], outputs: list[Array]) -> str:
    """How the outputs' number or types differ from the program's."""
    if len(answers) != len(outputs):
        return f"the program has {len(answers)} outputs, and the model {len(outputs)}"
    has_maps = any("map" in describe(value.type) for value in model.graph.output)
    for index, (answer, output) in enumerate(zip(answers, outputs, strict=True)):
        if isinstance(answer, np.ndarray) and not has_maps:
            is_kept = answer.dtype == output.dtype
        else:  # A Python scalar has a kind but no width, and so have the scores in a map.
            is_kept = np.asarray(answer).dtype.kind == output.dtype.kind
        if not is_kept:
            was = signature(np.asarray(answer))
            return f"output {index} is {was} in the program, and {signature(output)} in the model"
    return ""


def misdeclared_outputs(model: ModelProto, outputs: list[Array]) -> str:
    if all(value.type.HasField("tensor_type") for value in model.graph.output):
        for value, output in zip(model.graph.output, outputs, strict=True):
            if not _admits(value, output.shape):
                return f"the model declares {printable_value_info(value)}, and gives {signature(output)}"
    return ""
