"""One line of figures for each runner, which the terminal, the reports and the site all show."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from onnx_conformance.analysis import exporters, scores
from onnx_conformance.analysis.table import Column, Results, counts
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.workers.roles import RUN_MODELS

_MOST_EXCUSED, _FEW_CASES = 0.02, 10


@dataclass(frozen=True)
class Summary:
    column: Column
    counts: dict[str, int]
    supported: int
    tested: int
    """Cells."""
    score: float
    suites: dict[str, tuple[int, int]]
    """The scenarios of each other suite that passed, and that were tested."""
    flaky_crashes: int
    """Cases that killed a worker which had run others, and that have the status which a fresh one gave."""

    @property
    def is_ranked(self) -> bool:
        """What the harness could not run is left out of a score, so a score that leaves out much is not ranked."""
        allowed = max(_FEW_CASES, _MOST_EXCUSED * sum(self.counts.values()))
        return self.column.is_ranked and self.counts[Status.HARNESS_ERROR] <= allowed

    @property
    def share(self) -> float | None:
        """A backend's score. The other roles are not meant for every case, so theirs is the share that passes."""
        if self.column.latest.role in RUN_MODELS:
            return self.score if self.tested and self.column.profile != "selection" else None
        scored = sum(self.counts[status] for status in SCORED)
        return self.counts[Status.PASS] / scored if scored else None

    @property
    def standing(self) -> str:
        """Why the score is not to be compared with others, if it is not."""
        if self.column.latest.problem:
            return "did not start"
        if not self.column.is_complete:
            return "incomplete"
        return "" if self.is_ranked else "unranked"


def summarize(results: Results, operators: pd.DataFrame | None = None) -> list[Summary]:
    """Ranked runners come first, the best at the top."""
    if operators is None:
        operators = scores.operator_scores(results.for_score())
    totals = scores.runner_scores(results, operators).to_dict("index")
    if (results.table["suite"] == "exporters").any():
        for name, score in exporters.ranking(results.table)["score"].items():
            totals[name]["score"] = score
    tally = counts(results.table, ["runner"]).to_dict("index")
    crashes = results.table.loc[results.table["flaky"] == Status.CRASH.value, "runner"].value_counts()
    suites = scores.suite_scores(results.table).reset_index().to_dict("records")
    summaries = [
        Summary(
            column,
            {status.value: int(tally.get(column.name, {}).get(status.value, 0)) for status in Status},
            int(totals[column.name]["supported"]),
            int(totals[column.name]["tested"]),
            float(totals[column.name]["score"]),
            {s["suite"]: (int(s["passed"]), int(s["tested"])) for s in suites if s["runner"] == column.name},
            int(crashes.get(column.name, 0)),
        )
        for column in results.columns
    ]

    def place(summary: Summary) -> tuple[bool, float, str]:
        merit = summary.share or 0 if summary.column.latest.role == "transformer" else summary.score
        return not summary.is_ranked, -merit * summary.is_ranked, summary.column.name

    return sorted(summaries, key=place)
