"""Which special values a model and its feeds hold: those that a real model's tensors seldom do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from onnx_conformance.spec.nesting import nodes_of, tensors_in
from onnx_conformance.spec.types import Array, is_float, is_integer, limits, smallest_normal
from onnx_conformance.spec.values import Value

ORDINARY = "ordinary"
WORDS = {
    "nan": "NaN",
    "infinity": "infinities",
    "negative-zero": "−0",
    "subnormal": "subnormal numbers",
    "largest-float": "the largest floats",
    "huge-integer": "huge integers",
}
"""Each kind, as it is stored and as it is said."""

_HUGE = 2**24
"""Up to here float32 holds every integer."""
_BY_CHANCE = 0.01
"""Ordinary float16 values round to a subnormal or to −0 in a smaller share of a tensor than this."""
MEANS_NO_LIMIT = {"Slice": slice(1, 3), "Loop": slice(0, 1)}
"""The inputs in which exporters write the largest integer."""


def special_in(model: ModelProto, feeds: Iterable[Mapping[str, Value]] = ()) -> str:
    """The kinds of `WORDS` with spaces between, or `ORDINARY`."""
    nodes = nodes_of(model)
    bounds = {name for node in nodes for name in node.input[MEANS_NO_LIMIT.get(node.op_type, slice(0))]}
    literals = [a.t for n in nodes if n.op_type == "Constant" and n.output[0] in bounds for a in n.attribute]
    held = [
        numpy_helper.to_array(tensor)
        for tensor in tensors_in(model)
        if tensor.data_location != TensorProto.EXTERNAL
        and tensor.name not in bounds
        and tensor not in literals
    ]
    fed = [value for own in feeds for name, value in own.items() if name not in bounds]
    found = {kind for array in _arrays([held, fed]) if array.size for kind in kinds_in(array)}
    return " ".join(kind for kind in WORDS if kind in found) or ORDINARY


def _arrays(value: Value) -> Iterator[Array]:
    if isinstance(value, list):
        yield from (array for item in value for array in _arrays(item))
    elif isinstance(value, np.ndarray | np.generic):
        yield np.asarray(value)


@np.errstate(invalid="ignore")
def kinds_in(array: Array) -> Iterator[str]:
    if is_integer(array.dtype) and array.itemsize > 2 and max(int(array.max()), -int(array.min())) > _HUGE:
        yield "huge-integer"
    if not is_float(array.dtype):
        return
    real = array.astype(np.float64)
    size = np.abs(real)
    holds = {"nan": np.isnan(real).any(), "infinity": np.isinf(real).any()}
    if array.itemsize > 1:  # A float of one byte has so few values that ordinary data has them all.
        holds["negative-zero"] = (np.signbit(real) & (real == 0)).mean() >= _BY_CHANCE
        holds["subnormal"] = ((size > 0) & (size < smallest_normal(array.dtype))).mean() >= _BY_CHANCE
        holds["largest-float"] = (size == limits(array.dtype)[1]).any()
    yield from (kind for kind, is_there in holds.items() if is_there)
