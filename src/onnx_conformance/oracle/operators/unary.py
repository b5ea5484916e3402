"""Elementwise functions of one tensor. Infinities, NaN and arguments outside a domain follow IEEE 754."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, exact, function, rounded, unspecified
from onnx_conformance.oracle.meanings import Node, Number, Real, Tensor, defines
from onnx_conformance.oracle.special_functions import erf
from onnx_conformance.spec.types import Array, is_integer


def _of_reals(name: str, formula: Callable[[Array], Bounded]) -> None:
    @defines(name)
    def meaning(x: Real) -> Bounded:
        return formula(x)


_of_reals("Reciprocal", lambda x: rounded(1 / x, 3))
_of_reals("Sqrt", lambda x: function(np.sqrt(x)))
_of_reals("Exp", lambda x: function(np.exp(x), exponent=x))
_of_reals("Expm1", lambda x: function(np.expm1(x), exponent=x).with_signed_zero(x == 0))
_of_reals("Log", lambda x: function(np.log(x)))
_of_reals("Log1p", lambda x: function(np.log1p(x)).with_signed_zero(x == 0))
# Reducing the argument subtracts a multiple of pi that is as large as x.
_of_reals("Sin", lambda x: function(np.sin(x), cancels=x))
_of_reals("Cos", lambda x: function(np.cos(x), cancels=x))
_of_reals("Tan", lambda x: function(np.tan(x), cancels=x / np.cos(x) ** 2))
_of_reals("Asin", lambda x: function(np.arcsin(x)))
_of_reals("Acos", lambda x: function(np.arccos(x), cancels=np.pi / 2))
_of_reals("Atan", lambda x: function(np.arctan(x)))
_of_reals("Sinh", lambda x: function(np.sinh(x), exponent=x, cancels=1))
_of_reals("Cosh", lambda x: function(np.cosh(x), exponent=x))
_of_reals("Tanh", lambda x: function(np.tanh(x), cancels=1))
_of_reals("Asinh", lambda x: function(np.arcsinh(x), cancels=1))
_of_reals("Acosh", lambda x: function(np.arccosh(x), cancels=1))
_of_reals("Atanh", lambda x: function(np.arctanh(x), cancels=1))
_of_reals("Round", lambda x: exact(np.rint(x)).with_signed_zero(x == 0))


@defines("Erf")
def error_function(x: Real, *, node: Node) -> Bounded:
    unspecified("how the error function of an integer is rounded", is_integer(node.dtype()))
    return function(erf(x), cancels=1)


@defines("Ceil")
def ceil(x: Real, *, node: Node) -> Bounded:
    """From opset 13 the text says that a zero is returned as it is."""
    return exact(np.ceil(x)).with_signed_zero((x == 0) & (node.version >= 13))


@defines("Floor")
def floor(x: Real, *, node: Node) -> Bounded:
    return exact(np.floor(x)).with_signed_zero((x == 0) & (node.version >= 13))


@defines("Abs")
def absolute(x: Number) -> Bounded:
    return exact(np.abs(x))


@defines("Neg")
def negative(x: Number) -> Bounded:
    return exact(-x)


@defines("Sign")
def sign(x: Real) -> Bounded:
    return exact(np.sign(x)).unless(np.isnan(x), "the sign of NaN")


@defines("Not")
def logical_not(x: Tensor) -> Tensor:
    return np.logical_not(x)


@defines("BitwiseNot")
def bitwise_not(x: Tensor) -> Tensor:
    return np.invert(x)


@defines("IsNaN")
def is_nan(x: Real) -> Tensor:
    return np.isnan(x)


@defines("IsInf")
def is_inf(x: Real, *, detect_negative: int, detect_positive: int) -> Tensor:
    return np.isposinf(x) & bool(detect_positive) | np.isneginf(x) & bool(detect_negative)
