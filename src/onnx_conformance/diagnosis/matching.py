"""What the results say of one node, and of a few neighbouring nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from onnx_conformance.diagnosis.evidence import WRONG_ANSWERS, Evidence, Result
from onnx_conformance.results.rows import Status
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.uses import Use

_CITED = 3
_MOST_MATCHES = 2000
_USUAL_TYPES = ("float32", "int64", "int32", "float16", "float64", "uint8")
_SENTINEL = "Neg"
"""The graph suites put it around a pattern, so that the pattern is not at the graph's edge."""


@dataclass(frozen=True)
class Reason:
    verdict: str
    words: str
    evidence: Sequence[Result] = ()
    way_out: str = ""
    nodes: list[str] = field(default_factory=list)


def _held(results: Sequence[Result], subject: str, way_out: str = "") -> Reason:
    """A failure to answer means no. A wrong answer still means that the model runs."""
    wrong = [result for result in results if result.status in WRONG_ANSWERS]
    if wrong:
        return Reason("risky", f"{subject} gives {wrong[0].status} answers", wrong[:_CITED], way_out)
    verb = "is refused" if results[0].status == Status.UNSUPPORTED else "fails"
    return Reason("no", f"{subject} {verb}", results[:_CITED], way_out)


def _listed(traits: Iterable[str]) -> str:
    return ", ".join(sorted(traits))


class Operator:
    """One runner's results on one operator."""

    def __init__(self, evidence: Evidence, name: str) -> None:
        self.name, self.passing, self.failing = name, list(evidence.passing[name]), evidence.failing[name]
        self.good_traits = frozenset().union(*(use.traits for use in self.passing))
        self.good_cells = {(use.version, cell) for use in self.passing for cell in ("", *use.types)}

    def reasons(self, use: Use) -> Iterator[Reason]:
        title = f"{self.name}-{use.version}"
        # A case that fails with something which never works, and which this node lacks, says nothing about it.
        relevant = [
            r for r in self.failing if not self.passing or r.uses[0].traits - self.good_traits <= use.traits
        ]
        for cell in ("", *sorted(use.types)):
            if (use.version, cell) not in self.good_cells:
                subject = f"{title} in {cell.partition('=')[2]} ({cell})" if cell else title
                own = [
                    r for r in relevant if r.uses[0].version == use.version and cell in ("", *r.uses[0].types)
                ]
                # Of those, the ones in the node's own types, which cannot have failed for another type.
                own = [
                    r for r in own if r.uses[0].types <= use.types or not self._lacks_other(r.uses[0], use)
                ]
                own.sort(
                    key=lambda r: len(r.uses[0].types - use.types) * 99 + len(r.uses[0].traits - use.traits)
                )
                own = [r for r in own if r.uses[0].types == own[0].uses[0].types and _same_kind(r, own[0])]
                way_out = self._way_out(use, cell)
                yield _held(own, subject, way_out) if own else Reason("unknown", f"{subject} was not tested")
                return

        working = [r for r in relevant if self._works(r.uses[0])]
        for trait in sorted(use.traits - self.good_traits):
            if own := [r for r in working if trait in r.uses[0].traits]:
                other = trait.replace(":computed", ":constant")
                way_out = f"works with {other}" if other in self.good_traits else ""
                yield _held(own, f"{title} with {trait}", way_out)
                return
            if "=" in trait:
                yield Reason("unknown", f"{title} with {trait} was not tested")
        yield from self._combinations(use, [r for r in working if r.uses[0].version == use.version], title)

    def _works(self, use: Use) -> bool:
        return all((use.version, cell) in self.good_cells for cell in ("", *use.types))

    def _lacks_other(self, case: Use, node: Use) -> bool:
        is_there = (case.version, "") in self.good_cells
        return is_there and any(
            (case.version, cell) not in self.good_cells for cell in case.types - node.types
        )

    def _combinations(self, use: Use, failing: Sequence[Result], title: str) -> Iterator[Reason]:
        """A failure concerns the node if the node has all that sets the case apart from the nearest that passes."""
        own = use.traits | use.types
        passing = {other.traits | other.types for other in self.passing if other.version == use.version}
        nearest_pass = min(len(own - other) for other in passing)
        found: dict[tuple[frozenset[str], bool], list[Result]] = defaultdict(list)
        for result in failing:
            case, is_wrong = result.uses[0].traits | result.uses[0].types, result.status in WRONG_ANSWERS
            if not result.uses[0].types <= use.types or result.status == Status.IMPRECISE:
                continue
            if is_wrong or len(own - case) <= nearest_pass:
                apart = min((case - other for other in passing), key=lambda part: (len(part), part <= own))
                if apart <= own and (is_wrong or (apart and not any(apart <= other for other in passing))):
                    found[apart, is_wrong].append(result)
        for (apart, _), results in found.items():
            scenario = results[0].case.split("/")[4]
            yield _held(
                results, f"{title} with {_listed(apart)}" if apart else f"{title} on some data ({scenario})"
            )

    def _way_out(self, use: Use, cell: str) -> str:
        parameter = cell.partition("=")[0]
        types = [name for name in _USUAL_TYPES if (use.version, f"{parameter}={name}") in self.good_cells]
        versions = [s.version for s in history()[self.name] if self._works(use._replace(version=s.version))]
        ways = [f"in {types[0]}"] if cell and types else []
        ways += (
            [f"at opset {min(versions, key=lambda version: abs(version - use.version))}"] if versions else []
        )
        return f"works {', or '.join(ways)}" if ways else ""


