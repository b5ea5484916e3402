"""A search, in rounds. The models of a round are drawn by what earlier rounds taught, so they run in any order."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.diagnosis import repro
from onnx_conformance.errors import InputError, StartError
from onnx_conformance.execution import cluster
from onnx_conformance.execution.bench import StartedRunner, close_workers, start_all
from onnx_conformance.execution.executors import BATCH_SECONDS, cores, execute, local_executor
from onnx_conformance.gates.expectations import ANSWERS, Expectations
from onnx_conformance.results.rows import Row
from onnx_conformance.search import record as recording
from onnx_conformance.search.conditions import described
from onnx_conformance.search.faults import Fault, original_of, symptom_of
from onnx_conformance.search.record import Record
from onnx_conformance.search.reducing import WITNESS, Reduced
from onnx_conformance.search.tasks import Outcome, reduce_failures, try_models
from onnx_conformance.search.trials import case_of
from onnx_conformance.spec.ids import FOLDERS
from onnx_conformance.workers.disclosure import public_name
from onnx_conformance.workers.runners import Runner, resolve

_SMALLEST_ROUND, _LARGEST_ROUND = 16, 256
_WAVE = 4
"""So many failures are shrunk side by side. More would mostly be repeats of each other."""
_OVERTIME = 0.1
"""The share of its time by which a search may overrun, to shrink the failures that it has in hand."""
_TELLING = 0.5
"""The wariness of a fault's conditions above which a failure that has them is taken for that fault."""
_LOCK = ".lock"


@dataclass(frozen=True)
class Plan:
    runner: Runner
    out: Path
    seed: int
    models: int | None
    seconds: float | None
    """Like `models`, a total, of which a resumed search has used some."""
    timeout: float
    jobs: int | None = None
    scheduler: str | None = None
    resumes: bool = False
    expectations: Expectations = field(default_factory=Expectations)


def search(plan: Plan, on_progress: Callable[[Record], None], on_finding: Callable[[Fault], None]) -> Record:
    """Raises StartError."""
    if plan.runner.takes_programs:
        raise InputError(f"{plan.runner.name} is an exporter. A search makes models, for the other roles.")
    with ExitStack() as stack:
        stack.enter_context(_claimed(plan))
        stack.callback(close_workers)
        on_cluster = stack.enter_context(cluster.cluster_executor(plan.scheduler)) if plan.scheduler else None
        runners = [plan.runner] if plan.runner.name == WITNESS else [plan.runner, resolve(WITNESS)]
        everyone = start_all(runners, max(plan.timeout, 60))
        started, witness = everyone[0], everyone[-1]
        if problem := started.problem or witness.problem:
            raise StartError(problem)
        record = _record(plan, started)
        jobs = plan.jobs or min(cores(), 8)
        executor, jobs = on_cluster or (stack.enter_context(local_executor(jobs)), jobs)
        seconds = cluster.BATCH_SECONDS if on_cluster else BATCH_SECONDS
        submit = partial(
            execute, executor, jobs, started_runners=[started, witness], timeout=plan.timeout, seconds=seconds
        )
        _Search(plan, started, record, submit, on_progress, on_finding).run()
    return record


