"""One line of figures for each runner. The terminal, the reports, the history, the pages and the badge only show it."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass

import pandas as pd

from onnx_conformance.analysis import exporters, real_models, scores
from onnx_conformance.analysis.peers import Peers, is_mostly_judged
from onnx_conformance.analysis.table import Column, Results, counts, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import MISMATCHES, SCORED, Status
from onnx_conformance.workers.roles import RUN_MODELS, TAKE_PROGRAMS

REAL_MODELS, WRONG_ANSWERS, SPECIFICATION = "real models", "wrong answers", "specification score"
_COUNTED_BY = ["case", "runner", "status", "operator", "tags", "may_refuse", "is_open", "flaky"]


@dataclass(frozen=True)
class League:
    """The runners that are compared on the same cases, and how one of them does on those."""

    runners: list[str]
    cases: int
    counts: dict[str, int]
    """Of the scored cases."""
    crashes: int
    """With those that came only after other cases, or on a case that is not scored."""
    has_real_models: bool

    @property
    def answers(self) -> int:
        return sum(self.counts[status] for status in (Status.PASS, *MISMATCHES))

    @property
    def brief_counts(self) -> dict[str, int]:
        errors = self.counts[Status.ERROR] + self.counts[Status.TIMEOUT]
        return self.counts | {Status.CRASH: self.crashes, Status.ERROR: errors}


def percent(share: float | None) -> str:
    """Only none and all are shown as 0.0% and 100.0%."""
    if share is None:
        return "–"
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share if share == 1 else min(share, 0.999):.1%}"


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
    """The share of its scored cases that pass, outside other packages' suites, whatever its peers ran."""
    league: League
    suites: dict[str, tuple[int, int]]
    """The scenarios of each other suite that passed, and that were tested."""
    flaky_crashes: int
    """Cases that killed a worker which had run others, and that have the status which a fresh one gave."""
    changed: tuple[int, int] | None
    """How many models a transformer changed at all, and of how many that it returned."""
    operators_holding: tuple[int, int] | None
    """Of the operators that a scope lists, those whose every case passes, and those that were tested."""
    real_models: tuple[float, int] | None
    """The share of real models that it gets right, and how many architectures that is over, as for its peers."""

    @property
    def is_whole(self) -> bool:
        """Whether it ran enough for a share of the specification to mean something."""
        return self.column.profile in ("core", "full") and not self.column.is_scoped

    @property
    def has_score(self) -> bool:
        """The roles that run no models are not meant for every case, so they have none."""
        return self.column.latest.role in RUN_MODELS and self.is_whole

    @property
    def wrong_rate(self) -> float | None:
        """The share of its answers that is wrong, on the cases of its league."""
        return self.league.counts[Status.WRONG] / self.league.answers if self.league.answers else None

    @property
    def coverage(self) -> float | None:
        """The third figure: its score, or without one the share of its league's cases that pass."""
        if self.has_score:
            return self.score if self.tested else None
        scored = sum(self.league.counts.values())
        return self.league.counts[Status.PASS] / scored if scored else None

    @property
    def coverage_name(self) -> str:
        if self.has_score:
            return SPECIFICATION
        return "share of the claim that holds" if self.column.is_scoped else "share of cases that pass"

    @property
    def real_share(self) -> float | None:
        return self.real_models[0] if self.real_models else None

    @property
    def headline(self) -> float | None:
        """A league leads with one kind of figure, so where others have run real models, one that has not has none."""
        return self.real_share if self.league.has_real_models else self.coverage

    @property
    def headline_name(self) -> str:
        return REAL_MODELS if self.league.has_real_models else self.coverage_name

    @property
    def lacks_real_models(self) -> bool:
        return self.league.has_real_models and not self.real_models

    @property
    def trend(self) -> float:
        """For the history, whose points must be of one kind whatever the profile."""
        return self.score if self.column.latest.role in RUN_MODELS else self.passing or 0

    @property
    def headline_text(self) -> str:
        return percent(self.headline)

    @property
    def is_ranked(self) -> bool:
        """What the harness could not run is left out of a score, so a score that leaves out much is not ranked."""
        is_judged = is_mostly_judged(self.counts[Status.HARNESS_ERROR], sum(self.counts.values()))
        return self.column.is_ranked and is_judged and not self.lacks_real_models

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


