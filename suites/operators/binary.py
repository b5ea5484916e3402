"""Elementwise operators of two or more tensors. Each inherits the scenarios of `binary`."""

import operator
from collections.abc import Callable
from itertools import product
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
    Op,
    Types,
    call,
    constant,
    grid,
)
from onnx_conformance.spec.types import Array, DType

from ..shapes import BROADCASTS, LARGE, LENGTHS, SHAPES

Shape = tuple[int, ...]
Operands = Callable[[Draw, Shape, Shape], Call]

LEGACY_BROADCASTS = {
    "suffix": ((4, 3), None),
    "scalar": ((), None),
    "one-element": ((1, 1), None),
    "axis0": ((3,), 0),
    "axis1": ((3, 4), 1),
}


def ordinary(draw: Draw, left: Shape, right: Shape) -> Call:
    return call(draw.tensor(left), draw.tensor(right))


def alike(draw: Draw, left: Shape, right: Shape) -> Call:
    """From so few values that many pairs are equal."""
    values = draw.tensor((3,)) if draw.type != "bool" else draw.array([0, 1])
    return call(*(np.asarray(draw.rng.choice(values, shape), draw.dtype) for shape in (left, right)))


def divisible(draw: Draw, left: Shape, right: Shape) -> Call:
    """Of all four sign combinations, with no divisor near zero."""
    return call(draw.nonzero(left, 10, 99), draw.nonzero(right, 2, 9))


def binary(name: str, operands: Operands = ordinary, *, broadcasts_since: int = 7) -> Op:
    op = Op(name)

    @op.cases()
    def basic(draw: Draw) -> Call:
        """The operation is applied to each pair of elements."""
        return operands(draw, (3, 23), (3, 23))

    @op.cases(grid(shapes=BROADCASTS), since=broadcasts_since, types=WIDTHS)
    def broadcast(draw: Draw, shapes: tuple[Shape, Shape]) -> Call:
        """Either operand, or both, is stretched along its dimensions of size 1, as in NumPy."""
        return operands(draw, *shapes)

    if broadcasts_since == 7:

        @op.cases(grid(right=LEGACY_BROADCASTS), until=6, types=LEAD)
        def legacy_broadcast(draw: Draw, right: tuple[Shape, int | None]) -> Call:
            """With `broadcast`, B lines up with the dimensions of A that start at `axis`, or with the last."""
            return call(*operands(draw, (3, 3, 4, 3), right[0]).inputs, broadcast=1, axis=right[1])

    @op.cases(grid(shape=SHAPES | {str(n): (n,) for n in LENGTHS}), types=WIDTHS)
    def shapes(draw: Draw, shape: Shape) -> Call:
        """The output has the shape of the inputs, whatever their rank and size."""
        return operands(draw, shape, shape)

    @op.cases(types=LEAD)
    def large(draw: Draw) -> Call:
        """Every element of a large tensor is computed."""
        return operands(draw, LARGE, LARGE)

    @op.cases(
        grid(side=["right", "left"], shape={"scalar": (), "row": (5,)}), since=broadcasts_since, types=WIDTHS
    )
    def constant_operand(draw: Draw, side: str, shape: Shape) -> Call:
        """An operand that is an initializer means what a fed one does."""
        made = operands(draw, *((shape, (3, 5)) if side == "left" else ((3, 5), shape)))
        a, b = made.inputs
        return call(constant(a, side == "left"), constant(b, side == "right"), **made.named)

    return op


def pairs(draw: Draw, values: Array, keep: Callable[[Any, Any], bool] = lambda a, b: True) -> list[Array]:
    """Two vectors that hold every pair of the values that passes a test."""
    numbers = values.astype(np.float64).tolist() if draw.is_float else values.tolist()
    kept = [pair for pair in product(numbers, numbers) if keep(*pair)]
    return [draw.array(list(side)) for side in zip(*kept, strict=True)]


def arithmetic(name: str, formula: Callable[[int, int], int], operands: Operands = ordinary) -> Op:
    op = binary(name, operands)

    def fits(draw: Draw, a: int, b: int) -> bool:
        return (name != "Div" or b != 0) and draw.least <= formula(a, b) <= draw.greatest

    @op.cases(types=INTEGERS)
    def wide(draw: Draw) -> Call:
        """Integers keep every bit, up to the limits of their type."""
        values = np.concatenate([draw.extremes(), draw.wide((3,)), draw.array([3, 7])])
        return call(*pairs(draw, values, lambda a, b: fits(draw, a, b)))

    @op.cases(types=FLOATS)
    def special(draw: Draw) -> Call:
        """Zeros, infinities, NaN and overflow follow IEEE 754."""
        # The reciprocal of the greatest float is subnormal, and a backend may divide by way of it.
        values = draw.extremes(subnormal=False)
        return call(*pairs(draw, values, lambda _, b: name != "Div" or abs(b) != draw.greatest))

    @op.cases(types={"int32", "int64", "int8", "uint8"} if name != "Div" else {"int32", "int64", "int8"})
    def overflow(draw: Draw) -> Call:
        """An integer result may not fit its type."""
        return call(*pairs(draw, draw.extremes(), lambda a, b: b != 0 and not fits(draw, a, b)))

    return op


