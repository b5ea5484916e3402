"""Giving a started runner a user's model, or a piece of one, whatever its size."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from onnx_conformance.diagnosis.networks import Piece
from onnx_conformance.diagnosis.weights import StoredModel
from onnx_conformance.errors import StartError
from onnx_conformance.execution.bench import StartedRunner, close_workers, start_all, worker_of
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.roles import RUN_MODELS
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.worker import Reply

_SENT_WHOLE = 64 << 20
"""A larger model goes as a file, since a message is copied several times on its way."""
_COPIES = 4
"""How many times its weights a backend may hold while it loads a model."""
_BYTES_PER_TIMEOUT = 512 << 20


@contextmanager
def running(runner: Runner, timeout: float) -> Iterator[StartedRunner]:
    """Raises StartError."""
    try:
        [started] = start_all([runner], timeout)
        if started.problem:
            raise StartError(started.problem)
        yield started
    finally:
        close_workers()


@dataclass(frozen=True)
class Sender:
    started: StartedRunner
    timeout: float

    @property
    def label(self) -> str:
        return self.started.label

    @property
    def runs_models(self) -> bool:
        return self.started.runner.role in RUN_MODELS

    def piece(self, piece: Piece) -> Reply:
        return self._send(piece.model.SerializeToString(), piece.feeds)

    def model(self, stored: StoredModel, feeds: Mapping[str, Value]) -> Reply:
        worker = worker_of(self.started)
        worker.make_room(_COPIES * stored.size)
        if stored.size > _SENT_WHOLE and self.runs_models:
            with TemporaryDirectory() as folder:
                reply = worker.run_file(stored.as_file(Path(folder)), [feeds], self._time_for(stored.size))
            if reply.outcome != "inapplicable":
                return reply
        return self._send(stored.whole().SerializeToString(), feeds)

    def _send(self, model: bytes, feeds: Mapping[str, Value]) -> Reply:
        return worker_of(self.started).run(model, [feeds] * self.runs_models, self._time_for(len(model)))

    def _time_for(self, size: int) -> float:
        return self.timeout * (1 + size // _BYTES_PER_TIMEOUT)
