"""The figures about real models: the share that runs right, and the fixes that would unlock the most.

Architectures weigh alike, however many forms and writers each has.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from onnx_conformance.analysis.causes import gist
from onnx_conformance.analysis.peers import Peers
from onnx_conformance.analysis.scores import scored
from onnx_conformance.analysis.table import tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import NO_VERDICT, Stage, Status, Verdict
from onnx_conformance.spec.ids import CaseId

_AT_A_NODE = {
    Status.WRONG: "Correct {}",
    Status.UNSUPPORTED: "Support {} as models use it",
    Status.ERROR: "Fix the error at {}",
    Status.CRASH: "Fix the crash at {}",
}
_ANYWHERE = {
    Status.WRONG: "Correct the outputs",
    Status.IMPRECISE: "Compute in the declared precision",
    Status.TIMEOUT: "Answer within the time limit",
    Status.UNSUPPORTED: "Lift the refusal: {}",
    Status.ERROR: "Fix the error: {}",
    Status.CRASH: "Fix the crash: {}",
}


def models(table: pd.DataFrame) -> pd.DataFrame:
    """The scored rows of real models, with their `architecture`, `form`, `task` and `source`, and `is_right`."""
    rows = scored(table[tagged(table, Tag.REAL_MODELS)])
    parameters = [CaseId.parse(case).values for case in rows["case"]]
    named = {name: [own.get(name, "") for own in parameters] for name in ("task", "source")}
    return rows.assign(
        architecture=rows["operator"],
        form=rows["scenario"],
        is_right=rows["status"] == Status.PASS.value,
        **{name: pd.Series(values, rows.index, object) for name, values in named.items()},
    )


def compared(table: pd.DataFrame, peers: Peers) -> pd.DataFrame:
    """The rows of the real models that peers share. A runner with under half the architectures of a peer has none."""
    rows = table[tagged(table, Tag.REAL_MODELS) & ~tagged(table, Tag.UNOFFICIAL)]
    rows = rows[~rows["status"].isin(NO_VERDICT)]
    architectures = rows.groupby("runner")["operator"].nunique()
    most = architectures.groupby(architectures.index.map(peers.group)).transform("max")
    breadth = {str(name): 1 + int(is_wide) for name, is_wide in (2 * architectures >= most).items()}
    return rows[peers.shared(rows, breadth=breadth)]


def shares(table: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """By runner and `by`: the `share` that is right, and the `architectures` and `models` that it is over."""
    keys = ["runner", *by]
    each = models(table).groupby([*keys, "architecture"])["is_right"].agg(["mean", "size", "sum"])
    return each.groupby(keys).agg(
        share=("mean", "mean"), architectures=("mean", "size"), models=("size", "sum"), right=("sum", "sum")
    )


def needs(verdict: Verdict) -> list[str]:
    """What a failing model waits for, as tasks. There may be more behind them, which they hide."""
    if missing := verdict.details.get("missing"):
        return [f"Support {operator}" for operator in missing]
    if first := verdict.details.get("first"):
        return [_AT_A_NODE[verdict.status].format(operator) for operator in first]
    if verdict.stage is Stage.VALIDITY:
        return [f"Write a valid model: {gist(verdict.reason, '')}"]
    return [_ANYWHERE[verdict.status].format(gist(verdict.reason, ""))]


@dataclass(frozen=True)
class Fix:
    task: str
    stops: list[str]
    """The models that wait for it."""
    unlocks: int
    """How many of those wait for nothing else that is known, once the fixes before it are made."""


def fixes(table: pd.DataFrame, most: int) -> dict[str, list[Fix]]:
    """For each runner, in the order to make them."""
    rows = models(table)
    failing = rows[~rows["is_right"]].groupby("runner")
    return {
        str(runner): _in_order(dict(zip(own["case"], map(needs, own["verdict"]), strict=True)), most)
        for runner, own in failing
    }


def _in_order(needed: dict[str, list[str]], most: int) -> list[Fix]:
    """A model's worth is shared among what it still needs, so that two fixes which only help together are found."""
    waiting = {case: set(tasks) for case, tasks in needed.items()}
    ordered: list[Fix] = []
    while waiting and len(ordered) < most:
        worth: Counter[str] = Counter()
        for tasks in waiting.values():
            worth.update(dict.fromkeys(sorted(tasks), 1 / len(tasks)))
        [(task, _)] = worth.most_common(1)
        left = {case: tasks - {task} for case, tasks in waiting.items() if tasks != {task}}
        ordered.append(Fix(task, [case for case in needed if task in needed[case]], len(waiting) - len(left)))
        waiting = left
    return ordered
