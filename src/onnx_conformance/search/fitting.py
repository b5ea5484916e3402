"""One of the suite's calls, refitted to take a given value. Its other inputs follow that value's type and lengths."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from math import prod

import numpy as np
from numpy.random import Generator
from onnx import NodeProto

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import Sketch, Spelling, arrays_in
from onnx_conformance.search import stock
from onnx_conformance.search.parameters import redrawn
from onnx_conformance.search.stock import pick
from onnx_conformance.search.values import Shape, broadcastable, draw_like, draw_neutral, is_tame
from onnx_conformance.spec.schemas import Schema
from onnx_conformance.spec.types import Array, describe, is_float, is_integer
from onnx_conformance.spec.values import Value, type_of

_LOOKS_FOR_THE_RANK = 4
_SHARE_OF_COINCIDENCES = 0.25
_LARGEST_PRODUCT = 2000
"""Of a list of integers that an operator may take for a shape or a count."""


def fitted(rng: Generator, schema: Schema, x: Value) -> tuple[Sketch, str]:
    """The call, and its name for `x`. Raises one of INVALID, and may return an invalid sketch."""
    type_name = describe(type_of(x))
    places = [place for place in range(len(schema.inputs) + 1)[:3] if _takes(schema, place, type_name)]
    place = places[0] if rng.random() < 0.7 else pick(rng, places)
    rank = arrays_in(x)[0].ndim
    if place == 0 and rank not in stock.ranks(schema):
        raise ValueError("no such call has this rank")
    call = _call_for(rng, schema, type_name, place, rank)
    node = stock.main_node(call, schema)
    name = node.input[place]
    own = call.given[name]
    if isinstance(x, list) or isinstance(own, list):
        return edits.with_given(tamed(rng, call), {name: x}), name
    if edits.is_a_list(call, name) and np.prod(np.abs(x.astype(np.float64)) + 1) > _LARGEST_PRODUCT:
        raise ValueError("it might ask for a huge tensor")

    first_was = getattr(call.given.get(node.input[0]), "shape", own.shape)
    call = _following(rng, call, node, name, x)
    coincides = rng.random() < _SHARE_OF_COINCIDENCES
    call = _with_its_lengths(rng, call, x.shape) if coincides else call
    first = getattr(call.given.get(node.input[0]), "shape", x.shape)
    share = 1.0 if coincides or len(first) != len(first_was) else pick(rng, (0.2, 0.6, 1.0))
    return redrawn(rng, call, node, first, first_was, share).pruned(), name


def _takes(schema: Schema, place: int, type_name: str) -> bool:
    """Whether that input is data of this type, and no parameter."""
    if place >= schema.raw.max_input:
        return False
    kind = schema.input(place)[1]
    is_data = kind in (schema.input(0)[1], schema.output(0)[1]) and (not place or kind in schema.types)
    return is_data and type_name in schema.allowed(kind)


def _call_for(rng: Generator, schema: Schema, type_name: str, place: int, rank: int) -> Sketch:
    """One that has the input, if possible in the same rank."""
    other = None
    for call in filter(None, (stock.draw_call(rng, schema, type_name) for _ in range(_LOOKS_FOR_THE_RANK))):
        if _rank_in(call, schema, place) == rank:
            return call
        other = call if _rank_in(call, schema, place) is not None else other
    alike = [call for call in stock.sample(schema) if _rank_in(call, schema, place) == rank]
    takes_any_rank = stock.HIGHEST_RANK in stock.ranks(schema) and (place == 0 or stock.broadcasts(schema))
    return other if other and takes_any_rank and (not alike or rng.random() < 0.5) else pick(rng, alike)


@cache
def _rank_in(call: Sketch, schema: Schema, place: int) -> int | None:
    inputs = stock.main_node(call, schema).input
    own = arrays_in(call.given.get(inputs[place])) if place < len(inputs) else []
    return own[0].ndim if own else None


def _following(rng: Generator, call: Sketch, node: NodeProto, name: str, x: Array) -> Sketch:
    own, schema = call.given[name], call.schema(node)
    kind = schema.input(list(node.input).index(name))[1]
    of_its_type = {read for place, read in enumerate(node.input) if schema.input(place)[1] == kind}
    given = {name: x}
    for other, value in call.given.items():
        if other == name or not isinstance(value, np.ndarray) or edits.is_a_list(call, other):
            continue
        is_alike = other in of_its_type or (
            value.dtype == own.dtype and is_float(x.dtype) and is_float(own.dtype)
        )
        dtype = x.dtype if is_alike and value.dtype == own.dtype else value.dtype
        shape = (
            broadcastable(rng, x.shape)
            if stock.broadcasts(schema)
            else _shape_after(rng, value.shape, own.shape, x.shape)
        )
        if prod(shape) > stock.LARGEST:
            raise ValueError("it would be too large")
        if stock.broadcasts(schema) and rng.random() < 0.15 and (is_float(dtype) or is_integer(dtype)):
            given[other] = draw_neutral(rng, dtype, shape)
        elif (dtype, shape) != (value.dtype, value.shape) or not is_tame(value):
            given[other] = draw_like(rng, value, dtype, shape)
    return edits.with_given(call, given)


def _with_its_lengths(rng: Generator, call: Sketch, shape: Shape) -> Sketch:
    """The free lengths become ones that the value has: an index for every row, or a kernel as large as the image."""
    lengths = {size for x in edits.data_of(call).values() for size in x.shape}
    for free in sorted(lengths - {0, 1, *shape}) if shape else ():
        call = edits.resized(call, free, pick(rng, (shape[0], *shape)))
    return call


def _shape_after(rng: Generator, shape: Shape, old: Shape, new: Shape) -> Shape:
    """What becomes of one input's shape when another's goes from `old` to `new`. Equal lengths stay equal."""
    if shape == old:
        return new
    if len(shape) == len(old) != len(new):  # It differs along some axes, as an input of Concat does.
        free = pick(rng, range(len(new))) if new else 0
        return tuple(pick(rng, (1, 2, 3)) if axis == free else size for axis, size in enumerate(new))
    pairs = list(zip(old[::-1], new[::-1], strict=False))

    def follower(axis: int, size: int) -> int:
        if len(shape) == len(old) and size == old[axis]:
            return new[axis]
        candidates = [now for was, now in pairs if was == size != 1]
        return pick(rng, candidates) if candidates else size

    return tuple(follower(axis, size) for axis, size in enumerate(shape))


def tamed(rng: Generator, call: Sketch) -> Sketch:
    """With ordinary values in place of those that probe a type's limits."""

    def tame(value: Value) -> Value:
        if isinstance(value, list):
            return [tame(item) for item in value]
        return value if is_tame(value) else draw_like(rng, value, value.dtype, value.shape)

    return edits.with_given(
        call, {n: tame(value) for n, value in call.given.items() if not edits.is_a_list(call, n)}
    )


def as_in_models(rng: Generator, call: Sketch, bound: str) -> Sketch:
    """Axes and shapes are nearly always constants, and the other operands often."""
    holds_weights = rng.random() < 0.6
    spellings = {}
    for name, value in call.given.items():
        is_held = rng.random() < (0.96 if edits.is_a_list(call, name) else 0.9 if holds_weights else 0.1)
        if name != bound and is_held and isinstance(value, np.ndarray):
            spellings[name] = Spelling.INITIALIZER
    return replace(call, spellings=spellings)
