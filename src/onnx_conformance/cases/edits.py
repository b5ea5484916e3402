"""Changes to a sketch. Each returns a new one, which may well be invalid: the oracle and the checker tell."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from math import prod
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto, helper

from onnx_conformance.cases.sketches import ROOM, Sketch, Spelling, copy_of, renamed
from onnx_conformance.spec.schemas import Schema, in_force
from onnx_conformance.spec.types import Array, DType, is_float

AXES = ("axis", "axes")
_ONE_FOR_EACH_AXIS = ("repeats", "scales", "sizes", "shape")


def with_node(sketch: Sketch, node: NodeProto) -> Sketch:
    """In place of the node of the same name."""
    return replace(sketch, nodes=tuple(node if own.name == node.name else own for own in sketch.nodes))


def node_named(sketch: Sketch, name: str) -> NodeProto:
    return next(node for node in sketch.nodes if node.name == name)


def with_given(sketch: Sketch, values: Mapping[str, Any]) -> Sketch:
    return replace(sketch, given={**sketch.given, **values})


def with_spelling(sketch: Sketch, names: Collection[str], spelling: Spelling) -> Sketch:
    tensors = [name for name in names if isinstance(sketch.given[name], np.ndarray)]
    return replace(sketch, spellings={**sketch.spellings, **dict.fromkeys(tensors, spelling)})


def parameters(sketch: Sketch, node: NodeProto) -> dict[str, Any]:
    """A node's attributes, and its given inputs after the first, by the schema's names."""
    schema = sketch.schema(node)
    inputs = {schema.input(i)[0]: name for i, name in enumerate(node.input) if i and name in sketch.given}
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {formal: sketch.given[name] for formal, name in inputs.items()} | attributes


def with_parameter(sketch: Sketch, node: NodeProto, name: str, value: Any) -> Sketch:
    """It is an attribute or an input, whichever the node's version has by that name. None leaves it out."""
    node = copy_of(node_named(sketch, node.name))
    schema = sketch.schema(node)
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend(kept)
    if name in schema.attributes:
        if value is not None:
            kind: Any = schema.attribute_types[name]
            plain = value.tolist() if isinstance(value, np.ndarray) else value
            node.attribute.append(helper.make_attribute(name, plain, attr_type=kind))
        return with_node(sketch, node)

    place = [formal for formal, _ in schema.inputs].index(name)
    node.input.extend([""] * (place + 1 - len(node.input)))
    old, new = node.input[place], "" if value is None else sketch.unused_name(name)
    node.input[place] = new
    while node.input and not node.input[-1]:
        node.input.pop()
    if value is None:
        return with_node(sketch, node)
    usual = np.float32 if np.asarray(value).dtype.kind == "f" else np.int64
    tensor = np.asarray(value, sketch.given[old].dtype if old in sketch.given else usual)
    spelling = sketch.spelling(old) if old in sketch.given else Spelling.INITIALIZER
    return with_spelling(with_given(with_node(sketch, node), {new: tensor}), [new], spelling)


@cache
def counts_back(schema: Schema, name: str) -> bool:
    """Whether the text lets this axis be negative."""
    texts = {formal.name: formal.description for formal in schema.raw.inputs}
    texts |= {key: attribute.description for key, attribute in schema.raw.attributes.items()}
    return any(words in texts.get(name, "").lower() for words in ("negative", "[-r", "[-rank"))


def axes_of(sketch: Sketch) -> Iterator[tuple[NodeProto, str, Array, int]]:
    """Each `axis` or `axes`: its node, its name, its value, and the rank that it counts in."""
    for node in sketch.nodes:
        for name, value in parameters(sketch, node).items():
            if name in AXES and node.input:
                ranks = [
                    getattr(sketch.values[side[0]], "ndim", 0)
                    for side in (node.input, node.output)
                    if side[0]
                ]
                adds_axes = node.op_type in ("Unsqueeze", "OneHot")
                yield node, name, np.asarray(value), ranks[-1] if adds_axes else ranks[0]


def cut(sketch: Sketch, names: Collection[str]) -> Sketch:
    """Without these nodes. What they made is given instead, and what only they read becomes an output."""
    gone = [node for node in sketch.nodes if node.name in names]
    kept = tuple(node for node in sketch.nodes if node.name not in names)
    made = {name: sketch.values[name] for node in gone for name in node.output if name}
    left = [
        name
        for name, readers in sketch.readers.items()
        if name in sketch.makers and all(reader.name in names for reader in readers)
    ]
    outputs = tuple(dict.fromkeys(name for name in (*sketch.outputs, *left) if name not in made))
    smaller = replace(sketch, nodes=kept, given={**sketch.given, **made}, outputs=outputs)
    return with_spelling(smaller, sketch.constants.intersection(made), Spelling.INITIALIZER).pruned()


def bypassed(sketch: Sketch, node: NodeProto, source: str) -> Sketch:
    """Whatever read the node's first output reads `source`."""

    def rename(name: str) -> str:
        return source if name == node.output[0] else name

    nodes = tuple(renamed(other, rename) for other in sketch.nodes if other.name != node.name)
    outputs = dict.fromkeys(rename(name) for name in sketch.outputs if name not in node.output[1:])
    return replace(sketch, nodes=nodes, outputs=tuple(n for n in outputs if n not in sketch.given)).pruned()


