"""Operators that are defined by where bits lie: BitCast, Pack and Unpack."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import DType, name_of, number_of

from ..copying import Shape
from ..shapes import SHAPES


def width(dtype: DType) -> int:
    return {"int2": 2, "int4": 4, "float4e2m1": 4}.get(name_of(dtype).removeprefix("u"), 8 * dtype.itemsize)


bit_cast = Op("BitCast")


@bit_cast.cases(
    grid(to=Types("T2")).where(
        lambda to, dtype: width(to) == width(dtype) and (to != dtype or width(to) == 128)
    )
)
def basic(draw: Draw, to: DType) -> Call:
    """Each element keeps its bits, read as another type of the same width."""
    if to.kind == "b":
        return call(draw.of(to).tensor((3, 5)).view(draw.dtype), to=number_of(to))
    return call(draw.wide((3, 5)), to=number_of(to))


@bit_cast.cases(types={"float16", "bfloat16", "float32", "float64"})
def special(draw: Draw) -> Call:
    """The bits of -0, of a subnormal and of a NaN's payload are kept."""
    unsigned = np.dtype(f"u{draw.dtype.itemsize}")
    payload = (draw.array([np.nan]).view(unsigned) | 5).view(draw.dtype)
    return call(np.concatenate([draw.extremes(nan=False), payload]), to=number_of(unsigned))


@bit_cast.cases(grid(shape=SHAPES), types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input, whatever its rank and size."""
    return call(draw.wide(shape), to=number_of(np.int32))


@bit_cast.cases(types=LEAD)
def same_type(draw: Draw) -> Call:
    """A tensor read as its own type is unchanged."""
    return call(draw.wide((5,)), to=number_of(draw.dtype))


pack, unpack = Op("Pack", vary="TStorage"), Op("Unpack", vary="TStorage")
GROUPINGS = {
    "ternary": (3, 5),
    "pairs": (11, 2),
    "power-of-two": (4, 3),
    "beyond-int32": (10, 13),
    "widest": (3, 39),
    "bytes": (256, 7),
}


def packing(draw: Draw, shape: Shape, *, const: bool = False, **attributes: Any) -> Call:
    """A Pack of codes of this shape, or the Unpack that gives such codes."""
    radix, group_size = attributes.get("radix") or 2 ** attributes["bits"], attributes.get("group_size", 1)
    if draw.schema.name == "Pack":
        if draw.type != "uint8":
            attributes["output_type"] = number_of(draw.dtype)
        return call(draw.of("uint8").integers(shape, 0, radix - 1), **attributes)

    axis = attributes.get("axis", -1)
    count, rows = shape[axis], tuple(np.delete(shape, axis))
    group_bits, word_bits = (radix**group_size - 1).bit_length(), 8 * draw.dtype.itemsize
    groups = draw.of("int64").integers((*rows, -(-count // group_size), 1), 0, radix**group_size - 1)
    stream = (groups >> np.arange(group_bits) & 1).reshape(*rows, groups.shape[-2] * group_bits)
    # The spare bits are ones, which must be ignored.
    stream = np.concatenate([stream, np.ones((*rows, -stream.shape[-1] % word_bits), int)], -1)
    words = stream.reshape(*rows, stream.shape[-1] // word_bits, word_bits) @ 2 ** np.arange(word_bits)
    return call(
        np.moveaxis(words, -1, axis).astype(draw.dtype, "C"), constant(np.array(count), const), **attributes
    )


for op in (pack, unpack):

    @op.cases(grid(bits=[3, 1, 2, 4, 5, 6, 7, 8]))
    def codes(draw: Draw, bits: int) -> Call:
        """Codes follow one another from the least significant bit, across words. Each row starts a new word."""
        return packing(draw, (2, 13), bits=bits)

    @op.cases(grid(grouping=GROUPINGS))
    def groups(draw: Draw, grouping: tuple[int, int]) -> Call:
        """A group is a number whose first digit is the least significant, in as few bits as any group needs."""
        radix, group_size = grouping
        return packing(draw, (2, 3 * group_size - 1), radix=radix, group_size=group_size)

    @op.cases(grid(axis=[0, 1, -1, -3], const=[False, True] if op is unpack else [False]))
    def axes(draw: Draw, axis: int, const: bool) -> Call:
        """The rows run along `axis`."""
        return packing(draw, (7, 3, 4), bits=5, axis=axis, const=const)

    @op.cases(
        grid(shape={"one": (1,), "whole-words": (32,), "empty-rows": (2, 0), "no-rows": (0, 5)}),
        name="shapes",
    )
    def row_shapes(draw: Draw, shape: Shape) -> Call:
        """A row takes just the words that it needs, even if there are no rows."""
        return packing(draw, shape, bits=3)


@pack.cases(types={"uint8"})
def stated_storage(draw: Draw) -> Call:
    """`output_type` may state the default."""
    return packing(draw, (9,), bits=3, output_type=number_of(draw.dtype))
