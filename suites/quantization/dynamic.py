"""An integer product between DynamicQuantizeLinear and a rescaling, which runtimes fuse into one kernel."""

from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node
from onnx_conformance.spec.types import number_of

from .steps import Shape, usual
from .weights import near_ends

BYTES = ("int8", "uint8")
SHAPES: dict[str, tuple[Shape, Shape]] = {
    "batched": ((2, 6, 9), (9, 6)),
    "matrix": ((5, 35), (35, 17)),
    "vector": ((9,), (9, 6)),
    "stacked": ((2, 6, 9), (2, 9, 6)),
}
SPANS = {"mixed": (-2, 3), "positive": (1, 3), "negative": (-3, -1), "high": (2.8, 3)}
TAILS: dict[str, Shape | None] = {
    "none": None,
    "columns": (6,),
    "scalar": (),
    "single": (1,),
    "rows": (6, 1),
    "full": (2, 6, 6),
    "higher-rank": (1, 1, 1, 6),
}

mat_mul, conv = Topic("MatMulInteger"), Topic("ConvInteger")


def rescaled(product: Any, scales: list[Any], order: str = "together") -> Any:
    real = node("Cast", product, to=number_of("float32"))
    match order:
        case "swapped":
            return node("Mul", node("Mul", *scales[::-1]), real)
        case "in-turn":
            return node("Mul", node("Mul", real, scales[0]), scales[1])
    return node("Mul", real, node("Mul", *scales))


def dynamic(
    draw: Draw, x: Any, w: Any, scale: Shape, zero_point: Shape | None, **attributes: Any
) -> list[Any]:
    """The quantizer, the integer product and the weights' scale."""
    quantizer = node("DynamicQuantizeLinear", x, outputs=3)
    zero = None if zero_point is None else constant(usual(draw, shape=zero_point).zero_point)
    product = node(draw.schema.name, quantizer[0], w, quantizer[2], zero, **attributes)
    return [quantizer, product, constant(usual(draw, 2, scale).scale)]


@mat_mul.cases(
    grid(shapes=SHAPES, per=["tensor", "column"], zero_point=[True, False], const=[True, False]),
    types=BYTES,
    profile="smoke",
)
def dynamically_quantized(
    draw: Draw, shapes: tuple[Shape, Shape], per: str, zero_point: bool, const: bool
) -> Program:
    """The whole input shares one scale, and the integer sum is multiplied by it and by the weights'."""
    x, w = shapes
    columns = () if per == "tensor" else w[-1:] if len(w) == 2 else (w[0], 1, w[-1])
    values = draw.of("float32").uniform(x, -2, 3), constant(draw.wide(w), const)
    quantizer, product, scale = dynamic(draw, *values, columns, columns if zero_point else None)
    return graph(draw, rescaled(product, [quantizer[1], scale]))


@mat_mul.cases(grid(span=SPANS), types=BYTES)
def dynamic_ranges(draw: Draw, span: tuple[float, float]) -> Program:
    """The input's range is widened to hold zero, and no sum of two products saturates at 16 bits."""
    x = draw.of("float32").uniform((3, 34), *span)
    quantizer, product, scale = dynamic(draw, x, constant(near_ends(draw, (34, 5), 1)), (), ())
    return graph(draw, rescaled(product, [quantizer[1], scale]))


@mat_mul.cases(
    grid(bias=TAILS, scale={"columns": (6,)}, order=["together"], source=["dynamic", "fed"])
    + grid(
        bias={"none": None},
        scale={name: TAILS[name] for name in ("scalar", "rows", "full", "higher-rank")},
        order=["together", "swapped", "in-turn"],
        source=["dynamic", "fed"],
    ),
    types=BYTES,
)
def rescaled_sum(draw: Draw, bias: Shape | None, scale: Shape, order: str, source: str) -> Program:
    """The scale and the bias that follow an integer product broadcast as in any Mul and Add."""
    (x, w), real = SHAPES["batched"], draw.of("float32")
    weights = constant(draw.wide(w))
    quantizer, product, factor = dynamic(draw, real.tensor(x), weights, scale, ())
    own: Any = quantizer[1]
    if source == "fed":
        steps = usual(draw.of("uint8"))
        product = node(
            "MatMulInteger", draw.of("uint8").wide(x), weights, steps.zero_point, product.inputs[3]
        )
        own = steps.scale
    y = rescaled(product, [own, factor], order)
    return graph(draw, y if bias is None else node("Add", y, constant(real.tensor(bias))))


@mat_mul.cases(
    grid(use=["quantized", "scale", "zero-point", "sum", "two-products", "other-scale"]), types=BYTES
)
def dynamic_uses(draw: Draw, use: str) -> Program:
    """Other nodes can read each value of the pattern, and the scale need not be that of the quantizer."""
    x, w = SHAPES["batched"]
    quantizer, product, scale = dynamic(draw, draw.of("float32").tensor(x), constant(draw.wide(w)), (), ())
    own = np.array(0.3, np.float32) if use == "other-scale" else quantizer[1]
    second = node("MatMulInteger", quantizer[0], constant(draw.wide(w)), quantizer[2])
    extra = {
        "quantized": [quantizer[0]],
        "scale": [quantizer[1]],
        "zero-point": [quantizer[2]],
        "sum": [product],
        "two-products": [rescaled(second, [own, scale])],
    }
    return graph(draw, rescaled(product, [own, scale]), *extra.get(use, []))


@conv.cases(
    grid(span=SPANS, groups=[1, 4], per=["tensor", "channel"]), types=BYTES, name="dynamically_quantized"
)
def dynamic_conv(draw: Draw, span: tuple[float, float], groups: int, per: str) -> Program:
    """Padding stands for zero, so it has the value of the zero point that the quantizer chose."""
    x, w = draw.of("float32").uniform((2, 4, 3, 4), *span), constant(draw.wide((4, 4 // groups, 2, 3)))
    maps = () if per == "tensor" else (4, 1, 1)
    quantizer, product, scale = dynamic(draw, x, w, maps, (), group=groups, pads=[1, 0, 1, 2])
    return graph(draw, rescaled(product, [quantizer[1], scale]))
