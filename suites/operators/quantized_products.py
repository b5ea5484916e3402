"""MatMulInteger, QLinearMatMul, ConvInteger and QLinearConv."""

from math import prod, sqrt
from typing import Any

import numpy as np

from onnx_conformance.cases import INTEGERS, LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

from ..filters import filtering
from ..products import BLOCKED, OPERANDS

Shape = tuple[int, ...]

BYTES = ("uint8", "int8")
ENDS = grid(right=Types("T2", among=BYTES), zero_point=["zero", "least", "greatest"])
GRANULARITIES: dict[str, tuple[Shape, Shape, Shape, Shape]] = {
    "columns": ((4, 4), (4, 4), (), (4,)),
    "rows": ((4, 4), (4, 4), (4,), ()),
    "batched": ((2, 3, 5), (2, 5, 4), (2, 3, 1), (2, 1, 4)),
}
"""The shapes of the two operands, and of their parameters."""


def zero_points(draw: Draw, shape: Shape = ()) -> Array:
    """Near the middle of an integer type."""
    middle = (draw.least + draw.greatest) // 2
    return draw.integers(shape, 0, 0) if draw.is_float else draw.integers(shape, middle - 20, middle + 20)


def steps(draw: Draw, shape: Shape) -> Array:
    return draw.uniform(shape, -128, 128) if draw.is_float else draw.wide(shape)


def ends(draw: Draw, shape: Shape, axis: int) -> Array:
    """Slices along an axis that are all near the top of the type, all near the bottom, and of both kinds."""
    high, low = (
        draw.integers(shape, draw.greatest - 3, draw.greatest),
        draw.integers(shape, draw.least, draw.least + 3),
    )
    kind = np.indices(shape)[axis] % 3
    return np.where((kind == 0) | ((kind == 2) & (draw.rng.random(shape) < 0.5)), high, low)


def end_point(draw: Draw, name: str) -> Array:
    return draw.array(0 if name == "zero" else getattr(draw, name))


def factors(
    draw: Draw, count: int, left: Shape = (), right: Shape = (), dtype: Any = "float32"
) -> list[Array]:
    """The scales of two operands and of a sum of `count` products, which then spreads over most of a byte."""
    real = draw.of(dtype)
    return [
        real.uniform(left, 0.04, 0.08),
        real.uniform(right, 0.04, 0.08),
        real.array(0.4 * sqrt(count + 1)),
    ]


def q_linear(operands: list[Array], scales: list[Array], zeros: list[Array], const: bool) -> list[Any]:
    """The eight inputs that the two QLinear operators share."""
    rest = [scales[0], zeros[0], operands[1], scales[1], zeros[1], scales[2], zeros[2]]
    return [operands[0], *(constant(x, const) for x in rest)]


def multiply(
    draws: list[Draw], shapes: tuple[Shape, ...], const: bool = True, scale: Any = "float32"
) -> Call:
    """`draws` has the types of the operands and the result, and `shapes` may go on to those of the parameters."""
    a, b, *parameters = (*shapes, (), ())[:4]
    operands = [steps(draws[0], a), steps(draws[1], b)]
    zeros = [zero_points(draw, shape) for draw, shape in zip(draws, [*parameters, ()], strict=False)]
    if draws[0].schema.name == "MatMulInteger":
        return call(operands[0], *(constant(x, const) for x in (operands[1], *zeros[:2])))
    return call(
        *q_linear(operands, factors(draws[0], a[-1], parameters[0], parameters[1], scale), zeros, const)
    )


mat_mul_integer, q_linear_mat_mul = Op("MatMulInteger"), Op("QLinearMatMul")

