"""Elementwise activation functions."""

from __future__ import annotations

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, exact, function, rounded, unspecified
from onnx_conformance.oracle.meanings import Node, Number, Real, defines
from onnx_conformance.oracle.special_functions import erf
from onnx_conformance.spec.types import Array, is_integer, limits

NAN_IN_MAX = "whether a maximum, a minimum or a threshold lets NaN through"
ZERO_TIMES_INFINITY = "the formula gives NaN at an infinity where the function has a limit"


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


@defines("Relu")
def relu(x: Number) -> Bounded:
    return exact(np.maximum(0, x)).unless(x != x, NAN_IN_MAX)


@defines("LeakyRelu")
def leaky_relu(x: Real, *, alpha: float) -> Bounded:
    """`alpha` is rounded to the type before the product is."""
    return rounded(np.where(x < 0, alpha * x, x), ulps=2 * (x < 0))


@defines("PRelu", since=7)
def prelu(x: Number, slope: Number) -> Bounded:
    return rounded(np.where(x < 0, np.asarray(slope * x, x.dtype), x), ulps=x < 0)


@defines("PRelu", until=6)
def prelu_by_channel(x: Number, slope: Number) -> Bounded:
    """The text defines a slope of size 1, and only hints that a longer one has a value for each channel."""
    if slope.size == 1:
        return prelu(x, slope.reshape(()))
    if slope.ndim == 1 and x.ndim > 2 and slope.size == x.shape[1]:
        unspecified("which axis a slope vector runs along before opset 7")
        return prelu(x, slope.reshape((-1,) + (1,) * (x.ndim - 2)))
    return prelu(x, slope)


@defines("ThresholdedRelu")
def thresholded_relu(x: Real, *, alpha: float) -> Bounded:
    return exact(np.where(x > alpha, x, 0.0)).unless(np.isnan(x), NAN_IN_MAX)


@defines("Shrink")
def shrink(x: Number, *, bias: float, lambd: float, node: Node) -> Bounded:
    if is_integer(node.dtype()):
        # The function body casts both attributes to the integer type, which the formula does not.
        unspecified("a fractional bias on integers", bias != int(bias))
        unspecified("a negative lambd or bias on integers", min(bias, lambd) < 0)
        bias = int(bias) if bias == int(bias) else bias
    below, above = np.asarray(x + bias), np.asarray(x - bias)
    y = np.where(x < -lambd, below, np.where(x > lambd, above, np.zeros_like(x)))
    return rounded(y, ulps=y != 0, cancels=np.where(y != 0, bias, 0)).unless(x != x, NAN_IN_MAX)


@defines("Elu")
def elu(x: Real, *, alpha: float) -> Bounded:
    return function(np.where(x < 0, alpha * np.expm1(x), x), cancels=alpha * (x < 0))


@defines("Selu")
def selu(x: Real, *, alpha: float, gamma: float) -> Bounded:
    return function(gamma * np.where(x > 0, x, alpha * np.expm1(x)), cancels=gamma * alpha * (x <= 0))


@defines("Celu")
def celu(x: Real, *, alpha: float, node: Node) -> Bounded:
    y = np.maximum(0, x) + np.minimum(0, alpha * np.expm1(x / alpha))
    # The function body, alpha * Elu(x / alpha), is another function when alpha is negative, and may overflow.
    unspecified("the formula and the function body disagree for a negative alpha", alpha < 0)
    unspecified("the function body turns a scalar into a vector", x.ndim == 0 and node.version == 12)
    bounded = function(y, cancels=alpha * (x < 0)).ignoring(
        np.isfinite(x) & (x / alpha > limits(node.dtype())[1])
    )
    return bounded.unless(np.isnan(x), NAN_IN_MAX)


@defines("Sigmoid")
def sigmoid(x: Real) -> Bounded:
    """A common form is (1 + tanh(x / 2)) / 2, whose terms cancel."""
    return function(logistic(x), exponent=np.minimum(x, 0), cancels=1)


@defines("HardSigmoid")
def hard_sigmoid(x: Real, *, alpha: float, beta: float) -> Bounded:
    y = np.clip(alpha * x + beta, 0, 1)
    return rounded(y, cancels=2 * abs(beta) + 1).unless(np.isnan(x), NAN_IN_MAX)


@defines("HardSwish")
def hard_swish(x: Real) -> Bounded:
    """The function body has 1/6 in float32."""
    y, by_body = (x * np.clip(alpha * x + 0.5, 0, 1) for alpha in (1 / 6, float(np.float32(1 / 6))))
    bounded = rounded(y, ulps=4, cancels=np.clip(x, -4, 4)).admitting(by_body)
    return bounded.unless(np.isneginf(x), ZERO_TIMES_INFINITY)


@defines("Softplus")
def softplus(x: Real, *, node: Node) -> Bounded:
    """The function body overflows where exp(x) does."""
    overflows = np.isfinite(x) & (x > np.log(limits(node.dtype())[1]) - 0.01)
    return function(np.logaddexp(0, x), cancels=1).ignoring(overflows)


@defines("Softsign")
def softsign(x: Real) -> Bounded:
    return function(x / (1 + np.abs(x))).unless(np.isinf(x), ZERO_TIMES_INFINITY)


@defines("Mish")
def mish(x: Real) -> Bounded:
    y = x * np.tanh(np.logaddexp(0, x))
    return function(y, cancels=x).unless(np.isneginf(x), ZERO_TIMES_INFINITY)


@defines("Swish")
def swish(x: Real, *, alpha: float) -> Bounded:
    y = x * logistic(alpha * x)
    return function(y, cancels=x).unless(np.isinf(x) & np.isnan(y), ZERO_TIMES_INFINITY)


def gelu_by_tanh(x: Array, *, by_body: bool = False) -> Array:
    """The function body has its constants in float32."""
    two_over_pi, cubic = np.array([2 / np.pi, 0.044715], np.float32 if by_body else np.float64).tolist()
    return 0.5 * x * (1 + np.tanh(np.sqrt(two_over_pi) * (x + cubic * x**3)))


@defines("Gelu")
def gelu(x: Real, *, approximate: str, node: Node) -> Bounded:
    if approximate == "tanh":
        y = function(gelu_by_tanh(x), cancels=x).admitting(gelu_by_tanh(x, by_body=True))
    else:
        y = function(0.5 * x * (1 + erf(x / np.sqrt(2))), cancels=x)
    doubling_overflows = np.isfinite(x) & (x > limits(node.dtype())[1] / 2)
    return y.ignoring(doubling_overflows).unless(np.isneginf(x), ZERO_TIMES_INFINITY)


@defines("Clip")
def clip(x: Number, min: Number | None, max: Number | None, *, node: Node) -> Bounded:
    """By the text an absent limit is the type's finite limit, and by the function body there is none."""
    y = x
    if min is not None:
        y = np.asarray(np.maximum(y, np.asarray(min, x.dtype).reshape(())), x.dtype)
    if max is not None:
        y = np.asarray(np.minimum(y, np.asarray(max, x.dtype).reshape(())), x.dtype)
    if node.version < 13 and min is not None and max is not None:
        unspecified("a minimum above the maximum before opset 13", min > max)
    if node.version == 6:
        # The text speaks of the type's limits, and the attributes' defaults are float32's.
        beyond = np.abs(y) == float(np.finfo(np.float32).max)
        unspecified("which type's limits are the default in opset 6", beyond & (y != x))
    unspecified("whether an absent limit clips an infinity", (y == np.inf) | (y == -np.inf))
    return exact(y).unless(y != y, NAN_IN_MAX)
