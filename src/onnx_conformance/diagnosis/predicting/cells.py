"""Whether a runner was tried, and ever answers, in a node's version, types and settings."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from onnx_conformance.cases.suites import Tag
from onnx_conformance.diagnosis.answers import Cited, Reason
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import Flags, members
from onnx_conformance.diagnosis.predicting.plausibility import is_unusual
from onnx_conformance.diagnosis.validity import ahead_of_its_opset
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.facts import facts_of
from onnx_conformance.spec.schemas import in_force, versions_named
from onnx_conformance.spec.uses import Use

_ANY_TYPE = ""
"""In place of a binding such as `T=float32`, for a version as a whole."""
_MOST_COMPARED = 200


def title(use: Use) -> str:
    return f"{use.operator}-{use.version}"


def verb(cited: Sequence[Cited]) -> str:
    return "is refused" if cited[0].status == Status.UNSUPPORTED else "fails"


class Cells:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.examples = evidence, evidence.examples
        claimed = evidence.column.claim.opsets
        self.first_opset = claimed[0] if claimed else 0
        self._gives_none = evidence.where(Outcome.NO_ANSWER)
        # A failure in a graph may be another node's.
        self._tried = evidence.answered | (evidence.is_of_one_node & self._gives_none)

    def objection_to(self, use: Use, opset: int) -> Reason | None:
        if not use.version:
            words = f"{use.operator} is not an operator that the suite knows at this opset"
            return Reason("unknown", ahead_of_its_opset(use.operator, opset) or words)
        if not use.types and next(s for s in versions_named(use.operator) if s.version == use.version).types:
            return Reason("unknown", f"The types of {use.operator} could not be inferred")
        if lacking := self.without_an_answer(use):
            return self._of_a_type(use, lacking[0])
        table = self.examples.table((use.operator,))
        tried = table.of_cases(self._tried)
        for setting in sorted(trait for trait in use.traits if "=" in trait):
            if not any(table.having(each) & tried for each in _alike(setting)):
                return Reason("unknown", f"{title(use)} with {setting} was not tested")
        is_older = opset < self.first_opset and in_force("", use.operator, opset) is not None
        if is_older and not table.having(f"version:{use.version}") & table.of_cases(
            self._answered_when_older
        ):
            return Reason("unknown", f"{title(use)} was tested only from opset {self.first_opset} on")
        return None

    def without_an_answer(self, use: Use) -> list[str]:
        answered = self.evidence.answered_cells[use.operator]
        return [
            binding for binding in (_ANY_TYPE, *sorted(use.types)) if (use.version, binding) not in answered
        ]

    @cached_property
    def _answered_when_older(self) -> Flags:
        """Than the runner's range. A case was stamped with the range's first opset wherever that could express it."""
        examples, first = self.examples, self.first_opset
        flags = self.evidence.answered & (examples.versions < first)
        for case in np.flatnonzero(flags & ~examples.tagged(Tag.FIXED_OPSET)):
            names, opset = (
                {node.partition("|")[0] for node in examples.texts[case].split(";")},
                examples.ids[case].version,
            )
            flags[case] = any(in_force("", name, opset) is not in_force("", name, first) for name in names)
        return flags

    def _of_a_type(self, use: Use, binding: str) -> Reason:
        subject = f"{title(use)} in {binding.partition('=')[2]} ({binding})" if binding else title(use)
        evidence, table = self.evidence, self.examples.table((use.operator,))
        own = self._gives_none & (evidence.is_of_one_node | evidence.is_blamed_on(use.operator))
        refused = evidence.having(use.operator, [f"version:{use.version}", *filter(None, [binding])], own)
        answering, other_types = table.of_cases(evidence.answered), {}
        for example in islice(members(refused), _MOST_COMPARED):
            [case] = table.uses(example)
            apart = facts_of(case) - facts_of(use)
            # Something else that never works may be why it fails, such as another type, or axes that are fed.
            by_a_type = bool(binding) and not apart.isdisjoint(self.without_an_answer(case))
            rare = (fact for fact in apart - case.types if is_unusual(fact) or fact.endswith(":computed"))
            if not (by_a_type or (answering and any(not table.having(fact) & answering for fact in rare))):
                other_types[int(table.cases[example])] = len(case.types - use.types)
        if not other_types:
            return Reason("unknown", f"{subject} was not tested")
        fewest = min(other_types.values())
        cited = evidence.cited(case for case, count in other_types.items() if count == fewest)
        if fewest and binding and cited[0].status != Status.UNSUPPORTED:
            return Reason(
                "unknown", f"{subject} fails beside other types, and was not tested with these", cited
            )
        if use.operator == "Constant" and cited[0].status != Status.UNSUPPORTED:
            return Reason("unknown", f"{subject} fails alone, as any graph without inputs may", cited)
        return Reason("no", f"{subject} {verb(cited)}", cited)


def _alike(setting: str) -> list[str]:
    """A size or a factor that was tried at other values is taken to work at 0, at 1 and at its default."""
    name, _, value = setting.partition("=")
    return [setting, *[f"{name}=other"] * (value in ("0", "1", "default"))]
