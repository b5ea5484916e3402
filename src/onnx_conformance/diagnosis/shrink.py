"""Making a finding's tensors as small as will still show it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import onnx
from onnx import ModelProto, numpy_helper

from onnx_conformance.diagnosis.networks import Piece
from onnx_conformance.oracle import best_values
from onnx_conformance.spec.checking import check_model
from onnx_conformance.spec.types import Array
from onnx_conformance.spec.values import type_of

_SMALL_ENOUGH = 4
_INVALID = (ValueError, LookupError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def shrink(piece: Piece, shows: Callable[[Piece], bool]) -> None:
    """Axes of one length are cut together, since they are likely to be the same axis."""
    if not all(isinstance(x, np.ndarray) for x in piece.feeds.values()):
        return
    shapes = [
        *(x.shape for x in piece.feeds.values()),
        *(tuple(t.dims) for t in piece.model.graph.initializer),
    ]
    for length in sorted({size for shape in shapes for size in shape if size > _SMALL_ENOUGH}, reverse=True):
        for shorter in (size for size in (2, 4, 16, 64, length // 2) if size < length):
            try:
                smaller = _cut(piece, length, shorter)
            except _INVALID:
                continue
            if shows(smaller):
                piece = smaller
                break


def _cut(piece: Piece, length: int, shorter: int) -> Piece:
    def cut(x: Array) -> Array:
        return x[(..., *(slice(shorter if size == length else None) for size in x.shape))].copy()

    model, feeds = (
        ModelProto.FromString(piece.model.SerializeToString()),
        {n: cut(x) for n, x in piece.feeds.items()},
    )
    model.graph.ClearField("value_info")
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(cut(numpy_helper.to_array(tensor)), tensor.name))
    for value in (value for value in model.graph.input if value.name in feeds):
        value.type.CopyFrom(type_of(feeds[value.name]))
    for value, result in zip(model.graph.output, best_values(model, feeds), strict=True):
        if isinstance(result, np.ndarray):
            value.type.CopyFrom(type_of(result))
    check_model(model)
    return Piece(model, feeds)
