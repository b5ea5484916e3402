"""The examiner of an exporter. A failure names its stage: export, validity, signature or values.

The framework gives the truth and the oracle runs the model, so that no runtime's bug is blamed on the exporter.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from onnx_conformance.cases.case import ProgramCase, Unwritten, WrittenCase
from onnx_conformance.cases.explain import signature
from onnx_conformance.judging import agreement, exported_models
from onnx_conformance.judging.models import failure
from onnx_conformance.judging.tokenizers import tokenized
from onnx_conformance.oracle import UnknownOperatorError, best_values, evaluate
from onnx_conformance.results.verdicts import Stage, Status, Verdict
from onnx_conformance.spec.types import Array
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.worker import START_SECONDS, Worker

_GRAVITY = (Status.WRONG, Status.IMPRECISE, Status.HARNESS_ERROR, Status.UNSPECIFIED, Status.PASS)


def source_for(case: ProgramCase, runner: Runner) -> str:
    return next(case.sources[name] for name in runner.settings.exporter.frameworks if name in case.sources)


def opset_for(case: ProgramCase, runner: Runner) -> int:
    """The exporters have no opset in common, so each is asked for the nearest that it offers."""
    offered = runner.claim.opsets
    if case.insists_on_opset or not offered:
        return case.opset
    return min(max(case.opset, offered[0]), offered[-1])


def examine(case: ProgramCase, worker: Worker, timeout: float) -> Verdict | None:
    source, opset = source_for(case, worker.runner), opset_for(case, worker.runner)
    # The first script that a worker runs may have a large part of the framework to import.
    patience = max(timeout, START_SECONDS)
    truth = worker.call("attempt_program", [source], patience)
    if truth.outcome != "outputs":
        if len(case.sources) > 1 and not truth.blames_environment:
            return None  # The frameworks differ in the types that each function takes.
        return Verdict(Status.HARNESS_ERROR, f"the framework cannot run it: {truth.message}", Stage.PROGRAM)
    reply = worker.call("export_program", [source, opset], timeout)
    if reply.outcome == "inapplicable":
        return None
    if reply.outcome != "outputs":
        return failure(reply, Stage.EXPORT)

    def vary(index: int) -> dict[str, Any]:
        varied = worker.call("vary_program", [source, index], patience)
        return varied.outputs[0] if varied.outcome == "outputs" else {"wide": None, "nudged": []}

    is_ceiling = worker.runner.settings.exporter.opset_is_ceiling
    return _judge_model(reply.outputs[0], opset, is_ceiling, truth.outputs[0], vary)


def examine_written(case: WrittenCase | Unwritten, worker: Worker, timeout: float) -> Verdict:
    """The export was made and judged when the case was built."""
    return case.export


def _judge_model(data: bytes, opset: int, is_ceiling: bool, truth: dict[str, Any], vary: Any) -> Verdict:
    try:
        model = onnx.load_from_string(data)
    except DecodeError as error:
        return Verdict(Status.WRONG, str(error), Stage.VALIDITY)
    details = exported_models.contents(model)
    if fault := exported_models.invalidity(model, opset, is_ceiling):
        return Verdict(Status.WRONG, fault, Stage.VALIDITY, details=details)
    verdicts = _judge_runs(model, truth, vary)
    worst = min(verdicts, key=lambda verdict: _GRAVITY.index(verdict.status))
    return replace(worst, details={**details, **worst.details})


def _judge_runs(model: onnx.ModelProto, truth: dict[str, Any], vary: Any) -> Iterator[Verdict]:
    try:
        feeds = [exported_models.feeds_for(model, arrays) for arrays in truth["inputs"]]
    except exported_models.SignatureError as error:
        yield Verdict(Status.WRONG, str(error), Stage.SIGNATURE)
        return
    for index, given in enumerate(feeds):
        verdict = _judge_run(model, given, truth, index, vary)
        yield verdict
        if verdict.status is Status.WRONG:
            return


def _judge_run(
    model: onnx.ModelProto, feeds: dict[str, Array], truth: dict[str, Any], index: int, vary: Any
) -> Verdict:
    arrays, answers = truth["inputs"][index], truth["answers"][index]
    shapes = ", ".join(map(signature, arrays))
    on = "on the traced inputs" if index == 0 else f"on other inputs ({shapes})"
    try:
        model, feeds = tokenized(model, feeds)
        outputs = agreement.results(best_values(model, feeds))
    except UnknownOperatorError as error:
        if foreign := exported_models.foreign_operators(model):
            return Verdict(
                Status.UNSPECIFIED,
                stage=Stage.VALUES,
                open_points=f"ONNX does not define {', '.join(foreign)}",
            )
        return Verdict(Status.HARNESS_ERROR, str(error), Stage.VALUES)
    except Exception as error:
        return Verdict(Status.WRONG, f"the model cannot be evaluated {on}: {error!r}", Stage.VALUES)

    if change := exported_models.changed_outputs(model, answers, outputs):
        return Verdict(Status.WRONG, change, Stage.SIGNATURE)
    # Tracers declare the outputs' shapes as they saw them, unless the user names each dynamic axis.
    change = "" if index else exported_models.misdeclared_outputs(model, outputs)
    if change and not evaluate(model, feeds).unspecified:
        return Verdict(Status.WRONG, change, Stage.SIGNATURE)
    run = agreement.Run(model, feeds, arrays, answers, outputs, partial(vary, index))
    traits = agreement.Traits(
        **{name: truth[name] for name in ("is_random", "is_exact", "has_columns", "step")}
    )
    if (difference := agreement.difference(run, traits)) is None:
        return Verdict(Status.PASS)
    place = {"mismatch": {"inputs": index, **difference.place}} if difference.place else {}
    return Verdict(
        difference.status, f"{on}, {difference.words}", Stage.VALUES, difference.open_points, details=place
    )
