"""Cast from every type to every other, with the values at which conversions go wrong."""

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, Call, Draw, Op, Types, grid
from onnx_conformance.spec.types import DType, is_native, limits, round_to, smallest_normal, ulp

from ..casting import cast_call, common

ROUNDED = FLOATS - {"float8e8m0"}
cast = Op("Cast")


def worth_it(version: int, dtype: DType, to: DType) -> bool:
    """Opsets 1 and 6 differ only in how `to` is spelled, and 23 and 25 only add types that 24 and 28 have too."""
    return version not in (1, 23, 25) and dtype != to


@cast.cases(grid(to=Types("T2")).where(lambda version: version in (13, 21, 28)))
def pair(draw: Draw, to: DType) -> Call:
    """A number that both types hold keeps its value."""
    return cast_call(draw, common(draw, to), to)


@cast.cases(
    grid(to=Types("T2", ROUNDED)).where(
        lambda version, dtype, to: worth_it(version, dtype, to) and dtype.itemsize >= max(to.itemsize, 2)
    ),
    types=FLOATS | INTEGERS,
)
def rounding(draw: Draw, to: DType) -> Call:
    """A number is rounded to the nearest value of a float type, and a tie to the even one."""
    top = min(draw.greatest, limits(to)[1]) / 2
    size = np.ldexp(
        1 + draw.rng.random(12), draw.rng.integers(-2 if draw.is_float else 0, min(np.frexp(top)[1], 62), 12)
    )
    held = round_to(np.minimum(size, top), to).astype(np.float64)
    sizes = np.concatenate([held + ulp(held, to) * part for part in (0.5, 0.25, 0.75)])
    real = np.concatenate([sizes, -sizes]) if draw.least < 0 else sizes
    return cast_call(draw, draw.array(real if draw.is_float else real.astype(np.int64)), to)


@cast.cases(
    grid(to=Types("T2", ROUNDED - {"float4e2m1", "float6e2m3", "float6e3m2"})).where(worth_it),
    since=13,
    types=FLOATS | INTEGERS,
)
def extremes(draw: Draw, to: DType) -> Call:
    """NaN stays NaN, and what is out of range becomes infinite, or the limit of a float8 type."""
    return cast_call(draw, draw.extremes(subnormal=False), to)


@cast.cases(
    grid(to=Types("T2", ROUNDED)).where(
        lambda version, dtype, to: (
            worth_it(version, dtype, to) and smallest_normal(to) > smallest_normal(dtype)
        )
    ),
    types={"float32", "float64"},
)
def subnormal(draw: Draw, to: DType) -> Call:
    """A number below the normal range of the target is rounded to its subnormals."""
    step = float(ulp(0.0, to))
    return cast_call(draw, draw.array(np.array([0.25, 0.5, 0.75, 1, 1.5, -1, -2.5, 1 / step]) * step), to)


@cast.cases(grid(to=Types("T2", INTEGERS)).where(worth_it), since=9, types=INTEGERS)
def wrapping(draw: Draw, to: DType) -> Call:
    """An integer keeps the low bits that fit, read in two's complement."""
    return cast_call(draw, np.concatenate([draw.extremes(), draw.wide((5,))]), to)


@cast.cases(
    grid(to=Types("T2", INTEGERS)).where(
        lambda version, dtype, to: worth_it(version, dtype, to) and is_native(to)
    ),
    types=FLOATS,
)
def truncation(draw: Draw, to: DType) -> Call:
    """A float that is in range loses its fraction, and no more."""
    least, greatest = limits(to)
    wanted = np.array([0.5, 1.5, 2.5, 2.75, 3.5, -0.75, -1.5, -2.75, 0.75 * greatest, 0.75 * least])
    x = draw.array(wanted[(wanted >= draw.least) & (wanted <= draw.greatest)])
    return cast_call(draw, x[x.astype(np.float64) >= least], to)


@cast.cases(grid(to=Types("T2", {"int32", "uint8", "int4", "float4e2m1"})), since=13, types={"float32"})
def out_of_range(draw: Draw, to: DType) -> Call:
    """A float may be too large for a type that has no infinity."""
    return cast_call(draw, draw.array([300, -300, 1e20, np.inf, -np.inf, np.nan]), to)


@cast.cases(grid(to=Types("T2", {"float4e2m1"})), since=23, types={"float32", "float16"})
def float4_limits(draw: Draw, to: DType) -> Call:
    """What is too large for float4e2m1, infinity included, becomes its limit of 6."""
    return cast_call(draw, draw.array([-8, 9, 300, -300, np.inf, -np.inf, 1.5]), to)


@cast.cases(grid(to=Types("T2", {"bool"})).where(worth_it), since=13, types=FLOATS | INTEGERS)
def truth(draw: Draw, to: DType) -> Call:
    """Only zero is false: not a fraction, not NaN, and not an integer whose low bits are zero."""
    powers = [2**bits for bits in (8, 16, 32) if 2**bits <= draw.greatest]
    return cast_call(draw, np.concatenate([draw.extremes(subnormal=False), draw.array(powers)]), to)


@cast.cases(grid(to=Types("T2", {"float32", "float64", "float16", "bfloat16"})), types={"string"})
def literals(draw: Draw, to: DType) -> Call:
    """Plain and scientific notation are read, and so are INF and NaN in either case."""
    texts = ["3.14", "1000", "1e-3", "1E4", "-0.1", "+INF", "INF", "-INF", "inf", "-Inf", "NaN", "nan"]
    return cast_call(draw, draw.array(texts), to)


@cast.cases(grid(to=Types("T2", INTEGERS)), types={"string"})
def integer_literals(draw: Draw, to: DType) -> Call:
    """An integer is read with every digit."""
    return cast_call(draw, draw.array([str(int(n)) for n in draw.of(to).extremes()]), to)


@cast.cases(grid(to=Types("T2", {"string"})), types=INTEGERS | {"float32", "float64"})
def spelling(draw: Draw, to: DType) -> Call:
    """An integer is written with every digit."""
    return cast_call(draw, draw.extremes(), to)
