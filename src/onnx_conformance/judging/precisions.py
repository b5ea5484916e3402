"""Judging a backend that declares a reduced precision for float32.

It passes by that arithmetic's bounds, or by any tighter ones, since it may compute some nodes in full. A case that the
arithmetic cannot carry, or in which its bounds would pass a gross error, is left open: neither passed nor failed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.export import tensors
from onnx_conformance.judging.comparison import compare, has_right_form
from onnx_conformance.oracle import Answer, Arithmetic, Expected, UnknownOperatorError, best_values, evaluate
from onnx_conformance.oracle.arithmetic import FLOAT16, FLOAT32, PRECISIONS
from onnx_conformance.oracle.evaluator import named_values
from onnx_conformance.oracle.expected import identical
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.nesting import tensors_in
from onnx_conformance.spec.types import Array, limits, smallest_normal, ulp

_Answers = Callable[[int, Arithmetic], Answer]
_GREATEST = limits(FLOAT16)[1]


def judge_at_precision(case: Case, index: int, outputs: Any) -> Verdict:
    """One run's outputs, by the bounds of the types that the model declares or else by those of `case.precision`."""
    in_full = Verdict(*compare(case, index, outputs))
    if in_full.status is Status.PASS or not case.precision:
        return in_full
    answers = case.lenient or _by_the_oracle(case)
    if answers is None:
        return in_full

    arithmetic = PRECISIONS[case.precision]
    failures: list[Verdict] = []
    open_points: list[str] = []
    for reading in _readings(arithmetic):
        answer = answer_in(answers, index, reading)
        if answer.unspecified:
            open_points += answer.unspecified
            continue
        reduced = replace(case, answers=[answer] * len(case.answers))
        verdict = Verdict(*compare(reduced, index, outputs))
        if verdict.status is not Status.PASS:
            failures.append(verdict)
        elif is_blind(case.answers[index], answer):
            open_points.append("its bounds would pass a gross error here")
        else:
            return verdict

    if arithmetic.held_in and _range_may_explain(case, index, outputs, answers, arithmetic):
        open_points.append("it cannot hold a value of this case")
    if open_points:
        point = f"at {case.precision} precision, {open_points[0]}"
        return replace(in_full, status=Status.UNSPECIFIED, open_points=point, behaviour=in_full.status)
    imprecise = (verdict for verdict in (*failures, in_full) if verdict.status is Status.IMPRECISE)
    return next(imprecise, failures[0])


def _range_may_explain(
    case: Case, index: int, outputs: Any, answers: _Answers, arithmetic: Arithmetic
) -> bool:
    """Values beyond float16's range excuse nothing in a model that only moves them about."""
    if fits_float16(case):
        return False
    try:
        kept = list(tensors(answers(index, arithmetic).plain))
        overflowed = list(tensors(answers(index, replace(arithmetic, overflows=True)).plain))
    except (ValueError, IndexError):
        return True
    if [x.value.shape for x in kept] != [x.value.shape for x in overflowed]:
        return True
    # A kernel that moves values by multiplying them with zeros and ones makes NaN of an overflowed one.
    has_nan = any(x.dtype == FLOAT32 and np.isnan(x).any() for x in _arrays(outputs))
    is_only_moved = all(map(_is_moved_alike, kept, overflowed)) and not has_nan
    return not is_only_moved and has_right_form(case, index, outputs)


@np.errstate(over="ignore")
def _is_moved_alike(kept: Expected, overflowed: Expected) -> bool:
    value = kept.value.astype(FLOAT16).astype(FLOAT32) if kept.value.dtype == FLOAT32 else kept.value
    is_exact = kept.error is None and kept.accepts is None
    return is_exact and bool(identical(overflowed.value, value, signed_zero=False).all())


def _readings(arithmetic: Arithmetic) -> Iterator[Arithmetic]:
    """A backend that computes in a narrow type may still keep some inputs whole, such as Resize's scales."""
    yield arithmetic
    if arithmetic.held_in:
        yield replace(arithmetic, held_in={})


def _by_the_oracle(case: Case) -> _Answers | None:
    """For a case with stored outputs, if the oracle comes to the same ones."""
    with suppress(UnknownOperatorError, ValueError, LookupError):
        runs = enumerate(best_values(case.model, feeds) for feeds in case.feeds)
        if all(compare(case, index, outputs)[0] is Status.PASS for index, outputs in runs):
            return lambda index, arithmetic: evaluate(case.model, case.feeds[index], arithmetic)
    return None


