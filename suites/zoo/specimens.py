"""Finding the combinations that the zoo's nodes have and no case has, and cutting out a node for each."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, printer, shape_inference

from onnx_conformance.cases import Draw
from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.programs import build_case
from onnx_conformance.cases.scoping import outline
from onnx_conformance.cases.suites import Tag, tags_of
from onnx_conformance.judging.comparison import compare
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.nesting import subgraphs
from onnx_conformance.spec.schemas import in_force
from onnx_conformance.spec.types import Array, is_float, name_of
from onnx_conformance.spec.uses import Use, uses_in
from onnx_conformance.suites.graphs import as_used
from onnx_conformance.suites.graphs.as_used import Specimen

_ORIGINS = ("constant", "derived", "computed")
_OF_A_MODEL = ("shapes:dynamic", "shapes:unknown-rank")
"""Every operator has cases for these already."""
_MOST_VALUES, _MOST_ELEMENTS, _MOST_TEXT = 8, 20_000, 400
_WIDEST = 100
"""A drawn float stays within this, since a mask's huge values would drown the rest."""
_TRIED = 12


def combinations(use: Use) -> set[Hashable]:
    """A version with all its types; a version with the origins of all its inputs; and each trait alone."""
    origins = frozenset(trait for trait in use.traits if trait.rpartition(":")[2] in _ORIGINS)
    traits = {(use.operator, trait) for trait in use.traits if trait not in _OF_A_MODEL}
    return {(use.operator, use.version, use.types), (use.operator, use.version, origins), *traits}


def in_cases(versions: set[tuple[str, int]]) -> set[Hashable]:
    """Those of the cases that are about one node, in these versions of operators, apart from the specimens' own."""
    operators, own = {operator for operator, _ in versions}, {s.__name__ for s in as_used.SCENARIOS}
    found: set[Hashable] = set()
    for ref in (ref for family in families() if family.operator in operators for ref in family.refs("full")):
        parts = CaseId.parse(ref.id)
        schema = in_force("", parts.subject, parts.version)
        is_wanted = schema and (parts.subject, schema.version) in versions and parts.scenario not in own
        is_usual = parts.type in ("float32", "float16", "float64", "int64", "int32", "int8", "uint8", "bool")
        if is_wanted and is_usual and Tag.ONE_NODE in tags_of(parts.suite, parts.subject, parts.scenario):
            found |= _in_model(outline(ref), parts.subject)
    return found


def _in_model(model: onnx.ModelProto, operator: str) -> set[Hashable]:
    uses = [use for _, use in uses_in(shape_inference.infer_shapes(model)) if use.operator == operator]
    return combinations(uses[-1]) if uses else set()


@dataclass(frozen=True)
class Sighting:
    use: Use
    specimen: Specimen
    size: int


def sighting(
    node: NodeProto,
    use: Use,
    opset: int,
    architecture: str,
    values: Mapping[str, Any],
    origins: Mapping[str, str],
) -> Sighting | None:
    """None for a node that a line of text cannot hold, or that is not of ONNX's default domain."""
    schema, names = in_force(node.domain, node.op_type, opset), [name for name in node.input if name]
    arrays: list[Any] = [values.get(name) for name in (*names, node.output[0])]
    if node.domain or not schema or schema.is_vendors or not names or any(subgraphs(node)):
        return None
    if not all(isinstance(x, np.ndarray) and x.dtype != object and x.size <= _MOST_ELEMENTS for x in arrays):
        return None
    bare = NodeProto(op_type=node.op_type, attribute=node.attribute)
    bare.input.extend(f"x{place}" * bool(name) for place, name in enumerate(node.input))
    bare.output.extend(f"y{place}" * bool(name) for place, name in enumerate(node.output))
    text = " ".join(printer.to_text(bare).split())
    inputs = {
        own: {"is": origins.get(name, "computed"), **_described(values[name])}
        for own, name in zip(bare.input, node.input, strict=True)
        if name
    }
    tag = hashlib.sha256(repr((sorted(use.types), sorted(use.traits))).encode()).hexdigest()[:4]
    data = values[node.input[1] if node.op_type == "Where" else names[0]]
    about = {
        "operator": node.op_type,
        "opset": opset,
        "type": name_of(data.dtype),
        "like": f"{architecture}-{tag}",
    }
    size = sum(np.size(x) for x in arrays)
    return Sighting(use, about | {"node": text, "inputs": inputs}, size) if len(text) <= _MOST_TEXT else None


def _described(x: Array) -> dict[str, Any]:
    described = {"type": name_of(x.dtype), "shape": list(x.shape)}
    if not is_float(x.dtype):
        whole = x.astype(np.int64)
        held = (
            {"values": whole.reshape(-1).tolist()}
            if x.size <= _MOST_VALUES
            else {"range": [int(whole.min()), int(whole.max())]}
        )
        return described | held
    real = np.nan_to_num(x.astype(np.float64)).clip(-_WIDEST, _WIDEST)
    if x.size <= _MOST_VALUES:
        return described | {"values": [float(f"{value:.3g}") for value in real.flat]}
    return described | {"range": [float(f"{limit:.2g}") for limit in (real.min(), real.max())]}


def covering(sightings: list[Sighting], lacking: set[Hashable]) -> Iterator[Specimen]:
    """Specimens that between them have what is in `lacking`, from which that is removed."""
    # A node of a few dozen elements shows more than one of a single element, and costs no more.
    ranked = sorted(
        sightings, key=lambda s: (-len(combinations(s.use) & lacking), abs(np.log((s.size + 1) / 200)))
    )
    tries: dict[Hashable, int] = {}
    for seen in ranked:
        wanted = [found for found in combinations(seen.use) & lacking if tries.get(found, 0) < _TRIED]
        if not wanted:
            continue
        tries |= {found: tries.get(found, 0) + 1 for found in wanted}
        if gained := _of_a_sound_case(seen.specimen) & lacking:
            lacking -= gained
            yield seen.specimen


def _of_a_sound_case(specimen: Specimen) -> set[Hashable]:
    """Nothing, unless drawn values make a valid node whose answer is settled and can be told from a larger one."""
    operator, case_id = specimen["operator"], as_used.id_of(specimen)
    schema = in_force("", operator, specimen["opset"])
    assert schema is not None
    try:
        draw = Draw.seeded(case_id, schema, specimen["type"], specimen["opset"])
        case = build_case(case_id, "", as_used.program_of(draw, specimen))
    except (ValueError, IndexError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return set()
    outputs = value_of(case.answers[0].plain)
    larger = [np.asarray(1.25 * y, y.dtype) if is_float(y.dtype) else y for y in outputs]
    has_floats = any(is_float(y.dtype) and y.any() for y in outputs)
    if case.unspecified or (has_floats and compare(case, 0, larger)[0] is Status.PASS):
        return set()
    return _in_model(case.model, operator)
