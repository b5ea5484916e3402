"""From a scenario's call to a checked model with the oracle's answer."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TypeProto, helper, numpy_helper

from onnx_conformance.cases.calls import Call, Input, as_input, parse_nodes, tensor_of
from onnx_conformance.cases.case import Case
from onnx_conformance.oracle import Answer, Expected, accuracy, evaluate
from onnx_conformance.spec.schemas import Schema, in_force, lowest_ir_version
from onnx_conformance.spec.types import DTYPES, declare, describe, name_of
from onnx_conformance.spec.values import serialize


def build_case(case_id: str, requirement: str, schema: Schema, call: Call) -> Case:
    node, inputs = _node(schema, call)
    model = _model(schema, call, node, inputs)
    feeds = {name: given.value for name, given in inputs.items() if not given.is_constant}
    answer = evaluate(model, feeds)
    _declare_outputs(model, schema, answer, open_shapes=call.open_shapes or bool(answer.unspecified))
    model_bytes = model.SerializeToString()
    _check(model_bytes, call.rejected or ("deprecated" if schema.deprecated else None))

    digest = hashlib.sha256(b"%d" % accuracy.REVISION + model_bytes)
    for name, value in feeds.items():
        digest.update(serialize(value, name, inputs[name].type))
    return Case(
        id=case_id,
        requirement=requirement,
        model=model,
        model_bytes=model_bytes,
        feeds=[feeds],
        answers=[answer],
        lenient=lambda _, leniency: evaluate(model, feeds, leniency),
        digest=digest.hexdigest()[:16],
        types=_bindings(schema, node, inputs, model),
        may_refuse=schema.deprecated,
        is_rejected=bool(call.rejected or schema.deprecated),
    )


def _node(schema: Schema, call: Call) -> tuple[NodeProto, dict[str, Input]]:
    formals = [name for name, _ in schema.inputs]
    actuals: list[Any] = list(call.inputs)
    attributes = []
    for name, value in call.named.items():
        if name in schema.attributes:
            value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            kind: Any = schema.attribute_types[name]
            value = float(value) if kind == onnx.AttributeProto.FLOAT else value
            attributes.append(helper.make_attribute(name, value, attr_type=kind))
        else:
            assert name in formals, f"{schema} has no attribute or input {name!r}"
            actuals += [None] * (formals.index(name) + 1 - len(actuals))
            actuals[formals.index(name)] = value if isinstance(value, Input) else tensor_of(value)
    while actuals and actuals[-1] is None:
        actuals.pop()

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
        schema.name, names, outputs, name=schema.name.lower() + "_node", domain=schema.domain or None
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
    ir_version = max(lowest_ir_version(domain, opset) for domain, opset in opsets.items())
    return ModelProto(
        # Before IR version 4, an initializer had to be an input too.
        ir_version=max(ir_version, 4) if _has_initializers(graph) else ir_version,
        opset_import=[helper.make_opsetid(domain, opset) for domain, opset in opsets.items()],
        graph=graph,
    )


def _has_initializers(graph: onnx.GraphProto) -> bool:
    inner = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    return bool(graph.initializer) or any(map(_has_initializers, inner))


def _declare_outputs(model: ModelProto, schema: Schema, answer: Answer, *, open_shapes: bool) -> None:
    """Tensors are declared as the oracle found them, so that the checker compares that with inference.

    A value does not show that it is optional, nor an empty sequence its type, so those are inferred.
    """
    inferred: dict[str, TypeProto] = {}
    if any(name not in DTYPES for _, type_str in schema.outputs for name in schema.allowed(type_str)):
        graph = onnx.shape_inference.infer_shapes(model).graph
        inferred = {value.name: value.type for value in (*graph.value_info, *graph.output)}
    for output, result in zip(model.graph.output, answer.outputs, strict=True):
        known = inferred.get(output.name, TypeProto())
        if known.WhichOneof("value") not in (None, "tensor_type"):
            output.type.CopyFrom(known)
        elif isinstance(result, Expected):
            shape = (None,) * result.value.ndim if open_shapes else result.value.shape
            output.type.CopyFrom(declare(name_of(result.value.dtype), shape))
        else:
            output.type.CopyFrom(declare(f"seq-{name_of(result[0].value.dtype)}"))


def _check(model: bytes, rejected: str | None) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        if rejected is None or rejected not in str(error):
            raise
    else:
        assert rejected is None, f"the checker was to say {rejected!r}, and accepted the model"


def _bindings(schema: Schema, node: NodeProto, inputs: dict[str, Input], model: ModelProto) -> dict[str, str]:
    declared = {name: given.type for name, given in inputs.items()} | {
        o.name: o.type for o in model.graph.output
    }
    if model.graph.node[-1] != node:
        declared |= {v.name: v.type for v in onnx.shape_inference.infer_shapes(model).graph.value_info}
    formals = [(schema.input(i)[1], name) for i, name in enumerate(node.input)]
    formals += [(schema.output(i)[1], name) for i, name in enumerate(node.output)]
    bindings: dict[str, str] = {}
    for parameter, name in formals:
        if parameter in schema.types and name in declared:
            bindings.setdefault(parameter, describe(declared[name]))
    return bindings
