"""Scenarios of whole graphs, crossed with the opsets and types that each one lists.

`core` runs each value of each parameter once in a scenario's first opset and type, and each other opset and
type once. `smoke` runs the first case of the scenarios that ask for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.random import Generator
from onnx import ModelProto

from onnx_conformance.cases.case import PROFILES, Case
from onnx_conformance.cases.declarations import CORE, DECLARED, FULL, SMOKE, covering, requirement_of
from onnx_conformance.cases.draw import Draw
from onnx_conformance.cases.grids import Grid, grid
from onnx_conformance.cases.programs import Program, build_case
from onnx_conformance.cases.suites import origin
from onnx_conformance.spec.schemas import Schema, in_force
from onnx_conformance.spec.types import element_of

_F = TypeVar("_F", bound=Callable[..., Program])


@dataclass(frozen=True)
class GraphScenario:
    name: str
    function: Callable[..., Program]
    requirement: str
    grid: Grid
    opsets: Sequence[int]
    types: Sequence[str]
    level: int
    """That of its first case."""


@dataclass(frozen=True, slots=True)
class GraphRef:
    id: str
    scenario: GraphScenario
    schema: Schema
    opset: int
    type: str
    arguments: dict[str, Any]
    level: int

    def program(self, rng: Generator | None = None) -> Program:
        """`rng` gives it other data than its id does."""
        draw = Draw.seeded(self.id, self.schema, self.type, self.opset)
        draw.rng = rng or draw.rng
        return self.scenario.function(draw, **self.arguments)

    def outline(self) -> ModelProto:
        program = self.program()
        return build_case(self.id, "", program).model if program.edit else program.model

    def build(self) -> Case:
        return build_case(self.id, self.scenario.requirement, self.program())


class Topic:
    """Graphs about one subject: the operator at their heart, or else a capitalised word such as `Functions`.

    The version in their ids is the model's opset. `declare` adds scenarios when the topic is first listed,
    for those that take time to work out and that a query about another operator should not pay for.
    """

    def __init__(
        self, subject: str, *, suite: str | None = None, declare: Callable[[Topic], None] | None = None
    ) -> None:
        assert subject[0].isupper()
        self.operator = subject
        self.suite, self.source = origin(suite)
        self._declare = declare
        self.is_derived = declare is not None
        self.scenarios: list[GraphScenario] = []
        DECLARED.append(self)

    def cases(
        self,
        points: Grid | None = None,
        *,
        opsets: Sequence[int] = (13,),
        types: Sequence[str] = ("float32",),
        name: str | None = None,
        profile: str = "core",
    ) -> Callable[[_F], _F]:
        """Declare a scenario. `profile` is the smallest that has any of its cases."""

        def register(function: _F) -> _F:
            parts = (
                function,
                requirement_of(function),
                points or grid(),
                opsets,
                types,
                PROFILES.index(profile),
            )
            self.scenarios.append(GraphScenario(name or function.__name__, *parts))
            return function

        return register

    def refs(self, profile: str) -> Iterator[GraphRef]:
        declare, self._declare = self._declare, None
        if declare:
            declare(self)
        level = PROFILES.index(profile)
        refs = (
            ref for scenario in self.scenarios if scenario.level <= level for ref in self.refs_of(scenario)
        )
        return (ref for ref in refs if ref.level <= level)

    def refs_of(self, scenario: GraphScenario) -> Iterator[GraphRef]:
        seen: set[int | str] = set()
        unseen: set[str] | None = None
        for opset in scenario.opsets:
            schema = in_force("", self.operator, opset) or in_force("", "Identity", opset)
            assert schema is not None
            points = list(scenario.grid.points(schema))
            unseen = {segment for point in points for segment in point.segments} if unseen is None else unseen
            for type_name in scenario.types:
                prefix = f"{self.suite}/{self.operator}/v{opset}/{type_name}/{scenario.name}"
                kept = [
                    p for p in points if scenario.grid.keeps(p, version=opset, dtype=element_of(type_name))
                ]
                chosen = covering(kept, unseen)
                for index, point in enumerate(kept):
                    level = (
                        SMOKE
                        if not seen
                        else CORE
                        if index in chosen or not {opset, type_name} <= seen
                        else FULL
                    )
                    seen |= {opset, type_name}
                    case_id = "/".join((prefix, *point.segments))
                    yield GraphRef(
                        case_id,
                        scenario,
                        schema,
                        opset,
                        type_name,
                        point.arguments,
                        max(level, scenario.level),
                    )
