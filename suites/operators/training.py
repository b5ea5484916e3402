"""The optimizers and Gradient, of ai.onnx.preview.training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import DType

Shape = tuple[int, ...]
STATES = {"Adagrad": "H", "Adam": "VH", "Momentum": "V"}
MOMENTUM: dict[str, Any] = {"alpha": 0.75, "beta": 0.25, "mode": "standard", "norm_coefficient": 0.125}


def step(
    draw: Draw,
    count: int = 3,
    shapes: Sequence[Shape] = ((2, 3),),
    *,
    rate: DType | None = None,
    size: float = 1,
    const: bool = False,
    **attributes: Any,
) -> Call:
    """One update of tensors of the given shapes. `size` scales the gradients and the states to match."""
    states = STATES[draw.schema.name]
    inputs = [draw.tensor(shape) for shape in shapes]
    for kind in f"G{states}":
        low, high = (size**2 / 4, 2 * size**2) if kind == "H" else (-2 * size, 2 * size)
        inputs += [draw.uniform(shape, low, high) for shape in shapes]
    scalars = constant(np.array(0.375, rate or draw.dtype), const), constant(np.array(count, np.int64), const)
    required = MOMENTUM if draw.schema.name == "Momentum" else {}
    return call(*scalars, *inputs, outputs=len(shapes) * (1 + len(states)), **required | attributes)


def optimizer(name: str) -> Op:
    op = Op(name, vary="T3")

    @op.cases(grid(count=[3, 0, 1, 2**33]))
    def update(draw: Draw, count: int) -> Call:
        """One step follows the pseudo code, at the first update and at later ones."""
        return step(draw, count)

    @op.cases(grid(shapes={"two": [(3,), (3,)], "mixed": [(2, 3), (), (17,)], "empty": [(0, 2), (2,)]}))
    def several_tensors(draw: Draw, shapes: list[Shape]) -> Call:
        """Inputs and outputs are listed by kind, and each tensor is updated alone."""
        return step(draw, shapes=shapes)

    @op.cases(grid(rate=Types("T1"), const=[False, True]))
    def rate_type(draw: Draw, rate: DType, const: bool) -> Call:
        """The rate may have a type of its own. It and the count may be fed or constant."""
        return step(draw, rate=rate, const=const)

    @op.cases(types=LEAD)
    def broadcast(draw: Draw) -> Call:
        """A gradient is broadcast to its tensor."""
        made = step(draw)
        return call(*made.inputs[:3], draw.tensor((3,)), *made.inputs[4:], outputs=made.outputs, **made.named)

    if name != "Momentum":

        @op.cases(grid(epsilon=[None, 0.0, 0.5]))
        def tiny_gradients(draw: Draw, epsilon: float | None) -> Call:
            """`epsilon`, by default 1e-6, is added after the square root."""
            return step(draw, size=2**-20, epsilon=epsilon)

    return op


adagrad, adam, momentum = map(optimizer, STATES)


@adagrad.cases(grid(decay_factor=[0.25, None], norm_coefficient=[0.125, None], count=[3, 0]))
def decay(draw: Draw, count: int, **attributes: Any) -> Call:
    """The rate is divided by 1 + T * decay_factor, and the norm's gradient joins the given one."""
    return step(draw, count, **attributes)


@adam.cases(grid(alpha=[0.75, None, 0.0], beta=[0.5, None], count=[3, 0]))
def averages(draw: Draw, count: int, **attributes: Any) -> Call:
    """`alpha` and `beta` weigh the old averages, and correct the rate except when T is 0."""
    return step(draw, count, **attributes)


@adam.cases(grid(norm_coefficient=[0.125, None], norm_coefficient_post=[0.25, None]))
def regularized(draw: Draw, **attributes: Any) -> Call:
    """One coefficient adds to the gradient, and the other shrinks the tensor after its update."""
    return step(draw, **attributes)


@momentum.cases(grid(mode=["standard", "nesterov"], norm_coefficient=[0.125, 0.0], count=[3, 0]))
def modes(draw: Draw, count: int, **attributes: Any) -> Call:
    """Nesterov's step looks ahead along the new momentum. When T is 0, beta is 1."""
    return step(draw, count, **attributes)


gradient = Op("Gradient")


def derivative(
    nodes: str, values: dict[str, Any], xs: list[str], zs: list[str] | None = None, **named: Any
) -> Call:
    """The gradient of `y`, at the values that the graph itself has."""
    named.setdefault("outputs", len(xs))
    return call(
        *xs,
        *zs or [],
        outer=values,
        before=nodes,
        opset=13,
        xs=xs,
        zs=zs,
        y="y",
        **named,
    )


@gradient.cases(types=FLOATS)
def product(draw: Draw) -> Call:
    """Each output is the derivative of y by the matching name in `xs`."""
    values = {"a": draw.nonzero((1, 3)), "b": draw.nonzero((3, 1))}
    return derivative("y = MatMul (a, b)", values, ["b", "a"])


@gradient.cases()
def undifferentiated(draw: Draw) -> Call:
    """A value in `zs`, which may be of any type, takes part in y and has no gradient."""
    values = {"x": draw.of("float32").nonzero(()), "z": draw.tensor((1, 1))}
    return derivative("shape = Shape (z) y = Expand (x, shape)", values, ["x"], ["z"])


@gradient.cases(types=LEAD)
def intermediate(draw: Draw) -> Call:
    """A value that the graph computes can be the independent variable."""
    return derivative("h = Tanh (x) y = Mul (h, h)", {"x": draw.nonzero(())}, ["h"])


@gradient.cases(types=LEAD)
def elsewhere(draw: Draw) -> Call:
    """The gradient is taken at the node's inputs, which need not be the values that it names."""
    x, z, other_x, other_z = (draw.nonzero(()) for _ in range(4))
    nodes = "square = Mul (x, x) y = Mul (square, z)"
    return call(other_x, other_z, outer={"x": x, "z": z}, before=nodes, opset=13, xs=["x"], zs=["z"], y="y")


@gradient.cases(types=LEAD)
def skipped_output(draw: Draw) -> Call:
    """A gradient that is not wanted may be left out."""
    values = {"a": draw.nonzero(()), "b": draw.nonzero(())}
    return derivative("y = Div (a, b)", values, ["a", "b"], outputs=(False, True))