for op in (mat_mul_integer, q_linear_mat_mul):

    @op.cases(grid(const=[True, False]))
    def basic(draw: Draw, const: bool) -> Call:
        """The operands are multiplied as matrices after their zero points are taken off."""
        return multiply([draw] * 3, ((3, 5), (5, 4)), const)

    @op.cases(grid(per=GRANULARITIES, const=[True, False]), types=INTEGERS)
    def granularity(draw: Draw, per: tuple[Shape, ...], const: bool) -> Call:
        """The left operand may have parameters for each row, and the right one for each column."""
        return multiply([draw] * 3, per, const)

    @op.cases(grid(operands=OPERANDS), types=LEAD)
    def shapes(draw: Draw, operands: tuple[Shape, Shape]) -> Call:
        """As in NumPy, a vector gains and loses an axis, leading axes broadcast, and an empty sum is zero."""
        return multiply([draw] * 3, operands)

    @op.cases(grid(sizes=BLOCKED, right=Types("T2", among=BYTES), const=[True, False]), types=INTEGERS)
    def blocked(draw: Draw, sizes: tuple[int, int, int], right: DType, const: bool) -> Call:
        """Every term counts in matrices that do not fill a kernel's blocks."""
        return multiply([draw, draw.of(right), draw], (sizes[:2], sizes[1:]), const)


@mat_mul_integer.cases(ENDS)
def full_range(draw: Draw, right: DType, zero_point: str) -> Call:
    """No product, nor any sum of two, saturates at 16 bits, and no sum is rounded to 24."""
    a, b = ends(draw, (3, 301), 0), ends(draw.of(right), (301, 3), 1)
    return call(a, b, end_point(draw, zero_point), end_point(draw.of(right), zero_point))


@mat_mul_integer.cases(grid(given=["neither", "left", "right"]))
def optional_zero_points(draw: Draw, given: str) -> Call:
    """A zero point that is left out is 0."""
    zeros = [draw.array(7) if given == side else None for side in ("left", "right")]
    return call(draw.wide((3, 5)), draw.wide((5, 4)), *zeros)


@q_linear_mat_mul.cases(grid(right=Types("T2"), result=Types("T3")))
def types(draw: Draw, right: DType, result: DType) -> Call:
    """The two operands and the result each have a type of their own."""
    return multiply([draw, draw.of(right), draw.of(result)], ((3, 5), (5, 4)))


@q_linear_mat_mul.cases(grid(scale=Types("TS")), since=21)
def scale_types(draw: Draw, scale: DType) -> Call:
    """The scales may be of a narrower float."""
    return multiply([draw] * 3, ((3, 5), (5, 4)), scale=scale)


def end_parameters(draw: Draw, right: DType, zero_point: str, count: int) -> tuple[list[Array], list[Array]]:
    """Scales under which the greatest sum of `count` products nearly fills the result's type."""
    zeros = [end_point(draw, zero_point), end_point(draw.of(right), zero_point), zero_points(draw)]
    return [np.array(s, np.float32) for s in (0.03, 0.07, 1.3 * count)], zeros


@q_linear_mat_mul.cases(ENDS, types=INTEGERS, name="full_range")
def scaled_full_range(draw: Draw, right: DType, zero_point: str) -> Call:
    """No product, nor any sum of two, saturates at 16 bits."""
    operands = [ends(draw, (3, 34), 0), ends(draw.of(right), (34, 3), 1)]
    return call(*q_linear(operands, *end_parameters(draw, right, zero_point, 34), True))


RESCALINGS = {
    "ties": (0.5, 0.25, 0.25),
    "negative": (-0.5, 0.3, 1.7),
    "saturation": (3, 7, 0.9),
    "far": (1e4, 1e4, 1e-3),
}


def rescaled(draw: Draw, left: Shape, right: Shape, scales: tuple[float, ...]) -> list[Any]:
    middle = (draw.least + draw.greatest + 1) // 2
    operands = [draw.integers(shape, middle - 5, middle + 5) for shape in (left, right)]
    zeros = [draw.array(middle + offset) for offset in (1, -1, 3)]
    if scales == RESCALINGS["far"]:
        # These scales would magnify the rounding of a sum that cancels to any value, so every sum is odd.
        operands = [x - (x - zero + 1) % 2 for x, zero in zip(operands, zeros, strict=False)]
    return q_linear(operands, [np.array(s, np.float32) for s in scales], zeros, True)


