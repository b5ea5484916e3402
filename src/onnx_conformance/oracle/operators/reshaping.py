"""Operators that read a tensor's shape, or give the same elements another one."""

from __future__ import annotations

from math import prod

import numpy as np

from onnx_conformance.oracle.meanings import Ints, Tensor, defines
from onnx_conformance.spec.values import Value


@defines("Identity")
def identity(x: Value) -> Value:
    return x


@defines("Shape")
def shape_of(data: Tensor, *, start: int = 0, end: int | None) -> Tensor:
    return np.array(data.shape[start:end], np.int64)


@defines("Size")
def size_of(data: Tensor) -> Tensor:
    return np.array(data.size, np.int64)


@defines("Reshape")
def reshape(data: Tensor, shape: Ints, *, allowzero: int = 0) -> Tensor:
    return data.reshape([data.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape or [])])


@defines("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


@defines("Squeeze")
def squeeze(data: Tensor, axes: Ints | None) -> Tensor:
    return np.squeeze(data, None if axes is None else tuple(axes))


@defines("Unsqueeze")
def unsqueeze(data: Tensor, axes: Ints) -> Tensor:
    return np.expand_dims(data, tuple(axes))


@defines("Transpose")
def transpose(data: Tensor, *, perm: list[int] | None) -> Tensor:
    return data.transpose(perm)


@defines("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, channels, h, w = x.shape
    b, c = blocksize, channels // blocksize**2
    if mode == "DCR":
        blocks = x.reshape(n, b, b, c, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(n, c, b, b, h, w).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(n, c, h * b, w * b)


@defines("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, c, height, width = x.shape
    b, h, w = blocksize, height // blocksize, width // blocksize
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return x.reshape(n, c, h, b, w, b).transpose(order).reshape(n, c * b * b, h, w)
