"""Cases that are other cases with one change: an operator's call with a second condition, or a pattern respelled.

Which changes are valid and add something is known only by trying, so a suite lists them in a file that
`search.feeding` writes. A line has the id of the original, and then the names of its changes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from onnx import AttributeProto, ModelProto

from onnx_conformance.cases import edits
from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import find
from onnx_conformance.cases.declarations import DECLARED, FULL, GeneratedRef
from onnx_conformance.cases.programs import Program, build_case
from onnx_conformance.cases.respellings import RESPELLINGS
from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.cases.suites import origin
from onnx_conformance.cases.topics import GraphRef
from onnx_conformance.cases.writing import program_of

CROSSED, RESPELLED = "crossed", "respelled"
_REQUIREMENTS = {
    CROSSED: "Two ordinary conditions of an operator mean together what each means alone.",
    RESPELLED: "A graph means the same however it is spelled.",
}


def changed(sketch: Sketch, change: str) -> Sketch:
    """A respelling, or one such as `lengths-3-to-1`, `X-axis0-to-1`, `without-B` and `mode-is-edge`."""
    if change in RESPELLINGS:
        return RESPELLINGS[change](sketch, np.random.default_rng(0), 1.0)
    node = sketch.nodes[0]
    match change.split("-"):
        case ["lengths", old, "to", new]:
            return edits.resized(sketch, int(old), int(new))
        case [name, axis, "to", new]:
            x, place = sketch.given[name], int(axis.removeprefix("axis"))
            return edits.with_given(sketch, {name: x.take(range(int(new)), place)})
        case ["without", name]:
            return edits.with_parameter(sketch, node, name, None).pruned()
        case [name, "is", value]:
            is_a_number = sketch.schema(node).attribute_types[name] == AttributeProto.INT
            return edits.with_parameter(sketch, node, name, int(value) if is_a_number else value)
    raise ValueError(f"there is no change called {change!r}")


def varied(original: Program, change: str) -> Program:
    sketch = Sketch.of(original.model, original.feeds[0])
    assert sketch is not None
    program = program_of(changed(sketch, change))
    return replace(program, fused=original.fused, open_shapes=program.open_shapes or original.open_shapes)


@dataclass(frozen=True, slots=True)
class VariedRef:
    id: str
    original: str
    change: str
    type: str
    level: int = FULL

    @classmethod
    def of(cls, suite: str, original: str, change: str) -> VariedRef:
        _, subject, version, type_name, scenario, *parameters = original.split("/")
        kind, word = (RESPELLED, "as") if change in RESPELLINGS else (CROSSED, "with")
        segments = [
            suite,
            subject,
            version,
            type_name,
            kind,
            f"of:{scenario}",
            *parameters,
            f"{word}:{change}",
        ]
        return cls("/".join(segments), original, change, type_name)

    def _original(self) -> GeneratedRef | GraphRef:
        ref = find(self.original)
        assert isinstance(ref, GeneratedRef | GraphRef)
        return ref

    def program(self) -> Program:
        return varied(self._original().program(), self.change)

    def outline(self) -> ModelProto:
        return self.program().model

    def build(self) -> Case:
        requirement = _REQUIREMENTS[RESPELLED if self.change in RESPELLINGS else CROSSED]
        return build_case(self.id, requirement, self.program())


@dataclass(eq=False)
class Variations:
    suite: str
    operator: str
    source: Path
    lines: list[str]

    def refs(self, profile: str) -> Iterator[VariedRef]:
        for original, *changes in map(str.split, self.lines if profile == "full" else ()):
            yield from (VariedRef.of(self.suite, original, change) for change in changes)


def declare_variations(file: Path) -> None:
    (suite, source), by_subject = origin(), defaultdict(list)
    for line in file.read_text("utf-8").splitlines():
        by_subject[line.split("/", 2)[1]].append(line)
    DECLARED.extend(Variations(suite, subject, source, lines) for subject, lines in by_subject.items())
