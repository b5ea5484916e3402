"""Shapes that a model works out as it runs, from its inputs' shapes or from their values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node
from onnx_conformance.spec.types import Array


def at_each(draw: Draw, build: Callable[[Array], Any], inputs: list[Array]) -> Program:
    """One model, run on each input. A dimension in which they differ is symbolic."""
    program = graph(draw, build(inputs[0]), open_shapes=True)
    [declared] = program.model.graph.input
    for axis, dimension in enumerate(declared.type.tensor_type.shape.dim):
        if len({x.shape[axis] for x in inputs}) > 1:
            dimension.dim_param = f"size{axis}"
    return replace(program, feeds=[{declared.name: x} for x in inputs])


def size_of(x: Any, axis: int) -> Any:
    """One dimension as a vector, as exporters write it."""
    return node("Unsqueeze", node("Gather", node("Shape", x), indices=axis), axes=[0])


def joined(*sizes: Any) -> Any:
    return node("Concat", *(constant([size]) if isinstance(size, int) else size for size in sizes), axis=0)


FROM_SHAPES: dict[str, Callable[[Array], Any]] = {
    "flatten": lambda x: node("Reshape", x, joined(size_of(x, 0), -1)),
    "split-heads": lambda x: node("Reshape", x, joined(size_of(x, 0), size_of(x, 1), 2, 2)),
    "swapped": lambda x: node("Reshape", x, joined(size_of(x, 1), size_of(x, 0), 4)),
    "merged": lambda x: node("Reshape", x, joined(node("Mul", size_of(x, 0), size_of(x, 1)), -1)),
    "first-half": lambda x: node(
        "Slice", x, constant([0]), node("Div", size_of(x, 1), constant([2])), axes=[1]
    ),
    "expanded": lambda x: node("Expand", node("ReduceMax", x, axes=[1]), node("Shape", x)),
    "tiled": lambda x: node("Tile", x, joined(1, size_of(x, 0), 1)),
    "filled": lambda x: node("ConstantOfShape", node("Shape", x), value=np.full(1, 3, x.dtype)),
    "positions": lambda x: node("Range", constant(1), node("Size", x), constant(3)),
    "padded": lambda x: node("Pad", x, joined(0, 0, 0, 0, size_of(x, 0), 0)),
}


def positive(x: Array) -> Any:
    return node("Greater", x, constant(np.zeros((), x.dtype)))


def count(x: Array) -> Any:
    return node("ReduceSum", node("Cast", positive(x), to=7))


FROM_VALUES: dict[str, Callable[[Array], Any]] = {
    "nonzero-gather": lambda x: node("GatherND", x, node("Transpose", node("NonZero", positive(x)))),
    "compress": lambda x: node("Neg", node("Compress", x, positive(x))),
    "unique": lambda x: node("Neg", node("Unique", node("Relu", x))),
    "slice": lambda x: node("Slice", x, constant([0]), count(x)),
    "top": lambda x: node("TopK", x, node("Max", count(x), constant([1])), outputs=2),
    "tile": lambda x: node("Tile", x, count(x)),
}

shapes = Topic("Shapes")


@shapes.cases(grid(graph=FROM_SHAPES), opsets=(13, 21), profile="smoke")
def from_shapes(draw: Draw, graph: Callable[[Array], Any]) -> Program:
    """A shape that is computed from an input's shape follows that input from run to run."""
    return at_each(draw, graph, [draw.tensor(shape) for shape in ((2, 3, 4), (1, 5, 4), (3, 2, 4))])


@shapes.cases(grid(graph=FROM_VALUES, none=[False, True]), opsets=(13, 21))
def from_values(draw: Draw, graph: Callable[[Array], Any], none: bool) -> Program:
    """A shape that depends on an input's values follows them from run to run, down to nothing."""
    x = draw.distinct((6,))
    return at_each(draw, graph, [x, x + 3, *([x - 3] if none else []), x[::-1].copy()])
