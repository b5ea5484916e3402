"""Fresh values for a node's parameters. They go by name, which means the same in every operator that has it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.random import Generator
from onnx import AttributeProto, NodeProto

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.search.stock import choices, pick
from onnx_conformance.search.values import Shape, broadcastable, draw_neutral

_TO_THE_END = 2**63 - 1
_LISTED_BY_AXIS = ("starts", "ends", "steps", "pads", "scales", "sizes", "roi", "shape")
"""Beside `axes`, each of these has an entry for each of them."""


class _Context:
    def __init__(self, rng: Generator, sketch: Sketch, node: NodeProto, shape: Shape, was: Shape) -> None:
        self.rng, self.shape, self.was = rng, shape, was
        self.schema, self.node = sketch.schema(node), node
        self.known = edits.parameters(sketch, node)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def length(self) -> int:
        """Along the node's `axis`."""
        default = self.schema.attributes.get("axis")
        return self.shape[int(self.known.get("axis", default.i if default else 0))]

    def signed(self, name: str, axes: list[int], rank: int) -> list[int]:
        share = pick(self.rng, (0, 0, 0.5, 1, 1)) * edits.counts_back(self.schema, name)
        return [axis - rank if self.rng.random() < share else axis for axis in axes]


def _axis(c: _Context, _: Any) -> Any:
    return c.signed("axis", [pick(c.rng, range(max(c.rank, 1)))], c.rank)[0]


def _axes(c: _Context, old: Any) -> Any:
    is_tied = any(name in c.known for name in _LISTED_BY_AXIS)
    count = np.size(old) if is_tied or c.rng.random() < 0.3 else pick(c.rng, (1, 1, 1, 2, 2, 3))
    rank = c.rank + count * (c.node.op_type == "Unsqueeze")
    among = [axis for axis in range(rank) if c.node.op_type != "Squeeze" or c.shape[axis] == 1]
    chosen = c.rng.permutation(among)[:count].tolist()
    if not chosen or (is_tied and len(chosen) < count):
        raise ValueError("it has too few axes")
    return c.signed("axes", sorted(chosen) if c.rng.random() < 0.7 else chosen, rank)


def _perm(c: _Context, _: Any) -> Any:
    """Often a swap of two neighbours, as before a product."""
    if c.rank < 2 or c.rng.random() < 0.6:
        return c.rng.permutation(c.rank)
    perm, axis = list(range(c.rank)), pick(c.rng, (*range(c.rank - 1), c.rank - 2))
    perm[axis : axis + 2] = axis + 1, axis
    return perm


def _shape(c: _Context, old: Any) -> Any:
    if c.node.op_type == "Expand":
        return [pick(c.rng, (1, 2))] * (c.rng.random() < 0.3) + list(broadcastable(c.rng, c.shape))
    if c.node.op_type != "Reshape":
        return old
    kept = pick(c.rng, range(c.rank + 1)) * (c.rng.random() < 0.5)
    sizes, rest = list(c.shape[:kept]), prod(c.shape[kept:])
    for _ in range(pick(c.rng, (0, 0, 1, 1, 2)) if kept < 4 and rest else 0):
        sizes.append(pick(c.rng, [size for size in range(1, min(rest, 32) + 1) if rest % size == 0]))
        rest //= sizes[-1]
    sizes.append(rest)
    copies = c.rng.random() < 0.4 and not c.known.get("allowzero")
    sizes = [0 if copies and axis < kept else size for axis, size in enumerate(sizes)]
    if c.rng.random() < 0.5:
        sizes[pick(c.rng, range(len(sizes)))] = -1
    return sizes


def _per_axis(c: _Context, old: Any, each: int = 1) -> int:
    """How many entries a list needs. One that had some for every axis still does."""
    return each * c.rank if np.size(old) == each * len(c.was) and "axes" not in c.known else np.size(old)


def _pads(c: _Context, old: Any) -> Any:
    return [pick(c.rng, (0, 0, 0, 1, 1, 2)) for _ in range(_per_axis(c, old, 2))]


def _scales(c: _Context, old: Any) -> Any:
    count = _per_axis(c, old)
    return [1.0 if axis < count - 2 else pick(c.rng, (1.0, 2.0, 2.0, 0.5, 1.5, 3.0)) for axis in range(count)]


def _sizes(c: _Context, old: Any) -> Any:
    lengths = [c.shape[axis] for axis in c.known["axes"]] if "axes" in c.known else c.shape
    return [
        size if axis < len(lengths) - 2 else pick(c.rng, (size, 2 * size, 1, 3, 5))
        for axis, size in enumerate(lengths)
    ]


