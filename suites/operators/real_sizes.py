"""Products, convolutions, softmax and attention at the sizes of real models, where kernels take other paths.

The rule for a sum of thousands of arbitrary terms would pass one with a few of them missing. So the products are of -1,
0 and 1, with so many zeros that every partial sum is exact, even in float16.
"""

from math import prod, sqrt
from typing import Any

import numpy as np

from onnx_conformance.cases import Call, Draw, call, constant, grid
from onnx_conformance.spec.types import Array

from ..windows import Shape
from .attention import attention
from .convolutions import conv
from .matrices import gemm, mat_mul
from .softmax import softmax

MOST_TERMS = 1600
"""Of a sum, that are not zero on average. float16 holds every integer up to 2,048."""
EXACT_IN = {"float32", "float16"}

PRODUCTS: dict[str, tuple[Shape, Shape]] = {
    "bert-up": ((1, 128, 768), (768, 3072)),
    "bert-down": ((1, 128, 3072), (3072, 768)),
    "llama-token": ((1, 1, 4096), (4096, 1024)),
    "llama-prompt": ((1, 37, 4096), (4096, 256)),
    "unet": ((1, 4096, 320), (320, 320)),
    "vit-scores": ((1, 12, 197, 64), (1, 12, 64, 197)),
    "whisper-values": ((1, 6, 45, 1500), (1, 6, 1500, 64)),
}
DENSE = {"resnet-head": (1, 2048, 1000), "vgg-head": (8, 4096, 1000), "gpt2-qkv": (77, 768, 2304)}
CONVOLUTIONS: dict[str, tuple[Shape, Shape, dict[str, Any]]] = {
    "resnet-stem": ((1, 3, 224, 224), (64, 3, 7, 7), {"pads": [3] * 4, "strides": [2, 2]}),
    "resnet-first": ((1, 64, 56, 56), (64, 64, 3, 3), {"pads": [1] * 4}),
    "resnet-last": ((1, 512, 7, 7), (512, 512, 3, 3), {"pads": [1] * 4}),
    "resnet-pointwise": ((1, 2048, 7, 7), (512, 2048, 1, 1), {}),
    "mobilenet-depthwise": ((1, 144, 56, 56), (144, 1, 3, 3), {"pads": [1] * 4, "group": 144}),
    "vit-patches": ((1, 3, 224, 224), (192, 3, 16, 16), {"strides": [16, 16]}),
    "whisper-stem": ((1, 80, 3000), (128, 80, 3), {"pads": [1, 1]}),
}
ROWS = {"llama-token": (32, 1, 4096), "whisper": (2, 47, 1500), "vit": (3, 197, 197)}
ATTENTIONS = {
    "bert": (12, 12, 128, 128, 64),
    "llama-token": (4, 1, 1, 4096, 128),
    "whisper-cross": (3, 3, 17, 1500, 64),
}
"""The heads of queries and of keys, the queries, the keys, and the size of a head."""


def signs(draw: Draw, shape: Shape, terms: int) -> Array:
    """One operand of sums that have so many terms."""
    share = min(sqrt(MOST_TERMS / terms), 0.875)
    ways = round(128 * share)
    choices = draw.array([1] * ways + [-1] * ways + [0] * (256 - 2 * ways))
    return choices[draw.rng.integers(256, size=shape, dtype=np.uint8)]


@mat_mul.cases(grid(layer=PRODUCTS), since=13, types=EXACT_IN, name="real_sizes")
def product(draw: Draw, layer: tuple[Shape, Shape]) -> Call:
    """Every term counts in every tile of a real model's product."""
    a, b = (signs(draw, shape, layer[0][-1]) for shape in layer)
    return call(a, constant(b, b.ndim == 2))


@gemm.cases(grid(layer=DENSE), since=13, types=EXACT_IN, name="real_sizes")
def dense(draw: Draw, layer: tuple[int, int, int]) -> Call:
    """Every term counts in every tile of a real model's dense layer, and the bias is added once."""
    m, k, n = layer
    return call(
        signs(draw, (m, k), k),
        constant(signs(draw, (n, k), k)),
        constant(draw.integers((n,), 1, 3)),
        transB=1,
    )


@conv.cases(grid(layer=CONVOLUTIONS), since=11, types=EXACT_IN, name="real_sizes")
def convolution(draw: Draw, layer: tuple[Shape, Shape, dict[str, Any]]) -> Call:
    """Every term counts in every tile of a real model's convolution, and the bias is added once."""
    x, w = (signs(draw, shape, prod(layer[1][1:])) for shape in layer[:2])
    bias = draw.integers((len(w),), 1, 3)
    return call(x, constant(w), constant(bias), kernel_shape=list(w.shape[2:]), **layer[2])


@softmax.cases(grid(layer=ROWS), since=13, types={"float32"}, name="real_sizes")
def long_rows(draw: Draw, layer: Shape) -> Call:
    """Every part of a long row counts in its maximum and in its sum."""
    rows = draw.tensor((prod(layer[:-1]), layer[-1]))
    # One element has about half of each row's weight. It moves from the first place to the last.
    peaks = np.arange(len(rows)) * (layer[-1] - 1) // (len(rows) - 1)
    rows[np.arange(len(rows)), peaks] = 9
    return call(rows.reshape(layer), axis=-1)


@attention.cases(grid(layer=ATTENTIONS), types={"float32"}, name="real_sizes")
def long_sequences(draw: Draw, layer: Shape) -> Call:
    """Every key counts, up to the last, in a sequence that is taken in tiles."""
    q_heads, kv_heads, queries, keys, size = layer
    q = draw.tensor((1, q_heads, queries, size))
    k, v = (draw.tensor((1, kv_heads, keys, size)) for _ in range(2))
    k[0, 0, -1] = q[0, 0, -1] / 2  # So that one query gives much of its weight to the last key.
    return call(q, k, v)
