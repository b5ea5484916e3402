"""Operators that read or write the elements that indices or a condition select."""

from __future__ import annotations

from dataclasses import replace
from math import prod

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, are_whole, exact, rounded, summed, unspecified, within
from onnx_conformance.oracle.meanings import Ints, Tensor, as_number, defines
from onnx_conformance.oracle.operators.activations import NAN_IN_MAX
from onnx_conformance.spec.types import Array, DType, is_float, is_integer, limits

_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "mean": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


@defines("Gather")
def gather(data: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return data.take(indices, axis)


@defines("GatherElements")
def gather_elements(data: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[axis] = indices
    return data[tuple(coordinates)]


@defines("GatherND")
def gather_nd(data: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return data[(*batches, *np.moveaxis(indices, -1, 0), ...)]


def _positions(data: Array) -> Array:
    return np.arange(data.size).reshape(data.shape)


@defines("Scatter", "ScatterElements")
def scatter_elements(
    data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor | Bounded:
    return _scatter(data, gather_elements(_positions(data), indices, axis=axis), updates, reduction)


@defines("ScatterND")
def scatter_nd(
    data: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none"
) -> Tensor | Bounded:
    targets = np.broadcast_to(gather_nd(_positions(data), indices), updates.shape)
    return _scatter(data, targets, updates, reduction)


def _scatter(data: Array, targets: Array, updates: Array, reduction: str) -> Array | Bounded:
    """`targets` holds, for each update, a position in the flattened data."""
    hits = np.bincount(targets.reshape(-1), minlength=data.size)
    if reduction == "none":
        unspecified("two updates replace the same element", hits > 1)
        y = data.flatten()
        y[targets.reshape(-1)] = updates.reshape(-1)
        return y.reshape(data.shape)
    x, u = as_number(data.reshape(-1)), as_number(updates.reshape(-1))
    reduced = _reduced(x, targets.reshape(-1), u, hits + 1, reduction, data.dtype)
    untouched = hits == 0
    return replace(reduced, error=np.where(untouched, 0, reduced.error), signed_zero=untouched).reshape(
        data.shape
    )


def _reduced(x: Array, targets: Array, u: Array, counts: Array, reduction: str, dtype: DType) -> Bounded:
    y = x.copy()
    _REDUCTIONS[reduction].at(y, targets, u)
    if is_integer(dtype) and reduction == "mean":
        least, greatest = limits(dtype)
        unspecified("the sum of a mean overflows its integer type", (y < least) | (y > greatest))
        return exact(y // counts.astype(object))
    if dtype.kind == "c" and reduction in ("add", "mul"):
        unspecified("the rounding of complex arithmetic", not are_whole(x.real, x.imag, u.real, u.imag))
    elif not (is_float(dtype) or is_integer(dtype)):
        unspecified(f"what the reduction {reduction!r} means for this type")
    if not is_float(dtype):
        return exact(y)
    if reduction in ("max", "min"):
        return exact(y).unless(np.isnan(y) & (counts > 1), NAN_IN_MAX)
    if reduction == "mul":
        return rounded(y, counts)
    size = np.abs(x) + np.bincount(targets, np.abs(u), x.size)
    added = summed(y, size, int(counts.max(initial=1)), whole=are_whole(x, u))
    if reduction == "add":
        return added
    return within(y / counts, rounded(y / counts, 3).error + added.error / counts, added.rule)


@defines("TensorScatter")
def tensor_scatter(
    past: Tensor, update: Tensor, write_indices: Ints | None, *, axis: int, mode: str
) -> Tensor:
    present = past.copy()
    cache, rows = np.moveaxis(present, axis, 1), np.moveaxis(update, axis, 1)
    for batch, start in enumerate(write_indices or [0] * len(past)):
        positions = range(start, start + rows.shape[1])
        cache[batch, [i % cache.shape[1] if mode == "circular" else i for i in positions]] = rows[batch]
    return present


@defines("ReverseSequence")
def reverse_sequence(x: Tensor, sequence_lens: Ints, *, batch_axis: int, time_axis: int) -> Tensor:
    if max(sequence_lens, default=0) > x.shape[time_axis]:
        raise ValueError("a sequence is longer than the time axis")
    y = x.copy()
    for sequence, length in zip(np.moveaxis(y, (batch_axis, time_axis), (0, 1)), sequence_lens, strict=True):
        sequence[:length] = sequence[:length][::-1].copy()
    return y


@defines("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None) -> Tensor:
    return x.take(np.flatnonzero(condition), axis)


@defines("NonZero")
def non_zero(x: Tensor) -> Tensor:
    return np.argwhere(x.astype(bool)).T.astype(np.int64)


@defines("Unique")
def unique(x: Tensor, *, axis: int | None, sorted: int) -> tuple[Tensor, ...]:
    if axis is None:
        x, axis = x.reshape(-1), 0
    keys = np.moveaxis(as_number(x) if is_float(x.dtype) else x, axis, 0)
    if is_float(x.dtype):
        unspecified("whether NaN equals NaN, and where it sorts", np.isnan(keys))
        unspecified("whether the two zeros are one value", np.unique(np.signbit(keys[keys == 0])).size > 1)
    unspecified("the order of complex numbers", sorted and x.dtype.kind == "c")
    # Slices of any type compare as the ranks of their elements do.
    ranks = np.unique(keys, return_inverse=True)[1].reshape(len(keys), prod(keys.shape[1:]))
    _, first, inverse, counts = np.unique(ranks, True, True, True, axis=0)
    order = np.arange(first.size) if sorted else first.argsort()
    return x.take(first[order], axis), first[order], order.argsort()[inverse.reshape(-1)], counts[order]
