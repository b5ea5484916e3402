"""QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear and DequantizePacked."""

from math import prod
from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType, number_of, ulp

Shape = tuple[int, ...]

STORAGES = {"uint8", "int8", "int16", "int4", "uint2", "float8e4m3fn", "float4e2m1"}
"""One quantized type for each way of storing and of rounding."""
SHAPES = {"scalar": (), "empty": (2, 0, 3), "large": (3, 11_003)}
BLOCKS = grid(block_size=[2, 3, 8], along=[None, 0, -1])


def zero_points(draw: Draw, shape: Shape) -> Array:
    """Odd ones, which tell whether the quotient is rounded before they are added."""
    if draw.is_float or draw.type == "int32":
        return draw.array(np.zeros(shape))
    return draw.array(draw.of("int64").integers(shape, draw.least // 2, draw.greatest // 2) | 1)


def scales(draw: Draw, shape: Shape) -> Array:
    return draw.of("float32").uniform(shape, 0.05, 0.5)


def parameter_shape(shape: Shape, axis: int | None, block_size: int = 0) -> Shape:
    index = (1 if axis is None else axis) % len(shape)
    if not block_size:
        return (shape[index],)
    return tuple(-(-n // block_size) if i == index else n for i, n in enumerate(shape))


def quantize_call(draw: Draw, shape: Shape, parameters: Shape, const: bool = True, **attributes: Any) -> Call:
    reach = min(draw.greatest, 400) / 3
    x = draw.of("float32").uniform(shape, -reach, reach)
    return call(
        x,
        constant(scales(draw, parameters), const),
        constant(zero_points(draw, parameters), const),
        **attributes,
    )


def dequantize_call(
    draw: Draw, shape: Shape, parameters: Shape, const: bool = True, **attributes: Any
) -> Call:
    zero_point = None if draw.type == "int32" else constant(zero_points(draw, parameters), const)
    return call(draw.wide(shape), constant(scales(draw, parameters), const), zero_point, **attributes)


def granularities(op: Op, make: Any) -> None:
    @op.cases(grid(const=[True, False]))
    def per_tensor(draw: Draw, const: bool) -> Call:
        """One scale and one zero point serve the whole tensor."""
        return make(draw, (3, 23), (), const)

    @op.cases(grid(axis=[None, 0, 2, -2]), since=13)
    def per_axis(draw: Draw, axis: int | None) -> Call:
        """Each slice along `axis`, by default the second, has its own scale and zero point."""
        return make(draw, (3, 3, 3), (3,), axis=axis)

    @op.cases(BLOCKS, since=21, types=STORAGES)
    def blocked(draw: Draw, block_size: int, along: int | None) -> Call:
        """Each block along `axis` has its own scale and zero point, and the last block may be short."""
        shape = (4, 7, 5)
        return make(
            draw, shape, parameter_shape(shape, along, block_size), False, axis=along, block_size=block_size
        )

    @op.cases(grid(shape=SHAPES), types={"uint8", "int4"})
    def shapes(draw: Draw, shape: Shape) -> Call:
        """The output has the shape of the input, and a scalar scale needs no axis."""
        return make(draw, shape, ())


quantize = Op("QuantizeLinear", vary="T3 T2")
granularities(quantize, quantize_call)


def reals(values: Any) -> Array:
    return np.asarray(values, np.float32)


@quantize.cases(grid(scale=[0.25, -2]))
def ties(draw: Draw, scale: float) -> Call:
    """A quotient halfway between two steps goes to the even one, before the zero point is added."""
    if draw.is_float:
        steps = draw.wide((24,)).astype(np.float64)
        halves = steps - np.sign(steps) * ulp(steps, draw.dtype) / 2
    else:
        halves = np.arange(-9, 9) + 0.5
    beside = [reals(halves) * reals(1 + side * 2.0**-22) for side in (-1, 0, 1)]
    return call(np.stack(beside) * reals(scale), constant(reals(scale)), constant(zero_points(draw, ())))


def beyond_range(draw: Draw, infinite: bool) -> Array:
    near = np.multiply.outer([draw.greatest, draw.least - 1], [0.75, 1, 1.03125, 1.25, 2]).reshape(-1)
    far = [np.inf] if infinite else [2.0**15, 2.0**16 + 2, 2.0**31, 2.0**32 + 512, 1e30]
    return reals([*near, *far, *np.negative(far)])


@quantize.cases(grid(zero_point=["least", "greatest"], infinite=[False, True]), types=INTEGERS)
def saturation(draw: Draw, zero_point: str, infinite: bool) -> Call:
    """A result beyond the type, however far, becomes the nearer limit."""
    return call(
        beyond_range(draw, infinite), constant(reals(1)), constant(draw.array(getattr(draw, zero_point)))
    )


@quantize.cases(grid(saturate=[None, 0, 1], infinite=[False, True]), since=19, types=FLOATS)
def float_saturation(draw: Draw, saturate: int | None, infinite: bool) -> Call:
    """A result beyond a float type becomes its limit, or without `saturate` its infinity or NaN if it has one."""
    return call(beyond_range(draw, infinite), constant(reals(1)), constant(draw.array(0)), saturate=saturate)


@quantize.cases(types={"uint8", "float8e4m3fn", "float8e5m2fnuz"})
def nan(draw: Draw) -> Call:
    """NaN stays NaN in a type that has it."""
    return call(reals([np.nan, 1, -0.0]), constant(reals(0.5)), constant(draw.array(0)))


@quantize.cases(since=19, types=FLOATS)
def float_zero_point(draw: Draw) -> Call:
    """A zero point is unusual for a float type, but the formula is the same."""
    return call(reals([-1, 0, 0.25, 1, 1.5]), constant(reals(0.5)), constant(draw.array(1)))


@quantize.cases(types={"uint8"})
def no_zero_point(draw: Draw) -> Call:
    """Without a zero point the result is uint8, and zero stands for zero."""
    return call(draw.of("float32").uniform((3, 23), -20, 90), constant(scales(draw, ())))


@quantize.cases(grid(output_dtype=["alone", "with-zero-point"]), since=21)
def output_type(draw: Draw, output_dtype: str) -> Call:
    """`output_dtype` gives the result its type, with or without a zero point."""
    x, scale, zero_point = quantize_call(draw, (3, 5), (5,)).inputs
    return call(x, scale, None if output_dtype == "alone" else zero_point, output_dtype=number_of(draw.dtype))


def power_of_two(draw: Draw) -> Array:
    return draw.array(2 if draw.is_integer else 0.25)


@quantize.cases(grid(result=["uint8", "int8"]), vary="T1", until=21)
def input_types(draw: Draw, result: str) -> Call:
    """The quotient is rounded to nearest, whatever the type of the input."""
    scale = power_of_two(draw if draw.version >= 19 else draw.of("float32"))
    return call(draw.uniform((3, 23), -40, 40), constant(scale), constant(zero_points(draw.of(result), ())))


@quantize.cases(grid(scale=Types("T2")), vary="T1", since=23)
def scale_types(draw: Draw, scale: DType) -> Call:
    """The input and the scale may have different types."""
    x = (
        draw.array(2 * draw.rng.integers(-20, 20, (3, 23)))
        if scale.kind == "i"
        else draw.uniform((3, 23), -20, 20)
    )
    return call(x, constant(power_of_two(draw.of(scale))), constant(np.int8(3)))


@quantize.cases(
    grid(precision=["float32", "float16"], scale=["float16", "bfloat16", "float32"]),
    since=23,
    types={"int16"},
)
def division(draw: Draw, precision: str, scale: str) -> Call:
    """The division is at least as precise as `precision` says, even if the scale's type is narrower."""
    x, divisor = draw.of("float32").uniform((3, 23), -9000, 9000), draw.of(scale).array(0.375)
    return call(x, constant(divisor), constant(draw.array(0)), precision=number_of(precision))


dequantize = Op("DequantizeLinear")
granularities(dequantize, dequantize_call)


@dequantize.cases(
    grid(zero_point=[None, "least", "greatest"]).where(
        lambda zero_point, dtype: zero_point is None or dtype != np.int32
    )
)
def extremes(draw: Draw, zero_point: str | None) -> Call:
    """The zero point, by default 0, is subtracted in a type wide enough for the difference."""
    offset = None if zero_point is None else constant(draw.array(getattr(draw, zero_point)))
    return call(draw.extremes(), constant(reals(-0.3)), offset)


def moderate(draw: Draw, shape: Shape) -> Array:
    """So that the products fit float16."""
    return draw.uniform(shape, -9000, 9000) if draw.greatest > 9000 else draw.wide(shape)


@dequantize.cases(
    grid(scale=Types("T2", among={"float32", "float16", "bfloat16"})), since=19, name="scale_types"
)
def dequantize_scale_types(draw: Draw, scale: DType) -> Call:
    """The result has the type of the scale."""
    return call(moderate(draw, (3, 23)), constant(draw.of(scale).uniform((), 0.05, 0.5)))


@dequantize.cases(grid(output_dtype=Types("T3"), scale=Types("T2")), since=23, types=STORAGES)
def output_types(draw: Draw, output_dtype: DType, scale: DType) -> Call:
    """`output_dtype` gives the result its type and the product its precision, whatever the scale's type."""
    factors = constant(draw.of(scale).tensor((5,)))
    return call(
        draw.uniform((3, 5), -999, 999),
        factors,
        constant(zero_points(draw, (5,))),
        output_dtype=number_of(output_dtype),
    )


dynamic = Op("DynamicQuantizeLinear")


@dynamic.cases(
    grid(
        span={
            "mixed": (-3, 5),
            "positive": (2, 7),
            "negative": (-7, -2),
            "tiny": (-1e-20, 3e-20),
            "huge": (-1e30, 3e30),
            "zeros": (0, 0),
        }
    )
)
def ranges(draw: Draw, span: tuple[float, float]) -> Call:
    """The range, widened to hold zero, is spread over 255 steps. An empty one has a scale of 1."""
    return call(draw.uniform((3, 23), *span), outputs=3)


@dynamic.cases(grid(least=[-101, -100.5, -101.5]), name="ties")
def dynamic_ties(draw: Draw, least: float) -> Call:
    """The zero point and each quotient are rounded to even, each on its own."""
    return call(draw.array(np.array([least, least + 255, *np.arange(-9, 9) + 0.5]) / 4), outputs=3)


@dynamic.cases(grid(shape={"scalar": (), "large": SHAPES["large"]}), name="shapes")
def dynamic_shapes(draw: Draw, shape: Shape) -> Call:
    """The scale and the zero point are scalars, whatever the input's shape."""
    return call(draw.tensor(shape), outputs=3)


packed = Op("DequantizePacked", vary="T")

LAYOUTS: dict[str, tuple[int, int, list[int]]] = {
    "q4_0": (32, 18, [1]),
    "q4_1": (32, 20, [1, 3]),
    "q5_0": (32, 22, [1]),
    "q5_1": (32, 24, [1, 3]),
    "q8_0": (32, 34, [1]),
    "q8_1": (32, 36, [1]),
    "q2_k": (256, 84, [81, 83]),
    "q3_k": (256, 110, [109]),
    "q4_k": (256, 144, [1, 3]),
    "q5_k": (256, 176, [1, 3]),
    "q6_k": (256, 210, [209]),
    "q8_k": (256, 292, [3]),
    "iq2_xxs": (256, 66, [1]),
    "iq2_xs": (256, 74, [1]),
    "iq3_xxs": (256, 98, [1]),
    "iq1_s": (256, 50, [1]),
    "iq4_nl": (32, 18, [1]),
    "iq3_s": (256, 110, [1]),
    "iq2_s": (256, 82, [1]),
    "iq4_xs": (256, 136, [1]),
    "iq1_m": (256, 56, [55]),
    "tq1_0": (256, 54, [53]),
    "tq2_0": (256, 66, [65]),
    "mxfp4": (32, 17, []),
    "nvfp4": (64, 36, []),
    "q1_0": (128, 18, [1]),
    "q2_0": (64, 18, [1]),
}
"""The elements and the bytes in a block, and which bytes hold the sign and the top of a scale's exponent."""


def unpack(draw: Draw, name: str, blocks: Shape, const: bool = False, *, is_tame: bool = True) -> Call:
    elements, size, tops = LAYOUTS[name]
    x = draw.of("uint8").wide((prod(blocks), size))
    if is_tame:
        x[:, tops] = x[:, tops] & 0x8F | 0x30
    shape = [*blocks[:-1], blocks[-1] * elements]
    dtype = None if draw.type == "float32" else number_of(draw.dtype)
    return call(constant(x.reshape(-1), const), format=f"gguf:{name}", shape=shape, output_dtype=dtype)


@packed.cases(grid(format=list(LAYOUTS)))
def formats(draw: Draw, **named: str) -> Call:
    """Blocks are decoded in float32, step by step as their format lays down, and then converted once."""
    return unpack(draw, named["format"], (3, 2))


@packed.cases(grid(layout=["q4_1", "q8_k", "q4_k", "mxfp4", "nvfp4"]), types={"float32", "float16"})
def any_scale(draw: Draw, layout: str) -> Call:
    """Scales may be subnormal, infinite or NaN, and products may overflow."""
    return unpack(draw, layout, (512,), is_tame=False)


@packed.cases(
    grid(blocks={"rank4": (2, 1, 3, 1), "no-rows": (0, 2), "empty-rows": (2, 0)}, const=[True, False]),
    types=LEAD,
    name="shapes",
)
def packed_shapes(draw: Draw, blocks: Shape, const: bool) -> Call:
    """The decoded elements fill `shape` in row-major order."""
    return unpack(draw, "q4_0", blocks, const)
