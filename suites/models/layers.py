"""Layers with seeded weights, scaled so that values keep their size from one to the next."""

from collections.abc import Callable
from math import prod, sqrt
from typing import Any

from onnx_conformance.cases import Draw, Program, constant, graph, node

from ..quantization.quantizer import statically

TYPES = ("float32", "float16", "int8")


def in_its_type(draw: Draw, network: Callable[[Draw], list[Any]]) -> Program:
    """The int8 form is the float32 one as a real quantizer rewrites it."""
    if draw.is_float:
        return graph(draw, *network(draw))
    real = draw.of("float32")
    return statically(graph(real, *network(real)), "int8", "int8", "qdq", per_channel=True)


def weights(draw: Draw, shape: tuple[int, ...], terms: int) -> Any:
    return constant(draw.uniform(shape, -sqrt(3 / terms), sqrt(3 / terms)))


def number(draw: Draw, value: Any) -> Any:
    return constant(draw.array(value))


def conv(draw: Draw, x: Any, shape: tuple[int, ...], *, biased: bool = False, **attributes: Any) -> Any:
    bias = weights(draw, shape[:1], 48) if biased else None
    return node("Conv", x, weights(draw, shape, prod(shape[1:])), bias, kernel_shape=shape[2:], **attributes)


def batch_norm(draw: Draw, x: Any, channels: int) -> Any:
    limits = [(0.8, 1.2), (-0.2, 0.2), (-0.2, 0.2), (0.7, 1.3)]
    return node("BatchNormalization", x, *(constant(draw.uniform((channels,), *pair)) for pair in limits))


def dense(draw: Draw, x: Any, rows: int, columns: int) -> Any:
    return node("MatMul", x, weights(draw, (rows, columns), rows))
