"""Operators that are defined by where bits lie: BitCast, Pack and Unpack."""

from __future__ import annotations

import numpy as np

from onnx_conformance.oracle.accuracy import unspecified
from onnx_conformance.oracle.meanings import Int, Tensor, defines
from onnx_conformance.spec.types import Array, dtype_of


@defines("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    if dtype_of(to).kind == "b":
        unspecified("a boolean whose byte is neither 0 nor 1", x.view(np.uint8) > 1)
        return x.view(np.uint8) != 0
    return x.view(dtype_of(to))


def _digits(numbers: Array, radix: int, count: int) -> Array:
    """Each number along the last axis becomes `count` digits, the least significant first."""
    digits = numbers.astype(np.int64)[..., None] // radix ** np.arange(count) % radix
    return digits.reshape(*numbers.shape[:-1], numbers.shape[-1] * count)


def _numbers(digits: Array, radix: int, count: int) -> Array:
    """The inverse of `_digits`. The last number's missing digits are zero."""
    *rows, length = digits.shape
    padded = np.pad(digits.astype(np.int64), [(0, 0)] * len(rows) + [(0, -length % count)])
    return padded.reshape(*rows, padded.shape[-1] // count, count) @ radix ** np.arange(count)


def _grouping(bits: int | None, radix: int, group_size: int) -> tuple[int, int, int]:
    """The radix, the codes in a group, and the bits that a group takes."""
    radix, group_size = (2**bits, 1) if bits else (radix, group_size)
    return radix, group_size, (radix**group_size - 1).bit_length()


@defines("Pack")
def pack(x: Tensor, *, axis: int, bits: int | None, radix: int, group_size: int, output_type: int) -> Tensor:
    radix, group_size, width = _grouping(bits, radix, group_size)
    unspecified("a code that is not below the radix", x >= radix)
    word = dtype_of(output_type)
    stream = _digits(_numbers(np.moveaxis(x, axis, -1), radix, group_size), 2, width)
    return np.moveaxis(_numbers(stream, 2, 8 * word.itemsize), -1, axis).astype(word)


@defines("Unpack")
def unpack(x: Tensor, count: Int, *, axis: int, bits: int | None, radix: int, group_size: int) -> Tensor:
    radix, group_size, width = _grouping(bits, radix, group_size)
    stream = _digits(np.moveaxis(x, axis, -1), 2, 8 * x.itemsize)
    used_bits = -(-count // group_size) * width
    words = -(-used_bits // (8 * x.itemsize))
    unspecified("another number of words than `count` needs", x.shape[axis] != words)
    groups = _numbers(stream[..., :used_bits], 2, width)
    unspecified("a group that is not below radix^group_size", groups >= radix**group_size)
    return np.moveaxis(_digits(groups, radix, group_size)[..., :count], -1, axis).astype(np.uint8)
