"""Batches of cases, handed to any `concurrent.futures.Executor`."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from onnx_conformance.execution.bench import StartedRunner, close_workers

BATCH_SECONDS = 0.4
"""Long enough to hide the cost of a task, and short enough that an interrupt loses little."""
_LARGEST_BATCH = 500

_T = TypeVar("_T")
_R = TypeVar("_R")
Work = Callable[[Sequence[_T], Sequence[StartedRunner], float], list[_R]]
"""What is done with a batch of tasks, given the runners and a time limit."""


class _Inline(Executor):
    """One job needs no second process."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def _join_pool(collects_after: int) -> None:
    """Leave Ctrl-C to the main process, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(collects_after)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def local_executor(jobs: int) -> Iterator[Executor]:
    if jobs == 1:
        yield _Inline()
        return
    close_workers()
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _join_pool, gc.get_threshold()[:1])
    try:
        yield pool
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown(cancel_futures=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _timed(
    work: Work[_T, _R], tasks: Sequence[_T], started_runners: Sequence[StartedRunner], timeout: float
) -> tuple[float, list[_R]]:
    start = time.monotonic()
    results = work(tasks, started_runners, timeout)
    return (time.monotonic() - start) / len(tasks), results


def execute(
    executor: Executor,
    jobs: int,
    tasks: Sequence[_T],
    started_runners: Sequence[StartedRunner],
    timeout: float,
    seconds: float,
    work: Work[_T, _R],
) -> Iterator[list[_R]]:
    """The results of each batch, as it finishes. Batches grow and shrink to take about `seconds`."""
    pending: set[Future[tuple[float, list[_R]]]] = set()
    start, size = 0, 1
    while pending or start < len(tasks):
        while start < len(tasks) and len(pending) < 2 * jobs - 1:
            batch = tasks[start : start + size]
            pending.add(executor.submit(partial(_timed, work), batch, started_runners, timeout))
            start += size
        done, pending = wait(pending, return_when=FIRST_COMPLETED)
        for future in done:
            seconds_each, results = future.result()
            size = max(1, min(2 * size, _LARGEST_BATCH, int(seconds / (seconds_each + 1e-6))))
            yield results
