"""The inputs that scripts draw. A script gets only the functions that it names, and sets T to its own type."""

from typing import Any

import numpy as np

T = np.dtype("float32")
rng = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    """Values of both signs, where the type has them."""
    if T.kind == "f":
        return np.asarray(rng.standard_normal(shape), T)
    return np.asarray(rng.integers(-9 if T.kind == "i" else 0, 2 if T.kind == "b" else 10, shape), T)


def uniform(low: float, high: float, *shape: int) -> Any:
    return np.asarray(rng.uniform(low, high, shape), T)


def distinct(*shape: int) -> Any:
    count = int(np.prod(shape))
    return (rng.permutation(count) - count // 2 * (T.kind != "u")).reshape(shape).astype(T)


def indices(limit: int, *shape: int, dtype: str = "int64") -> Any:
    return np.asarray(rng.integers(0, limit, shape), dtype)


def flags(*shape: int) -> Any:
    return np.asarray(rng.random(shape) < 0.5)


def given(values: list[Any], *shape: int) -> Any:
    """The values, repeated to fill the shape."""
    return np.resize(np.array(values, T), shape)


def definite(size: int) -> Any:
    """A symmetric matrix that is positive definite and well conditioned."""
    root = rng.standard_normal((size, size))
    return (root @ root.T + size * np.eye(size)).astype(T)
