"""The tables about exporters: what each supports and emits, their ranking, and what each function becomes."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import pandas as pd

from onnx_conformance.analysis.scores import scored
from onnx_conformance.analysis.table import counts, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import Stage

VERDICTS = ("supported", "partial", "refused", "imprecise", "wrong")
"""Of a source operation. `partial` has some programs refused, and the last two have any that are so."""
_OPERATION = ["runner", "operation"]
_OF_AN_EXPORT = ["operation", "runner", "type", "version", "nodes", "operators", "domains", "is_right"]
_PLUMBING = {"Constant", "Identity"}


def programs(table: pd.DataFrame) -> pd.DataFrame:
    """The exporters' rows, with `group`, `operation`, `stage`, and the `operators`, `domains` and `nodes` emitted."""
    rows = table[tagged(table, Tag.PROGRAMS)].rename(columns={"operator": "group", "scenario": "operation"})
    details = [verdict.details for verdict in rows["verdict"]]
    columns = {name: [own.get(name, []) for own in details] for name in ("operators", "domains")}
    return rows.assign(
        stage=pd.Series([verdict.stage for verdict in rows["verdict"]], rows.index, object),
        nodes=[own.get("nodes", 0) for own in details],
        **{name: pd.Series(values, rows.index, object) for name, values in columns.items()},
    )


def operations(table: pd.DataFrame) -> pd.DataFrame:
    """By runner and source operation, of any group: its `verdict`, and how many of its `programs` `passed`."""
    rows = scored(programs(table))
    tally = counts(rows, _OPERATION)
    total, passed = tally.sum(axis=1), tally["pass"]
    holds = [tally["wrong"] > 0, tally["imprecise"] > 0, passed == total, passed > 0]
    verdict = np.select(holds, ["wrong", "imprecise", "supported", "partial"], "refused")
    return pd.DataFrame({"verdict": verdict, "programs": total, "passed": passed})


def emitted(table: pd.DataFrame, what: str = "operators") -> pd.DataFrame:
    """By runner and ONNX operator, or with `what="domains"` other domain: in how many `programs`, and an `example`."""
    rows = programs(table).explode(what).dropna(subset=what).rename(columns={what: "name"})
    return rows.groupby(["runner", "name"], observed=True).agg(
        programs=("case", "size"), example=("case", "first")
    )


def ranking(table: pd.DataFrame) -> pd.DataFrame:
    """The exporters, best first, with their source operations counted by verdict.

    An operation earns the share of its programs that pass, and nothing if any is imprecise. If any is wrong it costs
    a whole point, so that a refusal, which earns nothing, is better. The `score` is the mean, from -1 to 1.
    Exporters have the same programs only in the portable groups.
    """
    rows = operations(table).reset_index()
    points = (rows["passed"] / rows["programs"]).mask(rows["verdict"] == "imprecise", 0)
    by_runner = points.mask(rows["verdict"] == "wrong", -1).groupby(rows["runner"], observed=True)
    tally = pd.crosstab(rows["runner"], rows["verdict"]).reindex(columns=VERDICTS, fill_value=0)
    return tally.assign(operations=by_runner.size(), score=by_runner.mean()).sort_values(
        "score", ascending=False
    )


def translations(table: pd.DataFrame) -> pd.DataFrame:
    """By function: the `kind` of its best export, that export's `operators`, the `runner` that made it, and the
    `opset` that it was asked for.

    An export counts if it is right on all the kinds of values, in the type in which the function is first tried.
    The kinds are `one operator`, `composition`, `constant` (no node computes anything) and `gap`: no exporter is right.
    """
    rows = programs(table)
    rows = rows[~rows["status"].isin(["not_run", "harness_error"])]
    rows = rows[~rows["case"].str.contains("/scalar:")]  # Those test an optimizer, not a translation.
    is_right = (rows["status"] == "pass") | (
        (rows["status"] == "unspecified") & (rows["stage"] == Stage.VALUES)
    )
    by_function = defaultdict(list)
    for row in rows.assign(is_right=is_right)[_OF_AN_EXPORT].to_dict("records"):
        by_function[row["operation"]].append(row)
    records = []
    for function, own in sorted(by_function.items()):
        types = {row["type"] for row in own}
        lead = next((name for name in ("float32", "int64", "bool") if name in types), min(types))
        by_runner = defaultdict(list)
        for row in own:
            if row["type"] == lead:
                by_runner[row["runner"]].append(row)
        exports = [
            # Of an exporter's right models, the largest shows what the function takes in general.
            (*max((row["nodes"], row["operators"], row["version"]) for row in its), runner)
            for runner, its in by_runner.items()
            if all(row["is_right"] and not row["domains"] for row in its)
        ]
        nodes, operators, opset, runner = min(
            exports, default=(-1, [], max(row["version"] for row in own), "")
        )
        kind = {-1: "gap", 0: "constant", 1: "one operator"}.get(nodes, "composition")
        records.append((function, kind, [name for name in operators if name not in _PLUMBING], runner, opset))
    return pd.DataFrame(records, columns=["function", "kind", "operators", "runner", "opset"]).set_index(
        "function"
    )
