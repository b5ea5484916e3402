"""Gated linear units: an activation of one input, times the other."""

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, call, grid

from ..shapes import SHAPES

swiglu, geglu = Op("SwiGLU"), Op("GeGLU")


@swiglu.cases(grid(alpha=[None, 1.0, 1.75, 0.0, -0.5]))
def swish_gate(draw: Draw, alpha: float | None) -> Call:
    """The result is A * Sigmoid(alpha * A) * B."""
    return call(draw.uniform((3, 23), -4, 4), draw.tensor((3, 23)), alpha=alpha)


@geglu.cases(grid(approximate=[None, "none", "tanh"]))
def gelu_gate(draw: Draw, approximate: str | None) -> Call:
    """The result is Gelu(A) * B, computed in at least float32, so that negative gates keep their precision."""
    return call(draw.uniform((3, 23), -4, 4), draw.tensor((3, 23)), approximate=approximate)


for op in (swiglu, geglu):

    @op.cases(grid(shape=SHAPES | {"33": (33,)}), types=LEAD)
    def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
        """The output has the shape of the inputs, whatever their rank and size."""
        return call(draw.tensor(shape), draw.tensor(shape))

    @op.cases()
    def saturated(draw: Draw) -> Call:
        """A gate far from zero is open or shut, though its exponential overflows, and NaN passes through."""
        return call(draw.array([-1000, -100, 0, 100, 1000, np.inf, np.nan]), draw.nonzero((7,)))
