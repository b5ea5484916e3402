"""The workers of one process, and the unit of work that they are given: a batch of cases."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from onnx import parser

from onnx_conformance.cases import keeping
from onnx_conformance.cases.case import AnyCase, Ref
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.errors import ExtraError, InputError, StartError
from onnx_conformance.judging.examiners import examine
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.texts import tidy
from onnx_conformance.workers.environments import Launch, prepare
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.worker import START_SECONDS, Worker

_CANARY = """
<ir_version: 7, opset_import: ["": 13]>
canary (float[2] A, float[2] B) => (float[2] C) { C = Add(A, B) }
"""

_BUILDING_SECONDS = 0.05
_WORKERS: dict[str, Worker] = {}
_T = TypeVar("_T")


@dataclass(frozen=True)
class StartedRunner:
    """A runner whose environment is ready, or the reason why it is not."""

    runner: Runner
    launch: Launch | None
    versions: dict[str, str]
    problem: str = ""

    @property
    def label(self) -> str:
        label = RunnerName.parse(self.runner.name).label(next(iter(self.versions.values()), ""))
        precision = self.runner.claim.precision
        return f"{label} at {precision} precision" if precision else label


def start_all(runners: Sequence[Runner], timeout: float) -> list[StartedRunner]:
    """Start each runner and try a canary on it, so that a broken install is reported once."""
    problems = {}
    for runner in runners:
        try:
            _worker(runner, prepare(runner)).start()
        except StartError as error:
            problems[runner.name] = str(error)
    started_runners = []
    for runner in runners:
        if runner.name not in problems:
            worker = _WORKERS[runner.name]
            try:
                _try_canary(worker, timeout)
                started_runners.append(StartedRunner(runner, worker.launch, worker.versions))
                continue
            except StartError as error:
                worker.close()
                problems[runner.name] = str(error)
        started_runners.append(
            StartedRunner(runner, None, {}, tidy(f"{runner.name} did not start: {problems[runner.name]}"))
        )
    return started_runners


def _try_first_program(worker: Worker, timeout: float) -> None:
    """An exporter's canary is its first program, which also pays for what the exporter imports late."""
    worker.ready()
    for ref in Selection().refs([worker.runner])[:1]:
        is_known_good = worker.runner.is_built_in
        row = examine(ref.build(), worker, START_SECONDS if is_known_good else timeout)()
        is_broken = row.status in (Status.ERROR, Status.CRASH, Status.TIMEOUT) and is_known_good
        if is_broken or row.status is Status.HARNESS_ERROR:
            raise StartError(f"it cannot export {ref.id}: {row.message}")


def _try_canary(worker: Worker, timeout: float) -> None:
    if worker.runner.takes_programs:
        _try_first_program(worker, timeout)
        return
    model = parser.parse_model(_CANARY).SerializeToString()
    feeds = {"A": np.array([1, 2], np.float32), "B": np.array([3, 4], np.float32)}
    is_known_good = worker.runner.is_built_in
    reply = worker.run(model, [feeds], START_SECONDS if is_known_good else timeout)
    # Our own runners are known to add two vectors. Someone else's may fail at it on its own account.
    if reply.blames_environment or (is_known_good and reply.outcome in ("error", "crash", "timeout")):
        raise StartError(f"it cannot add two vectors: {reply.message}")


def _worker(runner: Runner, launch: Launch | None) -> Worker:
    assert launch is not None
    worker = _WORKERS.get(runner.name)
    if worker is None or (worker.runner, worker.launch) != (runner, launch):
        if worker is not None:
            worker.close()
        worker = _WORKERS[runner.name] = Worker(runner, launch)
    return worker


def worker_of(started: StartedRunner) -> Worker:
    return _worker(started.runner, started.launch)


def close_workers() -> None:
    while _WORKERS:
        _WORKERS.popitem()[1].close()


def _ask(started: StartedRunner, case: AnyCase | Row, timeout: float) -> Row | Callable[[], Row]:
    """A case that could not be built is its result already."""
    return case if isinstance(case, Row) else examine(case, worker_of(started), timeout)


def _guarded(case_id: str, words: str, step: Callable[[], _T]) -> _T | Row:
    """A fault of the suite's costs one case, and is held against no backend."""
    try:
        return step()
    except InputError:
        raise
    except ExtraError as error:
        return Row(case_id, Verdict(Status.HARNESS_ERROR, str(error)))
    except StartError as error:
        return Row(case_id, Verdict(Status.HARNESS_ERROR, tidy(f"A worker did not start: {error}")))
    except Exception as error:
        return Row(case_id, Verdict(Status.HARNESS_ERROR, tidy(f"{words}: {error!r}")))


Task = tuple[Ref, tuple[int, ...]]
"""A case, and the positions of the runners that still owe a result on it."""


def _built(tasks: Sequence[Task]) -> Iterator[list[tuple[str, AnyCase | Row, tuple[int, ...]]]]:
    """The cases, a few at a time. Large ones are slow to build, so the time also bounds the memory."""
    built, start = [], time.monotonic()
    for ref, owing in tasks:
        built.append(
            (ref.id, _guarded(ref.id, "The case could not be built", partial(keeping.built, ref)), owing)
        )
        if time.monotonic() > start + _BUILDING_SECONDS:
            yield built
            built, start = [], time.monotonic()
    yield built


def run_batch(
    tasks: Sequence[Task], started_runners: Sequence[StartedRunner], timeout: float
) -> list[tuple[int, Row]]:
    """Build each case once and give it to each runner. Workers outlive the batch.

    Several cases are built, then run, then judged, because taking turns at each would empty the CPU's caches.
    """
    rows: list[tuple[int, Row]] = []
    words = "The outputs could not be judged"
    for built in _built(tasks):
        for index, started in enumerate(started_runners):
            asked = [
                (name, _guarded(name, words, partial(_ask, started, case, timeout)))
                for name, case, owing in built
                if index in owing
            ]
            rows += [(index, v if isinstance(v, Row) else _guarded(name, words, v)) for name, v in asked]
    return rows
