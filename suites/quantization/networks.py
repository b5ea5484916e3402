"""Small networks as a real quantizer writes them. What is judged is the quantized graph, not the float one."""

from collections.abc import Callable
from math import prod, sqrt
from typing import Any

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .quantizer import dynamically, statically
from .steps import Shape


def learned(draw: Draw, shape: Shape, terms: int) -> Any:
    return constant(draw.uniform(shape, -2 / sqrt(terms), 2 / sqrt(terms)))


def conv(draw: Draw, x: Any, shape: Shape, **attributes: Any) -> Any:
    return node("Conv", x, learned(draw, shape, prod(shape[1:])), learned(draw, shape[:1], 16), **attributes)


def dense(draw: Draw, x: Any, rows: int, columns: int) -> Any:
    return node("Add", node("MatMul", x, learned(draw, (rows, columns), rows)), learned(draw, (columns,), 16))


def perceptron(draw: Draw) -> Any:
    return dense(draw, node("Relu", dense(draw, draw.tensor((4, 12)), 12, 16)), 16, 5)


def classifier(draw: Draw) -> Any:
    maps = node("Relu", conv(draw, draw.tensor((2, 3, 6, 6)), (4, 3, 3, 3), pads=[1] * 4))
    pooled = node("Flatten", node("MaxPool", maps, kernel_shape=[2, 2], strides=[2, 2]))
    return node(
        "Softmax", node("Gemm", pooled, learned(draw, (5, 36), 200), learned(draw, (5,), 16), transB=1)
    )


def residual(draw: Draw) -> Any:
    x = draw.tensor((1, 4, 5, 5))
    limits = [constant(draw.array(limit)) for limit in (0, 6)]
    wide = node("Clip", conv(draw, x, (8, 4, 1, 1)), *limits)
    filtered = node("Clip", conv(draw, wide, (8, 1, 3, 3), group=8, pads=[1] * 4), *limits)
    return node("Add", x, conv(draw, filtered, (4, 8, 1, 1)))


def gated(draw: Draw) -> Any:
    maps = node("LeakyRelu", conv(draw, draw.tensor((2, 3, 4, 4)), (6, 3, 2, 2)), alpha=0.1)
    return node("Mul", maps, node("Sigmoid", conv(draw, node("GlobalAveragePool", maps), (6, 6, 1, 1))))


def decoder(draw: Draw) -> Any:
    x = draw.tensor((1, 2, 4, 4))
    small = conv(draw, node("Pad", x, pads=[0, 0, 0, 0, 0, 0, 1, 1]), (3, 2, 3, 3), strides=[2, 2])
    large = node("Resize", small, scales=constant(draw.array([1, 1, 2, 2])))
    return conv(draw, node("Concat", large, x, axis=1), (2, 5, 1, 1))


def attention(draw: Draw) -> Any:
    x = node("Gather", learned(draw, (11, 8), 1), draw.of("int64").integers((2, 5), 0, 10))
    query, key, value = (node("MatMul", x, learned(draw, (8, 8), 16)) for _ in range(3))
    scores = node("MatMul", query, node("Transpose", key, perm=[0, 2, 1]))
    return node("MatMul", node("Softmax", scores), value)


NETWORKS = {build.__name__: build for build in (perceptron, classifier, residual, gated, decoder, attention)}
WEIGHTS = ("int8", "uint8")

networks = Topic("Networks")


@networks.cases(
    grid(network=NETWORKS, form=["qdq", "operators"], weights=WEIGHTS, per_channel=[False, True]).where(
        # The quantizer refuses signed activations with unsigned weights.
        lambda dtype, weights: dtype.kind == "u" or weights == "int8"
    ),
    types=("uint8", "int8"),
    profile="smoke",
)
@networks.cases(
    grid(network=NETWORKS, form=["qdq"], weights=["int8", "int4"], per_channel=[True]),
    opsets=(21,),
    types=("uint16",),
)
def static(draw: Draw, network: Callable[[Draw], Any], form: str, weights: str, per_channel: bool) -> Program:
    """A network that was calibrated and quantized computes what its nodes say."""
    return statically(graph(draw, network(draw.of("float32"))), draw.type, weights, form, per_channel)


@networks.cases(grid(network=NETWORKS, per_channel=[False, True]), types=WEIGHTS)
def dynamic(draw: Draw, network: Callable[[Draw], Any], per_channel: bool) -> Program:
    """A network that quantizes its activations as it runs computes what its nodes say."""
    return dynamically(graph(draw, network(draw.of("float32"))), draw.type, per_channel)
