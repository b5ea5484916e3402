"""The examiner of training that starts in one framework and continues in another, with an ONNX file between."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, helper, numpy_helper

from onnx_conformance.cases.exercises import TrainingCase
from onnx_conformance.errors import InputError, StartError
from onnx_conformance.judging.models import failure, unless_open
from onnx_conformance.judging.training import StoppedError, judge_graph
from onnx_conformance.results.verdicts import PASSED, Status, Verdict
from onnx_conformance.spec.schemas import in_force
from onnx_conformance.spec.training_info import (
    DOMAIN,
    OPTIMIZER_STATES,
    Feeds,
    Stage,
    assigned,
    drive,
    with_graph,
)
from onnx_conformance.spec.types import Array
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.worker import Worker

TOLERANCE = 1e-5
"""Absolute, or relative to a tensor's largest element where that is above 1."""

_UPDATE = Stage(0, 0)
_NO_FIRST_HALF = "The first half could not be trained and saved"
_SENDERS: weakref.WeakKeyDictionary[Worker, Worker] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Checkpoint:
    """A file whose one algorithm is a loss, its Gradient and an optimizer, read as a framework needs it."""

    file: bytes
    loss: bytes
    """A model from a batch and the weights to the loss."""
    optimizer: dict[str, Any]
    values: dict[str, Array]
    """The variables."""
    states: dict[str, dict[str, str]]
    """For each weight, the variable that holds each of its states."""
    counter: str

    @classmethod
    def read(cls, file: bytes) -> Checkpoint:
        model = onnx.load_from_string(file)
        held = {name: numpy_helper.to_array(tensor) for name, tensor in _UPDATE.initializers(model).items()}
        graph = _UPDATE.model(model).graph
        gradient, step = (node for node in graph.node if node.domain == DOMAIN)
        rate, counter, *tensors = step.input
        kinds = OPTIMIZER_STATES[step.op_type]
        count = len(tensors) // (2 + len(kinds))
        states = {
            tensors[index]: dict(zip(kinds, tensors[2 * count + index :: count], strict=True))
            for index in range(count)
        }
        schema = in_force(DOMAIN, step.op_type, 1)
        assert schema is not None
        attributes = [*filter(None, schema.attributes.values()), *step.attribute]
        optimizer = {a.name: a.s.decode() or a.f for a in attributes}
        optimizer |= {"name": step.op_type, "rate": float(held[rate])}

        nodes = graph.node[: list(graph.node).index(gradient)]
        loss = helper.make_graph(
            nodes,
            "loss",
            [
                *graph.input,
                *(
                    helper.make_tensor_value_info(t.name, t.data_type, t.dims)
                    for t in graph.initializer
                    if t.name in states
                ),
            ],
            [
                value
                for value in graph.output
                if value.name == helper.get_node_attr_value(gradient, "y").decode()
            ],
            [
                t
                for t in graph.initializer
                if t.name not in states and any(t.name in node.input for node in nodes)
            ],
        )
        values = {name: held[name] for name in _UPDATE.bindings(model)}
        return cls(file, with_graph(model, loss).SerializeToString(), optimizer, values, states, counter)

    def arguments(self) -> list[Any]:
        """Those of an adapter's `optimize`, before the batches."""
        state = {
            "count": int(self.values[self.counter]),
            "weights": {name: self.values[name] for name in self.states},
            "states": {
                w: {kind: self.values[n] for kind, n in own.items()} for w, own in self.states.items()
            },
        }
        return [self.loss, self.optimizer, state]

    def updated(self, state: dict[str, Any]) -> Checkpoint:
        values = {name: state["weights"][name] for name in self.states}
        values |= {n: state["states"][w][kind] for w, own in self.states.items() for kind, n in own.items()}
        return self.holding(values | {self.counter: np.array(state["count"], np.int64)})

    def holding(self, values: dict[str, Array]) -> Checkpoint:
        return Checkpoint.read(
            assigned(onnx.load_from_string(self.file), _UPDATE, values).SerializeToString()
        )


@dataclass(frozen=True)
class _Leg:
    framework: str
    losses: list[float]
    end: Checkpoint


def examine(case: TrainingCase, worker: Worker, timeout: float) -> Verdict | None:
    start = Checkpoint.read(case.model_bytes)
    try:
        _train(worker, start, [], timeout)  # Before another framework is installed for nothing.
        return _hand_over(case, worker, start, timeout)
    except StoppedError as stopped:
        return stopped.verdict


