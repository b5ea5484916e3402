"""Conv, ConvTranspose, DeformConv and Col2Im."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    are_whole,
    exact,
    operand_error,
    summed,
    unspecified,
    within,
)
from onnx_conformance.oracle.meanings import Ints, Node, Real, Tensor, as_number, defines
from onnx_conformance.oracle.operators import sampling
from onnx_conformance.oracle.operators.windows import Window, note_early_same
from onnx_conformance.oracle.trial import current
from onnx_conformance.spec.types import Array, is_integer


@defines("Conv")
def conv(x: Real, w: Real, b: Real | None, *, node: Node, **attributes: Any) -> Bounded:
    if node.version < 11:
        note_early_same(attributes)
    return convolve(x, w, b, attributes)


def convolve(x: Array, w: Array, b: Array | None, attributes: dict[str, Any]) -> Bounded:
    """Y[n, m, o] = B[m] + the sum of X[n, c, o * stride + k * dilation - pad] * W[m, c, k].

    The sum is over each position k of the kernel and each channel c of m's group. X is zero outside the image.
    """
    window = Window.over(x.shape[2:], w.shape[2:], attributes)
    unspecified("a kernel wider than its padded input", window.room < 0)
    is_padded = (window.begins + window.ends).any()
    unspecified("padding times a weight that is not finite", is_padded and not np.isfinite(w).all())

    def products(x: Array, w: Array) -> Array:
        x_at = window.gather(x)  # x_at[k][n, c, o] is X[n, c, o * stride + k * dilation - pad].
        return _sum_over_kernel(x_at, w, attributes["group"])

    return _plus_bias(products, x, w, b, terms=prod(w.shape[1:]))


def _sum_over_kernel(x_at: Iterable[Array], w: Array, group: int) -> Array:
    y: Any = 0.0
    for x_at_k, w_at_k in zip(x_at, _by_position(w), strict=True):
        y += _sum_over_channels(x_at_k, w_at_k, group)
    return np.asarray(y)


def _by_position(w: Array) -> Array:
    """The matrix W[:, :, k] for each position k of the kernel, in row-major order."""
    return np.moveaxis(w.reshape(*w.shape[:2], prod(w.shape[2:])), -1, 0).copy()


def _sum_over_channels(x: Array, w: Array, group: int) -> Array:
    """Y[n, m, o] = the sum of X[n, c, o] * W[m, c] over the channels c of m's group: a matrix product for each."""
    batch, _, *image = x.shape
    maps, channels_per_group = w.shape
    x_by_group = x.reshape(batch, group, channels_per_group, prod(image))
    w_by_group = w.reshape(group, maps // group, channels_per_group)
    return (w_by_group @ x_by_group).reshape(batch, maps, *image)


def _plus_bias(
    products: Callable[[Array, Array], Array], x: Array, w: Array, b: Array | None, *, terms: int
) -> Bounded:
    """`products(x, w) + b` under the rule for sums, where each element has so many products."""
    bias = np.zeros(()) if b is None else b.reshape(-1, *[1] * (w.ndim - 2))
    y = products(x, w) + bias
    if not current().wants_bounds:
        return exact(y)
    size = products(np.abs(x), np.abs(w)) + np.abs(bias)
    return summed(y, size, terms + 1, whole=are_whole(x, w, bias)).widened(operand_error(products, x, w))


def _transposed_window(x: Array, w: Array, attributes: dict[str, Any], version: int) -> Window:
    """The window of the convolution whose input has the shape of this one's output."""
    auto_pad, steps = attributes["auto_pad"], np.array(x.shape[2:])
    window = replace(Window.over(x.shape[2:], w.shape[2:], attributes | {"auto_pad": "NOTSET"}), steps=steps)
    full = window.reach + (attributes.get("output_padding") or 0)
    if attributes.get("output_shape"):
        image = np.array(attributes["output_shape"][-len(steps) :])
    elif auto_pad.startswith("SAME"):
        image = steps * window.strides
    else:
        return replace(window, image=full - window.begins - window.ends)
    if version < 11:
        note_early_same(attributes)
        unspecified("the side of odd padding, on which opset 1 contradicts itself", (full - image) % 2)
    # As in ONNX's node test, an `output_shape` that is one longer than the strides reach adds a place at the end.
    is_one_longer = (image == full + 1) & (image - window.reach < window.strides) & (auto_pad == "NOTSET")
    unspecified("a negative amount of automatic padding", (full < image) & ~is_one_longer)
    return replace(window.sharing(full - image + is_one_longer, auto_pad), image=image)


@defines("ConvTranspose")
def conv_transpose(x: Real, w: Real, b: Real | None, *, group: int, node: Node, **attributes: Any) -> Bounded:
    """X[n, c, i] * W[c, m, k] is added to Y[n, m, i * stride + k * dilation - pad], for each map m of c's group."""
    window = _transposed_window(x, w, attributes, node.version)
    channels_per_group, maps_per_group, kernel = len(w) // group, w.shape[1], w.shape[2:]
    maps = group * maps_per_group
    # W[c, m, k] becomes W[m, c, k], as Conv has it.
    by_group = w.reshape(group, channels_per_group, maps_per_group, *kernel)
    w = by_group.swapaxes(1, 2).reshape(maps, channels_per_group, *kernel)

    def products(x: Array, w: Array) -> Array:
        y_at = (_sum_over_channels(x, w_at_k, group) for w_at_k in _by_position(w))
        return window.scatter(y_at, (len(x), maps), np.float64)

    return _plus_bias(products, x, w, b, terms=channels_per_group * prod(kernel))


@defines("DeformConv")
def deform_conv(
    x: Real, w: Real, offset: Real, b: Real | None, mask: Real | None, *, offset_group: int, **attributes: Any
) -> Bounded:
    window = Window.over(x.shape[2:], w.shape[2:], attributes)
    batch, channels, *image = x.shape
    rank, taps, steps = len(image), prod(window.kernel), offset.shape[2:]
    offsets = np.moveaxis(offset.reshape(batch, offset_group, taps, rank, *steps), 3, -1)
    in_kernel = np.array(list(np.ndindex(*window.kernel))).reshape(taps, *[1] * rank, rank) * window.dilations
    positions = offsets + in_kernel + np.moveaxis(np.indices(steps), 0, -1) * window.strides - window.begins
    is_near = ((positions > -1) & (positions < window.image)).all(-1)
    is_outside = ((positions < -window.begins) | (positions > window.image - 1 + window.ends)).any(-1)
    unspecified("a sample less than a pixel outside the padded input", is_near & is_outside)

    images = x.reshape(batch, offset_group, channels // offset_group, *image)
    samples = np.zeros((*images.shape[:3], taps, *steps))
    for pair in np.ndindex(batch, offset_group):
        axes = [
            sampling.zero_outside(sampling.neighbours(positions[pair][..., i]), image[i]) for i in range(rank)
        ]
        samples[pair] = sum(sampling.corners(images[pair], axes))
    drifts = [sampling.drift(positions[..., i], image[i]) for i in range(rank)]
    errors = np.broadcast_to(sampling.interpolation_error(np.abs(x).max(initial=0), drifts), samples.shape)
    factors = 1.0 if mask is None else mask.reshape(batch, offset_group, 1, taps, *steps)

    def filtered(values: Array, w: Array) -> Array:
        patches = np.moveaxis(values.reshape(batch, channels, taps, *steps), 2, 0)
        return _sum_over_kernel(patches, w, attributes["group"])

    y = _plus_bias(filtered, samples * factors, w, b, terms=prod(w.shape[1:]) + 1)
    # The samples err independently, so their errors add in quadrature.
    return within(y.truth, y.error + np.sqrt(filtered((errors * factors) ** 2, w**2)), y.rule)


@defines("Col2Im")
def col2im(columns: Tensor, image_shape: Ints, block_shape: Ints, **attributes: Any) -> Bounded | Tensor:
    window = Window.over(image_shape, block_shape, attributes)
    taps = prod(block_shape)
    leading = (len(columns), columns.shape[1] // taps)

    def fold(x: Array, zero: Any = 0) -> Array:
        parts = np.moveaxis(x.reshape(*leading, taps, *window.steps), 2, 0)
        return window.scatter(parts, leading, x.dtype, zero)

    if columns.dtype.kind in "bO":
        blocks = fold(np.ones(columns.shape, int))
        unspecified("a sum of booleans or strings", blocks > 1 if columns.dtype.kind == "b" else blocks != 1)
        return fold(columns, False if columns.dtype.kind == "b" else "")
    if is_integer(columns.dtype):
        return exact(fold(as_number(columns)))
    return sampling.by_parts(lambda x: summed(fold(x), fold(np.abs(x)), taps, whole=are_whole(x)), columns)
