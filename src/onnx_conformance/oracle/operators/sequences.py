"""Operators on sequences and optionals."""

from __future__ import annotations

import numpy as np

from onnx_conformance.oracle.accuracy import unspecified
from onnx_conformance.oracle.meanings import Int, Node, Subgraph, Tensor, defines
from onnx_conformance.oracle.operators.slicing import parts
from onnx_conformance.spec.values import Value


@defines("SequenceEmpty")
def sequence_empty() -> Value:
    return []


@defines("SequenceConstruct")
def sequence_construct(*inputs: Tensor) -> Value:
    return list(inputs)


@defines("SequenceLength")
def sequence_length(sequence: Value) -> Tensor:
    return np.array(len(sequence), np.int64)


@defines("SequenceAt")
def sequence_at(sequence: Value, position: Int) -> Tensor:
    return sequence[position]


@defines("SequenceInsert")
def sequence_insert(sequence: Value, tensor: Tensor, position: Int | None) -> Value:
    at = len(sequence) if position is None else position
    if abs(at) > len(sequence):
        raise IndexError(f"position {at} is outside a sequence of {len(sequence)}")
    return [*sequence[:at], tensor, *sequence[at:]]


@defines("SequenceErase")
def sequence_erase(sequence: Value, position: Int = -1) -> Value:
    rest = list(sequence)
    del rest[position]
    return rest


@defines("SequenceMap")
def sequence_map(*inputs: Value, body: Subgraph, node: Node) -> tuple[Value, ...]:
    samples = [body(*(x[i] if isinstance(x, list) else x for x in inputs)) for i in range(len(inputs[0]))]
    return tuple([sample[k] for sample in samples] for k in range(len(node.outputs)))


@defines("SplitToSequence")
def split_to_sequence(x: Tensor, split: Tensor | None, *, axis: int, keepdims: int) -> Value:
    size = x.shape[axis]
    if split is None:
        return [part if keepdims else part.squeeze(axis) for part in parts(x, [1] * size, axis)]
    if split.ndim == 0:
        return parts(x, [min(int(split), size - start) for start in range(0, size, int(split))], axis)
    unspecified("a length of 0, which the text both forbids and allows", split == 0)
    return parts(x, split.tolist(), axis)


@defines("ConcatFromSequence")
def concat_from_sequence(sequence: Value, *, axis: int, new_axis: int) -> Tensor:
    return np.stack(sequence, axis) if new_axis else np.concatenate(sequence, axis)


@defines("Optional")
def optional(element: Value) -> Value:
    return element


@defines("OptionalHasElement")
def optional_has_element(x: Value) -> Tensor:
    return np.array(x is not None)


@defines("OptionalGetElement")
def optional_get_element(x: Value) -> Value:
    if x is None:
        raise ValueError("OptionalGetElement is given an empty optional")
    return x
