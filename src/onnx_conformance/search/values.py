"""Shapes and values that keep an answer settled and its bounds tight."""

from __future__ import annotations

from math import prod

import numpy as np
from numpy.random import Generator

from onnx_conformance.cases.sketches import Sketch, arrays_in
from onnx_conformance.search.stock import LARGEST, pick
from onnx_conformance.spec.types import DTYPES, Array, DType, is_float, is_integer, limits, round_to
from onnx_conformance.spec.values import Value

Shape = tuple[int, ...]

_RANKS = (0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5, 5)
_SMALL = (1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6)
_AROUND_VECTORS = (7, 8, 9, 12, 15, 16, 17, 31, 32, 33, 64, 65)
_USUAL_SIZE = 600
_TYPES = (
    *["float32"] * 26,
    *["float16", "int64", "int32"] * 3,
    "float64",
    "float64",
    "int8",
    "uint8",
    "bool",
)
_RARE_TYPES = ("bfloat16", "int16", "uint16", "uint32", "uint64")
_NEUTRAL = (0, 1, 1, -1, 2, 0.5)
_GREATEST, _LEAST = 2000, 1e-10


def draw_type(rng: Generator, allowed: frozenset[str] | None) -> DType:
    names = [
        name for name in (_RARE_TYPES if rng.random() < 0.02 else _TYPES) if not allowed or name in allowed
    ]
    return DTYPES[pick(rng, names or sorted(allowed or ()))]


def draw_shape(rng: Generator) -> Shape:
    rank, style = pick(rng, _RANKS), rng.random()
    if style < 0.12:  # Where all lengths agree, a mix-up of axes is no error of shape.
        return (pick(rng, (2, 3, 4) if rank < 5 else (2, 3)),) * rank
    if style > 0.92:  # With axes to squeeze and to broadcast.
        return tuple(pick(rng, (1, 1, 2, 3)) for _ in range(rank))
    if rank in (3, 4) and style < 0.35:  # With room for a window.
        return (
            pick(rng, (1, 1, 2)),
            pick(rng, (1, 2, 3, 4, 4, 8)),
            *(pick(rng, (4, 5, 6, 7, 9)) for _ in range(rank - 2)),
        )
    shape = [pick(rng, _SMALL) for _ in range(rank)]
    for _ in range(2 * (style > 0.55) if rank else 0):
        axis, size = pick(rng, range(rank)), pick(rng, _AROUND_VECTORS)
        if prod(shape) // shape[axis] * size <= _USUAL_SIZE:
            shape[axis] = size
    if rank and rng.random() < 0.02:
        shape[pick(rng, range(rank))] = 0
    return tuple(shape)


def draw_tensor(rng: Generator, dtype: DType, shape: Shape) -> Array:
    """Mostly of mixed sign. Some are positive, for the functions that need that, and some have ties."""
    style = rng.random()
    if is_float(dtype):
        values = rng.uniform(0.1 if style < 0.15 else -2, 2, shape)
        return round_to(np.rint(2 * values) / 2 if style > 0.88 else values, dtype)
    if dtype == object:
        return np.array(["", "a", "b", "onnx"], object)[rng.integers(4, size=prod(shape))].reshape(shape)
    least, greatest = (max(limits(dtype)[0], -9), min(limits(dtype)[1], 9)) if is_integer(dtype) else (0, 1)
    return np.asarray(rng.integers(int(least), int(greatest), shape, endpoint=True)).astype(dtype)


def draw_like(rng: Generator, example: Array, dtype: DType, shape: Shape) -> Array:
    """Within the example's range, which may matter: a variance is positive, and an index is not too large."""
    are_numbers = all(each.kind not in "Oc" for each in (example.dtype, dtype))
    if not (are_numbers and example.size and is_tame(example)):
        return draw_tensor(rng, dtype, shape)
    real = example.astype(np.float64)
    if is_float(example.dtype) and is_float(dtype) and (real % 1).any() and example.size > 1:
        return round_to(rng.uniform(real.min(), real.max(), shape), dtype)
    values = real.reshape(-1)[rng.integers(real.size, size=shape)]
    if is_float(example.dtype) and not is_float(dtype):
        values = np.clip(np.rint(3 * values), *limits(dtype))
    return np.asarray(values).astype(dtype)


def draw_neutral(rng: Generator, dtype: DType, shape: Shape) -> Array:
    """A constant that an optimizer may take for no operation at all, or one that just misses being that."""
    value = pick(rng, _NEUTRAL) + (0.125 if rng.random() < 0.15 else 0)
    return np.full(shape, max(value, limits(dtype)[0])).astype(dtype)


def broadcastable(rng: Generator, shape: Shape) -> Shape:
    """A shape that broadcasts with this one."""
    style = rng.random()
    if style < 0.35:
        return shape
    if style < 0.5:
        return (1,) * pick(rng, (0, 0, 0, 1, 1, len(shape), min(len(shape) + 1, 5)))
    suffix = shape[pick(rng, range(len(shape) + 1)) :] if style < 0.75 else shape
    return tuple(1 if rng.random() < 0.4 else pick(rng, (1, 1, 3)) if size == 1 else size for size in suffix)


def is_tame(value: Value) -> bool:
    """Finite, and far from the limits of every usual type."""
    tensors = arrays_in(value)
    return bool(tensors) and all(map(_is_tame, tensors))


def _is_tame(x: Array) -> bool:
    if x.size > LARGEST or x.ndim > 6:
        return False
    if not x.size or not (is_float(x.dtype) or is_integer(x.dtype)):
        return True
    size = np.abs(x.astype(np.float64))
    return bool(size.max() <= _GREATEST and not ((size < _LEAST) & (size > 0)).any())


def is_settled(sketch: Sketch) -> bool:
    """Whether the text fixes every value in it, and all are tame. Raises one of INVALID."""
    return not sketch.answer.unspecified and all(is_tame(sketch.values[name]) for name in sketch.makers)
