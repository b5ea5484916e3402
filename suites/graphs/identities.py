"""Operations that do nothing, which optimizers delete, and those that only nearly do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .rewrites import ARITHMETIC, FLOATS, OPSETS, USES, Step, applying, combined, pattern, scalar

Shape = tuple[int, ...]

SHAPES: dict[str, Shape] = {
    "scalar": (),
    "one": (1,),
    "adds-rank": (1, 1, 1),
    "widens": (3, 1),
    "same": (1, 4),
}


def between(draw: Draw, step: Callable[[Any], Any], x: Any, place: str) -> Program:
    """An optimizer may keep a node that makes a graph's output, and delete one that has neighbours."""
    return graph(draw, step(x) if place == "alone" else node("Neg", step(node("Neg", x))))


def arithmetic(name: str) -> None:
    topic = Topic(name)
    sides = {side: (name, side) for side in ("right", "left")}
    neutral = 0 if name in ("Add", "Sub") else 1

    @topic.cases(
        grid(side=sides, shape=SHAPES, place=["inside", "alone"]), types=("float32", "float16", "int32")
    )
    def neutral_constant(draw: Draw, side: tuple[str, str], shape: Shape, place: str) -> Program:
        """A 0 or a 1 changes nothing only on the proper side, and only if it does not broadcast the result."""
        operand = constant(draw.array(np.full(shape, neutral)))
        x = draw.nonzero((1, 4), 2, 4)
        return between(draw, lambda x: combined(side, x, operand), x, place)

    @topic.cases(grid(off=["tiny", "one-element"], place=["inside", "alone"]), types=("float32", "float64"))
    def nearly_neutral(draw: Draw, off: str, place: str) -> Program:
        """A constant that is close to 0 or 1, or that is so in most elements, still has its effect."""
        step = 2.0**-30 if neutral == 0 or draw.type == "float64" else 2.0**-18
        operand = neutral + (np.array(step) if off == "tiny" else np.array([0, 0, 0, 0.5]))
        x = draw.uniform((4,), 1, 2) * draw.array(1 if neutral else 2.0**-28)
        return between(draw, lambda x: node(name, x, constant(draw.array(operand))), x, place)


for name in ("Add", "Sub", "Mul", "Div"):
    arithmetic(name)

ABSORBING: dict[str, Step] = {
    "times-zero": lambda draw, x: node("Mul", x, scalar(draw, 0)),
    "minus-itself": lambda draw, x: node("Sub", x, x),
    "over-itself": lambda draw, x: node("Div", x, x),
    "equals-itself": lambda draw, x: node("Equal", x, x),
    "zero-over": lambda draw, x: node("Div", scalar(draw, 0), x),
}

identities = Topic("Identities")


@identities.cases(grid(form=ABSORBING), types=FLOATS)
def absorbing(draw: Draw, form: Step) -> Program:
    """What is a constant in algebra is not one for NaN, the infinities or zero."""
    return graph(draw, form(draw, draw.array([2, 0, np.inf, np.nan])))


def pooled(operator: str, **attributes: Any) -> Step:
    return applying(operator, kernel_shape=[1, 1], **attributes)


def chosen(flags: Any) -> Step:
    return lambda draw, x: node("Where", constant(np.array(flags)), x, draw.tensor((2, 1, 1, 1)))


NO_OPS: dict[str, Step] = {
    "Identity": applying("Identity"),
    "Dropout": applying("Dropout"),
    "Dropout-mask": lambda draw, x: node("Where", node("Dropout", x, outputs=2)[1], x, scalar(draw, 9)),
    "Expand": applying("Expand", shape=[1, 3, 4]),
    "Expand-adds-rank": applying("Expand", shape=[1, 1, 1, 1, 1]),
    "Expand-widens": applying("Expand", shape=[2, 1, 1, 1]),
    "Expand-to-empty": applying("Expand", shape=[0, 1, 1, 1]),
    "Tile": applying("Tile", repeats=[1, 1, 1, 1]),
    "Reshape": applying("Reshape", shape=[0, 0, 3, -1]),
    "Reshape-swapped": applying("Reshape", shape=[1, 1, 4, 3]),
    "Transpose": applying("Transpose", perm=[0, 1, 2, 3]),
    "Transpose-of-ones": applying("Transpose", perm=[2, 0, 1, 3]),
    "Slice": applying("Slice", starts=[0], ends=[2**63 - 1], axes=[3]),
    "Slice-stepped": applying("Slice", starts=[0], ends=[2**63 - 1], axes=[3], steps=[2]),
    "Slice-but-last": applying("Slice", starts=[0], ends=[-1], axes=[3]),
    "Slice-reversed": applying("Slice", starts=[2**63 - 1], ends=[-(2**63)], axes=[3], steps=[-1]),
    "Pad": applying("Pad", pads=[0] * 8),
    "Pad-shifting": applying("Pad", pads=[0, 0, 0, 1, 0, 0, 0, -1]),
    "Gather": applying("Gather", indices=[0, 1, 2, 3], axis=3),
    "Gather-shuffled": applying("Gather", indices=[0, 2, 1, 3], axis=3),
    "Concat": applying("Concat", axis=2),
    "Concat-with-empty": lambda draw, x: node("Concat", constant(draw.tensor((1, 1, 0, 4))), x, axis=2),
    "Split": applying("Split", split=[3], axis=2),
    "Sum": applying("Sum"),
    "MaxPool": pooled("MaxPool"),
    "MaxPool-strided": pooled("MaxPool", strides=[2, 2]),
    "AveragePool-strided": pooled("AveragePool", strides=[1, 2]),
    "ReduceSum-of-one": applying("ReduceSum", axes=[1]),
    "ReduceSum-drops-one": applying("ReduceSum", axes=[1], keepdims=0),
    "ReduceL1-of-one": applying("ReduceL1", axes=[1]),
    "ReduceSumSquare-of-one": applying("ReduceSumSquare", axes=[1]),
    "Softmax-of-one": applying("Softmax", axis=1),
    "Where": chosen(True),
    "Where-never": chosen(False),
    "Pow": lambda draw, x: node("Pow", x, scalar(draw, 1)),
    "Pow-adds-rank": lambda draw, x: node("Pow", x, constant(draw.array(np.ones((1, 1, 1, 1, 1))))),
    "Clip": applying("Clip"),
}


