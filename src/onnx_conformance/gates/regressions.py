"""When the difference between two runs fails a gate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnx_conformance.analysis.changes import Comparison


def objections(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """A run passes only if it has a verdict for all that it planned and that had one, and none is worse."""
    if not any(comparison.old and comparison.new for comparison in comparisons):
        yield "The two runs have no runner in common, so nothing was compared."
    for comparison in comparisons:
        column = comparison.new
        if column is None:
            continue
        if column.latest.problem:
            yield column.latest.problem
        elif not column.is_complete:
            yield f"The new run of {column.name} did not finish."
        elif lost := len(comparison.of("not_run")):
            yield f"{column.name} has no verdict on {lost:,} of the cases that had one."
        if regressions := len(comparison.of("regressions")):
            yield f"{column.name} has regressed on {regressions:,} of the cases."
        if crashes := len(comparison.of("crashes")):
            yield f"{column.name} killed its worker on {crashes:,} of the cases."
