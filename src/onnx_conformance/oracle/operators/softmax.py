"""Softmax, LogSoftmax and Hardmax."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, eps, exact, function_ulps, growth, unspecified, within
from onnx_conformance.oracle.meanings import Real, defines
from onnx_conformance.spec.types import Array


def _shifted(x: Array, axis: int) -> Array:
    greatest = x.max(axis, keepdims=True, initial=-np.inf)
    unspecified("a softmax of +inf, or of nothing but -inf", np.isinf(greatest) & (x.size > 0))
    return x - greatest


def softmax(x: Array, axis: int) -> Bounded:
    shifted = _shifted(x, axis)
    y = np.exp(shifted) / np.exp(shifted).sum(axis, keepdims=True)
    # The last term keeps the bound above zero, which is what lets a tiny result be flushed.
    ulps = function_ulps() + 2 * np.minimum(-shifted, 800) + growth(x.shape[axis])
    return within(y, ulps * eps() * y + 5e-324, "the accuracy of a softmax")


def log_softmax(x: Array, axis: int) -> Bounded:
    shifted = _shifted(x, axis)
    # The maximum's own term is 1. Keeping it out of the sum keeps a tiny logarithm from vanishing.
    others = np.exp(shifted) - hardmax(np.nan_to_num(shifted), axis).truth
    y = shifted - np.log1p(others.sum(axis, keepdims=True))
    # The relative error of a softmax is the absolute error of its logarithm.
    ulps = function_ulps() + growth(x.shape[axis]) + 4 * np.abs(y)
    return within(y, ulps * eps(), "the accuracy of a softmax")


def hardmax(x: Array, axis: int) -> Bounded:
    """The first of equal maxima gets the 1."""
    y = np.zeros(x.shape)
    if x.size:
        np.put_along_axis(y, x.argmax(axis, keepdims=True), 1, axis)
    return exact(y).unless(np.isnan(x), "whether NaN is the maximum")


def _along_an_axis(name: str, formula: Callable[[Array, int], Bounded]) -> None:
    @defines(name, since=13)
    def of_axis(x: Real, *, axis: int) -> Bounded:
        return formula(x, axis)

    @defines(name, until=12)
    def of_rows(x: Real, *, axis: int) -> Bounded:
        """Before opset 13 the input is flattened to 2-D at `axis`, and each whole row is normalised."""
        rows = x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))
        return formula(rows, 1).reshape(x.shape)


_along_an_axis("Softmax", softmax)
_along_an_axis("LogSoftmax", log_softmax)
_along_an_axis("Hardmax", hardmax)