@q_linear_mat_mul.cases(grid(scales=RESCALINGS), types=INTEGERS)
def rescaling(draw: Draw, scales: tuple[float, ...]) -> Call:
    """The rescaled sum is rounded to even before the zero point is added, and then saturates."""
    return call(*rescaled(draw, (7, 3), (3, 9), scales))


conv_integer, q_linear_conv = Op("ConvInteger"), Op("QLinearConv")


def convolve(
    draws: list[Draw], x: Shape, w: Shape, const: bool, per_map: bool = False, **attributes: Any
) -> Call:
    """Only filters of even count get a bias."""
    maps = w[:1] if per_map else ()
    operands = [draws[0].wide(x), draws[1].wide(w)]
    zeros = [zero_points(draw, shape) for draw, shape in zip(draws, [(), maps, ()], strict=True)]
    if draws[0].schema.name == "ConvInteger":
        return call(operands[0], *(constant(x, const) for x in (operands[1], *zeros[:2])), **attributes)
    bias = None if w[0] % 2 else constant(draws[0].of("int32").integers(w[:1], -9000, 9000), const)
    return call(
        *q_linear(operands, factors(draws[0], prod(w[1:]), (), maps), zeros, const), bias, **attributes
    )


for op in (conv_integer, q_linear_conv):
    filtering(op, lambda draw, *shapes, **attributes: convolve([draw] * 3, *shapes, **attributes), BYTES)

    @op.cases(grid(groups=[1, 2, 4], const=[True, False]))
    def per_channel(draw: Draw, groups: int, const: bool) -> Call:
        """The weights may have parameters for each output channel."""
        return convolve(
            [draw] * 3, (2, 4, 4, 5), (4, 4 // groups, 2, 3), const, True, group=groups, pads=[1] * 4
        )


@conv_integer.cases(ENDS, name="full_range")
def filtered_full_range(draw: Draw, right: DType, zero_point: str) -> Call:
    """No product, nor any sum of two, saturates at 16 bits, and no sum is rounded to 24."""
    x, w = ends(draw, (3, 35, 3, 4), 0), ends(draw.of(right), (3, 35, 3, 3), 0)
    return call(x, w, end_point(draw, zero_point), end_point(draw.of(right), zero_point))


@conv_integer.cases(grid(given=["neither", "left", "right"]), name="optional_zero_points")
def optional_filter_zero_points(draw: Draw, given: str) -> Call:
    """A zero point that is left out is 0."""
    zeros = [draw.array(7) if given == side else None for side in ("left", "right")]
    return call(draw.wide((1, 2, 3, 4)), draw.wide((3, 2, 2, 2)), *zeros, pads=[1] * 4)


@q_linear_conv.cases(grid(right=Types("T2"), result=Types("T3")), name="types")
def filter_types(draw: Draw, right: DType, result: DType) -> Call:
    """The input, the weights and the result each have a type of their own."""
    return convolve([draw, draw.of(right), draw.of(result)], (1, 2, 4, 5), (2, 2, 2, 3), True)


@q_linear_conv.cases(ENDS, name="full_range")
def scaled_filtered_full_range(draw: Draw, right: DType, zero_point: str) -> Call:
    """No product, nor any sum of two, saturates at 16 bits."""
    operands = [ends(draw, (3, 8, 3, 4), 0), ends(draw.of(right), (3, 8, 2, 2), 0)]
    return call(*q_linear(operands, *end_parameters(draw, right, zero_point, 32), True))


@q_linear_conv.cases(grid(scales=RESCALINGS), name="rescaling")
def filter_rescaling(draw: Draw, scales: tuple[float, ...]) -> Call:
    """The rescaled sum is rounded to a nearest step, and saturates."""
    return call(*rescaled(draw, (1, 1, 5, 6), (3, 1, 1, 3), scales))
