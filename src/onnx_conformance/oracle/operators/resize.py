"""Resize and Upsample.

Each axis is resized in turn: find its new length, find where each new element lies in the input, and take the nearest
element there or a weighted average of those around.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from math import floor

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, eps, exact, unspecified
from onnx_conformance.oracle.arithmetic import FLOAT32, FLOAT64
from onnx_conformance.oracle.meanings import Ints, Real, Tensor, defines
from onnx_conformance.oracle.operators import sampling
from onnx_conformance.oracle.trial import current, precision
from onnx_conformance.spec.types import Array

CROP = "tf_crop_and_resize"
NEAREST_MODES: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x_original: np.ceil(x_original - 0.5),
    "round_prefer_ceil": lambda x_original: np.floor(x_original + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_ROUNDING_OF_A_SCALE = 1e-6
"""A float32 scale that is this near to the ratio of the lengths stands for that ratio."""


@dataclass(frozen=True)
class _Axis:
    """The names are the specification's."""

    index: int
    transformation: str
    length_original: int
    length_resized: int
    scale: float
    start_x: float = 0
    end_x: float = 1

    @property
    def x_original(self) -> Array:
        """Where each element of the output lies in the input."""
        x_resized = np.arange(self.length_resized, dtype=np.float64)
        length_original, length_resized, scale = self.length_original, self.length_resized, self.scale
        match self.transformation:
            case "half_pixel":
                return (x_resized + 0.5) / scale - 0.5
            case "half_pixel_symmetric":
                # The text's center * (1 - adjustment), which is this and divides by no empty width.
                offset = (length_original - length_resized / scale) / 2
                return offset + ((x_resized + 0.5) / scale - 0.5)
            case "pytorch_half_pixel":
                return (x_resized + 0.5) / scale - 0.5 if length_resized > 1 else np.zeros(length_resized)
            case "align_corners" if length_resized > 1:
                return x_resized * (length_original - 1) / (length_resized - 1)
            case "align_corners":
                return np.zeros(length_resized)
            case "asymmetric":
                return x_resized / scale
            case "tf_half_pixel_for_nn":
                return (x_resized + 0.5) / scale
            case "tf_crop_and_resize" if length_resized > 1:
                start = self.start_x * (length_original - 1)
                return start + x_resized * (self.end_x - self.start_x) * (length_original - 1) / (
                    length_resized - 1
                )
            case "tf_crop_and_resize":
                return np.full(length_resized, 0.5 * (self.start_x + self.end_x) * (length_original - 1))
        raise ValueError(f"there is no coordinate_transformation_mode {self.transformation!r}")

    @property
    def misfit(self) -> float:
        """How far the scale is from the ratio of the lengths, relatively."""
        return abs(self.scale * self.length_original / self.length_resized - 1) if self.length_resized else 0

    def along(self, vector: Array, rank: int) -> Array:
        """A value for each element of this axis, shaped to broadcast over a tensor."""
        return vector.reshape(-1, *[1] * (rank - self.index - 1))