@identities.cases(grid(form=NO_OPS, place=["inside", "alone"]), opsets=OPSETS, profile="smoke")
def removable(draw: Draw, form: Step, place: str) -> Program:
    """A node may be deleted only if it changes neither a value nor the shape."""
    return between(draw, lambda x: form(draw, x), draw.distinct((1, 1, 3, 4)), place)


@Topic("Div").cases(
    grid(side=["right", "left"], one=SHAPES, use=["alone"])
    + grid(side=["right", "left"], one={"one": (1,)}, use=USES[1:]),
    types=("float32", "float16", "int32"),
)
def reciprocal_then_mul(draw: Draw, side: str, one: Shape, use: str) -> Program:
    """(1 / a) * b is b / a only in floats, and only if the 1 does not broadcast."""
    reciprocal = node("Div", constant(draw.array(np.ones(one))), draw.array([[1, 2, -3, 4]]))
    return pattern(
        draw, reciprocal, node("Neg", combined(("Mul", side), reciprocal, draw.nonzero((1, 4), 5, 9))), use
    )


@Topic("Constants").cases(grid(first=ARITHMETIC, then=ARITHMETIC), types=("float32", "int32"))
def reassociated(draw: Draw, first: tuple[str, str], then: tuple[str, str]) -> Program:
    """Two constants merge with the proper signs, and never across an integer division."""
    x = draw.array([31, 47, -59, 83])
    middle = combined(first, x, constant(draw.array(700 if first == ARITHMETIC["Div-left"] else 7)))
    return graph(
        draw, combined(then, middle, constant(draw.array(900 if then == ARITHMETIC["Div-left"] else 3)))
    )


def with_constant(operator: str, value: Any) -> Step:
    return lambda draw, x: node(operator, x, constant(draw.array(value)))


def with_tensor(value: float) -> Step:
    return lambda draw, x: node("ConstantOfShape", node("Shape", x), value=draw.array([value]))


TWINS: dict[str, tuple[Step, Step]] = {
    "equal": (applying("Softmax", axis=0), applying("Softmax", axis=0)),
    "int": (applying("Softmax", axis=0), applying("Softmax", axis=1)),
    "omitted": (applying("Softmax", axis=0), applying("Softmax")),
    "float": (applying("LeakyRelu", alpha=0.5), applying("LeakyRelu", alpha=0.5 + 2**-18)),
    "ints": (applying("Transpose", perm=[0, 1]), applying("Transpose", perm=[1, 0])),
    "string": (
        applying("Pad", pads=[0, 2, 0, 0], mode="edge"),
        applying("Pad", pads=[0, 2, 0, 0], mode="reflect"),
    ),
    "tensor": (with_tensor(2), with_tensor(3)),
    "tensor-zeros": (with_tensor(0.0), with_tensor(-0.0)),
    "constant": (with_constant("Mul", 2), with_constant("Mul", 2 + 2**-18)),
    "constant-shape": (with_constant("Add", [[1, 2, 3]]), with_constant("Add", [[1], [2], [3]])),
    "operand-order": (with_constant("Sub", 2), lambda draw, x: node("Sub", scalar(draw, 2), x)),
    "omitted-input": (
        lambda d, x: node("Clip", x, scalar(d, 0)),
        lambda d, x: node("Clip", x, None, scalar(d, 0)),
    ),
}


@Topic("Subexpressions").cases(grid(differ=TWINS), opsets=OPSETS)
def twins(draw: Draw, differ: tuple[Step, Step]) -> Program:
    """Two nodes are one only if every attribute and every input is the same."""
    x = draw.distinct((3, 3))
    return graph(draw, node("Concat", differ[0](draw, x), differ[1](draw, x), axis=0))