def mapped(sketch: Sketch, change: Callable[[Array], Array]) -> Sketch:
    """With every given tensor changed."""
    return with_given(sketch, {n: change(x) for n, x in sketch.given.items() if isinstance(x, np.ndarray)})


@np.errstate(invalid="ignore", over="ignore")
def retyped(sketch: Sketch, old: DType, new: DType) -> Sketch:
    return mapped(sketch, lambda x: x.astype(new) if x.dtype == old else x)


def stretched(x: Array, shape: Collection[int]) -> Array:
    """Cut or repeated along each axis to a shape of the same rank."""
    if prod(shape) > max(ROOM, x.size):
        raise ValueError("it would be too large")
    if not x.size:
        return np.ones(tuple(shape), x.dtype)
    for axis, size in enumerate(shape):
        if size != x.shape[axis]:
            x = x.take(np.arange(size) % x.shape[axis], axis)
    return x


def resized(sketch: Sketch, old: int, new: int) -> Sketch:
    """Axes of one length are likely to be the same axis, so all change together, and so do shapes that name it."""

    def change(x: Array) -> Array:
        return stretched(x, [new if size == old else size for size in x.shape])

    lists = {name: x for name, x in sketch.given.items() if is_a_list(sketch, name)}
    return with_given(
        mapped(sketch, change),
        {name: np.where(x == old, new, x) if old > 1 else x for name, x in lists.items()},
    )


def is_a_list(sketch: Sketch, name: str) -> bool:
    """Whether a given value holds axes, sizes or the like, and not data."""
    x = sketch.given[name]
    if not isinstance(x, np.ndarray) or x.ndim > 1:
        return False
    for node in sketch.readers.get(name, ()):
        schema = sketch.schema(node)
        for formal, kind in (schema.input(i) for i, read in enumerate(node.input) if read == name):
            is_whole = not is_float(x.dtype) and set(schema.allowed(kind)) <= {"int32", "int64"}
            if (is_whole and formal != "indices") or formal in ("scales", "roi"):
                return True
    return False


def data_of(sketch: Sketch) -> dict[str, Array]:
    """The given tensors that are not lists."""
    tensors = {name: x for name, x in sketch.given.items() if isinstance(x, np.ndarray)}
    return {name: x for name, x in tensors.items() if not is_a_list(sketch, name)}


def without_axis(sketch: Sketch, rank: int, axis: int) -> Sketch:
    """The tensors of this rank lose an axis, as do those that broadcast to it, and the parameters follow."""
    from_the_end = axis - rank

    def change(x: Array) -> Array:
        has_it = -from_the_end <= x.ndim <= rank
        return np.asarray(x.take(0, from_the_end), x.dtype) if has_it else x

    lists = {name: x for name, x in sketch.given.items() if is_a_list(sketch, name)}
    smaller = with_given(mapped(sketch, change), lists)
    for node, name, axes, own_rank in axes_of(sketch):
        shifted = axes - (axes > axis) + ((axes < 0) & (axes + own_rank < axis))
        smaller = with_parameter(smaller, node, name, shifted)
    for node in sketch.nodes:
        for name, value in parameters(sketch, node).items():
            if (shorter := _without_entry(name, value, rank, axis)) is not None:
                smaller = with_parameter(smaller, node, name, shorter)
    return smaller.pruned()


def _without_entry(name: str, value: Any, rank: int, axis: int) -> Array | None:
    if name == "perm" and len(value) == rank:
        return np.array([place - (place > axis) for place in value if place != axis], np.int64)
    if name == "pads" and np.size(value) == 2 * rank:
        return np.delete(value, [axis, rank + axis])
    if name in _ONE_FOR_EACH_AXIS and np.shape(value) == (rank,):
        return np.delete(value, axis)
    return None


def at_opset(sketch: Sketch, opset: int) -> Sketch:
    """A parameter that the other version takes as an input, and not as an attribute, moves there, and back."""
    moved = replace(sketch, opsets={**sketch.opsets, "": opset})
    for node in (node for node in sketch.nodes if not node.domain):
        old, new = sketch.schema(node), in_force("", node.op_type, opset)
        if new is None or new.deprecated:
            raise ValueError(f"opset {opset} has no {node.op_type}")
        for name, value in parameters(sketch, node).items():
            if name in new.attributes and name not in old.attributes:
                moved = with_node(moved, node_named(with_parameter(sketch, node, name, None), node.name))
            if (name in new.attributes) != (name in old.attributes):
                moved = with_parameter(moved, node, name, value)
    return moved.pruned()


def stated_defaults(schema: Schema, node: NodeProto) -> list[AttributeProto]:
    """The node's attributes that have their default values."""
    defaults = {name: helper.get_attribute_value(d) for name, d in schema.attributes.items() if d is not None}
    return [
        a for a in node.attribute if a.name in defaults and helper.get_attribute_value(a) == defaults[a.name]
    ]
