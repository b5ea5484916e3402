"""Operators that make a tensor from a description of it."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from onnx_conformance.cases import (
    FLOATS,
    INTEGERS,
    LEAD,
    SIGNED,
    WIDTHS,
    Call,
    Draw,
    Op,
    Types,
    call,
    constant,
    grid,
)
from onnx_conformance.spec.types import DType, number_of

from ..copying import Data, Shape, copying
from ..shapes import SHAPES


@copying("Constant")
def literal(draw: Draw, data: Data) -> Call:
    """The output is the tensor in `value`."""
    return call(value=data((3, 5)))


@literal.cases()
def typed_fields(draw: Draw) -> Call:
    """A tensor may hold its elements in the field for its type, in place of `raw_data`."""
    value = draw.wide((3, 5))
    return call(value=helper.make_tensor("", number_of(value.dtype), value.shape, value))


@literal.cases(grid(shape=SHAPES), types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of `value`, whatever its rank and size."""
    return call(value=draw.wide(shape))


def shorthand(attribute: str, type_name: str) -> None:
    @literal.cases(since=12, types={type_name}, name=attribute)
    def scalar(draw: Draw) -> Call:
        """`value_float`, `value_int` and `value_string` give a scalar."""
        given: dict[str, Any] = {attribute: "naïve" if type_name == "string" else draw.wide(()).item()}
        return call(**given)

    @literal.cases(grid(length=[4, 1]), since=12, types={type_name}, name=attribute + "s")
    def vector(draw: Draw, length: int) -> Call:
        """`value_floats`, `value_ints` and `value_strings` give a vector, even of one element."""
        return call(**{attribute + "s": draw.wide((length,)).tolist()})


shorthand("value_float", "float32")
shorthand("value_int", "int64")
shorthand("value_string", "string")


@literal.cases(grid(indices=["linear", "coordinates"]), since=11, types={"float32", "int64", "uint8"})
def sparse(draw: Draw, indices: str) -> Call:
    """`sparse_value` gives a dense tensor, with zeros where it lists nothing."""
    at = np.array([1, 6, 11] if indices == "linear" else [[0, 1], [1, 2], [2, 3]], np.int64)
    values = numpy_helper.from_array(draw.nonzero((3,), 1, 9), "values")
    return call(sparse_value=helper.make_sparse_tensor(values, numpy_helper.from_array(at), [3, 4]))


constant_of_shape = Op("ConstantOfShape", vary="T2")


@constant_of_shape.cases()
def basic(draw: Draw) -> Call:
    """Every element is `value`, whose type the output has."""
    return call(input=[3, 5], value=draw.array([draw.greatest]))


@constant_of_shape.cases(grid(shape=SHAPES, const=[False, True]), types=LEAD, name="shapes")
def filled_shapes(draw: Draw, shape: Shape, const: bool) -> Call:
    """The input is the output's shape. An empty one gives a scalar."""
    return call(input=constant(shape, const), value=draw.nonzero((1,)))


@constant_of_shape.cases(grid(value=[None, "-0.0", "-inf", "nan"]), types=LEAD)
def fill(draw: Draw, value: str | None) -> Call:
    """`value` is copied whatever it is. Without it the output is float32 zeros."""
    return call(input=[2, 3], value=None if value is None else draw.array([float(value)]))


eye_like = Op("EyeLike")


@eye_like.cases(name="basic")
def identity_matrix(draw: Draw) -> Call:
    """The main diagonal is one and the rest zero, in the input's shape and type."""
    return call(draw.tensor((3, 4)))


@eye_like.cases(grid(dtype=Types("T2")), types={"float32", "int64"})
def output_type(draw: Draw, dtype: DType) -> Call:
    """`dtype` gives the output's type."""
    return call(draw.tensor((3, 3)), dtype=number_of(dtype))


@eye_like.cases(
    grid(k=[1, 0, -2, 4, -7], shape={"wide": (3, 5), "tall": (5, 3), "empty": (0, 3)}), types=LEAD
)
def diagonal(draw: Draw, k: int, shape: Shape) -> Call:
    """The ones are at [i, i + k], of which there may be none."""
    return call(draw.tensor(shape), k=k)


