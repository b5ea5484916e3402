"""The parts of DequantizeLinear, an operator and QuantizeLinear, for scenarios to put together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod, sqrt
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, constant, value_of
from onnx_conformance.cases.expressions import Node
from onnx_conformance.spec.types import Array, is_float

from .layers import Layer
from .steps import Steps, for_input, for_output, middle, operand, usual


@dataclass(frozen=True)
class Operand:
    steps: Steps
    values: Array

    def dequantized(self) -> Node:
        return self.steps.dequantize(self.values)


def operands(draw: Draw, layer: Layer, sides: tuple[str, str], scale: str = "float32") -> list[Operand]:
    """Where the result is to have the same steps as its operands, they all share them."""
    each = [for_input(draw, sides[0], shape, scale) for shape in layer.shapes]
    if sides[1] == "same" and each[0].axis is None:
        each = each[:1] * len(each)
    return [
        Operand(steps, operand(draw, steps, shape, is_positive=layer.is_positive))
        for steps, shape in zip(each, layer.shapes, strict=True)
    ]


def weights_of(draw: Draw, layer: Layer, per: str = "tensor", scale: Any = "float32") -> Operand:
    """Weights that keep the result about as large as the input. They are symmetric unless `per` says otherwise."""
    assert layer.weights is not None
    granularity, _, variant = per.partition("-")
    other = int(layer.axis == 0) if len(layer.weights) > 2 else len(layer.weights) - 1 - layer.axis
    axis = {"tensor": None, "channel": layer.axis, "input": other}[granularity]
    shape = () if axis is None else (layer.weights[axis],)
    steps = usual(draw, 3 / sqrt(prod(layer.weights) / layer.weights[layer.axis]), shape, scale)
    if variant != "offset":
        steps = steps.at(draw.array(np.full(shape, middle(draw))))
    if variant == "negative":
        steps = replace(
            steps,
            scale=np.where(np.arange(prod(shape)).reshape(shape) % 2, 1, -1).astype(steps.scale.dtype)
            * steps.scale,
        )
    if variant == "backward" and axis is not None:
        axis -= len(layer.weights)
    return Operand(replace(steps, axis=axis), operand(draw, steps, layer.weights))


def bias_of(draw: Draw, layer: Layer, source: Steps, weights: Steps, kind: str = "product") -> Any:
    """An int32 bias usually has the product of the two scales, so that it can be added to the integer sum."""
    if layer.bias is None or kind == "none":
        return None
    real = draw.of(source.real or source.scale.dtype)
    if kind == "float":
        return constant(real.tensor(layer.bias))
    if kind == "int8":
        steps = usual(draw.of("int8"), scale=real.type)
        return steps.dequantize(constant(operand(draw.of("int8"), steps, layer.bias)))
    is_per_channel = weights.axis is not None and weights.scale.shape == layer.bias[-1:]
    factor = weights.scale if is_per_channel else weights.scale.flat[0]
    scale = np.asarray(source.scale.flat[0] * factor)
    reach = int(min(1 / np.abs(scale.astype(np.float64)).max(), real.greatest / 2, 2**30))
    steps = Steps(
        scale,
        np.zeros(scale.shape, np.int32),
        len(layer.bias) - 1 if is_per_channel else None,
        is_implicit=kind == "implicit",
        real=source.real,
    )
    stretch = {"other-scale": 2.7, "near-scale": 1.008}.get(kind, 1)
    reach *= 12 if kind == "near-scale" else 1
    return steps.times(stretch).dequantize(constant(draw.of("int32").integers(layer.bias, -reach, reach)))


def learned(draw: Draw, layer: Layer, source: Steps) -> list[Any]:
    """The layer's weights and bias, if it has any, quantized in the usual way."""
    if layer.weights is None:
        return []
    stored = draw.of("int8") if draw.dtype.itemsize > 1 else draw
    weights = weights_of(stored, layer, scale=source.scale.dtype)
    steps = replace(weights.steps, real=source.real)
    return [steps.dequantize(constant(weights.values)), bias_of(draw, layer, source, steps)]


def applied(draw: Draw, layer: Layer, source: Steps, inputs: list[Any]) -> Node:
    return layer.apply(draw.of(source.real or source.scale.dtype), *inputs, *learned(draw, layer, source))


def results(draw: Draw, result: Node, source: Steps, kind: str) -> list[tuple[Steps | None, Any]]:
    """Each output of a node with the steps to quantize it by, or None for indices and booleans."""
    outputs = [result[index] for index in range(result.outputs)]
    values = [value_of(draw, output) for output in outputs]
    return [
        (for_output(draw, kind, source, value) if is_float(value.dtype) else None, output)
        for value, output in zip(values, outputs, strict=True)
    ]


def quantized(draw: Draw, result: Node, source: Steps, kind: str = "fitted") -> list[Any]:
    return [steps.quantize(y) if steps else y for steps, y in results(draw, result, source, kind)]
