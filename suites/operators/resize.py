"""Resize and Upsample."""

from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, WIDTHS, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

Shape = tuple[int, ...]

CROP = "tf_crop_and_resize"
NUMBERS = FLOATS | INTEGERS | {"complex64", "complex128"}
TRANSFORMATIONS = [
    None,
    "half_pixel",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "half_pixel_symmetric",
    "tf_half_pixel_for_nn",
]
TARGETS: dict[str, dict[str, Any]] = {
    "up": {"scales": [1, 1, 2, 1.5]},
    "down": {"scales": [1, 1, 0.5, 0.75]},
    "sizes": {"sizes": [1, 1, 11, 5]},
    "single": {"sizes": [1, 1, 1, 16]},
}
"""For an image of 6 by 8."""
LAYOUTS: dict[str, tuple[Shape, list[float]]] = {
    "vector": ((5,), [2]),
    "matrix": ((3, 4), [3, 2]),
    "volume": ((1, 2, 2, 3, 4), [1, 1, 2, 3, 2]),
    "channels-last": ((2, 3, 4, 2), [1, 2, 3, 1]),
    "every-axis": ((2, 2, 2, 3), [2, 2, 2, 2]),
    "no-batch": ((0, 2, 3, 3), [1, 1, 2, 2]),
}


def resized(
    draw: Draw,
    x: Array,
    *,
    scales: Any = None,
    sizes: Any = None,
    roi: Any = None,
    const: bool = True,
    **attributes: Any,
) -> Call:
    """Each version takes the target in its own way. Opset 11 wants empty tensors in place of absent ones."""
    if draw.has("height_scale"):
        return call(x, height_scale=scales[2], width_scale=scales[3], **attributes)
    if draw.has("scales"):
        return call(x, scales=[float(scale) for scale in scales], **attributes)
    if draw.version == 11:
        roi, scales = (() if given is None else given for given in (roi, scales))
    inputs = {
        "roi": (roi, getattr(roi, "dtype", np.float32)),
        "scales": (scales, np.float32),
        "sizes": (sizes, np.int64),
    }
    tensors = {
        name: constant(np.array(given, dtype), const)
        for name, (given, dtype) in inputs.items()
        if given is not None
    }
    return call(x, **tensors, **attributes)


def picture(draw: Draw, shape: Shape) -> Array:
    """Integers are far enough apart for their weights to show, and from the limits for a cubic to overshoot."""
    return draw.integers(shape, 35, 95) if draw.is_integer else draw.tensor(shape)


def exists(transformation: str | None, version: int) -> bool:
    return {"half_pixel_symmetric": version >= 19, "tf_half_pixel_for_nn": version == 11}.get(
        transformation or "", True
    )


resize, upsample = Op("Resize"), Op("Upsample")

for op in (resize, upsample):

    @op.cases(grid(mode=[None, "nearest"]))
    def repeat(draw: Draw, mode: str | None) -> Call:
        """Nearest mode copies each element as many times as a whole scale says."""
        return resized(draw, draw.wide((2, 2, 3, 4)), scales=[1, 1, 2, 3], mode=mode)

    @op.cases(grid(const=[True, False]).where(lambda const, version: const or version >= 9), types=FLOATS)
    def special(draw: Draw, const: bool) -> Call:
        """Nearest mode copies infinities, NaN and zeros as they are, whether the scales are constant or fed."""
        return resized(draw, draw.extremes().reshape(1, 1, -1, 1), scales=[1, 1, 2, 2], const=const)

    @op.cases(grid(layout=LAYOUTS), since=7, types=WIDTHS)
    def layouts(draw: Draw, layout: tuple[Shape, list[float]]) -> Call:
        """Any axes of a tensor of any rank may be resized."""
        return resized(draw, draw.tensor(layout[0]), scales=layout[1])

    @op.cases(grid(method=["linear", "fractional"]), until=10, types=LEAD)
    def coordinates(draw: Draw, method: str) -> Call:
        """Elements may be interpolated, and a scale need not be whole."""
        mode = "nearest" if method == "fractional" else "bilinear" if draw.version == 1 else "linear"
        return resized(draw, draw.tensor((1, 2, 3, 4)), scales=[1, 1, 2, 1.5], mode=mode)


