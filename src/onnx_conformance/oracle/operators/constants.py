"""Operators that make a tensor from a description of it."""

from __future__ import annotations

from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, eps, exact, rounded, unspecified, within
from onnx_conformance.oracle.arithmetic import FLOAT32
from onnx_conformance.oracle.meanings import Int, Ints, Node, Number, Tensor, as_real, defines
from onnx_conformance.oracle.trial import precision
from onnx_conformance.spec.types import Array, DType, dtype_of, is_float, limits, round_to

_LITERALS = {"float": np.float32, "int": np.int64, "string": object}


@defines("Constant")
def constant(**given: Any) -> Tensor:
    ((name, value),) = given.items()
    return np.asarray(value, _LITERALS.get(name.removeprefix("value_").removesuffix("s")))


@defines("ConstantOfShape")
def constant_of_shape(shape: Ints, *, value: Tensor | None) -> Tensor:
    return np.zeros(shape, np.float32) if value is None else np.broadcast_to(value.reshape(()), shape)


@defines("EyeLike")
def eye_like(x: Tensor, *, dtype: int | None, k: int) -> Tensor:
    i, j = np.indices(x.shape)
    return (j - i == k).astype(dtype_of(dtype) if dtype else x.dtype)


@defines("Range")
def range_of(start: Number, limit: Number, delta: Number, *, stash_type: int = 1, node: Node) -> Bounded:
    first, last, step = start.item(), limit.item(), delta.item()
    stash = dtype_of(stash_type) if is_float(node.dtype()) and node.dtype().itemsize == 2 else node.dtype()
    count = max(ceil((Fraction(last) - Fraction(first)) / Fraction(step)), 0)
    unspecified(
        "the length depends on the precision of (limit - start) / delta",
        count != _length_by_function_body(last - first, step, stash),
    )
    i = np.arange(count).astype(start.dtype)
    y = first + i * step
    if not is_float(stash):
        return exact(y)
    # The function body adds delta again and again, and so rounds i times where the formula rounds twice.
    with precision(stash):
        drift = eps() * (i / 2 * np.maximum(abs(first), np.abs(y)) + np.abs(i * step))
    return within(y, np.where(i > 0, rounded(y).error + drift, 0), "the rounding of repeated addition")


def _length_by_function_body(span: float, step: float, dtype: DType) -> float:
    if abs(span) > limits(dtype)[1]:
        return np.nan
    held = round_to(span, dtype) if is_float(dtype) else np.asarray(span)
    return max(np.ceil(held.astype(FLOAT32) / np.float32(step)), 0)


@defines("OneHot", since=11)
def one_hot(indices: Tensor, depth: Int, values: Tensor, *, axis: int) -> Tensor:
    whole = np.trunc(as_real(indices))
    return _one_hot(np.where(whole < 0, whole + depth, whole), depth, values, axis)


@defines("OneHot", until=10)
def one_hot_from_zero(indices: Tensor, depth: Int, values: Tensor, *, axis: int) -> Tensor:
    unspecified("a negative index, which opset 9 both forbids and gives a meaning", indices < 0)
    return _one_hot(np.trunc(as_real(indices)), depth, values, axis)


def _one_hot(indices: Array, depth: int, values: Array, axis: int) -> Array:
    if depth < 1:
        raise ValueError("there must be at least one class")
    is_on = np.equal.outer(indices, np.arange(depth))
    return values[np.moveaxis(is_on, -1, axis).astype(np.intp)]
