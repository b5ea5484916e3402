"""The scale and the zero point of one tensor, and the ways in which those of two tensors can be related."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, constant, node
from onnx_conformance.cases.expressions import Node
from onnx_conformance.spec.types import Array, number_of

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Steps:
    """Nodes made by one instance share its initializers. `replace` makes equal ones of their own."""

    scale: Array
    zero_point: Array
    axis: int | None = None
    block_size: int | None = None
    is_fed: bool = False
    is_implicit: bool = False
    """The zero point, which must be 0, is left out wherever its type is known without it."""
    real: str | None = None
    """The type to dequantize to, if not the scale's."""

    @cached_property
    def inputs(self) -> tuple[Any, ...]:
        return tuple(constant(np.array(value), not self.is_fed) for value in (self.scale, self.zero_point))

    def quantize(self, x: Any) -> Node:
        inputs = self.inputs[:1] if self.is_implicit and self.zero_point.dtype == np.uint8 else self.inputs
        return node("QuantizeLinear", x, *inputs, axis=self.axis, block_size=self.block_size)

    def dequantize(self, x: Any) -> Node:
        return node(
            "DequantizeLinear",
            x,
            *(self.inputs[:1] if self.is_implicit else self.inputs),
            axis=self.axis,
            block_size=self.block_size,
            output_dtype=number_of(self.real) if self.real else None,
        )

    def snap(self, x: Any) -> Node:
        return self.dequantize(self.quantize(x))

    def times(self, factor: float) -> Steps:
        return replace(
            self, scale=np.asarray(self.scale.astype(np.float64) * factor).astype(self.scale.dtype)
        )

    def at(self, zero_point: Array) -> Steps:
        return replace(self, zero_point=zero_point, is_implicit=False)


def middle(draw: Draw) -> int:
    return 0 if draw.is_float else int(draw.least + draw.greatest + 1) // 2


def usual(draw: Draw, width: float = 8, shape: Shape = (), scale: str = "float32") -> Steps:
    """Steps over about `width`. An odd zero point tells whether a quotient is rounded before it is added."""
    count = int(draw.greatest) - int(draw.least)
    scales = draw.of(scale).uniform(shape, 0.7 * width / count, 1.3 * width / count)
    if draw.is_float:
        return Steps(scales, draw.array(np.zeros(shape)))
    offsets = draw.rng.integers(-(count // 8), count // 8, shape, endpoint=True)
    return Steps(scales, draw.array(np.minimum((middle(draw) + offsets) | 1, draw.greatest - 1)))


def span(values: Array) -> tuple[float, float]:
    """A range that holds the values and zero, so coarse that their last bits do not reach a model."""
    fraction, exponent = np.frexp([float(values.min(initial=0)), float(values.max(initial=0))])
    low, high = np.ldexp(np.sign(fraction) * np.ceil(np.abs(fraction) * 16 + 1 / 3) / 16, exponent)
    return float(low), float(high if high > low else 1)


def fitted(draw: Draw, values: Array, scale: Any = "float32") -> Steps:
    """What calibration on these values would choose."""
    low, high = span(values)
    if draw.is_float:
        return Steps(draw.of(scale).array(max(-low, high) / draw.greatest), draw.array(0))
    step = (high - low) / (draw.greatest - draw.least) * draw.rng.uniform(1, 1.05)
    return Steps(draw.of(scale).array(step), draw.array(draw.least + round(-low / step)))


def operand(draw: Draw, steps: Steps, shape: Shape, *, is_positive: bool = False) -> Array:
    """Quantized values from the whole type, with both of its ends, or only those that stand for positive reals."""
    low, high = draw.least, draw.greatest
    if is_positive:
        zeros, gap = steps.zero_point.astype(np.float64), max(1, (high - low) / 64)
        low, high = (zeros.max() + gap, high) if steps.scale.min() > 0 else (low, zeros.min() - gap)
    values = draw.uniform(shape, low, high)
    if values.size > 4 and not is_positive:
        values.flat[draw.rng.choice(values.size, 2, replace=False)] = draw.array([low, high])
    return values


def for_input(draw: Draw, kind: str, shape: Shape, scale: str = "float32") -> Steps:
    if kind in ("channels", "last-axis") and len(shape) > 1:
        axis = 1 if kind == "channels" else -1
        return replace(usual(draw, shape=(shape[axis],), scale=scale), axis=axis)
    steps = usual(draw, scale=scale)
    match kind:
        case "negative":
            return steps.times(-1)
        case "coarse":
            return steps.times(8)
        case "least" | "greatest":
            return steps.at(draw.array(getattr(draw, kind)))
        case "implicit":
            return replace(steps, zero_point=draw.array(0), is_implicit=True)
        case "small-zero":
            return steps.at(draw.array(37))
    return replace(steps, is_fed=kind == "fed")


def other_sign(draw: Draw) -> Draw:
    return draw.of(draw.type[1:] if draw.type.startswith("u") else f"u{draw.type}")


def for_output(draw: Draw, kind: str, source: Steps, values: Array) -> Steps:
    """The steps of a result that has these values, in some relation to those of its first operand."""
    match kind:
        case "same" if source.axis is None or (
            values.ndim > 1 and values.shape[source.axis] == source.scale.size
        ):
            return source
        case "copy":
            return replace(source)
        case "shifted":
            return source.at(draw.array(source.zero_point.astype(np.int64) + 5))
        case "stretched":
            return source.times(1.04)
        case "mirrored":
            return source.times(-1)
        case "other-sign":
            return source.at(other_sign(draw).array(source.zero_point))
        case "unit":
            step = 1 / (draw.greatest - draw.least + 1)
            return Steps(np.array(step, source.scale.dtype), draw.array(draw.least))
    steps = replace(fitted(draw, values, source.scale.dtype), is_fed=source.is_fed, real=source.real)
    return steps.times(0.3) if kind == "narrow" else steps


SIDES = {
    "fitted": ("usual", "fitted"),
    "equal": ("usual", "same"),
    "negative": ("negative", "same"),
    "negative-input": ("negative", "fitted"),
    "negative-output": ("usual", "mirrored"),
    "as-first-operand": ("usual", "copy"),
    "other-zero-point": ("usual", "shifted"),
    "other-scale": ("usual", "stretched"),
    "other-sign": ("small-zero", "other-sign"),
    "least": ("least", "same"),
    "greatest": ("greatest", "fitted"),
    "no-zero-point": ("implicit", "same"),
    "saturating": ("usual", "narrow"),
    "unit-interval": ("coarse", "unit"),
    "per-channel": ("channels", "same"),
    "per-last-axis": ("last-axis", "same"),
    "fed": ("fed", "fitted"),
}
"""The kinds of steps before an operator and after it."""
