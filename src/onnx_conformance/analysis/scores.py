"""Cells and scores. The denominator is the specification, so what was not tested earns nothing."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.analysis.categories import categorical, distinct_rows
from onnx_conformance.analysis.causes import witnesses
from onnx_conformance.analysis.table import Results, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.spec.schemas import history
from onnx_conformance.workers.roles import RUN_MODELS, TAKE_PROGRAMS

_CELL = ["runner", "operator", "version", "cell"]


def scored(table: pd.DataFrame) -> pd.DataFrame:
    return table[is_scored(table)]


def is_scored(table: pd.DataFrame) -> pd.Series[bool]:
    return table["status"].isin(SCORED) & ~table["may_refuse"] & ~table["is_open"]


@cache
def cell_totals() -> pd.Series[int]:
    """How many cells of each operator count. A version without type parameters counts as one."""
    return pd.Series(
        {
            name: sum(max(1, sum(map(len, s.types.values()))) for s in versions if not s.deprecated)
            for name, versions in history().items()
        }
    )


def blamed(table: pd.DataFrame) -> pd.DataFrame:
    """A line for each scored `row` of the operator suite and each `cell` that it counts in.

    A case with several types fails only the cells that are to blame: those that never pass, or else those that
    never pass in this scenario, or else all.
    """
    needed = ["runner", "operator", "version", "variant", "types", "status"]
    rows = table.loc[tagged(table, Tag.SCORE) & is_scored(table), needed]
    kind, kinds = pd.factorize(rows["types"])
    split = [types.split(" ") for types in kinds]
    lengths = np.array([len(own) for own in split], int)
    line = np.repeat(np.arange(len(rows)), lengths[kind])
    within = np.arange(len(line)) - np.searchsorted(line, line)
    lines = rows[["runner", "operator", "version", "variant"]].assign(
        passed=rows["status"] == Status.PASS.value,
        flagged=rows["status"].isin([Status.WRONG.value, Status.CRASH.value]),
    )
    lines = lines.iloc[line].reset_index(names="row")
    starts = np.cumsum(lengths) - lengths
    lines["cell"] = categorical([cell for own in split for cell in own], starts[kind[line]] + within)
    lines["key"] = distinct_rows(lines, _CELL)[0]
    passed = lines["passed"].to_numpy()
    groups = lines["key"].to_numpy(), distinct_rows(lines, ["key", "variant"])[0]
    alibi = sum((np.bincount(group, passed) > 0).astype(np.int8)[group] for group in groups)
    return lines[passed | (alibi == pd.Series(alibi).groupby(line).transform("min"))]


def cells(table: pd.DataFrame, lines: pd.DataFrame | None = None) -> pd.DataFrame:
    """Whether each tested cell is `supported`, `partial` or `flagged`, by runner, operator, version and cell.

    `lines` are the table's `blamed`, for a caller that has them.
    """
    verdicts = (
        (blamed(table) if lines is None else lines)
        .groupby(_CELL, observed=True)
        .agg(supported=("passed", "all"), partial=("passed", "any"), flagged=("flagged", "any"))
    )
    return verdicts.assign(partial=verdicts["partial"] & ~verdicts["supported"])


def gains(failing: pd.DataFrame, fixes: NDArray[Any]) -> dict[Any, float]:
    """The score that each fix would win: that of the cells which fail for it alone.

    `failing` are the lines of `blamed` that did not pass, and `fixes` says what would mend each.
    """
    pairs = failing[["key", "operator"]].assign(fix=fixes).drop_duplicates(["key", "fix"])
    alone = pairs[~pairs.duplicated("key", keep=False)]
    worth = 1 / alone["operator"].map(cell_totals()).astype(float).clip(lower=1) / len(cell_totals())
    return worth.groupby(alone["fix"]).sum().to_dict()


def _excused_cells(table: pd.DataFrame, verdicts: pd.DataFrame) -> pd.Series[int]:
    """By runner and operator, how many cells are untested because the harness could not put their cases."""
    rows = table[(tagged(table, Tag.SCORE)) & (table["status"] == Status.HARNESS_ERROR.value)]
    rows = rows[(rows["digest"] != "") & ~rows["may_refuse"]]
    lines = (
        rows.assign(cell=[types.split(" ") for types in rows["types"]])
        .explode("cell")[_CELL]
        .drop_duplicates()
    )
    is_tested = pd.MultiIndex.from_frame(lines).isin(verdicts.index)
    return lines[~is_tested].groupby(["runner", "operator"], observed=True).size()


def operator_scores(table: pd.DataFrame, lines: pd.DataFrame | None = None) -> pd.DataFrame:
    """The cells of each runner and operator, counted, and the share of its `cells` that is supported.

    Those that are `excused` are not among its `cells`. `lines` are the table's `blamed`, for a caller that has them.
    """
    verdicts = cells(table, lines)
    groups = verdicts.groupby(["runner", "operator"], observed=True)
    scores = groups[["supported", "partial", "flagged"]].sum().assign(tested=groups.size())
    scores = scores.join(_excused_cells(table, verdicts).rename("excused"), how="outer").fillna(0).astype(int)
    # Results from a newer onnx may have cells that the installed one does not know.
    totals = cell_totals().reindex(scores.index.get_level_values("operator"), fill_value=0).to_numpy()
    scores["cells"] = scores["tested"].clip(lower=totals - scores["excused"])
    return scores.assign(score=scores["supported"] / scores["cells"].clip(lower=1))


def runner_scores(results: Results, operators: pd.DataFrame) -> pd.DataFrame:
    """For each runner: its cells that were tested, are supported and are excused, and its mean score.

    The mean is over all operators but those whose every cell is excused.
    """
    operators = operators.assign(left_out=(operators["cells"] == 0).astype(int))
    sums = operators.groupby("runner", observed=True)[
        ["supported", "tested", "flagged", "excused", "score", "left_out"]
    ].sum()
    sums = sums.reindex([column.name for column in results.columns], fill_value=0)
    return sums.assign(score=sums["score"] / (len(cell_totals()) - sums["left_out"]).clip(lower=1))


def suite_scores(table: pd.DataFrame) -> pd.DataFrame:
    """The other suites, by scenario: how many of each runner's were `tested`, and `passed` in every case."""
    rows = table.loc[
        ~tagged(table, Tag.SCORE) & is_scored(table), ["runner", "suite", "operator", "scenario", "status"]
    ]
    passed = (rows["status"] == Status.PASS.value).groupby(
        [rows[key] for key in ("runner", "suite", "operator", "scenario")], observed=True
    )
    return (
        passed.all()
        .groupby(["runner", "suite"], observed=True)
        .agg(["sum", "size"])
        .set_axis(["passed", "tested"], axis=1)
    )


def unwitnessed(table: pd.DataFrame) -> pd.DataFrame:
    """The wrong answers in scenarios that no backend is seen to get right: where we may be the one at fault.

    A scenario here is an operator version's cases that differ only in their types. An exporter is judged by
    its own framework, so it is left out.
    """
    key = ["suite", "operator", "version", "variant"]
    is_no_evidence = table["role"].isin(RUN_MODELS) & ~table["is_witness"]
    rows = table[table["status"].isin([Status.WRONG.value, Status.IMPRECISE.value]) & ~is_no_evidence]
    seen = pd.MultiIndex.from_frame(witnesses(table)[key])
    rows = rows[~pd.MultiIndex.from_frame(rows[key]).isin(seen) & ~rows["role"].isin(TAKE_PROGRAMS)]
    return rows.assign(group=rows.groupby(key, observed=True).ngroup())
