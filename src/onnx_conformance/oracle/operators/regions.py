"""RoiAlign, MaxRoiPool and NonMaxSuppression.

The first two texts leave the details to Detectron and Fast R-CNN. Their ways give the best values, and only
what follows from the text, from ONNX's node tests or from every port of those is scored.
"""

from __future__ import annotations

from math import ceil, floor

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, eps, exact, growth, unspecified
from onnx_conformance.oracle.meanings import Int, Ints, Real, defines
from onnx_conformance.oracle.operators import sampling
from onnx_conformance.oracle.operators.activations import NAN_IN_MAX
from onnx_conformance.spec.types import Array


def _samples(start: float, end: float, bins: int, ratio: int, is_legacy: bool) -> Array:
    """The positions of each bin's samples along one axis."""
    unspecified("a region less than a pixel wide, without the pixel shift", is_legacy and end - start < 1)
    unspecified("a region with no extent", end <= start)
    width = (max(end - start, 1) if is_legacy else end - start) / bins
    count = ratio if ratio > 0 else max(ceil(np.float32(width)), 0)
    return start + width * (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / max(count, 1))


def _taps(position: Array, length: int) -> sampling.Taps:
    """A sample in the outer half of an outer pixel has that pixel's value."""
    unspecified("a sample outside the image", (position < -0.5) | (position > length - 0.5))
    is_near = (position >= -1) & (position <= length)
    taps = sampling.clamped(sampling.neighbours(position.clip(0, length - 1)), length)
    return [(i, weight * is_near) for i, weight in taps]


@defines("RoiAlign")
def roi_align(
    x: Real,
    rois: Real,
    batch_indices: Ints,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Bounded:
    is_legacy, (height, width) = coordinate_transformation_mode == "output_half_pixel", x.shape[2:]
    y, error = np.zeros((2, len(rois), x.shape[1], output_height, output_width))
    for r, (left, top, right, bottom) in enumerate(rois * spatial_scale - (0 if is_legacy else 0.5)):
        image = x[batch_indices[r]]
        rows = _samples(top, bottom, output_height, sampling_ratio, is_legacy)[:, None, :, None]
        columns = _samples(left, right, output_width, sampling_ratio, is_legacy)[None, :, None, :]
        terms = np.array(sampling.corners(image, [_taps(rows, height), _taps(columns, width)]))
        count = rows.shape[2] * columns.shape[3]
        if mode == "avg":
            y[r] = terms.sum((0, 4, 5)) / max(count, 1)
        elif count:
            # ONNX's node test takes the greatest weighted corner, and not the greatest sample.
            y[r] = terms.max((0, 4, 5))
        peak = np.abs(image).max((1, 2), keepdims=True)
        drifts = [sampling.drift(rows, height), sampling.drift(columns, width)]
        error[r] = sampling.interpolation_error(peak, drifts) + growth(count) * eps() * peak / 2
    return sampling.interpolated(y, error)


def _bins(start: float, end: float, count: int, length: int) -> list[slice]:
    """A region includes the pixels of both its corners."""
    first, last = (int(np.copysign(floor(abs(corner) + 0.5), corner)) for corner in (start, end))
    extent = max(last - first + 1, 1)
    is_even = (first, last) == (start, end) and extent % count == 0 and 0 <= first <= last < length
    unspecified("a region that is not a whole number of the image's pixels for each bin", not is_even)
    return [
        slice(max(first + i * extent // count, 0), max(first + ceil((i + 1) * extent / count), 0))
        for i in range(count)
    ]


@defines("MaxRoiPool")
def max_roi_pool(x: Real, rois: Real, *, pooled_shape: list[int], spatial_scale: float) -> Bounded:
    y = np.zeros((len(rois), x.shape[1], *pooled_shape))
    for r, roi in enumerate(rois):
        left, top, right, bottom = roi[1:] * spatial_scale
        for i, rows in enumerate(_bins(top, bottom, pooled_shape[0], x.shape[2])):
            for j, columns in enumerate(_bins(left, right, pooled_shape[1], x.shape[3])):
                if (pixels := x[int(roi[0]), :, rows, columns]).size:
                    y[r, :, i, j] = pixels.max((1, 2))
    return exact(y).unless(np.isnan(y), NAN_IN_MAX)


def _overlaps(low: Array, high: Array, box: int, others: Array) -> Array:
    """The intersection over union of one box with some others."""
    common = (np.minimum(high[box], high[others]) - np.maximum(low[box], low[others])).clip(0).prod(-1)
    union = (high[box] - low[box]).prod() + (high[others] - low[others]).prod(-1) - common
    unspecified("the overlap of two boxes without area", union == 0)
    return np.nan_to_num(common / union)


def _select(low: Array, high: Array, scores: Array, limit: int, overlap: float, least: float) -> list[int]:
    """Of two boxes with equal scores, the earlier comes first."""
    unspecified(NAN_IN_MAX, np.isnan(scores))
    ranking = np.argsort(-scores, kind="stable")
    left, selected = ranking[scores[ranking] >= least], list[int]()
    while left.size and len(selected) < limit:
        best, left = int(left[0]), left[1:]
        selected.append(best)
        iou = _overlaps(low, high, best, left)
        is_close = (iou != overlap) & (np.abs(iou - overlap) <= 16 * eps() * overlap)
        unspecified("an overlap within rounding of the threshold", is_close)
        left = left[iou.astype(np.float32) <= overlap]
    return selected


@defines("NonMaxSuppression")
def non_max_suppression(
    boxes: Real,
    scores: Real,
    max_output_boxes_per_class: Int = 0,
    iou_threshold: Real | None = None,
    score_threshold: Real | None = None,
    *,
    center_point_box: int,
) -> Array:
    first, second = boxes[..., :2], boxes[..., 2:]
    corners = (first - second / 2, first + second / 2) if center_point_box else (first, second)
    low, high = np.minimum(*corners), np.maximum(*corners)
    overlap = 0 if iou_threshold is None else iou_threshold.item()
    least = -np.inf if score_threshold is None else score_threshold.item()
    selected = [
        (batch, label, box)
        for batch, label in np.ndindex(scores.shape[:2])
        for box in _select(
            low[batch], high[batch], scores[batch, label], max_output_boxes_per_class, overlap, least
        )
    ]
    return np.array(selected, np.int64).reshape(-1, 3)
