"""GridSample and AffineGrid."""

from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

Shape = tuple[int, ...]

grid_sample = Op("GridSample")


def sample(draw: Draw, x: Array, locations: Array, mode: str | None, **attributes: Any) -> Call:
    """The grid has the data's type where it can, and opset 16 has its own names for two modes."""
    mode = f"bi{mode}" if draw.version == 16 and mode in ("linear", "cubic") else mode
    return call(x, (draw if draw.is_float else draw.of("float32")).array(locations), mode=mode, **attributes)


def picture(draw: Draw, shape: Shape) -> Array:
    return draw.integers(shape, 35, 95) if draw.is_integer else draw.tensor(shape)


def eighths(draw: Draw, shape: Shape, reach: int) -> Array:
    """Odd ones, which every float holds, and which are never halfway between the pixels of a short axis."""
    return (2 * draw.rng.integers(-reach, reach, shape) + 1) / 8


@grid_sample.cases()
def nearest(draw: Draw) -> Call:
    """Each location, given as x and then y, copies the pixel that it lies in."""
    return sample(draw, picture(draw, (2, 2, 3, 5)), eighths(draw, (2, 4, 3, 2), 4), "nearest")


@grid_sample.cases(
    grid(mode=[None, "linear", "cubic"]), types=FLOATS | INTEGERS | {"complex64", "complex128"}
)
def interpolation(draw: Draw, mode: str | None) -> Call:
    """Each location is interpolated among the pixels around it, and an integer result is cast at the end."""
    return sample(draw, picture(draw, (2, 2, 3, 5)), eighths(draw, (2, 4, 3, 2), 3), mode)


@grid_sample.cases(
    grid(
        padding_mode=["zeros", "border", "reflection", None],
        align_corners=[1, 0],
        method=["linear", "nearest", "cubic"],
    ),
    types={"float32", "float64", "float16"},
)
def padding(draw: Draw, method: str, **attributes: Any) -> Call:
    """Outside the image a location reads zero, the border, or the image reflected as often as it takes."""
    locations = eighths(draw, (1, 5, 7, 2), 6) + 2 * draw.rng.choice([0, 0, 0, -1, 2], (1, 5, 7, 2))
    if (method, attributes["padding_mode"]) == ("cubic", "border"):
        # The text is open on locations just outside the centres of the outer pixels.
        locations = np.where((np.abs(locations) > 0.7) & (np.abs(locations) < 2), locations / 4, locations)
    return sample(draw, draw.tensor((1, 2, 4, 5)), locations, method, **attributes)


@grid_sample.cases(grid(locations=Types("T2")), types={"float32", "float64"})
def grid_types(draw: Draw, locations: DType) -> Call:
    """The grid has a type of its own, and from float16 up may use all its bits."""
    x, located = draw.tensor((1, 2, 3, 4)), draw.of(locations)
    if located.type == "bfloat16":  # Rounding such a location to a pixel's would blur half of the answer.
        return call(x, located.array(eighths(draw, (1, 9, 7, 2), 5)))
    return call(x, located.uniform((1, 9, 7, 2), -1.1, 1.1))


@grid_sample.cases(grid(corners=[0, 1]), types=LEAD)
def ties(draw: Draw, corners: int) -> Call:
    """From opset 20, a location halfway between two pixels reads the one with the even index."""
    halfway = np.array([-0.75, -0.25, 0.25, 0.75] if corners else [-0.5, 0, 0.5])
    locations = np.stack(np.meshgrid(halfway, halfway), axis=-1)[None]
    return sample(
        draw, draw.distinct((1, 1, 4 + corners, 4 + corners)), locations, "nearest", align_corners=corners
    )


@grid_sample.cases(grid(rank=[3, 1, 4], method=["linear", "nearest", "cubic"]), since=20, types=LEAD)
def ranks(draw: Draw, rank: int, method: str) -> Call:
    """There may be any number of spatial axes, whose coordinates are listed from the innermost."""
    x = draw.tensor((2, 2, *(3, 5, 4, 2)[:rank]))
    return sample(draw, x, eighths(draw, (2, *(4, 2, 3, 1)[:rank], rank), 5), method)


@grid_sample.cases(
    grid(
        shapes={
            "one-pixel": ((1, 2, 1, 1), (3, 4)),
            "large": ((2, 17, 9, 11), (19, 21)),
            "no-locations": ((1, 2, 3, 3), (0, 2)),
        },
        outside=["zeros", "reflection"],
    ),
    types=LEAD,
)
def sizes(draw: Draw, shapes: tuple[Shape, Shape], outside: str) -> Call:
    """The image and the grid may each have any size."""
    locations = draw.rng.uniform(-1.5, 1.5, (shapes[0][0], *shapes[1], 2))
    return sample(draw, draw.tensor(shapes[0]), locations, None, padding_mode=outside, align_corners=1)


@grid_sample.cases(grid(outside=["zeros", "border"], method=["linear", "nearest"]), types=LEAD)
def far(draw: Draw, outside: str, method: str) -> Call:
    """A location may be further outside than an integer can count."""
    locations = np.array([[[[0.25, 0.25], [2.0**33, 0.25], [0.25, -(2.0**33)], [2.0**70, 2.0**70]]]])
    return sample(draw, draw.tensor((1, 2, 3, 5)), locations, method, padding_mode=outside)


affine_grid = Op("AffineGrid")


def affine(draw: Draw, size: Shape, const: bool = True, **attributes: Any) -> Call:
    rank = len(size) - 2
    return call(
        draw.tensor((size[0], rank, rank + 1)), constant(np.array(size, np.int64), const), **attributes
    )


@affine_grid.cases(
    grid(align_corners=[None, 1, 0], size={"2d": (2, 3, 4, 5), "3d": (2, 1, 3, 4, 5)}, const=[True, False])
)
def positions(draw: Draw, align_corners: int | None, size: Shape, const: bool) -> Call:
    """Theta maps the centre of each pixel, in an image whose edges or outer centres are at -1 and 1."""
    return affine(draw, size, const, align_corners=align_corners)


@affine_grid.cases(
    grid(size={"large": (1, 1, 37, 259), "one-row": (2, 1, 1, 3), "no-batch": (0, 1, 2, 3)}, corners=[0, 1]),
    types=LEAD,
    name="sizes",
)
def grid_sizes(draw: Draw, size: Shape, corners: int) -> Call:
    """The image may have any size."""
    return affine(draw, size, align_corners=corners)
