"""DequantizePacked: the block formats of GGUF, as ONNX's docs/DequantizePacked.md lays them out.

That text rounds each step to float32 and so fixes every bit. Here all the arithmetic is numpy's float32.
A decoder takes one row for each block, and gives its values in any shape that flattens to their order.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, exact
from onnx_conformance.oracle.meanings import Tensor, defines
from onnx_conformance.spec.types import Array, dtype_of

Decoder = Callable[[Array], Array]

IQ4 = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])
DOUBLED_E2M1 = np.array([0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12])


def _read(fields: Array, dtype: str) -> Array:
    values = np.ascontiguousarray(fields, np.uint8).view(dtype)
    return values.astype(np.float32 if values.dtype.kind == "f" else np.int64)


def _half(b: Array, at: int = 0) -> Array:
    return _read(b[:, at : at + 2], "<f2")


def _planes(fields: Array, bits: int, group: int = 1, *, of: int = 8) -> Array:
    """Words of `of` bits cut in pieces: in each group of words, first all the lowest pieces, and so on up."""
    shifts = np.arange(0, of, bits)[:, None]
    return (fields.reshape(len(fields), -1, 1, group) >> shifts).reshape(len(fields), -1) % 2**bits


def _times(scales: Array, values: Array) -> Array:
    """Each scale multiplies its share of a block's values."""
    shares = values.reshape(*scales.shape, -1).astype(np.float32)
    return (scales.astype(np.float32)[..., None] * shares).reshape(len(values), -1)


def _scaled(d: Array, scales: Array, values: Array) -> Array:
    return _times(_times(d, scales), values)


def _five_bits(fields: Array) -> Array:
    return _planes(fields[:, 4:], 4, 16) + 16 * _planes(fields[:, :4], 1)


def _less_minima(y: Array, unit: Array, minima: Array) -> Array:
    return y.reshape(*minima.shape, -1) - _times(unit, minima)[..., None]


def _q2_k(b: Array) -> Array:
    y = _scaled(_half(b, 80), b[:, :16] % 16, _planes(b[:, 16:80], 2, 32))
    return _less_minima(y, _half(b, 82), b[:, :16] >> 4)


def _q3_k(b: Array) -> Array:
    scales = _planes(b[:, 96:104], 4, 8) + 16 * _planes(b[:, 104:108], 2, 4) - 32
    return _scaled(_half(b, 108), scales, _planes(b[:, 32:96], 2, 32) + 4 * _planes(b[:, :32], 1, 32) - 4)


def _q4_or_q5_k(b: Array, values: Array) -> Array:
    """Four scales and minima are the low six bits of a byte, whose top bits complete four nibbles."""
    scales, minima = (
        np.hstack([first % 64, nibbles + 16 * (first >> 6)])
        for first, nibbles in ((b[:, 4:8], b[:, 12:16] % 16), (b[:, 8:12], b[:, 12:16] >> 4))
    )
    return _less_minima(_scaled(_half(b), scales, values), _half(b, 2), minima)


def _q6_k(b: Array) -> Array:
    values = _planes(b[:, :128], 4, 64) + 16 * _planes(b[:, 128:192], 2, 32) - 32
    return _scaled(_half(b, 208), _read(b[:, 192:208], "i1"), values)


def _iq4_xs(b: Array) -> Array:
    scales = _planes(b[:, 4:8], 4) + 16 * _planes(b[:, 2:4], 2) - 32
    return _scaled(_half(b), scales, IQ4[_planes(b[:, 8:], 4, 16)])


