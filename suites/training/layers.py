"""The gradients of products, windows, samplers and recurrences. Weights are tried stored and fed."""

from typing import Any

import numpy as np

from onnx_conformance.cases import Call, Draw, Grid, call, constant, grid

from .backward import apart, differentiable, stored_and_fed

Shapes = tuple[tuple[int, ...], ...]


def settings(**named: dict[str, Any]) -> Grid:
    """Named sets of attributes, where a product of them would be too many."""
    return grid(setting=named)


PRODUCTS = {
    "matrices": ((2, 3), (3, 2)),
    "broadcast": ((2, 1, 1, 3), (2, 3, 2)),
    "vector-matrix": ((3,), (3, 2)),
    "matrix-vector": ((2, 2, 3), (3,)),
}


@differentiable(
    "MatMul",
    grid(shapes=PRODUCTS, stored=[False]) + grid(shapes={"matrices": PRODUCTS["matrices"]}, stored=[True]),
)
def product(draw: Draw, shapes: Shapes, stored: bool) -> Call:
    """Each factor's gradient is the cotangent times the other's transpose, summed over broadcast axes."""
    return call(draw.tensor(shapes[0]), constant(draw.tensor(shapes[1]), stored))


GEMMS = {
    "plain": {},
    "transB": {"transB": 1},
    "transA": {"transA": 1, "c": (2, 1)},
    "factors": {"alpha": 0.5, "beta": -2.0, "c": (2, 4)},
}


@differentiable("Gemm", stored_and_fed(setting=GEMMS))
def dense(draw: Draw, setting: dict[str, Any], stored: bool) -> Call:
    """The gradients follow the transposes, carry alpha and beta, and sum over the broadcast bias."""
    named = dict(setting)
    a, b = (3, 2) if "transA" in named else (2, 3), (4, 3) if "transB" in named else (3, 4)
    return call(
        draw.tensor(a), *(constant(draw.tensor(s), stored) for s in (b, named.pop("c", (4,)))), **named
    )


EQUATIONS = {
    "batched": ("bij,bkj->bik", (2, 2, 2), (2, 1, 2)),
    "diagonal": ("ii->i", (3, 3)),
    "summed-alone": ("ij,k->ik", (2, 3), (2,)),
}


@differentiable("Einsum", grid(form=EQUATIONS))
def contraction(draw: Draw, form: tuple[Any, ...]) -> Call:
    """Each operand has a gradient, also along a repeated label or one that only it has."""
    return call(*map(draw.tensor, form[1:]), equation=form[0])


@differentiable("Det", grid(shape=[(3, 3), (2, 2, 2)]))
def determinant(draw: Draw, shape: tuple[int, ...]) -> Call:
    """The gradient is the matrix of cofactors."""
    return call(draw.uniform(shape, -1, 1) + draw.array(2.5 * np.eye(shape[-1])))


@differentiable("GroupedMatMul", grid(transB=[None, 1]))
def grouped(draw: Draw, **flags: Any) -> Call:
    """A group's weights and bias get the gradients of the tokens that select it."""
    selected = constant([[0, 1], [1, 1], [0, 0]])
    return call(draw.tensor((3, 2)), draw.tensor((2, 2, 2)), selected, draw.tensor((2, 2)), **flags)


CONVOLUTIONS: dict[str, dict[str, Any]] = {
    "plain": {},
    "strided": {"strides": [2, 1], "pads": [1, 0, 1, 0]},
    "dilated": {"dilations": [1, 2]},
    "grouped": {"group": 2},
    "uneven-pads": {"pads": [1, 0, 0, 1]},
}


