"""A search's work, spread over an executor so that no job waits for another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from onnx_conformance.execution.bench import StartedRunner
from onnx_conformance.execution.executors import execute
from onnx_conformance.search.faults import Fault
from onnx_conformance.search.reducing import Failure, Reduced
from onnx_conformance.search.steering import Steering
from onnx_conformance.search.tasks import Outcome, reduce_failures, try_models


class Round:
    """Models that are steered alike. They are tried only as far as it is advanced."""

    def __init__(self, numbers: range, batches: Iterator[list[tuple[int, Outcome | None]]]) -> None:
        self.numbers, self._batches = numbers, batches
        self._done: dict[int, Outcome | None] = {}

    @property
    def count(self) -> int:
        return len(self._done)

    def advance(self) -> bool:
        """Waits for one more batch, if there is any."""
        batch = next(self._batches, [])
        self._done.update(batch)
        return bool(batch)

    def outcomes(self) -> list[Outcome | None]:
        """Up to the first model that has not been tried."""
        end = next((number for number in self.numbers if number not in self._done), self.numbers.stop)
        return [self._done[number] for number in range(self.numbers.start, end)]


@dataclass(frozen=True)
class Crew:
    executor: Executor
    jobs: int
    runners: tuple[StartedRunner, StartedRunner]
    """The one that is searched, and the witness."""
    timeout: float
    batch_seconds: float

    def round(self, seed: int, numbers: range, steering: Steering) -> Round:
        tasks = [(seed, number, steering) for number in numbers]
        return Round(
            numbers,
            execute(
                self.executor, self.jobs, tasks, self.runners, self.timeout, self.batch_seconds, try_models
            ),
        )

    def reduced(
        self, failures: Sequence[Failure], earlier: Sequence[Fault], meanwhile: Round
    ) -> list[Reduced]:
        futures = [
            self.executor.submit(reduce_failures, [(failure, list(earlier))], self.runners, self.timeout)
            for failure in failures
        ]
        while not all(future.done() for future in futures) and meanwhile.advance():
            pass
        return [reduced for future in futures for reduced in future.result()]
