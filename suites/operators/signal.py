"""Fourier transforms, windows and the mel filter bank."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import DType, name_of, number_of

KINDS = {
    "real": (1, None, None),
    "complex": (2, 0, 0),
    "inverse": (2, 1, None),
    "inverse-of-real": (1, 1, 0),
    "rfft": (1, None, 1),
    "irfft": (2, 1, 1),
}
"""The size of the last axis, `inverse` and `onesided`."""
Kind = tuple[int, int | None, int | None]

dft = Op("DFT")


def transform(draw: Draw, shape: tuple[int, ...], kind: Kind = KINDS["complex"], **named: Any) -> Call:
    return call(draw.terms((*shape, kind[0])), inverse=kind[1], onesided=kind[2], **named)


@dft.cases(grid(kind=KINDS, length=[8, 5]))
def kinds(draw: Draw, kind: Kind, length: int) -> Call:
    """The inverse turns the other way and divides by the length. One-sided spectra have half the bins."""
    return transform(draw, (2, length), kind)


@dft.cases(
    grid(axis=[None, 0, 1, 2, -2, -4], const=[False, True]).where(
        lambda axis, const, version: not const or (version >= 20 and axis is not None)
    ),
    types=LEAD,
)
def axes(draw: Draw, axis: int | None, const: bool) -> Call:
    """A negative axis counts the last, complex one. The default is 1, and from opset 20 it is -2."""
    return transform(draw, (3, 4, 5), axis=constant(axis, const))


@dft.cases(
    grid(dft_length=[4, 5, 6, 11, 16], kind={k: KINDS[k] for k in ("complex", "inverse", "rfft", "irfft")}),
    types=LEAD,
)
def resized(draw: Draw, dft_length: int, kind: Kind) -> Call:
    """The signal is cut or padded with zeros to `dft_length`."""
    return transform(draw, (2, 6), kind, dft_length=dft_length)


@dft.cases(grid(length=Types("T2"), const=[False, True]), types=LEAD)
def length_type(draw: Draw, length: DType, const: bool) -> Call:
    """The length may have either integer type, and be fed or constant."""
    return transform(draw, (2, 6), KINDS["rfft"], dft_length=constant(np.array(8, length), const))


@dft.cases(grid(length=[1, 2, 12, 64, 257]), types={"float32", "float64"})
def lengths(draw: Draw, length: int) -> Call:
    """A length may be a power of two, composite or prime."""
    return transform(draw, (2, length))


@dft.cases(
    grid(shape={"vector": (6,), "rank5": (2, 4, 1, 3), "no-batch": (0, 4)}).where(
        lambda shape, version: len(shape) > 1 or version >= 20
    ),
    types=LEAD,
)
def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
    """Every other axis is a batch."""
    return transform(draw, shape)


stft = Op("STFT")


@stft.cases(grid(given=["both", "window", "length", "neither"], onesided=[None, 1, 0]))
def frames(draw: Draw, given: str, onesided: int | None) -> Call:
    """Each frame is windowed and transformed. Its length is the window's, or else the whole signal's."""
    window = draw.uniform((8,), 0.25, 1) if given in ("both", "window") else None
    length = 8 if given in ("both", "length") else None
    return call(draw.terms((2, 15, 1)), frame_step=3, window=window, frame_length=length, onesided=onesided)


@stft.cases(grid(frame_length=[4, 5, 1, 13], frame_step=[1, 4, 20], parts=[1, 2]), types=LEAD)
def framing(draw: Draw, frame_length: int, frame_step: int, parts: int) -> Call:
    """Only whole frames count, whether they overlap or leave gaps, of a real or a complex signal."""
    window = draw.uniform((frame_length,), 0.25, 1)
    return call(draw.tensor((2, 13, parts)), frame_step=frame_step, window=window, onesided=int(parts == 1))


@stft.cases(grid(step=Types("T2"), const=[False, True]), types=LEAD)
def step_type(draw: Draw, step: DType, const: bool) -> Call:
    """The step and the length may have either integer type. They and the window may be fed or constant."""
    parameters = np.array(2, step), draw.uniform((4,), 0.25, 1), np.array(4, step)
    return call(draw.tensor((2, 11, 1)), *(constant(parameter, const) for parameter in parameters))


def window(name: str) -> Op:
    op = Op(name)

    @op.cases(grid(periodic=[None, 1, 0], size=[10, 7]))
    def symmetry(draw: Draw, periodic: int | None, size: int) -> Call:
        """A periodic window is the symmetric one of one more element, without its last."""
        return call(draw.array(size), periodic=periodic)

    @op.cases(grid(output_datatype=Types("T2")), types=LEAD)
    def output_type(draw: Draw, output_datatype: DType) -> Call:
        """The window is cast to the output's type, which for an integer drops the fraction."""
        # An odd period has no sample at the peak, where an integer could be 0 or 1.
        return call(draw.array(9), output_datatype=number_of(output_datatype))

    @op.cases(grid(size=[1, 2, 400], periodic=[1, 0]), types=LEAD)
    def sizes(draw: Draw, size: int, periodic: int) -> Call:
        """The formula holds at any size, which may be a constant."""
        return call(constant(draw.array(size)), periodic=periodic)

    return op


window("HannWindow")
window("BlackmanWindow")
hamming = window("HammingWindow")


@hamming.cases(
    grid(alpha=[50.25, None], beta=[-0.25, None, 40.0], integer=[False, True]), since=29, types=LEAD
)
def coefficients(draw: Draw, alpha: float | None, beta: float | None, integer: bool) -> Call:
    """The window is alpha - beta * cos(2 pi n / D)."""
    return call(
        draw.array(9), alpha=alpha, beta=beta, output_datatype=number_of(np.int32) if integer else None
    )


mel = Op("MelWeightMatrix")


def bank(
    draw: Draw, bands: int = 6, length: int = 128, edges: str = "float32", const: bool = False, **named: Any
) -> Call:
    hertz = named.pop("hertz", (256, 3584))
    inputs = *(draw.array(n) for n in (bands, length, 8000)), *(draw.of(edges).array(f) for f in hertz)
    return call(*(constant(value, const) for value in inputs), **named)


@mel.cases(grid(edges=Types("T2"), const=[False, True]))
def triangles(draw: Draw, edges: DType, const: bool) -> Call:
    """Each column is a triangle with a peak of 1 in its mel band, and nothing lies outside the edges."""
    return bank(draw, edges=name_of(edges), const=const)


@mel.cases(grid(output_datatype=Types("T3")), types=LEAD)
def output_type(draw: Draw, output_datatype: DType) -> Call:
    """The matrix has the type asked for."""
    return bank(draw, output_datatype=number_of(output_datatype))


@mel.cases(grid(bands=[1, 40], length=[400, 33]), types=LEAD)
def sizes(draw: Draw, bands: int, length: int) -> Call:
    """There is a row for each bin of a one-sided transform, and the bands may span the whole spectrum."""
    return bank(draw, bands, length, hertz=(0, 4000))
