"""Operators that cut, join or repeat tensors."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, WIDTHS, Call, Draw, Types, call, constant, grid
from onnx_conformance.spec.types import DType, limits

from ..copying import Data, Shape, copying, counts_back_since


@copying("Concat")
def concat(draw: Draw, data: Data) -> Call:
    """The inputs follow one another along `axis`."""
    return call(data((3, 2, 3)), data((3, 1, 3)), axis=1)


@concat.cases(
    grid(
        axis=[0, 1, 2, -1, -3],
        lengths={
            "three": (2, 1, 3),
            "one": (2,),
            "some-empty": (0, 2, 0, 1),
            "all-empty": (0, 0),
            "many": (1, 2) * 9,
        },
    ).where(counts_back_since(11)),
    types=WIDTHS,
)
def inputs(draw: Draw, axis: int, lengths: Shape) -> Call:
    """Any number of inputs from one up is taken, and an empty one adds nothing."""
    shapes = [[length if i == axis % 3 else n for i, n in enumerate((2, 3, 2))] for length in lengths]
    return call(*map(draw.wide, shapes), axis=axis)


@concat.cases(types=LEAD)
def empty_across(draw: Draw) -> Call:
    """The lengths add up even when another dimension is zero."""
    return call(draw.wide((0, 2)), draw.wide((0, 3)), axis=1)


@concat.cases(types=LEAD)
def repeated_and_constant(draw: Draw) -> Call:
    """One value may be joined twice, and beside an initializer."""
    return call("x", constant(draw.wide((2,))), "x", axis=0, outer={"x": draw.wide((3,))})


@concat.cases(until=3)
def default_axis(draw: Draw) -> Call:
    """In opset 1 the axis is 1 by default."""
    return call(draw.wide((2, 3)), draw.wide((2, 3)))


@copying("Split")
def split(draw: Draw, data: Data) -> Call:
    """The parts have the lengths in `split`."""
    return call(data((3, 5)), split=[2, 3], axis=1, outputs=2)


@split.cases(grid(axis=[None, 0, 1, 2, -1, -3]).where(counts_back_since(11)), types=WIDTHS)
def equal_parts(draw: Draw, axis: int | None) -> Call:
    """Without `split` the parts are equal. From opset 2 the axis is 0 by default."""
    return call(draw.wide((3, 6, 3)), axis=axis, num_outputs=3 if draw.version >= 18 else None, outputs=3)


@split.cases(
    grid(lengths=[[1, 4, 2], [7], [0, 3, 0, 4], [0, 0]], const=[False, True]).where(
        lambda lengths, const, version: (version >= 13 or not const) and (version >= 11 or all(lengths))
    ),
    types=LEAD,
    name="lengths",
)
def given_lengths(draw: Draw, lengths: list[int], const: bool) -> Call:
    """There may be one part or many, and from opset 11 a part may be empty."""
    return call(draw.wide((2, sum(lengths), 2)), split=constant(lengths, const), axis=1, outputs=len(lengths))


@split.cases(until=1)
def lengths_as_input(draw: Draw) -> Call:
    """In opset 1 the lengths may also be an input, which has the type of the data."""
    return call(draw.wide((5, 2)), draw.array([2, 3]), axis=0, outputs=2)


@split.cases(
    grid(size=[7, 10, 5], num_outputs=[4, 3, 1]) + grid(size=[4, 0], num_outputs=[3]), since=18, types=LEAD
)
def uneven(draw: Draw, size: int, num_outputs: int) -> Call:
    """If `num_outputs` does not divide the axis, the last part alone is smaller."""
    return call(draw.wide((2, size)), axis=1, num_outputs=num_outputs, outputs=num_outputs)


@copying("Slice")
def slice_of(draw: Draw, data: Data) -> Call:
    """Along each of `axes`, the elements from `starts` up to `ends` are kept."""
    return call(data((4, 3, 5)), starts=[1, 1], ends=[3, 4], axes=[0, 2])


LEAST, GREATEST = -(2**63), 2**63 - 1
FORWARD = {
    "negative": (-4, -1),
    "beyond": (-100, 100),
    "limits": (LEAST, GREATEST),
    "beyond-int32": (1, 2**32 + 2),
    "crossed": (4, 2),
    "after-the-end": (7, 9),
}
STEPPED = {
    "every-other": (1, 6, 2),
    "reversed": (-1, LEAST, -1),
    "back-by-three": (100, -100, -3),
    "back-to-zero": (5, 0, -2),
    "back-to-minus-one": (5, -1, -1),
    "back-from-before": (-100, -100, -1),
    "back-to-greatest": (3, GREATEST, -1),
    "greatest-step": (1, GREATEST, GREATEST),
    "least-step": (GREATEST, LEAST, LEAST),
}


@slice_of.cases(
    grid(span=FORWARD, const=[False, True]).where(lambda const, version: version >= 10 or not const),
    types=LEAD,
)
def clamped(draw: Draw, span: tuple[int, int], const: bool) -> Call:
    """A negative start or end counts back from the end. Both are then clamped to the axis."""
    start, end, axis = (constant([n], const) for n in (*span, 1))
    return call(draw.wide((2, 7)), starts=start, ends=end, axes=axis)


@slice_of.cases(grid(span=STEPPED, const=[False, True]), since=10, types=LEAD)
def stepped(draw: Draw, span: tuple[int, int, int], const: bool) -> Call:
    """Going backward, the start is clamped to [0, size - 1] and the end to [-1, size - 1]."""
    start, end, step, axis = (constant([n], const) for n in (*span, 1))
    return call(draw.wide((2, 7)), starts=start, ends=end, axes=axis, steps=step)


@slice_of.cases(grid(index=Types("Tind")), since=10, types=WIDTHS)
def index_type(draw: Draw, index: DType) -> Call:
    """The limits of the index type slice to the ends, and steps need no `axes`."""
    least, greatest = limits(index)
    starts, ends, steps = np.array([[1, -1, 0], [greatest, least, greatest], [2, -1, 3]], index)
    return call(draw.wide((4, 3, 7)), starts, ends, None, steps)


@slice_of.cases(grid(axis=[None, [2, 0], [-1, -3]]).where(counts_back_since(11)), types=WIDTHS)
def axes(draw: Draw, axis: list[int] | None) -> Call:
    """Axes come in any order. By default they are the first ones."""
    return call(draw.wide((4, 3, 5)), starts=[1, 0], ends=[4, 2], axes=axis)


@slice_of.cases(grid(step=[1, -1]), since=10, types=LEAD)
def empty(draw: Draw, step: int) -> Call:
    """An empty axis stays empty, while the others are sliced."""
    return call(draw.wide((0, 5)), starts=[0, 1], ends=[9 * step, 3], steps=[step, 1])


@copying("Expand")
def expand(draw: Draw, data: Data) -> Call:
    """The input is stretched along its dimensions of 1, and gains leading ones."""
    return call(data((3, 1, 5)), shape=[2, 3, 2, 5])


EXPANSIONS = {
    "inner": ((3, 1), [3, 17]),
    "both-ways": ((3, 1), [2, 1, 4]),
    "shorter": ((2, 3, 1), [4]),
    "scalar": ((), [2, 3]),
    "no-shape": ((2, 3), []),
    "to-empty": ((2, 1), [1, 0]),
    "from-empty": ((0, 1), [1, 3]),
    "rank6": ((2, 1, 2, 1, 2, 1), [1, 2, 1, 2, 1, 3]),
}


@expand.cases(grid(shapes=EXPANSIONS, const=[False, True]), types=WIDTHS)
def broadcast(draw: Draw, shapes: tuple[Shape, list[int]], const: bool) -> Call:
    """The input and `shape` broadcast against each other, so the output may be larger than `shape`."""
    return call(draw.wide(shapes[0]), shape=constant(shapes[1], const))


@copying("Tile")
def tile(draw: Draw, data: Data) -> Call:
    """Along each axis the whole input is repeated, not each element."""
    if draw.version < 6:  # One copy is the only number on which that version's text agrees with itself.
        return call(data((3, 5)), draw.array(1), draw.array(0))
    return call(data((3, 5)), repeats=[2, 3])


tile.cannot_reach(
    lambda cell: (cell.version, cell.parameter) == (1, "T1"), "no input or output has this type"
)


TILINGS = {
    "outer": ((2, 3), [3, 1]),
    "inner": ((2, 3), [1, 3]),
    "once": ((2, 3), [1, 1]),
    "batched": ((2, 1, 3), [2, 3, 1]),
    "never": ((2, 3), [0, 2]),
    "empty": ((2, 0), [2, 3]),
    "scalar": ((), []),
    "rank6": ((2, 1, 2, 1, 1, 2), [1, 2, 2, 1, 3, 1]),
}


@tile.cases(grid(tiling=TILINGS, const=[False, True]), since=6, types=WIDTHS)
def repeats(draw: Draw, tiling: tuple[Shape, Any], const: bool) -> Call:
    """Each dimension is multiplied by its entry in `repeats`, which may be 0."""
    return call(draw.wide(tiling[0]), repeats=constant(tiling[1], const))


@tile.cases(until=5, types=LEAD)
def one_axis(draw: Draw) -> Call:
    """In opset 1 the input is repeated `tiles` times along `axis`."""
    return call(draw.wide((2, 3)), draw.array(2), draw.array(1))
