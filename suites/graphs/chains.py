"""Chains of Cast, Reshape, Transpose, Slice and activations, which optimizers merge into one node or none."""

from itertools import permutations
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node
from onnx_conformance.spec.types import DTYPES, is_integer, limits, number_of

from .rewrites import OPSETS, USES, Step, applying, clip, pattern, scalar, spelling

CAST_TYPES = ("float32", "float64", "float16", "bfloat16", "int64", "int32", "int8", "uint8", "bool")


@Topic("Cast").cases(
    grid(via=CAST_TYPES, to=CAST_TYPES).where(lambda dtype, via, to: dtype != DTYPES[via] and via != to),
    types=CAST_TYPES[:3] + CAST_TYPES[4:8],
    profile="smoke",
)
def twice(draw: Draw, via: str, to: str) -> Program:
    """What the first Cast loses stays lost: a fraction, low bits, high bits or a sign."""
    if draw.is_float:
        values = np.array([0, 0.3, 0.9, 1.7, 2.001, 100.03, -0.3, -1.7])
        is_unsigned = "uint8" in (via, to)
        x = draw.array(values[values >= 0] if is_unsigned else values)
    else:
        values = np.array([0, 1, 100, 200, 256, 257, 2049, 2**24 + 1, 2**32, 2**53 + 1, -1, -129])
        # An integer wraps, but a float must be in the range of the integer type that it then becomes.
        ranges = [draw.dtype] + [DTYPES[to]] * (is_integer(DTYPES[to]) and "float" in via)
        least, greatest = max(limits(d)[0] for d in ranges), min(limits(d)[1] for d in ranges)
        x = draw.array(
            values[(values >= least) & (values <= min(greatest, 65504 if via == "float16" else 2**62))]
        )
    middle = node("Cast", x, to=number_of(DTYPES[via]))
    return graph(draw, node("Cast", middle, to=number_of(DTYPES[to])))


@Topic("Cast").cases(grid(via=["int32", "float16", "int64", "bfloat16", "int8", "bool"]), profile="smoke")
def there_and_back(draw: Draw, via: str) -> Program:
    """A Cast to a narrower type and back is no identity, so an optimizer must keep the pair."""
    return twice(draw, via, draw.type)


def reshape(*shape: int, allowzero: int | None = None) -> Step:
    return lambda draw, x: node("Reshape", x, shape=list(shape), allowzero=allowzero)


RESHAPES: dict[str, Step] = {
    "Reshape": reshape(4, 1, 3, 2),
    "Reshape-copying": reshape(0, 0, -1, 1),
    "Reshape-inferred": reshape(-1, 1, 2),
    "Flatten": applying("Flatten", axis=2),
    "Unsqueeze": applying("Unsqueeze", axes=[0, -1]),
    "Unsqueeze-inner": applying("Unsqueeze", axes=[2, 1]),
    "Squeeze": applying("Squeeze"),
    "Transpose": applying("Transpose"),
    "Expand": lambda draw, x: node("Expand", x, shape=[1, 1, 1, 1, 1]),
}

reshapes = Topic("Reshape")


@reshapes.cases(
    grid(first=RESHAPES, then=RESHAPES, use=["alone"])
    + grid(
        first={"Reshape": RESHAPES["Reshape"]},
        then={"Reshape-copying": RESHAPES["Reshape-copying"]},
        use=USES[1:],
    ),
    opsets=OPSETS,
)
def chained(draw: Draw, first: Step, then: Step, use: str) -> Program:
    """A 0 copies a dimension of what the second node is given, not of what the first was."""
    middle = first(draw, draw.distinct((2, 1, 4, 3)))
    return pattern(draw, middle, then(draw, middle), use)


EMPTY: dict[str, Step] = {
    "inferred": reshape(3, 2, -1),
    "literal": reshape(2, 0, 0, allowzero=1),
    "literal-first": reshape(0, 0, 3, allowzero=1),
    "copied": reshape(0, 0, 0),
}


