"""Writes the list of fixed cases that `cases.variations` reads: `python -m onnx_conformance.search.feeding FILE`.

A scenario's calls are crossed until each pair of conditions that one change can reach is in some case. A condition
is an attribute's value, an optional input, or an edge of a shape: a low rank, an axis of length 1, or an empty batch.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
from onnx import AttributeProto, helper

from onnx_conformance.cases import edits
from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.declarations import ANCHOR_OPSET, FULL, GeneratedRef, operator_refs
from onnx_conformance.cases.export import tensors
from onnx_conformance.cases.programs import Program, build_case
from onnx_conformance.cases.respellings import RESPELLINGS
from onnx_conformance.cases.sketches import INVALID, Sketch
from onnx_conformance.cases.suites import Tag, tags_of
from onnx_conformance.cases.topics import GraphRef
from onnx_conformance.cases.variations import changed, varied
from onnx_conformance.cases.writing import program_of
from onnx_conformance.search import stock
from onnx_conformance.search.validity import require_valid
from onnx_conformance.spec.schemas import REVIEWED, Schema, history, in_force
from onnx_conformance.spec.types import is_float

_IN_PLAIN_SIGHT = ("swapped", "other-end", "defaults-stated", "types-stated")
"""A pattern is still one to an optimizer after these, so each of its forms gets them, and only its first the others."""
_MOST_FORMS = 24
_OPSETS = (ANCHOR_OPSET, 23)
"""Most backends take one of these. A later operator is crossed in its newest version."""
_EDGE = "the axis"
_BLANK = "defaults-blank"


def _conditions(sketch: Sketch) -> set[str]:
    node = sketch.nodes[0]
    schema, found = sketch.schema(node), set()
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        is_a_choice = attribute.name in stock.choices(schema) and attribute.type != AttributeProto.FLOAT
        found.add(f"{attribute.name}={value}" if is_a_choice else attribute.name)
    edges = defaultdict(list)
    for place, name in enumerate(node.input):
        formal, x = schema.input(place)[0], sketch.given.get(name)
        if name and place >= schema.raw.min_input:
            found.add(formal)
        if isinstance(x, np.ndarray) and not edits.is_a_list(sketch, name):
            found |= {f"{formal} of rank {x.ndim}"} if x.ndim <= 1 else set()
            for axis in (axis for axis, size in enumerate(x.shape) if size <= 1):
                edges[axis - x.ndim, x.shape[axis]].append(formal)
    # One query among many keys is another condition than one of each.
    return found | {f"{_EDGE} {axis} is {size} in {formals}" for (axis, size), formals in edges.items()}


def _pairs(sketch: Sketch) -> set[tuple[object, ...]]:
    """With and without optional inputs, a backend tends to take different paths, so a pair counts for each."""
    node, pairs = sketch.nodes[0], combinations(sorted(_conditions(sketch)), 2)
    is_bare = not any(node.input[sketch.schema(node).raw.min_input :])
    return {(*pair, is_bare) for pair in pairs if not all(each.startswith(_EDGE) for each in pair)}


def _changes(sketch: Sketch) -> Iterator[str]:
    node = sketch.nodes[0]
    schema = sketch.schema(node)
    data = edits.data_of(sketch)
    if all(x.size for x in data.values()):
        yield from (
            f"lengths-{old}-to-1" for old in sorted({n for x in data.values() for n in x.shape if n > 1})
        )
        for name, x in data.items():
            yield from (f"{name}-axis{axis}-to-1" for axis, size in enumerate(x.shape) if size > 1)
        for name, x in list(data.items())[:1]:
            yield from [f"{name}-axis0-to-0", f"lengths-{len(x)}-to-0"] if x.ndim else ()
    for name, values in stock.choices(schema).items():
        words = (value.decode() if isinstance(value, bytes) else value for value in values)
        yield from (f"{name}-is-{word}" for word in words if str(word).replace("_", "").isalnum())
    yield from (
        f"without-{schema.input(i)[0]}"
        for i, name in enumerate(node.input)
        if i >= schema.raw.min_input and name
    )


def _is_telling(program: Program) -> bool:
    """Whether the answer is settled, and its bounds are far below its size."""
    case = build_case("", "", program)
    if case.unspecified or case.answers[0].probed().unspecified:
        return False
    for expected in tensors(case.answers[0].outputs):
        if expected.error is not None and expected.error.any():
            size = np.abs(expected.value.astype(np.float64))
            is_sharp = is_float(expected.value.dtype) and (expected.error < size / 16).any()
            if not is_sharp:
                return False
    return not any(expected.accepts for expected in tensors(case.answers[0].outputs))


def _crossings(schema: Schema) -> Iterator[tuple[str, str]]:
    refs = [ref for ref in operator_refs(schema.name, "full") if ref.schema is schema]
    usual = [ref for ref in refs if ref.type == refs[0].type and not _is_costly(ref)]
    sketches = ((ref, stock.sketch_of(ref.program())) for ref in usual)
    calls = [(ref, call) for ref, call in sketches if call and len(call.nodes) == 1]
    for _, own in groupby(calls, lambda each: each[0].scenario.name):
        yield from _crossings_of_a_scenario(list(own))
    yield from _with_blank_inputs(schema, calls)


def _with_blank_inputs(schema: Schema, calls: list[tuple[GeneratedRef, Sketch]]) -> Iterator[tuple[str, str]]:
    """For each number of optional inputs that a call leaves off, one that writes them as empty names."""
    seen: set[int] = set()
    for ref, call in calls if schema.raw.max_input == len(schema.inputs) else ():
        count = len(call.nodes[0].input)
        with suppress(*INVALID):
            if count not in (*seen, len(schema.inputs)) and _is_telling(varied(ref.program(), _BLANK)):
                seen.add(count)
                yield ref.id, _BLANK


def _crossings_of_a_scenario(calls: list[tuple[GeneratedRef, Sketch]]) -> Iterator[tuple[str, str]]:
    """The plainest calls come first, so that a pair is seldom hidden behind a third condition."""
    seen = {pair for _, call in calls for pair in _pairs(call)}
    for ref, call in sorted(calls, key=lambda each: len(_conditions(each[1]))):
        for change in _changes(call):
            with suppress(*INVALID):
                crossed = changed(call, change)
                if (pairs := _pairs(crossed)) - seen and not crossed.answer.unspecified:
                    require_valid(crossed)
                    if _is_telling(varied(ref.program(), change)):
                        seen |= pairs
                        yield ref.id, change


def _is_costly(ref: GeneratedRef) -> bool:
    return Tag.COSTLY in tags_of(ref.id.partition("/")[0], ref.schema.name, ref.scenario.name)


def _respellings(refs: list[GraphRef]) -> Iterator[tuple[str, str]]:
    forms = [
        ref for ref in refs if ref.level < FULL and (ref.opset, ref.type) == (refs[0].opset, refs[0].type)
    ]
    newest = [ref for ref in refs if ref.opset == max(each.opset for each in refs) != refs[0].opset][:2]
    for place, ref in enumerate([*forms[:: len(forms) // _MOST_FORMS + 1], *newest]):
        program = ref.program()
        sketch = stock.sketch_of(program) if len(program.feeds) == 1 else None
        for name in (_IN_PLAIN_SIGHT if place else RESPELLINGS) if sketch else ():
            with suppress(*INVALID):
                assert sketch is not None
                respelled = varied(program, name)
                if respelled.model != program_of(sketch).model and _is_telling(respelled):
                    yield ref.id, name


def main(file: Path) -> None:
    families()
    found = [pair for refs in stock.pattern_scenarios() for pair in _respellings(refs)]
    for name in history():
        versions = dict.fromkeys(in_force("", name, opset) for opset in _OPSETS)
        versions = versions if any(versions) else {in_force("", name, REVIEWED[""]): None}
        found += [
            pair for schema in versions if schema and not schema.deprecated for pair in _crossings(schema)
        ]
    changes = defaultdict(list)
    for original, change in found:
        changes[original].append(change)
    file.write_text(
        "".join(f"{original} {' '.join(changes[original])}\n" for original in sorted(changes)), "utf-8"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
