"""Interpolation between the elements of a tensor, and its accuracy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from math import ceil, prod

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, eps, within
from onnx_conformance.oracle.trial import current, precision
from onnx_conformance.spec.types import Array, ulp

Taps = list[tuple[Array, Array]]
"""Along one axis, the index and the weight of each neighbour of some positions."""


def triangle(distance: Array) -> Array:
    return np.maximum(1 - np.abs(distance), 0)


def cubic(distance: Array, a: float = -0.75) -> Array:
    """Keys's kernel."""
    d = np.abs(distance)
    return np.where(
        d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, np.where(d < 2, a * (d - 1) * (d - 2) ** 2, 0)
    )


def neighbours(
    position: Array, kernel: Callable[[Array], Array] = triangle, radius: int = 1, stretch: float = 1
) -> Taps:
    """Under a kernel that is zero beyond `radius`, until stretched. The indices may lie outside the axis."""
    floor, reach = np.floor(np.nan_to_num(position).clip(-(2.0**52), 2.0**52)), ceil(radius * stretch)
    indices = [floor + i for i in range(1 - reach, reach + 1)]
    return [(i.astype(np.int64), kernel((i - position) / stretch)) for i in indices]


def zero_outside(taps: Taps, length: int) -> Taps:
    return [(i.clip(0, length - 1), np.where((i >= 0) & (i < length), weight, 0)) for i, weight in taps]


def clamped(taps: Taps, length: int) -> Taps:
    return [(i.clip(0, length - 1), weight) for i, weight in taps]


def weighted(values: Array, weight: Array) -> Array:
    """A neighbour without weight has no effect, even if it is not finite."""
    return np.where(weight == 0, 0, values * weight)


def corners(image: Array, axes: Sequence[Taps]) -> list[Array]:
    """The terms whose sum interpolates the last axes of an image at some points, given each axis's taps."""
    terms = []
    for corner in product(*axes):
        indices, weights = zip(*corner, strict=True)
        terms.append(weighted(image[..., *indices], np.asarray(prod(weights))))
    return terms


def drift(position: Array, length: int) -> float:
    """How far positions along an axis may be off. If they all have bits to spare, any formula gives them exactly."""
    reach = np.abs(position[np.isfinite(position)]).max(initial=0) + length
    is_exact = (position % ulp(reach, current().dtype) == 0).all()
    return 0.0 if is_exact else float(2 * eps() * reach)


def interpolation_error(peak: Array, drifts: Sequence[float], radius: int = 1) -> Array:
    """For an image whose greatest magnitude is `peak`. Its slope is at most twice that for each unit of radius."""
    return 2 * radius * peak * sum(d + 1.5 * eps() for d in drifts)


def interpolated(y: Array, error: Array) -> Bounded:
    return within(y, np.broadcast_to(error, y.shape), "the accuracy of an interpolation")


def by_parts(linear: Callable[[Array], Bounded], x: Array) -> Bounded:
    """A linear formula of reals, applied to any numbers: to each part, if they are complex."""
    if x.dtype.kind != "c":
        return linear(x.astype(np.float64))
    with precision(x.real.dtype):
        real, imaginary = (linear(part.astype(np.float64)) for part in (x.real, x.imag))
    return Bounded(real.truth + 1j * imaginary.truth, np.hypot(real.error, imaginary.error), real.rule)
