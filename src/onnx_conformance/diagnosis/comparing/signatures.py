"""Which inputs and outputs of two models are the same ones, and feeds that suit both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

from onnx import GraphProto, ModelProto

from onnx_conformance.diagnosis.inputs import feeds_for
from onnx_conformance.errors import InputError
from onnx_conformance.spec.types import Array, dtype_of, is_float, is_integer, name_of


def paired(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """The old name for each new one: the same name, or if as many are left on each side, the one in its place."""
    old_rest, new_rest = [n for n in old if n not in new], [n for n in new if n not in old]
    renamed = dict(zip(new_rest, old_rest, strict=True)) if len(old_rest) == len(new_rest) else {}
    return {name: renamed.get(name, name) for name in new if name in old or name in renamed}


def _required(model: ModelProto) -> list[str]:
    optional = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in optional]


def paired_inputs(old: ModelProto, new: ModelProto) -> dict[str, str]:
    pairs = paired(_required(old), _required(new))
    if extra := [name for name in _required(new) if name not in pairs]:
        raise InputError(
            f"The new model has an input {extra[0]!r}, for which the old one has no counterpart."
        )
    return pairs


def feeds_for_both(
    old: ModelProto, new: ModelProto, path: Path | None
) -> tuple[dict[str, Array], dict[str, Array]]:
    """A file has the old model's names and types. A dimension that only the new model fixes counts for both."""
    pairs = paired_inputs(old, new)
    fitting = GraphProto(input=deepcopy(list(old.graph.input)))
    for tensor in old.graph.initializer:
        fitting.initializer.add(name=tensor.name)
    old_types = {value.name: value.type.tensor_type for value in fitting.input}
    new_types = {value.name: value.type.tensor_type for value in new.graph.input}
    for name, old_name in pairs.items():
        for was, now in zip(old_types[old_name].shape.dim, new_types[name].shape.dim, strict=False):
            if now.dim_value > 0 >= was.dim_value:
                was.dim_value = now.dim_value
    feeds = feeds_for(ModelProto(graph=fitting), path)
    return feeds, _converted(feeds, new, pairs | {name: name for name in feeds if name in new_types})


def _converted(feeds: Mapping[str, Array], new: ModelProto, pairs: Mapping[str, str]) -> dict[str, Array]:
    converted = {}
    for value in (value for value in new.graph.input if value.name in pairs):
        given, declared = feeds[pairs[value.name]], value.type.tensor_type
        dtype, dims = dtype_of(declared.elem_type) if declared.elem_type else None, declared.shape.dim
        is_alike = dtype is not None and (
            dtype == given.dtype or any(kind(dtype) and kind(given.dtype) for kind in (is_float, is_integer))
        )
        fits = len(dims) == given.ndim and all(
            dim.dim_value <= 0 or dim.dim_value == size for dim, size in zip(dims, given.shape, strict=True)
        )
        if not is_alike or (declared.HasField("shape") and not fits):
            raise InputError(
                f"The new model's input {value.name!r} cannot take what the old model's does, "
                f"which is {name_of(given.dtype)}{list(given.shape)}."
            )
        converted[value.name] = given.astype(dtype)
    return converted
