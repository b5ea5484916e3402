"""Elementwise operators of two or more tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, exact, function, rounded, total, unspecified, within
from onnx_conformance.oracle.expected import wrap
from onnx_conformance.oracle.meanings import Node, Number, Real, Tensor, defines
from onnx_conformance.oracle.operators.activations import NAN_IN_MAX
from onnx_conformance.spec.types import Array


def _broadcasting(name: str, formula: Callable[[Array, Array], Bounded | Array]) -> None:
    @defines(name)
    def meaning(a: Number, b: Number, *, axis: int | None, broadcast: int = 0) -> Bounded | Array:
        """Before opset 7, `broadcast` lines B up with the dimensions of A that start at `axis`."""
        if broadcast and axis is not None and b.size != 1:
            b = b.reshape(b.shape + (1,) * (a.ndim - axis % a.ndim - b.ndim))
        return formula(a, b)


def _truncating_quotient(a: int, b: int) -> int:
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _each(formula: Callable[[int, int], int], a: Array, b: Array) -> Array:
    return np.asarray(np.frompyfunc(formula, 2, 1)(a, b), object)


def divide(a: Array, b: Array) -> Bounded:
    if a.dtype == object:
        return exact(_each(_truncating_quotient, a, b)).unless(b == 0, "integer division by zero")
    return rounded(a / b, 3)


def power(x: Array, y: Array) -> Bounded:
    real = np.power(x.astype(np.float64), y.astype(np.float64))
    if x.dtype != object:
        if y.dtype == object:  # float64 has lost the parity of a wide exponent.
            real = np.where(np.signbit(x) & (y % 2 == 1), -np.abs(real), np.abs(real))
        return function(real, exponent=y.astype(np.float64) * np.log(np.abs(x)))
    unspecified("a negative power of an integer", y < 0)
    if y.dtype != object:
        return exact(real)
    return exact(_each(_whole_power, x, y))


def _whole_power(n: int, k: int) -> int:
    if abs(n) == 1:
        return n ** (k % 2)
    return 0 if k < 0 else n ** min(k, 65)  # Any higher power overflows every type just the same.


_broadcasting("Add", lambda a, b: rounded(a + b))
_broadcasting("Sub", lambda a, b: rounded(a - b))
_broadcasting("Mul", lambda a, b: rounded(a * b))
_broadcasting("Div", divide)
_broadcasting("Pow", power)
_broadcasting("Equal", operator.eq)
_broadcasting("Less", operator.lt)
_broadcasting("LessOrEqual", operator.le)
_broadcasting("Greater", operator.gt)
_broadcasting("GreaterOrEqual", operator.ge)
_broadcasting("And", operator.and_)
_broadcasting("Or", operator.or_)
_broadcasting("Xor", operator.xor)
_broadcasting("BitwiseAnd", lambda a, b: exact(a & b))
_broadcasting("BitwiseOr", lambda a, b: exact(a | b))
_broadcasting("BitwiseXor", lambda a, b: exact(a ^ b))


@defines("Mod")
def mod(a: Number, b: Number, *, fmod: int, node: Node) -> Bounded:
    if a.dtype == object:
        unspecified("fmod=1 on integers, which opset 13 forbids", fmod and node.version == 13)
        remainder = (lambda n, d: n - d * _truncating_quotient(n, d)) if fmod else (lambda n, d: n % (d or 1))
        return exact(_each(remainder, a, b)).unless(b == 0, "integer division by zero")
    if node.version < 28:
        unspecified("fmod=0 on floats, which is forbidden before opset 28", not fmod)
        unspecified("a remainder by zero in opset 10", fmod and (b == 0) & (node.version == 10))
        return exact(np.fmod(a, b) if fmod else np.mod(a, b))
    # The text now gives a formula, A - trunc(A / B) * B or the same with floor, whose product may be rounded.
    result = np.fmod(a, b) if fmod else np.mod(a, b)
    bounded = rounded(result, cancels=a - result)
    return bounded if fmod else bounded.with_signed_zero(a == 0)


@defines("BitShift")
def bit_shift(x: Number, y: Number, *, direction: str, node: Node) -> Bounded:
    bits = 8 * node.dtype().itemsize
    is_beyond = (y < 0) | (y >= bits)
    unspecified("a shift by the type's width or more before opset 28", is_beyond & (node.version < 28))
    shift = operator.lshift if direction == "LEFT" else operator.rshift
    return exact(wrap(_each(shift, x, np.where(is_beyond, bits, y)), node.dtype()))


@defines("Max")
def maximum(*data: Number) -> Bounded:
    y = np.asarray(reduce(np.maximum, data), data[0].dtype)
    return exact(y).unless(y != y, NAN_IN_MAX)


@defines("Min")
def minimum(*data: Number) -> Bounded:
    y = np.asarray(reduce(np.minimum, data), data[0].dtype)
    return exact(y).unless(y != y, NAN_IN_MAX)


@defines("Sum")
def sum_of(*data: Real) -> Bounded:
    return total(np.stack(np.broadcast_arrays(*data)), 0)


@defines("Mean")
def mean(*data: Real) -> Bounded:
    summed = sum_of(*data)
    quotient = rounded(summed.truth / len(data), 3, cancels=sum(map(np.abs, data)) / len(data))
    return within(quotient.truth, quotient.error + summed.error / len(data), summed.rule)


@defines("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return np.where(condition, x, y)
