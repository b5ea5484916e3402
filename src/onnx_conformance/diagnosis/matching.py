"""What one runner's results say of one node of a model.

Three questions are asked in turn. Does any case pass in the node's version and types? Does any pass with each of the
node's traits? Does any fail for a combination of things that the node has too?
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from onnx_conformance.diagnosis.evidence import Evidence, Result
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.schemas import versions_named
from onnx_conformance.spec.uses import Use

_CITED = 3
_USUAL_TYPES = ("float32", "int64", "int32", "float16", "float64", "uint8")
_PLAIN = ("=default", "=absent", "=given", "=one", "kernel_shape=other", "axis=other", "axes=other")
_ANY_TYPE = ""
"""In place of a binding such as `T=float32`, for a version as a whole."""


@dataclass(frozen=True)
class Reason:
    verdict: str
    words: str
    evidence: Sequence[Result] = ()
    way_out: str = ""
    nodes: list[str] = field(default_factory=list)


def _reason_from(failures: Sequence[Result], subject: str, way_out: str = "") -> Reason:
    """A failure to answer means no. A wrong answer still means that the model runs."""
    wrong = [result for result in failures if result.is_wrong_answer]
    if wrong:
        return Reason("risky", f"{subject} gives {wrong[0].status} answers", wrong[:_CITED], way_out)
    verb = "is refused" if failures[0].status == Status.UNSUPPORTED else "fails"
    return Reason("no", f"{subject} {verb}", failures[:_CITED], way_out)


class Operator:
    """One runner's results on one operator."""

    def __init__(self, evidence: Evidence, name: str) -> None:
        self.name = name
        self.passing = list(evidence.passing[name])
        self.failing = evidence.failing[name]
        self.passing_types = {
            (use.version, binding) for use in self.passing for binding in (_ANY_TYPE, *use.types)
        }
        self.passing_traits = {trait for use in self.passing for trait in use.traits}
        self.failing_traits = {trait for result in self.failing for trait in result.use.traits}
        wrong = [result for result in self.failing if result.is_wrong_answer]
        self.answered_traits = self.passing_traits | {
            trait for result in wrong for trait in result.use.traits
        }
        """Those with which the runner gives an answer, right or not."""

    def reasons(self, node: Use) -> Iterator[Reason]:
        node = self._as_tested(node)
        failures = [
            result for result in self.failing if not self._fails_for_a_trait_of_its_own(result.use, node)
        ]
        if unproven := self._types_without_a_pass(node):
            yield self._of_a_type(node, unproven[0], failures)
            return

        failures = [result for result in failures if not self._types_without_a_pass(result.use)]
        for trait in sorted(node.traits - self.passing_traits):
            if reason := self._of_a_trait(node, trait, failures):
                yield reason
                return
            if _is_setting(trait) and trait not in self.answered_traits:
                yield Reason("unknown", f"{_title(node)} with {trait} was not tested")
        yield from self._of_combinations(node, failures)

    def _as_tested(self, node: Use) -> Use:
        """Where no case derives an input from constants, those that feed it are the nearest evidence."""
        untried = node.traits - self.passing_traits - self.failing_traits
        derived = {trait for trait in untried if trait.endswith(":derived")}
        fed = {trait.replace(":derived", ":computed") for trait in derived}
        return node._replace(traits=(node.traits - derived) | fed)

    def _fails_for_a_trait_of_its_own(self, case: Use, node: Use) -> bool:
        """Whether the case has something that never works and that the node lacks."""
        ever_answers = bool(self.answered_traits)
        return ever_answers and bool(case.traits - self.answered_traits - node.traits)

    def _fails_for_a_type_of_its_own(self, case: Use, node: Use) -> bool:
        unproven = set(self._types_without_a_pass(case))
        return _ANY_TYPE not in unproven and bool(unproven - node.types)

    def _types_without_a_pass(self, use: Use) -> list[str]:
        bindings = (_ANY_TYPE, *sorted(use.types))
        return [binding for binding in bindings if (use.version, binding) not in self.passing_types]

    def _of_a_type(self, node: Use, binding: str, failures: Sequence[Result]) -> Reason:
        type_name = binding.partition("=")[2]
        subject = _title(node) if binding == _ANY_TYPE else f"{_title(node)} in {type_name} ({binding})"
        in_that_type = [
            result
            for result in failures
            if result.use.version == node.version
            and binding in (_ANY_TYPE, *result.use.types)
            and not self._fails_for_a_type_of_its_own(result.use, node)
        ]
        if not in_that_type:
            return Reason("unknown", f"{subject} was not tested")

        def distance(result: Result) -> tuple[int, int]:
            return len(result.use.types - node.types), len(result.use.traits - node.traits)

        in_that_type.sort(key=distance)
        nearest = in_that_type[0]
        like_the_nearest = [
            result
            for result in in_that_type
            if result.use.types == nearest.use.types and result.is_wrong_answer == nearest.is_wrong_answer
        ]
        return _reason_from(like_the_nearest, subject, self._way_out(node, binding))

    def _way_out(self, node: Use, binding: str) -> str:
        """Another type, or another opset, in which the node passes."""
        ways = []
        parameter = binding.partition("=")[0]
        types = [name for name in _USUAL_TYPES if (node.version, f"{parameter}={name}") in self.passing_types]
        if types:
            ways.append(f"in {types[0]}")
        versions = [
            schema.version
            for schema in versions_named(self.name)
            if not self._types_without_a_pass(node._replace(version=schema.version))
        ]
        if versions:
            nearest = min(versions, key=lambda version: abs(version - node.version))
            ways.append(f"at opset {nearest}")
        return f"works {', or '.join(ways)}" if ways else ""

    def _of_a_trait(self, node: Use, trait: str, failures: Sequence[Result]) -> Reason | None:
        having = [result for result in failures if trait in result.use.traits]
        if (
            len(having) <= 2
        ):  # So few may have failed for their other settings, unless the node has those too.
            having = [result for result in having if _settings(result.use) <= node.traits]
        if not having:
            return None
        as_constant = re.sub(":(computed|derived)$", ":constant", trait)
        way_out = f"works with {as_constant}" if as_constant in self.passing_traits else ""
        return _reason_from(having, f"{_title(node)} with {trait}", way_out)

    def _of_combinations(self, node: Use, failures: Sequence[Result]) -> Iterator[Reason]:
        passes = {_features(use) for use in self.passing if use.version == node.version}
        groups: dict[tuple[frozenset[str], bool], list[Result]] = defaultdict(list)
        for result in failures:
            cause = _shared_cause(result, node, passes)
            if cause is not None:
                groups[cause, result.is_wrong_answer].append(result)
        for (cause, _), results in groups.items():
            when = f"with {', '.join(sorted(cause))}" if cause else f"on some data ({results[0].id.scenario})"
            yield _reason_from(results, f"{_title(node)} {when}")


