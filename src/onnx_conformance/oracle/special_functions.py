"""The error function and the normal distribution on arrays of float64, from the standard library."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from onnx_conformance.spec.types import Array


def _each(function: Callable[[float], float], x: Array) -> Array:
    values = np.asarray(x, np.float64)
    return np.fromiter(map(function, values.ravel().tolist()), np.float64, values.size).reshape(values.shape)


def erf(x: Array) -> Array:
    return _each(math.erf, x)


def normal_cdf(x: Array) -> Array:
    return _each(math.erfc, -x / math.sqrt(2)) / 2


def normal_quantile(p: Array) -> Array:
    """Infinite at 0 and at 1, and NaN beyond them."""
    is_inside = (p > 0) & (p < 1)
    inside = _each(NormalDist().inv_cdf, np.where(is_inside, p, 0.5))
    return np.select([is_inside, p == 0, p == 1], [inside, -np.inf, np.inf], np.nan)
