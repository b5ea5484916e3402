"""The Reduce operators, ArgMax and ArgMin."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Axes,
    Bounded,
    count_along,
    eps,
    exact,
    function,
    function_ulps,
    growth,
    rounded,
    summed,
    total,
    unspecified,
    within,
)
from onnx_conformance.oracle.arithmetic import FLOAT32, FLOAT64
from onnx_conformance.oracle.meanings import Ints, Node, Number, defines
from onnx_conformance.oracle.operators.activations import NAN_IN_MAX
from onnx_conformance.oracle.trial import precision
from onnx_conformance.spec.types import Array, is_float, limits

Formula = Callable[[Array, Node], Bounded]
"""Reduces the last axis, along which all the elements of one result lie."""


def _reduction(name: str) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        @defines(name)
        def meaning(
            data: Number, axes: Ints | None, *, keepdims: int, noop_with_empty_axes: int = 0, node: Node
        ) -> Bounded:
            if not axes and not noop_with_empty_axes:
                axes = list(range(data.ndim))
            reduced = tuple(sorted({axis % data.ndim for axis in axes or ()}))
            kept = tuple(axis for axis in range(data.ndim) if axis not in reduced)
            rows = data.transpose(kept + reduced).reshape(count_along(data, kept), count_along(data, reduced))
            is_silent = node.version == (12 if name in ("ReduceMax", "ReduceMin") else 11)
            unspecified("a reduction of nothing, in this version", is_silent and rows.shape[1] == 0)
            shape = [
                n if axis in kept else 1 for axis, n in enumerate(data.shape) if keepdims or axis in kept
            ]
            return formula(rows, node).reshape(shape)

        return formula

    return register


def mean(x: Array, axes: Axes, count: Array | int) -> Bounded:
    """The sum over `count`. Each term may be divided first, so even whole terms round, but for zeros."""
    terms = int(np.max(np.count_nonzero(x, axes), initial=0))
    return summed(x.sum(axes) / count, np.abs(x).sum(axes) / count, terms + 3)


def norm(x: Array, axes: Axes, p: float) -> Bounded:
    """The p-th root of the sum of the magnitudes' p-th powers."""
    powers = (np.abs(x) ** p).sum(axes)
    y = powers ** (1 / p)
    # Each power, and the root, may go by way of a logarithm.
    ulps = (growth(count_along(x, axes)) + function_ulps()) / p
    return within(y, ulps * eps() * y + function(y, exponent=np.log(y)).error, "the accuracy of a norm")


def product_of(y: Array, inexact: Array) -> Bounded:
    """A product `y` with so many factors that are not powers of two, each of which may round it."""
    return rounded(y, 1 + inexact)


def is_inexact_factor(x: Array) -> Array:
    return np.abs(np.frexp(x.astype(np.float64))[0]) != 0.5


def log_sum_exp(y: Array, count: int) -> Bounded:
    """The relative error of the sum is the absolute error of its logarithm `y`."""
    error = function(y).error + (function_ulps() + growth(count)) * eps()
    return within(y, error, "the accuracy of a log-sum-exp")


def _accumulated(terms: Array, node: Node) -> Bounded:
    """The sum inside a longer formula, whose result may fit the type although the sum does not."""
    step = total(terms, -1)
    size = np.abs(step.truth)
    unspecified("an accumulator wider than the type", (size > limits(node.dtype())[1]) & (size != np.inf))
    return step


@_reduction("ReduceSum")
def reduce_sum(x: Array, node: Node) -> Bounded:
    return total(x, -1)


@_reduction("ReduceL1")
def reduce_l1(x: Array, node: Node) -> Bounded:
    return total(np.abs(x), -1)


@_reduction("ReduceSumSquare")
def reduce_sum_square(x: Array, node: Node) -> Bounded:
    return total(x * x, -1)


@_reduction("ReduceMean")
def reduce_mean(x: Array, node: Node) -> Bounded:
    count, sums = x.shape[-1], _accumulated(x, node).truth
    unspecified("the mean of nothing", count == 0 and len(x) > 0)
    if x.dtype != object:
        return mean(x, -1, count)
    count = max(count, 1)
    return exact((sums / count).astype(np.float64) if any(sums % count) else sums // count)


@_reduction("ReduceL2")
def reduce_l2(x: Array, node: Node) -> Bounded:
    squares = _accumulated(x * x, node)
    y = np.sqrt(squares.truth.astype(np.float64))
    if x.dtype == object:
        return within(y, np.where(y > 2**11, 2 * eps() * y, 0), "a root, taken in float32 or better")
    # From opset 18 the function body takes the root in float32, whatever the type.
    with precision(FLOAT32 if node.version >= 18 and node.dtype() == FLOAT64 else node.dtype()):
        root = rounded(y, 3)
    of_squares = np.where(y > 0, squares.error / (2 * y), 0)
    return within(y, root.error + of_squares, "the accuracy of a norm")


@_reduction("ReduceLogSum")
def reduce_log_sum(x: Array, node: Node) -> Bounded:
    sums = _accumulated(x, node)
    y = np.log(sums.truth.astype(np.float64))
    if x.dtype == object:
        return exact(y)
    return within(y, function(y, cancels=1).error + sums.error / sums.truth, "the accuracy of a sum's log")


@_reduction("ReduceLogSumExp")
def reduce_log_sum_exp(x: Array, node: Node) -> Bounded:
    y = np.logaddexp.reduce(x.astype(np.float64), -1, initial=-np.inf)
    is_beyond = np.isfinite(y) & (np.abs(y) > np.log(limits(FLOAT64)[1]))
    unspecified(
        "an exponential that the function body's float64 cannot hold", is_beyond & (node.version >= 18)
    )
    return log_sum_exp(y, x.shape[-1])


@_reduction("ReduceProd")
def reduce_prod(x: Array, node: Node) -> Bounded:
    return product_of(x.prod(-1), is_inexact_factor(x).sum(-1))


@_reduction("ReduceMax")
def reduce_max(x: Array, node: Node) -> Bounded:
    y = x.max(-1, initial=-np.inf if is_float(node.dtype()) else limits(node.dtype())[0])
    return exact(y).unless(y != y, NAN_IN_MAX)


@_reduction("ReduceMin")
def reduce_min(x: Array, node: Node) -> Bounded:
    y = x.min(-1, initial=np.inf if is_float(node.dtype()) else limits(node.dtype())[1])
    return exact(y).unless(y != y, NAN_IN_MAX)


@defines("ArgMax")
def arg_max(data: Number, *, axis: int, keepdims: int, select_last_index: int = 0, node: Node) -> Array:
    unspecified(NAN_IN_MAX, data != data)
    if node.version < 12:
        ties = (data == data.max(axis, keepdims=True)).sum(axis) > 1
        unspecified("which of equal extremes is selected before opset 12", ties)
    if select_last_index:
        return np.asarray(data.shape[axis] - 1 - np.flip(data, axis).argmax(axis, keepdims=bool(keepdims)))
    return np.asarray(data.argmax(axis, keepdims=bool(keepdims)))


@defines("ArgMin")
def arg_min(data: Number, *, axis: int, keepdims: int, select_last_index: int = 0, node: Node) -> Array:
    return arg_max(-data, axis=axis, keepdims=keepdims, select_last_index=select_last_index, node=node)
