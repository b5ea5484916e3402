"""Making a finding's tensors as small as will still show it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import onnx
from onnx import ModelProto, numpy_helper

from onnx_conformance.diagnosis.locate import Bench, Finding
from onnx_conformance.diagnosis.pieces import Piece
from onnx_conformance.oracle import best_values
from onnx_conformance.results.verdicts import Verdict
from onnx_conformance.spec.checking import check_model
from onnx_conformance.spec.types import Array
from onnx_conformance.spec.values import type_of

_SMALL_ENOUGH = 4
_INVALID = (ValueError, LookupError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def shrink(bench: Bench, finding: Finding, is_it: Callable[[Verdict], bool]) -> Finding:
    """Axes of one length are cut together, since they are likely to be the same axis."""
    if bench.traced.foreign or not all(isinstance(x, np.ndarray) for x in finding.piece.feeds.values()):
        return finding
    graph = finding.piece.model.graph
    shapes = [*(x.shape for x in finding.piece.feeds.values()), *(tuple(t.dims) for t in graph.initializer)]
    for length in sorted({size for shape in shapes for size in shape if size > _SMALL_ENOUGH}, reverse=True):
        for shorter in (size for size in (2, 4, 16, 64, length // 2) if size < length):
            try:
                piece = _cut(finding.piece, length, shorter)
            except _INVALID:
                continue
            if is_it(verdict := bench.verdict(piece)):
                finding = replace(finding, piece=piece, verdict=verdict)
                break
    return finding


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
