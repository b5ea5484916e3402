"""The examiner of a runtime or an importer that is given a model to run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.cases.case import Case
from onnx_conformance.judging.comparison import summary
from onnx_conformance.judging.precisions import judge_at_precision
from onnx_conformance.oracle import Expected
from onnx_conformance.results.verdicts import PASSED, Stage, Status, Verdict
from onnx_conformance.spec.types import is_float, ulp
from onnx_conformance.workers.worker import Reply, Worker

_GRAVITY = {status: place for place, status in enumerate(Status)}


def examine(case: Case, worker: Worker, timeout: float) -> Callable[[], Verdict | None]:
    reply = worker.run(case.model_bytes, case.feeds, timeout, case.files)
    return (lambda: None) if reply.outcome == "inapplicable" else partial(judge, case, reply)


def judge(case: Case, reply: Reply) -> Verdict:
    if reply.outcome == "outputs":
        verdict = judge_outputs(case, reply.outputs)
        is_silent = not (reply.remarks or reply.casts)
        return verdict if is_silent else replace(verdict, remarks=reply.remarks, casts=reply.casts)
    verdict = failure(reply)
    if (case.must_refuse or case.invalidity) and verdict.status is Status.ERROR:
        verdict = replace(
            verdict, status=Status.UNSUPPORTED
        )  # Any exception refuses a model that is not valid.
    return unless_open(verdict, case.unspecified)


def failure(reply: Reply, stage: Stage | None = None) -> Verdict:
    """The verdict on a reply that brings no answer."""
    return Verdict(Status(reply.outcome), reply.message, stage).tidied()


def judge_outputs(case: Case, outputs: Sequence[Any]) -> Verdict:
    """`outputs` has a list for each set of feeds."""
    if case.must_refuse:
        verdict = Verdict(Status.WRONG, f"Expected a refusal, got {summary(outputs[0])}")
        return unless_open(verdict, case.unspecified)
    if case.unspecified:
        return unless_open(Verdict(Status.PASS, f"Returns {summary(outputs[0])}"), case.unspecified)
    runs = [judge_at_precision(case, index, own) for index, own in enumerate(outputs)]
    verdict = gravest(runs)
    if len(runs) > 1:
        verdict = verdict.at(f"Run {runs.index(verdict) + 1} of {len(runs)}")
    if case.invalidity and verdict.status is not Status.PASS:
        return unless_open(verdict, [case.invalidity])
    if case.is_measured and verdict.status in (Status.PASS, Status.IMPRECISE):
        return replace(verdict, details=_error(case, outputs[0][0]))
    return verdict


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: _GRAVITY[verdict.status], default=PASSED)


def unless_open(verdict: Verdict, open_points: Sequence[str]) -> Verdict:
    """Where the specification leaves the answer open, what the backend did is recorded and not scored.

    No reading of the specification lets a process die or hang, so those keep their status.
    """
    if not open_points or verdict.open_points or verdict.status is Status.HARNESS_ERROR:
        return verdict
    points = "; ".join(dict.fromkeys(open_points))
    if verdict.status in (Status.CRASH, Status.TIMEOUT):
        return replace(verdict, open_points=points)
    return replace(verdict, status=Status.UNSPECIFIED, open_points=points, behaviour=verdict.status)


def _error(case: Case, actual: Any) -> dict[str, Any]:
    """The first output's largest error in ULPs, if it is an inexact float."""
    expected = case.answers[0].plain[0]
    if not isinstance(expected, Expected) or expected.truth is None or not is_float(expected.value.dtype):
        return {}
    with np.errstate(all="ignore"):
        # Where terms cancel, the ULP of a result near zero says nothing, so the typical element's is the least.
        size = np.abs(expected.truth)
        size = np.fmax(size, np.median(size) if size.size else 0)
        errors = np.abs(actual.astype(np.float64) - expected.truth) / ulp(size, expected.value.dtype)
    errors = errors[np.isfinite(errors) & np.isfinite(0 if expected.error is None else expected.error)]
    if not errors.size:
        return {}
    largest = errors.max()
    return {"ulps": float(f"{largest:.2g}" if largest > 1 else f"{largest:.1f}")}
