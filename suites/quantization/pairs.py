"""Quantizers and dequantizers back to back, which look like identities and seldom are."""

from dataclasses import replace
from typing import Any

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node, value_of
from onnx_conformance.spec.types import number_of

from .steps import SIDES, Steps, for_input, for_output, operand, other_sign, usual

SHAPE = (3, 3, 11)
BYTES = ("uint8", "int8")
WIDTHS = ("uint16", "int16", "int4", "uint4")
SECONDS = ("same", "copy", "shifted", "stretched", "finer", "coarser", "mirrored", "other-sign", "other-axis")

quantize = Topic("QuantizeLinear")
dequantize = Topic("DequantizeLinear")


@dequantize.cases(grid(sides=SIDES), types=BYTES)
@dequantize.cases(
    grid(sides={name: SIDES[name] for name in ("fitted", "equal", "negative-output", "saturating")}),
    opsets=(21,),
    types=WIDTHS,
)
def requantized(draw: Draw, sides: tuple[str, str]) -> Program:
    """Quantizing undoes dequantizing only if the type, the scale and the zero point are all the same."""
    steps = for_input(draw, sides[0], SHAPE)
    real = steps.dequantize(operand(draw, steps, SHAPE))
    return graph(draw, for_output(draw, sides[1], steps, value_of(draw, real)).quantize(real))


@dequantize.cases(grid(through=["float16", "bfloat16", "int32"]), opsets=(21,), types=("int16", "uint8"))
def cast_between(draw: Draw, through: str) -> Program:
    """A cast to a narrower type and back rounds, even between equal steps."""
    steps = usual(draw, 40)
    narrow = node("Cast", steps.dequantize(operand(draw, steps, SHAPE)), to=number_of(through))
    return graph(draw, steps.quantize(node("Cast", narrow, to=number_of("float32"))))


@quantize.cases(
    grid(steps=["usual", "negative", "least", "implicit", "channels", "fed"], const=[False, True]),
    types=BYTES,
)
@quantize.cases(grid(steps=["usual"], const=[False, True]), opsets=(21,), types=(*WIDTHS, "float8e4m3fn"))
def round_trip(draw: Draw, steps: str, const: bool) -> Program:
    """Dequantizing does not undo the rounding and the saturation, of a constant or of an input."""
    real = draw.of("float32")
    snapped = for_input(draw, steps, SHAPE).snap(constant(real.uniform(SHAPE, -7, 7), const))
    return graph(draw, node("Add", snapped, real.tensor(SHAPE)))


@quantize.cases(
    grid(zero_point=["given", "omitted"]), opsets=(21, 23), types=(*BYTES, *WIDTHS), profile="full"
)
def stated_type(draw: Draw, zero_point: str) -> Program:
    """A quantizer may state the type of its result, whether or not a zero point tells it too."""
    steps, x = usual(draw), draw.of("float32").uniform(SHAPE, -3, 3)
    inputs = steps.inputs[: 1 + (zero_point == "given")]
    stored = node("QuantizeLinear", x, *inputs, output_dtype=number_of(draw.dtype))
    return graph(draw, node("DequantizeLinear", stored, *inputs))


MOVES: dict[str, dict[str, Any]] = {
    "Reshape": {"shape": [9, -1]},
    "Transpose": {},
    "Slice": {"starts": [1], "ends": [3]},
}


@dequantize.cases(grid(by=list(MOVES)), opsets=(13, 21), types=("int32", *BYTES), profile="full")
def moved_after(draw: Draw, by: str) -> Program:
    """A dequantized tensor that is only moved keeps its values. Nothing quantizes it again, in any type."""
    scale = constant(draw.of("float32").array(0.375))
    real = node("DequantizeLinear", draw.tensor(SHAPE), scale)
    return graph(draw, node(by, real, **MOVES[by]))


@quantize.cases(grid(second=SECONDS[2:]), types=BYTES)
def mismatched(draw: Draw, second: str) -> Program:
    """A dequantizer uses its own scale and zero point, not those that the values were quantized with."""
    first, other = related(draw, second)
    stored: Any = first.quantize(draw.of("float32").uniform(SHAPE, -7, 7))
    if second == "other-sign":
        stored = node("Cast", stored, to=number_of(other.zero_point.dtype))
    return graph(draw, other.dequantize(stored))


def related(draw: Draw, kind: str) -> tuple[Steps, Steps]:
    first = for_input(draw, "channels" if kind == "other-axis" else "usual", SHAPE)
    match kind:
        case "finer" | "coarser":
            return first, first.times(0.13 if kind == "finer" else 7.3)
        case "other-axis":
            return first, replace(first, axis=0)
        case "other-sign":
            return first, usual(other_sign(draw))
    return first, for_output(draw, kind, first, first.scale)


@quantize.cases(
    grid(second=SECONDS, use=["alone", "output", "branches", "thrice"]), types=BYTES, profile="smoke"
)
@quantize.cases(grid(second=["copy", "finer", "coarser"], use=["alone"]), opsets=(21,), types=WIDTHS)
def chain(draw: Draw, second: str, use: str) -> Program:
    """Each pair of a chain rounds to its own steps and saturates at its own limits."""
    first, other = related(draw, second)
    once = first.snap(draw.of("float32").uniform(SHAPE, -7, 7))
    stored = other.quantize(once)
    twice = other.dequantize(stored)
    # Optimizers leave alone a pair that ends in an output of the graph.
    ends = [first.snap(twice)] if use == "thrice" else [twice]
    ends += [replace(other).dequantize(stored)] if use == "branches" else []
    return graph(draw, *(node("Neg", end) for end in ends), *([once] if use == "output" else []))


@quantize.cases(grid(second=SECONDS[1:]), types=BYTES)
def siblings(draw: Draw, second: str) -> Program:
    """Two quantizers of one value are the same only if their parameters and their attributes are."""
    x = draw.of("float32").uniform(SHAPE, -7, 7)
    return graph(draw, *(steps.snap(x) for steps in related(draw, second)))
