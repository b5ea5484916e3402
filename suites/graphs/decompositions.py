"""Functions that exporters spell out node by node and optimizers fuse again, each with its near misses."""

from math import pi, sqrt
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, grid, node

from .rewrites import OPSETS, USES, pattern, scalar, spelling

Changes = dict[str, Any]
TYPES = ("float32", "float16")


def with_uses(changes: dict[str, Changes]) -> Any:
    """Each change to the textbook form alone, and the textbook form in each surrounding."""
    return grid(change={"none": {}, **changes}, use=USES[:1]) + grid(change={"none": {}}, use=USES[1:])


NORMALIZATIONS: dict[str, Changes] = {
    "positive-axis": {"axes": [2], "variance_axes": [2]},
    "middle-axis": {"axes": [1], "variance_axes": [1]},
    "two-axes": {"axes": [-2, -1], "variance_axes": [-2, -1]},
    "outer-axes": {"axes": [0, 2], "variance_axes": [0, 2]},
    "axes-differ": {"variance_axes": [1]},
    "dropped-axis": {"keepdims": 0},
    "fourth-power": {"power": 4},
    "large-epsilon": {"epsilon": 0.5},
    "epsilon-vector": {"epsilon": [0.125, 0.25, 0.5, 1]},
    "scale-column": {"scale": (4, 1)},
    "scale-scalar": {"scale": ()},
    "scale-adds-rank": {"scale": (1, 1, 1, 4)},
    "bias-column": {"bias": (4, 1)},
    "no-bias": {"bias": None},
    "inverted": {"inverted": True},
    "mean-first": {"mean_first": True},
    "residual": {"residual": (4, 4, 4)},
    "residual-row": {"residual": (4,)},
}
NOT_NORMALIZATIONS = {
    *("middle-axis", "outer-axes", "axes-differ", "dropped-axis"),
    *("fourth-power", "epsilon-vector", "inverted", "mean-first"),
}


def normalization(draw: Draw, change: Changes, use: str, *, is_centred: bool) -> Program:
    get, keepdims = change.get, change.get("keepdims", 1)
    x: Any = draw.distinct((4, 4, 4)) / draw.array(2) + draw.array(0.0625)
    x = node("Add", x, draw.tensor(change["residual"])) if "residual" in change else x
    data = x
    if is_centred:
        mean = node("ReduceMean", x, axes=get("axes", [-1]), keepdims=keepdims)
        x = node("Sub", mean, x) if get("mean_first") else node("Sub", x, mean)
    powers = node("Pow", x, scalar(draw, get("power", 2)))
    variance = node("ReduceMean", powers, axes=get("variance_axes", [-1]), keepdims=keepdims)
    deviation = node("Sqrt", node("Add", variance, constant(draw.array(get("epsilon", 2**-13)))))
    normal = node("Mul", x, deviation) if get("inverted") else node("Div", x, deviation)
    scale = draw.nonzero(get("scale", (4,)), 0.5, 2)
    y = node("Mul", normal, constant(scale))
    bias_shape = get("bias", (4,) if is_centred else None)
    bias = None if bias_shape is None else constant(draw.tensor(bias_shape))
    y = y if bias is None else node("Add", y, bias)
    if any(change is NORMALIZATIONS[name] for name in NOT_NORMALIZATIONS):
        return pattern(draw, deviation, y, use)

    settings = {"axis": get("axes", [-1])[0], "epsilon": get("epsilon", 2**-13)}
    own_scale = constant(scale.reshape(scale.shape[-3:]))
    if is_centred:
        fused = node("LayerNormalization", data, own_scale, bias, **settings)
    else:
        fused = node("RMSNormalization", data, own_scale, **settings)
        fused = fused if bias is None else node("Add", fused, bias)
    return spelling(draw, deviation, y, use, fused)


@Topic("LayerNormalization").cases(
    with_uses(NORMALIZATIONS), opsets=(13, 17, 21), types=TYPES, profile="smoke"
)
def spelled_out(draw: Draw, change: Changes, use: str) -> Program:
    """A graph that only resembles a layer normalization means what its nodes say."""
    return normalization(draw, change, use, is_centred=True)


UNCENTRED = {
    name: c for name, c in NORMALIZATIONS.items() if name not in ("axes-differ", "mean-first", "no-bias")
}


