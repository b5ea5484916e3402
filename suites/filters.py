"""The scenarios that Conv shares with its transposed and its quantized forms."""

from collections.abc import Callable, Collection
from typing import Any

from onnx_conformance.cases import LEAD, Call, Draw, Op, grid

from .windows import Shape, sliding

Filtering = Callable[..., Call]
"""Takes a draw, the shapes of the input and of Conv's weights, whether those are constant, and attributes."""

LAYERS: dict[str, tuple[Shape, Shape, dict[str, Any]]] = {
    "3x3": ((1, 19, 11, 13), (17, 19, 3, 3), {"pads": [1] * 4}),
    "1x1": ((2, 67, 5, 7), (35, 67, 1, 1), {}),
    "1x1-padded": ((1, 16, 5, 7), (16, 16, 1, 1), {"pads": [1, 0, 0, 1], "strides": [2, 2]}),
    "stem": ((1, 3, 23, 21), (16, 3, 7, 7), {"pads": [3] * 4, "strides": [2, 2]}),
    "depthwise": ((1, 32, 9, 11), (32, 1, 3, 3), {"pads": [1] * 4, "group": 32}),
}


def filtering(op: Op, make: Filtering, types: Collection[str] = LEAD) -> None:
    def slide(draw: Draw, x: Shape, kernel: Shape, **attributes: Any) -> Call:
        return make(draw, x, (3, x[1], *kernel), True, **attributes)

    sliding(op, slide, types=types)

    @op.cases(grid(group=[2, 4, 1], kernel_shape=[[2, 3], None], const=[False, True]))
    def groups(draw: Draw, group: int, const: bool, kernel_shape: list[int] | None) -> Call:
        """Each group of feature maps sees only its own group of channels, and each map has its own bias."""
        return make(draw, (2, 4, 4, 5), (8, 4 // group, 2, 3), const, group=group, kernel_shape=kernel_shape)

    @op.cases(grid(layer=LAYERS, const=[True, False]), types=types)
    def layers(draw: Draw, layer: tuple[Shape, Shape, dict[str, Any]], const: bool) -> Call:
        """Every term counts in the layers that networks use, and that backends have kernels of their own for."""
        return make(draw, *layer[:2], const, **layer[2])

    @op.cases(types=LEAD)
    def wide_pads(draw: Draw) -> Call:
        """A pad may be wider than the kernel."""
        return make(draw, (1, 2, 7, 6), (2, 2, 2, 2), True, pads=[3, 0, 2, 4])
