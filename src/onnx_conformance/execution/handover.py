"""Training that starts in one framework and continues in another, with one ONNX file between them."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, helper, numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.errors import InputError, StartError
from onnx_conformance.execution.judge import judge
from onnx_conformance.execution.training import INAPPLICABLE, StoppedError, Training, at
from onnx_conformance.results.rows import Row, Status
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
from onnx_conformance.workers.worker import Reply, Worker

TOLERANCE = 1e-5
"""Absolute, or relative to a tensor's largest element where that is above 1."""

_UPDATE = Stage(0, 0)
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


class HandOver(Training):
    """The runner takes over halfway, from the runner that its settings name or else from itself."""

    def __call__(self, case: Case, worker: Worker, timeout: float) -> Row:
        start = Checkpoint.read(case.model_bytes)
        if worker.runner.role == "transformer":
            return judge(case, INAPPLICABLE)
        try:
            _train(case, worker, start, [], timeout)  # Before another framework is installed for nothing.
            return self._hand_over(case, worker, start, timeout)
        except StoppedError as stopped:
            return stopped.row

    def _hand_over(self, case: Case, worker: Worker, start: Checkpoint, timeout: float) -> Row:
        half, feeds = len(self.batches) // 2, case.feeds[0]
        before, after = list(self.batches[:half]), list(self.batches[half:])
        try:
            sender = _sender(worker)
            whole, first = (_train(case, sender, start, b, timeout) for b in (before + after, before))
            saved = onnx.load_from_string(first.end.file)
            theirs = self._predictions(case, sender, saved, timeout)
            self._require_faithful(case, saved, after, whole.losses[half:])
        except (StartError, InputError, StoppedError) as error:
            words = error.row.message if isinstance(error, StoppedError) else error
            status = "harness_error"
            if not worker.runner.settings.importer.takes_over_from and isinstance(error, StoppedError):
                status = error.row.status
            return judge(case, Reply(status, f"The first half could not be trained and saved: {words}"))

        ours = self._predictions(case, worker, saved, timeout)
        second = _train(case, worker, first.end, after, timeout)
        forgotten = {name: value for name, value in start.values.items() if name not in start.states}
        control = _train(case, worker, first.end.holding(forgotten), after, timeout)

        def gaps(leg: _Leg) -> dict[str, float]:
            losses = zip(leg.losses, whole.losses[half:], strict=True)
            found = {f"the loss at step {half + n + 1}": _gap(*pair) for n, pair in enumerate(losses)}
            return found | {
                name: _gap(leg.end.values[name], value) for name, value in whole.end.values.items()
            }

        found = {f"the prediction for {', '.join(feeds)}": max(map(_gap, ours, theirs))} | gaps(second)
        control_gap = max(gap for name, gap in gaps(control).items() if name.startswith("the loss"))
        journey = f"{first.framework}, then {second.framework}"
        if far := [name for name, gap in found.items() if gap > TOLERANCE]:
            reply = Reply(
                "wrong", f"{journey}: {far[0]} is {found[far[0]]:.2g} from that of {whole.framework} alone."
            )
            row = judge(case, reply)
        elif control_gap <= TOLERANCE:
            row = judge(
                case, Reply("harness_error", "A control that drops the optimizer's state matches too.")
            )
        else:
            row = Row(case.id, Status.PASS, digest=case.digest)
        curves = {f"{whole.framework} alone": whole.losses, journey: first.losses + second.losses}
        details = {
            "curves": {label: [_json(loss) for loss in losses] for label, losses in curves.items()},
            "handover": half,
            "difference": _json(max(found.values())),
            "control": _json(control_gap),
        }
        return replace(row, details=details)

    def _predictions(self, case: Case, worker: Worker, saved: ModelProto, timeout: float) -> list[Array]:
        reply = worker.run(saved.SerializeToString(), case.feeds, timeout)
        row = judge(self.stage_case(case, saved, case.feeds[0]), reply)
        if row.status is not Status.PASS:
            raise StoppedError(at("The saved file's predictions", row))
        return list(reply.outputs[0])

    def _require_faithful(
        self, case: Case, saved: ModelProto, batches: list[Feeds], losses: list[float]
    ) -> None:
        """By ONNX's own meaning the file must go on as its framework does, or the receiver is not to blame."""
        name = onnx.load_from_string(Checkpoint.read(saved.SerializeToString()).loss).graph.output[0].name
        for step, loss in zip(
            drive(saved, batches[:3], self.by_oracle, initialize=False), losses, strict=False
        ):
            if _gap(step.outputs[name], loss) > TOLERANCE:
                words = f"from the file, the oracle reaches a loss of {step.outputs[name]} and not {loss}"
                raise StoppedError(at(step.stage, judge(case, Reply("wrong", words))))


def _train(case: Case, worker: Worker, start: Checkpoint, batches: list[Feeds], timeout: float) -> _Leg:
    reply = worker.call("optimize", [*start.arguments(), batches], timeout)
    if reply.outcome != "outputs":
        raise StoppedError(judge(case, reply))
    try:
        result = reply.outputs[0]
        losses = [float(loss) for loss, _ in zip(result["losses"], batches, strict=True)]
        return _Leg(str(result["framework"]), losses, start.updated(result))
    except (LookupError, TypeError, ValueError, InputError) as error:
        raise StoppedError(
            judge(case, Reply("wrong", f"`optimize` gave no usable result: {error!r}"))
        ) from None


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
