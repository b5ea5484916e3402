"""The operators that normalise a tensor by statistics of its own.

Each meaning has the specification's steps. The accuracy rules that wrap them are at the end.
"""

from __future__ import annotations

from math import prod

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    carry,
    count_along,
    function,
    rounded,
    summed,
    unspecified,
)
from onnx_conformance.oracle.arithmetic import FLOAT32
from onnx_conformance.oracle.meanings import Node, Real, defines
from onnx_conformance.oracle.trial import precision
from onnx_conformance.spec.types import Array, DType, dtype_of, epsilon, is_float, round_to


def at_least_float32(dtype: DType) -> DType:
    return dtype if dtype.itemsize >= 4 else FLOAT32


def coarsest(node: Node) -> DType:
    """Where the inputs' float types differ and the text names none to compute in, any of them may be used."""
    return max((d for d in node.dtypes if d is not None and is_float(d)), key=epsilon)


@defines("BatchNormalization", since=14)
def batch_normalization(
    x: Real,
    scale: Real,
    b: Real,
    input_mean: Real,
    input_var: Real,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int,
    node: Node,
) -> Bounded | tuple[Bounded, ...]:
    with precision(coarsest(node)):
        if not training_mode:
            return _batch_normalized(x, scale, b, input_mean, input_var, epsilon)
        current_mean, current_var = _batch_statistics(x, scale.shape)
        y = _batch_normalized(x, scale, b, current_mean, current_var, epsilon)
        return y, _running(input_mean, current_mean, momentum), _running(input_var, current_var, momentum)


@defines("BatchNormalization", until=13)
def batch_normalization_by_outputs(
    x: Real,
    scale: Real,
    b: Real,
    mean: Real,
    var: Real,
    *,
    epsilon: float,
    momentum: float,
    is_test: int | None,
    spatial: int = 1,
    node: Node,
) -> Bounded | tuple[Bounded, ...]:
    """Before opset 14 the outputs choose the mode: Y alone is test mode."""
    is_training = any(node.outputs[1:])
    unspecified("`is_test` and the outputs name different modes", node.version < 7 and is_test == is_training)
    if not is_training:
        return _batch_normalized(x, scale, b, mean, var, epsilon)
    unspecified("statistics for each feature, in tensors of size C", not spatial and scale.ndim < x.ndim - 1)
    saved_mean, saved_var = _batch_statistics(x, scale.shape)
    count = x.size // max(scale.size, 1)
    # These versions do not say which variance runs. What is saved of it is the backend's own affair.
    by_sample = _running(var, saved_var * count / max(count - 1, 1), momentum)
    return (
        _batch_normalized(x, scale, b, saved_mean, saved_var, epsilon),
        _running(mean, saved_mean, momentum),
        _running(var, saved_var, momentum).admitting(by_sample.truth),
        rounded(saved_mean),
        rounded(saved_var).ignoring(True),
    )


def _batch_normalized(x: Array, scale: Array, b: Array, mean: Array, var: Array, epsilon: float) -> Bounded:
    scale, b, mean, var = (_per_channel(parameter, x) for parameter in (scale, b, mean, var))
    factor = scale * carry(function(1 / np.sqrt(var + epsilon)))
    return _folded((x - mean) * factor + b, x, mean, factor)


