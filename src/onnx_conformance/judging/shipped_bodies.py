"""A model with operators replaced by the function bodies that ONNX ships for them.

Some bodies are invalid for some types, or differ from their operator's text. A transformer that copies one in is not
to blame for that, nor is one that gives an operator such a type. The bodies are called as local functions, so that no
inliner has a part in finding out.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from onnx import FunctionProto, ModelProto, NodeProto, TypeProto, helper, shape_inference

from onnx_conformance.oracle.graphs import opsets_of
from onnx_conformance.spec.checking import hide_from_the_checker
from onnx_conformance.spec.nesting import nodes_of
from onnx_conformance.spec.schemas import Schema, in_force
from onnx_conformance.spec.stamps import FIRST_IR_VERSION_WITH_FUNCTIONS

_DOMAIN = "shipped"


def with_shipped_bodies(model: ModelProto, operators: Collection[str]) -> tuple[ModelProto, list[str]]:
    """A copy in which these operators of the main graph call their bodies, and those of them that have one."""
    copy, opsets = shape_inference.infer_shapes(model), opsets_of(model)
    graph, expanded = copy.graph, []
    types = {value.name: value.type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {t.name: helper.make_tensor_type_proto(t.data_type, t.dims) for t in graph.initializer}
    for place, node in enumerate(graph.node):
        opset = opsets.get(node.domain, 0)
        schema = in_force(node.domain, node.op_type, opset) if node.op_type in operators else None
        if schema is None:
            continue
        given = {attribute.name for attribute in node.attribute}
        node.attribute.extend(
            default for name, default in schema.attributes.items() if default and name not in given
        )
        if body := _body(schema, opset, node, types):
            expanded.append(node.op_type)
            body.domain, body.name = node.domain, node.op_type = _DOMAIN, f"{node.op_type}_{place}"
            del body.opset_import[:]
            body.opset_import.extend(model.opset_import)
            copy.functions.append(body)
    copy.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    copy.ir_version = max(copy.ir_version, FIRST_IR_VERSION_WITH_FUNCTIONS)
    return copy, list(dict.fromkeys(expanded))


def without_checking_bodies(model: ModelProto) -> tuple[ModelProto, list[str]]:
    """A copy in which the checker passes over the operators that it would check by their bodies, and their names."""
    copy, opsets = deepcopy(model), opsets_of(model)

    def is_checked_by_its_body(node: NodeProto) -> bool:
        schema = in_force(node.domain, node.op_type, opsets.get(node.domain, 0))
        raw: Any = schema and schema.raw
        return bool(raw and raw.has_function and not raw.has_type_and_shape_inference_function)

    operators = [node.op_type for node in nodes_of(model) if is_checked_by_its_body(node)]
    hide_from_the_checker(copy, is_checked_by_its_body)
    return copy, list(dict.fromkeys(operators))


def _body(
    schema: Schema, opset: int, node: NodeProto, types: Mapping[str, TypeProto]
) -> FunctionProto | None:
    raw: Any = schema.raw
    if versions := [version for version in raw.function_opset_versions if version <= opset]:
        return FunctionProto.FromString(raw.get_function_with_opset_version(max(versions)))
    if versions := [version for version in raw.context_dependent_function_opset_versions if version <= opset]:
        inputs = [types.get(name, TypeProto()).SerializeToString() for name in node.input]
        body = raw.get_context_dependent_function_with_opset_version(
            max(versions), node.SerializeToString(), inputs
        )
        return FunctionProto.FromString(body) if body else None
    return None
