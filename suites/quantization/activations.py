"""Relu and Clip before QuantizeLinear, which optimizers delete when saturation seems to do their work."""

from dataclasses import replace
from typing import Any

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .steps import Steps, middle, operand, usual

ZERO_POINTS = ("least", "middle", "above-least", "omitted")
PRODUCERS = ("input", "dequantized", "Conv", "Add")
BOUNDS = {
    "as-steps": (0, 0),
    "wider": (-9, 9),
    "low-inside": (3, 9),
    "high-inside": (-9, -3),
    "just-inside": (0.7, -0.7),
    "no-low": (None, -3),
    "no-high": (3, None),
}
"""How many steps each limit lies above the matching end of the quantized range."""
TYPES = ("uint8", "int8")
WIDTHS = ("uint16", "int16", "uint4", "int4")


def steps_at(draw: Draw, zero_point: str, sign: int) -> Steps:
    chosen = {"least": draw.least, "middle": middle(draw), "above-least": draw.least + 2, "omitted": 0}
    steps = usual(draw, 4).at(draw.array(chosen[zero_point])).times(sign)
    return replace(steps, is_implicit=zero_point == "omitted")


def produced(draw: Draw, producer: str) -> Any:
    """Values that reach beyond the quantized range on both sides."""
    shape = (1, 2, 5, 7)
    if producer == "input":
        return draw.of("float32").uniform(shape, -7, 7)
    steps = usual(draw, 14)
    x = steps.dequantize(operand(draw, steps, shape))
    if producer == "dequantized":
        return x
    steps = usual(draw, 2)
    other = operand(draw, steps, (2, 2, 2, 1) if producer == "Conv" else shape)
    return node(producer, x, steps.dequantize(constant(other, producer == "Conv")))


def before_quantize(draw: Draw, zero_point: str, sign: int, producer: str) -> Program:
    """Saturation stands in for Relu only if the scale is positive and the zero point is the least value."""
    return graph(draw, steps_at(draw, zero_point, sign).quantize(node("Relu", produced(draw, producer))))


def clipped(
    draw: Draw, bounds: tuple[float | None, ...], zero_point: str, sign: int, producer: str, const: bool
) -> Program:
    """Saturation stands in for Clip only if neither limit lies inside the quantized range."""
    steps = steps_at(draw, zero_point, sign)
    scale = float(steps.scale)
    ends = sorted((end - int(steps.zero_point)) * scale for end in (draw.least, draw.greatest))
    limits = [
        None if by is None else constant(draw.of("float32").array(end + by * abs(scale)), const)
        for end, by in zip(ends, bounds, strict=True)
    ]
    return graph(draw, steps.quantize(node("Clip", produced(draw, producer), *limits)))


relu, clip = Topic("Relu"), Topic("Clip")
relu.cases(grid(zero_point=ZERO_POINTS, sign=[1, -1], producer=PRODUCERS), types=TYPES)(before_quantize)
relu.cases(grid(zero_point=ZERO_POINTS, sign=[1, -1], producer=PRODUCERS[1:2]), opsets=(21,), types=WIDTHS)(
    before_quantize
)

FEW = {name: BOUNDS[name] for name in ("as-steps", "low-inside", "high-inside")}
points = grid(bounds=BOUNDS, zero_point=ZERO_POINTS[:2], sign=[1], producer=PRODUCERS[:3], const=[True])
points += grid(bounds=FEW, zero_point=["omitted"], sign=[1], producer=["Add"], const=[True, False])
points += grid(bounds=FEW, zero_point=ZERO_POINTS[:2], sign=[-1], producer=PRODUCERS[1:3], const=[True])
clip.cases(points, types=TYPES, name="before_quantize")(clipped)
points = grid(bounds=BOUNDS, zero_point=["least"], sign=[1], producer=["dequantized"], const=[True])
clip.cases(points, opsets=(21,), types=WIDTHS, name="before_quantize")(clipped)
