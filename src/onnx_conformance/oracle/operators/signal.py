"""Fourier transforms, windows and the mel filter bank."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    eps,
    function,
    function_ulps,
    growth,
    quantized,
    rounded,
    satisfying,
    unspecified,
    within,
)
from onnx_conformance.oracle.arithmetic import FLOAT32
from onnx_conformance.oracle.meanings import Int, Real, defines
from onnx_conformance.oracle.trial import precision
from onnx_conformance.spec.types import Array, dtype_of, is_float, round_to


def _complex(x: Array) -> Array:
    return x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def _transform(z: Array, length: int, axis: int, *, inverse: bool, onesided: bool) -> Bounded:
    """Each result is a sum of the whole signal, turned by factors that are as accurate as a cosine."""
    is_real = inverse and onesided
    used = z.take(range(min(z.shape[axis], length // 2 + 1 if is_real else length)), axis)
    size = np.abs(used).sum(axis, keepdims=True) * ((1 + onesided) / length if inverse else 1)
    if is_real:
        y = np.fft.irfft(used, length, axis)[..., None]
    else:
        unspecified("a one-sided transform of a complex signal", onesided and np.iscomplexobj(z))
        full = np.fft.ifft(used, length, axis) if inverse else np.fft.fft(used, length, axis)
        kept = full.take(range(length // 2 + 1), axis) if onesided else full
        y = np.stack([kept.real, kept.imag], -1)
    unspecified("how far an infinity or NaN spreads in a transform", ~np.isfinite(used))
    error = (function_ulps() + growth(length)) * eps() * size[..., None]
    return within(y, error, "the rounding of a Fourier transform")


@defines("DFT")
def dft(x: Real, dft_length: Int | None, axis: Int = -2, *, inverse: int, onesided: int) -> Bounded:
    axis %= x.ndim
    if dft_length is None:
        dft_length = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    return _transform(_complex(x), dft_length, axis, inverse=bool(inverse), onesided=bool(onesided))


@defines("STFT")
def stft(
    signal: Real, frame_step: Int, window: Real | None, frame_length: Int | None, *, onesided: int
) -> Bounded:
    if window is None:
        window = np.ones(frame_length or signal.shape[1])
    starts = np.arange(0, signal.shape[1] - len(window) + 1, frame_step)
    frames = _complex(signal)[:, starts[:, None] + np.arange(len(window))]
    return _transform(frames * window, len(window), 2, inverse=False, onesided=bool(onesided))


def _cosine_window(size: int, coefficients: Sequence[float], periodic: int, output_datatype: int) -> Bounded:
    """The function bodies compute in float32 whatever the output's type, and then cast."""
    dtype, period = dtype_of(output_datatype), size if periodic else size - 1
    unspecified("a symmetric window of one element", period == 0 and size > 0)
    angle = 2 * np.pi * np.arange(size) / max(period, 1)
    # Rounding clears float64's residue where the coefficients cancel.
    w = np.round(sum(a * np.cos(k * angle) for k, a in enumerate(coefficients)), 15)
    with precision(FLOAT32):
        computed = function(w, cancels=sum(abs(a) * (1 + k * angle) for k, a in enumerate(coefficients)))
    if not is_float(dtype):
        return quantized(np.trunc, computed.truth, computed.error, dtype)
    with precision(dtype):
        return within(w, computed.error + rounded(w).error, computed.rule).typed(dtype)


@defines("HannWindow")
def hann_window(size: Int, *, output_datatype: int, periodic: int) -> Bounded:
    return _cosine_window(size, (0.5, -0.5), periodic, output_datatype)


@defines("HammingWindow")
def hamming_window(
    size: Int, *, output_datatype: int, periodic: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Bounded:
    """The defaults here are the coefficients of opset 17, which has no attributes for them."""
    return _cosine_window(size, (alpha, -beta), periodic, output_datatype)


@defines("BlackmanWindow")
def blackman_window(size: Int, *, output_datatype: int, periodic: int) -> Bounded:
    return _cosine_window(size, (0.42, -0.5, 0.08), periodic, output_datatype)


@defines("MelWeightMatrix")
def mel_weight_matrix(
    num_mel_bins: Int,
    dft_length: Int,
    sample_rate: Int,
    lower_edge_hertz: Real,
    upper_edge_hertz: Real,
    *,
    output_datatype: int,
) -> Bounded:
    """The text describes the triangles and gives no formula. The example is the one in the official test."""
    low, high = (2595 * np.log10(1 + hertz.item() / 700) for hertz in (lower_edge_hertz, upper_edge_hertz))
    bins = np.arange(dft_length // 2 + 1)[:, None]

    def edges(steps: int) -> Array:
        """Points evenly spaced in mels, as fractions of the sample rate."""
        mels = low + (high - low) * np.arange(num_mel_bins + 2) / steps
        return 700 * (10 ** (mels / 2595) - 1) / sample_rate

    corners = np.floor((dft_length + 1) * edges(num_mel_bins + 2))
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    slopes = np.minimum((bins - left) / (peak - left), (right - bins) / (right - peak))
    example = np.where(bins == peak, 1, np.fmax(slopes, 0))

    def has_triangles(actual: Array) -> bool:
        w, bands = actual.astype(np.float64), dft_length * edges(num_mel_bins + 1)
        top = w.argmax(0)
        is_triangle = (np.diff(w, axis=0) * np.sign(top - bins[1:] + 0.5) >= 0).all() and (w >= 0).all()
        is_in_band = (bands[:-2] - 1 <= top) & (top <= bands[2:] + 1)
        is_outside = (bins < bands[0] - 1) | (bins > bands[-1] + 1)
        return bool(is_triangle and is_in_band.all() and (w.max(0) == 1).all() and not (w * is_outside).any())

    unspecified("bands beyond the Nyquist frequency", 2 * upper_edge_hertz > sample_rate)
    dtype = dtype_of(output_datatype)
    example = round_to(example, dtype) if is_float(dtype) else example.astype(dtype)
    return satisfying(example, has_triangles, "a triangle with a peak of 1 in each mel band")
