"""Softmax, LogSoftmax and Hardmax."""

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, call, grid

from ..shapes import LENGTHS

softmax = Op("Softmax")

for op in (softmax, Op("LogSoftmax"), Op("Hardmax")):

    @op.cases(
        grid(axis=[None, 0, 1, 2, -1, -3]).where(lambda axis, version: version >= 11 or (axis or 0) >= 0)
    )
    def axes(draw: Draw, axis: int | None) -> Call:
        """From opset 13 the slices along `axis` are normalised; before it, all that lies from `axis` on."""
        return call(draw.tensor((2, 3, 4)), axis=axis)

    @op.cases(grid(length=[1, *LENGTHS, 1031]), types=LEAD)
    def lengths(draw: Draw, length: int) -> Call:
        """Rows of any length are normalised."""
        return call(draw.tensor((3, length)), axis=1)

    @op.cases(
        grid(shape={"vector": (5,), "rank6": (2, 1, 2, 1, 2, 3), "no-rows": (0, 3), "empty-rows": (3, 0)}),
        types=LEAD,
    )
    def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
        """The output has the shape of the input, whatever its rank and size."""
        return call(draw.tensor(shape), axis=len(shape) - 1)

    @op.cases(grid(mean=[1000, -1000]))
    def offset(draw: Draw, mean: int) -> Call:
        """Adding a constant to a row changes nothing, even where its exponential would overflow."""
        return call(draw.array(mean + 4 * draw.rng.integers(-1, 2, (3, 7))), axis=1)

    @op.cases(grid(value=["-inf", "inf", "nan"]))
    def nonfinite(draw: Draw, value: str) -> Call:
        """An element of -inf gets no weight, and a row that holds NaN does not touch the others."""
        x = draw.tensor((2, 5))
        x[0, 1] = float(value)
        return call(x, axis=1)

    @op.cases(types={"float32", "float64"})
    def near_ties(draw: Draw) -> Call:
        """Values that differ in their last bit are not equal."""
        one = draw.array(1)
        return call(np.stack([one, np.nextafter(one, one + one), one - one])[None], axis=1)

    @op.cases()
    def ties(draw: Draw) -> Call:
        """Equal maxima share the weight, except in Hardmax, where the first takes it."""
        return call(draw.array(np.array([[1, 3, 3, 0], [-2, -2, -2, -2]])), axis=1)
