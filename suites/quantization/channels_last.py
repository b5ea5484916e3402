"""An operator between two Transposes, as channels-last models have it. Optimizers cancel the pair."""

from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node, value_of
from onnx_conformance.spec.types import DType

from .layers import GLOBAL_POOLS, LAYERS, Layer, first_form, usual_opset
from .steps import SIDES, Shape, Steps
from .wrapping import applied, operands, results

Permutations = tuple[str, str]

INVERSE = ("first", "last")
NEAR_MISSES = {
    "twice-first": ("first", "first"),
    "swapped-planes": ("first", "last-swapped"),
    "reversed": ("reversed", "reversed"),
    "backward": ("last", "first"),
    "before-only": ("first", "none"),
}
"""The permutations before the operator and after it."""
QUANTIZERS = ("inside", "outside", "around-each", "per-channel")
"""Whether the Transposes move integers, move reals, or each have quantizers of their own."""
BLIND = {"Identity", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Elu", "Gelu", "Softplus", "Erf", "Exp"}
BLIND |= {"Abs", "Neg", "Floor", "Sqrt", "Log", "Reciprocal", "Min", "Sum", "LessOrEqual", "Pow"}
"""Elementwise operators that know no layout. Relu, Clip, Add and a few more stand for them."""


def permutation(kind: str, rank: int) -> list[int]:
    axes = list(range(rank))
    if rank < 3 or kind == "reversed":
        return axes[::-1]
    return {
        "first": [0, rank - 1, *axes[1:-1]],
        "last": [0, *axes[2:], 1],
        "last-swapped": [0, *axes[:1:-1], 1],
    }[kind]


def stored(values: Any, kind: str) -> Any:
    """The array that a Transpose of this kind turns into `values`."""
    return values.transpose(np.argsort(permutation(kind, values.ndim))).copy()


def moved(x: Any, kind: str, rank: int) -> Any:
    return x if kind == "none" or rank < 2 else node("Transpose", x, perm=permutation(kind, rank))


def in_floats(draw: Draw, layer: Layer, kinds: Permutations, *, is_shared: bool = False) -> Program:
    rank = max(map(len, layer.shapes))

    def given(shape: Shape) -> Any:
        values = draw.uniform(shape, 0.25 if layer.is_positive else -2, 2)
        return moved(stored(values, kinds[0]), kinds[0], rank) if len(shape) == rank else constant(values)

    inputs = [given(shape) for shape in layer.shapes]
    learned = [constant(draw.tensor(shape)) for shape in (layer.weights, layer.bias) if shape]
    result = layer.apply(draw, *inputs, *learned)
    outputs = [result[index] for index in range(result.outputs)]
    ends = [moved(y, kinds[1], value_of(draw, y).ndim) for y in outputs]
    return graph(draw, *ends, *([inputs[0], result] if is_shared else []))


def across(steps: Steps, kind: str, rank: int) -> Steps:
    """The same steps for a tensor on the channels-last side of a Transpose."""
    return steps if steps.axis is None else replace(steps, axis=permutation(kind, rank)[steps.axis])


def in_steps(draw: Draw, layer: Layer, quantizers: str) -> Program:
    sides = SIDES[{"per-channel": "per-channel", "inside": "equal"}.get(quantizers, "fitted")]
    given, inputs = operands(draw, layer, sides), []
    for x in given:
        values, rank = stored(x.values, "first"), x.values.ndim
        if quantizers == "inside":
            inputs.append(x.steps.dequantize(moved(values, "first", rank)))
        else:
            real = moved(across(x.steps, "first", rank).dequantize(values), "first", rank)
            inputs.append(x.steps.snap(real) if quantizers == "around-each" else real)
    source, ends = given[0].steps, []
    for steps, y in results(draw, applied(draw, layer, source, inputs), source, sides[1]):
        value = value_of(draw, y)
        if steps is None:
            ends.append(moved(y, "last", value.ndim))
        elif quantizers == "inside":
            ends.append(moved(steps.quantize(y), "last", value.ndim))
        else:
            real = moved(steps.snap(y) if quantizers == "around-each" else y, "last", value.ndim)
            ends.append(across(steps, "first", value.ndim).quantize(real))
    return graph(draw, *ends)


def channels_last(draw: Draw, form: Layer) -> Program:
    """Axes, pads, scales and broadcasting refer to the layout between the Transposes."""
    return in_floats(draw, form, INVERSE) if draw.is_float else in_steps(draw, form, "inside")


def is_sharp(form: Layer, dtype: DType) -> bool:
    """The bound on a float16 sum over a large plane would admit any answer."""
    return dtype != np.float16 or form is not GLOBAL_POOLS["large"]


def channels_last_qdq(draw: Draw, quantizers: str) -> Program:
    """A Transpose may cross a quantizer only if that quantizer's axis moves with it."""
    return in_steps(draw, first_form(draw.schema.name), quantizers)


def other_layouts(draw: Draw, permutations: Permutations) -> Program:
    """Two Transposes cancel only if each is the other's inverse, and not every such pair moves the channels."""
    return in_floats(draw, first_form(draw.schema.name), permutations)


def both_layouts(draw: Draw) -> Program:
    """Values between the Transposes keep their own layout for other readers."""
    return in_floats(draw, first_form(draw.schema.name), INVERSE, is_shared=True)


for operator, forms in LAYERS.items():
    if operator in BLIND:
        continue
    topic, opsets = Topic(operator), usual_opset(operator)
    is_windowed = "Pool" in operator or "Conv" in operator or operator == "Resize"
    first = grid(form=dict(list(forms.items())[:1]))
    profile = "smoke" if operator == "Resize" else "core"
    if is_windowed:
        points = grid(form=forms).where(is_sharp)
        topic.cases(points, opsets=opsets, types=("float32", "int8", "float16"), profile=profile)(
            channels_last
        )
    else:
        topic.cases(grid(form=forms), opsets=opsets, types=("float32",))(channels_last)
        narrow = ("int8",) if operator == "CumSum" else ("int8", "float16")  # It has float16 from opset 14.
        topic.cases(grid(form=forms), opsets=opsets, types=narrow, profile="full")(channels_last)
    # Axes became inputs, and Resize and Pad gained them, between these opsets.
    topic.cases(first, opsets=(21,), profile="full")(channels_last)
    topic.cases(grid(quantizers=QUANTIZERS[1:]), opsets=opsets, types=("int8",), profile="full")(
        channels_last_qdq
    )
    topic.cases(grid(permutations=NEAR_MISSES), opsets=opsets, profile="full")(other_layouts)
    topic.cases(opsets=opsets, profile="full")(both_layouts)
