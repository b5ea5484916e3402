"""Linear quantization, and the products and convolutions of quantized tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnx_conformance.oracle import trial
from onnx_conformance.oracle.accuracy import (
    Bounded,
    are_whole,
    dithered,
    eps,
    exact,
    fits,
    growth,
    quantized,
    rounded,
    unspecified,
    within,
)
from onnx_conformance.oracle.arithmetic import FLOAT32
from onnx_conformance.oracle.conversions import FINITE_ONLY, UNSIGNED_ZERO, to_float
from onnx_conformance.oracle.meanings import Node, Real, defines
from onnx_conformance.oracle.operators.convolutions import convolve
from onnx_conformance.spec.types import DTYPES, Array, DType, dtype_of, is_float, is_integer, limits, round_to

UINT8, INT32 = DTYPES["uint8"], DTYPES["int32"]
ZERO = np.zeros(())


def spread(parameter: Array, x: Array, axis: int, block_size: int) -> Array:
    """A scale or a zero point, in a shape that broadcasts to `x`."""
    if parameter.size == 1:
        return parameter.reshape(())
    if block_size:
        blocks = [-(-size // block_size) if i == axis % x.ndim else size for i, size in enumerate(x.shape)]
        if list(parameter.shape) != blocks:
            raise ValueError(f"blocks of {block_size} need a parameter of shape {blocks}")
        return parameter.take(np.arange(x.shape[axis]) // block_size, axis)
    if parameter.ndim > 1:
        raise ValueError("without blocks, a parameter is a scalar or a vector")
    return parameter.reshape([x.shape[axis] if i == axis % x.ndim else 1 for i in range(x.ndim)])


def _is_power_of_two(scale: Array) -> Array:
    return np.abs(np.frexp(scale)[0]) == 0.5


def to_steps(
    quotient: Array, error: Any, zero_point: Array, dtype: DType, *, saturate: bool = True
) -> Bounded:
    """`saturate(round(quotient) + zero_point)`. A float type is rounded to after the zero point is added."""
    if is_integer(dtype) or dtype in FINITE_ONLY:
        unspecified("NaN quantized to a type that has none", np.isnan(quotient))
    error = np.where(np.isfinite(quotient), error, 0)
    if is_integer(dtype):
        number = np.where(np.isnan(quotient), 0, quotient)
        if trial.current().arithmetic.by_chance:
            number, error = dithered(number), 0
        return quantized(lambda q: (np.rint(q) + zero_point).clip(*limits(dtype)), number, error, dtype)
    shifted = np.where(zero_point == 0, quotient, quotient + zero_point)
    y = quantized(lambda q: to_float(q, dtype, saturate=saturate), shifted, error, dtype)
    # The text can also be read to round the quotient first.
    return y.admitting(to_float(to_float(quotient, dtype) + zero_point, dtype)) if zero_point.any() else y


@defines("QuantizeLinear")
def quantize_linear(
    x: Real,
    y_scale: Real,
    y_zero_point: Real | None,
    *,
    axis: int = 1,
    block_size: int = 0,
    saturate: int = 1,
    output_dtype: int = 0,
    precision: int = 0,
    node: Node,
) -> Bounded:
    dtype = node.dtype(2) if y_zero_point is not None else dtype_of(output_dtype) if output_dtype else UINT8
    scale, zero_point = (
        spread(p, x, axis, block_size) for p in (y_scale, ZERO if y_zero_point is None else y_zero_point)
    )
    unspecified("a scale of zero", scale == 0)
    is_unsettled = dtype in UNSIGNED_ZERO and saturate and node.version < 24
    unspecified("an infinity in a float8 without one, before opset 24", np.isinf(x) & bool(is_unsettled))

    divides_in = dtype_of(precision) if precision else node.dtype(1)
    if divides_in == INT32 and node.version >= 23:
        unspecified("how a division in int32 rounds", x % scale != 0)
    if not is_float(divides_in) or divides_in.itemsize == 1:
        divides_in = FLOAT32

    def held(real: Array) -> Array:
        return round_to(real, divides_in).astype(np.float64)

    quotient = held(held(x) / held(scale))
    with trial.precision(divides_in):
        is_exact = _is_power_of_two(scale) & (quotient == x / scale)
        error = np.where(is_exact, 0, 4 * eps() * np.abs(quotient))
    y = to_steps(quotient, error, zero_point, dtype, saturate=bool(saturate))
    if trial.current().arithmetic.by_chance:
        return y  # Either neighbour will do already.
    # A backend may divide in a wider type, where operands that the narrow one cannot hold keep their values.
    return y.admitting(to_steps(x / scale, 0, zero_point, dtype, saturate=bool(saturate)).truth)


@defines("DequantizeLinear")
def dequantize_linear(
    x: Real,
    x_scale: Real,
    x_zero_point: Real | None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    node: Node,
) -> Bounded:
    dtype = dtype_of(output_dtype) if output_dtype else node.dtype(1)
    scale, zero_point = (
        spread(p, x, axis, block_size) for p in (x_scale, ZERO if x_zero_point is None else x_zero_point)
    )
    unspecified("a zero point for int32", node.dtype() == INT32 and zero_point.any())
    steps = x - zero_point
    for factor in (steps, scale):
        is_beyond = np.isfinite(factor) & (np.abs(factor) > limits(dtype)[1])
        unspecified("a factor beyond the type that it is multiplied in", is_beyond)
    with trial.precision(dtype):
        return rounded(steps * scale, 1 + ~fits(steps) + ~fits(scale)).typed(dtype)


@defines("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Real) -> tuple[Bounded, Bounded, Bounded]:
    """The best value is that of the function body, whose steps are in float32."""
    least, greatest = np.float32(x.min(initial=0)), np.float32(x.max(initial=0))
    unspecified("a range that is not finite", not np.isfinite(greatest - least))
    scale = np.asarray((greatest - least) / np.float32(255) if greatest != least else 1, np.float32)
    is_exact = _is_power_of_two(scale) & (255 * float(scale) == float(greatest) - float(least))

    def steps(real: Array, zero_point: Array) -> Bounded:
        quotient = (real.astype(np.float32) / scale).astype(np.float64)
        return to_steps(quotient, np.where(is_exact, 0, 8 * eps() * np.abs(quotient)), zero_point, UINT8)

    zero_point = steps(np.asarray(-least), ZERO)
    y = steps(x, zero_point.truth)
    if not trial.current().arithmetic.spare_steps:
        y = within(y.truth, y.error + zero_point.error, y.rule)
    return y, rounded(scale.astype(np.float64), 4), zero_point


def _per_row(parameter: Array | None) -> Array:
    if parameter is None:
        return ZERO
    return parameter[:, None] if parameter.ndim == 1 and parameter.size > 1 else _scalar_if_one(parameter)


def _per_map(parameter: Array, rank: int) -> Array:
    """For a tensor of the given rank whose first axis is that of the feature maps."""
    return parameter.reshape(-1, *[1] * (rank - 1))


def _scalar_if_one(parameter: Array | None) -> Array:
    return ZERO if parameter is None else parameter.reshape(()) if parameter.size == 1 else parameter


@defines("MatMulInteger")
def mat_mul_integer(a: Real, b: Real, a_zero_point: Real | None, b_zero_point: Real | None) -> Bounded:
    """float64 holds every partial sum exactly."""
    return exact((a - _per_row(a_zero_point)) @ (b - _scalar_if_one(b_zero_point)))


@defines("ConvInteger")
def conv_integer(
    x: Real, w: Real, x_zero_point: Real | None, w_zero_point: Real | None, **attributes: Any
) -> Bounded:
    """The padding stands for a real zero, and so is added after the zero point is taken off."""
    weights = w - _per_map(_scalar_if_one(w_zero_point), w.ndim)
    return exact(convolve(x - _scalar_if_one(x_zero_point), weights, None, attributes).truth)


@defines("QLinearMatMul")
def q_linear_mat_mul(
    a: Real,
    a_scale: Real,
    a_zero_point: Real,
    b: Real,
    b_scale: Real,
    b_zero_point: Real,
    y_scale: Real,
    y_zero_point: Real,
    *,
    node: Node,
) -> Bounded:
    a, b = a - _per_row(a_zero_point), b - _scalar_if_one(b_zero_point)
    left, right = a * _per_row(a_scale), b * _scalar_if_one(b_scale)
    quotient, size = (y / _scalar_if_one(y_scale) for y in (left @ right, np.abs(left) @ np.abs(right)))
    is_exact = are_whole(a, b) and all(_is_power_of_two(s).all() for s in (a_scale, b_scale, y_scale))
    if is_exact and (np.abs(a) @ np.abs(b) < 2**24).all():
        return to_steps(quotient, 0, _scalar_if_one(y_zero_point), node.dtype(7))
    # The sum may be taken in float32 after dequantizing, and the scales combined in their own type.
    with trial.precision(FLOAT32):
        error = growth(a.shape[-1]) * eps() * np.abs(size)
    with trial.precision(node.dtype(1)):
        error = error + 4 * eps() * np.abs(quotient)
    return to_steps(quotient, error, _scalar_if_one(y_zero_point), node.dtype(7))


@defines("QLinearConv")
def q_linear_conv(
    x: Real,
    x_scale: Real,
    x_zero_point: Real,
    w: Real,
    w_scale: Real,
    w_zero_point: Real,
    y_scale: Real,
    y_zero_point: Real,
    b: Real | None,
    *,
    node: Node,
    **attributes: Any,
) -> Bounded:
    """The text names no rounding, so at a tie, even an exact one, either neighbour will do."""
    sums = convolve(x - x_zero_point, w - _per_map(w_zero_point, w.ndim), b, attributes)
    unspecified("an accumulator beyond 32 bits", np.abs(sums.truth) > limits(INT32)[1])
    factor = x_scale * _per_map(w_scale, x.ndim - 1) / y_scale
    quotient = sums.truth * factor
    return to_steps(
        quotient, 4 * eps() * np.abs(quotient) + sums.error * np.abs(factor), y_zero_point, node.dtype(7)
    )