def summarize(
    results: Results, operators: pd.DataFrame | None = None, peers: Peers | None = None
) -> list[Summary]:
    """Ranked runners come first, the best at the top. `operators` are their scores, for a caller that has them."""
    table, peers = results.table, peers or Peers(results)
    if operators is None:
        operators = scores.operator_scores(results.for_score())
    totals = scores.runner_scores(results, operators).to_dict("index")
    official = table.loc[~tagged(table, Tag.UNOFFICIAL), _COUNTED_BY]
    members, is_compared = peers.leagues(official)
    if (is_a_program := tagged(official, Tag.PROGRAMS)).any():
        programs = table.loc[official.index[is_a_program & is_compared]]
        for name, score in exporters.ranking(programs)["score"].items():
            totals[name]["score"] = score
    scored = scores.scored(official)
    passing = (
        (scored["status"] == Status.PASS.value).groupby(scored["runner"], observed=True).mean().to_dict()
    )
    tally = counts(table, ["runner"]).to_dict("index")
    crashes = table.loc[table["flaky"] == Status.CRASH.value, "runner"].value_counts()
    suites = scores.suite_scores(table).reset_index().to_dict("records")
    real = {
        name: (own["share"], own["architectures"])
        for name, own in real_models.shares(real_models.compared(table, peers)).to_dict("index").items()
    }
    leagues = _leagues(official[is_compared], members, set(real))
    summaries = [
        Summary(
            column=column,
            counts={status.value: int(tally.get(column.name, {}).get(status.value, 0)) for status in Status},
            supported=int(totals[column.name]["supported"]),
            tested=int(totals[column.name]["tested"]),
            score=float(totals[column.name]["score"]),
            passing=passing.get(column.name),
            league=leagues[column.name],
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


def _leagues(rows: pd.DataFrame, members: dict[str, list[str]], with_real: Set[object]) -> dict[str, League]:
    cases = rows["runner"].value_counts()
    tally = counts(scores.scored(rows), ["runner"]).to_dict("index")
    has_crashed = (rows["status"] == Status.CRASH.value) | (rows["flaky"] == Status.CRASH.value)
    crashes = rows.loc[has_crashed, "runner"].value_counts()
    return {
        name: League(
            runners=runners,
            cases=int(cases.get(name, 0)),
            counts={status.value: int(tally.get(name, {}).get(status.value, 0)) for status in SCORED},
            crashes=int(crashes.get(name, 0)),
            has_real_models=not with_real.isdisjoint(runners),
        )
        for name, runners in members.items()
    }


def _changed(results: Results, column: Column) -> tuple[int, int] | None:
    if column.latest.role in RUN_MODELS:
        return None
    known = [
        verdict.details["changed"]
        for verdict in results.table.loc[results.table["runner"] == column.name, "verdict"]
        if "changed" in verdict.details
    ]
    return (sum(known), len(known)) if known else None


def _operators_holding(scored: pd.DataFrame, column: Column) -> tuple[int, int] | None:
    claimed = column.claim.operators if column.is_scoped else None
    if claimed is None:
        return None
    rows = scored[(scored["runner"] == column.name) & scored["operator"].isin(claimed)]
    holds = (rows["status"] == Status.PASS.value).groupby(rows["operator"], observed=True).all()
    return int(holds.sum()), len(holds)


def _place(summary: Summary) -> tuple[bool, bool, float, float, str]:
    """An exporter's wrong export costs more than its refusal, which the share that passes does not show."""
    merit = summary.score if summary.column.latest.role in TAKE_PROGRAMS else summary.headline or 0
    name = summary.column.name
    if not summary.column.is_ranked and not summary.real_models:
        return True, True, 0, 0, name
    return not summary.is_ranked, summary.lacks_real_models, -merit, -(summary.coverage or 0), name
