"""RoiAlign, MaxRoiPool and NonMaxSuppression."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, call, constant, grid
from onnx_conformance.spec.types import Array

roi_align = Op("RoiAlign")
ROIS = np.array([[1, 1.5, 7, 5.5], [2.5, 1, 5.5, 3], [0.5, 0.5, 8, 6.5]])
"""Inside an image of 8 by 9, with or without the pixel shift."""


def align(draw: Draw, rois: Any, x: Array | None = None, **attributes: Any) -> Call:
    batches = (np.arange(len(rois), dtype=np.int64) + 1) % 2
    return call(draw.tensor((2, 2, 8, 9)) if x is None else x, draw.array(rois), batches, **attributes)


@roi_align.cases(grid(output_height=[2, None], output_width=[3, None], sampling_ratio=[2, None, 1]))
def bins(draw: Draw, **attributes: Any) -> Call:
    """Each bin averages a grid of interpolated samples, which by default has about one for each pixel."""
    x = draw.uniform(
        (2, 2, 8, 9), 1, 4
    )  # Of one sign, so that a large bin's average stands clear of its rounding.
    return align(draw, ROIS, x, **attributes)


@roi_align.cases(
    grid(
        spatial_scale=[0.25, 1, 2], coordinate_transformation_mode=[None, "output_half_pixel", "half_pixel"]
    ).where(
        lambda coordinate_transformation_mode, version: (
            version >= 16 or coordinate_transformation_mode is None
        )
    )
)
def coordinates(draw: Draw, spatial_scale: float, **attributes: Any) -> Call:
    """Regions are scaled to the feature map, and in the default mode from opset 16 shifted by half a pixel."""
    return align(
        draw, ROIS / spatial_scale, spatial_scale=spatial_scale, output_height=2, output_width=3, **attributes
    )


@roi_align.cases(grid(mode=["max", "avg"]))
def modes(draw: Draw, mode: str) -> Call:
    """Where the samples are positive pixels, the max mode takes the greatest of each bin."""
    rois = np.array([[0.5, 1.5, 6.5, 5.5], [1.5, 0.5, 7.5, 4.5]]) + 0.5 * (draw.version >= 16)
    return align(draw, rois, draw.uniform((2, 2, 8, 9), 1, 4), mode=mode, output_height=2, output_width=3)


@roi_align.cases(grid(count=[37, 0]), types=LEAD)
def many(draw: Draw, count: int) -> Call:
    """There may be any number of regions, anywhere in the image."""
    rois = np.hstack([draw.rng.uniform(0.5, 3, (count, 2)), draw.rng.uniform(4, 7, (count, 2))])
    return align(draw, rois, draw.tensor((2, 17, 8, 9)), output_height=7, output_width=7, sampling_ratio=2)


@roi_align.cases(grid(question=["outside", "tiny", "max", "edges"]), types=LEAD)
def odd_regions(draw: Draw, question: str) -> Call:
    """A region may touch an edge, overhang it or be tiny. Between pixels, a maximum is of the weighted corners."""
    if question == "edges":
        corner = np.array([[-0.5, -0.5, 2.5, 1.5]]) + 0.5 * (draw.version >= 16)
        return align(draw, corner, output_height=2, output_width=3, sampling_ratio=2)
    rois = {"outside": [[-3, -2, 12, 9]], "tiny": [[2, 3, 2.5, 3.25]], "max": ROIS}[question]
    return align(draw, rois, mode="max" if question == "max" else None, output_height=2, output_width=3)


max_roi_pool = Op("MaxRoiPool")


@max_roi_pool.cases(grid(pooled_shape=[[2, 3], [1, 1]], spatial_scale=[None, 0.25, 1]), name="bins")
def pooled_bins(draw: Draw, pooled_shape: list[int], spatial_scale: float | None) -> Call:
    """Each region, scaled to the feature map and with both its corners, is divided into bins of pixels."""
    corners = np.array([[1, 2, 6, 5], [0, 0, 8, 7], [4, 3, 6, 4]]) / (spatial_scale or 1)
    rois = draw.array(np.hstack([[[1], [0], [1]], corners]))
    return call(
        draw.uniform((2, 2, 8, 9), -3, 1), rois, pooled_shape=pooled_shape, spatial_scale=spatial_scale
    )


@max_roi_pool.cases(
    grid(
        rois={
            "uneven": [[0, 1, 1, 7, 5]],
            "fractional": [[0, 0.5, 1.5, 6.25, 4.75]],
            "outside": [[0, -4, 2, 13, 11]],
            "none": [],
        }
    ),
    types=LEAD,
    name="odd_regions",
)
def odd_pooled_regions(draw: Draw, rois: list[list[float]]) -> Call:
    """A region need not divide into whole pixels of the image, and there may be none."""
    return call(draw.tensor((1, 2, 8, 9)), draw.array(rois).reshape(-1, 5), pooled_shape=[2, 3])


suppression = Op("NonMaxSuppression")


def crowd(draw: Draw, batches: int, count: int) -> tuple[Array, Array]:
    """The centres and the sizes of boxes that often overlap."""
    return draw.rng.integers(-12, 12, (batches, count, 2)) / 4, draw.rng.integers(
        8, 24, (batches, count, 2)
    ) / 4


def suppress(
    draw: Draw, boxes: Any, scores: Any, *limits: Any, const: bool = True, **attributes: Any
) -> Call:
    dtypes = (np.int64, np.float32, np.float32)
    given = (
        None if x is None else constant(np.array(x, t), const) for x, t in zip(limits, dtypes, strict=False)
    )
    return call(draw.array(boxes), draw.array(scores), *given, open_shapes=True, **attributes)


@suppression.cases(
    grid(center_point_box=[None, 1, 0], flipped=[False, True], const=[True, False]).where(
        lambda center_point_box, flipped: not (center_point_box and flipped)
    )
)
def formats(draw: Draw, center_point_box: int | None, flipped: bool, const: bool) -> Call:
    """In each batch and class, the best box is selected and those that overlap it too much are dropped, in turn."""
    centres, sizes = crowd(draw, 2, 19)
    sizes = sizes * draw.rng.choice([-1, 1], sizes.shape) if flipped else sizes
    boxes = np.dstack([centres, sizes] if center_point_box else [centres - sizes / 2, centres + sizes / 2])
    return suppress(
        draw,
        boxes,
        draw.distinct((2, 3, 19)),
        10,
        0.3125,
        -5.125,
        const=const,
        center_point_box=center_point_box,
    )


LIMITS = {
    "none": (),
    "count-only": (5,),
    "no-score": (2**63 - 1, 0.40625),
    "no-overlap": (5, None, 0.125),
    "count-zero": (0, 0.5, 0.125),
    "keep-all": (99, 1),
    "score-too-high": (5, 0.5, 99),
}


@suppression.cases(grid(limits=LIMITS))
def optional_limits(draw: Draw, limits: tuple[Any, ...]) -> Call:
    """By default no box is selected, any overlap is too much, and no score is too low."""
    centres, sizes = crowd(draw, 1, 33)
    return suppress(draw, np.dstack([centres, centres + sizes]), draw.distinct((1, 2, 33)), *limits)


@suppression.cases(grid(equal=["overlap", "score", "scores"]))
def thresholds(draw: Draw, equal: str) -> Call:
    """A box whose overlap or score equals its threshold is kept. Of two equal scores, the earlier box comes first."""
    boxes = [[[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]]]
    scores = [[[0.75, 0.5, 0.5 if equal == "scores" else 0.25]]]
    return suppress(
        draw, boxes, scores, 3, 0.5 if equal == "overlap" else 0.75, 0.25 if equal == "score" else 0
    )


@suppression.cases()
def no_boxes(draw: Draw) -> Call:
    """Of no boxes, none is selected."""
    return suppress(draw, np.zeros((1, 0, 4)), np.zeros((1, 2, 0)), 3, 0.5)


@suppression.cases()
def close_calls(draw: Draw) -> Call:
    """Scores and coordinates keep all their bits."""
    boxes = 4096 + np.array([[[0, 0, 1, 1], [0, 0.125, 1, 1.125], [0, 0.75, 1, 1.75]]])
    return suppress(draw, boxes, 0.5 + np.array([[[0, 1, 2]]]) * 2.0**-22, 3, 0.5)
