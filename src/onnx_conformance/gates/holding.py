"""Holding a finished run to its expectations."""

from __future__ import annotations

from collections.abc import Sequence

from onnx_conformance.execution.bench import StartedRunner
from onnx_conformance.execution.run import Plan
from onnx_conformance.gates.files import ExpectationsFile
from onnx_conformance.results import journal

_SHOWN_COMPLAINTS = 50


def unmet(
    plan: Plan, started_runners: Sequence[StartedRunner], known: ExpectationsFile, update_command: str
) -> tuple[list[str], list[str]]:
    """How the run differs from what was expected of it, and what could not be compared."""
    complaints: list[str] = []
    notices = []
    for started in (started for started in started_runners if not started.problem):
        expectations = known.of(started.runner.name, update_command)
        complaints += expectations.stale_complaints(plan.selection)
        _, found = journal.read_journal(plan.journals(started.runner)[0])
        rows = sorted(found, key=lambda row: row.case)
        complaints += filter(None, (expectations.complaint(row, started.label) for row in rows))
        if elsewhere := [row for row in rows if expectations.is_from_another_cpu(row)]:
            notices.append(expectations.cpu_notice(len(elsewhere), elsewhere[0].verdict.cpu))
    hidden = len(complaints) - _SHOWN_COMPLAINTS
    return complaints[:_SHOWN_COMPLAINTS] + [f"And {hidden:,} more."] * (hidden > 0), notices
