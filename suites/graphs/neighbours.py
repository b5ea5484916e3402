"""Neighbours that work along one axis, or that make a third node's work look needless. Optimizers merge them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node, value_of

from .rewrites import OPSETS, Step, applying

Along = Callable[[Draw, Any, int], Any]
TO_THE_END = 2**63 - 1

pairs = Topic("Neighbours")


def reduced(operator: str, keepdims: int) -> Along:
    return lambda draw, x, axis: node(operator, x, axes=[axis], keepdims=keepdims)


def joined_with(length: int) -> Along:
    def step(draw: Draw, x: Any, axis: int) -> Any:
        shape = list(value_of(draw, x).shape)
        shape[axis] = length or shape[axis]
        return node("Concat", x, draw.tensor(tuple(shape)), axis=axis)

    return step


ALONG: dict[str, Along] = {
    "Concat-one-more": joined_with(1),
    "Concat-as-many": joined_with(0),
    "ReduceMax": reduced("ReduceMax", 0),
    "ReduceMin": reduced("ReduceMin", 1),
    "ReduceSum": reduced("ReduceSum", 1),
    "ReduceMean": reduced("ReduceMean", 0),
    "Gather-scalar": lambda draw, x, axis: node("Gather", x, indices=-1, axis=axis),
    "Gather-vector": lambda draw, x, axis: node("Gather", x, indices=[0], axis=axis),
    "Slice": lambda draw, x, axis: node("Slice", x, starts=[-2], ends=[TO_THE_END], axes=[axis]),
    "Unsqueeze": lambda draw, x, axis: node("Unsqueeze", x, axes=[axis]),
    "CumSum": lambda draw, x, axis: node("CumSum", x, axis=axis),
    "Softmax": lambda draw, x, axis: node("Softmax", x, axis=axis),
}


@pairs.cases(grid(first=ALONG, then=ALONG, axis=["same", "from-the-end", "other"]), profile="full")
def along_axes(draw: Draw, first: Along, then: Along, axis: str) -> Program:
    """The second node's axis is one of what the first node makes, whatever lengths went into that."""
    middle = first(draw, draw.distinct((2, 3, 4)), 1)
    axes = {"same": 1, "from-the-end": 1 - value_of(draw, middle).ndim, "other": 0}
    return graph(draw, node("Neg", then(draw, middle, axes[axis])))


ONES = {
    f"{operator}-{end}{'-negative' * is_negative}": (operator, end, is_negative)
    for operator in ("Squeeze", "Unsqueeze")
    for end in ("first", "last")
    for is_negative in (False, True)
}


def with_ones_moved(draw: Draw, x: Any, operator: str, end: str, is_negative: bool) -> Any:
    shape = value_of(draw, x).shape
    rank = len(shape) + (operator == "Unsqueeze")
    axes = [axis for axis in range(rank) if operator == "Unsqueeze" or shape[axis] == 1]
    return node(operator, x, axes=[axes[0 if end == "first" else -1] - rank * is_negative])


@pairs.cases(grid(first=ONES, then=ONES), profile="full")
def axes_of_one(draw: Draw, first: tuple[str, str, bool], then: tuple[str, str, bool]) -> Program:
    """A negative axis counts in the rank that its own node sees."""
    middle = with_ones_moved(draw, draw.distinct((1, 3, 1, 2, 1)), *first)
    return graph(draw, node("Neg", with_ones_moved(draw, middle, *then)))


@pairs.cases(
    grid(
        operator=["ScatterND", "ScatterElements"],
        rows={"in-order": [0, 1, 2], "reversed": [2, 1, 0]},
        reduction=[None, "add", "mul", "max"],
    ),
    opsets=(18,),
    profile="full",
)
def every_row(draw: Draw, operator: str, rows: list[int], reduction: str | None) -> Program:
    """Updates for every row stand in for the data only if they are in order, and are not combined with it."""
    indices = np.repeat(np.array(rows, np.int64)[:, None], 1 if operator == "ScatterND" else 2, 1)
    data, updates = draw.distinct((3, 2)), draw.tensor((3, 2))
    return graph(draw, node(operator, data, constant(indices), updates, reduction=reduction))


def fed_shape(*sizes: int) -> Step:
    return lambda draw, x: node("Reshape", x, np.array(sizes, np.int64))


LEFT_OPEN: dict[str, tuple[Step, Step]] = {
    "Reshape-fed-copying": (applying("Reshape", shape=[1, 4, 3]), fed_shape(0, 0, 1, -1)),
    "Slice-no-axes": (applying("Neg"), applying("Slice", starts=[0, 0], ends=[TO_THE_END] * 2, steps=[2, 1])),
    "Slice-huge-step": (
        applying("Neg"),
        applying("Slice", starts=[1], ends=[TO_THE_END], steps=[TO_THE_END]),
    ),
    "Transpose-no-perms": (applying("Transpose"), applying("Transpose")),
    "Softmax-Log": (applying("Softmax", axis=0), applying("Log")),
}


@pairs.cases(grid(pair=LEFT_OPEN, reader=["Neg", "Shape"]), opsets=OPSETS, profile="full")
def left_open(draw: Draw, pair: tuple[Step, Step], reader: str) -> Program:
    """What a node leaves out or is fed still counts, also where only the shape of its result is read."""
    x = draw.distinct((3, 4))
    return graph(draw, node(reader, pair[1](draw, pair[0](draw, x))), node("Abs", x))


REPEATED = {
    **{name: applying(name) for name in ("Flatten", "Elu", "Softmax", "Transpose", "ReduceMax", "Identity")},
    "Reshape": applying("Reshape", shape=[0, -1]),
}


@pairs.cases(grid(step=REPEATED, then=["output", "again"]), opsets=OPSETS, profile="full")
def repeated(draw: Draw, step: Step, then: str) -> Program:
    """Two equal nodes may become one, and both of their results are still there under their names."""
    x = draw.distinct((2, 3, 2))
    one, other = step(draw, x), step(draw, x)
    return graph(draw, *([one, other] if then == "output" else [step(draw, one), other, step(draw, other)]))
