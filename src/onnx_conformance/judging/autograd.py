"""The examiner of a framework that differentiates a model which it has imported."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, ValueInfoProto

from onnx_conformance.cases.exercises import TrainingCase
from onnx_conformance.judging.models import failure, judge_outputs
from onnx_conformance.oracle import Answer, Expected
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.types import ulp
from onnx_conformance.workers.worker import Worker

_Judge = Callable[[TrainingCase, list[Any], list[Any]], Verdict]


def examine(case: TrainingCase, worker: Worker, timeout: float) -> Verdict | None:
    return _examine(case, worker, timeout, judge_gradients)


def examine_masked(case: TrainingCase, worker: Worker, timeout: float) -> Verdict | None:
    return _examine(case, worker, timeout, judge_masked_gradient)


def _examine(case: TrainingCase, worker: Worker, timeout: float, judge: _Judge) -> Verdict | None:
    exercise = case.autograd
    question = [exercise.forward, exercise.feeds, exercise.cotangents]
    if not exercise.directions:
        reply = worker.call("gradients", [*question, exercise.names], timeout)
    else:
        reply = worker.call("second_gradients", [*question, exercise.directions, exercise.names], timeout)
        if reply.outcome == "inapplicable":
            first_order = worker.call("gradients", [*question, exercise.names], timeout)
            if first_order.outcome != "inapplicable":
                return Verdict(Status.UNSUPPORTED, "The adapter has `gradients` but no `second_gradients`.")
    if reply.outcome == "inapplicable":
        return None
    if reply.outcome != "outputs":
        return failure(reply)
    match reply.outputs[0]:
        case [list() as outputs, list() as gradients] if len(gradients) == len(exercise.names):
            return judge(case, outputs, gradients)
    return Verdict(Status.WRONG, f"Expected a list of outputs and a list of {len(exercise.names)} gradients.")


def judge_gradients(case: TrainingCase, outputs: list[Any], gradients: list[Any]) -> Verdict:
    """A framework may give no gradient in place of zeros. Elsewhere it declines to differentiate."""
    names = case.autograd.names
    y, *truths = value_of(case.answers[0].plain[-len(names) - 1 :])
    answered = list(zip(names, gradients, truths, strict=True))
    filled = [truth if gradient is None else gradient for _, gradient, truth in answered]
    verdict = judge_outputs(case, [[*outputs, y, *filled]])
    expected = case.answers[0].plain[-len(names) :]
    cut_off = [
        name
        for (name, gradient, truth), rule in zip(answered, expected, strict=True)
        if gradient is None and rule.rejects(np.zeros_like(truth)).any()
    ]
    if cut_off and verdict.status in (Status.PASS, Status.IMPRECISE):
        return Verdict(Status.UNSUPPORTED, f"No gradient reaches {', '.join(cut_off)}.")
    return verdict


def judge_masked_gradient(case: TrainingCase, outputs: list[Any], gradients: list[Any]) -> Verdict:
    """The gradient must have the mask that the output has."""
    exercise, forward = case.autograd, judge_outputs(case, [outputs])
    if forward.status is not Status.PASS:
        return forward
    [name], [x], [cotangent], [y] = (
        exercise.names,
        exercise.feeds.values(),
        exercise.cotangents.values(),
        outputs,
    )
    if gradients[0] is None:
        return Verdict(Status.UNSUPPORTED, f"No gradient reaches {name}.")
    truth = cotangent.astype(np.float64) * y / x
    error = 8 * ulp(truth, x.dtype)
    expected = Expected(truth.astype(x.dtype), "the forward pass's mask", truth, error, signed_zero=False)
    shown = ModelProto(graph=GraphProto(output=[ValueInfoProto(name=f"gradient_{name}")]))
    return judge_outputs(replace(case, model=shown, answers=[Answer([expected])], lenient=None), [gradients])