def _tq1_0(b: Array) -> Array:
    runs = ((b[:, :32], 5), (b[:, 32:48], 5), (b[:, 48:52], 4))
    fractions = np.hstack([run * 3**digit % 256 for run, digits in runs for digit in range(digits)])
    return _times(_half(b, 52), fractions * 3 // 256 - 1)


def _nvfp4(b: Array) -> Array:
    exponent, mantissa = (b[:, :4] >> 3) % 16, b[:, :4] % 8
    halves = np.ldexp(mantissa + 8.0 * (exponent > 0), np.maximum(exponent, 1) - 11)
    return _times(np.where(b[:, :4] == 127, 0, halves), DOUBLED_E2M1[_planes(b[:, 4:], 4, 8)])


@cache
def _codebook(name: str) -> Array:
    """The text's tables are GGML's."""
    book = json.loads(Path(__file__).with_name("codebooks.json").read_bytes())[name]
    positions = [[int(digit) for digit in row] for row in book["rows"].split()]
    return np.array(book["levels"], np.float32)[np.array(positions)]


def _signed(y: Array, signs: Array) -> Array:
    return np.where(_planes(signs, 1), -y, y)


def _with_parity(signs: Array) -> Array:
    return signs + 128 * (np.bitwise_count(signs).astype(int) % 2)


def _extra_small(b: Array, rows: Array, words: Array, unit: float) -> Array:
    """Each 32-bit word has four sets of seven signs, and above them a scale."""
    y = _times(_times(_half(b), 0.5 + (words >> 28)) * np.float32(unit), rows)
    return _signed(y, _with_parity(_planes(words, 7, of=28)))


def _iq2_xxs(b: Array) -> Array:
    groups = b[:, 2:].reshape(len(b), 8, 8)
    return _extra_small(b, _codebook("IQ2_XXS")[groups[..., :4]], _read(groups[..., 4:], "<u4")[..., 0], 0.25)


def _iq2(b: Array, rows: Array, signs: Array) -> Array:
    return _signed(_times(_times(_half(b), 0.5 + _planes(b[:, -8:], 4)) / 4, rows), signs)


def _iq2_xs(b: Array) -> Array:
    words = _read(b[:, 2:66], "<u2")
    return _iq2(b, _codebook("IQ2_XS")[words % 512], _with_parity(words >> 9))


def _iq3_s(b: Array) -> Array:
    rows = _codebook("IQ3_S")[b[:, 2:66] + 256 * _planes(b[:, 66:74], 1)]
    return _signed(_scaled(_half(b), 1 + 2 * _planes(b[:, 106:], 4), rows), b[:, 74:106])


def _iq1(d: Array, scales: Array, indices: Array, is_lowered: Array) -> Array:
    rows = _codebook("IQ1_S")[indices].reshape(*is_lowered.shape, -1)
    return _scaled(d, 1 + 2 * scales, rows + np.where(is_lowered, -0.125, 0.125)[..., None])


def _iq1_s(b: Array) -> Array:
    words = _read(b[:, 34:], "<u2")
    return _iq1(_half(b), (words >> 12) % 8, b[:, 2:34] + 256 * _planes(words, 3, of=12), words >> 15)


def _iq1_m(b: Array) -> Array:
    nibbles, words = _planes(b[:, 32:48], 4), _read(b[:, 48:], "<u2")
    d = _half((words[:, ::2] >> 12) + 16 * (words[:, 1::2] >> 12))
    return _iq1(d, _planes(words, 3, of=12), b[:, :32] + 256 * (nibbles % 8), nibbles >> 3)


FORMATS: dict[str, tuple[int, Decoder]] = {
    "q4_0": (18, lambda b: _times(_half(b), _planes(b[:, 2:], 4, 16) - 8)),
    "q4_1": (20, lambda b: _times(_half(b), _planes(b[:, 4:], 4, 16)) + _half(b, 2)),
    "q5_0": (22, lambda b: _times(_half(b), _five_bits(b[:, 2:]) - 16)),
    "q5_1": (24, lambda b: _times(_half(b), _five_bits(b[:, 4:])) + _half(b, 2)),
    "q8_0": (34, lambda b: _times(_half(b), _read(b[:, 2:], "i1"))),
    "q8_1": (36, lambda b: _times(_half(b), _read(b[:, 4:], "i1"))),
    "q2_k": (84, _q2_k),
    "q3_k": (110, _q3_k),
    "q4_k": (144, lambda b: _q4_or_q5_k(b, _planes(b[:, 16:], 4, 32))),
    "q5_k": (176, lambda b: _q4_or_q5_k(b, _planes(b[:, 48:], 4, 32) + 16 * _planes(b[:, 16:48], 1, 32))),
    "q6_k": (210, _q6_k),
    "q8_k": (292, lambda b: _times(_read(b[:, :4], "<f4"), _read(b[:, 4:260], "i1"))),
    "iq2_xxs": (66, _iq2_xxs),
    "iq2_xs": (74, _iq2_xs),
    "iq2_s": (
        82,
        lambda b: _iq2(b, _codebook("IQ2_S")[b[:, 2:34] + 256 * _planes(b[:, 66:74], 2)], b[:, 34:66]),
    ),
    "iq3_xxs": (
        98,
        lambda b: _extra_small(b, _codebook("IQ3_XXS")[b[:, 2:66]], _read(b[:, 66:], "<u4"), 0.5),
    ),
    "iq3_s": (110, _iq3_s),
    "iq1_s": (50, _iq1_s),
    "iq1_m": (56, _iq1_m),
    "iq4_nl": (18, lambda b: _times(_half(b), IQ4[_planes(b[:, 2:], 4, 16)])),
    "iq4_xs": (136, _iq4_xs),
    "tq1_0": (54, _tq1_0),
    "tq2_0": (66, lambda b: _times(_half(b, 64), _planes(b[:, :64], 2, 32) - 1)),
    "mxfp4": (17, lambda b: _times(np.ldexp(1.0, b[:, :1] - 128), DOUBLED_E2M1[_planes(b[:, 1:], 4, 16)])),
    "nvfp4": (36, _nvfp4),
    "q1_0": (18, lambda b: _times(_half(b), 2 * _planes(b[:, 2:], 1) - 1)),
    "q2_0": (18, lambda b: _times(_half(b), _planes(b[:, 2:], 2) - 1)),
}
"""The bytes in a block, and its decoder."""


@defines("DequantizePacked")
def dequantize_packed(x: Tensor, *, shape: list[int], output_dtype: int, **attributes: Any) -> Bounded:
    size, decode = FORMATS[attributes["format"].removeprefix("gguf:")]
    y = decode(x.reshape(-1, size).astype(np.int64)) if x.size else np.zeros(0)
    return exact(y.reshape(shape)).with_signed_zero().typed(dtype_of(output_dtype))
