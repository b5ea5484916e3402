"""What a scenario returns: one call of its operator, with the inputs and the attributes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import GraphProto, TypeProto, helper, numpy_helper, parser

from onnx_conformance.spec.types import Array, declare
from onnx_conformance.spec.values import Value, type_of


@dataclass(frozen=True)
class Input:
    value: Value
    type: TypeProto
    is_constant: bool = False


def as_input(value: Any) -> Input:
    if isinstance(value, Input):
        return value
    value = np.asarray(value) if isinstance(value, np.generic) else value
    return Input(value, type_of(value))


def constant(value: Any, is_constant: bool = True) -> Any:
    """An input that the model holds as an initializer. Bare Python integers become int64."""
    if value is None or not is_constant:
        return value
    array = tensor_of(value)
    return Input(array, type_of(array), is_constant=True)


def tensor_of(value: Any) -> Array:
    return np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.int64)


def typed(value: Value, type_name: str, shape: tuple[int | str | None, ...] | None = None) -> Input:
    """An input whose type its value does not show: an optional, a map or an empty sequence."""
    return Input(
        value, declare(type_name, value.shape if shape is None and hasattr(value, "shape") else shape)
    )


@dataclass(frozen=True)
class Call:
    inputs: tuple[Any, ...]
    named: dict[str, Any]
    outputs: tuple[bool, ...]
    outer: Mapping[str, Any]
    before: str
    after: str
    opset: int | None
    open_shapes: bool
    rejected: str | None

    def with_attribute(self, name: str, value: Any) -> Call:
        """For an attribute that has the name of one of `call`'s own keywords."""
        return replace(self, named=self.named | {name: value})


def call(
    *inputs: Any,
    outputs: int | tuple[bool, ...] = 1,
    outer: Mapping[str, Any] | None = None,
    before: str = "",
    after: str = "",
    opset: int | None = None,
    open_shapes: bool = False,
    rejected: str | None = None,
    **named: Any,
) -> Call:
    """A node of the scenario's operator. None leaves an input or an attribute out.

    A keyword is an attribute or, in versions that have an input of that name, that input; there, bare
    integers become an int64 tensor. So `call(x, axes=[0])` serves every version of ReduceSum.

    outputs: how many, or whether each is present.
    outer: more graph inputs, by name, for subgraphs and `before` to read.
    before: nodes in ONNX's text syntax that run first. A `str` among the inputs names one of their values.
    after: nodes that run last, to hide what the text leaves open. The last one's outputs are the model's.
    opset: of the default domain, where other nodes need a later one than the operator does.
    open_shapes: declare the outputs' ranks but not their dimensions.
    rejected: what the checker says of this model, for a case that is about such a model.
    """
    present = (True,) * outputs if isinstance(outputs, int) else outputs
    given = {name: value for name, value in named.items() if value is not None}
    return Call(inputs, given, present, outer or {}, before, after, opset, open_shapes, rejected)


def subgraph(
    nodes: str,
    *,
    outputs: Mapping[str, Any],
    inputs: Mapping[str, Any] | None = None,
    constants: Mapping[str, Array] | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> GraphProto:
    """A graph attribute, from nodes in ONNX's text syntax. Example values give its inputs and outputs a type.

    `attributes` supplies what the text writes as `@name`, such as a nested graph or a tensor.
    """

    def declared(values: Mapping[str, Any]) -> list[Any]:
        return [helper.make_value_info(name, as_input(value).type) for name, value in values.items()]

    parsed = parse_nodes(nodes)
    for attribute in (a for node in parsed for a in node.attribute if a.ref_attr_name):
        value = (attributes or {})[attribute.ref_attr_name]
        value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        attribute.CopyFrom(helper.make_attribute(attribute.name, value))
    initializers = [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()]
    return helper.make_graph(parsed, "body", declared(inputs or {}), declared(outputs), initializers)


def parse_nodes(text: str) -> list[Any]:
    return list(parser.parse_graph(f"nodes () => () {{ {text} }}").node) if text else []
