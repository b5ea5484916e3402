"""Cells and scores. The denominator is the specification, so what was not tested earns nothing."""

from __future__ import annotations

from functools import cache

import pandas as pd

from onnx_conformance.analysis.table import Results
from onnx_conformance.results.rows import SCORED, Status
from onnx_conformance.spec.schemas import history

_CELL = ["runner", "operator", "version", "cell"]


def scored(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["status"].isin([status.value for status in SCORED]) & ~table["may_refuse"]]


@cache
def cell_totals() -> pd.Series[int]:
    """How many cells of each operator count. A version without type parameters counts as one."""
    return pd.Series(
        {
            name: sum(max(1, sum(map(len, s.types.values()))) for s in versions if not s.deprecated)
            for name, versions in history().items()
        }
    )


def without_types(case: str, types: str) -> str:
    """What a case has in common with those that differ from it in their types alone."""
    names = {binding.partition("=")[2] for binding in types.split()}
    return "/".join(segment for segment in case.split("/")[4:] if segment.partition(":")[2] not in names)


def cells(table: pd.DataFrame) -> pd.DataFrame:
    """Whether each tested cell is `supported`, `partial` or `flagged`, by runner, operator, version and cell.

    A case with several types fails only the cells that are to blame: those that never pass, or else those that
    never pass in this scenario, or else all.
    """
    rows = scored(table[table["suite"] == "operators"])
    rows = rows[["runner", "operator", "version"]].assign(
        passed=rows["status"] == Status.PASS.value,
        flagged=rows["status"].isin([Status.WRONG.value, Status.CRASH.value]),
        variant=[without_types(*pair) for pair in zip(rows["case"], rows["types"], strict=True)],
        cell=[types.split(" ") for types in rows["types"]],
    )
    rows = rows.explode("cell").reset_index(names="row")
    alibi = sum(
        rows.groupby(keys)["passed"].transform("any").astype(int) for keys in (_CELL, [*_CELL, "variant"])
    )
    rows = rows.assign(alibi=alibi)
    counted = rows[rows["passed"] | (rows["alibi"] == rows.groupby("row")["alibi"].transform("min"))]
    verdicts = counted.groupby(_CELL).agg(
        supported=("passed", "all"), partial=("passed", "any"), flagged=("flagged", "any")
    )
    return verdicts.assign(partial=verdicts["partial"] & ~verdicts["supported"])


def operator_scores(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The cells of each runner and operator, counted, and the share of all its cells that is supported."""
    groups = verdicts.groupby(["runner", "operator"])
    scores = groups[["supported", "partial", "flagged"]].sum().assign(tested=groups.size())
    # Results from a newer onnx may have cells that the installed one does not know.
    totals = cell_totals().reindex(scores.index.get_level_values("operator"), fill_value=0).to_numpy()
    scores["cells"] = scores["tested"].clip(lower=totals)
    return scores.assign(score=scores["supported"] / scores["cells"])


def runner_scores(results: Results, operators: pd.DataFrame) -> pd.DataFrame:
    """For each runner: the cells that were tested and are supported, and its mean score over all operators."""
    sums = operators.groupby("runner")[["supported", "tested", "flagged", "score"]].sum()
    sums = sums.reindex([column.name for column in results.columns], fill_value=0)
    return sums.assign(score=sums["score"] / len(cell_totals()))


def suite_scores(table: pd.DataFrame) -> pd.DataFrame:
    """The other suites, by scenario: how many of each runner's were `tested`, and `passed` in every case."""
    rows = scored(table[table["suite"] != "operators"])
    passed = (rows["status"] == Status.PASS.value).groupby(
        [rows[key] for key in ("runner", "suite", "operator", "scenario")]
    )
    return (
        passed.all().groupby(["runner", "suite"]).agg(["sum", "size"]).set_axis(["passed", "tested"], axis=1)
    )


def unwitnessed(table: pd.DataFrame) -> pd.DataFrame:
    """The wrong answers in scenarios that no backend is seen to get right: where we may be the one at fault.

    A scenario here is an operator version's cases that differ only in their types.
    """
    is_mismatch = table["status"].isin([Status.WRONG.value, Status.IMPRECISE.value])
    rows = table[(is_mismatch | (table["status"] == Status.PASS.value)) & (table["runner"] != "oracle")]
    keys = [
        f"{suite}/{operator}/v{version}/{without_types(case, types)}" if operator else case
        for case, types, suite, operator, version in rows[
            ["case", "types", "suite", "operator", "version"]
        ].itertuples(index=False)
    ]
    rows = rows.assign(group=keys, passed=rows["status"] == Status.PASS.value)
    return rows[~rows.groupby("group")["passed"].transform("any").astype(bool)].drop(columns="passed")
