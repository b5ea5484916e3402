"""The operators that quantizers wrap and that layout optimizers move, each in its usual forms."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, constant, node
from onnx_conformance.cases.expressions import Node

from .steps import Shape

IMAGE = (2, 4, 5, 6)
CUBE = (2, 4, 4, 4)
"""With equal sizes, a mistaken axis changes values and not shapes."""
WIDE = (1, 35, 4, 3)
"""More channels than a vector register holds, and a remainder."""


@dataclass(frozen=True)
class Layer:
    shapes: tuple[Shape, ...]
    """Of the operands that come from earlier layers."""
    named: Mapping[str, Any] = field(default_factory=dict)
    """Attributes and other inputs. A function is called with a draw of the real type."""
    weights: Shape | None = None
    axis: int = 0
    """That of the weights' output channels."""
    bias: Shape | None = None
    outputs: int = 1
    is_positive: bool = False
    """The operands must be."""

    def apply(self, draw: Draw, *operands: Any) -> Node:
        """The node of the case's own operator."""
        named = {name: value(draw) if callable(value) else value for name, value in self.named.items()}
        first = [named.pop("condition")] if "condition" in named else []
        return node(draw.schema.name, *first, *operands, outputs=self.outputs, **named)


def on(*shapes: Shape, **named: Any) -> Layer:
    return Layer(shapes or (IMAGE,), named)


def weighted(
    shape: Shape, weights: Shape, axis: int = 0, bias: Shape | None = None, /, **named: Any
) -> Layer:
    return Layer((shape,), named, weights, axis, bias)


def real(value: Any) -> Callable[[Draw], Any]:
    return lambda draw: constant(draw.array(value))


def positive(layer: Layer) -> Layer:
    return replace(layer, is_positive=True)


def conv(shape: Shape, weights: Shape, **named: Any) -> Layer:
    return weighted(shape, weights, 0, weights[:1], **named)


def resize(mode: str, transformation: str | None, target: Mapping[str, Any], **named: Any) -> Layer:
    return on(mode=mode, coordinate_transformation_mode=transformation, **target, **named)


def floats(*values: float) -> Any:
    return constant(np.array(values, np.float32))


def indices(shape: Shape, count: int) -> Callable[[Draw], Any]:
    return lambda draw: constant(draw.of("int64").integers(shape, -count, count - 1))


def channels(low: float, high: float) -> Callable[[Draw], Any]:
    return lambda draw: constant(draw.uniform(IMAGE[1:2], low, high))


def mask(shape: Shape) -> Callable[[Draw], Any]:
    return lambda draw: draw.rng.random(shape) < 0.5


