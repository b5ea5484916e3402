"""Will a model run? The answer for each runner, from results alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_conformance.diagnosis.answers import CAVEAT, Answer, Finding, Reason
from onnx_conformance.diagnosis.loading import Structure
from onnx_conformance.diagnosis.predicting.caveats import of_special_data
from onnx_conformance.diagnosis.predicting.forecast import Forecast
from onnx_conformance.diagnosis.predicting.gathering import gather
from onnx_conformance.diagnosis.predicting.matches import Model
from onnx_conformance.diagnosis.predicting.needs import Needs
from onnx_conformance.diagnosis.validity import Fault, label
from onnx_conformance.spec.facts import described, distinct
from onnx_conformance.spec.uses import Use


class Question:
    """A model, described once for all runners."""

    def __init__(
        self, uses: Sequence[Use], labels: Sequence[str], needs: Needs, faults: Sequence[Fault] = ()
    ) -> None:
        unlike, self._places = distinct(uses)
        self.model, self._labels, self._needs = Model(unlike), labels, needs
        self._invalid = [
            Reason("unknown", f"Invalid nodes are not tested, and {fault.words}", nodes=[label(fault.node)])
            for fault in faults
        ]

    @classmethod
    def about(cls, structure: Structure) -> Question:
        found = described(structure.model, structure.stated, structure.samples)
        uses, labels = [use for _, use in found], [label(node) for node, _ in found]
        return cls(uses, labels, Needs(structure.model), structure.faults)

    def answer(self, forecast: Forecast) -> Answer:
        findings = forecast.reasons(self.model, self._needs.opsets.get("", 0))
        reasons = [*self._invalid, *self._needs.reasons(forecast.evidence), *self._with_nodes(findings)]
        if all(reason.verdict != "no" for reason in reasons):
            reasons += self._with_nodes(of_special_data(forecast.evidence, self.model))
        if all(reason.verdict == CAVEAT for reason in reasons):
            reasons += self._needs.doubts(forecast.evidence)
        column = forecast.evidence.column
        return Answer(
            [reason for reason in reasons if reason.verdict != CAVEAT],
            column.release,
            column.latest.started[:10],
            column.profile,
            [reason for reason in reasons if reason.verdict == CAVEAT],
        )

    def _with_nodes(self, findings: Iterable[Finding]) -> list[Reason]:
        """Those that say the same are one."""
        merged: dict[str, tuple[Reason, set[int]]] = {}
        for reason, places in findings:
            merged.setdefault(reason.words, (reason, set()))[1].update(places)
        return [
            replace(
                reason,
                nodes=[name for name, at in zip(self._labels, self._places, strict=True) if at in places],
            )
            for reason, places in merged.values()
        ]


def check(structure: Structure, runs: Sequence[Path], runners: Sequence[str]) -> dict[str, Answer]:
    question = Question.about(structure)
    answers = dict.fromkeys(runners, Answer([Reason("unknown", "The results have nothing from this runner")]))
    for evidence in gather(runs, runners, {use.operator for use in question.model.uses}):
        answers.pop(evidence.column.latest.runner, None)
        answers[evidence.column.name] = question.answer(Forecast(evidence))
    return answers
