"""Running each regression again in a fresh worker, so that a spoiled process or a flaky case raises no alarm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from onnx_conformance.analysis import changes, table
from onnx_conformance.analysis.table import Results
from onnx_conformance.execution.bench import StartedRunner, close_workers, run_batch
from onnx_conformance.execution.run import Plan
from onnx_conformance.results.journal import JournalWriter, read_journal

_EACH_IN_ITS_OWN = 25
"""A backend can take seconds to start, so further regressions share one fresh worker."""


def confirm(plan: Plan, started_runners: Sequence[StartedRunner], baseline: Results) -> None:
    """A case that gives another status the second time gets that one, and is marked as flaky."""
    for started in (started for started in started_runners if not started.problem):
        path = plan.journals(started.runner)[0]
        comparisons = [c for c in changes.compare(baseline, table.load([path])) if c.new]
        regressed = set(comparisons[0].of("regressions")["case"])
        if not regressed:
            continue
        header, journal_rows = read_journal(path)
        rows = {row.case: row for row in journal_rows}
        try:
            for count, ref in enumerate(
                ref for ref in plan.selection.refs(plan.runners) if ref.id in regressed
            ):
                if count <= _EACH_IN_ITS_OWN:
                    close_workers()
                [(_, again)] = run_batch([(ref, (0,))], [started], plan.timeout)
                if again.status is not rows[ref.id].status:
                    rows[ref.id] = replace(again, verdict=replace(again.verdict, flaky=rows[ref.id].status))
        finally:
            close_workers()
        JournalWriter(plan.base(started.runner), header, rows.values()).complete()
