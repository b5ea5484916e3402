"""Whether a model's values are the framework's, allowing for the rounding of both. docs/exporters.md gives the rule."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import ModelProto

from onnx_conformance.cases.explain import preview, signature
from onnx_conformance.judging.closeness import is_close
from onnx_conformance.oracle import Expected, evaluate
from onnx_conformance.oracle.arithmetic import BFLOAT16, FLOAT32, LOST_BITS, NARROWER
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.types import Array, DType, epsilon, is_float, smallest_normal, ulp

_CONDITIONING = 16
"""How many times further than a nudge of the inputs the rounding inside a program may move its answer."""
_SMOOTH = 32
"""A nudge that moves an answer by more than this many times the base rule has crossed a jump, such as a tie."""


@dataclass(frozen=True)
class Traits:
    """What a script says of its program."""

    is_random: bool
    is_exact: bool
    has_columns: bool
    step: float


@dataclass(frozen=True)
class Run:
    """One set of inputs, in the framework and in the oracle."""

    model: ModelProto
    feeds: dict[str, Array]
    inputs: list[Array]
    answers: list[Any]
    outputs: list[Array]
    vary: Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class Difference:
    status: Status
    words: str
    place: dict[str, Any] = field(default_factory=dict)
    """The output, the element and its tolerance, for a reproducer."""
    open_points: str = ""


def results(outputs: list[Any]) -> list[Any]:
    """The oracle's tensors, bare or with bounds, as a program gives them.

    A sequence is several results, unless it is a classifier's map of scores for each row, which is one table.
    """
    flat = []
    for output in outputs:
        if isinstance(output, list) and output and isinstance(output[0], dict):
            flat.append(_table([[row[label] for label in sorted(row)] for row in output]))
        else:
            flat += results(output) if isinstance(output, list) else [output] * (output is not None)
    return flat


def _table(rows: list[list[Any]]) -> Array | Expected:
    if not isinstance(rows[0][0], Expected):
        return np.array(rows, np.float32)
    value = np.array([[cell.value for cell in row] for row in rows], np.float32)
    error = np.array([[0.0 if cell.error is None else cell.error for cell in row] for row in rows])
    return Expected(value, rows[0][0].rule, value.astype(np.float64), error)


def _ulps(dtype: DType) -> int:
    """No wider run can show a framework's own error in float64, which reaches a hundred ULP in XLA's atanh."""
    return {4: 32, 8: 1024}.get(dtype.itemsize, 8)


def _leniency(dtype: DType) -> float:
    """How much wider the rule of the next narrower float is."""
    if dtype not in NARROWER:
        return 1 << LOST_BITS.get(dtype, 0)
    narrow = NARROWER[dtype]
    return _ulps(narrow) * epsilon(narrow) / (_ulps(dtype) * epsilon(dtype))


def difference(run: Run, traits: Traits) -> Difference | None:
    answers = [np.asarray(a, o.dtype) for a, o in zip(run.answers, run.outputs, strict=True)]
    if traits.has_columns:
        answers = [_as_column(a, o) for a, o in zip(answers, run.outputs, strict=True)]
    # The bounds cost a dozen more passes of the oracle, and most programs agree without them.
    rough = [_differs(a, o, _base(a, traits)) for a, o in zip(answers, run.outputs, strict=True)]
    if not traits.is_random and not any(mask is None or mask.any() for mask in rough):
        return None

    bounded = evaluate(run.model, run.feeds)
    found = _misshapen(answers, run.outputs)
    if found is None and traits.is_random:
        return Difference(
            Status.UNSPECIFIED, "the types and shapes agree", open_points="the program fixes no values"
        )
    if found is None:
        varied = run.vary() | {"is_open": bool(bounded.unspecified)}
        each = (
            _compare(run, traits, varied, position, answers[position], expected)
            for position, expected in enumerate(results(bounded.outputs))
        )
        found = min(filter(None, each), key=lambda d: d.status is not Status.WRONG, default=None)
    if found and bounded.unspecified:
        # The model may well give the framework's answer, on a backend that reads the open point another way.
        return Difference(Status.UNSPECIFIED, found.words, open_points="; ".join(bounded.unspecified))
    return found


def _as_column(answer: Array, output: Array) -> Array:
    """An estimator's vector may be a column, and its one score for two classes a column for each."""
    if answer.ndim == 1 and output.shape == (len(answer), 2) and is_float(answer.dtype):
        return np.stack([-answer, answer], axis=1)
    return answer.reshape(-1, 1) if answer.ndim == 1 and output.shape == (len(answer), 1) else answer


def _misshapen(answers: list[Array], outputs: list[Array]) -> Difference | None:
    for position, (answer, output) in enumerate(zip(answers, outputs, strict=True)):
        if answer.shape != output.shape:
            words = (
                f"output {position}: the framework gives {signature(answer)}, the model {signature(output)}"
            )
            return Difference(Status.WRONG, words)
    return None


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), np.abs(x.astype(np.float64)), 0.0)