@contextmanager
def _claimed(plan: Plan) -> Iterator[None]:
    out = plan.out
    is_ours = (out / recording.STATE).exists()
    if is_ours and not plan.resumes:
        raise InputError(f"{out} holds a search. Add --resume to go on with it, or choose another --out.")
    if not is_ours and out.exists() and any(path.name != _LOCK for path in out.iterdir()):
        raise InputError(f"{out} is not empty. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / _LOCK, blocking=False):
            yield
    except Timeout:
        raise InputError(f"Another search is at work in {out}.") from None


def _record(plan: Plan, started: StartedRunner) -> Record:
    about = {
        "runner": str(public_name(plan.runner)),
        "versions": started.versions,
        "claim": plan.runner.claim.record(),
        "seed": plan.seed,
        "suite": version("onnx-conformance"),
    }
    if not (plan.out / recording.STATE).exists():
        record = Record(about)
        record.save(plan.out)
        return record
    record = Record.read(plan.out)
    for key in (key for key, value in about.items() if record.about.get(key) != value):
        raise InputError(
            f"Cannot resume the search in {plan.out}: its {key} was {record.about.get(key)!r}, not {about[key]!r}."
        )
    return record


class _Search:
    def __init__(
        self,
        plan: Plan,
        started: StartedRunner,
        record: Record,
        submit: Callable[..., Iterator[list[Any]]],
        on_progress: Callable[[Record], None],
        on_finding: Callable[[Fault], None],
    ) -> None:
        self.plan, self.started, self.record, self.submit = plan, started, record, submit
        self.on_progress, self.on_finding = on_progress, on_finding
        self.began = time.monotonic() - record.seconds

    def _is_past(self, share: float) -> bool:
        self.record.seconds = time.monotonic() - self.began
        return self.plan.seconds is not None and self.record.seconds > share * self.plan.seconds

    def run(self) -> None:
        record, most = self.record, self.plan.models
        for fault in record.steering.faults:
            self._look_up(fault)
        while not self._is_past(1) and (most is None or record.models < most):
            end = record.models + min(max(record.models // 2, _SMALLEST_ROUND), _LARGEST_ROUND)
            outcomes = self._try(range(record.models, min(end, most or end)))
            self._reduce([outcome for outcome in outcomes if outcome and outcome.failure])
            self._learn(outcomes)
            record.save(self.plan.out)
            self.on_progress(record)
        record.save(self.plan.out)

    def _try(self, numbers: range) -> list[Outcome | None]:
        """When time is up, those of the first models."""
        # A round that is repeated after an interruption must not be steered by its own findings.
        faults = [fault for fault in self.record.steering.faults if fault.model < numbers.start]
        steering = replace(self.record.steering, faults=faults)
        done: dict[int, Outcome | None] = {}
        for batch in self.submit([(self.plan.seed, number, steering) for number in numbers], work=try_models):
            done.update(batch)
            is_over = self._is_past(1)
            self.on_progress(replace(self.record, models=numbers.start + len(done)))
            if is_over:
                break
        return [
            done[number]
            for number in range(numbers.start, next((n for n in numbers if n not in done), numbers.stop))
        ]

    def _learn(self, outcomes: Sequence[Outcome | None]) -> None:
        record, steering = self.record, self.record.steering
        if len(outcomes) >= _SMALLEST_ROUND and not any(outcomes) and not record.sources:
            raise InputError(f"No model can be made within the scope of {self.started.runner.name}.")
        record.models += len(outcomes)
        record.counts["not_made"] += outcomes.count(None)
        for outcome in filter(None, outcomes):
            status = outcome.verdict.status
            record.counts.update({status: 1, "discarded": outcome.discarded})
            record.sources[outcome.source] += 1
            steering.note_tried([*outcome.operators, *outcome.pairs, *outcome.triples, *outcome.ingredients])
            steering.note_met(outcome.patterns, has_failed=bool(outcome.failure))
            if status in ANSWERS:
                steering.note_answered(outcome.ingredients)
                record.operators |= outcome.operators
                record.pairs |= outcome.pairs
        for outcome in filter(None, outcomes):
            if outcome.verdict.status not in ANSWERS:
                steering.note_refused(outcome.ingredients)
        record.counts = +record.counts

    def _reduce(self, failed: list[Outcome]) -> None:
        failed = sorted(failed, key=lambda outcome: (len(outcome.operators), outcome.model))
        while (
            failed := [outcome for outcome in failed if not self._is_explained(outcome)]
        ) and not self._is_past(1 + _OVERTIME):
            wave, failed = failed[:_WAVE], failed[_WAVE:]
            tasks = [(outcome.failure, self.record.steering.faults) for outcome in wave]
            results = {
                reduced.model: reduced
                for batch in self.submit(tasks, work=reduce_failures)
                for reduced in batch
            }
            for outcome in wave:
                self._sort(results[outcome.model])
            self.on_progress(self.record)
        self.record.counts["not_shrunk"] += len(failed)

    def _is_explained(self, outcome: Outcome) -> bool:
        """By a fault whose conditions it has, or by one that raises the same exception."""
        symptom, steering = symptom_of(outcome.verdict), self.record.steering
        for fault in steering.faults:
            if symptom == symptom_of(fault.verdict):
                is_the_same_exception = symptom[2] and not fault.operators.isdisjoint(outcome.operators)
                met = (pattern for pattern in fault.to_avoid() if pattern <= outcome.conditions)
                if is_the_same_exception or any(steering.wariness(pattern) > _TELLING for pattern in met):
                    return True
        return False

    def _sort(self, reduced: Reduced) -> None:
        faults, fault = self.record.steering.faults, reduced.fault
        if fault is None:
            self.record.counts["unconfirmed"] += 1
        elif original := original_of(fault, faults):
            if fault.conditions not in (original.conditions, *original.repeats):
                original.repeats.append(fault.conditions)
        else:
            self._look_up(fault)
            self._write(fault, reduced.sketch)
            faults.append(fault)
            self.record.save(self.plan.out)
            self.on_finding(fault)

    def _look_up(self, fault: Fault) -> None:
        """The expectations may list the finding's own folder, or the fixed case that shows it."""
        own = f"{FOLDERS}/{fault.name}"
        entries = (self.plan.expectations.general.governing(case) for case in (own, fault.shown_by) if case)
        fault.is_expected = any(entry and fault.verdict.status in entry.statuses for entry in entries)
        if fault.is_expected and not fault.shown_by:
            fault.shown_by = own

    def _write(self, fault: Fault, sketch: Sketch) -> None:
        """Elsewhere at first, so that a folder among the findings is always whole."""
        case = case_of(sketch, self.started.runner.claim)
        assert case is not None
        conditions = "; ".join(described(fault.conditions))
        requirement = (
            f"{case.requirement} It seems to take this: {conditions}." if conditions else case.requirement
        )
        case = replace(case, id=f"{FOLDERS}/{fault.name}", requirement=requirement)
        draft, folder = self.plan.out / "finding.partial", self.plan.out / recording.FINDINGS / fault.name
        for unfinished in (draft, folder):
            shutil.rmtree(unfinished, ignore_errors=True)
        repro.write(case, Row(case.id, fault.verdict), self.started, draft, self.plan.timeout)
        folder.parent.mkdir(exist_ok=True)
        draft.rename(folder)
