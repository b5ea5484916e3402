"""DequantizeLinear, an operator and QuantizeLinear, which runtimes fuse into one integer kernel or delete."""

from dataclasses import replace

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node, value_of

from .layers import LAYERS, SINCE, Layer, first_form, usual_opset
from .steps import SIDES, fitted
from .wrapping import applied, operands, quantized, results

Sides = tuple[str, str]

BYTES = ("uint8", "int8")
USUAL = {name: SIDES[name] for name in ("fitted", "equal")}
COMMON = USUAL | {"negative": SIDES["negative"]}
SCALES = {
    "float16": ("float16", None),
    "float16-to-float32": ("float16", "float32"),
    "float32-to-float16": ("float32", "float16"),
}
"""The type of the scales, and that of the operator if it is another."""
PLACEMENTS = (
    *("float-ends", "float-result", "float-source", "float-operand", "constant-operand", "same-operand"),
    *("input-is-output", "result-is-output", "two-quantizers", "relu", "clip"),
)
SMOKE = {"Conv", "MaxPool", "Softmax"}
SELDOM = {"Elu", "Softplus", "Erf", "Exp", "Abs", "Neg", "Floor", "Sqrt", "Log", "Reciprocal", "Pow", "Sum"}
SELDOM |= {"LRN", "LpNormalization", "CumSum", "ReduceL2", "GatherND", "LessOrEqual", "Einsum"}
"""Few runtimes have integer kernels for these, so they get fewer cases."""
NOT_REAL = {"ArgMax", "ArgMin", "Greater", "LessOrEqual"}
"""Their results are not quantized."""


def wrap(draw: Draw, layer: Layer, sides: Sides, scale: str = "float32", real: str | None = None) -> Program:
    given = operands(draw, layer, sides, scale)
    if real:
        given = [replace(x, steps=replace(x.steps, real=real)) for x in given]
    result = applied(draw, layer, given[0].steps, [x.dequantized() for x in given])
    return graph(draw, *quantized(draw, result, given[0].steps, sides[1]))


def qdq(draw: Draw, form: Layer, sides: Sides) -> Program:
    """The operator acts on the reals that its operands stand for, and the result is rounded once."""
    return wrap(draw, form, sides)


def qdq_parameters(draw: Draw, sides: Sides) -> Program:
    """Each tensor has its own scale, of either sign, and its own zero point, and the result saturates."""
    return wrap(draw, first_form(draw.schema.name), sides)


def qdq_types(draw: Draw, sides: Sides) -> Program:
    """An operator between quantizers needs no kernel of its own for the quantized type."""
    return wrap(draw, first_form(draw.schema.name), sides)


def qdq_opsets(draw: Draw, sides: Sides) -> Program:
    """An operator between quantizers has the meaning and the defaults of the model's opset."""
    return wrap(draw, first_form(draw.schema.name), sides)


def qdq_scales(draw: Draw, scale: tuple[str, str | None], sides: Sides) -> Program:
    """Scales may be of a narrower float, or of another type than the operator computes in."""
    return wrap(draw, first_form(draw.schema.name), sides, *scale)


def qdq_placement(draw: Draw, placement: str) -> Program:
    """Only what passes through a quantizer is rounded, and every reader of a value gets it."""
    layer = first_form(draw.schema.name)
    given = operands(draw, layer, SIDES["fitted"])
    source, real = given[0].steps, draw.of("float32")
    inputs: list[object] = [x.dequantized() for x in given]
    reals = [real.uniform(shape, 0.3 if layer.is_positive else -5, 5) for shape in layer.shapes]
    match placement:
        case "float-ends":
            inputs = [x.steps.snap(values) for x, values in zip(given, reals, strict=True)]
        case "float-source":
            inputs = list(reals)
        case "float-operand":
            inputs[-1] = constant(reals[-1])
        case "constant-operand":
            inputs[-1] = given[-1].steps.dequantize(constant(given[-1].values))
        case "same-operand":
            inputs[-1] = inputs[0]
    result = applied(draw, layer, source, inputs)
    match placement:
        case "float-result":
            return graph(draw, result)
        case "float-ends":
            ends = results(draw, result, source, "fitted")
            return graph(draw, *(steps.snap(y) if steps else y for steps, y in ends))
        case "relu" | "clip":
            # The steps reach beyond the activation's limits, so saturation cannot stand in for it.
            bounds = [constant(real.array(bound)) for bound in (-0.4, 0.7)]
            limited = node("Relu", result) if placement == "relu" else node("Clip", result, *bounds)
            return graph(draw, source.quantize(limited))
        case "two-quantizers":
            return graph(draw, source.quantize(result), fitted(draw, value_of(draw, result)).quantize(result))
    extra = inputs[:1] if placement == "input-is-output" else [result] * (placement == "result-is-output")
    return graph(draw, *quantized(draw, result, source, "same" if extra else "fitted"), *extra)


def placements(operator: str) -> list[str]:
    shapes = first_form(operator).shapes
    absent = {"float-operand", "constant-operand"} if len(shapes) == 1 else set()
    if len(shapes) == 1 or shapes[0] != shapes[1] or operator in NOT_REAL | {"Sub"}:
        absent.add("same-operand")
    if operator in NOT_REAL:
        absent |= {"float-result", "float-source", "result-is-output", "two-quantizers", "relu", "clip"}
    return [placement for placement in PLACEMENTS if placement not in absent]


for operator, forms in LAYERS.items():
    topic, opsets = Topic(operator), usual_opset(operator)
    profile = "smoke" if operator in SMOKE else "full" if operator in SELDOM else "core"
    signs = BYTES[1:] if operator in SELDOM else BYTES
    topic.cases(grid(form=forms, sides=COMMON), opsets=opsets, types=BYTES, profile=profile)(qdq)

    # No real is positive when the zero point is the greatest value.
    skipped = {*COMMON, "greatest"} if first_form(operator).is_positive else COMMON.keys()
    rare = grid(sides={name: sides for name, sides in SIDES.items() if name not in skipped})
    topic.cases(rare, opsets=opsets, types=signs, profile="full")(qdq_parameters)

    others = ("uint16", "int16", "int4", "float8e4m3fn")
    topic.cases(grid(sides=USUAL), opsets=(21,), types=others, profile="full")(qdq_types)

    versions = [opset for opset in (11, 19, 21, 25) if opset >= SINCE.get(operator, 0)]
    crossed = grid(sides=USUAL).where(lambda version, sides: version != 19 or sides[1] == "same")
    topic.cases(crossed, opsets=versions, types=("int8",), profile="full")(qdq_opsets)

    scales = grid(scale=SCALES, sides=USUAL).where(
        lambda version, scale, sides: (
            version == 21 if scale[1] is None else (version, sides[1]) == (23, "fitted")
        )
    )
    topic.cases(scales, opsets=(21, 23), types=("uint8",), profile="full")(qdq_scales)

    topic.cases(grid(placement=placements(operator)), opsets=opsets, types=signs, profile="full")(
        qdq_placement
    )
