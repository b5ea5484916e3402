"""The pooling operators, and MaxUnpool."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, exact, masked, unspecified
from onnx_conformance.oracle.meanings import Ints, Node, Real, Tensor, defines
from onnx_conformance.oracle.operators.activations import NAN_IN_MAX
from onnx_conformance.oracle.operators.reductions import mean, norm
from onnx_conformance.oracle.operators.windows import Window, note_early_same
from onnx_conformance.spec.types import Array


def _window(x: Array, attributes: dict[str, Any], *, drops_late_windows: bool) -> Window:
    """`drops_late_windows` is whether the text says to ignore one that starts in the padding at the end."""
    unspecified("pooling without a kernel_shape", "kernel_shape" not in attributes)
    window = Window.over(x.shape[2:], attributes.get("kernel_shape", x.shape[2:]), attributes)
    unspecified("a kernel wider than its padded input", window.room < 0)
    if attributes.get("ceil_mode"):
        steps = np.maximum(-(-window.room // window.strides) + 1, 0)
        is_late = (steps - 1) * window.strides >= window.begins + window.image
        if attributes["auto_pad"] == "NOTSET":
            unspecified("a window that starts after the input ends", is_late & (not drops_late_windows))
            window = replace(window, steps=steps - is_late)
        else:
            unspecified("whether ceil_mode adds a window under auto_pad", steps != window.steps)
    unspecified("a window of nothing but padding", _counts(window) == 0)
    return window


def _counts(window: Window) -> Array:
    """How many elements of the image each window holds."""
    return np.sum(window.gather(np.ones(window.image)), axis=0)


@defines("MaxPool")
def max_pool(
    x: Real, *, storage_order: int = 0, node: Node, **attributes: Any
) -> tuple[Bounded | Array, ...]:
    window = _window(x, attributes, drops_late_windows=node.version >= 22)
    values = np.stack(window.gather(x, -np.inf))
    y = values.max(0)
    pooled = exact(y).unless(np.isnan(y), NAN_IN_MAX)
    if not any(node.outputs[1:]):
        return pooled, np.zeros(y.shape, np.int64)

    planes, area = prod(x.shape[:2]), prod(x.shape[2:])
    unspecified("whether column-major order covers the batch and the channels", storage_order and planes > 1)
    in_plane = np.arange(area).reshape(x.shape[2:], order="F" if storage_order else "C")
    numbers = np.arange(planes).reshape(*x.shape[:2], *[1] * in_plane.ndim) * area + in_plane
    indices = np.stack(window.gather(numbers, -1))
    wins = ((values == y) | np.isnan(values)) & (indices >= 0)
    unspecified("the index of one of several equal maxima", wins.sum(0) > 1)
    return pooled, np.take_along_axis(indices, wins.argmax(0, keepdims=True), 0)[0]


@defines("AveragePool")
def average_pool(x: Real, *, count_include_pad: int = 0, node: Node, **attributes: Any) -> Bounded:
    window = _window(x, attributes, drops_late_windows=node.version >= 22)
    if node.version == 11 and attributes["auto_pad"] != "NOTSET" and not attributes["ceil_mode"]:
        places = window.room + 1 if attributes["auto_pad"] == "VALID" else window.image
        unspecified("an output shape that opset 11 rounds both down and up", places % window.strides)
    overhangs = window.reach > window.begins + window.image + window.ends
    unspecified("whether a window's overhang counts as padding", overhangs & bool(count_include_pad))
    return mean(np.stack(window.gather(x)), 0, prod(window.kernel) if count_include_pad else _counts(window))


@defines("LpPool")
def lp_pool(x: Real, *, p: float, node: Node, **attributes: Any) -> Bounded:
    if node.version < 11:
        note_early_same(attributes)
    return norm(np.stack(_window(x, attributes, drops_late_windows=False).gather(x)), 0, p)


def _planes(x: Array) -> Array:
    """Each channel's elements in a row, behind as many axes of size one as the result has."""
    unspecified("pooling over an empty image", 0 in x.shape[2:])
    return x.reshape(*x.shape[:2], *[1] * (x.ndim - 2), prod(x.shape[2:]))


@defines("GlobalMaxPool")
def global_max_pool(x: Real) -> Bounded:
    y = _planes(x).max(-1, initial=-np.inf)
    return exact(y).unless(np.isnan(y), NAN_IN_MAX)


@defines("GlobalAveragePool")
def global_average_pool(x: Real) -> Bounded:
    return mean(_planes(x), -1, prod(x.shape[2:]))


@defines("GlobalLpPool")
def global_lp_pool(x: Real, *, p: float) -> Bounded:
    return norm(_planes(x), -1, p)


@defines("MaxUnpool")
def max_unpool(
    x: Tensor, indices: Tensor, output_shape: Ints | None, *, kernel_shape: list[int], **attributes: Any
) -> Bounded | Tensor:
    window = replace(Window.over(x.shape[2:], kernel_shape, attributes), steps=np.array(x.shape[2:]))
    y = np.zeros(output_shape or (*x.shape[:2], *(window.reach - window.begins - window.ends)), x.dtype)
    y.put(indices, x)
    unspecified("two different values for one index", (y.take(indices) != x) & ~np.isnan(x))
    return masked(y, np.isin(np.arange(y.size), indices).reshape(y.shape))
