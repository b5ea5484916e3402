"""Operators that cut, join, repeat or pad tensors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, masked, unspecified
from onnx_conformance.oracle.meanings import Int, Ints, Node, Tensor, defines
from onnx_conformance.spec.types import DTYPES, Array, DType, round_to


def zero_of(dtype: DType) -> Array:
    """As Pad gives it: 0, the empty string or False."""
    unspecified("float8e8m0 has no zero", dtype == DTYPES["float8e8m0"])
    return np.array("" if dtype.kind == "O" else 0, dtype)


def along(x: Array, axis: int, part: slice) -> Array:
    return x[(slice(None),) * (axis % x.ndim) + (part,)]


def parts(x: Array, lengths: Sequence[int], axis: int) -> list[Array]:
    if sum(lengths) != x.shape[axis]:
        raise ValueError(f"parts of {list(lengths)} do not make up an axis of {x.shape[axis]}")
    return [along(x, axis, slice(*ends)) for ends in pairwise(accumulate(lengths, initial=0))]


@defines("Concat")
def concat(*inputs: Tensor, axis: int = 1) -> Tensor:
    return np.concatenate(inputs, axis)


@defines("Split")
def split_up(x: Tensor, split: Ints | None, *, axis: int | None, node: Node) -> tuple[Tensor, ...]:
    """`num_outputs` can only repeat how many outputs the node has."""
    unspecified("opset 1 gives the axis no default", axis is None)
    size, count = x.shape[axis or 0], len(node.outputs)
    if not split:
        chunk = -(-size // count)
        unspecified("equal chunks run out before the last one", chunk * (count - 1) > size)
        split = [min(chunk, max(size - i * chunk, 0)) for i in range(count)]
    return tuple(parts(x, split, axis or 0))


@defines("Slice")
def slice_of(
    data: Tensor, starts: Ints, ends: Ints, axes: Ints | None, steps: Ints | None, *, node: Node
) -> Tensor:
    count = len(starts)
    for start, end, axis, step in zip(starts, ends, axes or range(count), steps or [1] * count, strict=True):
        size = data.shape[axis]
        is_to_the_end = node.version == 10 and step < 0 and end >= 2**31 - 1
        unspecified("opset 10 has INT_MAX slice to the end, without saying in which direction", is_to_the_end)
        # The text clamps as Python does, but for a backward start before the axis, which it moves to 0.
        if step < 0 and start < -size:
            unspecified("a backward slice from before the axis", node.version < 13 and end < -size < 0)
            start = 0
        data = along(data, axis, slice(start, end, step))
    return data


@defines("Expand")
def expand(x: Tensor, shape: Ints) -> Tensor:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape)))


@defines("Tile", since=6)
def tile(x: Tensor, repeats: Ints) -> Tensor:
    return np.tile(x, repeats)


@defines("Tile", until=5)
def tile_one_axis(x: Tensor, tiles: Int, axis: Int) -> Tensor:
    unspecified("opset 1 both repeats the input and says that the output has its shape", tiles != 1)
    return np.tile(x, [tiles if i == axis % x.ndim else 1 for i in range(x.ndim)])


@defines("Trilu")
def trilu(x: Tensor, k: Int = 0, *, upper: int) -> Bounded | Tensor:
    i, j = np.indices(x.shape[-2:])
    is_kept = j - i >= k if upper else j - i <= k
    return masked(np.where(is_kept, x, zero_of(x.dtype)), is_kept)


@defines("Pad", since=11)
def pad(
    data: Tensor, pads: Ints, value: Tensor | None, axes: Ints | None, *, mode: str, node: Node
) -> Tensor:
    """Negative pads remove elements first, and the border is made from what is left."""
    half = len(pads) // 2
    if len(pads) != 2 * (data.ndim if axes is None else len(axes)):
        raise ValueError("`pads` needs two numbers for each axis")
    for axis, before, after in zip(range(half) if axes is None else axes, pads, pads[half:], strict=False):
        size = data.shape[axis]
        unspecified("an axis that would have a negative length", before + size + after < 0)
        positions = np.arange(-before, size + after)
        if mode == "constant":
            data = padded_with(value, data, axis, positions)
        else:
            first, kept = max(-before, 0), size + min(before, 0) + min(after, 0)
            is_wide_reflection = mode == "reflect" and max(before, after) >= kept > 0
            has_example = 11 <= node.version <= 18  # From 19 the example is of a narrow one.
            unspecified(
                "a reflection wider than the axis, in this version", is_wide_reflection and not has_example
            )
            unspecified("a reflection of a single element", is_wide_reflection and kept == 1)
            unspecified("a border of an axis of which nothing is left", kept <= 0 < len(positions))
            data = data.take(first + _sources(positions - first, kept, mode), axis)
    return data


def padded_with(value: Array | None, data: Array, axis: int, positions: Array) -> Array:
    """The elements at some positions of an axis, and `value` or else zero at those beyond its ends."""
    size = data.shape[axis]
    is_inside = (positions >= 0) & (positions < size)
    if not is_inside.all():
        shape = list(data.shape)
        shape[axis] = 1
        fill = zero_of(data.dtype) if value is None else value.reshape(())
        data = np.concatenate([data, np.broadcast_to(fill, shape)], axis)
    return data.take(np.where(is_inside, positions, size), axis)


def _sources(positions: Array, size: int, mode: str) -> Array:
    """The element of an axis that each position, inside it or beyond its ends, is a copy of."""
    if mode == "wrap":
        return positions % size
    if mode == "edge" or size == 1:
        return positions.clip(0, size - 1)
    period = 2 * (size - 1)
    return np.minimum(positions % period, -positions % period)


@defines("Pad", since=2, until=10)
def pad_by_attributes(data: Tensor, *, pads: list[int], value: float, mode: str, node: Node) -> Tensor:
    return pad(data, pads, round_to(value, data.dtype), None, mode=mode, node=node)


@defines("Pad", until=1)
def pad_by_paddings(data: Tensor, *, paddings: list[int], value: float, mode: str, node: Node) -> Tensor:
    unspecified(
        "opset 1 lists all beginnings before all ends, but its example has a pair for each axis",
        paddings != paddings[::2] + paddings[1::2],
    )
    return pad_by_attributes(data, pads=paddings, value=value, mode=mode, node=node)


@defines("CenterCropPad")
def center_crop_pad(x: Tensor, shape: Ints, *, axes: list[int] | None) -> Tensor:
    for axis, wanted in zip(axes or range(x.ndim), shape, strict=True):
        excess = x.shape[axis] - wanted
        start = excess // 2 if excess > 0 else -(-excess // 2)
        x = padded_with(None, x, axis, start + np.arange(wanted))
    return x
