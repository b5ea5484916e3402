"""One case asked in several ways. The twins of a case share its model and data, and differ in the scenario."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from onnx import ModelProto

from onnx_conformance.cases import Topic
from onnx_conformance.cases.case import Case, Ref
from onnx_conformance.cases.declarations import DECLARED, requirement_of
from onnx_conformance.cases.topics import GraphRef
from onnx_conformance.spec.ids import CaseId

Twin = Callable[[Case], Case]
"""Its docstring is the requirement."""


class Twins:
    """The cases of a topic, and after each one its twins."""

    def __init__(self, subject: str) -> None:
        self.operator = subject
        self.topic = Topic(subject)
        self.suite, self.source = self.topic.suite, self.topic.source
        self.twins: dict[Callable[..., object], Mapping[str, Twin]] = {}
        """By the function of the scenario, and then by the name that replaces the scenario's."""
        DECLARED[DECLARED.index(self.topic)] = self

    def refs(self, profile: str) -> Iterator[Ref]:
        for ref in self.topic.refs(profile):
            yield TwinRef(ref.id, ref, None)
            for name, twin in self.twins.get(ref.scenario.function, {}).items():
                parts = CaseId.parse(ref.id)
                yield TwinRef("/".join([parts.through_type, name, *parts.parameters]), ref, twin)


@dataclass(frozen=True, slots=True)
class TwinRef:
    id: str
    original: GraphRef
    twin: Twin | None

    def outline(self) -> ModelProto:
        return self.original.outline()

    def build(self) -> Case:
        case = _built(_ById(self.original))
        if self.twin is None:
            return case
        return self.twin(replace(case, id=self.id, requirement=requirement_of(self.twin)))


@dataclass(frozen=True)
class _ById:
    ref: GraphRef

    def __hash__(self) -> int:
        return hash(self.ref.id)


@lru_cache(maxsize=1)
def _built(key: _ById) -> Case:
    return key.ref.build()
