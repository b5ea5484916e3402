"""BiDAF, which finds the span of a context that answers a query."""

from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, node
from onnx_conformance.spec.types import number_of

from .layers import TYPES, conv, dense, in_its_type, number, weights

WIDTH = 8
"""Of an embedding, and of the two directions of an LSTM together."""
WORDS, LETTERS = 40, 20


def both_ways(draw: Draw, x: Any, width: int) -> Any:
    """A bidirectional LSTM over the rows of a matrix."""
    hidden = WIDTH // 2
    parameters = [weights(draw, (2, 4 * hidden, size), size) for size in (width, hidden)]
    state = node("ConstantOfShape", constant(np.array([2, 1, hidden])), value=draw.array([0]))
    steps = node("Unsqueeze", node("Dropout", x), axes=[1])
    y = node(
        "LSTM",
        steps,
        *parameters,
        weights(draw, (2, 8 * hidden), 48),
        None,
        state,
        state,
        hidden_size=hidden,
        direction="bidirectional",
    )
    return node("Reshape", node("Squeeze", y, axes=[2]), shape=[-1, WIDTH])


def encoded(draw: Draw, tables: list[Any], length: int, padding: int) -> Any:
    """Words and their letters, without the padding, through a highway layer and an LSTM."""
    ids = np.concatenate([draw.rng.integers(1, WORDS, length), np.zeros(padding, int)])
    spelling = draw.rng.integers(0, LETTERS, (length + padding, 6))
    letters = node("Transpose", node("Gather", tables[1], spelling), perm=[0, 2, 1])
    spelled = node("Relu", conv(draw, letters, (WIDTH // 2, 4, 3), biased=True))
    x = node(
        "Concat", node("Gather", tables[0], ids), node("ReduceMax", spelled, axes=[2], keepdims=0), axis=1
    )
    counts = node("Abs", node("Cast", ids, to=number_of(draw.dtype)))
    is_word = node(
        "Cast", node("Ceil", node("Clip", counts, number(draw, 0), number(draw, 1))), to=number_of(bool)
    )
    x = node("Compress", x, is_word, axis=0)
    gate = node("Sigmoid", dense(draw, x, WIDTH, WIDTH))
    changed = node("Sub", node("Relu", dense(draw, x, WIDTH, WIDTH)), x)
    return both_ways(draw, node("Add", x, node("Mul", gate, changed)), WIDTH)


def bidaf(draw: Draw) -> list[Any]:
    tables = [weights(draw, (WORDS, WIDTH // 2), 1), weights(draw, (LETTERS, 4), 1)]
    context, query = encoded(draw, tables, 7, 2), encoded(draw, tables, 3, 1)
    similarity = node(
        "Sum",
        dense(draw, context, WIDTH, 1),
        node("Transpose", dense(draw, query, WIDTH, 1)),
        node("MatMul", node("Mul", context, weights(draw, (WIDTH,), 1)), node("Transpose", query)),
    )
    to_query = node("MatMul", node("Softmax", similarity, axis=1), query)
    salience = node("Softmax", node("ReduceMax", similarity, axes=[1]), axis=0)
    to_context = node("ReduceSum", node("Mul", salience, context), axes=[0])
    aware = node(
        "Concat", context, to_query, node("Mul", context, to_query), node("Mul", context, to_context), axis=1
    )
    first = both_ways(draw, aware, 4 * WIDTH)
    rows = node("Slice", node("Shape", context), starts=[0], ends=[1])

    def pointer(modelled: Any, hint: int) -> Any:
        """Untrained weights favour no word, so a hint keeps the best one clear of rounding."""
        scores = node("Squeeze", dense(draw, node("Concat", aware, modelled, axis=1), 5 * WIDTH, 1), axes=[1])
        hints = node("Slice", number(draw, np.eye(9)[hint] * 1.5), starts=[0], ends=rows)
        return node("Softmax", node("Add", scores, hints), axis=0)

    start, end = pointer(first, 2), pointer(both_ways(draw, first, WIDTH), 4)
    return [node("Log", start), node("Log", end), node("Hardmax", start, axis=0), node("ArgMax", end)]


@Topic("Bidaf").cases(types=TYPES, name="whole", profile="smoke")
def reader(draw: Draw) -> Program:
    """BiDAF gives the log-probabilities of the answer's first and last word, and the best of each."""
    return in_its_type(draw, bidaf)
