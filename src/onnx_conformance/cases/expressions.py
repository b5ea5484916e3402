"""Graphs of several nodes, written as expressions: `graph(draw, node("Relu", node("Conv", x, constant(w))))`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper

from onnx_conformance.cases.calls import Input, as_input
from onnx_conformance.cases.draw import Draw
from onnx_conformance.cases.models import arguments
from onnx_conformance.cases.programs import Program, make_model
from onnx_conformance.oracle import best_values
from onnx_conformance.spec.schemas import in_force
from onnx_conformance.spec.types import Array


@dataclass(frozen=True, eq=False)
class Node:
    """As an input or an output, it stands for its first output. Index it for another."""

    operator: str
    inputs: tuple[Any, ...]
    named: Mapping[str, Any]
    outputs: int

    def __getitem__(self, index: int) -> Output:
        return Output(self, index)


@dataclass(frozen=True)
class Output:
    node: Node
    index: int


def node(operator: str, *inputs: Any, outputs: int = 1, **named: Any) -> Node:
    """An input is an array, which is fed, a `constant`, another node, or None. The same object is one value.

    Keywords are as for `call`, except that bare integers for an input become a constant, as in real models.
    """
    return Node(
        operator, inputs, {name: value for name, value in named.items() if value is not None}, outputs
    )


def graph(draw: Draw, *outputs: Any, **options: Any) -> Program:
    """The model that computes the outputs, at the case's opset. `options` are the fields of `Program`."""
    builder = _Builder(draw.version)
    names = [builder.name(output) for output in outputs]
    fed = {name: given for name, given in builder.given.items() if not given.is_constant}
    proto = helper.make_graph(
        builder.nodes,
        "graph",
        [helper.make_value_info(name, given.type) for name, given in fed.items()],
        [ValueInfoProto(name=name) for name in names],
        [
            numpy_helper.from_array(given.value, name)
            for name, given in builder.given.items()
            if given.is_constant
        ],
    )
    feeds = {name: given.value for name, given in fed.items()}
    return Program(make_model(proto, {"": draw.version}), [feeds], **options)


def value_of(draw: Draw, output: Any) -> Array:
    """What a node computes, for a scenario that fits its next step to that shape or range."""
    program = graph(draw, output)
    return best_values(program.model, program.feeds[0])[0]


class _Builder:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: list[NodeProto] = []
        self.given: dict[str, Input] = {}
        self._names: dict[int, tuple[Any, Sequence[str]]] = {}
        """By identity. Each object is kept, so that no other can come to have its `id`."""

    def name(self, value: Any) -> str:
        if value is None:
            return ""
        source, index = (value.node, value.index) if isinstance(value, Output) else (value, 0)
        if id(source) not in self._names:
            self._names[id(source)] = (
                source,
                self._add(source) if isinstance(source, Node) else self._give(source),
            )
        return self._names[id(source)][1][index]

    def _give(self, value: Any) -> list[str]:
        given = as_input(value)
        name = f"{'c' if given.is_constant else 'x'}{len(self.given)}"
        self.given[name] = given
        return [name]

    def _add(self, source: Node) -> list[str]:
        schema = in_force("", source.operator, self.opset)
        assert schema is not None, f"opset {self.opset} has no {source.operator}"
        actuals, attributes = arguments(schema, source.inputs, source.named, _as_constant)
        inputs = [self.name(actual) for actual in actuals]
        name = f"{source.operator.lower()}{len(self.nodes)}"
        outputs = [f"{name}_{index}" for index in range(source.outputs)]
        self.nodes.append(helper.make_node(source.operator, inputs, outputs, name))
        self.nodes[-1].attribute.extend(attributes)
        return outputs


def _as_constant(value: Any) -> Any:
    if not isinstance(value, int | list | tuple | range):
        return value
    array = np.asarray(value, np.int64)
    return Input(array, as_input(array).type, is_constant=True)
