"""LpNormalization and LRN, which divide by a norm of an element's neighbours."""

from onnx_conformance.cases import LEAD, Call, Draw, Op, call, grid

lp = Op("LpNormalization")


@lp.cases(grid(p=[None, 1, 2], axis=[None, 0, 1, -1]))
def axes(draw: Draw, p: int | None, axis: int | None) -> Call:
    """Each slice along `axis` is divided by its norm, which is of absolute values."""
    return call(draw.nonzero((3, 5)), p=p, axis=axis)


@lp.cases(grid(p=[2, 1]))
def zero_norm(draw: Draw, p: int) -> Call:
    """A slice of zeros stays zero."""
    x = draw.nonzero((3, 4))
    x[1] = 0
    return call(x, p=p)


@lp.cases(grid(p=[2, 1]), types={"float32", "float64"})
def tiny_norm(draw: Draw, p: int) -> Call:
    """No epsilon is added to the norm."""
    return call(draw.nonzero((3, 4)) * draw.array(2.0**-50), p=p)


@lp.cases(
    grid(shape={"rank3": (2, 3, 4), "one": (3, 1), "long": (2, 33), "no-rows": (0, 3), "empty-rows": (3, 0)}),
    types=LEAD,
)
def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
    """The output has the shape of the input, whatever its size."""
    return call(draw.nonzero(shape), axis=1)


lrn = Op("LRN")


@lrn.cases(grid(size=[3, 1, 5, 2, 4, 15]))
def window(draw: Draw, size: int) -> Call:
    """The window is cut at the first and last channel, and an even one reaches further forward than back."""
    return call(draw.tensor((2, 6, 2, 2)), size=size, alpha=1.5, beta=0.75, bias=2)


@lrn.cases(grid(alpha=[None, 0.0001, 0.5], beta=[None, 0.5, 1.0, 1.25], bias=[None, 0.25]), types=LEAD)
def coefficients(draw: Draw, alpha: float | None, beta: float | None, bias: float | None) -> Call:
    """The divisor is (bias + alpha / size * square_sum) ^ beta, with defaults of 1, 0.0001 and 0.75."""
    return call(draw.uniform((1, 4, 2, 2), -50, 50), size=3, alpha=alpha, beta=beta, bias=bias)


@lrn.cases(
    grid(
        shape={
            "rank3": (2, 4, 3),
            "rank5": (1, 4, 2, 1, 2),
            "one-channel": (2, 1, 2, 2),
            "more-samples": (5, 2, 1, 2),
            "many-channels": (1, 33, 3, 3),
            "empty": (0, 3, 2, 2),
        }
    ),
    types=LEAD,
    name="shapes",
)
def lrn_shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
    """The window runs along axis 1 at any rank."""
    return call(draw.tensor(shape), size=3, alpha=1.5)