@Topic("RMSNormalization").cases(with_uses(UNCENTRED), opsets=(13, 23), types=TYPES, name="spelled_out")
def root_mean_square(draw: Draw, change: Changes, use: str) -> Program:
    """A graph that only resembles an RMS normalization means what its nodes say."""
    return normalization(draw, change, use, is_centred=False)


SKIPS = {"same": (2, 4, 4), "row": (4,), "batch": (1, 4, 4), "column": (2, 4, 1)}


@Topic("LayerNormalization").cases(
    grid(skip=SKIPS, axis=[-1, 1], epsilon=[None, 0.5], use=["alone", "output"]), opsets=(17,), types=TYPES
)
def after_residual(draw: Draw, skip: tuple[int, ...], axis: int, epsilon: float | None, use: str) -> Program:
    """A normalization that is fused with the sum before it keeps its axis and its epsilon."""
    total = node("Add", draw.distinct((2, 4, 4)), draw.tensor(skip))
    scale, bias = (constant(draw.tensor((4, 4)[axis - 1 if axis > 0 else axis :])) for _ in range(2))
    return pattern(
        draw, total, node("LayerNormalization", total, scale, bias, axis=axis, epsilon=epsilon), use
    )


GELUS: dict[str, Changes] = {
    "half-last": {"half_last": True},
    "other-half": {"half": 0.55},
    "close-half": {"half": 0.501},
    "other-one": {"one": 1.25},
    "other-root": {"stretch": 1.05},
    "close-root": {"stretch": 1.002},
    "half-adds-rank": {"half": [[[[0.5]]]]},
    "other-input": {"other_input": True},
    "bias": {"bias": (4,)},
    "bias-column": {"bias": (4, 1)},
}
STILL_GELU = {"half-last", "half-adds-rank", "bias", "bias-column"}


@Topic("Gelu").cases(
    grid(by=["erf", "tanh"], change={"none": {}, **GELUS}, use=USES[:1])
    + grid(by=["erf", "tanh"], change={"none": {}}, use=USES[1:]),
    opsets=OPSETS,
    types=TYPES,
    name="spelled_out",
)
def gelu(draw: Draw, by: str, change: Changes, use: str) -> Program:
    """A graph that only resembles Gelu means what its nodes say, and its two forms are not each other."""
    get, stretch = change.get, change.get("stretch", 1)
    x: Any = draw.uniform((2, 4, 4), -3, 3)
    x = node("Add", x, constant(draw.tensor(change["bias"]))) if "bias" in change else x
    if by == "erf":
        curve = node("Erf", node("Div", x, scalar(draw, sqrt(2) / stretch)))
    else:
        cubic = node("Mul", node("Pow", x, scalar(draw, 3)), scalar(draw, 0.044715))
        curve = node("Tanh", node("Mul", node("Add", x, cubic), scalar(draw, sqrt(2 / pi) * stretch)))
    gate, half = node("Add", curve, scalar(draw, get("one", 1))), constant(draw.array(get("half", 0.5)))
    x = draw.tensor((2, 4, 4)) if get("other_input") else x
    y = (
        node("Mul", node("Mul", x, gate), half)
        if get("half_last")
        else node("Mul", node("Mul", x, half), gate)
    )
    is_gelu = not change or any(change is GELUS[name] for name in STILL_GELU)
    fused = node("Gelu", x, approximate="tanh" if by == "tanh" else "none") if is_gelu else None
    return spelling(draw, curve, y, use, fused)


GATES: dict[str, Changes] = {
    "scaled": {"alpha": 1.703125},
    "scale-vector": {"alpha": [0.5, 1, 2, -1]},
    "scale-adds-rank": {"alpha": [[[2]]]},
    "other-input": {"other_input": True},
    "hard": {"gate": ("HardSigmoid", {"alpha": 1 / 6})},
    "hard-default": {"gate": ("HardSigmoid", {})},
    "hard-shifted": {"gate": ("HardSigmoid", {"alpha": 1 / 6, "beta": 0.25})},
}