def _repeats(c: _Context, _: Any) -> Any:
    return [pick(c.rng, (1, 1, 2, 3)) for _ in c.shape]


def _steps_of_a_window(c: _Context, old: Any) -> Any:
    return [pick(c.rng, (1, 1, 2, 2, 3)) for _ in old]


def _among(*values: int) -> Callable[[_Context, Any], Any]:
    return lambda c, old: [pick(c.rng, values) for _ in range(np.size(old))]


def _split(c: _Context, old: Any) -> Any:
    if not np.ndim(old):
        return old
    cuts = np.sort(c.rng.permutation(range(1, c.length()))[: len(old) - 1])
    return np.diff([0, *cuts, c.length()])


def _indices(c: _Context, old: Any) -> Any:
    """Sometimes simply in order, which invites an optimizer to take the node for a copy or a slice."""
    has_axis, is_flat = "axis" in c.schema.attributes, c.rng.random() < 0.3
    lengths = np.array(
        c.length() if has_axis else c.shape[int(c.known.get("batch_dims", 0)) :][: old.shape[-1]]
    )
    if not lengths.all():
        return old
    if is_flat and has_axis:
        return np.arange(old.size).reshape(old.shape) % lengths
    if is_flat:
        places = np.arange(old.size // len(lengths)) % prod(lengths)
        return np.stack(np.unravel_index(places, lengths), -1).reshape(old.shape)
    drawn = c.rng.integers(0, lengths, old.shape)
    return drawn - lengths * (c.rng.random(old.shape) < 0.5) if (old < 0).any() else drawn


def _k(c: _Context, old: Any) -> Any:
    return np.full(np.shape(old), pick(c.rng, range(1, c.length() + 1)))


_DRAWS: dict[str, Callable[[_Context, Any], Any]] = {
    "axis": _axis,
    "axes": _axes,
    "perm": _perm,
    "shape": _shape,
    "pads": _pads,
    "scales": _scales,
    "sizes": _sizes,
    "repeats": _repeats,
    "strides": _steps_of_a_window,
    "dilations": _steps_of_a_window,
    "starts": _among(0, 0, 0, 1, 1, 2, -1, -2),
    "ends": _among(_TO_THE_END, _TO_THE_END, 2, 3, 5, -1, 100),
    "steps": _among(1, 1, 1, 2, 3, -1),
    "split": _split,
    "indices": _indices,
    "K": _k,
}
"""In this order, since some depend on the axis."""


def redrawn(
    rng: Generator, sketch: Sketch, node: NodeProto, shape: Shape, was: Shape, share: float
) -> Sketch:
    """For a first input of `shape`, where the parameters were made for one of the shape `was`."""
    context = _Context(rng, sketch, node, shape, was)
    for name, draw in _DRAWS.items():
        if np.size(context.known.get(name, ())) and rng.random() < share:
            context.known[name] = draw(context, context.known[name])
            sketch = edits.with_parameter(sketch, node, name, context.known[name])
    for name, values in choices(context.schema).items():
        if rng.random() < share / 3:
            sketch = edits.with_parameter(sketch, node, name, pick(rng, values))
    for attribute in node.attribute:
        if (
            attribute.type == AttributeProto.FLOAT
            and attribute.name in ("alpha", "beta")
            and rng.random() < share / 3
        ):
            neutral = draw_neutral(rng, np.dtype(np.float32), ())
            sketch = edits.with_parameter(sketch, node, attribute.name, float(neutral) or attribute.f)
    return sketch


def in_agreement(sketch: Sketch, node: NodeProto, theirs: Mapping[str, Any]) -> Sketch:
    """Along the axes of the node before, or undoing its permutation. That is when an optimizer merges the two."""
    schema = sketch.schema(node)
    names = {*schema.attributes, *dict(schema.inputs)}
    if "perm" in theirs and "perm" in names:
        return edits.with_parameter(sketch, node, "perm", np.argsort(theirs["perm"]))
    axes = next((np.reshape(theirs[name], -1) for name in edits.AXES if name in theirs), np.zeros(0))
    own = next((name for name in edits.AXES if name in names), "")
    if not (own and len(axes)) or ((axes < 0).any() and not edits.counts_back(schema, own)):
        return sketch
    return edits.with_parameter(sketch, node, own, axes if own == "axes" else axes[0]).pruned()