def _base(answer: Array, traits: Traits) -> Array | float:
    if not is_float(answer.dtype) or traits.is_exact:
        return traits.step
    own = _ulps(answer.dtype) * ulp(_finite(answer), answer.dtype)
    return own + smallest_normal(answer.dtype) + traits.step


def _differs(answer: Array, output: Array, tolerance: Array | float) -> Array | None:
    if answer.shape != output.shape:
        return None
    same = np.asarray(answer == output)
    if answer.dtype == object or not (is_float(answer.dtype) or np.any(tolerance)):
        return ~same
    with np.errstate(all="ignore"):
        a, b = answer.astype(np.float64), output.astype(np.float64)
        return ~(same | (np.abs(a - b) <= tolerance) | (np.isnan(a) & np.isnan(b)))


def _alike(outputs: list[Any] | None, position: int, answer: Array) -> Array | None:
    """One output of a varied run, if it can be laid beside the answer."""
    if outputs is None or position >= len(outputs) or np.size(outputs[position]) != answer.size:
        return None
    return np.reshape(outputs[position], answer.shape)


def _spread(answer: Array, nudged: list[Array]) -> Array:
    """The furthest that a nudge of the inputs moved each element."""
    with np.errstate(all="ignore"):
        moves = [_finite(other.astype(np.float64) - answer) for other in nudged]
    return np.asarray(np.max([np.zeros(answer.shape), *moves], axis=0))


def _by_narrower_inputs(answer: Array, nudged: list[Array]) -> Array | float:
    """How far rounding float32 inputs to bfloat16 could move the answer, which is a nudge writ large."""
    if answer.dtype != FLOAT32:
        return 0.0
    return _spread(answer, nudged) * epsilon(BFLOAT16) / epsilon(FLOAT32)


def _tolerance(answer: Array, own: Array | float, nudged: list[Array], traits: Traits) -> Array:
    """The base rule, plus the model's own bound as far as the size and conditioning of the answer justify it.

    Without that limit, a model that loses every digit, as Exp(x) - 1 does, would excuse itself.
    """
    spread = _spread(answer, nudged)
    scale = _ulps(answer.dtype) * epsilon(answer.dtype) * _finite(answer).max(initial=0)
    carried = np.minimum(own, scale + _CONDITIONING * spread.max(initial=0))
    noise = 0.0 if traits.is_exact else np.minimum(2 * spread, _SMOOTH * scale)
    return np.asarray(_base(answer, traits) + carried + noise)


def _compare(
    run: Run, traits: Traits, varied: dict[str, Any], position: int, answer: Array, expected: Expected
) -> Difference | None:
    output = expected.value
    floats = [x for x in run.inputs if is_float(x.dtype)]
    tolerance: Any = traits.step
    if is_float(answer.dtype):
        nudged = [x for outputs in varied["nudged"] if (x := _alike(outputs, position, answer)) is not None]
        # The oracle measures no carried error once it has met an open point.
        own = np.inf if varied["is_open"] else 0.0 if expected.error is None else expected.error
        tolerance = _tolerance(answer, own, nudged, traits)
    wide = None if traits.is_exact else _alike(varied["wide"], position, answer)

    def beyond(limit: Array | float) -> Array:
        masks = [_differs(truth, output, limit) for truth in (answer, wide) if truth is not None]
        mask = np.logical_and.reduce([m for m in masks if m is not None])
        if is_float(answer.dtype) and not any(np.isnan(x).any() for x in floats):
            return np.asarray(mask & ~np.isnan(answer))  # The program has no answer there.
        # Rounding may tip a label or an index, but it is no excuse for a program of integers.
        if expected.accepts is not None or (floats and not is_float(answer.dtype)):
            return np.asarray(mask & expected.rejects(answer))
        return np.asarray(mask)

    off = beyond(tolerance)
    if not off.any():
        return None
    far = off
    if is_float(answer.dtype) and not traits.step:
        explained = tolerance * _leniency(answer.dtype) + _by_narrower_inputs(answer, nudged)
        far = beyond(explained) | (off & ~is_close(output, answer, tolerance))
    at = tuple(int(i) for i in np.argwhere(far if far.any() else off)[0])
    allowed = float(np.broadcast_to(tolerance, answer.shape)[at])
    where = str(list(at)) if at else ""

    def element(tensor: Array) -> str:
        return preview(np.asarray(tensor[at], tensor.dtype), 1)

    bound = f" ± {allowed:.2g}" if allowed else ""
    alongside = [
        f"input_{i}{where} = {element(x)}" for i, x in enumerate(run.inputs) if x.shape == answer.shape
    ]
    words = (
        f"output {position}{where}: the framework gives {element(answer)}{bound}, the model {element(output)} "
        f"({int(off.sum())} of {answer.size} elements differ)\n{', '.join(alongside)}"
    )
    place = {"output": position, "element": int(np.ravel_multi_index(at, answer.shape)) if at else 0}
    return Difference(
        Status.WRONG if far.any() else Status.IMPRECISE,
        words,
        place | {"tolerance": allowed, "is_float": is_float(answer.dtype)},
    )
