"""The verdict on an exporter. A failure names its stage: export, validity, signature or values.

The framework gives the truth and the oracle runs the model, so that no runtime's bug is blamed on the exporter.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from onnx_conformance.cases.case import Case, Script
from onnx_conformance.cases.explain import signature
from onnx_conformance.execution import agreement, exported_models
from onnx_conformance.execution.judge import tidy
from onnx_conformance.execution.tokenizers import tokenized
from onnx_conformance.oracle import UnknownOperatorError, best_values, evaluate
from onnx_conformance.results.rows import Row, Status
from onnx_conformance.spec.types import Array
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.worker import START_SECONDS, Worker

_GRAVITY = (Status.WRONG, Status.IMPRECISE, Status.HARNESS_ERROR, Status.UNSPECIFIED, Status.PASS)


@dataclass(frozen=True)
class _Verdict:
    status: Status
    message: str = ""
    details: dict[str, Any] = field(default_factory=dict)


def source_for(script: Script, runner: Runner) -> str:
    return next(
        script.sources[name] for name in runner.settings.exporter.frameworks if name in script.sources
    )


def opset_for(script: Script, runner: Runner) -> int:
    """The exporters have no opset in common, so each is asked for the nearest that it offers."""
    offered = runner.settings.exporter.opsets
    if script.insists_on_opset or not offered:
        return script.opset
    return min(max(script.opset, offered["least"]), offered["most"])


def judge_exported(case: Case, worker: Worker, timeout: float) -> Row:
    assert case.script is not None
    source, opset = source_for(case.script, worker.runner), opset_for(case.script, worker.runner)
    # The first script that a worker runs may have a large part of the framework to import.
    truth = worker.call("attempt_program", [source], max(timeout, START_SECONDS))
    if truth.outcome != "outputs":
        # The frameworks differ in the types that each function takes.
        if len(case.script.sources) > 1 and not truth.blames_environment:
            return Row(case.id, Status.NOT_RUN, tidy(truth.message), inapplicable=True)
        verdict = _Verdict(Status.HARNESS_ERROR, f"program: the framework cannot run it: {truth.message}")
    elif (reply := worker.call("export_program", [source, opset], timeout)).outcome != "outputs":
        verdict = _Verdict(Status(reply.outcome), f"export: {reply.message}")
    else:

        def vary(index: int) -> dict[str, Any]:
            varied = worker.call("vary_program", [source, index], max(timeout, START_SECONDS))
            return varied.outputs[0] if varied.outcome == "outputs" else {"wide": None, "nudged": []}

        is_ceiling = worker.runner.settings.exporter.opset_is_ceiling
        verdict = _judge_model(reply.outputs[0], opset, is_ceiling, truth.outputs[0], vary)
    requirement = "" if verdict.status in (Status.PASS, Status.UNSUPPORTED) else case.requirement
    return Row(
        case.id, verdict.status, tidy(verdict.message), requirement, case.digest, details=verdict.details
    )


def _judge_model(data: bytes, opset: int, is_ceiling: bool, truth: dict[str, Any], vary: Any) -> _Verdict:
    try:
        model = onnx.load_from_string(data)
    except DecodeError as error:
        return _Verdict(Status.WRONG, f"validity: {error}")
    details = exported_models.contents(model)
    if fault := exported_models.invalidity(model, opset, is_ceiling):
        return _Verdict(Status.WRONG, f"validity: {fault}", details)
    verdicts = _judge_runs(model, truth, vary)
    worst = min(verdicts, key=lambda verdict: _GRAVITY.index(verdict.status))
    return _Verdict(worst.status, worst.message, details | worst.details)


def _judge_runs(model: onnx.ModelProto, truth: dict[str, Any], vary: Any) -> Iterator[_Verdict]:
    try:
        feeds = [exported_models.feeds_for(model, arrays) for arrays in truth["inputs"]]
    except exported_models.SignatureError as error:
        yield _Verdict(Status.WRONG, f"signature: {error}")
        return
    for index, given in enumerate(feeds):
        verdict = _judge_run(model, given, truth, index, vary)
        yield verdict
        if verdict.status is Status.WRONG:
            return


def _judge_run(
    model: onnx.ModelProto, feeds: dict[str, Array], truth: dict[str, Any], index: int, vary: Any
) -> _Verdict:
    arrays, answers = truth["inputs"][index], truth["answers"][index]
    shapes = ", ".join(map(signature, arrays))
    on = "on the traced inputs" if index == 0 else f"on other inputs ({shapes})"
    try:
        model, feeds = tokenized(model, feeds)
        outputs = agreement.results(best_values(model, feeds))
    except UnknownOperatorError as error:
        if foreign := exported_models.foreign_operators(model):
            return _Verdict(Status.UNSPECIFIED, f"values: ONNX does not define {', '.join(foreign)}")
        return _Verdict(Status.HARNESS_ERROR, f"values: {error}")
    except Exception as error:
        return _Verdict(Status.WRONG, f"values: the model cannot be evaluated {on}: {error!r}")

    if change := exported_models.changed_outputs(model, answers, outputs):
        return _Verdict(Status.WRONG, f"signature: {change}")
    # Tracers declare the outputs' shapes as they saw them, unless the user names each dynamic axis.
    change = "" if index else exported_models.misdeclared_outputs(model, outputs)
    if change and not evaluate(model, feeds).unspecified:
        return _Verdict(Status.WRONG, f"signature: {change}")
    run = agreement.Run(model, feeds, arrays, answers, outputs, partial(vary, index))
    traits = agreement.Traits(
        **{name: truth[name] for name in ("is_random", "is_exact", "has_columns", "step")}
    )
    if (difference := agreement.difference(run, traits)) is None:
        return _Verdict(Status.PASS)
    place = {"mismatch": {"inputs": index, **difference.place}} if difference.place else {}
    return _Verdict(difference.status, f"values: {on}, {difference.words}", place)
