"""A run: its plan, its journals, and what is left to do of an interrupted one."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import onnx

from onnx_conformance.cases.case import Ref, frameworks_of
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.scoping import is_planned
from onnx_conformance.cases.suites import Tag, declaration, packages, tags_of
from onnx_conformance.errors import InputError
from onnx_conformance.execution import cluster, folder
from onnx_conformance.execution.bench import StartedRunner, close_workers, run_batch, start_all
from onnx_conformance.execution.executors import BATCH_SECONDS, cores, execute, local_executor
from onnx_conformance.execution.folder import Earlier
from onnx_conformance.results import journal
from onnx_conformance.results.headers import Header
from onnx_conformance.results.journal import JournalWriter
from onnx_conformance.results.machines import this_machine
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.workers.disclosure import options_digest, recorded_options
from onnx_conformance.workers.runners import Runner

_CASES_WORTH_A_JOB = 750
_CASES_IN_A_PROGRAM = 5
"""An export is slow, but so is the start of another exporter."""
_CASES_IN_A_REAL_MODEL = 20


@dataclass(frozen=True)
class Plan:
    selection: Selection
    runners: Sequence[Runner]
    out: Path
    earlier: Earlier
    shard: tuple[int, int] | None
    jobs: int | None
    timeout: float
    scheduler: str | None = None

    @property
    def shard_name(self) -> str:
        return "{}/{}".format(*self.shard) if self.shard else ""

    def share(self, runner: Runner, refs: Sequence[Ref]) -> list[Ref]:
        """A runner's cases in this shard, which do not depend on who else is in the run."""
        number, count = self.shard or (1, 1)
        return [ref for ref in refs if is_planned(ref, runner)][number - 1 :: count]

    def base(self, runner: Runner) -> Path:
        return self.out / journal.stem(runner.name, self.shard_name)

    def journals(self, runner: Runner) -> list[Path]:
        return folder.journals_at(self.base(runner))


def run(plan: Plan, on_progress: Callable[[int, int], None]) -> list[StartedRunner]:
    """Carry out a plan, telling `on_progress` how many results there are, and of how many."""
    refs = plan.selection.refs(plan.runners)
    shares = [plan.share(runner, refs) for runner in plan.runners]
    if plan.selection.folder:
        for ref in max(shares, key=len):
            ref.build()  # A broken file is reported before anything runs.
    with ExitStack() as stack:
        stack.callback(close_workers)
        on_cluster = stack.enter_context(cluster.cluster_executor(plan.scheduler)) if plan.scheduler else None
        for runner in plan.runners:
            stack.enter_context(folder.claim(plan.base(runner), runner.name, plan.earlier))
        started_runners = start_all(plan.runners, plan.timeout)
        headers = [_header(plan, started, own) for started, own in zip(started_runners, shares, strict=True)]
        kept = [
            _kept(plan, started, header) for started, header in zip(started_runners, headers, strict=True)
        ]

        writers, owed = {}, []
        for index, (started, (header, rows)) in enumerate(zip(started_runners, kept, strict=True)):
            owed.append(set() if started.problem else set(header.cases) - rows.keys())
            if writer := _start_journal(plan, started, header, rows):
                writers[index] = writer
                stack.callback(writer.close)
        tasks = [(ref, tuple(i for i, ids in enumerate(owed) if ref.id in ids)) for ref in refs]
        tasks = [task for task in tasks if task[1]]

        _give_notice([ref.id for ref, _ in tasks])

        total = sum(map(len, shares))
        done = total - sum(map(len, owed))
        on_progress(done, total)
        jobs = min(plan.jobs or _default_jobs([ref for ref, _ in tasks]), max(len(tasks), 1))
        executor, jobs = on_cluster or (stack.enter_context(local_executor(jobs)), jobs)
        seconds = cluster.BATCH_SECONDS if on_cluster else BATCH_SECONDS
        for batch in execute(executor, jobs, tasks, started_runners, plan.timeout, seconds, run_batch):
            for index, writer in writers.items():
                writer.append(row for owner, row in batch if owner == index)
            done += len(batch)
            on_progress(done, total)
        for writer in writers.values():
            writer.complete()
    return started_runners


