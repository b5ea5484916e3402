"""The weights and the bias of a quantized convolution or product."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .layers import LAYERS, Layer, first_form
from .steps import SIDES, Steps, operand, usual
from .wrapping import Operand, bias_of, operands, quantized, weights_of

BYTES = ("uint8", "int8")
RESULTS = ("quantized", "float")
PER = (
    *("channel", "tensor", "tensor-offset", "channel-offset"),
    *("channel-negative", "channel-backward", "input"),
)
BIASES = ("product", "none", "implicit", "other-scale", "near-scale", "int8", "float")
SOURCES = ("quantized-here", "fed", "float", "transposed", "reshaped", "shared", "output")
FORMS = {
    "Conv": ("plain", "pointwise", "depthwise", "grouped"),
    "ConvTranspose": ("plain",),
    "Gemm": ("plain", "transposed-b"),
    "MatMul": ("plain", "matrix", "batched"),
}


def finish(draw: Draw, product: Any, source: Steps, result: str) -> Program:
    return graph(draw, *(quantized(draw, product, source) if result == "quantized" else [product]))


def multiplied(
    draw: Draw, layer: Layer, x: Operand, w: Operand, result: str, bias: str = "product"
) -> Program:
    inputs = [x.dequantized(), w.steps.dequantize(constant(w.values))]
    if draw.schema.name == "MatMul" and bias != "product":
        assert layer.weights is not None
        added = bias_of(draw, replace(layer, bias=layer.weights[-1:]), x.steps, w.steps, bias)
        return finish(draw, node("Add", node("MatMul", *inputs), added), x.steps, result)
    product = layer.apply(draw.of("float32"), *inputs, bias_of(draw, layer, x.steps, w.steps, bias))
    return finish(draw, product, x.steps, result)


def qdq_weights(draw: Draw, form: Layer, weights: str, per: str, result: str) -> Program:
    """Weights have a type of their own, and may have a scale and a zero point for each slice along any axis."""
    x = operands(draw, form, SIDES["fitted"])[0]
    return multiplied(draw, form, x, weights_of(draw.of(weights), form, per), result)


def qdq_weight_widths(draw: Draw, weights: str, per: str) -> Program:
    """Activations and weights need not have the same width."""
    return qdq_weights(draw, first_form(draw.schema.name), weights, per, "quantized")


def qdq_bias(draw: Draw, bias: str, per: str, result: str) -> Program:
    """A bias stands for its own scale times its values, whether or not that is the scale of the integer sum."""
    layer = first_form(draw.schema.name)
    x = operands(draw, layer, SIDES["fitted"])[0]
    return multiplied(draw, layer, x, weights_of(draw, layer, per), result, bias)


def near_ends(draw: Draw, shape: tuple[int, ...], axis: int) -> Any:
    """Slices along an axis that lie near the top of the type and near its bottom in turn."""
    high = draw.integers(shape, draw.greatest - 9, draw.greatest)
    return np.where(np.indices(shape)[axis] % 2, draw.integers(shape, draw.least, draw.least + 9), high)


def qdq_full_range(draw: Draw, form: Layer, weights: str, result: str) -> Program:
    """No product, nor any sum of two, saturates at 16 bits."""
    assert form.weights is not None
    stored = draw.of(weights)
    x = Operand(usual(draw).at(draw.array(draw.least)), near_ends(draw, form.shapes[0], 0))
    w = replace(weights_of(stored, form), values=near_ends(stored, form.weights, form.axis))
    return multiplied(draw, form, x, w, result)


def qdq_weight_source(draw: Draw, source: str, per: str) -> Program:
    """Weights are what the graph makes them, and are rounded only if it quantizes them."""
    layer, real = first_form(draw.schema.name), draw.of("float32")
    x, w = operands(draw, layer, SIDES["fitted"])[0], weights_of(draw.of("int8"), layer, per)
    shape, rank = w.values.shape, w.values.ndim
    reach = 127 * float(w.steps.scale.max())
    weights: Any = w.steps.dequantize(constant(w.values, source != "fed"))
    match source:
        case "quantized-here":
            weights = w.steps.snap(constant(real.uniform(shape, -reach, reach)))
        case "float":
            # One large weight leaves the others few steps, for a runtime that quantizes them unasked.
            values = real.uniform(shape, -reach, reach)
            values.flat[0] = 9 * reach
            weights = constant(values)
        case "transposed":
            steps = replace(w.steps, axis=None if w.steps.axis is None else rank - 1 - w.steps.axis)
            weights = node("Transpose", steps.dequantize(constant(np.ascontiguousarray(w.values.T))))
        case "reshaped":
            flat = w.steps.dequantize(constant(w.values.reshape(*shape[:2], prod(shape[2:]))))
            weights = node("Reshape", flat, shape=list(shape))
    inputs = [x]
    if source == "shared":
        steps = usual(draw)
        inputs.append(Operand(steps, operand(draw, steps, layer.shapes[0])))
    products = [quantized(draw, layer.apply(real, i.dequantized(), weights), i.steps)[0] for i in inputs]
    return graph(draw, *products, *([weights] if source == "output" else []))


for operator, names in FORMS.items():
    topic, forms = Topic(operator), {name: LAYERS[operator][name] for name in names}
    first = {names[0]: forms[names[0]]}
    points = grid(form=forms, weights=BYTES[::-1], per=PER, result=RESULTS[:1])
    points += grid(form=first, weights=BYTES[::-1], per=PER, result=RESULTS[1:])
    topic.cases(points, types=BYTES)(qdq_weights)

    widths = grid(weights=["int8", "int4", "uint4", "int16"], per=["channel", "tensor-offset"])
    topic.cases(widths, opsets=(21,), types=("uint16", "int16", "uint8"))(qdq_weight_widths)

    # MatMul has no bias of its own, so an Add follows it.
    biases = BIASES[2:] if operator == "MatMul" else BIASES
    topic.cases(grid(bias=biases, per=PER[:2], result=RESULTS), types=BYTES)(qdq_bias)

    ends = grid(form=forms, weights=BYTES[::-1], result=RESULTS)
    topic.cases(ends, types=BYTES, profile="smoke" if operator == "MatMul" else "core")(qdq_full_range)
    topic.cases(grid(source=SOURCES, per=PER[:2]), types=BYTES)(qdq_weight_source)