@resize.cases(
    grid(mode=["linear", "cubic"], target={n: TARGETS[n] for n in ("up", "sizes")}), since=11, types=NUMBERS
)
def interpolation(draw: Draw, mode: str, target: dict[str, Any]) -> Call:
    """Each element is a weighted average of its neighbours in the input, whose edges repeat."""
    return resized(draw, picture(draw, (1, 1, 6, 8)), mode=mode, **target)


@resize.cases(
    grid(coordinate_transformation_mode=TRANSFORMATIONS, method=["linear", "cubic"], target=TARGETS).where(
        lambda coordinate_transformation_mode, version: exists(coordinate_transformation_mode, version)
    ),
    since=11,
    types=LEAD,
)
def transformations(draw: Draw, method: str, target: dict[str, Any], **attributes: Any) -> Call:
    """Each coordinate transformation puts the output's elements where its formula says."""
    return resized(draw, draw.tensor((1, 1, 6, 8)), mode=method, **target, **attributes)


@resize.cases(
    grid(
        nearest_mode=["round_prefer_ceil", "floor", "ceil", "round_prefer_floor", None],
        transformation=TRANSFORMATIONS[1:],
        target={"ties": {"scales": [1, 1, 2, 0.5]}, "sizes": TARGETS["sizes"]},
    ).where(lambda transformation, version: exists(transformation, version)),
    since=11,
    types=LEAD,
)
def rounding(draw: Draw, nearest_mode: str | None, transformation: str, target: dict[str, Any]) -> Call:
    """`nearest_mode` says which neighbour is copied, above all at a tie."""
    x = draw.distinct((1, 1, 6, 8))
    return resized(
        draw, x, nearest_mode=nearest_mode, coordinate_transformation_mode=transformation, **target
    )


@resize.cases(
    grid(
        transformation=["align_corners", "half_pixel_symmetric", "half_pixel"], method=["linear", "nearest"]
    ).where(lambda transformation, version: exists(transformation, version)),
    since=11,
    types=LEAD,
)
def fractional_length(draw: Draw, transformation: str, method: str) -> Call:
    """A length that the scale leaves fractional is rounded down, and the coordinates still follow the scale."""
    x = draw.tensor((1, 2, 6, 7))
    return resized(
        draw, x, scales=[1, 1, 0.6, 1.7], mode=method, coordinate_transformation_mode=transformation
    )


@resize.cases(
    grid(cubic_coeff_a=[-0.5, -0.75], exclude_outside=[1, 0], target={n: TARGETS[n] for n in ("up", "down")}),
    since=11,
    types={"float32", "float16"},
)
def cubic(draw: Draw, target: dict[str, Any], **attributes: Any) -> Call:
    """`cubic_coeff_a` shapes the kernel, and `exclude_outside` shares out the weight of what lies outside."""
    return resized(draw, draw.tensor((2, 2, 6, 8)), mode="cubic", **target, **attributes)


@resize.cases(grid(layout=LAYOUTS, method=["linear", "cubic"]), since=11, types={"float32", "uint8"})
def interpolated_layouts(draw: Draw, layout: tuple[Shape, list[float]], method: str) -> Call:
    """Interpolation is N-linear or N-cubic, over whichever axes are resized."""
    return resized(draw, picture(draw, layout[0]), scales=layout[1], mode=method)


