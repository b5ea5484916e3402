"""Elementwise operators of one tensor. Each line at the end inherits the scenarios of `unary`."""

from typing import Any

import numpy as np

from onnx_conformance.cases import (
    FLOATS,
    INTEGERS,
    LEAD,
    SIGNED,
    WIDTHS,
    Call,
    Draw,
    Grid,
    Op,
    call,
    constant,
    grid,
)
from onnx_conformance.spec.types import epsilon, smallest_normal

from ..shapes import LARGE, LENGTHS, SHAPES


def unary(
    name: str,
    *,
    domain: tuple[float, float] = (-4, 4),
    attributes: Grid | None = None,
    is_exact: bool = False,
) -> Op:
    """`is_exact` marks an operator that does not round, and so has no leave to flush a subnormal."""
    op = Op(name)

    @op.cases()
    def basic(draw: Draw) -> Call:
        """The function is applied to each element, across its domain."""
        return call(draw.uniform((3, 23), *domain))

    if attributes:

        @op.cases(attributes)
        def attribute(draw: Draw, **values: Any) -> Call:
            """Each attribute takes the part that the formula gives it, and has its default when omitted."""
            return call(draw.uniform((3, 23), *domain), **values)

    @op.cases(grid(shape=SHAPES | {str(n): (n,) for n in LENGTHS}), types=WIDTHS)
    def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
        """The output has the shape of the input, whatever its rank and size."""
        x = draw.uniform(shape, max(domain[0], 0.75), domain[1])
        if x.size == 1 and draw.is_float:
            x[...] = 0.8 * domain[1]  # A lone element must not fall beside a zero of the function.
        return call(x)

    @op.cases(types=LEAD)
    def large(draw: Draw) -> Call:
        """Every element of a large tensor is computed."""
        return call(draw.uniform(LARGE, *domain))

    @op.cases(types=FLOATS | INTEGERS)
    def limits(draw: Draw) -> Call:
        """Zeros and the finite limits of the type are arguments like any other."""
        x = draw.extremes(nan=False, infinite=False, subnormal=is_exact)
        if draw.is_float:
            # Without an ordinary argument, some functions would give only zeros, infinities and NaN.
            return call(np.append(x, draw.array(0.75)))
        return call(x[1:] if draw.least < 0 else x)  # The least has no opposite.

    @op.cases(grid(value=["nan", "inf", "-inf"]), types={"float16", "bfloat16", "float32", "float64"})
    def nonfinite(draw: Draw, value: str) -> Call:
        """NaN and the infinities give what IEEE 754 and the formula give, and leave their neighbours alone."""
        x = draw.uniform((19,), *domain)
        x[[1, 18]] = float(value)
        return call(x)

    if not is_exact:

        @op.cases(types=FLOATS)
        def magnitudes(draw: Draw) -> Call:
            """The function stays accurate for small and large arguments, and is NaN outside its domain."""
            powers = np.array([-27, -20, -13, -10, -7, -4, -2, 2, 3, 4, 5, 6, 7, 9])
            sizes = np.ldexp(1 + draw.rng.random(powers.size), powers)
            x = draw.array(np.concatenate([sizes, -sizes]))
            return call(x[np.abs(x.astype(np.float64)) >= smallest_normal(draw.dtype)])

    return op


unary("Sqrt", domain=(0, 100))
unary("Reciprocal", domain=(0.01, 100))
unary("Exp", domain=(-8, 8))
unary("Expm1")
unary("Log", domain=(0.01, 100))
unary("Log1p", domain=(-0.9, 9))
unary("Erf", domain=(-3, 3))
unary("Sin", domain=(-7, 7))
unary("Cos", domain=(-7, 7))
unary("Tan", domain=(-1.3, 1.3))
unary("Asin", domain=(-1, 1))
unary("Acos", domain=(-1, 0.95))
unary("Atan", domain=(-9, 9))
unary("Sinh")
unary("Cosh")
unary("Tanh")
unary("Asinh", domain=(-3, 9))
unary("Acosh", domain=(1.1, 20))
unary("Atanh", domain=(-0.95, 0.95))
unary("Sigmoid", domain=(-8, 8))
unary("Softplus")
unary("Softsign")
unary("Mish")
unary("HardSwish", domain=(-5, 5))
unary("Relu", is_exact=True)
unary("Sign", is_exact=True)
unary("Not", domain=(0, 1), is_exact=True)
unary("BitwiseNot", domain=(-100, 100), is_exact=True)
unary("Elu", attributes=grid(alpha=[2.5, 1.0, -0.5]))
unary("Celu", attributes=grid(alpha=[2.5, 1.0, 0.25, -2.0]))
unary("Selu", attributes=grid(alpha=[2.5, None], gamma=[0.75, -2.0]) + grid(alpha=[0.5], gamma=[None]))
unary("LeakyRelu", attributes=grid(alpha=[0.3, 0.0, 2.5, -0.5]))
unary("ThresholdedRelu", attributes=grid(alpha=[2.5, 0.0, -1.5]), is_exact=True)
unary(
    "HardSigmoid", attributes=grid(alpha=[0.5, -0.25], beta=[0.25, None]) + grid(alpha=[None], beta=[-0.125])
)
unary("Swish", attributes=grid(alpha=[1.75, 1.0, 0.0, -0.5]))
unary("Gelu", attributes=grid(approximate=["tanh", "none"]))
unary(
    "Shrink",
    domain=(-9, 9),
    attributes=grid(lambd=[3.0, None], bias=[1.0, 1.5]) + grid(lambd=[2.5], bias=[None]),
)

