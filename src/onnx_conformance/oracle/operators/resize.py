"""Resize and Upsample."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from math import floor
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, eps, exact, unspecified
from onnx_conformance.oracle.arithmetic import FLOAT32, FLOAT64
from onnx_conformance.oracle.meanings import Ints, Real, Tensor, defines
from onnx_conformance.oracle.operators import sampling
from onnx_conformance.oracle.trial import current, precision
from onnx_conformance.spec.types import Array

CROP = "tf_crop_and_resize"
ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda position: np.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: np.floor(position + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class _Axis:
    original: int
    resized: int
    scale: float
    start: float = 0
    end: float = 1

    def positions(self, transformation: str) -> Array:
        """Where each element of the output lies in the input."""
        x, last = np.arange(self.resized, dtype=np.float64), self.original - 1
        half_pixel = (x + 0.5) / self.scale - 0.5
        match transformation:
            case "half_pixel":
                return half_pixel
            case "half_pixel_symmetric":
                return (self.original - self.resized / self.scale) / 2 + half_pixel
            case "pytorch_half_pixel":
                return half_pixel if self.resized > 1 else x
            case "align_corners":
                return x * last / max(self.resized - 1, 1)
            case "asymmetric":
                return x / self.scale
            case "tf_half_pixel_for_nn":
                return (x + 0.5) / self.scale
        assert transformation == CROP, transformation
        if self.resized > 1:
            return self.start * last + x * (self.end - self.start) * last / (self.resized - 1)
        return x + 0.5 * (self.start + self.end) * last

    def drift(self, positions: Array) -> float:
        """How far the positions may be off. Scales are float32, so no narrower type computes them."""
        step = np.abs(np.diff(positions[:2])).sum() or 1
        if np.frexp(step)[0] == 0.5 and (positions * 256 % 1 == 0).all():
            return 0
        with precision(FLOAT64 if current().dtype == FLOAT64 else FLOAT32):
            return float((2 * eps() + self.misfit * (self.misfit < 1e-6)) * (np.abs(positions).max() + 1))

    @property
    def misfit(self) -> float:
        """How far the scale is from the ratio of the lengths, relatively."""
        return abs(self.scale * self.original / self.resized - 1) if self.resized else 0


def _by_scale(original: int, scale: float, start: float = 0, end: float = 1) -> _Axis:
    length = original * (end - start) * scale
    resized = max(floor(np.float32(length)), 0)
    unspecified("a length that depends on how a product is rounded", resized != floor(length))
    unspecified("whether the roi shortens an output that scales give", end - start != 1)
    return _Axis(original, resized, scale, start, end)


def _by_sizes(originals: list[int], sizes: list[int], policy: str) -> list[_Axis]:
    ratios = [Fraction(size, n) if n else Fraction(1) for size, n in zip(sizes, originals, strict=True)]
    if policy != "stretch":
        ratios = [(min if policy == "not_larger" else max)(ratios)] * len(ratios)
    return [_Axis(n, floor(n * r + Fraction(1, 2)), float(r)) for n, r in zip(originals, ratios, strict=True)]


def _nearest(x: Array, axes: dict[int, _Axis], transformation: str, rounding: str) -> tuple[Array, Array]:
    """The copied elements, and where rounding in the coordinates could make a backend copy others."""
    is_doubtful = np.zeros([1] * x.ndim, bool)
    for index, axis in axes.items():
        positions = axis.positions(transformation)
        # A tie must not be broken by our own rounding.
        best, low, high = (
            ROUNDINGS[rounding](positions.round(9) + side * axis.drift(positions)).clip(0, axis.original - 1)
            for side in (0, -1, 1)
        )
        x, is_doubtful = x.take(best.astype(int), index), is_doubtful | _along(low != high, index, x.ndim)
    return x, is_doubtful


def _along(vector: Array, index: int, rank: int) -> Array:
    return vector.reshape(-1, *[1] * (rank - index - 1))


def _interpolate(
    x: Array, axes: dict[int, _Axis], transformation: str, attributes: dict[str, Any]
) -> Bounded:
    """Beyond its ends an axis repeats its last element, unless `exclude_outside` is set."""
    is_cubic = attributes["mode"] == "cubic"
    kernel = partial(sampling.cubic, a=attributes["cubic_coeff_a"]) if is_cubic else sampling.triangle
    unspecified("an interpolation of what is not finite", ~np.isfinite(x))
    peak, drifts = np.abs(x), []
    for index, axis in axes.items():
        positions = axis.positions(transformation)
        if np.array_equal(positions, np.arange(axis.original)):
            continue
        stretch = max(1, 1 / axis.scale) if attributes.get("antialias") and axis.resized else 1
        taps = sampling.neighbours(positions, kernel, 1 + is_cubic, stretch)
        edge = sampling.zero_outside if attributes.get("exclude_outside") else sampling.clamped
        taps = edge(taps, axis.original)
        total = sum(weight for _, weight in taps)
        terms = (sampling.weighted(x.take(i, index), _along(w / total, index, x.ndim)) for i, w in taps)
        x, peak = np.sum(list(terms), axis=0), np.max([peak.take(i, index) for i, _ in taps], axis=0)
        drifts.append(axis.drift(positions))
    return sampling.interpolated(x, sampling.interpolation_error(peak, drifts, 1 + is_cubic))


def _resample(x: Array, axes: dict[int, _Axis], transformation: str, attributes: dict[str, Any]) -> Bounded:
    if attributes["mode"] != "nearest" and x.dtype.kind not in "bO":
        return sampling.by_parts(lambda part: _interpolate(part, axes, transformation, attributes), x)
    unspecified("an interpolation of booleans or strings", attributes["mode"] != "nearest")
    y, is_doubtful = _nearest(x, axes, transformation, attributes["nearest_mode"])
    return exact(y).with_signed_zero().ignoring(is_doubtful)


def _extrapolated(y: Bounded, axes: dict[int, _Axis], value: float) -> Bounded:
    for index, axis in axes.items():
        positions = axis.positions(CROP)
        beyond = _along(np.maximum(-positions, positions - (axis.original - 1)), index, y.truth.ndim)
        is_outside = beyond > 1e-9
        unspecified("a number in place of a string or a boolean", is_outside & (y.truth.dtype.kind in "bO"))
        filled = np.where(is_outside, np.asarray(value).astype(y.truth.dtype), y.truth)
        y = replace(y, truth=filled, error=np.where(is_outside & np.isfinite(y.error), 0.0, y.error))
        y = y.ignoring(np.abs(beyond) < axis.drift(positions))
    return y


@defines("Resize", since=11)
def resize(
    x: Tensor,
    roi: Real | None,
    scales: Real | None,
    sizes: Ints | None,
    *,
    coordinate_transformation_mode: str,
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Any,
) -> Bounded:
    transformation = coordinate_transformation_mode
    indices = [index % x.ndim for index in attributes.get("axes") or range(x.ndim)]
    lengths = [x.shape[index] for index in indices]
    is_cropped = transformation == CROP and roi is not None and roi.size > 0
    bounds = (
        np.reshape(roi, (2, -1)).T.tolist() if roi is not None and is_cropped else [[0, 1]] * len(indices)
    )
    if sizes:
        sized = _by_sizes(lengths, sizes, keep_aspect_ratio_policy)
        resized = [
            replace(axis, start=start, end=end) for axis, (start, end) in zip(sized, bounds, strict=True)
        ]
    else:
        assert scales is not None
        resized = [
            _by_scale(n, s, *pair) for n, s, pair in zip(lengths, scales.tolist(), bounds, strict=True)
        ]
    if transformation not in ("half_pixel_symmetric", "align_corners", CROP) or attributes.get("antialias"):
        is_rounded = bool(sizes) and any(axis.misfit > 1e-6 for axis in resized)
        unspecified("whether coordinates follow the policy's scale or the ratio of the lengths", is_rounded)
    axes = dict(zip(indices, resized, strict=True))
    y = _resample(x, axes, transformation, attributes)
    return _extrapolated(y, axes, attributes["extrapolation_value"]) if transformation == CROP else y


@defines("Upsample", since=7)
@defines("Resize", until=10)
def upsample(x: Tensor, scales: Real, *, mode: str) -> Bounded:
    """The text gives no coordinates. Every convention agrees only on repeating each element so many times."""
    axes = [_by_scale(n, scale) for n, scale in zip(x.shape, np.asarray(scales).tolist(), strict=True)]
    is_repeated = mode == "nearest" and all(axis.scale.is_integer() for axis in axes)
    unspecified("the coordinates of a resized element before opset 11", not is_repeated)
    if mode != "nearest":
        return _resample(x, dict(enumerate(axes)), "asymmetric", {"mode": "linear", "nearest_mode": "floor"})
    for index, axis in enumerate(axes):
        x, _ = _nearest(x, {index: axis}, "asymmetric", "ceil" if axis.scale < 1 else "floor")
    return exact(x).with_signed_zero()


@defines("Upsample", until=6)
def upsample_images(x: Tensor, *, height_scale: float, width_scale: float, mode: str) -> Bounded:
    return upsample(x, np.array([1, 1, height_scale, width_scale]), mode=mode)
