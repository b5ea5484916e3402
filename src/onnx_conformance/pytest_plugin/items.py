"""The tests that pytest sees: one for each operator, version, type and runner, which loops over its cases."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from onnx_conformance.cases.case import Ref, frameworks_of
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.scoping import is_planned
from onnx_conformance.errors import InputError
from onnx_conformance.execution.bench import StartedRunner, run_batch, start_all
from onnx_conformance.gates.expectations import Expectations, outcome
from onnx_conformance.gates.files import ExpectationsFile
from onnx_conformance.gates.updating import Seen
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.texts import plain
from onnx_conformance.workers.runners import Runner

_SHOWN = 5


@dataclass
class RunnerGate:
    """A runner, and what its results are held to."""

    runner: Runner
    file: ExpectationsFile | None
    timeout: float
    is_updating: bool
    update_command: str
    has_complained: bool = False

    @cached_property
    def started(self) -> StartedRunner:
        return start_all([self.runner], self.timeout)[0]

    @cached_property
    def expectations(self) -> Expectations:
        if self.file is None:
            return Expectations(update_command=self.update_command)
        return self.file.of(self.runner.name, self.update_command)


class Root(pytest.Collector):
    NAME = "onnx-conformance"

    def __init__(
        self, *, refs: Sequence[Ref], gates: list[RunnerGate], selection: Selection, **node: Any
    ) -> None:
        super().__init__(**node)
        self.refs, self.gates, self.selection = refs, gates, selection

    def collect(self) -> Iterator[pytest.Item]:
        groups = defaultdict(list)
        for ref in self.refs:
            groups[_test_name(ref)].append(ref)
        for name, refs in groups.items():
            for gate in self.gates:
                if own := [ref for ref in refs if is_planned(ref, gate.runner)]:
                    yield Cases.from_parent(self, name=name, gate=gate, refs=own)
        for gate in self.gates:
            expectations = gate.expectations
            has_entries = any(
                table.by_query for table in (expectations.general, *expectations.by_cpu.values())
            )
            if has_entries and not gate.is_updating:
                yield StaleEntries.from_parent(self, name="expectations", gate=gate, selection=self.selection)


def _test_name(ref: Ref) -> str:
    """An exporter's test is one source operation, as a backend's is one operator. A folder is a test by itself."""
    parts = CaseId.parse(ref.id)
    if parts.is_folder:
        return ref.id
    return parts.through_scenario if frameworks_of(ref) else parts.through_type


class Item(pytest.Item):
    def __init__(self, *, name: str, gate: RunnerGate, **node: Any) -> None:
        name = plain(f"{name}[{gate.runner.name}]")
        # An id that pytest derives from a name with brackets is not equal to the one that --lf reads back.
        super().__init__(name=name, nodeid=f"{Root.NAME}::{name}", **node)
        self.gate = gate

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path / Root.NAME, 0, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        # pytest would render a traceback for each xfail too, which costs more than the test's cases.
        if isinstance(excinfo.value, (InputError, pytest.xfail.Exception)):
            return plain(str(excinfo.value))
        return super().repr_failure(excinfo, style)


class Cases(Item):
    def __init__(self, *, refs: list[Ref], **node: Any) -> None:
        super().__init__(**node)
        self.refs = refs
        self.seen: dict[str, Seen] = {}
        self.from_another_cpu: list[str] = []
        """The class of the CPU, once for each answer that could not be compared."""

    def setup(self) -> None:
        gate = self.gate
        if problem := gate.started.problem:
            if gate.has_complained:
                pytest.skip(f"harness_error: {gate.runner.name} did not start")
            gate.has_complained = True
            pytest.fail(f"harness_error: {problem}", pytrace=False)

    def runtest(self) -> None:
        gate = self.gate
        tasks = [(ref, (0,)) for ref in self.refs]
        rows = [row for _, row in run_batch(tasks, [gate.started], gate.timeout)]
        self.seen = {row.case: Seen.of(row) for row in rows}
        if not gate.is_updating:
            self.from_another_cpu = [r.verdict.cpu for r in rows if gate.expectations.is_from_another_cpu(r)]
            self._complain(rows)
        outcomes = [status for row in rows if (status := outcome(row))]
        outcomes += [Status.CRASH for row in rows if row.verdict.flaky is Status.CRASH]
        if not outcomes:
            pytest.skip("does not apply" if rows[0].inapplicable else f"{rows[0].status}: {rows[0].message}")
        if known := Counter(status for status in outcomes if status is not Status.PASS):
            pytest.xfail(", ".join(f"{count} {status}" for status, count in known.items()))

    def _complain(self, rows: list[Row]) -> None:
        expectations, label = self.gate.expectations, self.gate.started.label
        unexpected = [(row, words) for row in rows if (words := expectations.complaint(row, label))]
        distinct: dict[tuple[Status, str], str] = {}
        for row, words in unexpected:
            distinct.setdefault((row.status, row.message), words)
        if shown := list(distinct.values())[:_SHOWN]:
            more = len(unexpected) - len(shown)
            shown += [f"And {more} more of this test's {len(rows)} cases."] * (more > 0)
            pytest.fail("\n\n".join(shown), pytrace=False)


class StaleEntries(Item):
    def __init__(self, *, selection: Selection, **node: Any) -> None:
        super().__init__(**node)
        self.selection = selection

    def runtest(self) -> None:
        if complaints := self.gate.expectations.stale_complaints(self.selection):
            pytest.fail("\n".join(complaints), pytrace=False)