@reshapes.cases(grid(first=EMPTY, then=EMPTY, declared=["shape", "rank"]), opsets=(14, 21))
def chained_empty(draw: Draw, first: Step, then: Step, declared: str) -> Program:
    """Each Reshape reads its zeros by its own `allowzero`."""
    return graph(draw, then(draw, first(draw, draw.tensor((0, 3, 4)))), open_shapes=declared == "rank")


PERMS = {"omitted": None} | {"".join(map(str, perm)): perm for perm in permutations(range(3))}


@Topic("Transpose").cases(grid(first=PERMS, then=PERMS, use=["alone", "output"]), name="chained")
def transposed_twice(draw: Draw, first: Any, then: Any, use: str) -> Program:
    """Two permutations compose in order, and an omitted one reverses the axes."""
    middle = node("Transpose", draw.distinct((3, 3, 3)), perm=first)
    return pattern(draw, middle, node("Transpose", middle, perm=then), use)


def sliced(start: int, end: int, axis: int = 1, step: int | None = None) -> Step:
    return lambda draw, x: node("Slice", x, starts=[start], ends=[end], axes=[axis], steps=step and [step])


SLICES: dict[str, Step] = {
    "inner": sliced(1, 6),
    "from-the-end": sliced(-4, -1, -1),
    "to-the-end": sliced(2, 2**63 - 1),
    "stepped": sliced(0, 2**63 - 1, 1, 2),
    "reversed": sliced(-1, -(2**63), 1, -1),
    "other-axis": sliced(1, 3, 0),
    "Gather": lambda draw, x: node("Gather", x, indices=[2, 0, -1], axis=1),
    "Pad": lambda draw, x: node("Pad", x, pads=[0, 2, 0, 1]),
    "Pad-reflect": lambda draw, x: node("Pad", x, pads=[0, 1, 0, 2], mode="reflect"),
    "Pad-seven": lambda draw, x: node("Pad", x, pads=[0, 1, 0, -1], constant_value=scalar(draw, 7)),
    "Concat": lambda draw, x: node("Concat", x, node("Neg", x), axis=-1),
    "Concat-rows": lambda draw, x: node("Concat", node("Neg", x), x, axis=0),
}


@Topic("Slice").cases(grid(first=SLICES, then=SLICES), opsets=OPSETS, name="chained")
def sliced_twice(draw: Draw, first: Step, then: Step) -> Program:
    """The second node counts within what the first one leaves."""
    return graph(draw, then(draw, first(draw, draw.distinct((4, 8)))))


PIECES = {
    "in-order": (0, 1, 2),
    "shuffled": (2, 0, 1),
    "negative": (-3, -2, -1),
    "some": (0, 2),
    "repeated": (0, 0, 1),
}


@Topic("Split").cases(
    grid(by=["Gather", "Gather-vector", "Slice", "Split"], pieces=PIECES, axis=[1, -1]), opsets=OPSETS
)
def rejoined(draw: Draw, by: str, pieces: tuple[int, ...], axis: int) -> Program:
    """Pieces of one tensor are a Split only if they tile it, and are joined in the order given."""
    x = draw.distinct((2, 3, 3))
    split = node("Split", x, split=[1, 1, 1], axis=axis, outputs=3)
    takes = {
        "Gather": lambda i: node("Gather", x, indices=i, axis=axis),
        "Gather-vector": lambda i: node("Gather", x, indices=[i], axis=axis),
        "Slice": lambda i: node("Slice", x, starts=[i], ends=[i + 1 or 9], axes=[axis]),
        "Split": lambda i: split[i],
    }
    return graph(draw, node("Concat", *map(takes[by], pieces), axis=1))


def bounded_by(operator: str, value: float, shape: tuple[int, ...] = ()) -> Step:
    return lambda draw, x: node(operator, x, constant(draw.array(np.full(shape, value))))