for signed in (unary("Abs", is_exact=True), unary("Neg", is_exact=True)):

    @signed.cases(types=SIGNED & INTEGERS)
    def overflow(draw: Draw) -> Call:
        """The least integer of a type has no opposite in it."""
        return call(draw.array([draw.least, 1]))


for rounding in (unary(name, is_exact=True) for name in ("Ceil", "Floor", "Round")):

    @rounding.cases()
    def halves(draw: Draw) -> Call:
        """Halves, their nearest neighbours and the last fractions of the type are rounded as the text says."""
        eps = epsilon(draw.dtype)
        sizes = [
            0.5,
            1.5,
            2.5,
            3.5,
            0.5 - eps / 4,
            0.5 + eps / 2,
            1 - eps / 2,
            1 / eps - 0.5,
            1 / eps - 1.5,
            1 / eps + 1,
        ]
        return call(draw.array([*sizes, *(-size for size in sizes)]))


def predicate(name: str, attributes: Grid) -> None:
    op = Op(name)

    @op.cases(attributes)
    def extremes(draw: Draw, **values: Any) -> Call:
        """Exactly the special values that are asked for are found, and no finite one."""
        return call(np.tile(draw.extremes(), 3), **values)

    @op.cases(grid(shape=SHAPES), types=LEAD)
    def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
        """The output has the shape of the input, whatever its rank and size."""
        return call(draw.array(np.full(shape, np.nan if name == "IsNaN" else np.inf)))


predicate("IsNaN", grid())
predicate("IsInf", grid(detect_negative=[None, 0, 1], detect_positive=[None, 0, 1]))

clip = Op("Clip")


def limit(draw: Draw, value: float | None, is_constant: bool = False) -> object:
    return value if value is None or draw.has("min") else constant(draw.array(value), is_constant)


@clip.cases(
    grid(low=[2, None], high=[5, None], const=[False, True]).where(
        lambda version, const, low, high: not const or (version >= 11 and bool(low or high))
    )
)
def between(draw: Draw, low: int | None, high: int | None, const: bool) -> Call:
    """Elements beyond a limit are replaced by it, and an absent limit changes nothing."""
    return call(draw.uniform((3, 23), -9, 9), min=limit(draw, low, const), max=limit(draw, high, const))


@clip.cases(grid(limits={"equal": (3, 3), "crossed": (5, 2), "relu6": (0, 6)}))
def narrow(draw: Draw, limits: tuple[int, int]) -> Call:
    """The result is Min(max, Max(input, min)), so the maximum wins where the limits cross."""
    return call(draw.uniform((19,), -9, 9), min=limit(draw, limits[0]), max=limit(draw, limits[1]))


@clip.cases(grid(side=["min", "max"]), since=11)
def wide(draw: Draw, side: str) -> Call:
    """Values and limits from the whole range of the type are compared exactly."""
    x = np.tile(draw.extremes(nan=False, infinite=False), 2)
    return call(x, min=draw.array(1)) if side == "min" else call(x, max=draw.array(draw.greatest // 3))


@clip.cases(grid(value=["inf", "nan"], high=[5, None]), types=FLOATS)
def nonfinite(draw: Draw, value: str, high: int | None) -> Call:
    """The infinities are clipped like any other value."""
    return call(draw.array([float(value), -float(value), 3]), min=limit(draw, 2), max=limit(draw, high))


@clip.cases(grid(shape=SHAPES), types=WIDTHS)
def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
    """The output has the shape of the input, whatever its rank and size."""
    return call(draw.uniform(shape, 0, 9), min=limit(draw, 2), max=limit(draw, 5))
