"""Nodes as real models have them, where no other case has that combination. The zoo's census writes `specimens.jsonl`.

A specimen keeps a node's attributes, and of each input the type, the shape and where it comes from. Small parameters
keep their values, and other values are drawn from the range that they had.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper, parser

from onnx_conformance.cases import Draw, Program, Topic, grid
from onnx_conformance.cases.programs import make_model
from onnx_conformance.spec.types import DTYPES, Array, is_float
from onnx_conformance.spec.values import type_of

FILE = Path(__file__).with_name("specimens.jsonl")
Specimen = dict[str, Any]
_LARGEST_DIMENSION = 512


def values_of(draw: Draw, described: dict[str, Any]) -> Array:
    dtype, shape = DTYPES[described["type"]], tuple(described["shape"])
    if "values" in described:
        return np.array(described["values"], dtype).reshape(shape)
    low, high = described["range"]
    if is_float(dtype):
        return draw.of(dtype).uniform(shape, low, high)
    return draw.of("int64").integers(shape, low, high).astype(dtype)


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.feeds: dict[str, Any] = {}

    def node(self, operator: str, output: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else f"{output}_{place}" for place, x in enumerate(inputs)]
        self.constants |= {name: x for name, x in zip(names, inputs, strict=True) if not isinstance(x, str)}
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def shape(self, name: str, dimensions: tuple[int, ...]) -> str:
        """That of a further input, which is fed for no other purpose."""
        self.feeds[f"{name}_measured"] = np.zeros(dimensions, np.float32)
        return self.node("Shape", f"{name}_shape", f"{name}_measured")

    def derive(self, name: str, value: Array) -> None:
        """As exporters do: a size is read from a shape and joined to constants, and a table is reshaped to fit."""
        is_sizes = value.dtype == np.int64 and value.ndim <= 1 and value.size
        if is_sizes and 0 < value.flat[0] <= _LARGEST_DIMENSION:
            shape = self.shape(name, (int(value.flat[0]),))
            if value.ndim:
                self.node("Concat", name, shape, *[value[1:]] * (value.size > 1), axis=0)
            else:
                self.node("Gather", name, shape, np.array(0))
        elif value.ndim and value.size:
            self.node("Reshape", name, value.reshape(-1), self.shape(name, value.shape))
        else:
            self.node("Identity", name, value)


def program_of(draw: Draw, specimen: Specimen) -> Program:
    graph, node = _Graph(), parser.parse_node(specimen["node"])
    for name, described in specimen["inputs"].items():
        value = values_of(draw, described)
        if described["is"] == "derived":
            graph.derive(name, value)
        else:
            (graph.constants if described["is"] == "constant" else graph.feeds)[name] = value
    proto = helper.make_graph(
        [*graph.nodes, node],
        node.op_type,
        [helper.make_value_info(name, type_of(value)) for name, value in graph.feeds.items()],
        [ValueInfoProto(name=name) for name in node.output if name],
        [numpy_helper.from_array(value, name) for name, value in graph.constants.items()],
    )
    return Program(make_model(proto, {"": specimen["opset"]}), [graph.feeds])


def as_used(draw: Draw, like: Specimen) -> Program:
    """A node has its meaning with the types, attributes, ranks and constant inputs that a real model gives it."""
    return program_of(draw, like)


def as_derived(draw: Draw, like: Specimen) -> Program:
    """A node has its meaning where, as in a real model, an input is computed from constants and shapes."""
    return program_of(draw, like)


SCENARIOS = (as_used, as_derived)


def _scenario(specimen: Specimen) -> Callable[..., Program]:
    return as_derived if any(own["is"] == "derived" for own in specimen["inputs"].values()) else as_used


def id_of(specimen: Specimen) -> str:
    return "graphs/{operator}/v{opset}/{type}/{0}/like:{like}".format(
        _scenario(specimen).__name__, **specimen
    )


def _declare(specimens: list[Specimen], topic: Topic) -> None:
    for specimen in specimens:
        points = grid(like={specimen["like"]: specimen})
        topic.cases(points, opsets=[specimen["opset"]], types=[specimen["type"]], profile="full")(
            _scenario(specimen)
        )


def _by_operator() -> dict[str, list[Specimen]]:
    found = defaultdict(list)
    for specimen in map(json.loads, FILE.read_text(encoding="utf-8").splitlines()):
        found[specimen["operator"]].append(specimen)
    return found


for operator, specimens in _by_operator().items():
    Topic(operator, declare=partial(_declare, specimens))