LIMITERS: dict[str, Step] = {
    "Relu": applying("Relu"),
    "Clip": clip(-2, 3),
    "Clip-positive": clip(4, 6),
    "Clip-negative": clip(-6, -3),
    "Clip-min": clip(1, None),
    "Clip-max": clip(None, -1),
    "Max": bounded_by("Max", 2),
    "Min": bounded_by("Min", 1),
    "Min-adds-rank": bounded_by("Min", 5, (1, 1, 1)),
    "Abs": applying("Abs"),
    "Neg": applying("Neg"),
}


@Topic("Clip").cases(
    grid(first=LIMITERS, then=LIMITERS), opsets=(14,), types=("float32", "float16", "int32"), name="chained"
)
def limited_twice(draw: Draw, first: Step, then: Step) -> Program:
    """Two ranges are applied in turn, also where they do not overlap."""
    return graph(draw, then(draw, first(draw, draw.array(np.arange(-8, 8).reshape(2, 8)))))


PAIRS: dict[str, tuple[Step, Step]] = {
    "Exp-Log": (applying("Exp"), applying("Log")),
    "Log-Exp": (applying("Log"), applying("Exp")),
    "square-Sqrt": (lambda draw, x: node("Pow", x, scalar(draw, 2)), applying("Sqrt")),
    "Sqrt-square": (applying("Sqrt"), lambda draw, x: node("Pow", x, scalar(draw, 2))),
    "Reciprocal-Reciprocal": (applying("Reciprocal"), applying("Reciprocal")),
    "LeakyRelu-LeakyRelu": (applying("LeakyRelu", alpha=-0.5), applying("LeakyRelu", alpha=0.25)),
    "LeakyRelu-Relu": (applying("LeakyRelu", alpha=-0.5), applying("Relu")),
    "Softmax-Log": (applying("Softmax", axis=0), applying("Log")),
    "Softmax-ArgMax": (applying("Softmax", axis=0), applying("ArgMax", axis=1)),
    "Relu-ArgMax": (applying("Relu"), applying("ArgMax", axis=0, select_last_index=1)),
    "Neg-ArgMax": (applying("Neg"), applying("ArgMax", axis=1)),
    "Neg-ReduceMax": (applying("Neg"), applying("ReduceMax", axes=[1])),
    "ReduceSum-ReduceSum": (applying("ReduceSum", axes=[0], keepdims=0), applying("ReduceSum", axes=[0])),
    "ReduceMax-Unsqueeze": (applying("ReduceMax", axes=[0], keepdims=0), applying("Unsqueeze", axes=[1])),
    "Floor-Ceil": (applying("Floor"), applying("Ceil")),
}


@Topic("Pairs").cases(
    grid(pair=PAIRS, use=["alone", "not-last"]), opsets=OPSETS, types=("float32", "float16")
)
def nearly_cancelling(draw: Draw, pair: tuple[Step, Step], use: str) -> Program:
    """Two functions cancel or merge only on part of their domain, and only along the same axis."""
    x = draw.distinct((4, 5)) + draw.array(0.125)
    middle = pair[0](draw, x)
    fused = node("LogSoftmax", x, axis=0) if pair is PAIRS["Softmax-Log"] else None
    return spelling(draw, middle, pair[1](draw, middle), use, fused)


@Topic("Not").cases(grid(of=["input", "Less", "GreaterOrEqual", "Equal", "Not"], use=USES))
def then_where(draw: Draw, of: str, use: str) -> Program:
    """A negated condition swaps the branches, and the negation of an order is not the opposite order for NaN."""
    x, y = draw.array([1, 2, np.nan, 4]), draw.array([2, 2, 3, np.nan])
    flags = np.array([True, False, False, True])
    negated = node("Not", flags if of == "input" else node("Not", flags) if of == "Not" else node(of, x, y))
    return pattern(draw, negated, node("Where", negated, draw.tensor((4,)), draw.tensor((2, 1))), use)