@differentiable("Conv", stored_and_fed(setting=CONVOLUTIONS | {"same": {"auto_pad": "SAME_UPPER"}}))
@differentiable(
    "ConvTranspose",
    stored_and_fed(setting=CONVOLUTIONS | {"extended": {"strides": [2, 2], "output_padding": [1, 0]}}),
)
def convolution(draw: Draw, setting: dict[str, Any], stored: bool) -> Call:
    """The image, the filters and the bias each get a gradient from every window that they take part in."""
    size = (3, 3) if draw.schema.name == "Conv" else (2, 3)
    weights = (constant(draw.tensor(s), stored) for s in ((2, 2 // setting.get("group", 1), 2, 2), (2,)))
    return call(draw.tensor((1, 2, *size)), *weights, kernel_shape=[2, 2], **setting)


@differentiable("Conv ConvTranspose", grid(spatial=[1, 3]))
def other_ranks(draw: Draw, spatial: int) -> Call:
    """The filters' gradient is summed over the batch, in any rank."""
    x, w = ((2, 1, 4), (1, 1, 3)) if spatial == 1 else ((2, 1, 2, 2, 2), (1, 1, 2, 1, 2))
    return call(draw.tensor(x), constant(draw.tensor(w)), kernel_shape=w[2:])


@differentiable("DeformConv")
def deformed(draw: Draw) -> Call:
    """The offsets and the mask have gradients, as the image and the filters have."""
    offsets, mask = draw.uniform((1, 4, 1, 1), 0.2, 0.8), draw.uniform((1, 2, 1, 1), 0.5, 1)
    x, w = draw.tensor((1, 1, 2, 3)), draw.tensor((2, 1, 1, 2))
    return call(x, w, offsets, draw.tensor((2,)), mask, strides=[2, 2])


@differentiable("CausalConvWithState", grid(activation=[None, "silu"]))
def causal(draw: Draw, activation: str | None) -> Call:
    """The filters get a gradient from the past state too."""
    x, w, b, past = map(draw.tensor, ((1, 2, 3), (2, 1, 3), (2,), (1, 2, 2)))
    return call(x, w, b, constant(past), activation=activation, outputs=2)


OVERLAPPING, PADDED = (
    {"kernel_shape": [2, 2]},
    {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 1]},
)
CEILING, DILATED = (
    {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1},
    OVERLAPPING | {"dilations": [1, 2]},
)


@differentiable("MaxPool", settings(overlapping=OVERLAPPING, padded=PADDED, ceiling=CEILING, dilated=DILATED))
@differentiable(
    "AveragePool",
    settings(
        overlapping=OVERLAPPING, padded=PADDED, counted=PADDED | {"count_include_pad": 1}, ceiling=CEILING
    ),
)
@differentiable("LpPool", settings(overlapping=OVERLAPPING, padded=PADDED | {"p": 3}))
@differentiable("GlobalAveragePool GlobalMaxPool", settings(plain={}))
@differentiable("GlobalLpPool", settings(plain={}, cubes={"p": 3}))
def pooled(draw: Draw, setting: dict[str, Any]) -> Call:
    """An element's gradient is summed over the windows that hold it."""
    shape = (1, 2, 2, 3) if draw.schema.name.startswith("Global") else (1, 1, 3, 5)
    return call(draw.distinct(shape) + draw.array(0.125), **setting)


@differentiable("MaxUnpool")
def unpooled(draw: Draw) -> Call:
    """Each element gets the cotangent at its index."""
    return call(
        draw.tensor((1, 1, 2, 2)), constant([[[[5, 2], [12, 11]]]]), kernel_shape=[2, 2], strides=[2, 2]
    )


@differentiable("MaxRoiPool", grid(spatial_scale=[None, 0.5]))
def region_maxima(draw: Draw, spatial_scale: float | None) -> Call:
    """The maximum of each bin gets its cotangent, from each region that it is in."""
    rois = draw.array(np.array([[0, 0, 0, 3, 3], [0, 2, 0, 3, 1]]) / (spatial_scale or 1))
    return call(draw.distinct((1, 1, 4, 4)), constant(rois), pooled_shape=[2, 2], spatial_scale=spatial_scale)


@differentiable("RoiAlign", fixed=["rois"], since=16)
def region_averages(draw: Draw) -> Call:
    """A bin's cotangent is shared among the pixels that its samples lie between."""
    rois = constant(draw.array([[0.75, 1, 3.25, 3]]))
    return call(
        draw.tensor((1, 1, 4, 4)), rois, constant([0]), output_height=2, output_width=2, sampling_ratio=2
    )


@differentiable(
    "Resize",
    settings(
        nearest={"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        linear={"mode": "linear"},
        corners={"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        cubic={"mode": "cubic"},
    ),
    since=13,
)
def resized(draw: Draw, setting: dict[str, Any]) -> Call:
    """A pixel gets the cotangent of each sample that it has a weight in."""
    return call(draw.tensor((1, 1, 3, 4)), None, constant(np.array([1, 1, 2, 2], np.float32)), **setting)


@differentiable(
    "GridSample",
    settings(plain={}, border={"padding_mode": "border", "align_corners": 1}, nearest={"mode": "nearest"}),
)
def sampled(draw: Draw, setting: dict[str, Any]) -> Call:
    """A pixel gets the cotangent of each sample that it has a weight in."""
    return call(draw.tensor((1, 1, 3, 4)), apart(draw, (1, 2, 3, 2), -1.2, 1.2), **setting)


RECURRENCES: dict[str, dict[str, Any]] = {
    "forward": {},
    "bidirectional": {"direction": "bidirectional"},
    "reverse": {"direction": "reverse"},
}


@differentiable("RNN", stored_and_fed(setting=RECURRENCES))
@differentiable("GRU", stored_and_fed(setting=RECURRENCES | {"reset-last": {"linear_before_reset": 1}}))
@differentiable("LSTM", stored_and_fed(setting=RECURRENCES | {"peepholes": {"P": 3}}))
def recurrence(draw: Draw, setting: dict[str, Any], stored: bool) -> Call:
    """The gradient flows back through every step, from the sequence of outputs and from the last state."""
    named, gates = dict(setting), {"RNN": 1, "GRU": 3, "LSTM": 4}[draw.schema.name]
    ways, hidden = (2, 1) if named.get("direction") == "bidirectional" else (1, 1 if named else 2)

    def weight(*shape: int) -> Any:
        return constant(draw.uniform((ways, *shape), -1, 1), stored)

    if "P" in named:
        named["P"] = weight(3 * hidden)
    rows, outputs = gates * hidden, 3 if gates == 4 else 2
    x = draw.tensor((3 if hidden == 1 else 2, 2, 1))
    return call(
        x,
        weight(rows, 1),
        weight(rows, hidden),
        weight(2 * rows),
        hidden_size=hidden,
        outputs=outputs,
        **named,
    )


@differentiable("LinearAttention", grid(update_rule=["gated_delta", "linear"]))
def linear_attention(draw: Draw, update_rule: str) -> Call:
    """The gradient flows back through the state to earlier keys, values, decays and rates."""
    q, k, v = draw.tensor((1, 3, 2)), draw.uniform((1, 3, 2), -0.5, 0.5), draw.tensor((1, 3, 2))
    gates = [draw.uniform((1, 3, 1), -1, 0), draw.uniform((1, 3, 1), 0.25, 1)] * (update_rule != "linear")
    return call(q, k, v, None, *gates, q_num_heads=1, kv_num_heads=1, update_rule=update_rule, outputs=2)


@differentiable("Attention", settings(plain={}, causal={"is_causal": 1, "scale": 0.5}))
def attention(draw: Draw, setting: dict[str, Any]) -> Call:
    """Keys and values get the gradients of all the query heads that share them."""
    return call(draw.tensor((1, 2, 2, 2)), draw.tensor((1, 1, 2, 2)), draw.tensor((1, 1, 2, 2)), **setting)


@differentiable("RotaryEmbedding", grid(interleaved=[None, 1]), fixed=["cos_cache", "sin_cache"])
def rotated(draw: Draw, interleaved: int | None) -> Call:
    """The cotangent is rotated back."""
    caches = (constant(draw.uniform((1, 2, 2), -1, 1)) for _ in range(2))
    return call(draw.tensor((1, 1, 2, 4)), *caches, interleaved=interleaved)
