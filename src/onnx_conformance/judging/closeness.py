"""How far an answer may be from the right one and still be called imprecise, whatever would explain it.

A narrower float explains nearly anything where a formula cancels or overflows, NaN included. So this limit does
not depend on the formula, only on the size of the right answer.
"""

from __future__ import annotations

import numpy as np

from onnx_conformance.spec.types import Array, is_float, is_integer, ulp

SHARE = 1 / 16
"""Of an element's size. Rounding a whole network to bfloat16 stays within it."""
FEWEST_STEPS = 4
"""One step of a coarse type is close only in a tensor whose largest element is at least so many steps."""


@np.errstate(all="ignore")
def is_close(actual: Array, right: Array, bound: Array | float) -> Array:
    """Which elements are finite and near the right ones. `bound` is how far off they could be and pass."""
    if not (is_float(right.dtype) or is_integer(right.dtype)):
        return np.zeros(right.shape, bool)
    real = right.astype(np.float64)
    distance = np.abs(actual.astype(np.float64) - real)
    step = ulp(real, right.dtype) if is_float(right.dtype) else 1.0
    is_fine_step = FEWEST_STEPS * step <= np.abs(real[np.isfinite(real)]).max(initial=0)
    allowance = np.maximum(SHARE * size_of(real), np.where(is_fine_step, step, 0))
    return np.asarray(np.isfinite(distance) & (distance <= bound + allowance))


def size_of(real: Array) -> Array:
    """Each element's magnitude, or the typical one where it is smaller, as it is where terms cancel."""
    magnitudes = np.abs(real[np.isfinite(real) & (real != 0)])
    typical = np.quantile(magnitudes, 0.5, method="lower") if magnitudes.size else 0.0
    return np.asarray(np.fmax(np.abs(real), typical))
