"""Training a model by its `training_info`, on any runner that can run the graphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing

from onnx import ModelProto

from onnx_conformance.errors import InputError
from onnx_conformance.spec.training_info import Feeds, Step, drive
from onnx_conformance.spec.training_validity import require_valid_training_info
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.roles import RUN_MODELS
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.worker import Worker


class RunnerError(Exception):
    """The runner refused one of the graphs, or failed on it."""


def train(
    model: ModelProto, batches: Iterable[Feeds], runner: str, *, initialize: bool = False, timeout: float = 60
) -> Iterator[Step]:
    """Yields a step for each graph that has run. Without `initialize`, training goes on from the stored values.

    `runner` is as for `--runner`. Raises InputError for an invalid model or batch, and StartError.
    """
    if not model.training_info:
        raise InputError("The model has no training_info.")
    require_valid_training_info(model)
    found = resolve(runner)
    if found.role not in RUN_MODELS:
        raise InputError(f"{found.name} is a {found.role}, and runs no models.")
    return _steps(model, batches, Worker(found, prepare(found)), initialize, timeout)


def _steps(
    model: ModelProto, batches: Iterable[Feeds], worker: Worker, initialize: bool, timeout: float
) -> Iterator[Step]:
    def run(plain: ModelProto, feeds: dict[str, Value]) -> list[Value]:
        reply = worker.run(plain.SerializeToString(), [feeds], timeout)
        if reply.outcome != "outputs":
            raise RunnerError(f"{reply.outcome} on {worker.runner.name}: {reply.message}")
        outputs = reply.outputs[0]
        if not isinstance(outputs, list) or len(outputs) != len(plain.graph.output):
            raise RunnerError(f"{worker.runner.name} did not return {len(plain.graph.output)} outputs.")
        return outputs

    with closing(worker):
        yield from drive(model, batches, run, initialize=initialize)