range_of = Op("Range")
RANGES = {
    "up": (3, 20, 4),
    "down": (10, -5, -3),
    "reaches-limit": (-6, 6, 3),
    "one": (2, 3, 7),
    "empty": (4, 4, 1),
    "away": (1, 5, -1),
}


def bounds(draw: Draw, *values: float, const: bool = False, **attributes: Any) -> Call:
    return call(*(constant(draw.array(value), const) for value in values), **attributes)


@range_of.cases(grid(span=RANGES, const=[False, True]))
def steps(draw: Draw, span: tuple[int, int, int], const: bool) -> Call:
    """The output goes from `start` in steps of `delta`, and stops short of `limit`."""
    return bounds(draw, *span, const=const)


@range_of.cases(grid(delta=[0.3, -0.3]), types=FLOATS)
def fractional(draw: Draw, delta: float) -> Call:
    """`delta` need not be whole, nor divide the span."""
    return bounds(draw, 0.7, 0.7 + 12.5 * delta, delta)


@range_of.cases(grid(end=["greatest", "least"]), types=SIGNED & INTEGERS)
def wide(draw: Draw, end: str) -> Call:
    """Integers keep every bit, and a step that would leave the type is not taken."""
    if end == "least":
        return bounds(draw, draw.least + 10, draw.least, -3)
    return bounds(draw, draw.greatest - 10, draw.greatest, 3)


@range_of.cases(types={"int16", "int32"})
def span_overflows(draw: Draw) -> Call:
    """The distance from `start` to `limit` may not fit the type."""
    return bounds(draw, draw.least, draw.greatest, draw.greatest // 2)


@range_of.cases(grid(stash_type=[None, 1]), since=27, types={"float16", "bfloat16"})
def stashed(draw: Draw, stash_type: int | None) -> Call:
    """Sixteen-bit floats are added up in float32, so a step too small for the type is not lost."""
    return bounds(draw, 2048, 2176, 0.5, stash_type=stash_type)


one_hot = Op("OneHot", vary="T3")


def encode(draw: Draw, indices: Any, depth: Any, **attributes: Any) -> Call:
    off_and_on = draw.array(["off", "on"]) if draw.type == "string" else draw.wide((2,))
    values = draw.array([False, True]) if draw.type == "bool" else off_and_on
    return call(indices=indices, depth=depth, values=values, **attributes)


@one_hot.cases(name="basic")
def encoded(draw: Draw) -> Call:
    """Along a new last axis, the position that each index names gets `values[1]` and the others `values[0]`."""
    return encode(draw, [[0, 3, 1], [2, 2, 4]], 5)


@one_hot.cases(grid(index=Types("T1")), types={"float32", "int64"})
def index_type(draw: Draw, index: DType) -> Call:
    """Indices of any type are cast to int64."""
    return encode(draw, np.array([0, 3.75, 1.5, 2]).astype(index), 4)


@one_hot.cases(grid(depth=Types("T2")), types={"float32", "int64"})
def depth_type(draw: Draw, depth: DType) -> Call:
    """A depth of any type is cast to int64."""
    return encode(draw, [0, 3, 1], np.array(4.75).astype(depth))


@one_hot.cases(
    grid(axis=[0, 1, 2, -1, -3], const=[False, True]).where(
        lambda axis, version: version >= 11 or axis >= -1
    ),
    types=WIDTHS,
)
def axes(draw: Draw, axis: int, const: bool) -> Call:
    """The new axis is at `axis` of the output. The depth may be a vector of one."""
    return encode(draw, [[0, 3, 1], [2, 2, 0]], constant([4], const), axis=axis)


INDICES = {
    "beyond": [1, 4, 2**32 + 1, 2**63 - 1],
    "negative": [-1, -4, -5, -(2**63), 2],
    "empty": [[], []],
}


@one_hot.cases(grid(indices=INDICES), types=LEAD)
def range_of_indices(draw: Draw, indices: Any) -> Call:
    """From opset 11 a negative index counts back. An index outside the depth turns nothing on."""
    return encode(draw, indices, 4)


@one_hot.cases(grid(off=["-inf", "nan", "-0.0"]), types=LEAD)
def special(draw: Draw, off: str) -> Call:
    """The two values are copied, not blended by arithmetic."""
    return call(indices=[2, 0], depth=3, values=draw.array([float(off), 1.5]))