def answer_in(answers: _Answers, index: int, arithmetic: Arithmetic) -> Answer:
    try:
        answer = answers(index, arithmetic).probed()
    except (ValueError, IndexError):
        return Answer([], ("a rounded value no longer fits the node that reads it",))
    if FLOAT32 not in arithmetic.computed_in:
        return answer
    return Answer(_through_float16(answer.outputs), answer.unspecified)


def _through_float16(result: Result) -> Result:
    """Even an exact float32 result passes through float16, and becomes anything if that cannot hold it."""
    if isinstance(result, list):
        return [_through_float16(item) for item in result]
    if isinstance(result, dict):
        return {key: _through_float16(item) for key, item in result.items()}
    if not isinstance(result, Expected) or result.value.dtype != FLOAT32 or result.accepts:
        return result
    truth = result.value.astype(np.float64) if result.truth is None else result.truth
    rounding = np.where(np.isfinite(truth), ulp(truth, FLOAT16) / 2, 0)
    error = rounding + (0 if result.error is None else result.error)
    is_too_large = np.isfinite(truth) & (np.abs(truth) > _GREATEST)
    return replace(
        result,
        truth=truth,
        error=np.where(is_too_large, np.inf, error),
        signed_zero=False,
        flush_below=smallest_normal(FLOAT16),
    )


def is_blind(own: Answer, reduced: Answer) -> bool:
    """Whether the reduced bounds would pass a gross error in some output, as they do where terms cancel."""
    if own.unspecified or reduced.unspecified:
        return False
    outputs = zip(tensors(own.outputs), tensors(reduced.outputs), strict=False)
    return any(_passes_gross_errors(right, loose) for right, loose in outputs)


@np.errstate(invalid="ignore")
def _passes_gross_errors(right: Expected, loose: Expected) -> bool:
    if right.value.dtype != FLOAT32 or loose.error is None or right.value.shape != loose.value.shape:
        return False
    is_settled = np.isfinite(right.value) & np.isfinite(0.0 if right.error is None else right.error)
    if not right.value[is_settled].any():
        return False
    is_lost_to_range = np.isinf(loose.error) & (np.abs(right.value) > _GREATEST)
    is_judged = is_settled & ~is_lost_to_range
    size = np.abs(right.value[is_judged])
    reach = np.abs(loose.value[is_judged] - right.value[is_judged]) + loose.error[is_judged]
    tells_a_quarter = (reach < size / 4).any()
    stays_in_scale = (reach <= size.max(initial=0)).all()
    return not (tells_a_quarter and stays_in_scale)


def fits_float16(case: Case) -> bool:
    """Whether its float32 inputs and outputs are in float16's normal range, and nothing between them overflows."""
    inputs = [x for feeds in case.feeds for value in feeds.values() for x in _arrays(value)]
    constants = [numpy_helper.to_array(t) for t in tensors_in(case.model) if not t.external_data]
    outputs = [expected.value for answer in case.answers for expected in tensors(answer.plain)]
    ends = (x for x in (*inputs, *constants, *outputs) if x.dtype == FLOAT32)
    return all(map(_is_in_range, ends)) and not _overflows_within(case)


def _arrays(value: Any) -> list[Array]:
    if isinstance(value, list):
        return [x for item in value for x in _arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def _is_in_range(x: Array) -> bool:
    size = np.abs(x[np.isfinite(x) & (x != 0)])
    return bool(((size >= smallest_normal(FLOAT16)) & (size <= _GREATEST)).all())


def _overflows_within(case: Case) -> bool:
    """Whether a value between two nodes is too large for float16."""
    outputs = {value.name for value in case.model.graph.output}
    inner = [name for node in case.model.graph.node for name in node.output if name and name not in outputs]
    if not inner:
        return False
    values = (x for feeds in case.feeds for x in named_values(case.model, feeds, inner).values())
    floats = (x for x in values if isinstance(x, np.ndarray) and x.dtype == FLOAT32)
    return any((np.abs(x[np.isfinite(x)]) > _GREATEST).any() for x in floats)
