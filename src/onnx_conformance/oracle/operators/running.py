"""Operators that run along one axis: the cumulative ones, and TopK."""

from __future__ import annotations

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    are_whole,
    exact,
    rounded,
    satisfying,
    summed,
    takes_other_reading,
    unspecified,
    within,
)
from onnx_conformance.oracle.arithmetic import FLOAT32, FLOAT64
from onnx_conformance.oracle.meanings import Int, Number, Real, Tensor, as_number, defines
from onnx_conformance.oracle.operators.activations import NAN_IN_MAX
from onnx_conformance.oracle.operators.reductions import is_inexact_factor, log_sum_exp, product_of
from onnx_conformance.oracle.trial import current, precision
from onnx_conformance.spec.types import Array


def _prefixes(step: np.ufunc, x: Array, axis: int, exclusive: int, reverse: int) -> Array:
    x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        x = np.concatenate([np.full_like(x[:1], step.identity), x[:-1]])
    return np.moveaxis(step.accumulate(x)[:: -1 if reverse else 1], 0, axis)


@defines("CumSum")
def cum_sum(x: Number, axis: Int, *, exclusive: int, reverse: int) -> Bounded:
    y, size = (_prefixes(np.add, terms, axis, exclusive, reverse) for terms in (x, np.abs(x)))
    return summed(y, size, x.shape[axis], whole=are_whole(x))


@defines("CumProd")
def cum_prod(x: Number, axis: Int, *, exclusive: int, reverse: int) -> Bounded:
    inexact = _prefixes(np.add, is_inexact_factor(x).astype(int), axis, exclusive, reverse)
    return product_of(_prefixes(np.multiply, x, axis, exclusive, reverse), inexact)


@defines("LogCumSumExp")
def log_cum_sum_exp(x: Real, *, axis: int) -> Bounded:
    """The text has the prefixes accumulate in float32 or better."""
    y = np.logaddexp.accumulate(x, axis)
    with precision(FLOAT64 if current().dtype == FLOAT64 else FLOAT32):
        # A running logarithm is rounded at every step.
        steps = summed(y, np.maximum.accumulate(np.abs(np.nan_to_num(y, neginf=0)), axis), x.shape[axis])
        accumulated = log_sum_exp(y, x.shape[axis])
    return within(y, accumulated.error + steps.error + rounded(y).error, accumulated.rule)


def _in_any_order(example: Array, axis: int) -> Bounded:
    def is_a_shuffle(actual: Array) -> bool:
        return np.array_equal(np.sort(as_number(actual), axis), np.sort(as_number(example), axis))

    return satisfying(example, is_a_shuffle, "the selected elements, in any order")


@defines("TopK")
def top_k(x: Tensor, k: Int, *, axis: int, largest: int = 1, **order: int) -> tuple[Bounded, Bounded]:
    numbers = as_number(x)
    unspecified(NAN_IN_MAX, numbers != numbers)
    unspecified("a k that is not positive", k < 1)
    indices = np.argsort(-numbers if largest else numbers, axis, kind="stable").take(np.arange(k), axis)
    values = np.take_along_axis(x, indices, axis)
    if order.get("sorted", 1) or k == 1:
        return exact(values), exact(indices)
    if current().arithmetic.by_chance:
        turn = int(takes_other_reading("the order of an unsorted TopK"))
        return exact(np.roll(values, turn, axis)), exact(np.roll(indices, turn, axis))
    return _in_any_order(values, axis), _in_any_order(indices, axis)