def _give_notice(ids: Sequence[str]) -> None:
    for suite in packages():
        notice = declaration(suite).notice
        own = [case for case in ids if case.startswith(f"{suite}/")] if notice else []
        if notice and own and (words := notice(own)):
            logging.getLogger(__name__).warning("%s", words)


def _weight(ref: Ref) -> int:
    if Tag.REAL_MODELS in tags_of(ref.id.partition("/")[0]):
        return _CASES_IN_A_REAL_MODEL
    return _CASES_IN_A_PROGRAM if frameworks_of(ref) else 1


def _default_jobs(refs: Sequence[Ref]) -> int:
    cases = sum(map(_weight, refs))
    return max(1, min(cores(), 8, cases // _CASES_WORTH_A_JOB))


def _start_journal(
    plan: Plan, started: StartedRunner, header: Header, rows: dict[str, Row]
) -> JournalWriter | None:
    """None for a runner that did not start, and whose earlier results would be lost to a journal that says so."""
    if started.problem:
        earlier = folder.results_of(started.runner.name, plan.out).values()
        if plan.earlier is Earlier.REPLACE and not all(other.problem for other in earlier):
            return None
        failed = Verdict(Status.HARNESS_ERROR, "The runner did not start.")
        rows = {case: rows.get(case) or Row(case, failed) for case in header.cases}
    if plan.earlier is Earlier.SET_ASIDE:
        for path in plan.journals(started.runner):
            folder.set_aside(path)
    writer = JournalWriter(plan.base(started.runner), header, rows.values())
    if plan.earlier in (Earlier.REPLACE, Earlier.SET_ASIDE):
        folder.clear_other_shards(plan.out, header, plan.earlier)
    return writer


def _header(plan: Plan, started: StartedRunner, refs: Sequence[Ref]) -> Header:
    return Header(
        format=journal.FORMAT,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        suite=version("onnx-conformance"),
        onnx=onnx.__version__,
        machine=this_machine(),
        runner=started.runner.name,
        role=started.runner.role,
        ranked=started.runner.settings.ranked,
        versions=started.versions,
        options=recorded_options(started.runner),
        options_digest=options_digest(started.runner),
        problem=started.problem,
        profile="folders" if plan.selection.folder else plan.selection.profile,
        queries=list(plan.selection.queries),
        shard=plan.shard_name,
        cases=[ref.id for ref in refs],
        witness=started.runner.settings.witness,
        casts_for=started.runner.casts_for,
        claim=started.runner.claim.record(),
        scoped=started.runner.claim.is_scoped and not started.runner.takes_programs,
        invocation=started.runner.invocation,
    )


def _kept(plan: Plan, started: StartedRunner, header: Header) -> tuple[Header, dict[str, Row]]:
    """The header and the rows that the journal starts with."""
    paths = plan.journals(started.runner)
    if plan.earlier is not Earlier.RESUME or not paths:
        return header, {}
    earlier, rows = journal.read_journal(paths[0])
    if earlier.format == 1 and earlier.options.items() <= started.runner.options.items():
        earlier = replace(earlier, options=header.options, options_digest=header.options_digest)
    compared = {
        "cases": "selection of cases",
        "suite": "version of the suite",
        "onnx": "version of onnx",
        "options": "set of options",
        "precision": "precision",
        "options_digest": "set of options",
    }
    if not (earlier.problem or started.problem):
        compared["versions"] = "version of the backend"
    for name, words in compared.items():
        if getattr(earlier, name) != getattr(header, name):
            raise InputError(
                f"Cannot resume {paths[0]}: it was started with another {words}. "
                "Repeat the first command with --resume, or choose another --out."
            )
    # What the environment prevented is tried again.
    kept = {row.case: row for row in rows if row.status is not Status.HARNESS_ERROR}
    return (header if earlier.problem else earlier), kept
