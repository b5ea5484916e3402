"""A Dask cluster as the executor of a run. Each of its workers builds the runners' environments for itself."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from onnx_conformance.errors import InputError
from onnx_conformance.execution.bench import StartedRunner, close_workers
from onnx_conformance.workers.environments import Launch, prepare
from onnx_conformance.workers.runners import Runner, resolve

BATCH_SECONDS = 3.0
"""A task costs Dask some 30 ms."""
_PATIENCE_SECONDS = 15
_TLS_SETTINGS = (
    "Set `ca-file`, `client.cert` and `client.key` under `distributed.comm.tls` in Dask's configuration."
)
_ONE_BATCH_AT_A_TIME = threading.Lock()
"""The threads of a Dask worker share its backends."""


class _OnCluster(Executor):
    def __init__(self, dask: Executor) -> None:
        self._dask = dask

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        tasks, started_runners, timeout = args
        # Launches hold this machine's paths and environment variables. Dask would look inside a bare list.
        return self._dask.submit(
            _Batch(fn, tasks, [replace(e, launch=None) for e in started_runners], timeout)
        )


class _Batch:
    def __init__(
        self,
        function: Callable[..., Any],
        tasks: Sequence[Any],
        started_runners: Sequence[StartedRunner],
        timeout: float,
    ) -> None:
        self.function, self.tasks, self.started_runners, self.timeout = (
            function,
            tasks,
            started_runners,
            timeout,
        )

    def __call__(self) -> Any:
        with _ONE_BATCH_AT_A_TIME:
            return self.function(
                self.tasks, [_here(started) for started in self.started_runners], self.timeout
            )


def _here(started: StartedRunner) -> StartedRunner:
    if started.problem:
        return started
    runner = started.runner
    if runner.is_built_in and not runner.own_python:
        runner, launch = _built_in(runner.name)
        return replace(started, runner=replace(runner, claim=started.runner.claim), launch=launch)
    return replace(started, launch=prepare(runner))


@cache
def _built_in(name: str) -> tuple[Runner, Launch]:
    """The package may be installed somewhere else on this machine."""
    runner = resolve(name)
    return runner, prepare(runner)


@contextmanager
def cluster_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """Yields the executor, and how many workers it has."""
    try:
        from distributed import Client, Security, rpc
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'onnx-conformance[dask]'") from None

    async def greet(connection: dict[str, Any]) -> None:
        async with rpc(address, timeout=_PATIENCE_SECONDS, connection_args=connection) as scheduler:
            await scheduler.identity()

    try:
        security = Security()  # From Dask's own configuration.
        connection = security.get_connection_args("client")
    except (OSError, ValueError) as error:
        raise InputError(f"Dask's TLS certificates cannot be loaded: {error}. {_TLS_SETTINGS}") from error
    if address.startswith(("tls://", "wss://")) and connection["ssl_context"] is None:
        raise InputError(f"{address} needs certificates. {_TLS_SETTINGS}")
    try:
        asyncio.run(
            greet(connection)
        )  # A Client that cannot connect takes a minute to go, and prints tracebacks.
        client: Any = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False, security=security)
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except (OSError, ValueError, RuntimeError, ImportError) as error:  # Some transports need another package.
        raise InputError(f"There is no Dask scheduler with a worker at {address}: {error}") from error
    with client:
        yield _OnCluster(client.get_executor(pure=False)), len(client.nthreads())
        client.run(_close, on_error="ignore")


def _close() -> None:
    if _ONE_BATCH_AT_A_TIME.acquire(blocking=False):  # Otherwise another run is using them.
        close_workers()
        _ONE_BATCH_AT_A_TIME.release()
