"""Finding the first node, or the few neighbouring nodes, where a runner goes wrong on a model.

Each node is run together with its nearest ancestors, on the oracle's values. So no rounding is inherited from
further up, and a fusion still fires, since nothing becomes an output that the whole model keeps to itself.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from onnx_conformance.analysis.causes import gist
from onnx_conformance.diagnosis.pieces import Piece, Traced
from onnx_conformance.diagnosis.validity import rankless
from onnx_conformance.errors import InputError
from onnx_conformance.judging.models import failure, judge
from onnx_conformance.oracle.expected import identical
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.types import epsilon, is_float
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.worker import Worker

NEIGHBOURHOOD = 8
_MISMATCHES = (Status.WRONG, Status.IMPRECISE)
_FAULTS = (Status.UNSUPPORTED, Status.ERROR, Status.CRASH, Status.TIMEOUT)
_PLAINLY_RIGHT = Verdict(Status.PASS)


@dataclass(frozen=True)
class Finding:
    places: list[int]
    """The fewest nodes that show it."""
    piece: Piece
    verdict: Verdict


@dataclass(frozen=True)
class Bench:
    traced: Traced
    worker: Worker
    timeout: float

    def verdict(self, piece: Piece, expected: Sequence[Value] | None = None) -> Verdict:
        """Outputs that are plainly the `expected` ones spare the oracle its bounds."""
        reply = self.worker.run(piece.model.SerializeToString(), [piece.feeds], self.timeout)
        if reply.outcome == "inapplicable":
            raise InputError(
                f"{self.worker.runner.name} cannot be given this model with these inputs. "
                "If one of them overrides an initializer, leave it out."
            )
        if reply.outcome != "outputs":
            return failure(reply)
        if expected is not None and _are_plainly(reply.outputs[0], expected):
            return _PLAINLY_RIGHT
        return judge(piece.case(), reply).tidied()

    def on(self, places: Collection[int], outputs: Collection[str] | None = None) -> Verdict:
        if self.traced.foreign.intersection(places):
            return Verdict(Status.UNSPECIFIED)
        piece = self.traced.piece(places, outputs)
        return self.verdict(piece, [self.traced.values[value.name] for value in piece.model.graph.output])

    def whole(self) -> Verdict:
        traced = self.traced
        if traced.foreign:
            reply = self.worker.run(traced.model.SerializeToString(), [traced.feeds], self.timeout)
            if reply.outcome == "outputs":
                return Verdict(Status.UNSPECIFIED, "It has nodes that no specification covers.")
        expected = [traced.values[value.name] for value in traced.model.graph.output]
        return self.verdict(Piece(traced.model, traced.feeds), expected)


def _are_plainly(actual: Value, expected: Value) -> bool:
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(map(_are_plainly, actual, expected))
        )
    if not (isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray)):
        return False
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    same = identical(actual, expected, True)
    if same.all() or not is_float(expected.dtype) or expected.dtype.itemsize < 4:
        return bool(same.all())
    size = np.abs(expected[np.isfinite(expected)])
    with np.errstate(all="ignore"):
        reach = 16 * epsilon(expected.dtype) * (np.abs(expected) + np.median(size) if size.size else 0)
        return bool(
            (same | ((np.abs(actual - expected) <= reach) & (actual != expected) & np.isfinite(reach))).all()
        )


def shows(whole: Verdict) -> Callable[[Verdict], bool]:
    """Whether a piece's result is the fault that is looked for. A piece may be refused for reasons of its own."""
    if whole.status in _FAULTS:
        cause = gist(whole.message, "")
        return lambda verdict: (
            verdict.status is whole.status
            and (verdict.status is Status.CRASH or gist(verdict.message, "") == cause)
        )
    return lambda verdict: (
        verdict.status is Status.WRONG or (verdict.status is Status.IMPRECISE and whole.status in _MISMATCHES)
    )


def locate(bench: Bench, whole: Verdict, on_progress: Callable[[int, int], None]) -> Finding | None:
    traced, is_it = bench.traced, shows(whole)
    for place, node in enumerate(traced.nodes):
        on_progress(place + 1, len(traced.nodes))
        # What the ancestors may carry in widens the bounds, so a node that is off at all is also tried alone.
        for size in (NEIGHBOURHOOD, 1) if node.op_type != "Constant" else ():
            verdict = bench.on(cone := traced.cone(place, size))
            if is_it(verdict):
                return _fewest(bench, cone, is_it)
            if verdict is _PLAINLY_RIGHT:
                break
    everything = [place for place in range(len(traced.nodes)) if place not in traced.foreign]
    if whole.status in (Status.WRONG, *_FAULTS):
        if is_it(bench.on(everything)):
            return _fewest(bench, everything, is_it)
        _require_valid(traced)
        # It takes what a piece does not keep, such as the model's open dimensions.
        return Finding(everything, Piece(traced.model, traced.feeds), whole)
    return None


def _require_valid(traced: Traced) -> None:
    """A runner that fails on no valid piece of a model may be failing on what makes the model invalid."""
    faults = [
        *traced.faults.values(),
        *(f"it declares no rank for {v.name!r}" for v in rankless(traced.model)),
    ]
    if faults:
        raise InputError(f"The model is not valid: {faults[0]}. The runner fails on no part of it that is.")


def _fewest(bench: Bench, places: list[int], is_it: Callable[[Verdict], bool]) -> Finding:
    """Drop ever shorter runs of nodes, and then outputs, for as long as the fault stays."""
    run = max(len(places) // 2, 1)
    while run:
        count = len(places)
        for dropped in [places[start : start + run] for start in range(0, count, run)][::-1]:
            rest = [place for place in places if place not in dropped]
            if rest and is_it(bench.on(rest)):
                places = rest
        run = run // 2 if run > 1 or len(places) == count else 1
    outputs = [value.name for value in bench.traced.piece(places).model.graph.output]
    for name in list(outputs):
        if (rest_of_outputs := [other for other in outputs if other != name]) and is_it(
            bench.on(places, rest_of_outputs)
        ):
            outputs = rest_of_outputs
    return Finding(places, bench.traced.piece(places, outputs), bench.on(places, outputs))
