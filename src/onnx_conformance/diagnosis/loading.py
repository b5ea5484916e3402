"""Reading a user's model, and refusing in one line what is damaged, invalid, unsafe or beyond the limits."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, filterfalse
from pathlib import Path

import onnx
from google.protobuf import json_format, message, text_format
from onnx import GraphProto, ModelProto, serialization
from onnx.external_data_helper import uses_external_data

from onnx_conformance.diagnosis import validity, weights
from onnx_conformance.diagnosis.mending import correct_shapes, mend
from onnx_conformance.diagnosis.skimming import skimmed
from onnx_conformance.diagnosis.validity import Fault, InvalidModelError, one_line
from onnx_conformance.diagnosis.weights import MOST_BYTES, StoredModel
from onnx_conformance.errors import InputError
from onnx_conformance.spec.nesting import nodes_in, tensors_in
from onnx_conformance.spec.training_validity import require_valid_training_info
from onnx_conformance.spec.types import Array

MOST_TEXT_BYTES = 256 << 20
MOST_NODES = 1_000_000
"""With every call of a function expanded."""
MOST_NESTING = 24
"""Of subgraphs, and of calls of functions."""
_MOST_BRACKETS = 200
_PARSE_ERRORS = (
    message.DecodeError,
    text_format.ParseError,
    json_format.ParseError,
    onnx.parser.ParseError,
    ValueError,
    RuntimeError,
)


@dataclass(frozen=True)
class Structure:
    model: ModelProto
    """Without its weights, with its functions inlined and its shapes inferred."""
    stated: GraphProto
    """Its graph with only the shapes that it declares."""
    notes: list[str]
    """What is amiss with the file, and does not stand in the way of an answer."""
    faults: list[Fault]
    samples: dict[str, Array]
    """A little of some of the weights."""


def load_structure(path: Path) -> Structure:
    model = _parse(path)
    missing = weights.missing(model, path)
    notes = [f"{missing} The answer is from the graph alone."] if missing else []
    samples = weights.samples(model, path)
    weights.forget_places(model, path)
    with _validating(path):
        notes += mend(model)
        validity.drop_weights(model)
        validity.require_well_formed(model)
        afresh = validity.inferred_afresh(model)
        faults = validity.faults_in(afresh)
        notes += correct_shapes(model, afresh)
        inferred = onnx.shape_inference.infer_shapes(validity.inlined(model), data_prop=True)
    inferred.functions.extend(model.functions)
    if rankless := validity.rankless(model):
        notes.append(
            f"It declares no rank for {rankless[0].name!r}, which ONNX requires and some runners insist on."
        )
    _report(path, notes)
    return Structure(inferred, model.graph, notes, faults, samples)


def load_stored(path: Path) -> StoredModel:
    """The model with its slips mended, ready to run. Its nodes' shapes are checked as they are run."""
    model = _parse(path)
    if missing := weights.missing(model, path):
        raise InputError(f"{path}: {missing}")
    with _validating(path):
        notes = mend(model)
        structure = deepcopy(model)
        validity.drop_weights(structure)
        validity.require_well_formed(structure)
        afresh = validity.inferred_afresh(structure)
        validity.faults_in(afresh)
        notes += correct_shapes(model, afresh)
        stored = StoredModel(model, path, is_mended=bool(notes))
        for tensor in filterfalse(uses_external_data, tensors_in(model)):
            onnx.checker.check_tensor(tensor)
    _report(path, notes)
    return stored


def load_whole(path: Path) -> ModelProto:
    return load_stored(path).whole()


@contextmanager
def _validating(path: Path) -> Iterator[None]:
    try:
        yield
    except (InvalidModelError, *validity.REJECTIONS, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a valid model: {one_line(error).rstrip('.')}.") from error


def _report(path: Path, notes: list[str]) -> None:
    for note in notes:
        logging.getLogger(__name__).warning("%s: %s", path, note)


def _parse(path: Path) -> ModelProto:
    form = serialization.registry.get_format_from_file_extension(path.suffix.lower()) or "protobuf"
    size, limit = path.stat().st_size, MOST_BYTES if form == "protobuf" else MOST_TEXT_BYTES
    if size > limit:
        raise InputError(
            f"{path} takes {size >> 20:,} MB, and the limit for its format is {limit >> 20:,} MB."
        )
    try:
        content = skimmed(path) if form == "protobuf" else _shallow(path.read_text("utf-8-sig"))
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
