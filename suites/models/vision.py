"""Tiny YOLOv2 and ArcFace."""

from itertools import pairwise
from typing import Any

from onnx_conformance.cases import Draw, Program, Topic, constant, node

from .layers import TYPES, batch_norm, conv, in_its_type, number, weights


def tiny_yolo(draw: Draw) -> list[Any]:
    """The nine convolutions, for two anchors and two classes. Wider ones would leave float16's bounds blind."""
    image = draw.integers((1, 3, 64, 64), 0, 255)
    x = node("Add", node("Mul", image, number(draw, 1 / 128)), number(draw, [[[-1.0]], [[-0.9]], [[-0.8]]]))
    widths = (3, 2, 3, 4, 4, 5, 6, 7, 7)
    for index, (before, after) in enumerate(pairwise(widths)):
        x = batch_norm(draw, conv(draw, x, (after, before, 3, 3), auto_pad="SAME_UPPER"), after)
        x = node("LeakyRelu", x, alpha=0.1)
        if index < 6:
            stride = 2 if index < 5 else 1
            x = node("MaxPool", x, kernel_shape=[2, 2], strides=[stride] * 2, auto_pad="SAME_UPPER")
    return [conv(draw, x, (2 * (5 + 2), widths[-1], 1, 1), biased=True)]


def prelu(draw: Draw, x: Any, channels: int) -> Any:
    return node("PRelu", x, constant(draw.uniform((channels, 1, 1), 0.1, 0.3)))


def residual_unit(draw: Draw, x: Any, before: int, after: int, stride: int) -> Any:
    y = conv(draw, batch_norm(draw, x, before), (after, before, 3, 3), pads=[1] * 4)
    y = prelu(draw, batch_norm(draw, y, after), after)
    y = batch_norm(draw, conv(draw, y, (after, after, 3, 3), pads=[1] * 4, strides=[stride] * 2), after)
    if stride > 1:
        x = batch_norm(draw, conv(draw, x, (after, before, 1, 1), strides=[stride] * 2), after)
    return node("Add", y, x)


def arcface(draw: Draw) -> list[Any]:
    """An improved ResNet gives the embedding, and the head adds an angular margin to each class's cosine."""
    # In float16 a long sum would leave the bounds as large as the signal, so the network is narrower.
    side, stem, top, width = (12, 2, 3, 16) if draw.type == "float16" else (16, 4, 8, 32)
    features = top * (side // 4) ** 2
    faces = node("Identity", draw.integers((2, 3, side, side), 0, 255))
    x = node("Mul", node("Sub", faces, number(draw, 127.5)), number(draw, 1 / 128))
    x = prelu(draw, batch_norm(draw, conv(draw, x, (stem, 3, 3, 3), pads=[1] * 4), stem), stem)
    for unit in ((stem, stem, 2), (stem, stem, 1), (stem, top, 2), (top, top, 1)):
        x = residual_unit(draw, x, *unit)
    x = node("InstanceNormalization", x, constant(draw.uniform((top,), 0.8, 1.2)), weights(draw, (top,), 48))
    x = node("Flatten", node("Dropout", batch_norm(draw, x, top)))
    x = node("Gemm", x, weights(draw, (width, features), features), weights(draw, (width,), 48), transB=1)
    embedding = node(
        "LpNormalization", node("Reshape", batch_norm(draw, x, width), shape=[-1, width]), axis=1
    )
    centres = node("LpNormalization", weights(draw, (10, width), width), axis=1)
    angles = node("Acos", node("Gemm", embedding, centres, transB=1))
    margins = draw.array([[0.5 * (label == face) for label in range(10)] for face in (3, 7)])
    return [embedding, node("Mul", node("Cos", node("Add", angles, margins)), number(draw, 64))]


@Topic("TinyYolo").cases(types=TYPES, name="whole", profile="smoke")
def detector(draw: Draw) -> Program:
    """Tiny YOLOv2 gives its grid of boxes and scores."""
    return in_its_type(draw, tiny_yolo)


@Topic("ArcFace").cases(types=TYPES, name="whole", profile="smoke")
def recogniser(draw: Draw) -> Program:
    """ArcFace gives its embeddings, and the logits with their margin."""
    return in_its_type(draw, arcface)
