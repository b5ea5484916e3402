"""A search, in rounds. The models of a round are drawn by what earlier rounds taught, so they run in any order."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.diagnosis import repro
from onnx_conformance.errors import InputError, StartError
from onnx_conformance.execution import cluster
from onnx_conformance.execution.bench import StartedRunner, close_workers, start_all
from onnx_conformance.execution.executors import BATCH_SECONDS, cores, local_executor
from onnx_conformance.gates.expectations import ANSWERS, Expectations
from onnx_conformance.results.rows import Row
from onnx_conformance.search import record as recording
from onnx_conformance.search.conditions import described
from onnx_conformance.search.crews import Crew, Round
from onnx_conformance.search.faults import Fault, original_of
from onnx_conformance.search.record import Record
from onnx_conformance.search.reducing import WITNESS, Reduced
from onnx_conformance.search.steering import Steering
from onnx_conformance.search.tasks import Outcome
from onnx_conformance.search.trials import case_of
from onnx_conformance.spec.ids import FOLDERS
from onnx_conformance.workers.disclosure import public_name
from onnx_conformance.workers.runners import Runner, resolve

_SMALLEST_ROUND, _LARGEST_ROUND = 16, 512
_WAVE = 4
"""So many failures are shrunk side by side. More would mostly be repeats of each other."""
_OVERTIME = 0.1
"""The share of its time by which a search may overrun, to shrink the failures that it has in hand."""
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
        crew = Crew(executor, jobs, (started, witness), plan.timeout, seconds)
        _Search(plan, started, record, crew, on_progress, on_finding).run()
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
        crew: Crew,
        on_progress: Callable[[Record], None],
        on_finding: Callable[[Fault], None],
    ) -> None:
        self.plan, self.started, self.record, self.crew = plan, started, record, crew
        self.on_progress, self.on_finding = on_progress, on_finding
        self.began = time.monotonic() - record.seconds

    def _is_past(self, share: float) -> bool:
        self.record.seconds = time.monotonic() - self.began
        return self.plan.seconds is not None and self.record.seconds > share * self.plan.seconds

    def run(self) -> None:
        """While one round's failures are shrunk, the jobs that are left over start on the next round."""
        record = self.record
        for fault in record.findings:
            self._look_up(fault)
        current = self._round(record.models, record.steering.before(record.last_round))
        while current.numbers and not self._is_past(1):
            while not self._is_past(1) and current.advance():
                self.on_progress(replace(record, models=record.models + current.count))
            outcomes = current.outcomes()
            foreseen = record.steering.before(record.models)
            _teach(foreseen, outcomes)
            current = self._round(record.models + len(outcomes), foreseen)
            self._reduce([outcome for outcome in outcomes if outcome and outcome.failure], current)
            self._count(outcomes)
            _teach(record.steering, outcomes)
            record.save(self.plan.out)
            self.on_progress(record)
        record.save(self.plan.out)

    def _round(self, first: int, steering: Steering) -> Round:
        end = first + min(max(first // 4, _SMALLEST_ROUND), _LARGEST_ROUND)
        return self.crew.round(self.plan.seed, range(first, min(end, self.plan.models or end)), steering)

    def _count(self, outcomes: Sequence[Outcome | None]) -> None:
        record = self.record
        if len(outcomes) >= _SMALLEST_ROUND and not any(outcomes) and not record.sources:
            raise InputError(f"No model can be made within the scope of {self.started.runner.name}.")
        record.last_round, record.models = record.models, record.models + len(outcomes)
        record.counts["not_made"] += outcomes.count(None)
        for outcome in filter(None, outcomes):
            record.counts.update({outcome.verdict.status: 1, "discarded": outcome.discarded})
            record.sources[outcome.source] += 1
            if outcome.verdict.status in ANSWERS:
                record.operators |= outcome.operators
                record.pairs |= outcome.pairs
        record.counts = +record.counts

    def _reduce(self, failed: list[Outcome], ahead: Round) -> None:
        steering = self.record.steering
        failed = sorted(failed, key=lambda outcome: (len(outcome.operators), outcome.model))
        while failed := [each for each in failed if not steering.explains(each.verdict, each.conditions)]:
            if self._is_past(1 + _OVERTIME):
                break
            wave, failed = [each.failure for each in failed[:_WAVE] if each.failure], failed[_WAVE:]
            for reduced in self.crew.reduced(wave, steering.faults, meanwhile=ahead):
                self._sort(reduced)
            self.on_progress(self.record)
        self.record.counts["not_shrunk"] += len(failed)

    def _sort(self, reduced: Reduced) -> None:
        faults, fault = self.record.steering.faults, reduced.fault
        if original := original_of(fault, faults):
            if fault.conditions != original.conditions:
                original.repeats.setdefault(fault.conditions, fault.model)
        elif fault.doubt:
            faults.append(fault)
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


def _teach(steering: Steering, outcomes: Sequence[Outcome | None]) -> None:
    for outcome in filter(None, outcomes):
        steering.note_tried([*outcome.operators, *outcome.pairs, *outcome.triples, *outcome.ingredients])
        steering.note_met(outcome.patterns, has_failed=bool(outcome.failure))
        if outcome.verdict.status in ANSWERS:
            steering.note_answered(outcome.ingredients)
    for outcome in filter(None, outcomes):
        if outcome.verdict.status not in ANSWERS:
            steering.note_refused(outcome.ingredients)