@Topic("Swish").cases(
    with_uses(GATES), opsets=OPSETS, types=("float32", "float16", "float64"), name="spelled_out"
)
def gated(draw: Draw, change: Changes, use: str) -> Program:
    """A product with a sigmoid is Swish or HardSwish only for the same input and those functions' constants."""
    x = draw.uniform((3, 4), -4, 4)
    operator, attributes = change.get("gate", ("Sigmoid", {}))
    argument = node("Mul", x, constant(draw.array(change["alpha"]))) if "alpha" in change else x
    gate = node(operator, argument, **attributes)
    y = node("Mul", draw.tensor((3, 4)) if change.get("other_input") else x, gate)
    fused = None
    if change is GATES["hard"]:
        fused = node("HardSwish", x)
    elif operator == "Sigmoid" and "other_input" not in change and np.size(change.get("alpha", 1)) == 1:
        fused = node("Swish", x, alpha=np.asarray(change.get("alpha", 1)).item())
    return spelling(draw, gate, y, use, fused)


@Topic("Softmax").cases(
    grid(sum=[2, 1], max=[2, 1, None], keepdims=[1, 0]), opsets=OPSETS, name="spelled_out"
)
def softmax(draw: Draw, sum: int, max: int | None, keepdims: int) -> Program:
    """Exponentials over their sum are a softmax only if the sum and any maximum run along the same kept axis."""
    x: Any = draw.tensor((3, 3, 3))
    e = node("Exp", x if max is None else node("Sub", x, node("ReduceMax", x, axes=[max])))
    y = node("Div", e, node("ReduceSum", e, axes=[sum], keepdims=keepdims))
    is_softmax = keepdims and max in (sum, None)
    return spelling(draw, e, y, "alone", node("Softmax", x, axis=sum) if is_softmax else None)


ATTENTIONS: dict[str, Changes] = {
    "other-scale": {"divisor": 3},
    "scale-per-head": {"divisor": [[[2]], [[3]]]},
    "mask-per-key": {"mask": (2, 1, 1, 4)},
    "mask-per-query": {"mask": (4, 1)},
    "mask-full": {"mask": (2, 2, 4, 4)},
    "causal": {"causal": True},
    "over-queries": {"axis": 2},
    "keys-not-transposed": {"keys": [0, 2, 1, 3]},
    "heads-not-returned": {"back": [0, 1, 2, 3]},
}
NOT_ATTENTION = {"scale-per-head", "over-queries"}


@Topic("Attention").cases(with_uses(ATTENTIONS), opsets=(13, 23), types=TYPES, name="spelled_out")
def attention(draw: Draw, change: Changes, use: str) -> Program:
    """A graph that only resembles attention keeps its own scale, mask, axis and order of heads."""
    get, x = change.get, draw.uniform((2, 4, 8), -1, 1)

    def heads(perm: list[int]) -> Any:
        projected = node("MatMul", x, constant(draw.uniform((8, 8), -1, 1)))
        biased = node("Add", projected, constant(draw.uniform((8,), -1, 1)))
        return node("Transpose", node("Reshape", biased, shape=[0, 0, 2, 4]), perm=perm)

    def merged(mixed: Any) -> Any:
        return node("Reshape", node("Transpose", mixed, perm=get("back", [0, 2, 1, 3])), shape=[2, 4, 8])

    queries, keys = heads([0, 2, 1, 3]), heads(get("keys", [0, 2, 3, 1]))
    scores = node("Div", node("MatMul", queries, keys), constant(draw.array(get("divisor", 2))))
    mask = draw.tensor(change["mask"]) if "mask" in change else None
    if mask is not None:
        scores = node("Add", scores, mask)
    if get("causal"):
        scores = node("Where", constant(np.tri(4, dtype=bool)), scores, scalar(draw, -np.inf))
    weights = node("Softmax", scores, axis=get("axis", -1))
    values = heads([0, 2, 1, 3])
    y = merged(node("MatMul", weights, values))
    if any(change is ATTENTIONS[name] for name in NOT_ATTENTION):
        return pattern(draw, weights, y, use)

    whole_mask = None if mask is None else np.broadcast_to(mask, (2, 2, 4, 4))
    operands = (queries, node("Transpose", keys, perm=[0, 1, 3, 2]), values, whole_mask)
    fused = node("Attention", *operands, scale=1 / get("divisor", 2), is_causal=int(get("causal", False)))
    return spelling(draw, weights, y, use, merged(fused))
