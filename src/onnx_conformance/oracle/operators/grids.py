"""GridSample and AffineGrid. Their texts refer to PyTorch, whose conventions fill the gaps."""

from __future__ import annotations

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, eps, exact, quantized, summed, unspecified, within
from onnx_conformance.oracle.arithmetic import FLOAT32
from onnx_conformance.oracle.meanings import Ints, Node, Real, Tensor, defines
from onnx_conformance.oracle.operators import sampling
from onnx_conformance.oracle.trial import current, precision
from onnx_conformance.spec.types import Array, epsilon, is_float, is_integer


def _reflected(position: Array, length: int, align_corners: int) -> Array:
    """The mirrors stand at the locations -1 and 1: the centres of the outer pixels, or else their outer edges."""
    low, width = (0, length - 1) if align_corners else (-0.5, length)
    return low + width - np.abs((position - low) % (2 * width) - width) if width else 0 * position


def _taps(position: Array, length: int, mode: str, padding_mode: str, align_corners: int) -> sampling.Taps:
    if padding_mode == "reflection":
        position = _reflected(position, length, align_corners)
    if mode == "nearest":
        taps = [(np.rint(np.nan_to_num(position).clip(-1, length)).astype(int), np.ones(position.shape))]
    else:
        taps = sampling.neighbours(position, *((sampling.cubic, 2) if mode == "cubic" else ()))
    if padding_mode == "zeros":
        return sampling.zero_outside(taps, length)
    if padding_mode == "reflection":
        taps = [(_reflected(i, length, align_corners).astype(int), weight) for i, weight in taps]
    elif mode == "cubic":
        beyond = np.maximum(-position, position - (length - 1))
        unspecified(
            "whether a cubic sample or its neighbours move to the border", (beyond > 0) & (beyond < 1)
        )
    return sampling.clamped(taps, length)


@defines("GridSample")
def grid_sample(
    x: Tensor, grid: Real, *, mode: str, padding_mode: str, align_corners: int, node: Node
) -> Bounded:
    mode, lengths = mode.removeprefix("bi"), x.shape[2:]
    unspecified("a location that is not finite", ~np.isfinite(grid))
    unspecified("an interpolation of booleans or strings", x.dtype.kind in "bO" and mode != "nearest")
    positions = [
        (g + 1) / 2 * (n - 1) if align_corners else ((g + 1) * n - 1) / 2
        for g, n in zip(np.moveaxis(grid, -1, 0)[::-1], lengths, strict=True)
    ]
    if padding_mode != "reflection":  # Beyond the reach of a cubic, distance makes no difference.
        positions = [p.clip(-2, n + 1) for p, n in zip(positions, lengths, strict=True)]
    # The locations may be computed in the type of the grid or in that of the data.
    with precision(max(node.dtype(1), x.dtype if is_float(x.dtype) else node.dtype(1), key=epsilon)):
        drifts = [sampling.drift(p, n) for p, n in zip(positions, lengths, strict=True)]
    is_nearest = mode == "nearest" or x.dtype.kind in "bO"
    axes = [
        _taps(p, n, "nearest" if is_nearest else mode, padding_mode, align_corners)
        for p, n in zip(positions, lengths, strict=True)
    ]
    if is_nearest:
        ties = [np.abs(p % 1 - 0.5) for p in positions]
        unspecified(
            "which pixel is nearest at a tie, before opset 20", np.equal(ties, 0) & (node.version < 20)
        )
        is_doubtful = np.any([tie < drift for tie, drift in zip(ties, drifts, strict=True)], axis=0)
        return exact(_picked(x, axes)).ignoring(is_doubtful[:, None])

    def interpolate(images: Array) -> Bounded:
        unspecified("an interpolation of what is not finite", ~np.isfinite(images))
        y = np.zeros((*x.shape[:2], *grid.shape[1:-1]))
        for n, image in enumerate(images):
            y[n] = sum(sampling.corners(image, [[(i[n], w[n]) for i, w in taps] for taps in axes]))
        peak = np.abs(images).max(tuple(range(2, x.ndim)), keepdims=True, initial=0)
        with precision(max(current().dtype, node.dtype(1), key=epsilon)):
            return sampling.interpolated(y, sampling.interpolation_error(peak, drifts, 1 + (mode == "cubic")))

    if not is_integer(x.dtype):
        return sampling.by_parts(interpolate, x)
    with precision(FLOAT32):
        real = interpolate(x.astype(np.float64))
    return quantized(np.trunc, real.truth, real.error, x.dtype)


def _picked(x: Array, axes: list[sampling.Taps]) -> Array:
    indices, weights = zip(*(taps[0] for taps in axes), strict=True)
    batch = np.arange(len(x)).reshape(-1, *[1] * len(axes))
    y = np.moveaxis(np.moveaxis(x, 1, -1)[batch, *indices], -1, 1)
    is_inside = np.all(weights, axis=0)[:, None]
    unspecified("a zero in place of a string", ~is_inside & (x.dtype.kind == "O"))
    return np.where(is_inside, y, np.array("" if x.dtype.kind == "O" else 0, x.dtype))


@defines("AffineGrid")
def affine_grid(theta: Real, size: Ints, *, align_corners: int) -> Bounded:
    unspecified("the one pixel of an axis with align_corners", align_corners and 1 in size[2:])
    axes = [(2 * np.arange(n) + 1 - n) / max(n - bool(align_corners), 1) for n in size[2:]]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(size[2:])], axis=-1)
    y, terms = (
        np.einsum("nij,...j->n...i", t, p) for t, p in ((theta, points), (np.abs(theta), np.abs(points)))
    )
    # A coordinate is a multiple of a rounded step, less one.
    coordinates = 3 * eps() * np.abs(theta[..., :-1]).sum(-1).reshape(len(theta), *[1] * len(axes), len(axes))
    return within(y, summed(y, terms, len(axes) + 1).error + coordinates, "the rounding of an affine map")
