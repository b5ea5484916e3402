"""An operator's scenarios, crossed with the versions and types that its schemas have.

`full` runs every point of a scenario in every version and type that it applies to. `core` runs each cell once,
each value of each parameter once at the anchor opset, and each value of each attribute once in the newest
version. `smoke` runs the first point of the first two scenarios in those two versions.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from onnx import ModelProto

from onnx_conformance.cases.calls import Call
from onnx_conformance.cases.case import PROFILES, Case, Family
from onnx_conformance.cases.draw import Draw
from onnx_conformance.cases.grids import Grid, Point, grid, usual_first
from onnx_conformance.cases.models import bindings, program_of
from onnx_conformance.cases.programs import Program, build_case
from onnx_conformance.cases.suites import Tag, origin, tags_of, versions_of
from onnx_conformance.spec.schemas import Cell, Schema
from onnx_conformance.spec.types import DTYPES, element_of

FLOATS = frozenset(name for name in DTYPES if "float" in name)
INTEGERS = frozenset(name for name in DTYPES if "int" in name)
SIGNED = FLOATS | {name for name in INTEGERS if name.startswith("int")}
LEAD = frozenset({"the first"})
"""Only the most usual type, for a scenario in which the type cannot matter."""
WIDTHS = LEAD | {"float32", "float16", "int64", "uint8", "string", "int4"}
"""One type for each way of storing an element, for a scenario that only moves elements."""

ANCHOR_OPSET = 13
"""Besides the newest version, the smaller profiles try the one that most deployed models and backends use."""

SMOKE, CORE, FULL = range(len(PROFILES))
_F = TypeVar("_F", bound=Callable[..., Call])

DECLARED: list[Family] = []


@dataclass(frozen=True)
class Scenario:
    name: str
    function: Callable[..., Call]
    requirement: str
    grid: Grid
    since: int
    until: int
    types: Collection[str] | None
    vary: str | None
    is_ordinary: bool

    def types_in(self, schema: Schema, vary: str | None) -> list[str]:
        formals = [type_str for _, type_str in (*schema.inputs, *schema.outputs)]
        wanted = (self.vary or vary or "").split()
        parameter = next((p for p in (*wanted, *formals) if p in schema.types), formals[0])
        allowed = usual_first(schema.allowed(parameter))
        if self.types is None:
            return allowed
        return [n for i, n in enumerate(allowed) if n in self.types or (i == 0 and set(self.types) >= LEAD)]


@dataclass(frozen=True, slots=True)
class GeneratedRef:
    id: str
    scenario: Scenario
    schema: Schema
    type: str
    point: Point
    level: int

    def call(self) -> Call:
        return self.scenario.function(Draw.seeded(self.id, self.schema, self.type), **self.point.arguments)

    def program(self) -> Program:
        return program_of(self.schema, self.call())

    def outline(self) -> ModelProto:
        return self.program().model

    def build(self) -> Case:
        case = build_case(self.id, self.scenario.requirement, self.program())
        types = bindings(self.schema, case.model, self.type)
        return replace(
            case, types=types, beyond_core=self.level == FULL, is_measured=self.scenario.is_ordinary
        )


class Op:
    """The cases of one operator in one suite.

    `vary` names the type parameter that the ids run over, by default that of the first input. Where the
    versions call it differently, give each name, with spaces between.
    """

    def __init__(self, operator: str, *, vary: str | None = None, suite: str | None = None) -> None:
        self.operator = operator
        self.suite, self.source = origin(suite)
        self.vary = vary
        self.scenarios: list[Scenario] = []
        self.gaps: list[tuple[Callable[[Cell], bool], str]] = []
        DECLARED.append(self)

    def cases(
        self,
        points: Grid | None = None,
        *,
        since: int = 1,
        until: int = 10_000,
        types: Collection[str] | None = None,
        vary: str | None = None,
        name: str | None = None,
    ) -> Callable[[_F], _F]:
        """Declare a scenario for the versions from `since` to `until`, in all types or those given.

        The function's name goes into the ids, and its docstring is the requirement that a failure shows.
        An operator's first scenario should be its most ordinary use.
        """

        def register(function: _F) -> _F:
            parts = (function, requirement_of(function), points or grid(), since, until, types, vary)
            is_ordinary = Tag.SCORE in tags_of(self.suite) and not self.scenarios
            self.scenarios.append(Scenario(name or function.__name__, *parts, is_ordinary))
            return function

        return register

    def cannot_reach(self, cells: Callable[[Cell], bool], reason: str) -> None:
        """Say why the cells that pass a test have no case, for `coverage` to print."""
        self.gaps.append((cells, reason))

    def refs(self, profile: str) -> Iterator[GeneratedRef]:
        level = PROFILES.index(profile)
        versions = [schema for schema in versions_of(self.suite, self.operator) if schema.reviewed]
        for schema in versions:
            refs = self._refs_of(schema, versions)
            yield from (ref for ref in refs if ref.level <= level)

    def _refs_of(self, schema: Schema, versions: Sequence[Schema]) -> Iterator[GeneratedRef]:
        cells: set[Any] = set()
        has_all_cells = Tag.CELLS in tags_of(self.suite)
        smoke_left = 2 if has_all_cells and schema in _anchors(versions) else 0
        for scenario in self.scenarios:
            applicable = [s for s in versions if scenario.since <= s.version <= scenario.until]
            if schema not in applicable:
                continue
            points = list(scenario.grid.points(schema))
            unseen = _core_values(points, schema, _anchors(applicable))
            is_first = True
            for type_name in scenario.types_in(schema, self.vary):
                prefix = f"{self.suite}/{self.operator}/v{schema.version}/{type_name}/{scenario.name}"
                own = {"version": schema.version, "dtype": element_of(type_name)}
                kept = [point for point in points if scenario.grid.keeps(point, **own)]
                chosen = covering(kept, unseen)
                for index, point in enumerate(kept):
                    touched = {(scenario.vary, type_name), *point.types} if has_all_cells else set()
                    level = CORE if index in chosen or not touched <= cells else FULL
                    if is_first and smoke_left:
                        level, smoke_left = SMOKE, smoke_left - 1
                    is_first = False
                    cells |= touched
                    case_id = "/".join((prefix, *point.segments))
                    yield GeneratedRef(case_id, scenario, schema, type_name, point, level)


def requirement_of(scenario: Callable[..., Any]) -> str:
    """The first paragraph of its docstring."""
    assert scenario.__doc__, f"{scenario.__name__} states no requirement"
    return " ".join(scenario.__doc__.split("\n\n")[0].split())


def operator_refs(operator: str, profile: str) -> list[GeneratedRef]:
    """An operator's own cases, for the suites that derive theirs from them."""
    own = (op for op in DECLARED if isinstance(op, Op) and op.operator == operator)
    return [ref for op in own if Tag.SCORE in tags_of(op.suite) for ref in op.refs(profile)]


def _anchors(versions: Sequence[Schema]) -> list[Schema]:
    """The version nearest to the anchor opset, and then the newest."""
    current = [s for s in versions if not s.deprecated] or versions
    deployed = [s for s in current if s.version <= ANCHOR_OPSET] or current[:1]
    return [deployed[-1], current[-1], versions[-1]]


def _core_values(points: Sequence[Point], schema: Schema, anchors: Sequence[Schema]) -> set[str]:
    """The segments that `core` must have for one version of a scenario. The empty one stands for any point."""
    if schema not in anchors:
        return set()
    segments = {segment for point in points for segment in point.segments}
    return {"", *(s for s in segments if schema is anchors[0] or s.partition(":")[0] in schema.attributes)}


def covering(points: Sequence[Point], unseen: set[str]) -> set[int]:
    """Few points that between them have each value in `unseen`, from which those values are removed."""
    chosen: set[int] = set()
    while points and unseen:
        gains = [len(unseen.intersection(("", *point.segments))) for point in points]
        if not max(gains):
            break
        best = gains.index(max(gains))
        chosen.add(best)
        unseen.difference_update(("", *points[best].segments))
    return chosen