def _hand_over(case: TrainingCase, worker: Worker, start: Checkpoint, timeout: float) -> Verdict:
    batches = list(case.training.batches)
    half = len(batches) // 2
    before, after = batches[:half], batches[half:]
    try:
        sender = _sender(worker)
        whole = _train(sender, start, batches, timeout)
        first = _train(sender, start, before, timeout)
        saved = onnx.load_from_string(first.end.file)
        theirs = _predictions(case, sender, saved, timeout)
        _require_faithful(case, saved, after, whole.losses[half:])
    except (StartError, InputError) as error:
        return Verdict(Status.HARNESS_ERROR, str(error)).at(_NO_FIRST_HALF)
    except StoppedError as stopped:
        verdict = stopped.verdict or Verdict(Status.HARNESS_ERROR, "The runner defines no `optimize`.")
        if worker.runner.settings.importer.takes_over_from:  # The fault is another runner's.
            verdict = replace(verdict, status=Status.HARNESS_ERROR)
        return verdict.at(_NO_FIRST_HALF)

    ours = _predictions(case, worker, saved, timeout)
    second = _train(worker, first.end, after, timeout)
    forgotten = {name: value for name, value in start.values.items() if name not in start.states}
    control = _train(worker, first.end.holding(forgotten), after, timeout)

    gaps = {f"the prediction for {', '.join(case.feeds[0])}": max(map(_gap, ours, theirs))}
    gaps |= _loss_gaps(second, whole)
    gaps |= {name: _gap(second.end.values[name], value) for name, value in whole.end.values.items()}
    control_gap = max(_loss_gaps(control, whole).values())
    journey = f"{first.framework}, then {second.framework}"
    verdict = PASSED
    if far := [name for name, gap in gaps.items() if gap > TOLERANCE]:
        words = f"{journey}: {far[0]} is {gaps[far[0]]:.2g} from that of {whole.framework} alone."
        verdict = Verdict(Status.WRONG, words)
        if case.precision:
            verdict = unless_open(verdict, [f"at {case.precision} precision, two trainings need not agree"])
    elif control_gap <= TOLERANCE:
        verdict = Verdict(Status.HARNESS_ERROR, "A control that drops the optimizer's state matches too.")
    curves = {f"{whole.framework} alone": whole.losses, journey: first.losses + second.losses}
    details = {
        "curves": {label: [_json(loss) for loss in losses] for label, losses in curves.items()},
        "handover": half,
        "difference": _json(max(gaps.values())),
        "control": _json(control_gap),
    }
    return replace(verdict, details=details)


def _loss_gaps(leg: _Leg, whole: _Leg) -> dict[str, float]:
    """How far each loss of a leg that ends the training is from that of the whole."""
    skipped = len(whole.losses) - len(leg.losses)
    pairs = zip(leg.losses, whole.losses[skipped:], strict=True)
    return {f"the loss at step {step}": _gap(*pair) for step, pair in enumerate(pairs, skipped + 1)}


def _predictions(case: TrainingCase, worker: Worker, saved: ModelProto, timeout: float) -> list[Array]:
    reply = worker.run(saved.SerializeToString(), case.feeds, timeout)
    verdict = judge_graph(case, saved, case.feeds[0], reply)
    if verdict.status is not Status.PASS:
        raise StoppedError(verdict.at("The saved file's predictions"))
    return list(reply.outputs[0])


def _require_faithful(
    case: TrainingCase, saved: ModelProto, batches: list[Feeds], losses: list[float]
) -> None:
    """By ONNX's own meaning the file must go on as its framework does, or the receiver is not to blame."""
    name = onnx.load_from_string(Checkpoint.read(saved.SerializeToString()).loss).graph.output[0].name
    steps = drive(saved, batches[:3], case.training.by_oracle, initialize=False)
    for step, loss in zip(steps, losses, strict=False):
        if _gap(step.outputs[name], loss) > TOLERANCE:
            words = f"from the file, the oracle reaches a loss of {step.outputs[name]} and not {loss}"
            raise StoppedError(Verdict(Status.WRONG, words).at(step.stage))


def _train(worker: Worker, start: Checkpoint, batches: list[Feeds], timeout: float) -> _Leg:
    reply = worker.call("optimize", [*start.arguments(), batches], timeout)
    if reply.outcome != "outputs":
        raise StoppedError(None if reply.outcome == "inapplicable" else failure(reply))
    try:
        result = reply.outputs[0]
        losses = [float(loss) for loss, _ in zip(result["losses"], batches, strict=True)]
        return _Leg(str(result["framework"]), losses, start.updated(result))
    except (LookupError, TypeError, ValueError, InputError) as error:
        raise StoppedError(Verdict(Status.WRONG, f"`optimize` gave no usable result: {error!r}")) from None


def _sender(receiver: Worker) -> Worker:
    """It is started once, and lasts as long as the receiver."""
    name = receiver.runner.settings.importer.takes_over_from
    if not name:
        return receiver
    if receiver not in _SENDERS:
        runner = resolve(name)
        shared = (worker for worker in _SENDERS.values() if worker.runner == runner)
        _SENDERS[receiver] = sender = next(shared, None) or Worker(runner, prepare(runner))
        weakref.finalize(receiver, sender.close)
    return _SENDERS[receiver]


def _gap(actual: Any, expected: Any) -> float:
    difference = np.abs(np.subtract(actual, expected, dtype=np.float64)).max()
    return float(np.nan_to_num(difference / max(1, np.abs(expected).max()), nan=np.inf, posinf=np.inf))


def _json(number: float) -> float | None:
    return float(f"{number:.8g}") if np.isfinite(number) else None
