"""Outputs against the oracle's: their count, then each one's type, then its shape, then its values."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.explain import preview, signature
from onnx_conformance.judging.closeness import is_close
from onnx_conformance.oracle import Arithmetic, Expected
from onnx_conformance.oracle.arithmetic import NARROWER_ARITHMETICS
from onnx_conformance.oracle.evaluator import DivergedError
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.types import Array, is_float
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.wire import Junk


class _Pair(NamedTuple):
    name: str
    expected: Expected
    actual: Array


class _MismatchError(Exception):
    """The outputs have the wrong count, kind, type or shape."""


def compare(case: Case, index: int, outputs: Any) -> tuple[Status, str]:
    names = [output.name for output in case.model.graph.output[:]]
    for expected in case.answers[index].tightest_first():
        try:
            pairs = list(_pair_outputs(names, expected, outputs))
        except _MismatchError as mismatch:
            return Status.WRONG, str(mismatch)
        rejected = [pair.expected.rejects(pair.actual) for pair in pairs]
        if not any(map(np.count_nonzero, rejected)):
            disagreement = _disagreement(pairs)
            return Status.WRONG if disagreement else Status.PASS, disagreement

    far = [mask & ~_is_close(pair) for mask, pair in zip(rejected, pairs, strict=True)]
    if not any(map(np.count_nonzero, far)):
        far = _unexplained(rejected, case, index, outputs)
    is_wrong = any(mask.any() for mask in far)
    shown = far if is_wrong else rejected
    worst = next(i for i, mask in enumerate(shown) if mask.any())
    message = _difference(pairs[worst], shown[worst], int(rejected[worst].sum()), case.feeds[index])
    return Status.WRONG if is_wrong else Status.IMPRECISE, message


def has_right_form(case: Case, index: int, outputs: Any) -> bool:
    """Whether the outputs have the right count, types and shapes."""
    names = [output.name for output in case.model.graph.output]
    try:
        list(_pair_outputs(names, case.answers[index].plain, outputs))
    except _MismatchError:
        return False
    return True


def _disagreement(pairs: list[_Pair]) -> str:
    """How two outputs that must be zero in the same places, as Dropout's output and its mask must, are not."""
    for one, other in combinations([pair for pair in pairs if pair.expected.shared_zeros is not None], 2):
        if one.expected.shared_zeros is not other.expected.shared_zeros:
            continue
        differ = one.expected.shared_zeros & ((one.actual == 0) != (other.actual == 0))
        if differ.any():
            at = [int(i) for i in np.argwhere(differ)[0]]
            return (
                f"{one.name}{at} is {one.actual[*at]} and {other.name}{at} is {other.actual[*at]}, but they must "
                f"be zero together ({differ.sum()} of {differ.size} elements differ)"
            )
    return ""


def _is_close(pair: _Pair) -> Array:
    bound = 0.0 if pair.expected.error is None else pair.expected.error
    return is_close(pair.actual, pair.expected.value, bound)


def _unexplained(rejected: list[Array], case: Case, index: int, outputs: Any) -> list[Array]:
    """Which of the rejected elements no narrower arithmetic would give either."""
    if case.lenient is None:
        return rejected
    names = [output.name for output in case.model.graph.output]
    for arithmetic in NARROWER_ARITHMETICS:
        with suppress(_MismatchError, DivergedError):
            answer = case.lenient(index, arithmetic)
            for expected in () if answer.unspecified else answer.tightest_first():
                pairs = _pair_outputs(names, expected, outputs)
                rejected = [
                    mask & ~_explains(arithmetic, pair) for mask, pair in zip(rejected, pairs, strict=True)
                ]
                if not any(map(np.count_nonzero, rejected)):
                    return rejected
    return rejected


def _explains(arithmetic: Arithmetic, pair: _Pair) -> Array:
    """Rounded inputs are no excuse for another integer, which is a lost value and not a lost digit."""
    if is_float(pair.actual.dtype) or not arithmetic.held_in:
        return ~pair.expected.rejects(pair.actual)
    return np.zeros(pair.actual.shape, bool)


def _pair_outputs(names: list[str], expected: list[Result], outputs: Any) -> Iterator[_Pair]:
    if not isinstance(outputs, list):
        raise _MismatchError(f"Expected a list of outputs, got {_kind(outputs)}.")
    if len(outputs) != len(names):
        raise _MismatchError(f"Expected {len(names)} output{'s' * (len(names) != 1)}, got {len(outputs)}.")
    for name, result, actual in zip(names, expected, outputs, strict=True):
        if result is not NotImplemented:
            yield from _pair(name, result, actual)


def _pair(name: str, expected: Result, actual: Value) -> Iterator[_Pair]:
    if isinstance(expected, Expected):
        value = expected.value
        if isinstance(actual, np.ndarray) and (actual.dtype, actual.shape) == (value.dtype, value.shape):
            yield _Pair(name, expected, actual)
            return
    elif isinstance(expected, list):
        if isinstance(actual, list) and len(actual) == len(expected):
            for index, items in enumerate(zip(expected, actual, strict=True)):
                yield from _pair(f"{name}[{index}]", *items)
            return
    elif isinstance(expected, dict):
        if isinstance(actual, dict) and actual.keys() == expected.keys():
            for key, item in expected.items():
                # A dict holds Python scalars, which have a kind but no width.
                is_same_kind = type(actual[key]) is type(item.value.item())
                yield from _pair(
                    f"{name}[{key!r}]",
                    item,
                    np.array(actual[key], item.value.dtype if is_same_kind else None),
                )
            return
    elif actual is None:
        return
    raise _MismatchError(f"{name}: expected {_kind(expected)}, got {_kind(actual)}")


def _kind(value: Any) -> str:
    if isinstance(value, Expected | np.ndarray):
        return signature(value.value if isinstance(value, Expected) else value)
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a map with the keys {list(value)}"
    return value.text if isinstance(value, Junk) else "no value"


def summary(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{signature(value)} {' '.join(preview(value.reshape(-1), 24).split())}"
    if isinstance(value, list) and value:
        return "; ".join(map(summary, value))
    return repr(value) if isinstance(value, dict) else _kind(value)


def _difference(pair: _Pair, shown: Array, count: int, feeds: dict[str, Value]) -> str:
    expected, actual = pair.expected, pair.actual
    if expected.accepts is not None:
        return f"{pair.name}: expected {expected.rule}, got {summary(actual)}"
    at = tuple(int(i) for i in np.argwhere(shown)[0])
    where = str(list(at)) if at else ""

    def element(tensor: Array) -> str:
        return preview(np.asarray(tensor[at], tensor.dtype), 1)

    bound = f" ± {expected.error[at]:.2g}" if expected.error is not None and expected.error[at] else ""
    line = f"{pair.name}{where}: expected {element(expected.value)}{bound}, got {element(actual)}"
    alongside = [
        f"{name}{where} = {element(value)}"
        for name, value in feeds.items()
        if isinstance(value, np.ndarray) and value.shape == actual.shape
    ]
    return f"{line} ({count} of {actual.size} elements differ)\n{', '.join(alongside)}".strip()
