"""The inputs that the zoo's scripts draw, and the weights that they give a network in any framework."""

from typing import Any

import numpy as np

VOCABULARY = 96
rng = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return rng.standard_normal(shape).astype(np.float32)


def image(batch: int, side: int = 32, channels: int = 3) -> Any:
    return normal(batch, channels, side, side)


def tokens(*shape: int) -> Any:
    """The lowest ids are kept for padding and other marks."""
    return rng.integers(4, VOCABULARY, shape)


def padded(batch: int, length: int) -> Any:
    """An attention mask, in which the last row ends in padding."""
    mask = np.ones((batch, length), np.int64)
    mask[-1, -1] = 0
    return mask


def spread(shape: Any, deviation: float) -> Any:
    """None is so small that float16 would lose it."""
    values = rng.standard_normal(tuple(shape))
    return np.asarray(deviation * (values + 0.02 * np.sign(values)), np.float32)


def near_one(shape: Any) -> Any:
    return np.asarray(rng.uniform(0.6, 1.4, tuple(shape)), np.float32)


def vector_like(fresh: Any, is_bias: bool) -> Any:
    """Fresh biases, scales and statistics are all alike or tiny, which hides a node. Other vectors are deliberate."""
    if is_bias or not fresh.any():
        return spread(fresh.shape, 0.25)
    is_placeholder = np.unique(fresh).size == 1 or np.abs(fresh).max() < 0.1
    return near_one(fresh.shape) if is_placeholder else fresh


def gain_for(result: Any) -> float:
    """What brings a layer's result to a size near 1. It is coarse, so that every CPU finds the same."""
    size = np.sqrt(np.mean(np.square(result, dtype=np.float64)))
    return float(2 ** (-np.round(2 * np.log2(size)) / 2)) if size > 0 else 1.0
