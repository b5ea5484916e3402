"""The one examiner for each kind of case and role. It puts the case to a worker, and judges the reply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from onnx_conformance.cases import exercises
from onnx_conformance.cases.case import AnyCase, Case, ProgramCase, Unwritten, WrittenCase
from onnx_conformance.cases.exercises import TrainingCase
from onnx_conformance.cases.scoping import as_claimed
from onnx_conformance.judging import autograd, culprits, exporters, handover, models, training, transformers
from onnx_conformance.results.machines import cpu_class, this_machine
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import BY_VALUES, UNREACHED, Status, Verdict
from onnx_conformance.spec.products import multiplies_small_integers
from onnx_conformance.spec.special_data import special_in
from onnx_conformance.spec.stamps import opset_of
from onnx_conformance.workers.roles import RUN_MODELS
from onnx_conformance.workers.worker import Worker

Judgement = Callable[[], Verdict | None]
"""What is left to do once the worker has answered. None means that the case does not apply to the runner."""
Examiner = Callable[[Any, Worker, float], Judgement]
"""Takes the case, the worker and a time limit."""


def _at_once(dialogue: Callable[[Any, Worker, float], Verdict | None]) -> Examiner:
    """For a case in which each question depends on the verdict on the last."""

    def examiner(case: Any, worker: Worker, timeout: float) -> Judgement:
        verdict = dialogue(case, worker, timeout)
        return lambda: verdict

    return examiner


_EXAMINERS: list[tuple[type, Sequence[str], Examiner]] = [
    (Case, RUN_MODELS, models.examine),
    (Case, ["transformer"], transformers.examine),
    (WrittenCase, RUN_MODELS, _at_once(culprits.examine)),
    (WrittenCase, ["transformer"], transformers.examine),
    (WrittenCase, ["exporter"], _at_once(exporters.examine_written)),
    (Unwritten, ["exporter"], _at_once(exporters.examine_written)),
    (ProgramCase, ["exporter"], _at_once(exporters.examine)),
    (exercises.Driven, RUN_MODELS, _at_once(training.examine_driven)),
    (exercises.Native, RUN_MODELS, _at_once(training.examine_native)),
    (exercises.Preserved, ["transformer"], _at_once(training.examine_preserved)),
    (exercises.HandOver, RUN_MODELS, _at_once(handover.examine)),
    (exercises.Autograd, RUN_MODELS, _at_once(autograd.examine)),
    (exercises.MaskedAutograd, RUN_MODELS, _at_once(autograd.examine_masked)),
]
_BY_KIND_AND_ROLE = {(kind, role): examiner for kind, roles, examiner in _EXAMINERS for role in roles}


def examine(case: AnyCase, worker: Worker, timeout: float) -> Callable[[], Row]:
    """Asks the worker now, and returns what gives the result. So a batch can ask all its cases, then judge them."""
    original, case = case, as_claimed(case, worker.runner.claim)
    restamped = _new_opset(original, case)
    kind = type(case.exercise) if isinstance(case, TrainingCase) else type(case)
    examiner = _BY_KIND_AND_ROLE.get((kind, worker.runner.role))
    judgement = examiner(case, worker, timeout) if examiner else lambda: None
    return partial(_result, case, worker.runner.role, judgement, worker.take_lost_attempt(), restamped)


def _new_opset(original: AnyCase, asked: AnyCase) -> int | None:
    if isinstance(original, Case) and isinstance(asked, Case) and asked.model is not original.model:
        return opset_of(asked.model)
    return None


def _result(case: AnyCase, role: str, judgement: Judgement, lost_attempt: str, restamped: int | None) -> Row:
    verdict = judgement()
    if verdict is None:
        return Row(case.id, UNREACHED, inapplicable=True)
    if lost_attempt:
        verdict = replace(verdict, flaky=Status.CRASH, flaky_reason=lost_attempt)
    if restamped and verdict.status is not Status.PASS:
        verdict = replace(
            verdict, remarks=f"{verdict.remarks}\nThe model was stamped with opset {restamped}."
        )
    about: dict[str, Any] = {"digest": case.digest}
    if isinstance(case, Case):
        verdict = models.unless_open(verdict, case.unspecified)
        about.update(types=case.types, may_refuse=case.may_refuse, beyond_core=case.beyond_core)
        if verdict.status in BY_VALUES:
            about.update(special=special_in(case.model, case.feeds))
        if role in RUN_MODELS and multiplies_small_integers(case.model):
            verdict = replace(verdict, cpu=cpu_class(this_machine()))
    if verdict.status not in (Status.PASS, Status.UNSUPPORTED):
        about.update(requirement=case.requirement)
    return Row(case.id, verdict.tidied(), **about)
