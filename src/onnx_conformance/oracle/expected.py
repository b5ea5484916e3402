"""A tensor that the oracle expects, in its declared type, and which actual tensors meet it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, unspecified
from onnx_conformance.oracle.trial import current
from onnx_conformance.spec.types import (
    Array,
    DType,
    is_float,
    is_integer,
    limits,
    round_to,
    smallest_normal,
    ulp,
)


@dataclass(slots=True)
class Expected:
    value: Array
    """The best answer, in the output's own type."""
    rule: str = "copied exactly"
    truth: Array | None = None
    """The unrounded answer, and with `error` None where only `value` will do."""
    error: Array | None = None
    signed_zero: Array | bool = True
    flush_below: float = 0.0
    """An inexact result this small may be flushed to zero."""
    accepts: Callable[[Array], bool] | None = None
    shared_zeros: Array | None = None

    @np.errstate(all="ignore")
    def rejects(self, actual: Array) -> Array:
        """Which elements of a tensor of the right type and shape are not acceptable."""
        if self.accepts is not None:
            return np.full(actual.shape, not self.accepts(actual))
        if actual.dtype == self.value.dtype != object and actual.tobytes() == self.value.tobytes():
            return np.zeros(actual.shape, bool)
        good = identical(actual, self.value, self.signed_zero)
        if self.truth is None or self.error is None or good.all():
            return ~good
        good = good | np.isinf(self.error)
        if actual.dtype == object:
            return ~good
        real = actual.astype(self.truth.dtype)
        near = np.abs(real - self.truth) <= self.error
        if is_float(actual.dtype):
            near |= (real == 0) & (np.abs(self.truth) - self.error < self.flush_below)
            near |= np.isinf(real) & (np.sign(real) * self.truth + self.error > limits(actual.dtype)[1])
            near &= ~(self.signed_zero & (self.value == 0) & (real == 0))
        return ~(good | (near & (self.error > 0)))


def identical(actual: Array, value: Array, signed_zero: Array | bool) -> Array:
    """Equality in which NaN equals NaN."""
    if value.dtype.kind == "c":
        return identical(actual.real, value.real, signed_zero) & identical(
            actual.imag, value.imag, signed_zero
        )
    if not is_float(value.dtype):
        return np.asarray(actual == value)
    a, b = actual.astype(np.float64), value.astype(np.float64)
    same_sign = (np.signbit(a) == np.signbit(b)) | ~np.asarray(signed_zero)
    return np.asarray(((a == b) & same_sign) | (np.isnan(a) & np.isnan(b)))


def settle(result: Bounded, dtype: DType) -> Expected:
    """Put a meaning's result into the type that the node gives it."""
    truth = np.asarray(result.truth)
    error = np.full(truth.shape, result.error, np.float64)
    is_exact = not np.count_nonzero(error)
    if result.accepts is not None:
        return Expected(truth, result.rule, accepts=result.accepts, shared_zeros=result.shared_zeros)
    if is_float(dtype):
        real = truth.astype(np.float64)
        value = round_to(real, dtype)
        arithmetic = current().arithmetic
        if dtype in arithmetic.held_in:
            value = arithmetic.held(value) if is_exact else value
            error = np.where(error > 0, np.fmax(error, ulp(real, arithmetic.held_in[dtype])), 0.0)
        if is_exact and (current().wants_bounds or dtype == real.dtype):
            return Expected(value, result.rule, signed_zero=result.signed_zero)
        tiny = smallest_normal(current().rule_type)
        return Expected(value, result.rule, real, error, result.signed_zero, tiny)
    if is_integer(dtype):
        return _settle_integers(truth, error, result.rule, dtype)
    value = truth.astype(dtype)
    if is_exact:
        return Expected(value, result.rule, signed_zero=result.signed_zero)
    return Expected(value, result.rule, value if dtype.kind in "Oc" else value.astype(np.float64), error)


def _settle_integers(truth: Array, error: Array, rule: str, dtype: DType) -> Expected:
    least, greatest = limits(dtype)
    whole = truth
    if truth.dtype.kind == "f":
        unspecified("an integer result is not finite", ~np.isfinite(truth))
        whole = np.trunc(np.where(np.isfinite(truth), truth, 0))
    if whole.size and not least <= int(whole.min()) <= int(whole.max()) <= greatest:
        unspecified("integer overflow")
        whole = wrap(whole, dtype)
    value = np.asarray(whole).astype(np.uint64 if dtype == np.uint64 else np.int64).astype(dtype)
    if not error.any() and (truth.dtype.kind != "f" or np.array_equal(whole, truth)):
        return Expected(value, rule)
    # No operator says how a real result becomes an integer, so both neighbours are right.
    real, open_ = truth.astype(np.float64), np.isinf(error)
    low, high = np.floor(real - np.where(open_, 0, error)), np.ceil(real + np.where(open_, 0, error))
    return Expected(value, rule, np.asarray((low + high) / 2), np.where(open_, np.inf, (high - low) / 2))


def wrap(whole: Array, dtype: DType) -> Array:
    """Integers with the bits that do not fit a type discarded, as Python integers."""
    least, greatest = limits(dtype)
    wrapped: Any = np.frompyfunc(lambda n: (int(n) - least) % (greatest - least + 1) + least, 1, 1)(whole)
    return np.asarray(wrapped, object)
