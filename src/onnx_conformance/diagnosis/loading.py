"""Reading a user's model, and refusing in one line what is damaged, unsafe or beyond the limits."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate
from math import prod
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf import json_format, message, text_format
from onnx import ModelProto, TensorProto, external_data_helper, serialization

from onnx_conformance.errors import InputError
from onnx_conformance.spec.nesting import nodes_in, nodes_of, subgraphs
from onnx_conformance.spec.training_validity import require_valid_training_info

MOST_BYTES = onnx.checker.MAXIMUM_PROTOBUF
MOST_TEXT_BYTES = 256 << 20
MOST_NODES = 1_000_000
"""With every call of a function expanded."""
MOST_NESTING = 24
"""Of subgraphs, and of calls of functions."""
_MOST_BRACKETS = 200
_KEPT_ELEMENTS = 1024
_PARSE_ERRORS = (
    message.DecodeError,
    text_format.ParseError,
    json_format.ParseError,
    onnx.parser.ParseError,
    ValueError,
    RuntimeError,
)
_INVALID = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)
_ALLOWED = ("deprecated", "Field 'shape' of 'type' is required", "higher than the checker")
"""What the checker rejects in models that backends take."""


def one_line(error: Exception) -> str:
    words = (
        error.args[0].decode(errors="replace")
        if error.args and isinstance(error.args[0], bytes)
        else str(error)
    )
    return " ".join(words.split())[:300]


def load_structure(path: Path) -> ModelProto:
    """The model without its weights, with its functions inlined and its shapes inferred."""
    model = _parse(path)
    if missing := _missing_data(model, path):
        logging.getLogger(__name__).warning("%s The answer is from the graph alone.", missing)
    for tensor in tensors_in(model):
        if prod(tensor.dims) > _KEPT_ELEMENTS:
            kept = {name: getattr(tensor, name) for name in ("name", "data_type", "dims", "data_location")}
            tensor.CopyFrom(TensorProto(**kept))
    try:
        inlined = onnx.inliner.inline_local_functions(model) if model.functions else model
        inferred = onnx.shape_inference.infer_shapes(inlined, data_prop=True)
    except (*_INVALID, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a valid model: {one_line(error)}") from error
    inferred.functions.extend(model.functions)
    return inferred


def load_whole(path: Path) -> ModelProto:
    """The model with its weights in it. It is valid, so that a backend is not blamed for the model's own faults."""
    model = _parse(path)
    if missing := _missing_data(model, path):
        raise InputError(missing)
    size = path.stat().st_size + sum(file.stat().st_size for file in set(_data_files(model, path)))
    if size > MOST_BYTES:
        raise InputError(
            f"{path} and its weights take {size >> 20:,} MB, and the limit is {MOST_BYTES >> 20:,} MB."
        )
    try:
        for tensor in filter(external_data_helper.uses_external_data, tensors_in(model)):
            external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
            tensor.data_location = TensorProto.DEFAULT
            tensor.ClearField("external_data")
        onnx.checker.check_model(model)
    except (*_INVALID, ValueError) as error:
        if not any(words in str(error) for words in _ALLOWED):
            raise InputError(f"{path} is not a valid model: {one_line(error)}") from error
    return model


def _parse(path: Path) -> ModelProto:
    form = serialization.registry.get_format_from_file_extension(path.suffix.lower()) or "protobuf"
    size, limit = path.stat().st_size, MOST_BYTES if form == "protobuf" else MOST_TEXT_BYTES
    if size > limit:
        raise InputError(
            f"{path} takes {size >> 20:,} MB, and the limit for its format is {limit >> 20:,} MB."
        )
    try:
        content = path.read_bytes() if form == "protobuf" else _shallow(path.read_text("utf-8-sig"))
        with warnings.catch_warnings(action="ignore"):  # onnx calls its own text syntax experimental.
            model = onnx.load_model_from_string(content, form)
    except _PARSE_ERRORS as error:
        raise InputError(
            f"{path} is truncated, is nested too deeply, or is not an ONNX model ({one_line(error)})."
        ) from error
    if not model.graph.output or not model.opset_import:
        raise InputError(
            f"{path} is truncated or is not an ONNX model: it has no graph with outputs, or no opset."
        )
    _measure(model, path)
    require_valid_training_info(model, str(path))
    return model


def _shallow(text: str) -> str:
    """ONNX's parser recurses without a limit."""
    brackets = re.findall(r"[({\[]|[)}\]]", re.sub(r'"(?:[^"\\\n]|\\.)*"|#.*', "", text))
    if max(accumulate(1 if mark in "({[" else -1 for mark in brackets), default=0) > _MOST_BRACKETS:
        raise ValueError(f"the limit is {_MOST_BRACKETS} brackets within each other")
    return text


def tensors_in(model: ModelProto) -> Iterator[TensorProto]:
    nodes = nodes_of(model)
    for graph in (model.graph, *(graph for node in nodes for graph in subgraphs(node))):
        yield from graph.initializer
        yield from (part for sparse in graph.sparse_initializer for part in (sparse.values, sparse.indices))
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors


def _measure(model: ModelProto, path: Path) -> None:
    """Functions that call each other can stand for any number of nodes, so they are counted and not expanded."""
    bodies = {(f.domain, f.name, f.overload): f.node for f in model.functions} | {
        ("", "", ""): model.graph.node
    }
    calls = {
        name: [((node.domain, node.op_type, node.overload), depth) for node, depth in nodes_in(nodes)]
        for name, nodes in bodies.items()
    }
    sizes: dict[tuple[str, str, str], tuple[int, int]] = {}
    try:
        for name in TopologicalSorter(
            {n: {c for c, _ in calls[n] if c in bodies} for n in bodies}
        ).static_order():
            count = sum(sizes[called][0] if called in sizes else 1 for called, _ in calls[name])
            depths = (
                depth + (sizes[called][1] + 1 if called in sizes else 0) for called, depth in calls[name]
            )
            sizes[name] = count, max(depths, default=0)
    except CycleError as error:
        raise InputError(
            f"{path} is not a valid model: the function {error.args[1][0][1]!r} calls itself."
        ) from None
    count, depth = sizes["", "", ""]
    if count > MOST_NODES:
        raise InputError(
            f"{path} has {count:,} nodes with its functions expanded, and the limit is {MOST_NODES:,}."
        )
    if depth > MOST_NESTING:
        raise InputError(
            f"{path} nests subgraphs and functions {depth} deep, and the limit is {MOST_NESTING}."
        )


def _data_files(model: ModelProto, path: Path) -> Iterator[Path]:
    for tensor in filter(external_data_helper.uses_external_data, tensors_in(model)):
        location = next((entry.value for entry in tensor.external_data if entry.key == "location"), "")
        file = path.parent / location
        if "\0" in location or not file.resolve().is_relative_to(path.parent.resolve()):
            raise InputError(
                f"{path}: the external data of {tensor.name!r}, {location!r}, is outside the model's folder."
            )
        yield file


def _missing_data(model: ModelProto, path: Path) -> str:
    missing = [file for file in dict.fromkeys(_data_files(model, path)) if not file.is_file()]
    return f"{path}: its external data file {missing[0].name!r} is missing." if missing else ""
