"""The gradients of elementwise operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.cases import Call, Draw, Grid, call, constant, grid
from onnx_conformance.spec.types import number_of

from .backward import apart, differentiable

Shapes = tuple[tuple[int, ...], ...]

BROADCASTS = {
    "same": ((2, 3), (2, 3)),
    "both": ((2, 1, 3), (2, 1)),
    "scalar": ((), (2, 3)),
}


def unary(
    name: str,
    domain: tuple[float, float] = (-3, 3),
    kinks: Sequence[float] = (),
    attributes: Grid | None = None,
) -> None:
    @differentiable(name, attributes, smoke=name == "Softplus")
    def derivative(draw: Draw, **values: Any) -> Call:
        """Each element's cotangent is multiplied by the function's derivative there, on every branch."""
        return call(apart(draw, (2, 5), *domain, kinks), **values)


for smooth in (
    "Identity",
    "Neg",
    "Exp",
    "Expm1",
    "Sinh",
    "Cosh",
    "Asinh",
    "Atan",
    "Sigmoid",
    "Softplus",
    "Mish",
):
    unary(smooth)
unary("Softsign", kinks=[0])
unary("Sin", (-7, 7))
unary("Cos", (-7, 7))
unary("Tan", (-1.3, 1.3))
unary("Asin", (-0.9, 0.9))
unary("Acos", (-0.9, 0.9))
unary("Atanh", (-0.9, 0.9))
unary("Acosh", (1.2, 6))
unary("Tanh", (-2, 2))
unary("Erf", (-2, 2))
unary("Sqrt", (0.25, 9))
unary("Log", (0.25, 9))
unary("Log1p", (-0.75, 4))
unary("Reciprocal", (0.4, 4))
unary("Abs", kinks=[0])
unary("Relu", kinks=[0])
unary("HardSwish", (-5, 5), [-3, 3])
unary("Elu", kinks=[0], attributes=grid(alpha=[None, 2.5]))
unary("Celu", kinks=[0], attributes=grid(alpha=[None, 2.5]))
unary("Selu", kinks=[0], attributes=grid(alpha=[None], gamma=[None]) + grid(alpha=[2.5], gamma=[0.75]))
unary("LeakyRelu", kinks=[0], attributes=grid(alpha=[None, 0.3]))
unary("ThresholdedRelu", kinks=[1, -1.5], attributes=grid(alpha=[None, -1.5]))
unary(
    "HardSigmoid",
    (-4, 4),
    [-2.5, 2.5, -0.5, 1.5],
    grid(alpha=[None], beta=[None]) + grid(alpha=[0.5], beta=[0.25]),
)
unary("Shrink", (-2, 2), [-0.5, 0.5, -1, 1], grid(lambd=[None], bias=[None]) + grid(lambd=[1.0], bias=[1.5]))
unary("Swish", attributes=grid(alpha=[None, 1.75]))
unary("Gelu", attributes=grid(approximate=[None, "tanh"]))


@differentiable(
    "Add Sub Mul Div",
    grid(shapes=BROADCASTS, stored=[False]) + grid(shapes={"row": ((2, 3), (3,))}, stored=[True]),
)
def arithmetic(draw: Draw, shapes: Shapes, stored: bool) -> Call:
    """An operand's gradient is summed over the axes that it was broadcast along, be it fed or a stored weight."""
    return call(draw.nonzero(shapes[0], 0.5, 2), constant(draw.nonzero(shapes[1], 0.5, 2), stored))


@differentiable("Pow", grid(shapes=BROADCASTS))
def power(draw: Draw, shapes: Shapes) -> Call:
    """Both the base and the exponent have a gradient."""
    return call(draw.uniform(shapes[0], 0.5, 2), draw.uniform(shapes[1], -2, 2))


@differentiable("Pow", grid(exponent=[2, 3]), fixed=["Y"])
def whole_power(draw: Draw, exponent: int) -> Call:
    """A negative base has a gradient under a constant whole exponent, although it has no logarithm."""
    return call(apart(draw, (2, 3), -2, 2), constant(draw.array(exponent)))


@differentiable("Mod", grid(divisor=[(2, 3), (3,)]))
def remainder(draw: Draw, divisor: tuple[int, ...]) -> Call:
    """Between its jumps, a remainder moves with the dividend."""
    b = draw.nonzero(divisor, 1, 2)
    quotient = draw.integers((2, 3), -3, 3) + draw.uniform((2, 3), 0.2, 0.8)
    return call(quotient * b, constant(b), fmod=1)


@differentiable("Sum Mean Max Min", grid(shapes={"same": ((2, 3),) * 2, "three": ((2, 3), (3,), (2, 1))}))
def variadic(draw: Draw, shapes: Shapes) -> Call:
    """Each operand gets its share of the cotangent, summed over the axes that it was broadcast along."""
    sizes = [int(np.prod(shape)) for shape in shapes]
    parts = np.split(draw.distinct((sum(sizes),)), np.cumsum(sizes[:-1]))
    return call(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))


@differentiable("Where", grid(shapes={"same": ((2, 3), (2, 3)), "broadcast": ((3,), (2, 1))}))
def choice(draw: Draw, shapes: Shapes) -> Call:
    """The cotangent goes to the operand that was chosen."""
    condition = np.array([[True, False, True], [False, False, True]])
    return call(constant(condition), *map(draw.tensor, shapes))


@differentiable("PRelu", grid(slope=[(3, 1), (1,), (2,)], stored=[True, False]))
def learned_slope(draw: Draw, slope: tuple[int, ...], stored: bool) -> Call:
    """The slope's gradient comes from the negative elements that it is broadcast over."""
    return call(apart(draw, (2, 3, 2), -2, 2, [0]), constant(draw.nonzero(slope, 0.25, 2), stored))


@differentiable("Clip", grid(limits={"both": (-1, 1.5), "lower": (-1, None), "upper": (None, 1.5)}))
def clipped(draw: Draw, limits: tuple[float | None, ...]) -> Call:
    """No gradient passes where a limit applies."""
    bounds = (None if limit is None else constant(draw.array(limit)) for limit in limits)
    return call(apart(draw, (2, 5), -3, 3, [-1, 1.5]), *bounds)


@differentiable(
    "Cast", grid(to=["float64", "float32"]).where(lambda to, dtype: dtype == np.float32 or to == "float64")
)
def cast(draw: Draw, to: str) -> Call:
    """The gradient comes back in the input's type."""
    return call(draw.tensor((2, 3)), to=number_of(to))


@differentiable("CastLike")
def cast_like(draw: Draw) -> Call:
    """The gradient comes back in the input's type."""
    return call(draw.tensor((2, 3)), constant(np.zeros(1)))


@differentiable(
    "Dropout",
    grid(ratio=[0.5, 0.0], training=[False, True]).where(lambda ratio, training: training != bool(ratio)),
    since=12,
)
def kept(draw: Draw, ratio: float, training: bool) -> Call:
    """In inference, or with nothing to drop, the cotangent passes unscaled."""
    return call(draw.tensor((2, 3)), constant(np.float32(ratio)), constant(np.bool_(training)))


@differentiable("SwiGLU", grid(alpha=[None, 1.75]))
@differentiable("GeGLU", grid(approximate=[None, "tanh"]))
def gated(draw: Draw, **attributes: Any) -> Call:
    """Both the gate and the value have a gradient."""
    return call(draw.tensor((2, 3)), draw.tensor((2, 3)), **attributes)
