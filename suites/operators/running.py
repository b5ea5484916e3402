"""Operators that run along one axis: the cumulative ones, and TopK."""

from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

from .reductions import Terms, bits, factors, mostly_positive, neighbours, signs

Shape = tuple[int, ...]

SHAPES = {
    "vector": (5,),
    "size-one": (1, 3),
    "empty-axis": (0, 3),
    "empty-slices": (3, 0),
    "rank5": (3, 1, 2, 2, 2),
}


def cumulative(name: str, terms: Terms, many: Terms, widest: tuple[int, int, int]) -> None:
    op = Op(name)

    @op.cases(grid(exclusive=[None, 1], reverse=[None, 1]) + grid(exclusive=[0], reverse=[0]))
    def directions(draw: Draw, **attributes: Any) -> Call:
        """A result covers the elements up to its own, or with `reverse` from it; `exclusive` omits it."""
        return call(terms(draw, (2, 5, 3)), constant(1), **attributes)

    @op.cases(grid(index=Types("T2"), along=[0, 2, -1, -3], const=[False, True]), types=LEAD)
    def axes(draw: Draw, index: DType, along: int, const: bool) -> Call:
        """The axis is a scalar of either index type, and counts from the back if it is negative."""
        return call(terms(draw, (2, 3, 4)), constant(np.array(along, index), const))

    @op.cases(grid(shape=SHAPES, flags=[0, 1]), types=LEAD)
    def shapes(draw: Draw, shape: Shape, flags: int) -> Call:
        """The output has the shape of the input, whatever its rank and size."""
        return call(terms(draw, shape), constant(0), exclusive=flags, reverse=flags)

    @op.cases(types={"float32", "float16", "int32"})
    def long(draw: Draw) -> Call:
        """Every element of a long axis counts."""
        return call(many(draw, (3, 1031)), constant(1))

    @op.cases(types=INTEGERS)
    def wide(draw: Draw) -> Call:
        """Integers keep every bit, up to the limits of their type."""
        return call(draw.array([draw.greatest // widest[0] - 9, *widest[1:]]), constant(0))

    @op.cases(grid(flags=[0, 1]), types=FLOATS)
    def nonfinite(draw: Draw, flags: int) -> Call:
        """An infinity, a NaN or a zero affects only the results that cover it."""
        x = draw.array([[2, np.inf, 3, 1], [2, 3, np.nan, 1], [2, 0.0, 3, 4], [1, np.inf, -np.inf, 2]])
        return call(x, constant(1), exclusive=flags, reverse=flags)


cumulative("CumSum", mostly_positive, bits, (1, 3, 5))
cumulative("CumProd", factors, signs, (15, 3, 5))

log_cum = Op("LogCumSumExp")


@log_cum.cases(grid(axis=[1, None, 0, 2, -1, -3]))
def axes(draw: Draw, axis: int | None) -> Call:
    """Each result is the log-sum-exp of the elements up to its own along `axis`, by default the first."""
    return call(draw.tensor((3, 4, 5)), axis=axis)


@log_cum.cases(grid(shape=SHAPES), types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input, whatever its rank and size."""
    return call(draw.tensor(shape))


@log_cum.cases()
def stable(draw: Draw) -> Call:
    """No prefix overflows or vanishes, however far it lies below a later element."""
    return call(draw.array([[-1000, -1000, 0, 1, 1000, 1000], [1000, 1000, 0, -1000, 996, 2]]), axis=1)


@log_cum.cases()
def long(draw: Draw) -> Call:
    """The prefixes accumulate in float32 or better, so small terms still count at the end of a long axis."""
    return call(draw.uniform((2, 1031), 0, 1), axis=1)


@log_cum.cases()
def nonfinite(draw: Draw) -> Call:
    """A prefix with NaN gives NaN, or else one with +inf gives +inf, and -inf adds nothing."""
    inf = np.inf
    return call(draw.array([[-inf, -inf, 1, -inf], [1, inf, inf, -inf], [1, inf, np.nan, 2]]), axis=1)


top_k = Op("TopK")


def top(draw: Draw, x: Array, k: int, const: bool = True, **attributes: Any) -> Call:
    count = {"k": k} if draw.has("k") else {"K": constant([k], const)}
    return call(x, outputs=2, **count, **attributes)


@top_k.cases(
    grid(axis=[None, 0, 1, -1, -3]).where(lambda axis, version: version >= 11 or (axis or 0) >= -1),
    name="axes",
)
def top_axes(draw: Draw, axis: int | None) -> Call:
    """The k greatest elements along `axis`, by default the last, come in falling order with their indices."""
    return top(draw, draw.distinct((3, 4, 5)), 2, axis=axis)


@top_k.cases(
    grid(count=[1, 3, 40, 131], largest=[None, 0, 1]).where(
        lambda largest, version: version >= 11 or largest is None
    ),
    types={"float32", "float16", "int64", "uint8"},
)
def ties(draw: Draw, count: int, largest: int | None) -> Call:
    """Of equal elements the one with the lower index comes first, among the largest or the smallest."""
    return top(draw, draw.integers((3, 131), 0, 9), count, largest=largest)


@top_k.cases(grid(largest=[1, 0]), since=11)
def extremes(draw: Draw, largest: int) -> Call:
    """Neighbours at the ends of the type are told apart."""
    return top(draw, neighbours(draw), 2, largest=largest)


@top_k.cases(grid(sorted=[1, 0], count=[1, 4]), since=11, types=LEAD)
def order(draw: Draw, count: int, **attributes: Any) -> Call:
    """The same elements are selected whether or not they are to be sorted."""
    return top(draw, draw.distinct((3, 17)), count, **attributes)


@top_k.cases(
    grid(shape={"vector": (5,), "long": (2, 5003), "no-rows": (0, 5)}, const=[True, False]).where(
        lambda const, version: const or version >= 10
    ),
    types=LEAD,
    name="shapes",
)
def top_shapes(draw: Draw, shape: Shape, const: bool) -> Call:
    """Rows of any length and number are searched, whether k is fed or constant."""
    return top(draw, draw.distinct(shape), 5, const)


@top_k.cases(types=LEAD)
def nan(draw: Draw) -> Call:
    """An element may be NaN."""
    return top(draw, draw.array([[1, np.nan, 3, 2], [np.nan, 2, 1, 0]]), 2)
