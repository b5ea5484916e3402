"""Batches of cases, handed to any `concurrent.futures.Executor`."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from onnx_conformance.execution.bench import StartedRunner, Task, close_workers, run_batch
from onnx_conformance.results.rows import Row

BATCH_SECONDS = 0.4
"""Long enough to hide the cost of a task, and short enough that an interrupt loses little."""
_LARGEST_BATCH = 500


class _Inline(Executor):
    """One job needs no second process."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def _join_pool() -> None:
    """Leave Ctrl-C to the main process, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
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
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _join_pool)
    try:
        yield pool
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown(cancel_futures=True)


def _timed(
    tasks: Sequence[Task], started_runners: Sequence[StartedRunner], timeout: float
) -> tuple[float, list[tuple[int, Row]]]:
    start = time.monotonic()
    rows = run_batch(tasks, started_runners, timeout)
    return (time.monotonic() - start) / len(tasks), rows


def execute(
    executor: Executor,
    jobs: int,
    tasks: Sequence[Task],
    started_runners: Sequence[StartedRunner],
    timeout: float,
    seconds: float,
) -> Iterator[list[tuple[int, Row]]]:
    """The rows of each batch, as it finishes. Batches grow and shrink to take about `seconds`."""
    pending: set[Future[tuple[float, list[tuple[int, Row]]]]] = set()
    start, size = 0, 1
    while pending or start < len(tasks):
        while start < len(tasks) and len(pending) < 2 * jobs - 1:
            pending.add(executor.submit(_timed, tasks[start : start + size], started_runners, timeout))
            start += size
        done, pending = wait(pending, return_when=FIRST_COMPLETED)
        for future in done:
            seconds_each, rows = future.result()
            size = max(1, min(2 * size, _LARGEST_BATCH, int(seconds / (seconds_each + 1e-6))))
            yield rows