def _same_kind(one: Result, other: Result) -> bool:
    return (one.status in WRONG_ANSWERS) == (other.status in WRONG_ANSWERS)


class Patterns:
    """Finds the graphs of failing cases in a model."""

    def __init__(self, uses: Sequence[Use]) -> None:
        self.uses = uses
        self._matches: dict[tuple[Use, ...], list[dict[int, int]]] = {}

    @cached_property
    def _places(self) -> dict[tuple[str, frozenset[str]], list[int]]:
        places = defaultdict(list)
        for place, use in enumerate(self.uses):
            places[use.operator, use.types].append(place)
        return places

    def reasons(self, evidence: Evidence) -> Iterator[tuple[Reason, list[int]]]:
        """With the places of the nodes that match. A scenario gives one reason at most."""
        for (subject, scenario), results in evidence.graphs.items():
            failing = [
                r for r in results if r.status not in (Status.PASS, Status.IMPRECISE) and len(r.uses) > 1
            ]
            for result in failing:
                if (matches := self._find(result.uses)) and (
                    match := self._telling(result, matches, results, evidence)
                ):
                    names = " → ".join(dict.fromkeys(result.uses[i].operator for i in sorted(match)))
                    fault = "gives wrong answers" if result.status == Status.WRONG else "can fail"
                    words = f"{names} {fault} when the nodes are together ({subject}/{scenario})"
                    yield Reason("risky", words, [result]), sorted(match.values())
                    break

    def _telling(
        self,
        result: Result,
        matches: Sequence[dict[int, int]],
        siblings: Sequence[Result],
        evidence: Evidence,
    ) -> dict[int, int] | None:
        """A match that has what sets the case apart from the nearest sibling that passes."""
        # A graph that fails because one of its nodes does is that node's matter.
        if result.status != Status.WRONG and not all(evidence.passing[use.operator] for use in result.uses):
            return None
        case = _features(result.uses, range(len(result.uses)))
        passing = {_features(r.uses, range(len(r.uses))) for r in siblings if r.status == Status.PASS}
        apart = min((case - other for other in passing), key=len, default=None)
        if result.status != Status.WRONG and not apart:
            return None
        return next((m for m in matches if (apart or frozenset()) <= _features(self.uses, m.values())), None)

    def _find(self, graph: tuple[Use, ...]) -> list[dict[int, int]]:
        """Places in the model for the case's nodes, with the same operators, types and edges."""
        shape = tuple(use._replace(traits=frozenset(), version=0) for use in graph)
        if shape not in self._matches:
            kept = [i for i, use in enumerate(graph) if use.operator not in (_SENTINEL, "Constant")]
            is_pattern = any(source in kept for i in kept for source in graph[i].sources)
            is_possible = is_pattern and all(
                (graph[i].operator, graph[i].types) in self._places for i in kept
            )
            self._matches[shape] = self._extended(graph, kept[::-1]) if is_possible else []
        return self._matches[shape]

    def _extended(self, graph: Sequence[Use], order: Sequence[int]) -> list[dict[int, int]]:
        matches: list[dict[int, int]] = [{}]
        for index in order:
            kind, grown = (graph[index].operator, graph[index].types), []
            for match in matches:
                readers = [
                    self.uses[place].sources for i, place in match.items() if index in graph[i].sources
                ]
                for place in readers[0] if readers else self._places[kind]:
                    is_alike = (self.uses[place].operator, self.uses[place].types) == kind
                    if (
                        is_alike
                        and place not in match.values()
                        and all(place in sources for sources in readers)
                    ):
                        grown.append(match | {index: place})
            matches = grown[:_MOST_MATCHES]
        return matches


def _features(uses: Sequence[Use], places: Iterable[int]) -> frozenset[str]:
    kept = [uses[place] for place in places if uses[place].operator not in (_SENTINEL, "Constant")]
    return frozenset(
        f"{use.operator} {part}" for use in kept for part in (use.version, *use.types, *use.traits)
    )
