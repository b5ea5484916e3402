"""Conv, ConvTranspose, DeformConv and Col2Im."""

from math import prod
from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, Call, Draw, Op, call, constant, grid

from ..filters import filtering
from ..windows import RANKS, Shape


def operands(draw: Draw, x: Shape, w: Shape, maps: int, const: bool) -> list[Any]:
    """A long sum is of small integers, whose partial sums are exact. Only filters of even count get a bias."""
    is_long = prod(w) // maps > 24
    data, weights, bias = (draw.integers(s, -2, 2) if is_long else draw.terms(s) for s in (x, w, (maps,)))
    return [data, constant(weights, const), None if maps % 2 else constant(bias, const)]


def convolve(draw: Draw, x: Shape, w: Shape, const: bool, **attributes: Any) -> Call:
    return call(*operands(draw, x, w, w[0], const), **attributes)


def transpose(draw: Draw, x: Shape, w: Shape, const: bool, **attributes: Any) -> Call:
    stored = (x[1], w[0] // attributes.get("group", 1), *w[2:])
    return call(*operands(draw, x, stored, w[0], const), **attributes)


conv, conv_transpose = Op("Conv"), Op("ConvTranspose")
filtering(conv, convolve, {"float32", "float16"})
filtering(conv_transpose, transpose, {"float32", "float16"})

for op in (conv, conv_transpose):

    @op.cases()
    def nonfinite(draw: Draw) -> Call:
        """An infinity or NaN reaches the results whose windows hold it, and no others."""
        x = draw.tensor((1, 2, 4, 4))
        x[0, 0, 0, 0], x[0, 1, 3, 2] = np.inf, np.nan
        return call(x, draw.nonzero((2, 2, 2, 2)), strides=[2, 2])


@conv_transpose.cases(grid(output_padding=[[1, 2], [0, 0]], padded=[False, True], dilated=[False, True]))
def output_padding(draw: Draw, padded: bool, dilated: bool, **attributes: Any) -> Call:
    """`output_padding` lengthens the end of each axis, with computed values where `pads` had cut them off."""
    attributes |= {"pads": [1, 0, 1, 1] if padded else None, "dilations": [2, 3] if dilated else None}
    return transpose(draw, (1, 2, 3, 4), (2, 2, 3, 2), True, strides=[2, 3], **attributes)


@conv_transpose.cases(
    grid(output_shape=[[5, 10], [6, 9]], mode=[None, "SAME_UPPER", "SAME_LOWER"], extra=[None, [1, 1]]),
    types=LEAD,
)
def output_shape(draw: Draw, mode: str | None, extra: list[int] | None, **attributes: Any) -> Call:
    """`output_shape` decides the pads, whose odd element goes to the beginning unless SAME_UPPER is set."""
    attributes |= {"auto_pad": mode, "output_padding": extra}
    return transpose(draw, (1, 2, 3, 4), (2, 2, 3, 3), True, strides=[2, 3], **attributes)


@conv_transpose.cases(since=11, types=LEAD)
def longer_output(draw: Draw) -> Call:
    """An `output_shape` that is one longer than the strides reach adds a place at the end of the axis."""
    return transpose(draw, (1, 2, 3, 4), (2, 2, 3, 3), True, strides=[2, 3], output_shape=[8, 13])


def steps_of(image: Shape, kernel: Shape, attributes: dict[str, Any]) -> Shape:
    rank = len(image)
    padding = np.reshape(attributes.get("pads") or [0] * 2 * rank, (2, rank)).sum(0)
    span = np.subtract(kernel, 1) * (attributes.get("dilations") or 1) + 1
    return tuple(((padding + image - span) // (attributes.get("strides") or 1) + 1).tolist())


deform_conv = Op("DeformConv")


def deform(draw: Draw, x: Shape, w: Shape, extras: str = "", const: bool = False, **attributes: Any) -> Call:
    """Offsets are fractional only inside padding, since the text is unclear just outside the padded input."""
    samples, steps = (attributes.get("offset_group") or 1) * prod(w[2:]), steps_of(x[2:], w[2:], attributes)
    offset = draw.rng.integers(-8, 9, (x[0], samples * len(steps), *steps)) / 4
    offset = offset if all(attributes.get("pads") or [0]) else np.rint(offset)
    bias = constant(draw.tensor(w[:1]), const) if "bias" in extras else None
    mask = draw.uniform((x[0], samples, *steps), 0, 1) if "mask" in extras else None
    return call(draw.terms(x), constant(draw.terms(w), const), draw.array(offset), bias, mask, **attributes)


@deform_conv.cases(grid(extras=["none", "bias", "mask", "bias,mask"], const=[False, True]))
def offsets(draw: Draw, extras: str, const: bool) -> Call:
    """Each sample is interpolated at its offset, is zero outside the input, and is scaled by its mask."""
    return deform(draw, (2, 2, 4, 5), (3, 2, 2, 3), extras, const, pads=[1] * 4)


@deform_conv.cases(
    grid(
        strides=[None, [2, 3]],
        pads=[[2, 1, 1, 3], None],
        dilations=[None, [2, 3]],
        kernel_shape=[None, [3, 2]],
    ),
    types=LEAD,
)
def window(draw: Draw, **attributes: Any) -> Call:
    """The offsets count from the places that strides, pads and dilations give the kernel."""
    return deform(draw, (1, 2, 7, 8), (2, 2, 3, 2), **attributes)


@deform_conv.cases(grid(group=[2, 1, 6], offset_group=[3, 1, 2]), types=LEAD)
def groups(draw: Draw, group: int, offset_group: int) -> Call:
    """The channels are divided among the offsets independently of how they are divided among the filters."""
    w = (6, 6 // group, 2, 2)
    return deform(draw, (2, 6, 3, 4), w, "bias,mask", pads=[1] * 4, group=group, offset_group=offset_group)


@deform_conv.cases(
    grid(image={"1d": RANKS["1d"], "3d": RANKS["3d"], "no-batch": ((0, 2, 3, 3), (2, 2))}), types=LEAD
)
def shapes(draw: Draw, image: tuple[Shape, Shape]) -> Call:
    """The input may have any number of spatial axes, and the batch may be empty."""
    return deform(draw, image[0], (2, 2, *image[1]), "mask", pads=[1] * 2 * len(image[1]))


@deform_conv.cases(types=LEAD)
def edge(draw: Draw) -> Call:
    """A sample may lie less than a pixel outside an input that has no padding."""
    return call(draw.tensor((1, 1, 2, 2)), draw.tensor((1, 1, 1, 1)), draw.array(np.full((1, 2, 2, 2), -0.5)))


col2im = Op("Col2Im")


def fold(
    draw: Draw, image: Shape, block: Shape, const: bool = True, batch: int = 2, **attributes: Any
) -> Call:
    columns = draw.tensor((batch, 2 * prod(block), prod(steps_of(image, block, attributes))))
    return call(
        columns, *(constant(np.array(shape, np.int64), const) for shape in (image, block)), **attributes
    )


@col2im.cases()
def tiles(draw: Draw) -> Call:
    """Blocks that tile the image are put back in their places."""
    return fold(draw, (4, 6), (2, 3), strides=[2, 3])


@col2im.cases(grid(const=[True, False]), types=FLOATS | INTEGERS | {"complex64", "complex128", "bool"})
def overlap(draw: Draw, const: bool) -> Call:
    """Where blocks overlap, their elements are added."""
    return fold(draw, (4, 5), (2, 3), const)


@col2im.cases(
    grid(strides=[None, [2, 3]], pads=[None, [2, 0, 1, 3]], dilations=[None, [2, 3]]),
    types=LEAD,
    name="window",
)
def block_window(draw: Draw, **attributes: Any) -> Call:
    """What falls in the padding is lost, and an element that no block covers is zero."""
    return fold(draw, (7, 8), (3, 2), **attributes)


@col2im.cases(grid(rank=[3, 4], batch=[1, 0]), types=LEAD)
def ranks(draw: Draw, rank: int, batch: int) -> Call:
    """The image may have more than two axes, and the batch may be empty."""
    return fold(draw, (3, 4, 5, 2)[:rank], (2, 1, 3, 2)[:rank], batch=batch, pads=[1] + [0] * (2 * rank - 1))


@col2im.cases(types={"int64", "uint64"})
def wide(draw: Draw) -> Call:
    """Integers keep every bit."""
    return call(draw.integers((1, 2, 4), 2**60, 2**61), constant([2, 3]), constant([1, 2]))
