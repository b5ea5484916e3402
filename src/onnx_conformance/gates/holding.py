"""Holding a finished run to its expectations."""

from __future__ import annotations

from collections.abc import Sequence

from onnx_conformance.execution.bench import Entrant
from onnx_conformance.execution.run import Plan
from onnx_conformance.gates.expectations import ExpectationsFile
from onnx_conformance.results import journal

_SHOWN_COMPLAINTS = 50


def unmet(plan: Plan, entrants: Sequence[Entrant], known: ExpectationsFile) -> list[str]:
    """How the finished run differs from what was expected of it."""
    complaints: list[str] = []
    for entrant in (entrant for entrant in entrants if not entrant.problem):
        expectations = known.of(entrant.runner.name)
        complaints += expectations.stale_complaints(plan.selection)
        _, rows = journal.read_journal(plan.journals(entrant.runner)[0])
        complaints += filter(
            None, (expectations.complaint(row, entrant.label) for row in sorted(rows, key=lambda r: r.case))
        )
    hidden = len(complaints) - _SHOWN_COMPLAINTS
    return complaints[:_SHOWN_COMPLAINTS] + [f"And {hidden:,} more."] * (hidden > 0)
