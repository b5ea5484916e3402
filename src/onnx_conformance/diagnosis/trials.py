"""Putting some of a model's nodes to a runner, on the oracle's values.

An answer that is plainly the oracle's passes at once. Only another one costs the oracle its bounds.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.export import tensors
from onnx_conformance.diagnosis.distances import distance
from onnx_conformance.diagnosis.networks import Piece
from onnx_conformance.diagnosis.sending import Sender
from onnx_conformance.diagnosis.tracing import MEANINGLESS, Trace
from onnx_conformance.diagnosis.validity import excuse_inherited
from onnx_conformance.judging import models, transformers
from onnx_conformance.judging.closeness import size_of
from onnx_conformance.judging.controls import Controls
from onnx_conformance.oracle import Answer, Arithmetic, UnknownOperatorError, best_values, evaluate
from onnx_conformance.oracle.arithmetic import AS_DECLARED, BFLOAT16, FLOAT16, FLOAT32
from onnx_conformance.oracle.evaluator import DIVERGED, DivergedError
from onnx_conformance.oracle.expected import identical
from onnx_conformance.oracle.networks import evaluate_network
from onnx_conformance.results.verdicts import PASSED, Stage, Status, Verdict
from onnx_conformance.spec.types import epsilon, is_float, is_integer
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.worker import Reply

REQUIREMENT = "Each node means what the specification says, alone and beside its neighbours."
NOT_APPLICABLE = Verdict(Status.UNSPECIFIED, open_points="the runner takes no such model")
_FEW_NODES = 16
_PLAIN_ULPS, _MOST_GROWTH = 16, 16
_MOST_PIECE_BYTES = 1 << 30
_PRECISION_TYPES = {"tf32": FLOAT16, "float16": FLOAT16, "bfloat16": BFLOAT16}


@dataclass(frozen=True)
class Outcome:
    """What a runner did with a model, before any bounds are known."""

    reply: Reply
    verdict: Verdict | None
    """None for an answer that is neither plainly right nor missing."""
    error: float = 0.0


class Bench:
    def __init__(self, trace: Trace, sender: Sender) -> None:
        self.trace, self.network, self.sender = trace, trace.network, sender
        runner = sender.started.runner
        self._precision = runner.claim.precision
        self._narrows = runner.settings.transformer.narrows_to_float16
        self.controls = Controls(self.network.model, lambda model, feeds: sender.piece(Piece(model, feeds)))
        self.minds_zeros = False
        """Whether the sign of a zero counts. It does in a small model, and in a network it would only be noise."""

    def piece(self, places: Collection[int], outputs: Collection[str] | None = None) -> Piece:
        """What follows from shapes is a constant, as it can be to a runner that has the whole model."""
        network = self.network
        results = self.trace.of(network.results_of(places) if outputs is None else outputs)
        return network.piece(places, self.trace.of(network.needs_of(places)), results, network.foreknown)

    def opening(self, places: Collection[int]) -> Piece:
        """The model's first nodes, with its inputs as it declares them, and outputs of which only the rank is said."""
        network = self.network
        results = self.trace.of(network.results_of(places))
        piece = network.piece(places, self.trace.of(network.needs_of(places)), results, network.constants)
        for value in piece.model.graph.input:
            if value.name in network.inputs and network.inputs[value.name].type.tensor_type.HasField("shape"):
                value.type.CopyFrom(network.inputs[value.name].type)
        for dim in (dim for value in piece.model.graph.output for dim in value.type.tensor_type.shape.dim):
            dim.Clear()
        return piece

    def glance(self, places: Collection[int]) -> Verdict | None:
        if self.network.weight_of(places) > _MOST_PIECE_BYTES:
            return NOT_APPLICABLE
        return self._try(self.piece(places)).verdict

    def on(self, places: Collection[int], outputs: Collection[str] | None = None) -> tuple[Verdict, float]:
        """With how far off the answer is."""
        if self.network.weight_of(places) > _MOST_PIECE_BYTES:
            return NOT_APPLICABLE, 0.0
        piece = self.piece(places, outputs)
        outcome = self._try(piece)
        return outcome.verdict or self.judge(piece, outcome.reply), outcome.error

    def _try(self, piece: Piece) -> Outcome:
        names, reply = [value.name for value in piece.model.graph.output], self.sender.piece(piece)
        given = reply.outputs[0] if reply.outcome == "outputs" else None
        if isinstance(given, list) and len(given) == len(names):
            reply = replace(reply, outputs=[list(map(self._in_its_type, names, given))])
        return self.outcome(piece, reply, [self.trace[name] for name in names])

    @np.errstate(all="ignore")
    def _in_its_type(self, name: str, actual: Value) -> Value:
        """A runner may hold in another width what the whole model never shows."""
        expected = self.trace[name]
        if name in self.network.outputs or not all(isinstance(x, np.ndarray) for x in (actual, expected)):
            return actual
        is_alike = any(
            is_kind(actual.dtype) and is_kind(expected.dtype) for is_kind in (is_float, is_integer)
        )
        return actual.astype(expected.dtype, copy=False) if is_alike else actual

    def outcome(self, piece: Piece, reply: Reply, expected: Sequence[Value] | None) -> Outcome:
        if failure := self.failure(piece.model, reply):
            return Outcome(reply, failure)
        actual = self._answer(piece, reply)
        if expected is None or not isinstance(actual, list) or len(actual) != len(expected):
            return Outcome(reply, None, np.inf)
        count = sum(node.op_type != "Constant" for node in piece.model.graph.node)
        if all(self._is_plainly(*pair, count) for pair in zip(actual, expected, strict=True)):
            return Outcome(reply, PASSED)
        return Outcome(reply, None, max(map(distance, actual, expected)))

    def failure(self, model: onnx.ModelProto, reply: Reply) -> Verdict | None:
        """Whatever needs no right answer to tell."""
        if reply.outcome == "inapplicable":
            return NOT_APPLICABLE
        if reply.outcome not in ("outputs", "model"):
            return models.failure(reply, None if self.sender.runs_models else Stage.TRANSFORM)
        if reply.outcome == "outputs":
            return None
        try:
            transformed = onnx.load_from_string(reply.model)
        except DecodeError as error:
            return Verdict(Status.WRONG, str(error), Stage.VALIDITY).tidied()
        excuse_inherited(model, transformed)
        verdict = transformers.judge_form(model, transformed)
        return verdict and verdict.tidied()

    def _answer(self, piece: Piece, reply: Reply) -> Value:
        if reply.outcome == "outputs":
            return reply.outputs[0]
        with suppress(*MEANINGLESS, UnknownOperatorError):
            return best_values(onnx.load_from_string(reply.model), piece.feeds)
        return None

    def case(self, piece: Piece) -> Case:
        def answer(_: int, arithmetic: Arithmetic) -> Answer:
            if sum(node.op_type != "Constant" for node in piece.model.graph.node) > _FEW_NODES:
                return evaluate_network(piece.model, piece.feeds, arithmetic)
            return evaluate(piece.model, piece.feeds, arithmetic, steady_shapes=True)

        content, answers = piece.model.SerializeToString(), [answer(0, AS_DECLARED)]
        for expected in () if self.minds_zeros else tensors(answers[0].plain):
            expected.signed_zero = False
        return Case(
            "diagnosis", REQUIREMENT, piece.model, content, [piece.feeds], answers, answer, "",
            precision=self._precision,
        )  # fmt: skip

    def judge(self, piece: Piece, reply: Reply) -> Verdict:
        """By the suite's own rules."""
        try:
            case = self.case(piece)
            if self.sender.runs_models:
                return models.judge(case, reply).tidied()
            in_float16 = transformers.narrowed(case) if self._narrows else None
            if self._narrows and in_float16 is None:
                return Verdict(Status.UNSPECIFIED, open_points="float16 cannot carry its values")
            return (transformers.judge_transformed(case, reply, in_float16) or NOT_APPLICABLE).tidied()
        except DivergedError:
            return Verdict(Status.UNSPECIFIED, open_points=DIVERGED)

    @np.errstate(all="ignore")
    def _is_plainly(self, actual: Value, expected: Value, count: int) -> bool:
        """Off by no more than `count` nodes usually are."""
        if isinstance(expected, list):
            is_as_long = isinstance(actual, list) and len(actual) == len(expected)
            return is_as_long and all(map(self._is_plainly, actual, expected, [count] * len(expected)))
        if not (isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray)):
            return False
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return False
        same = identical(actual, expected, self.minds_zeros)
        if same.all() or not is_float(expected.dtype):
            return bool(same.all())
        real = expected.astype(np.float64)
        gap = np.abs(actual.astype(np.float64) - real)
        is_near = (gap > 0) & (gap <= self._share(expected.dtype, count) * size_of(real)) & np.isfinite(real)
        return bool((same | is_near).all())

    def _share(self, dtype: np.dtype, count: int) -> float:
        growth = min(sqrt(count), _MOST_GROWTH)
        if dtype == FLOAT32 and (self._precision or self._narrows):
            dtype = _PRECISION_TYPES[self._precision or "float16"]
        if dtype.itemsize >= 4:
            return _PLAIN_ULPS * growth * epsilon(dtype)
        return min(growth * epsilon(dtype), 1 / 64) if count > 1 and dtype.itemsize == 2 else 0.0
