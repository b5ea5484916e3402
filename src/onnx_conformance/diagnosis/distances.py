"""How far one value is from another, as one number."""

from __future__ import annotations

import math

import numpy as np

from onnx_conformance.spec.types import Array, is_float, is_integer
from onnx_conformance.spec.values import Value

_MASK = -9000
_BEYOND_ANY_SCORE = -1e9


def flat(value: Value) -> Array:
    """All the elements of a tensor, a sequence or a map."""
    if isinstance(value, dict):
        return np.array([value[key] for key in sorted(value)])
    if isinstance(value, list):
        return np.concatenate([flat(item) for item in value]) if value else np.zeros(0)
    return np.zeros(0) if value is None else np.asarray(value).reshape(-1)


def is_measured(value: Value) -> bool:
    """Whether elements can be near each other. Wide integers are indices and labels, and are equal or not."""
    dtype = flat(value).dtype
    return is_float(dtype) or dtype.kind == "c" or (is_integer(dtype) and dtype.itemsize == 1)


@np.errstate(all="ignore")
def distance(value: Value, reference: Value) -> float:
    """The root mean square of the difference, as a share of the reference's. For labels, the share that differ."""
    x, right = flat(value), flat(reference)
    if x.size != right.size or (x.dtype == object) != (right.dtype == object):
        return math.inf
    if not x.size:
        return 0.0
    if not is_measured(right):
        return float(np.mean(x != right))
    wide = np.complex128 if "c" in (x.dtype.kind, right.dtype.kind) else np.float64
    x, right = x.astype(wide), right.astype(wide)
    if wide is np.float64 and not right.min() > _MASK:
        x, right = _without_masks(x, right)
    size, error = np.linalg.norm(right), np.linalg.norm(x - right)
    if not np.isfinite(error):
        is_alike = ~np.isfinite(right) & ((x == right) | (np.isnan(x) & np.isnan(right)))
        size, error = np.linalg.norm(right[~is_alike]), np.linalg.norm((x - right)[~is_alike])
    if not np.isfinite(error):
        return math.inf
    return float(error / size) if size else float(error > 0)


def _without_masks(x: Array, right: Array) -> tuple[Array, Array]:
    """Attention adds a huge negative number to some scores, and that must not drown the others.

    A converter may put any other such number in its place.
    """
    is_still_masked = (right <= _BEYOND_ANY_SCORE) & (x <= _MASK)
    x, right = np.where(is_still_masked, 0, x), np.where(is_still_masked, 0, right)
    is_masked = (right <= _MASK) & np.isfinite(right)
    others = right[np.isfinite(right) & ~is_masked]
    typical = np.sqrt(np.mean(others**2)) if others.any() else 1.0
    weights = np.where(is_masked, np.fmin(typical / -right, 1), 1)
    return x * weights, right * weights


def as_share(error: float) -> str:
    """For people: `3.1%`, or `2.4e-07` where a percentage would be hard to read."""
    if math.isinf(error):
        return "∞"
    if error >= 1:
        return f"{error:,.0%}" if error < 1000 else f"{error:.1e}"
    return (
        f"{100 * error:.2g}%".replace("1e+02", "100") if error >= 1e-4 else f"{error:.1e}" if error else "0"
    )
