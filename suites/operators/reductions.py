"""The Reduce operators, ArgMax and ArgMin."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, Call, Draw, Op, call, constant, grid
from onnx_conformance.spec.types import Array

Shape = tuple[int, ...]
Terms = Callable[[Draw, Shape], Array]

LAYOUTS = {"inner": ((3, 1031), [1]), "outer": ((257, 35), [0]), "middle": ((2, 131, 17), [1])}
SHAPES = {
    "scalar": ((), None),
    "rank6": ((2, 1, 2, 3, 2, 2), [0, 1, 3, 5]),
    "no-rows": ((0, 3), [1]),
    "size-one": ((3, 1, 2), [1]),
}


def reduce(draw: Draw, x: Array, axes: list[int] | None, const: bool = True, **attributes: Any) -> Call:
    return call(x, axes=axes if draw.has("axes") else constant(axes, const), **attributes)


def mostly_positive(draw: Draw, shape: Shape) -> Array:
    """Of both signs, with sums that stand clear of their rounding."""
    return draw.uniform(shape, -1, 3) if draw.is_float else draw.uniform(shape, -3, 9)


def positive(draw: Draw, shape: Shape) -> Array:
    return draw.uniform(shape, 2, 5) if draw.is_float else draw.uniform(shape, 3, 999)


def factors(draw: Draw, shape: Shape) -> Array:
    return draw.nonzero(shape, 0.6, 1.5) if draw.is_float else draw.nonzero(shape, 1, 2)


def unequal(draw: Draw, shape: Shape) -> Array:
    return draw.array(draw.rng.random(shape) < 0.5) if draw.type == "bool" else draw.distinct(shape)


def bits(draw: Draw, shape: Shape) -> Array:
    """So that every partial sum is exact."""
    return draw.integers(shape, 0, 1)


def averaged(draw: Draw, shape: Shape) -> Array:
    """A mean of integers may be rounded either way, so it must be many units large."""
    return mostly_positive(draw, shape) if draw.is_float else draw.uniform(shape, -30, 120)


def many_averaged(draw: Draw, shape: Shape) -> Array:
    """Each term may be divided first, and float16 loses much of a sum of hundreds of those. Zeros lose nothing."""
    if draw.type == "float16":
        return draw.array(draw.rng.random(shape) < 1 / 24)
    return bits(draw, shape) if draw.is_float else averaged(draw, shape)


def many_logged(draw: Draw, shape: Shape) -> Array:
    return bits(draw, shape) if draw.is_float else positive(draw, shape)


def exponents(draw: Draw, shape: Shape) -> Array:
    """An integer result may be rounded either way, so it must be many units large."""
    return mostly_positive(draw, shape) if draw.is_float else draw.uniform(shape, 8, 16)


def many_exponents(draw: Draw, shape: Shape) -> Array:
    return bits(draw, shape) if draw.is_float else draw.uniform(shape, 8, 9)


def signs(draw: Draw, shape: Shape) -> Array:
    """With so few twos that no partial product overflows."""
    return draw.array(draw.rng.choice([-1, 1, 2], shape, p=[0.498, 0.498, 0.004]))


def wide(draw: Draw, shape: Shape) -> Array:
    return draw.wide(shape)


def reduction(name: str, terms: Terms = mostly_positive, many: Terms = bits) -> Op:
    op = Op(name)

    @op.cases(grid(along={"middle": [1], "last": [2], "first": [0], "all": None}))
    def basic(draw: Draw, along: list[int] | None) -> Call:
        """The elements along `axes`, or without it all of them, are reduced to one."""
        return reduce(draw, terms(draw, (2, 3, 4)), along)

    @op.cases(
        grid(along=[[3, 0], [-1, -3], None], keepdims=[0, 1], const=[True, False]).where(
            lambda along, const, version: (
                (version >= 11 or min(along or [0]) >= 0)
                and (const or (along is not None and version >= axes_input))
            )
        ),
        types=LEAD,
    )
    def axes(draw: Draw, along: list[int] | None, keepdims: int, const: bool) -> Call:
        """Axes may be negative, unsorted and apart. Without `keepdims` they leave the shape."""
        return reduce(draw, terms(draw, (2, 3, 2, 4)), along, const, keepdims=keepdims)

    axes_input = 13 if name == "ReduceSum" else 18

    @op.cases(
        grid(noop_with_empty_axes=[1, 0], along=[[], None, [1]], keepdims=[1, 0]),
        since=axes_input,
        types={"float32", "int32"},
    )
    def empty_axes(draw: Draw, along: list[int] | None, **attributes: Any) -> Call:
        """With no axes, `noop_with_empty_axes` skips the reduction but not the steps before and after it."""
        return reduce(draw, terms(draw, (3, 4)), along, **attributes)

    @op.cases(grid(shape=SHAPES, keep=[1, 0]), types=LEAD)
    def shapes(draw: Draw, shape: tuple[Shape, list[int] | None], keep: int) -> Call:
        """A tensor of any rank is reduced, and so is an axis of one element."""
        return reduce(draw, terms(draw, shape[0]), shape[1], keepdims=keep)

    has_no_answer = name == "ReduceMean"

    @op.cases(types=LEAD if has_no_answer else FLOATS if "Log" in name else None)
    def empty_set(draw: Draw) -> Call:
        """A reduction of no elements gives the value that the text names."""
        return reduce(draw, terms(draw, (2, 0, 3)), [1])

    @op.cases(grid(layout=LAYOUTS), types={"float32", "float16", "int32"})
    def long(draw: Draw, layout: tuple[Shape, list[int]]) -> Call:
        """Every element of a long axis counts, wherever that axis lies."""
        return reduce(draw, many(draw, layout[0]), layout[1])

    @op.cases(grid(value=["inf", "nan"]), types=FLOATS)
    def nonfinite(draw: Draw, value: str) -> Call:
        """Infinities and NaN go through the formula, and do not touch other rows."""
        odd = float(value)
        rows = [[2, odd, 3], [odd, 2, 3], [2, 3, -odd], [odd] * 3, [-odd] * 3, [2.0, 3.0, 4.0]]
        return reduce(draw, draw.array(rows), [1])

    @op.cases(
        grid(value=["-inf", "inf", "nan"], fill=["all", "one"], along={"all": None, "first": [0]}),
        types={"float32"},
    )
    def nonfinite_layouts(draw: Draw, value: str, fill: str, along: list[int] | None) -> Call:
        """Infinities and NaN mean the same in a reduction of everything, or of an outer axis, as in a row."""
        x = positive(draw, (5, 7))
        x[(2, 3) if fill == "one" else ...] = float(value)
        return reduce(draw, x, along)

    return op


def wide_sums(op: Op, rows: Callable[[int], list[list[int]]]) -> None:
    @op.cases(types=INTEGERS, name="wide")
    def wide_results(draw: Draw) -> Call:
        """Integers keep every bit, up to the limits of their type."""
        return reduce(draw, draw.array(rows(draw.greatest)), [1])


for name in ("ReduceSum", "ReduceL1"):
    wide_sums(reduction(name), lambda top: [[top - 7, 3, 2], [top // 3, top // 3, 1]])
reduce_mean = reduction("ReduceMean", averaged, many_averaged)
wide_sums(reduce_mean, lambda top: [[top // 2 - 4, top // 2 - 2], [top - 2, 1]])
wide_sums(reduction("ReduceProd", factors, signs), lambda top: [[top // 15, 3, 5], [1, top - 1, 1]])
wide_sums(reduction("ReduceSumSquare"), lambda top: [[2 ** (top.bit_length() // 2 - 1) + 1, 2]])
reduction("ReduceL2")
reduction("ReduceLogSum", positive, many_logged)
log_sum_exp = reduction("ReduceLogSumExp", exponents, many_exponents)


@log_sum_exp.cases(types=FLOATS)
def offset(draw: Draw) -> Call:
    """The result is finite even where the exponentials would overflow or vanish in float32."""
    return reduce(draw, draw.array(np.array([[120], [-120]]) + draw.rng.integers(-1, 2, (2, 7))), [1])


for name in ("ReduceMax", "ReduceMin"):

    @reduction(name, unequal, wide).cases(types=FLOATS | INTEGERS)
    def extremes(draw: Draw) -> Call:
        """Neighbours at the ends of the type are told apart."""
        return reduce(draw, neighbours(draw), [1])


def neighbours(draw: Draw) -> Array:
    """Rows of two awkward values that are next to each other in size, in both orders."""
    values = draw.extremes(nan=False, subnormal=False)
    values = np.unique(values.astype(np.float64) if draw.is_float else values)
    rows = np.stack([values[:-1], values[1:]], axis=1)
    return draw.array(np.concatenate([rows, rows[:, ::-1]]))


for name in ("ArgMax", "ArgMin"):
    arg = Op(name)

    @arg.cases(
        grid(axis=[1, None, 2, -1, -3], keepdims=[None]) + grid(axis=[0, 2], keepdims=[0, 1]),
        name="axes",
        since=11,
    )
    def arg_axes(draw: Draw, axis: int | None, keepdims: int | None) -> Call:
        """The result is the position of the extreme along `axis`, by default the first."""
        return call(draw.distinct((3, 4, 5)), axis=axis, keepdims=keepdims)

    arg.cases(grid(axis=[1, None, 2], keepdims=[None, 0]), name="axes", until=10)(arg_axes)

    @arg.cases(grid(select_last_index=[None, 0, 1], along=[1, 0]), since=12)
    def ties(draw: Draw, select_last_index: int | None, along: int) -> Call:
        """The first of equal extremes is selected, or with `select_last_index` the last."""
        return call(draw.integers((19, 35), 0, 2), axis=along, select_last_index=select_last_index)

    @arg.cases(name="extremes")
    def arg_extremes(draw: Draw) -> Call:
        """Neighbours at the ends of the type are told apart."""
        return call(neighbours(draw), axis=1)

    @arg.cases(
        grid(shape={"vector": (5,), "size-one": (3, 1), "long": (3, 1031), "no-rows": (0, 3)}).where(
            lambda shape, version: version != 11 or 0 not in shape
        ),
        types=LEAD,
        name="shapes",
    )
    def arg_shapes(draw: Draw, shape: Shape) -> Call:
        """An axis of any length is searched, and that of a vector leaves a scalar."""
        return call(draw.distinct(shape), axis=len(shape) - 1, keepdims=0)

    @arg.cases(types=LEAD)
    def nan(draw: Draw) -> Call:
        """An element may be NaN."""
        return call(draw.array([[1, np.nan, 3], [np.nan, 2, 1], [1, 2, np.nan]]), axis=1)