REGIONS = {
    "inside": ([0, 0, 0.25, 0.125, 1, 1, 0.75, 0.875], [1, 2, 5, 3]),
    "outside": ([0, 0, -0.25, 0.5, 1, 1, 0.75, 1.5], [1, 2, 5, 6]),
    "flipped": ([0, 0, 0.875, 0.75, 1, 1, 0.25, 0], [1, 2, 4, 7]),
    "single": ([0, 0, 0.25, 0.125, 1, 1, 0.875, 0.75], [1, 2, 1, 3]),
    "same-size": ([0, 0, 0.25, 0.125, 1, 1, 0.75, 0.875], [1, 2, 6, 8]),
}


def cropped(
    draw: Draw, region: tuple[list[float], list[int]], roi: Any = np.float32, **attributes: Any
) -> Call:
    x, bounds = picture(draw, (1, 2, 6, 8)), np.array(region[0], roi)
    return resized(draw, x, roi=bounds, sizes=region[1], coordinate_transformation_mode=CROP, **attributes)


@resize.cases(grid(region=REGIONS, method=["linear", "nearest", "cubic"]), since=11, types=LEAD)
def crop(draw: Draw, region: tuple[list[float], list[int]], method: str) -> Call:
    """The output spans the roi from its start to its end, and is zero outside the input."""
    return cropped(draw, region, mode=method)


@resize.cases(grid(roi=Types("T2"), extrapolation_value=[10]), since=11, types={"float32", "uint8"})
def extrapolation(draw: Draw, roi: DType, extrapolation_value: float) -> Call:
    """What lies outside the input gets `extrapolation_value`, whatever the type of the roi."""
    return cropped(
        draw, REGIONS["outside"], roi, mode="linear", extrapolation_value=extrapolation_value, const=False
    )


@resize.cases(grid(transformation=["half_pixel", CROP]), since=11, types=LEAD)
def roi_with_scales(draw: Draw, transformation: str) -> Call:
    """The roi has no effect but in the mode that crops."""
    x, roi = draw.tensor((1, 2, 4, 8)), REGIONS["inside"][0]
    return resized(
        draw, x, roi=roi, scales=[1, 1, 2, 2], mode="linear", coordinate_transformation_mode=transformation
    )


@resize.cases(
    grid(
        antialias=[1, 0],
        method=["linear", "cubic"],
        outside=[None, 1],
        target={n: TARGETS[n] for n in ("down", "sizes")},
    ),
    since=18,
    types={"float32", "uint8"},
)
def antialiasing(
    draw: Draw, antialias: int, method: str, outside: int | None, target: dict[str, Any]
) -> Call:
    """`antialias` widens the kernel along the axes that shrink."""
    return resized(
        draw, picture(draw, (1, 1, 6, 8)), antialias=antialias, mode=method, exclude_outside=outside, **target
    )


@resize.cases(grid(axes=[[3, 2], [-2, -1]], given=["scales", "sizes", "roi"]), since=18, types=LEAD)
def subset(draw: Draw, axes: list[int], given: str) -> Call:
    """The scales, the sizes and the roi refer to `axes`, in its order."""
    target: dict[str, Any] = {"scales": [2, 0.5]} if given == "scales" else {"sizes": [5, 9]}
    if given == "roi":
        target |= {"roi": [0.25, 0.125, 0.75, 1], "coordinate_transformation_mode": CROP}
    return resized(draw, draw.tensor((1, 2, 6, 8)), axes=axes, mode="linear", **target)


@resize.cases(
    grid(
        keep_aspect_ratio_policy=["not_larger", "not_smaller", "stretch"],
        box={"even": [9, 4], "halves": [3, 6]},
    ),
    since=18,
    types=LEAD,
)
def aspect_ratio(draw: Draw, box: list[int], **attributes: Any) -> Call:
    """The policy takes one scale for all the axes, and rounds a length that ends in a half up."""
    # Only align_corners says what the coordinates are where the rounding changes the ratio.
    transformation = "align_corners" if box == [3, 6] else None
    x = draw.tensor((1, 2, 6, 8))
    return resized(
        draw,
        x,
        axes=[2, 3],
        sizes=box,
        mode="linear",
        coordinate_transformation_mode=transformation,
        **attributes,
    )