@defines("Resize", since=11)
def resize(
    x: Tensor,
    roi: Real | None,
    scales: Real | None,
    sizes: Ints | None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    antialias: int = 0,
    axes: list[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
) -> Bounded:
    transformation = coordinate_transformation_mode
    indices = [index % x.ndim for index in axes or range(x.ndim)]
    lengths = [x.shape[index] for index in indices]
    starts, ends = [0.0] * len(indices), [1.0] * len(indices)
    if transformation == CROP and roi is not None and roi.size:
        starts, ends = roi.reshape(2, -1).tolist()
    elif transformation == CROP:
        unspecified("a crop without a roi", True)

    if sizes:
        new_lengths, factors = _from_sizes(lengths, sizes, keep_aspect_ratio_policy)
    else:
        assert scales is not None
        factors = scales.tolist()
        new_lengths = [_from_scale(*axis) for axis in zip(lengths, factors, starts, ends, strict=True)]
    resized = [
        _Axis(index, transformation, *rest)
        for index, *rest in zip(indices, lengths, new_lengths, factors, starts, ends, strict=True)
    ]
    depends_on_scale = antialias or transformation not in ("half_pixel_symmetric", "align_corners", CROP)
    if sizes and depends_on_scale:
        is_rounded = any(axis.misfit > _ROUNDING_OF_A_SCALE for axis in resized)
        unspecified("whether coordinates follow the policy's scale or the ratio of the lengths", is_rounded)

    if mode == "nearest" or not _has_numbers(x):
        unspecified("an interpolation of booleans or strings", mode != "nearest")
        is_excluded = exclude_outside and any(_has_nearest_outside(axis, nearest_mode) for axis in resized)
        unspecified("a nearest element that is outside, and so excluded", is_excluded)
        y = _nearest(x, resized, nearest_mode)
    elif mode == "cubic":
        y = _interpolated(
            x, resized, _Filter(partial(sampling.cubic, a=cubic_coeff_a), 2, antialias, exclude_outside)
        )
    else:
        y = _interpolated(x, resized, _Filter(sampling.triangle, 1, antialias, exclude_outside))
    return _extrapolated(y, resized, extrapolation_value) if transformation == CROP else y


def _has_numbers(x: Array) -> bool:
    return x.dtype.kind not in "bO"


def _from_scale(input_dimension: int, scale: float, roi_start: float = 0, roi_end: float = 1) -> int:
    product = input_dimension * (roi_end - roi_start) * scale
    output_dimension = max(floor(np.float32(product)), 0)
    unspecified("a length that depends on how a product is rounded", output_dimension != floor(product))
    unspecified("whether the roi shortens an output that scales give", roi_end - roi_start != 1)
    return output_dimension


def _from_sizes(in_sizes: list[int], sizes: list[int], policy: str) -> tuple[list[int], list[float]]:
    """The length and the scale of each axis."""
    scales = [Fraction(size, n) if n else Fraction(1) for size, n in zip(sizes, in_sizes, strict=True)]
    if policy == "not_larger":
        scales = [min(scales)] * len(scales)
    elif policy == "not_smaller":
        scales = [max(scales)] * len(scales)
    out_sizes = [floor(scale * n + Fraction(1, 2)) for scale, n in zip(scales, in_sizes, strict=True)]
    return out_sizes, [float(scale) for scale in scales]


def _nearest(x: Array, axes: list[_Axis], nearest_mode: str) -> Bounded:
    """Where rounding in the coordinates could make a backend copy another element, any value will do."""
    is_doubtful = np.zeros([1] * x.ndim, bool)
    for axis in axes:
        x_original = axis.x_original.round(9)  # A tie must not be broken by our own rounding.
        lowest = _nearest_index(x_original - _drift(axis), axis, nearest_mode)
        highest = _nearest_index(x_original + _drift(axis), axis, nearest_mode)
        is_doubtful = is_doubtful | axis.along(lowest != highest, x.ndim)
        x = x.take(_nearest_index(x_original, axis, nearest_mode), axis.index)
    return exact(x).with_signed_zero().ignoring(is_doubtful)


def _has_nearest_outside(axis: _Axis, nearest_mode: str) -> bool:
    index = NEAREST_MODES[nearest_mode](axis.x_original.round(9))
    return bool(((index < 0) | (index >= axis.length_original)).any())


def _nearest_index(x_original: Array, axis: _Axis, nearest_mode: str) -> Array:
    return NEAREST_MODES[nearest_mode](x_original).clip(0, axis.length_original - 1).astype(int)


@dataclass(frozen=True)
class _Filter:
    kernel: Callable[[Array], Array]
    radius: int
    antialias: int = 0
    exclude_outside: int = 0

    def taps(self, axis: _Axis) -> sampling.Taps:
        """The neighbours of each new element, with weights that add up to 1."""
        stretch = max(1, 1 / axis.scale) if self.antialias and axis.length_resized else 1
        taps = sampling.neighbours(axis.x_original, self.kernel, self.radius, stretch)
        if self.exclude_outside:
            taps = sampling.zero_outside(taps, axis.length_original)
        else:
            taps = sampling.clamped(taps, axis.length_original)  # Beyond its ends an axis repeats them.
        total = sum(weight for _, weight in taps)
        return [(index, weight / total) for index, weight in taps]


def _interpolated(x: Array, axes: list[_Axis], weights: _Filter) -> Bounded:
    changed = [axis for axis in axes if not np.array_equal(axis.x_original, np.arange(axis.length_original))]

    def of_reals(y: Array) -> Bounded:
        unspecified("an interpolation of what is not finite", ~np.isfinite(y))
        largest_neighbour = np.abs(y)
        for axis in changed:
            taps = weights.taps(axis)
            terms = [
                sampling.weighted(y.take(i, axis.index), axis.along(weight, y.ndim)) for i, weight in taps
            ]
            y = np.sum(terms, axis=0)
            largest_neighbour = np.max([largest_neighbour.take(i, axis.index) for i, _ in taps], axis=0)
        drifts = [_drift(axis) for axis in changed]
        return sampling.interpolated(
            y, sampling.interpolation_error(largest_neighbour, drifts, weights.radius)
        )

    return sampling.by_parts(of_reals, x)


def _extrapolated(y: Bounded, axes: list[_Axis], extrapolation_value: float) -> Bounded:
    """What lies outside the input gets that value exactly, and what lies within rounding of its edge may."""
    for axis in axes:
        before, after = -axis.x_original, axis.x_original - (axis.length_original - 1)
        beyond_the_edge = axis.along(np.maximum(before, after), y.truth.ndim)
        is_outside = beyond_the_edge > 1e-9
        unspecified("a number in place of a string or a boolean", is_outside & (not _has_numbers(y.truth)))
        truth = np.where(is_outside, np.asarray(extrapolation_value).astype(y.truth.dtype), y.truth)
        error = np.where(is_outside & np.isfinite(y.error), 0.0, y.error)
        y = replace(y, truth=truth, error=error).ignoring(np.abs(beyond_the_edge) < _drift(axis))
    return y


def _drift(axis: _Axis) -> float:
    """How far a backend's `x_original` may be from ours."""
    x_original = axis.x_original
    step = abs(x_original[1] - x_original[0]) if len(x_original) > 1 else 0
    is_power_of_two = np.frexp(step or 1)[0] == 0.5
    has_few_bits = (x_original * 256 % 1 == 0).all()
    if is_power_of_two and has_few_bits:
        return 0  # Any formula gives these exactly.
    rounding_of_the_scale = axis.misfit if axis.misfit < _ROUNDING_OF_A_SCALE else 0
    # Scales are float32, so no narrower type computes coordinates.
    with precision(FLOAT64 if current().dtype == FLOAT64 else FLOAT32):
        return float((2 * eps() + rounding_of_the_scale) * (np.abs(x_original).max() + 1))


@defines("Upsample", since=7)
@defines("Resize", until=10)
def upsample(x: Tensor, scales: Real, *, mode: str) -> Bounded:
    """The text gives no coordinates. Every convention agrees only on repeating each element so many times."""
    axes = [
        _Axis(index, "asymmetric", length, _from_scale(length, scale), scale)
        for index, (length, scale) in enumerate(zip(x.shape, np.asarray(scales).tolist(), strict=True))
    ]
    is_repeated = mode == "nearest" and all(axis.scale.is_integer() for axis in axes)
    unspecified("the coordinates of a resized element before opset 11", not is_repeated)
    if mode != "nearest" and _has_numbers(x):
        return _interpolated(x, axes, _Filter(sampling.triangle, 1))
    for axis in axes:
        x = _nearest(x, [axis], "ceil" if axis.scale < 1 else "floor").truth
    return exact(x).with_signed_zero()


@defines("Upsample", until=6)
def upsample_images(x: Tensor, *, height_scale: float, width_scale: float, mode: str) -> Bounded:
    return upsample(x, np.array([1, 1, height_scale, width_scale]), mode=mode)
