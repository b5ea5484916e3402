"""Other ways to write a model that keep its meaning. Each applies to a `share` of the places where it can."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from onnx import NodeProto

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import Dimensions, Sketch, Spelling, Wrapper, copy_of
from onnx_conformance.spec.types import number_of

Respelling = Callable[[Sketch, Generator, float], Sketch]
_T = TypeVar("_T")

_COMMUTING = {
    "Add",
    "Mul",
    "And",
    "Or",
    "Xor",
    "Equal",
    "BitwiseAnd",
    "BitwiseOr",
    "BitwiseXor",
    "Max",
    "Min",
    "Sum",
}
_MIRRORS = {
    "Less": "Greater",
    "Greater": "Less",
    "LessOrEqual": "GreaterOrEqual",
    "GreaterOrEqual": "LessOrEqual",
}


def some(items: Iterable[_T], rng: Generator, share: float) -> list[_T]:
    """At least one, if there is any."""
    everything = list(items)
    chosen = [item for item in everything if rng.random() < share]
    return chosen or [everything[rng.integers(len(everything))] for _ in everything[:1]]


def swapped(sketch: Sketch, rng: Generator, share: float) -> Sketch:
    for node in some((node for node in sketch.nodes if node.op_type in {*_COMMUTING, *_MIRRORS}), rng, share):
        turned = copy_of(node)
        turned.input[:] = node.input[::-1]
        turned.op_type = _MIRRORS.get(node.op_type, node.op_type)
        sketch = edits.with_node(sketch, turned)
    return sketch


def from_the_other_end(sketch: Sketch, rng: Generator, share: float) -> Sketch:
    found = [each for each in edits.axes_of(sketch) if edits.counts_back(sketch.schema(each[0]), each[1])]
    for node, name, axes, rank in some(found, rng, share):
        other = np.where(axes < 0, axes + rank, np.where(axes < rank, axes - rank, axes))
        sketch = edits.with_parameter(sketch, node, name, other)
    return sketch.pruned()


def defaults_stated(sketch: Sketch, rng: Generator, share: float) -> Sketch:
    for node in some(sketch.nodes, rng, share):
        stated, present = copy_of(node), {attribute.name for attribute in node.attribute}
        for name, default in sketch.schema(node).attributes.items():
            if default is not None and name not in present:
                stated.attribute.append(default)
                stated.attribute[-1].name = name
        sketch = edits.with_node(sketch, stated)
    return sketch


def types_stated(sketch: Sketch, rng: Generator, share: float) -> Sketch:
    """Where an attribute may name the type that the output has anyway."""
    for node in some((n for n in sketch.nodes if "output_dtype" in sketch.schema(n).attributes), rng, share):
        sketch = edits.with_parameter(
            sketch, node, "output_dtype", number_of(sketch.values[node.output[0]].dtype)
        )
    return sketch


def defaults_left_blank(sketch: Sketch, rng: Generator, share: float) -> Sketch:
    """Attributes with their default values go, and absent optional inputs are written as empty names."""
    for node in some(sketch.nodes, rng, share):
        schema = sketch.schema(node)
        for attribute in edits.stated_defaults(schema, node):
            sketch = edits.with_parameter(sketch, node, attribute.name, None)
        if schema.raw.max_input == len(schema.inputs):
            blank = copy_of(edits.node_named(sketch, node.name))
            blank.input.extend([""] * (len(schema.inputs) - len(blank.input)))
            sketch = edits.with_node(sketch, blank)
    return sketch


def constants_as(spelling: Spelling, sketch: Sketch, rng: Generator, share: float) -> Sketch:
    constants = [name for name in sketch.given if sketch.spelling(name) is not Spelling.FED]
    return edits.with_spelling(sketch, some(constants, rng, share), spelling)


def sizes_from_shapes(sketch: Sketch, rng: Generator, share: float) -> Sketch:
    lists = [name for name in sketch.given if edits.is_a_list(sketch, name)]
    return edits.with_spelling(sketch, some(lists, rng, share), Spelling.FROM_SHAPES)


def feeds_as_initializers(sketch: Sketch, rng: Generator, share: float) -> Sketch:
    feeds = [name for name in sketch.given if sketch.spelling(name) is Spelling.FED]
    return edits.with_spelling(sketch, some(feeds, rng, share), Spelling.INITIALIZER)


def inside(wrapper: Wrapper, sketch: Sketch, rng: Generator, share: float) -> Sketch:
    """A run of neighbouring nodes."""

    def makes_tensors(node: NodeProto) -> bool:
        return all(isinstance(sketch.values[name], np.ndarray) for name in node.output if name)

    count = max(1, round(share * len(sketch.nodes)))
    start = rng.integers(len(sketch.nodes) - count + 1)
    names = [node.name for node in sketch.nodes[start : start + count] if makes_tensors(node)]
    return replace(sketch, wrappers={**sketch.wrappers, **dict.fromkeys(names, wrapper)})


def with_dimensions(dimensions: Dimensions, sketch: Sketch, _: Generator, __: float) -> Sketch:
    return replace(sketch, dimensions=dimensions)


def with_value_info(sketch: Sketch, _: Generator, __: float) -> Sketch:
    return replace(sketch, declares_values=True)


RESPELLINGS: dict[str, Respelling] = {
    "swapped": swapped,
    "other-end": from_the_other_end,
    "defaults-stated": defaults_stated,
    "types-stated": types_stated,
    "defaults-blank": defaults_left_blank,
    "fed": partial(constants_as, Spelling.FED),
    "constant-nodes": partial(constants_as, Spelling.CONSTANT),
    "computed": partial(constants_as, Spelling.COMPUTED),
    "from-shapes": sizes_from_shapes,
    "initializers": feeds_as_initializers,
    "function": partial(inside, Wrapper.FUNCTION),
    "function-attributes": partial(inside, Wrapper.FUNCTION_WITH_ATTRIBUTES),
    "constant-if": partial(inside, Wrapper.CONSTANT_IF),
    "shape-if": partial(inside, Wrapper.SHAPE_IF),
    "fed-if": partial(inside, Wrapper.FED_IF),
    "loop": partial(inside, Wrapper.LOOP),
    "symbolic": partial(with_dimensions, Dimensions.SYMBOLIC),
    "unknown": partial(with_dimensions, Dimensions.UNKNOWN),
    "value-info": with_value_info,
}
