"""The model of one call of an operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, ModelProto, NodeProto, helper, numpy_helper

from onnx_conformance.cases.calls import Call, Input, as_input, parse_nodes, tensor_of
from onnx_conformance.cases.programs import Program, make_model
from onnx_conformance.spec.schemas import Schema, in_force
from onnx_conformance.spec.types import DTYPES, describe, dtype_of, name_of


def program_of(schema: Schema, call: Call) -> Program:
    node, inputs = _node(schema, call)
    model = _model(schema, call, node, inputs)
    if any(name not in DTYPES for _, type_str in schema.outputs for name in schema.allowed(type_str)):
        _infer_containers(model)
    return Program(
        model,
        [{name: given.value for name, given in inputs.items() if not given.is_constant}],
        open_shapes=call.open_shapes,
        rejected=call.rejected or ("deprecated" if schema.deprecated else None),
        may_refuse=schema.deprecated,
    )


def arguments(
    schema: Schema, inputs: Sequence[Any], named: Mapping[str, Any], as_tensor: Callable[[Any], Any]
) -> tuple[list[Any], list[AttributeProto]]:
    """A node's inputs and attributes. A keyword is whichever of the two this version has by that name."""
    formals = [name for name, _ in schema.inputs]
    actuals, attributes = list(inputs), []
    for name, value in named.items():
        if name in schema.attributes:
            value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            kind: Any = schema.attribute_types[name]
            value = float(value) if kind == AttributeProto.FLOAT else value
            attributes.append(helper.make_attribute(name, value, attr_type=kind))
        else:
            assert name in formals, f"{schema} has no attribute or input {name!r}"
            actuals += [None] * (formals.index(name) + 1 - len(actuals))
            actuals[formals.index(name)] = value if isinstance(value, Input) else as_tensor(value)
    while actuals and actuals[-1] is None:
        actuals.pop()
    return actuals, attributes


def _node(schema: Schema, call: Call) -> tuple[NodeProto, dict[str, Input]]:
    actuals, attributes = arguments(schema, call.inputs, call.named, tensor_of)
    inputs, names = {}, []
    for index, actual in enumerate(actuals):
        if actual is None or isinstance(actual, str):
            names.append(actual or "")
        else:
            names.append(_name(schema.inputs, index, len(actuals)))
            inputs[names[-1]] = as_input(actual)
    inputs |= {name: as_input(value) for name, value in call.outer.items()}
    outputs = [
        _name(schema.outputs, i, len(call.outputs)) * present for i, present in enumerate(call.outputs)
    ]
    outputs = [f"{name}_out" if name in inputs else name for name in outputs]
    node = helper.make_node(
        schema.name, names, outputs, name=_node_name(schema), domain=schema.domain or None
    )
    node.attribute.extend(attributes)
    return node, inputs


def _name(formals: tuple[tuple[str, str], ...], index: int, count: int) -> str:
    """Values are named as the specification names them, and numbered where a formal is variadic."""
    last = len(formals) - 1
    name = formals[min(index, last)][0].replace(" ", "_")
    return f"{name.removesuffix('_0')}_{index - last}" if index >= last and count > len(formals) else name


def _model(schema: Schema, call: Call, node: NodeProto, inputs: dict[str, Input]) -> ModelProto:
    opsets = {schema.domain: schema.version} | ({"": call.opset} if call.opset else {})
    assert in_force(schema.domain, schema.name, opsets[schema.domain]) is schema, (
        "another version is in force"
    )
    nodes = [*parse_nodes(call.before), node, *parse_nodes(call.after)]
    graph = helper.make_graph(
        nodes,
        schema.name,
        [helper.make_value_info(name, given.type) for name, given in inputs.items() if not given.is_constant],
        [onnx.ValueInfoProto(name=name) for name in nodes[-1].output if name],
        [numpy_helper.from_array(given.value, name) for name, given in inputs.items() if given.is_constant],
    )
    return make_model(graph, opsets)


def _infer_containers(model: ModelProto) -> None:
    """A value does not show that it is optional, nor an empty sequence its type, so those are inferred."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    inferred = {value.name: value.type for value in (*graph.value_info, *graph.output)}
    for output in model.graph.output:
        if output.name in inferred and inferred[output.name].WhichOneof("value") not in (None, "tensor_type"):
            output.type.CopyFrom(inferred[output.name])


def bindings(schema: Schema, model: ModelProto, own_type: str) -> dict[str, str]:
    """The type that each type parameter has in the operator's node. Of several, the case's own type counts."""
    graph = model.graph
    node = next(node for node in graph.node if node.name == _node_name(schema))
    values = [*graph.input, *graph.output]
    if graph.node[-1] != node:
        values += onnx.shape_inference.infer_shapes(model).graph.value_info
    declared = {value.name: describe(value.type) for value in values}
    declared |= {tensor.name: name_of(dtype_of(tensor.data_type)) for tensor in graph.initializer}
    formals = [(schema.input(i)[1], name) for i, name in enumerate(node.input)]
    formals += [(schema.output(i)[1], name) for i, name in enumerate(node.output)]
    found: dict[str, str] = {}
    for parameter, name in formals:
        if (
            parameter in schema.types
            and name in declared
            and (parameter not in found or declared[name] == own_type)
        ):
            found[parameter] = declared[name]
    return found


def _node_name(schema: Schema) -> str:
    return f"{schema.name.lower()}_node"
