"""Operators that put a border or zeros around what they keep."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, WIDTHS, Call, Draw, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

from ..copying import Data, Shape, copying

MODES = ["constant", "reflect", "edge", "wrap"]


def padded(draw: Draw, x: Array, pads: Any, value: Array | None = None, **rest: Any) -> Call:
    """A Pad in the spelling of the case's version."""
    named = {"paddings" if draw.version == 1 else "pads": pads} | rest
    if value is not None:
        named |= {"value": float(value)} if draw.version < 11 else {"constant_value": value}
    return call(x, **named)


def has_mode(version: int, mode: str | None) -> bool:
    return version >= 19 or mode != "wrap"


# Opset 1 describes two orders of its paddings. For a matrix they agree when the middle two are equal.
@copying("Pad")
def pad(draw: Draw, data: Data) -> Call:
    """The constant fills as many positions before and after each axis as the pads say."""
    value = draw.wide(()) if draw.version >= 11 else draw.array(1.5)
    return padded(draw, data((3, 5)), [1, 2, 2, 0], value)


@pad.cases(grid(mode=[None, *MODES]).where(has_mode), types=WIDTHS | {"bool", "float8e4m3fn"})
def modes(draw: Draw, mode: str | None) -> Call:
    """The border is zero, a mirror image that leaves out the edge, the edge itself, or the other side."""
    return padded(draw, draw.wide((3, 4)), [1, 2, 2, 3], mode=mode)


PADDINGS = {
    "image": ((2, 2, 3, 4), [0, 0, 1, 2, 0, 0, 2, 1]),
    "outer": ((3, 2, 2), [2, 0, 0, 1, 0, 0]),
    "rank6": ((2, 1, 2, 1, 2, 2), [1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1]),
    "none": ((2, 3), [0, 0, 0, 0]),
    "removed": ((4, 5), [-1, 0, -1, -2]),
    "removed-and-added": ((3, 6), [-1, 2, 0, -1]),
    "wider-than-axis": ((2, 3), [0, 7, 3, 4]),
    "one-element": ((1, 1), [1, 2, 2, 1]),
    "empty-across": ((0, 3), [0, 1, 0, 2]),
}


@pad.cases(
    grid(layout=PADDINGS, mode=MODES, const=[False, True]).where(
        lambda version, mode, const: has_mode(version, mode) and (version >= 11 or not const)
    ),
    since=2,
    types=LEAD,
)
def amounts(draw: Draw, layout: tuple[Shape, list[int]], mode: str, const: bool) -> Call:
    """The pads list every axis's beginning and then every end. They may exceed the axis, and negative ones remove."""
    return padded(draw, draw.wide(layout[0]), constant(layout[1], const), mode=mode)


@pad.cases(
    grid(
        layout={
            "empty": ((0, 2), [1, 0, 2, 1]),
            "all-removed": ((3, 2), [-1, 1, -2, 0]),
            "more-removed": ((3,), [-4, 3]),
            "scalar": ((), []),
        }
    ),
    since=2,
    types=LEAD,
)
def degenerate(draw: Draw, layout: tuple[Shape, list[int]]) -> Call:
    """An empty axis can be padded with a constant, and an axis can be removed whole."""
    return padded(draw, draw.wide(layout[0]), layout[1], draw.array(-2.5))


@pad.cases(grid(value=["-inf", "nan", "-0.0"]), types=LEAD)
def fill(draw: Draw, value: str) -> Call:
    """The constant is copied whatever it is."""
    return padded(draw, draw.wide((3,)), [1, 2], draw.array(float(value)))


@pad.cases(types=LEAD)
def unused_constant(draw: Draw) -> Call:
    """The constant has no effect in the other modes."""
    return padded(draw, draw.wide((3,)), [1, 2], draw.array(7), mode="edge")


@pad.cases(until=1, types=LEAD)
def order_of_paddings(draw: Draw) -> Call:
    """The paddings may be in the order that the attribute describes, or in that of the example."""
    return padded(draw, draw.wide((3, 2)), [0, 0, 2, 0])


@pad.cases(since=19, types=LEAD)
def removed_then_wrapped(draw: Draw) -> Call:
    """Elements are removed first, and the other end wraps around to what is left."""
    return padded(draw, draw.wide((5,)), [2, -1], mode="wrap")


# The checker cannot read constant axes of int32.
@pad.cases(
    grid(index=Types("Tind"), axes=[[2, 0], [-1, 1]], const=[False, True]).where(
        lambda index, const: index == np.int64 or not const
    ),
    since=18,
    types=LEAD,
)
def some_axes(draw: Draw, index: DType, axes: list[int], const: bool) -> Call:
    """The pads apply to `axes`, in their order."""
    return padded(
        draw, draw.wide((2, 3, 4)), constant([1, 0, 2, 3], const), axes=constant(np.array(axes, index), const)
    )


@copying("CenterCropPad")
def center_crop_pad(draw: Draw, data: Data) -> Call:
    """Each axis is cropped to its middle, or padded with zeros on both sides."""
    return call(data((7, 3)), shape=[5, 5])


@center_crop_pad.cases(
    grid(
        shape={"odd-crop": [2, 3], "odd-pad": [8, 5], "same": [5, 4], "empty": [0, 4]},
        index=Types("Tind"),
        const=[False, True],
    ),
    types=LEAD,
)
def odd(draw: Draw, shape: list[int], index: DType, const: bool) -> Call:
    """Of an odd difference, the extra element is cropped or padded at the end."""
    return call(draw.wide((5, 4)), constant(np.array(shape, index), const))


@center_crop_pad.cases(grid(axes=[[1, 2, 0], [2, 0], [-1, -2], [1]]), types=WIDTHS, name="axes")
def centered_axes(draw: Draw, axes: list[int]) -> Call:
    """`shape` applies to `axes`, in their order, and the other axes stay."""
    return call(draw.wide((3, 4, 5)), shape=[2, 6, 4][: len(axes)], axes=axes)


@copying("Trilu")
def trilu(draw: Draw, data: Data) -> Call:
    """By default the elements on and above the main diagonal are kept, and the others become zero."""
    return call(data((2, 4, 5)))


@trilu.cases(
    grid(
        upper=[0, 1],
        k=[None, 0, 1, -2, 6, -6, 2**63 - 1, -(2**63)],
        shape={"wide": (3, 5), "tall": (2, 5, 3)},
        const=[False, True],
    ).where(lambda k, const: k is not None or not const),
    types=LEAD,
)
def diagonal(draw: Draw, upper: int, k: int | None, shape: Shape, const: bool) -> Call:
    """Element [i, j] is kept if j - i is at least `k`, or without `upper` at most `k`."""
    return call(draw.wide(shape), k=constant(k, const), upper=upper)


@trilu.cases(
    grid(shape={"row": (1, 4), "column": (4, 1), "empty": (2, 0, 3), "rank5": (2, 1, 2, 3, 3)}, upper=[0, 1]),
    types=WIDTHS,
)
def shapes(draw: Draw, shape: Shape, upper: int) -> Call:
    """The last two axes hold the matrices, whatever their size."""
    return call(draw.wide(shape), upper=upper)