def ordered(draw: Draw, left: Shape, right: Shape) -> Call:
    """With differences that an unsigned type can hold."""
    return (
        call(draw.uniform(left, 10, 99), draw.uniform(right, 0, 9))
        if draw.least == 0
        else ordinary(draw, left, right)
    )


arithmetic("Add", operator.add)
arithmetic("Sub", operator.sub, ordered)
arithmetic("Mul", operator.mul)
div = arithmetic("Div", lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1), divisible)


def with_remainder(draw: Draw, *shapes: tuple[int, ...]) -> Call:
    a, b = divisible(draw, *shapes).inputs
    if draw.is_float and a.size == b.size == 1 and abs(np.fmod(a, b)) < abs(a) / 512:
        a = np.asarray(a + b / 2, a.dtype)  # A lone remainder so near zero would let zero pass in 16 bits.
    return call(a, b, fmod=1 if draw.is_float else None)


mod = binary(
    "Mod",
    with_remainder,
    broadcasts_since=1,
)

for dividing in (div, mod):

    @dividing.cases(types={"int32", "uint8"})
    def by_zero(draw: Draw) -> Call:
        """An integer may be divided by zero."""
        return call(draw.array([7, 0]), draw.array([0, 0]))


@mod.cases(grid(fmod=[0, 1]).where(lambda fmod, dtype, version: fmod or version >= 28 or dtype.kind in "iu"))
def signs(draw: Draw, fmod: int) -> Call:
    """The remainder has the sign of the divisor, or with `fmod` that of the dividend."""
    return call(*divisible(draw, (37,), (37,)).inputs, fmod=fmod)


@mod.cases(grid(fmod=[0, 1]).where(lambda fmod, version: not (fmod and version == 13)), types=INTEGERS)
def wide(draw: Draw, fmod: int) -> Call:
    """Integers beyond 2^53 keep every bit."""
    values = np.concatenate([draw.extremes(), draw.wide((3,)), draw.array([10, 7])])
    return call(*pairs(draw, values, lambda _, b: b not in (0, -1)), fmod=fmod)


@mod.cases(types=SIGNED & INTEGERS)
def least_by_minus_one(draw: Draw) -> Call:
    """The remainder is 0, although the quotient does not fit the type."""
    return call(draw.array([draw.least, 7]), draw.array([-1, 4]))


@mod.cases(grid(fmod=[1, 0]).where(lambda fmod, version: fmod or version >= 28), since=13, types=FLOATS)
def special(draw: Draw, fmod: int) -> Call:
    """Zeros, infinities and NaN give what the text lists for them."""
    return call(*pairs(draw, draw.array([0.0, -0.0, 1.5, -4, np.inf, -np.inf, np.nan])), fmod=fmod)


def exponents(draw: Draw) -> Draw:
    """Opset 13 allows bfloat16 for the base alone."""
    return draw.of("float32") if (draw.version, draw.type) == (13, "bfloat16") else draw


def powers(draw: Draw, left: Shape, right: Shape) -> Call:
    if draw.is_integer:
        return call(draw.integers(left, -5, 5), draw.integers(right, 1, 4))
    return call(draw.uniform(left, 0.25, 4), exponents(draw).uniform(right, -2, 2))


power = binary("Pow", powers)


@power.cases(grid(exponent=Types("T1")), since=12)
def mixed(draw: Draw, exponent: DType) -> Call:
    """The exponent may have another type than the base, whose type the result has."""
    return call(draw.nonzero((19,), 1, 5), draw.of(exponent).integers((19,), -2 * draw.is_float, 3))


@power.cases(grid(exponent=[2, 0.5, 0, 1, 3, -1, -0.5], const=[True, False]), since=7, types=FLOATS)
def scalar_exponent(draw: Draw, exponent: float, const: bool) -> Call:
    """The exponents that kernels treat apart give the same function. A root of a negative base is NaN."""
    return call(draw.nonzero((19,)), constant(exponents(draw).array(exponent), const))


@power.cases(types=FLOATS, name="special")
def special_powers(draw: Draw) -> Call:
    """Zeros, infinities and NaN follow IEEE 754."""
    x, y = zip(*product([0.0, 0.5, 2, np.inf, np.nan], [0.0, 3, -3, np.inf, -np.inf, np.nan]), strict=True)
    return call(draw.array(x), exponents(draw).array(y))


@power.cases(types=INTEGERS, name="wide")
def wide_powers(draw: Draw) -> Call:
    """An integer power keeps every bit."""
    y = [39, 22, 18, 1] if draw.type == "int64" else [19, 11, 8, 1]
    return call(draw.array([3, -7, 11, draw.greatest - 1]), draw.array(y))


