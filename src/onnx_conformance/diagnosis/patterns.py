"""Finding, among a model's nodes, the small graphs on which a runner fails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from onnx_conformance.diagnosis.evidence import Evidence, Result
from onnx_conformance.diagnosis.matching import Reason
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.uses import Use

_MOST_MATCHES = 2000
_ESSENTIAL = (":constant", ":one", ":zero", ":single", ":negative", ":empty")
"""The traits that make a pattern what it is, such as a product with a constant one."""
_SENTINEL = "Neg"
"""The graph suites put it around a pattern, to keep that from the graph's edge. It counts only if the id names it."""

Match = dict[int, int]
"""For the place of each node in a case, the place of a node in the model."""


class _Pattern(NamedTuple):
    """What a case's graph is about."""

    outline: tuple[Use, ...]
    """The operators, types and edges of all its nodes."""
    places: tuple[int, ...]
    """Of the nodes that a model must have too."""
    features: frozenset[str]
    """Of those nodes."""


@cache
def _pattern(case: Result) -> _Pattern:
    ignored = {"Constant", _SENTINEL} - _named_in(case.id)
    places = tuple(place for place, use in enumerate(case.uses) if use.operator not in ignored)
    outline = tuple(use._replace(traits=frozenset(), version=0) for use in case.uses)
    return _Pattern(outline, places, _features(case.uses, places))


def _named_in(case: CaseId) -> set[str]:
    """Its subject and the words of its parameters, which has both operators of `pair:Neg-ArgMax`."""
    return {case.subject, *(word for value in case.values.values() for word in value.split("-"))}


def _features(uses: Sequence[Use], places: Iterable[int]) -> frozenset[str]:
    chosen = [uses[place] for place in places]
    return frozenset(
        f"{use.operator} {part}" for use in chosen for part in (use.version, *use.types, *use.traits)
    )


def _kind(use: Use) -> tuple[str, frozenset[str]]:
    return use.operator, use.types


class Patterns:
    """A model's nodes, in which to look for the graphs of failing cases."""

    def __init__(self, uses: Sequence[Use]) -> None:
        self.uses = uses
        self._places_by_kind: dict[tuple[str, frozenset[str]], list[int]] = defaultdict(list)
        for place, use in enumerate(uses):
            self._places_by_kind[_kind(use)].append(place)
        self._matches = cache(self._search)

    def reasons(self, evidence: Evidence) -> Iterator[tuple[Reason, list[int]]]:
        """With the places of the nodes that match. A scenario gives one reason at most."""
        for (subject, scenario), results in evidence.graphs.items():
            for result in results:
                is_failure = result.status not in (Status.PASS, Status.IMPRECISE)
                match = self._telling_match(result, results) if is_failure else None
                if match:
                    operators = dict.fromkeys(result.uses[place].operator for place in sorted(match))
                    fault = "gives wrong answers" if result.status == Status.WRONG else "can fail"
                    words = (
                        f"{' → '.join(operators)} {fault} when the nodes are together ({subject}/{scenario})"
                    )
                    yield Reason("risky", words, [result]), sorted(match.values())
                    break

    def _telling_match(self, failure: Result, scenario: Sequence[Result]) -> Match | None:
        """Nodes that are joined as the case's are, and that have whatever seems to make the case fail."""
        pattern = _pattern(failure)
        matches = self._matches(pattern.outline, pattern.places)
        cause = _likely_cause(failure, scenario) if matches else None
        if cause is None:
            return None
        return next((match for match in matches if cause <= _features(self.uses, match.values())), None)

    def _search(self, outline: tuple[Use, ...], places: tuple[int, ...]) -> list[Match]:
        """From the last node to the first, so that each is looked for only among what its readers read."""
        has_an_edge = any(source in places for place in places for source in outline[place].sources)
        has_every_kind = all(_kind(outline[place]) in self._places_by_kind for place in places)
        if not (has_an_edge and has_every_kind):
            return []
        matches: list[Match] = [{}]
        for place in reversed(places):
            grown = [
                match | {place: found}
                for match in matches
                for found in self._candidates(outline, place, match)
            ]
            matches = grown[:_MOST_MATCHES]
        return matches

    def _candidates(self, outline: Sequence[Use], place: int, match: Match) -> Iterator[int]:
        """The model's nodes that could stand for one more of the case's."""
        kind = _kind(outline[place])
        readers = [self.uses[found] for reader, found in match.items() if place in outline[reader].sources]
        for candidate in readers[0].sources if readers else self._places_by_kind[kind]:
            is_free = candidate not in match.values()
            feeds_every_reader = all(candidate in reader.sources for reader in readers)
            if _kind(self.uses[candidate]) == kind and is_free and feeds_every_reader:
                yield candidate


def _likely_cause(failure: Result, scenario: Sequence[Result]) -> frozenset[str] | None:
    """What sets a failure apart from the nearest pass, and what the failures like it share.

    It is None for a failure to run that nothing sets apart.
    """
    pattern = _pattern(failure)
    passes = [_pattern(result).features for result in scenario if result.status == Status.PASS]
    apart = min((pattern.features - passing for passing in passes), key=len, default=frozenset())
    if failure.status != Status.WRONG and not apart:
        return None
    same_status = [_pattern(result) for result in scenario if result.status == failure.status]
    alike = [other.features for other in same_status if other.outline == pattern.outline]
    shared = pattern.features.intersection(*alike)
    never_varied = shared.intersection(*passes)
    incidental = {feature for feature in never_varied if not feature.endswith(_ESSENTIAL)}
    return apart | (shared - incidental)
