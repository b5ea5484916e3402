"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, ValueInfoProto

from onnx_conformance.oracle.accuracy import Bounded, unspecified
from onnx_conformance.oracle.meanings import Int, Ints, Subgraph, Tensor, defines
from onnx_conformance.oracle.operators.slicing import padded_with
from onnx_conformance.spec.types import Array, dtype_of
from onnx_conformance.spec.values import Value

_MOST_TRIPS = 100_000
"""The oracle also runs what exporters and transformers make, and no time limit can stop it."""


@defines("If")
def if_else(cond: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> tuple[Value, ...]:
    return tuple(then_branch() if cond.item() else else_branch())


@defines("Loop")
def loop(trips: Int | None, cond: Tensor | None, *initial: Value, body: Subgraph) -> tuple[Value, ...]:
    unspecified("a loop with neither a trip count nor a condition never ends", trips is None and cond is None)
    is_for_loop = cond is None and trips is not None
    going = np.array(True) if cond is None else cond
    carried = list(initial)
    steps: list[list[Array]] = []
    while (trips is None or len(steps) < trips) and (is_for_loop or going.item()):
        if len(steps) == _MOST_TRIPS:
            raise ValueError(f"the loop has not ended after {_MOST_TRIPS:,} iterations")
        going, *results = body(np.array(len(steps), np.int64), going, *carried)
        carried = results[: len(initial)]
        steps.append(results[len(initial) :])
    return (*carried, *_stacked(steps, body.proto.output[1 + len(initial) :]))


def _stacked(steps: list[list[Array]], declared: Sequence[ValueInfoProto]) -> list[Array]:
    """Each scan output, with the iterations along a new first axis."""
    if steps:
        return [np.stack(elements) for elements in zip(*steps, strict=True)]
    return [_none_of(output) for output in declared]


def _none_of(element: ValueInfoProto) -> Array:
    tensor = element.type.tensor_type
    is_static = tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim)
    unspecified("the shape of a scan output after no iterations, if the body declares none", not is_static)
    shape = [dim.dim_value for dim in tensor.shape.dim]
    return np.empty((0, *shape), dtype_of(tensor.elem_type or TensorProto.FLOAT))


@defines("Scan", since=9)
def scan(
    *inputs: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: list[int] | None = None,
    scan_input_directions: list[int] | None = None,
    scan_output_axes: list[int] | None = None,
    scan_output_directions: list[int] | None = None,
) -> tuple[Tensor, ...]:
    n = len(inputs) - num_scan_inputs
    states = list(inputs[:n])
    scanned = [
        np.moveaxis(x, _flag(scan_input_axes, i), 0)[:: -1 if _flag(scan_input_directions, i) else 1]
        for i, x in enumerate(inputs[n:])
    ]
    steps = []
    for t in range(len(scanned[0])):
        results = body(*states, *(x[t, ...] for x in scanned))
        states = results[:n]
        steps.append(results[n:])
    outputs = [
        np.moveaxis(y[:: -1 if _flag(scan_output_directions, k) else 1], 0, _flag(scan_output_axes, k))
        for k, y in enumerate(_stacked(steps, body.proto.output[n:]))
    ]
    return (*states, *outputs)


def _flag(flags: list[int] | None, index: int) -> int:
    return flags[index] if flags else 0


@defines("Scan", until=8)
def scan_batches(
    sequence_lens: Ints | None,
    *inputs: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    directions: list[int] | None,
) -> tuple[Tensor | Bounded, ...]:
    """In opset 8 every input and output has a batch axis first, and each batch entry is scanned by itself."""
    n = len(inputs) - num_scan_inputs
    batch_size, longest = inputs[n].shape[:2]
    lengths = sequence_lens or [longest] * batch_size
    unspecified(
        "where the reverse scan of a short sequence starts", any(directions or []) and min(lengths) < longest
    )
    entries = []
    for batch, length in enumerate(lengths):
        own = [x[batch, ...] for x in inputs[:n]] + [x[batch, :length] for x in inputs[n:]]
        results = scan(*own, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions)
        padded = [padded_with(None, y, 0, np.arange(longest)) for y in results[n:]]
        entries.append([*results[:n], *padded])
    outputs = _stacked(entries, body.proto.output)
    is_padding = np.arange(longest) >= np.array(lengths)[:, None]
    return (*outputs[:n], *(_but_for(is_padding, y) for y in outputs[n:]))


def _but_for(is_padding: Array, y: Array) -> Bounded:
    copied = Bounded(y, 0.0, "copied exactly", signed_zero=True)
    return copied.ignoring(is_padding.reshape(is_padding.shape + (1,) * (y.ndim - 2)))
