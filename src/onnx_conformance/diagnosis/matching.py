"""What the results say of one node, and of a few neighbouring nodes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from onnx_conformance.diagnosis.evidence import WRONG_ANSWERS, Evidence, Result
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.uses import Use

_CITED = 3
_MOST_MATCHES = 2000
_USUAL_TYPES = ("float32", "int64", "int32", "float16", "float64", "uint8")
_PLAIN = ("=default", "=absent", "=given", "=one", "kernel_shape=other", "axis=other", "axes=other")
_ESSENTIAL = (":constant", ":one", ":zero", ":single", ":negative", ":empty")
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
        wrong = (result.uses[0].traits for result in self.failing if result.status in WRONG_ANSWERS)
        self.taken_traits = self.good_traits.union(*wrong)
        """Those with which it answers at all."""
        self.good_cells = {(use.version, cell) for use in self.passing for cell in ("", *use.types)}

    def reasons(self, use: Use) -> Iterator[Reason]:
        # Where no case derives an input from constants, those that feed it are the nearest evidence.
        untried = {t for t in use.traits if t.endswith(":derived") and t not in self.taken_traits}
        untried -= {trait for result in self.failing for trait in result.uses[0].traits}
        use = use._replace(
            traits=use.traits - untried | {t.replace(":derived", ":computed") for t in untried}
        )
        title = f"{self.name}-{use.version}"
        # A case that fails with something which never works, and which this node lacks, says nothing about it.
        relevant = [
            r
            for r in self.failing
            if not self.taken_traits or r.uses[0].traits - self.taken_traits <= use.traits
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
            having = [r for r in working if trait in r.uses[0].traits]
            # One case that also has other settings than the node's is too little to blame this trait.
            if own := [r for r in having if len(having) > 2 or _settings(r.uses[0]) <= use.traits]:
                other = re.sub(":(computed|derived)$", ":constant", trait)
                way_out = f"works with {other}" if other in self.good_traits else ""
                yield _held(own, f"{title} with {trait}", way_out)
                return
            if "=" in trait and trait not in self.taken_traits:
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
            if not _unusual(result.uses[0]) <= use.traits:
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


def _settings(use: Use) -> set[str]:
    return {trait for trait in use.traits if "=" in trait}


def _unusual(use: Use) -> set[str]:
    """What a case goes out of its way to use."""
    return {trait for trait in _settings(use) if not trait.endswith(_PLAIN)} | use.traits & {"shapes:empty"}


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
                    match := self._telling(result, matches, results)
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
    ) -> dict[int, int] | None:
        """A match that has what the like failures share, and what sets this one apart from the nearest pass."""
        case = _all_features(result.uses)
        passing = {_all_features(r.uses) for r in siblings if r.status == Status.PASS}
        apart = min((case - other for other in passing), key=len, default=frozenset())
        if result.status != Status.WRONG and not apart:
            return None
        alike = [r for r in siblings if r.status == result.status and _shape(r.uses) == _shape(result.uses)]
        shared = case.intersection(*(_all_features(r.uses) for r in alike))
        # What no case of the scenario varies is no cause, unless it is what makes the pattern: a constant or a value.
        incidental = {
            feature for feature in shared.intersection(*passing) if not feature.endswith(_ESSENTIAL)
        }
        needed = apart | (shared - incidental)
        return next((match for match in matches if needed <= _features(self.uses, match.values())), None)

    def _find(self, graph: tuple[Use, ...]) -> list[dict[int, int]]:
        """Places in the model for the case's nodes, with the same operators, types and edges."""
        shape = _shape(graph)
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


@cache
def _all_features(uses: tuple[Use, ...]) -> frozenset[str]:
    return _features(uses, range(len(uses)))


@cache
def _shape(uses: tuple[Use, ...]) -> tuple[Use, ...]:
    return tuple(use._replace(traits=frozenset(), version=0) for use in uses)