@power.cases(types=INTEGERS)
def negative_exponent(draw: Draw) -> Call:
    """An integer may be raised to a negative power."""
    return call(draw.array([1, -1, 2]), draw.array([-1, -3, -1]))


for name in ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"):

    @binary(name, alike, broadcasts_since=1 if "Or" in name else 7).cases(
        types=FLOATS | INTEGERS | {"string"}
    )
    def extremes(draw: Draw) -> Call:
        """Neighbours at the ends of the type are told apart, the zeros are equal, and NaN is unordered."""
        return call(*pairs(draw, draw.extremes()))


for name in ("And", "Or", "Xor"):
    binary(name)

for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    binary(name, lambda draw, left, right: call(draw.wide(left), draw.wide(right)), broadcasts_since=1)

bit_shift = binary(
    "BitShift",
    lambda draw, left, right: call(draw.wide(left), draw.integers(right, 0, 5), direction="RIGHT"),
    broadcasts_since=1,
)


@bit_shift.cases(grid(direction=["LEFT", "RIGHT"]))
def every_amount(draw: Draw, direction: str) -> Call:
    """Bits that leave the type are lost, and a right shift of a signed type repeats the sign bit."""
    bits = 8 * draw.dtype.itemsize
    return call(draw.wide((bits,)), draw.array(range(bits)), direction=direction)


@bit_shift.cases(grid(direction=["LEFT", "RIGHT"]))
def beyond_width(draw: Draw, direction: str) -> Call:
    """A shift by the width or more, or by a negative amount, leaves only the sign's extension."""
    bits = 8 * draw.dtype.itemsize
    amounts = draw.array([1, bits, bits + 1, draw.greatest, max(draw.least, -1)])
    return call(draw.array([[draw.greatest], [draw.least + 1]]), amounts, direction=direction)


for name in ("Max", "Min", "Sum", "Mean"):
    variadic = binary(name, broadcasts_since=8)

    @variadic.cases(grid(count=[3, 1, 9]))
    def operands(draw: Draw, count: int) -> Call:
        """Any number of operands from one up is taken, and from opset 8 they all broadcast together."""
        shapes = [(2, 3, 4)] if draw.version < 8 else [(3, 4), (4,), (2, 1, 1)]
        return call(*(draw.terms(shapes[i % len(shapes)]) for i in range(count)))

    @variadic.cases(types=FLOATS)
    def nan(draw: Draw) -> Call:
        """An operand may be NaN."""
        return call(draw.array([np.nan, 1, np.nan, 2]), draw.array([1, np.nan, np.nan, 3]))

    if name in ("Max", "Min"):

        @variadic.cases(name="extremes")
        def extreme_operands(draw: Draw) -> Call:
            """Neighbours at the ends of the type are told apart."""
            return call(*pairs(draw, draw.extremes(nan=False)))


prelu = Op("PRelu")
SLOPES = {"same": (2, 3, 3), "one": (1,), "last": (3,), "channels": (3, 1), "scalar": (), "batch": (2, 1, 1)}


@prelu.cases(
    grid(slope=SLOPES, const=[False, True]).where(
        lambda version, slope: version >= 7 or slope in [(2, 3, 3), (1,), (3,)]
    )
)
def slopes(draw: Draw, slope: Shape, const: bool) -> Call:
    """Negative elements are multiplied by the slope, which broadcasts to the input from its last axis."""
    return call(draw.tensor((2, 3, 3)), constant(draw.nonzero(slope, 2, 5), const))


@prelu.cases(name="extremes")
def extreme_inputs(draw: Draw) -> Call:
    """Elements that are not negative pass unchanged, whatever their size."""
    x = draw.extremes(subnormal=False)
    return call(x, draw.array([1 if draw.is_integer else 0.5]))


@prelu.cases(grid(shape=SHAPES), since=7, types=LEAD, name="shapes")
def input_shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input, whatever its rank and size."""
    return call(draw.uniform(shape, -4, -1), draw.nonzero(()))


where = Op("Where", vary="T")


@where.cases(name="basic")
def select(draw: Draw) -> Call:
    """Each element is copied from X where the condition holds, and from Y elsewhere."""
    return call(draw.of(bool).tensor((3, 23)), draw.wide((3, 23)), draw.wide((3, 23)))


@where.cases(types=FLOATS, name="special")
def select_special(draw: Draw) -> Call:
    """The chosen element is copied, sign of zero and all, and the other has no effect even if it is NaN."""
    x, y = pairs(draw, draw.extremes())
    return call(np.repeat([True, False], x.size), np.tile(x, 2), np.tile(y, 2))


@where.cases(
    grid(shapes=BROADCASTS, odd=["condition", "x", "y"]),
    types={"float32", "int64", "string"},
    name="broadcast",
)
def select_broadcast(draw: Draw, shapes: tuple[Shape, Shape], odd: str) -> Call:
    """All three operands broadcast together."""
    condition, x, y = (shapes[name == odd] for name in ("condition", "x", "y"))
    return call(draw.of(bool).tensor(condition), draw.tensor(x), draw.tensor(y))
