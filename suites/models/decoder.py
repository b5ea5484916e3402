"""A transformer's decoder block, with rotary positions and a cache of keys and values."""

from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .layers import dense, number

HEADS, DEPTH = 2, 8
WIDTH = HEADS * DEPTH
STEPS = {"prompt": (0, 5), "next-token": (5, 1), "next-tokens": (4, 3)}
"""How many tokens are in the cache, and how many are new."""
HAS_ATTENTION = 23


def normalized(draw: Draw, x: Any) -> Any:
    scale = constant(draw.uniform((WIDTH,), 0.8, 1.2))
    if draw.version >= HAS_ATTENTION:
        return node("RMSNormalization", x, scale)
    mean = node("ReduceMean", node("Mul", x, x), axes=[-1])
    return node("Mul", node("Div", x, node("Sqrt", node("Add", mean, number(draw, 1e-4)))), scale)


def rotated(draw: Draw, x: Any, turns: list[Any], positions: Any) -> Any:
    if draw.version >= HAS_ATTENTION:
        return node("RotaryEmbedding", x, *turns, positions)
    cos, sin = (node("Gather", table, positions) for table in turns)
    halves = node("Split", x, split=[DEPTH // 2] * 2, axis=-1, outputs=2)
    real = node("Sub", node("Mul", halves[0], cos), node("Mul", halves[1], sin))
    return node(
        "Concat", real, node("Add", node("Mul", halves[0], sin), node("Mul", halves[1], cos)), axis=-1
    )


def attended(draw: Draw, query: Any, new: list[Any], cache: list[Any], mask: Any) -> list[Any]:
    """The result, and the keys and the values with the new ones added."""
    if draw.version >= HAS_ATTENTION:
        attention = node("Attention", query, *new, mask, *cache, outputs=3)
        return [attention[index] for index in range(3)]
    keys, values = (node("Concat", *pair, axis=2) for pair in zip(cache, new, strict=True))
    scores = node("MatMul", query, node("Transpose", keys, perm=[0, 1, 3, 2]))
    scores = node("Add", node("Mul", scores, number(draw, DEPTH**-0.5)), mask)
    return [node("MatMul", node("Softmax", scores, axis=-1), values), keys, values]


@Topic("Decoder").cases(
    grid(step=STEPS), opsets=(18, HAS_ATTENTION), types=("float32", "float16"), profile="smoke"
)
def cached(draw: Draw, step: tuple[int, int]) -> Program:
    """New tokens attend to the cache and to those before them, and the cache grows by their keys and values."""
    past, length = step
    x, positions = draw.tensor((1, length, WIDTH)), np.arange(past, past + length)[None]
    # Points on the unit circle, from exact arithmetic.
    tangents = np.arange(16)[:, None] / 4.0 ** np.arange(1, DEPTH // 2 + 1)
    turns = [number(draw, part / (1 + tangents**2)) for part in (1 - tangents**2, 2 * tangents)]
    inputs = normalized(draw, x)
    query, key, value = (
        node(
            "Transpose",
            node("Reshape", dense(draw, inputs, WIDTH, WIDTH), shape=[0, 0, HEADS, DEPTH]),
            perm=[0, 2, 1, 3],
        )
        for _ in range(3)
    )
    query, key = (rotated(draw, part, turns, positions) for part in (query, key))
    cache = [draw.tensor((1, HEADS, past, DEPTH)) for _ in range(2)]
    mask = draw.array(np.where(np.arange(past + length) > positions.T, -1000, 0))
    y, *present = attended(draw, query, [key, value], cache, mask)
    y = node("Reshape", node("Transpose", y, perm=[0, 2, 1, 3]), shape=[0, 0, WIDTH])
    mixed = node("Add", x, dense(draw, y, WIDTH, WIDTH))
    inputs = normalized(draw, mixed)
    gate, up = (dense(draw, inputs, WIDTH, 2 * WIDTH) for _ in range(2))
    hidden = node("Mul", node("Mul", gate, node("Sigmoid", gate)), up)
    return graph(draw, node("Add", mixed, dense(draw, hidden, 2 * WIDTH, WIDTH)), *present)
