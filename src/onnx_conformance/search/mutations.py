"""Near misses: small changes that make a pattern mean something else, which an optimizer must then leave alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import Sketch, copy_of
from onnx_conformance.search import stock
from onnx_conformance.search.parameters import redrawn
from onnx_conformance.search.stock import pick
from onnx_conformance.search.values import broadcastable, draw_like, draw_neutral, draw_type
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.types import DTYPES, is_float, round_to

Mutation = Callable[[Sketch, Generator, Claim], Sketch]
"""May raise one of INVALID, as when the sketch has nothing to change in this way."""


def _constants(sketch: Sketch) -> list[str]:
    return [
        name
        for name in edits.data_of(sketch)
        if name in sketch.constants and is_float(sketch.given[name].dtype)
    ]


def another_constant(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    name = pick(rng, _constants(sketch))
    x = sketch.given[name]
    scaled = round_to(x.astype(np.float64) * pick(rng, (-1, 0.5, 1.25, 2, 100)), x.dtype)
    return edits.with_given(
        sketch, {name: scaled if rng.random() < 0.7 else draw_neutral(rng, x.dtype, x.shape)}
    )


def another_shape_of_a_constant(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    """Where its reader broadcasts: it gains an axis, or runs along another."""
    name = pick(
        rng,
        [
            n
            for n in edits.data_of(sketch)
            if all(stock.broadcasts(sketch.schema(r)) for r in sketch.readers[n])
        ],
    )
    x, result = sketch.given[name], sketch.values[sketch.readers[name][0].output[0]]
    return edits.with_given(sketch, {name: draw_like(rng, x, x.dtype, broadcastable(rng, result.shape))})


def operands_turned(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    node = copy_of(pick(rng, [node for node in sketch.nodes if stock.broadcasts(sketch.schema(node))]))
    node.input[-2:] = node.input[-2:][::-1]
    return edits.with_node(sketch, node)


def other_parameters(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    node = pick(
        rng,
        [
            node
            for node in sketch.nodes
            if node.input and (sketch.schema(node).attributes or len(node.input) > 1)
        ],
    )
    shape = sketch.values[node.input[0]].shape
    return redrawn(rng, sketch, node, shape, shape, 0.7).pruned()


def a_sibling(sketch: Sketch, rng: Generator, claim: Claim) -> Sketch:
    """Another operator with the same inputs and attributes."""
    node = copy_of(pick(rng, sketch.nodes))
    own = sketch.schema(node)
    schemas, _ = stock.operators(sketch.opset, claim, "")
    node.op_type = pick(
        rng, [s for s in schemas if (s.signature, s.domain) == (own.signature, own.domain)]
    ).name
    return edits.with_node(sketch, node)


def one_more_output(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    name = pick(rng, [name for name in sketch.makers if name not in sketch.outputs])
    return replace(sketch, outputs=(*sketch.outputs, name) if rng.random() < 0.7 else (name, *sketch.outputs))


def other_lengths(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    lengths = sorted(
        {size for name in edits.data_of(sketch) for size in sketch.given[name].shape if size > 1}
    )
    old = pick(rng, lengths)
    changed = edits.resized(sketch, old, pick(rng, (1, 1, 2, 3, 5, 8, 16, 17, 33, *lengths)))
    fresh = [n for n in edits.data_of(sketch) if changed.given[n].size > sketch.given[n].size]
    return edits.with_given(
        changed,
        {n: draw_like(rng, sketch.given[n], x.dtype, x.shape) for n in fresh for x in [changed.given[n]]},
    )


def a_lower_rank(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    rank = max(sketch.given[name].ndim for name in edits.data_of(sketch))
    return edits.without_axis(sketch, rank, pick(rng, range(rank)))


def another_scale(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    """An epsilon shows beside small values, and a limit beside large ones."""
    factor = pick(rng, (2**-10, 2**-7, 2**-4, 8))
    fed = {
        n: x
        for n in edits.data_of(sketch)
        if n not in sketch.constants and is_float((x := sketch.given[n]).dtype)
    }
    return edits.with_given(
        sketch, {n: round_to(x.astype(np.float64) * factor, x.dtype) for n, x in fed.items()}
    )


def another_type(sketch: Sketch, rng: Generator, claim: Claim) -> Sketch:
    return edits.retyped(sketch, DTYPES["float32"], draw_type(rng, claim.types))


def one_node_less(sketch: Sketch, rng: Generator, _: Claim) -> Sketch:
    node = pick(rng, sketch.nodes)
    return edits.bypassed(sketch, node, node.input[0])


MUTATIONS: tuple[Mutation, ...] = (
    *(
        another_constant,
        another_shape_of_a_constant,
        operands_turned,
        other_parameters,
        other_parameters,
        a_sibling,
    ),
    *(
        one_more_output,
        other_lengths,
        a_lower_rank,
        another_scale,
        another_scale,
        another_type,
        one_node_less,
    ),
)
