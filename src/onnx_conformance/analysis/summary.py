"""One line of figures for each runner. The terminal, the reports, the history, the pages and the badge only show it."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from onnx_conformance.analysis import exporters, real_models, scores
from onnx_conformance.analysis.table import Column, Results, counts, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import Status
from onnx_conformance.workers.roles import RUN_MODELS, TAKE_PROGRAMS

_MOST_EXCUSED, _FEW_CASES = 0.02, 10


@dataclass(frozen=True)
class Summary:
    column: Column
    counts: dict[str, int]
    supported: int
    tested: int
    """Cells."""
    score: float
    """The mean share of each operator's cells, or for an exporter its place in `exporters.ranking`."""
    passing: float | None
    """The share of its scored cases that pass, outside other packages' suites."""
    suites: dict[str, tuple[int, int]]
    """The scenarios of each other suite that passed, and that were tested."""
    flaky_crashes: int
    """Cases that killed a worker which had run others, and that have the status which a fresh one gave."""
    changed: tuple[int, int] | None
    """How many models a transformer changed at all, and of how many that it returned."""
    operators_holding: tuple[int, int] | None
    """Of the operators that a scope lists, those whose every case passes, and those that were tested."""
    real_models: tuple[float, int] | None
    """The share of real models that it gets right, and how many architectures that is over."""

    @property
    def is_whole(self) -> bool:
        """Whether it ran enough for a share of the specification to mean something."""
        return self.column.profile in ("core", "full") and not self.column.is_scoped

    @property
    def has_score(self) -> bool:
        """The roles that run no models are not meant for every case, so they have none."""
        return self.column.latest.role in RUN_MODELS and self.is_whole

    @property
    def headline(self) -> float | None:
        if self.has_score:
            return self.score if self.tested else None
        return self.passing

    @property
    def headline_name(self) -> str:
        if self.has_score:
            return "score"
        return "share of the claim that holds" if self.column.is_scoped else "share of cases that pass"

    @property
    def trend(self) -> float:
        """For the history, whose points must be of one kind whatever the profile."""
        return self.score if self.column.latest.role in RUN_MODELS else self.passing or 0

    @property
    def headline_text(self) -> str:
        return "–" if self.headline is None else f"{self.headline:.1%}"

    @property
    def is_ranked(self) -> bool:
        """What the harness could not run is left out of a score, so a score that leaves out much is not ranked."""
        allowed = max(_FEW_CASES, _MOST_EXCUSED * sum(self.counts.values()))
        return self.column.is_ranked and self.counts[Status.HARNESS_ERROR] <= allowed

    @property
    def standing(self) -> str:
        """Why the score is not to be compared with others, if it is not."""
        if self.column.latest.problem:
            return "did not start"
        if not self.column.is_complete:
            return "incomplete"
        if self.column.precision:
            return f"at {self.column.precision} precision"
        return "" if self.is_ranked else "unranked"

    @property
    def brief_counts(self) -> dict[str, int]:
        """Errors with the timeouts, and crashes with those that came only after other cases."""
        crashes = self.counts[Status.CRASH] + self.flaky_crashes
        errors = self.counts[Status.ERROR] + self.counts[Status.TIMEOUT]
        return self.counts | {Status.CRASH: crashes, Status.ERROR: errors}


def summarize(results: Results, operators: pd.DataFrame | None = None) -> list[Summary]:
    """Ranked runners come first, the best at the top. `operators` are their scores, for a caller that has them."""
    table = results.table
    if operators is None:
        operators = scores.operator_scores(results.for_score())
    totals = scores.runner_scores(results, operators).to_dict("index")
    official = table[~tagged(table, Tag.UNOFFICIAL)]
    if tagged(official, Tag.PROGRAMS).any():
        for name, score in exporters.ranking(official)["score"].items():
            totals[name]["score"] = score
    scored = scores.scored(official)
    passing = (scored["status"] == Status.PASS.value).groupby(scored["runner"]).mean().to_dict()
    tally = counts(table, ["runner"]).to_dict("index")
    crashes = table.loc[table["flaky"] == Status.CRASH.value, "runner"].value_counts()
    suites = scores.suite_scores(table).reset_index().to_dict("records")
    real = {
        name: (own["share"], own["architectures"])
        for name, own in real_models.shares(official).to_dict("index").items()
    }
    summaries = [
        Summary(
            column=column,
            counts={status.value: int(tally.get(column.name, {}).get(status.value, 0)) for status in Status},
            supported=int(totals[column.name]["supported"]),
            tested=int(totals[column.name]["tested"]),
            score=float(totals[column.name]["score"]),
            passing=passing.get(column.name),
            suites={
                s["suite"]: (int(s["passed"]), int(s["tested"])) for s in suites if s["runner"] == column.name
            },
            flaky_crashes=int(crashes.get(column.name, 0)),
            changed=_changed(results, column),
            operators_holding=_operators_holding(scored, column),
            real_models=real.get(column.name),
        )
        for column in results.columns
    ]
    return sorted(summaries, key=_place)


def _changed(results: Results, column: Column) -> tuple[int, int] | None:
    if column.latest.role in RUN_MODELS:
        return None
    known = [
        verdict.details["changed"]
        for verdict in results.of(column)["verdict"]
        if "changed" in verdict.details
    ]
    return (sum(known), len(known)) if known else None


def _operators_holding(scored: pd.DataFrame, column: Column) -> tuple[int, int] | None:
    claimed = column.claim.operators if column.is_scoped else None
    if claimed is None:
        return None
    rows = scored[(scored["runner"] == column.name) & scored["operator"].isin(claimed)]
    holds = (rows["status"] == Status.PASS.value).groupby(rows["operator"]).all()
    return int(holds.sum()), len(holds)


def _place(summary: Summary) -> tuple[bool, float, str]:
    """An exporter's wrong export costs more than its refusal, which the share that passes does not show."""
    merit = summary.score if summary.column.latest.role in TAKE_PROGRAMS else summary.headline or 0
    return not summary.is_ranked, -merit * summary.is_ranked, summary.column.name