PAIRS = {
    "plain": on(IMAGE, IMAGE),
    "channels": on(CUBE, (4, 1, 1)),
    "last-axis": on(CUBE, (4,)),
    "scalar": on(IMAGE, ()),
    "scalar-first": on((), IMAGE),
    "crossed": on((2, 1, 5, 1), (1, 4, 1, 6)),
}
POOLS = {
    "plain": on(kernel_shape=[2, 3], strides=[2, 1]),
    "padded": on(kernel_shape=[3, 3], pads=[1, 0, 2, 1]),
    "same-upper": on(kernel_shape=[2, 3], strides=[1, 2], auto_pad="SAME_UPPER"),
    "same-lower": on(kernel_shape=[2, 3], strides=[1, 2], auto_pad="SAME_LOWER"),
    "ceil": on(kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    "whole": on(kernel_shape=[5, 6]),
    "whole-padded": on(kernel_shape=[5, 6], pads=[1, 1, 1, 1]),
    "wide": on(WIDE, kernel_shape=[2, 2]),
    "blocked": on((1, 16, 3, 4), kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
    "1d": on((2, 3, 7), kernel_shape=[3], pads=[1, 0]),
    "3d": on((1, 2, 3, 4, 5), kernel_shape=[2, 2, 3]),
}
GLOBAL_POOLS = {"plain": on(), "wide": on(WIDE), "1d": on((2, 3, 7)), "large": on((1, 3, 19, 23))}
REDUCTIONS = {
    "spatial": on((2, 4, 3, 5), axes=[2, 3]),  # A mean of an odd number of steps never lies on a tie.
    "channels": on(CUBE, axes=[1], keepdims=0),
    "last-axis": on(CUBE, axes=[-1], keepdims=0),
    "all": on((1, 2, 3, 2)),
}
SOFTMAXES = {
    "plain": on(),
    "channels": on(axis=1),
    "rows": on(axis=-2),
    "pair": on((9, 2)),
    "single": on((5, 1)),
    "long": on((2, 301)),
}
UP, DOWN = {"scales": floats(1, 1, 2, 3)}, {"sizes": [2, 4, 3, 5]}
RESIZES = {
    f"{mode}-{(transformation or 'half_pixel')}-{direction}": resize(mode, transformation, target)
    for mode in ("linear", "nearest", "cubic")
    for transformation in (None, "asymmetric", "align_corners", "pytorch_half_pixel")
    for direction, target in (("up", UP), ("down", DOWN))
}
RESIZES |= {
    f"nearest-{rounding}": resize(
        "nearest", "asymmetric", {"scales": floats(1, 1, 2, 4)}, nearest_mode=rounding
    )
    for rounding in ("floor", "ceil", "round_prefer_ceil")
}
RESIZES |= {
    f"{mode}-crop": resize(
        mode,
        "tf_crop_and_resize",
        {"sizes": [2, 4, 4, 4]},
        roi=floats(0, 0, -0.3, 0.1, 1, 1, 0.8, 1.3),
        extrapolation_value=1.5,
    )
    for mode in ("linear", "nearest")
}
PADS = [0, 0, 1, 2, 0, 1, 0, 3]

LAYERS: dict[str, Mapping[str, Layer]] = {
    "Conv": {
        "plain": conv(IMAGE, (4, 4, 2, 3)),
        "padded": conv(IMAGE, (3, 4, 3, 3), pads=[1, 0, 2, 1], strides=[1, 2]),
        "same": conv(IMAGE, (3, 4, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2]),
        "dilated": conv(IMAGE, (3, 4, 2, 2), dilations=[2, 3]),
        "pointwise": conv(WIDE, (17, 35, 1, 1)),
        "grouped": conv(IMAGE, (6, 2, 2, 2), group=2),
        "depthwise": conv((1, 16, 4, 5), (16, 1, 3, 3), group=16, pads=[1] * 4),
        "depthwise-5x5": conv((1, 19, 5, 6), (19, 1, 5, 5), group=19, pads=[2] * 4),
        "multiplier": conv(IMAGE, (8, 1, 2, 2), group=4),
        "blocked": conv((1, 16, 3, 4), (16, 16, 2, 2), pads=[1, 0, 0, 1]),
        "1d": conv((2, 3, 7), (4, 3, 3), pads=[2, 0]),
        "3d": conv((1, 2, 3, 4, 5), (3, 2, 2, 2, 2)),
    },
    "ConvTranspose": {
        "plain": weighted((1, 4, 3, 4), (4, 4, 2, 3), 1, (4,)),
        "strided": weighted(
            (1, 2, 3, 4), (2, 3, 3, 3), 1, (3,), strides=[2, 2], pads=[1, 0, 0, 1], output_padding=[1, 0]
        ),
        "grouped": weighted((1, 4, 3, 4), (4, 3, 2, 2), 1, (6,), group=2),
    },
    "MatMul": {
        "plain": weighted((2, 5, 8), (8, 8), 1),
        "matrix": weighted((5, 35), (35, 17), 1),
        "vector": weighted((9,), (9, 7), 1),
        "batched": weighted((2, 3, 4), (2, 4, 4), 2),
        "activations": on((2, 3, 4, 5), (2, 3, 5, 4)),
    },
    "Gemm": {
        "plain": weighted((8, 8), (8, 8), 1, (8,)),
        "transposed-b": weighted((5, 8), (8, 8), 0, (8,), transB=1),
        "transposed-a": weighted((9, 5), (9, 7), 1, (7,), transA=1),
        "alpha": weighted((5, 9), (9, 7), 1, (7,), alpha=0.6),
        "beta": weighted((5, 9), (9, 7), 1, (7,), beta=-1.5),
        "row-bias": weighted((5, 9), (9, 7), 1, (1, 7)),
        "full-bias": weighted((5, 9), (9, 7), 1, (5, 7)),
        "activations": on((5, 4), (4, 7)),
    },
    "Einsum": {"plain": on((2, 4, 5), (2, 5, 4), equation="bij,bjk->bik")},
    "PRelu": {"plain": weighted(CUBE, (4, 1, 1)), "last-axis": weighted(CUBE, (4,))},
    "InstanceNormalization": {"plain": weighted(IMAGE, (4,), 0, (4,))},
    "LayerNormalization": {
        "plain": weighted(IMAGE, (6,), 0, (6,)),
        "planes": weighted(IMAGE, (5, 6), 1, (5, 6), axis=2),
    },
    "BatchNormalization": {
        "plain": weighted(IMAGE, (4,), 0, (4,), input_mean=channels(-1, 1), input_var=channels(0.5, 2))
    },
    "LRN": {"plain": on(size=3, alpha=0.5)},
    "LpNormalization": {"plain": on(axis=1)},
    "MaxPool": POOLS
    | {
        "dilated": on(kernel_shape=[2, 2], dilations=[2, 3]),
        "indices": replace(POOLS["plain"], outputs=2),
    },
    "AveragePool": POOLS
    | {
        "counted": on(kernel_shape=[3, 3], pads=[1, 0, 2, 1], count_include_pad=1),
        "counted-same": on(kernel_shape=[2, 3], auto_pad="SAME_UPPER", count_include_pad=1),
    },
    "GlobalAveragePool": GLOBAL_POOLS,
    "GlobalMaxPool": GLOBAL_POOLS,
    "Resize": RESIZES,
    "Pad": {
        "plain": on(pads=PADS),
        "value": on(pads=PADS, constant_value=real(1.3)),
        "far-value": on(pads=PADS, constant_value=real(-9)),
        "edge": on(pads=PADS, mode="edge"),
        "reflect": on(pads=PADS, mode="reflect"),
        "cropping": on(pads=[0, -1, 1, 0, 0, 0, -2, 1]),
    },
    "Softmax": SOFTMAXES,
    "LogSoftmax": {name: SOFTMAXES[name] for name in ("plain", "channels")},
    "Concat": {
        "channels": on(IMAGE, (2, 3, 5, 6), axis=1),
        "last-axis": on(CUBE, CUBE, CUBE, axis=-1),
        "single": on(axis=2),
    },
    "Split": {
        "channels": Layer((IMAGE,), {"axis": 1, "split": [1, 3]}, outputs=2),
        "last-axis": Layer((IMAGE,), {"axis": -1, "split": [2, 2, 2]}, outputs=3),
    },
    "Slice": {
        "plain": on(starts=[1, 2], ends=[4, 6], axes=[2, -1]),
        "reversed": on(starts=[-1], ends=[-9], axes=[1], steps=[-1]),
        "no-axes": on(starts=[0, 1, 1], ends=[1, 3, 5]),
    },
    "Gather": {
        "channels": on(indices=indices((4,), 4), axis=1),
        "scalar": on(CUBE, indices=indices((), 4), axis=2),
        "table": on((9, 5), indices=indices((2, 3), 9)),
    },
    "GatherElements": {"plain": on(indices=indices(IMAGE, 4), axis=1)},
    "GatherND": {"plain": on(indices=indices((3, 2), 2))},
    "Transpose": {"plain": on(CUBE, perm=[0, 2, 3, 1]), "reversed": on()},
    "Reshape": {"plain": on(shape=[4, 0, -1]), "flat": on(shape=[-1])},
    "Flatten": {"plain": on(), "unit": on((2, 5, 1, 1))},
    "Squeeze": {"plain": on((1, 4, 4, 4), axes=[0]), "all": on((2, 1, 4, 1))},
    "Unsqueeze": {"plain": on((4, 4, 4), axes=[0]), "ends": on((3, 4, 5), axes=[1, -1])},
    "Expand": {"plain": on((2, 4, 1, 3), shape=[2, 1, 5, 1])},
    "Tile": {"plain": on((1, 2, 3, 4), repeats=[2, 1, 3, 2])},
    "DepthToSpace": {
        "plain": on((1, 8, 2, 3), blocksize=2),
        "crd": on((1, 8, 2, 3), blocksize=2, mode="CRD"),
    },
    "SpaceToDepth": {"plain": on((1, 3, 4, 6), blocksize=2)},
    "Where": {
        "plain": on(IMAGE, IMAGE, condition=mask(IMAGE)),
        "scalar": on(IMAGE, (), condition=mask((5, 1))),
    },
    "TopK": {
        "largest": Layer((IMAGE,), {"K": [3]}, outputs=2),
        "smallest": Layer((IMAGE,), {"K": [2], "axis": 1, "largest": 0}, outputs=2),
    },
    "ArgMax": {"plain": on(axis=1), "last-axis": on(axis=-1, keepdims=0)},
    "ArgMin": {"plain": on(axis=1)},
    "CumSum": {"plain": on(axis=1)},
    "Clip": {"plain": on(min=real(-1.1), max=real(2.3)), "relu6": on(min=real(0), max=real(6))},
    "LeakyRelu": {"plain": on(alpha=0.2), "default": on(), "negative": on(alpha=-1.5)},
    "Add": PAIRS,
    "Mul": PAIRS,
    "Sub": {name: PAIRS[name] for name in ("plain", "channels", "scalar-first")},
    "Div": {name: positive(PAIRS[name]) for name in ("plain", "channels")},
    "Pow": {"plain": on(Y=real(2))},
    "ReduceMean": REDUCTIONS,
    "ReduceMax": REDUCTIONS,
}
LAYERS |= {name: {"plain": PAIRS["plain"]} for name in ("Max", "Min", "Sum", "Greater", "LessOrEqual")}
LAYERS |= {
    name: {form: REDUCTIONS[form] for form in ("spatial", "channels")}
    for name in ("ReduceMin", "ReduceSum", "ReduceL2")
}
LAYERS |= {name: {"plain": positive(on())} for name in ("Sqrt", "Log", "Reciprocal")}
LAYERS |= {
    name: {"plain": on()}
    for name in (
        *("Identity", "Relu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Elu", "Gelu", "Softplus"),
        *("Erf", "Exp", "Abs", "Neg", "Floor"),
    )
}

SINCE = {
    "Resize": 13,
    "Einsum": 12,
    "LessOrEqual": 12,
    "HardSwish": 14,
    "BatchNormalization": 15,
    "LayerNormalization": 17,
    "Gelu": 20,
}
"""The first opset that expresses an operator's forms, where 11 does not."""


def usual_opset(operator: str) -> tuple[int]:
    """The lowest that has the operator and per-axis quantization."""
    return (max(13, SINCE.get(operator, 0)),)


def first_form(operator: str) -> Layer:
    return next(iter(LAYERS[operator].values()))
