"""What the fixed suite knows, as material for a search: each operator's calls, and the patterns of several nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from math import sqrt
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator
from onnx import AttributeProto, NodeProto, helper

from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.declarations import GeneratedRef, operator_refs
from onnx_conformance.cases.edits import AXES
from onnx_conformance.cases.programs import Program
from onnx_conformance.cases.sketches import INVALID, Sketch, arrays_in
from onnx_conformance.cases.suites import Tag, tags_of
from onnx_conformance.cases.topics import GraphRef, Topic
from onnx_conformance.spec import census
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.schemas import ML, REVIEWED, Schema, history, in_force

LARGEST = 3000
"""The most elements of a tensor."""
MOST_NODES = 30
HIGHEST_RANK = 6
ML_OPSET = 3
_BY_CHANCE = ("Random", "Bernoulli", "Multinomial")
_NO_PATTERNS = Tag.ONE_NODE | Tag.OPEN_SHAPES | Tag.RANDOM | Tag.FIXED_OPSET | Tag.DERIVATIVES | Tag.COSTLY
_SAMPLED_OF_A_SCENARIO = 7
_MANY_ARCHITECTURES = 5
_ALONG_AXES = {*AXES, "perm", "shape", "repeats", "pads", "indices"}
_TIED = ("auto_pad", "direction", "equation", "axis", "group", "batch_dims", "layout")
"""These must agree with other parts of their node."""
_T = TypeVar("_T")


def pick(rng: Generator, items: Sequence[_T]) -> _T:
    return items[int(rng.random() * len(items))]


def weighted(rng: Generator, items: Sequence[_T], running_totals: np.ndarray) -> _T:
    return items[int(running_totals.searchsorted(rng.random() * running_totals[-1], "right"))]


@cache
def opsets(claim: Claim) -> tuple[list[int], np.ndarray]:
    """Mostly those that exporters write. Before opset 11 the text says too little of what is valid."""
    allowed = claim.opsets or range(1, REVIEWED[""] + 1)
    chosen = [opset for opset in allowed if opset >= 11] or [allowed[-1]]
    return chosen, np.cumsum([4 if 13 <= opset <= 23 else 1 for opset in chosen])


@cache
def operators(opset: int, claim: Claim, type_name: str) -> tuple[list[Schema], np.ndarray]:
    """Those that take this type as data, or all if none is named. The ones that real models use weigh more."""
    schemas = [
        schema for schema in _schemas(opset, claim) if not type_name or type_name in _data_types(schema)
    ]
    uses = {name: counts["architectures"] for name, counts in census.counts().items()}
    most = max(uses.values(), default=1)
    return schemas, np.cumsum([1 + 7 * sqrt(uses.get(schema.name, 0) / most) for schema in schemas])


@cache
def circles(opset: int, claim: Claim) -> tuple[frozenset[str], ...]:
    """Sets of operators that optimizers merge and reorder: those that work along axes, and those of real models.

    Among all operators a given pair is too rare to be met in each of its forms.
    """
    schemas = [schema for schema in _schemas(opset, claim) if not schema.domain]
    uses = {name: counts["architectures"] for name, counts in census.counts().items()}
    common = {schema.signature for schema in schemas if uses.get(schema.name, 0) >= _MANY_ARCHITECTURES}
    in_use = [s for s in schemas if s.name in uses or (s.signature in common and s.attributes)]
    along_axes = (s for s in in_use if not _ALONG_AXES.isdisjoint([*s.attributes, *dict(s.inputs)]))
    usual = (s for s in in_use if uses.get(s.name, 0) >= _MANY_ARCHITECTURES)
    return frozenset(s.name for s in along_axes), frozenset(s.name for s in usual)


@cache
def _schemas(opset: int, claim: Claim) -> list[Schema]:
    found = []
    for name, versions in history().items():
        domain = versions[0].domain
        schema = in_force(domain, name, {"": opset, ML: ML_OPSET}.get(domain, 0))
        is_claimed = claim.operators is None or name in claim.operators
        if (
            schema
            and schema.reviewed
            and is_claimed
            and not schema.deprecated
            and not name.startswith(_BY_CHANCE)
        ):
            found.append(schema)
    return found


@cache
def _data_types(schema: Schema) -> frozenset[str]:
    return frozenset(name for _, kind in schema.inputs[:2] for name in schema.allowed(kind))


@cache
def _calls(operator: str) -> dict[tuple[Schema, str], list[list[str]]]:
    """The ids of an operator's cases, by version and type, and then by scenario."""
    families()
    found: dict[tuple[Schema, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for ref in operator_refs(operator, "full"):
        if not tags_of(ref.id.partition("/")[0], operator, ref.scenario.name) & Tag.COSTLY:
            found[ref.schema, ref.type][ref.scenario.name].append(ref.id)
            _REFS[ref.id] = ref
    return {key: list(scenarios.values()) for key, scenarios in found.items()}


_REFS: dict[str, GeneratedRef] = {}


@cache
def _usual_type(schema: Schema) -> str:
    """The one in which it has the most scenarios."""
    counts = {name: len(own) for (version, name), own in _calls(schema.name).items() if version is schema}
    return max(counts, key=counts.__getitem__, default="")


def draw_call(rng: Generator, schema: Schema, type_name: str) -> Sketch | None:
    """One of the operator's cases, in the given type or else in its usual one."""
    calls = _calls(schema.name)
    has_own = (schema, type_name) in calls and rng.random() < 0.4
    scenarios = calls.get((schema, type_name if has_own else _usual_type(schema)))
    return _call(pick(rng, pick(rng, scenarios))) if scenarios else None


@cache
def _call(case_id: str) -> Sketch | None:
    return sketch_of(_REFS[case_id].program())


@cache
def sample(schema: Schema) -> list[Sketch]:
    """A few calls of each scenario."""
    scenarios = _calls(schema.name).get((schema, _usual_type(schema)), [])
    ids = [case_id for own in scenarios for case_id in own[:: len(own) // _SAMPLED_OF_A_SCENARIO + 1]]
    return list(filter(None, map(_call, ids)))


def every_call(schema: Schema) -> list[Sketch]:
    own = (scenarios for (version, _), scenarios in _calls(schema.name).items() if version is schema)
    return [call for scenarios in own for ids in scenarios for call in map(_call, ids) if call]


def first_rank(call: Sketch, schema: Schema) -> int | None:
    firsts = [x for name in main_node(call, schema).input[:1] for x in arrays_in(call.given.get(name))]
    return firsts[0].ndim if firsts else None


@cache
def ranks(schema: Schema) -> range:
    """Of its first input. An operator with an axis, or that takes low ranks and high ones, takes any."""
    seen = {rank for call in sample(schema) if (rank := first_rank(call, schema)) is not None}
    if not seen:
        return range(HIGHEST_RANK + 1)
    if not set(AXES).isdisjoint([*schema.attributes, *(name for name, _ in schema.inputs)]):
        return range(min(*seen, 1), HIGHEST_RANK + 1)
    if min(seen) > 2 or max(seen) - min(seen) < 2:
        return range(min(seen), max(seen) + 1)
    takes_a_scalar = min(seen) == 1 and len(schema.inputs) == 1 and "axis" not in schema.attributes
    return range(0 if takes_a_scalar else min(seen), HIGHEST_RANK + 1)


@cache
def choices(schema: Schema) -> dict[str, list[Any]]:
    """The values that its calls give to each attribute that is a flag, a word or a real number."""
    seen: dict[str, set[Any]] = defaultdict(set)
    for attribute in (each for call in sample(schema) for each in main_node(call, schema).attribute):
        if attribute.type in (AttributeProto.INT, AttributeProto.STRING, AttributeProto.FLOAT):
            seen[attribute.name].add(helper.get_attribute_value(attribute))
    is_a_count = {
        name: schema.attribute_types[name] == AttributeProto.INT and not own <= {0, 1}
        for name, own in seen.items()
    }
    return {name: sorted(own) for name, own in seen.items() if not is_a_count[name] and name not in _TIED}


@cache
def broadcasts(schema: Schema) -> bool:
    return "multidirectional" in (schema.raw.doc or "")


def main_node(sketch: Sketch, schema: Schema) -> NodeProto:
    return next(node for node in sketch.nodes if node.op_type == schema.name)


def sketch_of(program: Program) -> Sketch | None:
    is_special = (
        program.edit or program.finish or program.rejected or program.may_refuse or program.must_refuse
    )
    sketch = None if is_special or program.unscored else Sketch.of(program.model, program.feeds[0])
    if sketch is None or len(sketch.nodes) > MOST_NODES or not sketch.nodes:
        return None
    tensors = [arrays_in(value) for value in sketch.given.values()]
    return sketch if all(tensors) and all(x.size <= LARGEST for own in tensors for x in own) else None


@cache
def pattern_scenarios() -> list[list[GraphRef]]:
    """The cases of each scenario that is about several nodes together. One that many operators share counts once."""
    found: dict[object, list[GraphRef]] = defaultdict(list)
    for topic in (family for family in families() if isinstance(family, Topic) and not family.is_derived):
        for scenario in topic.scenarios:
            tags = tags_of(topic.suite, topic.operator, scenario.name)
            if Tag.IN_GRAPHS in tags and not tags & _NO_PATTERNS:
                found[scenario.function.__code__, scenario.name] += topic.refs_of(scenario)
    return list(found.values())


def draw_pattern(rng: Generator) -> Sketch | None:
    """With fresh values. A scenario with many cases is drawn more often, but not in proportion."""
    refs = weighted(rng, pattern_scenarios(), _pattern_weights())
    ref = pick(rng, refs)
    with suppress(*INVALID):
        return sketch_of(ref.program(rng))
    return None


@cache
def _pattern_weights() -> np.ndarray:
    return np.cumsum([min(len(refs), 100) ** 0.5 for refs in pattern_scenarios()])
