"""Reals put into a float type, as Cast and the quantizing operators define it."""

import numpy as np

from onnx_conformance.spec.types import DTYPES, Array, DType, limits, round_to, ulp

FLOAT8 = tuple(DTYPES[name] for name in ("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"))
UNSIGNED_ZERO = (DTYPES["float8e4m3fnuz"], DTYPES["float8e5m2fnuz"])
FINITE_ONLY = tuple(DTYPES[name] for name in ("float4e2m1", "float6e2m3", "float6e3m2"))


def to_float(real: Array, dtype: DType, *, saturate: bool = True) -> Array:
    """The nearest value of the type, in float64.

    What rounds beyond the type's range becomes its limit if it is a saturating float8 or a type with neither
    infinity nor NaN. Otherwise it becomes infinity, or NaN where the type has no infinity.
    """
    if dtype in FINITE_ONLY or (saturate and dtype in FLOAT8):
        real = np.clip(real, *limits(dtype))
    return round_to(real, dtype).astype(np.float64)


def overflows(real: Array, dtype: DType) -> Array:
    """Where a real rounds beyond the greatest finite value of a float type."""
    spacing = ulp(real, dtype)
    return np.abs(np.rint(real / spacing) * spacing) > limits(dtype)[1]
