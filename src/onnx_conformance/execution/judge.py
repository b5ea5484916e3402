"""The verdict on a backend's outputs: their count, then each one's type, then its shape, then its values."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from onnx_conformance.cases.case import Case
from onnx_conformance.judging.comparison import compare, summary
from onnx_conformance.oracle import Expected
from onnx_conformance.results.rows import Row, Status
from onnx_conformance.spec.types import is_float, ulp
from onnx_conformance.workers.worker import Reply

MESSAGE_LENGTH = 600


def judge(case: Case, reply: Reply) -> Row:
    if reply.outcome == "inapplicable":
        return Row(case.id, Status.NOT_RUN, inapplicable=True)
    if reply.outcome != "outputs":
        status, message = Status(reply.outcome), reply.message
        if (case.must_refuse or case.invalidity) and status is Status.ERROR:
            status = Status.UNSUPPORTED  # Any exception refuses a model that is not valid.
    elif case.must_refuse:
        status, message = Status.WRONG, f"Expected a refusal, got {summary(reply.outputs[0])}"
    elif case.unspecified:
        status, message = Status.PASS, f"Returns {summary(reply.outputs[0])}"
    else:
        verdicts = [compare(case, index, outputs) for index, outputs in enumerate(reply.outputs)]
        status, message = max(verdicts, key=lambda verdict: list(Status).index(verdict[0]))
        if status is not Status.PASS and len(verdicts) > 1:
            message = f"Run {verdicts.index((status, message)) + 1} of {len(verdicts)}: {message}"
        message = f"{message}\n{reply.message}"
        if case.invalidity and status is not Status.PASS:
            status, message = Status.UNSPECIFIED, f"Open: {case.invalidity}.\n{message}"
    if case.unspecified and status is not Status.HARNESS_ERROR:
        behaviour = message if status is Status.PASS else f"{status}: {message}"
        status, message = Status.UNSPECIFIED, f"Open: {'; '.join(case.unspecified)}.\n{behaviour}"
    requirement = "" if status in (Status.PASS, Status.UNSUPPORTED) else case.requirement
    details = _error(case, reply) if case.is_measured and status in (Status.PASS, Status.IMPRECISE) else {}
    about = (requirement, case.digest, case.types, case.may_refuse)
    return Row(case.id, status, tidy(message), *about, details=details, beyond_core=case.beyond_core)


def _error(case: Case, reply: Reply) -> dict[str, Any]:
    """The first output's largest error in ULPs, if it is an inexact float."""
    expected, actual = case.answers[0].plain[0], reply.outputs[0][0]
    if not isinstance(expected, Expected) or expected.truth is None or not is_float(expected.value.dtype):
        return {}
    with np.errstate(all="ignore"):
        # Where terms cancel, the ULP of a result near zero says nothing, so the typical element's is the least.
        size = np.abs(expected.truth)
        size = np.fmax(size, np.median(size) if size.size else 0)
        errors = np.abs(actual.astype(np.float64) - expected.truth) / ulp(size, expected.value.dtype)
    errors = errors[np.isfinite(errors) & np.isfinite(0 if expected.error is None else expected.error)]
    return (
        {"ulps": float(f"{errors.max():.2g}" if errors.max() > 1 else f"{errors.max():.1f}")}
        if errors.size
        else {}
    )


def tidy(message: str) -> str:
    """A backend's words as short plain text. Long messages have their cause at one end or the other."""
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", message).strip()
    if len(text) > MESSAGE_LENGTH:
        text = f"{text[: MESSAGE_LENGTH // 2]} … {text[-MESSAGE_LENGTH // 2 :]}"
    return text.translate({ord(c): " " for c in set(text) if not c.isprintable() and c != "\n"})