def _batch_statistics(x: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The mean and the variance over every axis that parameters of this shape do not have."""
    unspecified("the statistics of an empty batch", x.size == 0)
    axes = (0, *range(1 + len(shape), x.ndim))
    mean = carry(_mean(x, axes))
    var = carry(_variance(x, axes))
    return mean.reshape(shape), var.reshape(shape)


def _running(old: Array, current: Array, momentum: float) -> Bounded:
    return rounded(old * momentum + current * (1 - momentum), cancels=2 * (np.abs(old) + np.abs(current)))


@defines("InstanceNormalization")
def instance_normalization(x: Real, scale: Real, b: Real, *, epsilon: float) -> Bounded:
    axes = tuple(range(2, x.ndim))
    mean = carry(_mean(x, axes))
    variance = carry(_variance(x, axes))
    factor = _per_channel(scale, x) * carry(function(1 / np.sqrt(variance + epsilon)))
    return _folded((x - mean) * factor + _per_channel(b, x), x, mean, factor)


@defines("LayerNormalization")
def layer_normalization(
    x: Real, scale: Real, b: Real | None, *, axis: int, epsilon: float, stash_type: int, node: Node
) -> tuple[Bounded, ...]:
    axes, stash = tuple(range(axis % x.ndim, x.ndim)), dtype_of(stash_type)
    with precision(stash):
        x = _cast(x, stash)
        mean = carry(_mean(x, axes))
        variance = carry(_variance(x, axes, or_in_one_pass=True))
        inv_std_dev = function(1 / np.sqrt(variance + epsilon))
        factor = carry(inv_std_dev)
        normalized = carry(_folded((x - mean) * factor, x, mean, factor))
        statistics = rounded(mean).typed(stash), inv_std_dev.typed(stash)
    scaled = normalized * scale
    y = rounded(scaled + (0 if b is None else b), cancels=2 * scaled)

    unspecified("the statistics of no elements", any(node.outputs[1:]) and mean.size > x.size)
    return y, *statistics


@defines("GroupNormalization")
def group_normalization(
    x: Real, scale: Real, bias: Real, *, epsilon: float, num_groups: int, stash_type: int | None, node: Node
) -> Bounded:
    if node.version < 21:  # There is one scale and one bias for each group.
        scale, bias = (np.repeat(parameter, x.shape[1] // num_groups) for parameter in (scale, bias))
    stash = node.dtype() if stash_type is None else dtype_of(stash_type)
    with precision(stash):
        groups = _cast(x, stash).reshape(len(x), num_groups, prod(x.shape[1:]) // num_groups)
        mean = carry(_mean(groups, (2,)))
        variance = carry(_variance(groups, (2,), or_in_one_pass=True))
        factor = carry(function(1 / np.sqrt(variance + epsilon)))
        normalized = carry(_folded((groups - mean) * factor, groups, mean, factor))
    scaled = normalized.reshape(x.shape) * _per_channel(scale, x)
    return rounded(scaled + _per_channel(bias, x), cancels=2 * scaled)


@defines("RMSNormalization")
def rms_normalization(x: Real, scale: Real, *, axis: int, epsilon: float, stash_type: int) -> Bounded:
    axes, stash = tuple(range(axis % x.ndim, x.ndim)), dtype_of(stash_type)
    with precision(stash):
        x = _cast(x, stash)
        mean_square = carry(_mean(x * x, axes))
        normalized = carry(function(x / np.sqrt(mean_square + epsilon)))
    return rounded(normalized * scale, 3)


@defines("MeanVarianceNormalization", since=29)
def mean_variance_normalization(x: Real, *, axes: list[int], epsilon: float, node: Node) -> Bounded:
    over = tuple(axes or range(x.ndim))
    with precision(at_least_float32(node.dtype())):
        mean = carry(_mean(x, over))
        variance = carry(_variance(x, over))
        factor = carry(function(1 / (np.sqrt(variance) + epsilon)))
        y = carry(_folded((x - mean) * factor, x, mean, factor))
    return rounded(y)


@defines("MeanVarianceNormalization", until=28)
def mean_variance_normalization_in_one_pass(x: Real, *, axes: list[int], node: Node) -> Bounded:
    """Opset 9 has 1e-9 in its function body and not in its formula."""
    over = tuple(axes or range(x.ndim))
    mean = carry(_mean(x, over))
    variance = carry(_variance(x, over, or_in_one_pass=True))
    factor = carry(function(1 / (np.sqrt(variance) + 1e-9)))
    y = _folded((x - mean) * factor, x, mean, factor)
    if node.version > 9:
        return y
    return y.admitting((x - mean) / np.sqrt(variance)).unless(variance == 0, "no variance, in opset 9")


@defines("LpNormalization")
def lp_normalization(x: Real, *, axis: int, p: int) -> Bounded:
    powers = (np.abs(x) ** p).sum(axis, keepdims=True)
    norm = carry(summed(powers, powers, x.shape[axis])) ** (1 / p)
    return function(np.where(powers == 0, 0, x / norm))


@defines("LRN")
def lrn(x: Real, *, alpha: float, beta: float, bias: float, size: int) -> Bounded:
    square_sum = np.zeros(x.shape)
    for c in range(x.shape[1]):
        square_sum[:, c] = (x[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1] ** 2).sum(1)
    # A sliding sum adds and removes every channel before this one.
    passed = np.maximum(square_sum, np.cumsum(x**2, 1))
    terms = min(size, x.shape[1]) + 2
    base = carry(summed(bias + alpha / size * square_sum, abs(bias) + abs(alpha) / size * passed, terms))
    return function(x / base**beta, exponent=beta * np.log(base))


def _per_channel(parameter: Array, x: Array) -> Array:
    return parameter.reshape(parameter.shape + (1,) * (x.ndim - 1 - parameter.ndim))


def _cast(x: Array, dtype: DType) -> Array:
    return round_to(x, dtype).astype(np.float64)


def _mean(terms: Array, axes: tuple[int, ...], cancels: Array | float = 0) -> Bounded:
    count = count_along(terms, axes)
    mean = terms.sum(axes, keepdims=True) / count
    size = np.abs(terms).sum(axes, keepdims=True) / count
    return summed(mean, size + cancels, count + 1)


def _variance(x: Array, axes: tuple[int, ...], *, or_in_one_pass: bool = False) -> Bounded:
    """Of the population. Where a function body has E[x^2] - E[x]^2, the bound admits that form's cancellation."""
    mean = x.sum(axes, keepdims=True) / count_along(x, axes)
    return _mean((x - mean) ** 2, axes, cancels=3 * mean**2 if or_in_one_pass else 0)


def _folded(y: Array, x: Array, mean: Array, factor: Array) -> Bounded:
    """The rule for y = (x - mean) * factor + b. Kernels fold that into x * factor + shift, whose terms cancel."""
    return rounded(y, 2, cancels=2 * (np.abs(x) + np.abs(mean)) * np.abs(factor))
