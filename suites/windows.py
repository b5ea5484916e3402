"""The placements of a sliding window that the convolutions and the pooling operators sweep."""

from collections.abc import Callable, Collection
from typing import Any

from onnx_conformance.cases import LEAD, Call, Draw, Op, grid

Shape = tuple[int, ...]
Sliding = Callable[..., Call]
"""Takes a draw, the shapes of the input and of the kernel, and the attributes that place the window."""

RANKS: dict[str, tuple[Shape, Shape]] = {
    "2d": ((2, 2, 5, 6), (3, 2)),
    "1d": ((2, 2, 9), (3,)),
    "3d": ((1, 2, 4, 3, 5), (2, 3, 2)),
}
SIZES: dict[str, tuple[Shape, Shape]] = {
    "whole-image": ((1, 2, 3, 4), (3, 4)),
    "pointwise": ((2, 2, 3, 4), (1, 1)),
    "4d": ((1, 2, 3, 2, 3, 4), (2, 1, 2, 3)),
    "no-batch": ((0, 2, 4, 4), (2, 2)),
}


def sliding(op: Op, make: Sliding, *, dilates_since: int = 1, types: Collection[str] = LEAD) -> None:
    """Declare the scenarios that follow from the window alone. Most run only in the given types."""

    def has_dilations(dilations: list[int] | None, version: int) -> bool:
        return dilations is None or version >= dilates_since

    @op.cases(grid(image=RANKS, placed=[False, True]))
    def basic(draw: Draw, image: tuple[Shape, Shape], placed: bool) -> Call:
        """The window slides along every spatial axis, by its strides and from the start of the padding."""
        rank = len(image[1])
        placement = {"strides": [2, 1, 2][:rank], "pads": [1, 0, 1][:rank] + [0, 1, 1][:rank]}
        return make(draw, *image, **(placement if placed else {}))

    @op.cases(
        grid(
            strides=[None, [2, 3], [1, 1]],
            pads=[None, [2, 0, 1, 1], [1, 1, 1, 1]],
            dilations=[None, [2, 3], [1, 1]],
        ).where(has_dilations),
        types=types,
    )
    def window(draw: Draw, **attributes: Any) -> Call:
        """Strides, dilations and the pads at each end apply to each axis on its own."""
        return make(draw, (1, 2, 7, 8), (3, 2), **attributes)

    @op.cases(
        grid(
            auto_pad=["SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET"],
            stride={"1": None, "2": [2, 2]},
            dilation={"1": None, "2": [2, 3]},
        ).where(lambda dilation, version: has_dilations(dilation, version)),
        types=types,
    )
    def automatic(draw: Draw, auto_pad: str, stride: list[int] | None, dilation: list[int] | None) -> Call:
        """SAME pads evenly, with an odd element at the end for UPPER and at the beginning for LOWER."""
        return make(draw, (1, 2, 8, 7), (3, 2), auto_pad=auto_pad, strides=stride, dilations=dilation)

    @op.cases(types=LEAD)
    def stride_beyond_kernel(draw: Draw) -> Call:
        """SAME may call for less than no padding."""
        return make(draw, (1, 2, 8, 8), (2, 1), auto_pad="SAME_LOWER", strides=[4, 4])

    @op.cases(grid(image=SIZES), types=LEAD)
    def sizes(draw: Draw, image: tuple[Shape, Shape]) -> Call:
        """The kernel may be one element or the whole image, the rank high, and the batch empty."""
        return make(draw, *image)