def _shared_cause(failure: Result, node: Use, passes: set[frozenset[str]]) -> frozenset[str] | None:
    """What sets a failing case apart from the nearest pass, if the node has all of that too.

    It is empty where only the case's data does.
    """
    case = failure.use
    is_comparable = (
        case.version == node.version and case.types <= node.types and _unusual(case) <= node.traits
    )
    if not is_comparable or failure.status == Status.IMPRECISE:
        return None
    of_node, of_case = _features(node), _features(case)
    differences = [of_case - passing for passing in passes]
    # Of two that are as small, one that the node lacks clears it.
    cause = min(
        differences, key=lambda difference: (len(difference), difference <= of_node, sorted(difference))
    )
    if not cause <= of_node:
        return None
    if failure.is_wrong_answer:
        return cause

    # Saying that a model will not run takes more.
    is_as_near_as_any_pass = len(of_node - of_case) <= min(len(of_node - passing) for passing in passes)
    never_passes = not any(cause <= passing for passing in passes)
    return cause if is_as_near_as_any_pass and never_passes else None


def _title(node: Use) -> str:
    return f"{node.operator}-{node.version}"


def _features(use: Use) -> frozenset[str]:
    return use.traits | use.types


def _is_setting(trait: str) -> bool:
    """An attribute or an optional part, and not something that is known of an input."""
    return "=" in trait


def _settings(use: Use) -> set[str]:
    return set(filter(_is_setting, use.traits))


def _unusual(use: Use) -> set[str]:
    """What a case goes out of its way to use."""
    settings = {trait for trait in _settings(use) if not trait.endswith(_PLAIN)}
    return settings | (use.traits & {"shapes:empty"})
