"""The cases that a page quotes: the gravest of a view's row, and one for each point that the text leaves open."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from onnx_conformance.analysis.faults import GRAVEST_FIRST
from onnx_conformance.results.verdicts import Status, Verdict

_BEHAVIOUR_LENGTH = 200
_EXAMPLES = 3


def command(case: str, runner: str) -> str:
    return f"onnx-conformance repro {shlex.quote(case)} --runner {shlex.quote(runner)} --out bug"


def examples(
    rows: pd.DataFrame, by: list[str]
) -> dict[tuple[str, ...], dict[str, list[dict[Hashable, Any]]]]:
    """By key and runner, the gravest failing rows, each of another subject."""
    places = {status: place for place, status in enumerate(GRAVEST_FIRST)}
    gravity = rows["status"].map(places).astype(float).dropna()
    failing = rows.loc[gravity.sort_values(kind="stable").index]
    chosen = (
        failing.drop_duplicates([*by, "runner", "operator"])
        .groupby([*by, "runner"], observed=True)
        .head(_EXAMPLES)
    )
    found: dict[tuple[str, ...], dict[str, list[dict[Hashable, Any]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in chosen[list({*by, "runner", "operator", "case", "status", "message"})].to_dict("records"):
        found[tuple(row[name] for name in by)][row["runner"]].append(row)
    return found


@dataclass(frozen=True)
class OpenPoint:
    """A place where the text is silent, and what the runners do on one case of it."""

    reason: str
    case: str
    behaviours: dict[str, list[str]]
    """The runners that show each."""


def open_points(table: pd.DataFrame) -> dict[str, list[OpenPoint]]:
    """By operator. Each is shown on the case for which most runners' answers are known."""
    rows = table[table["is_open"] & (table["status"] != Status.PASS.value)]
    seen: dict[tuple[str, str], dict[str, dict[str, Verdict]]] = defaultdict(lambda: defaultdict(dict))
    for operator, case, runner, verdict in rows[["operator", "case", "runner", "verdict"]].to_numpy():
        if verdict.reason:
            seen[operator, verdict.open_points][case][runner] = verdict

    points = defaultdict(list)
    for (operator, reason), cases in sorted(seen.items()):
        answers = {
            case: [v.behaviour for v in own.values()].count(Status.PASS) for case, own in cases.items()
        }
        case = max(answers, key=answers.__getitem__)
        behaviours = defaultdict(list)
        for runner, verdict in cases[case].items():
            behaviours[_behaviour(verdict)].append(runner)
        points[operator].append(OpenPoint(reason, case, behaviours))
    return points


def _behaviour(verdict: Verdict) -> str:
    if verdict.behaviour is Status.UNSUPPORTED:
        return "Refuses"
    shown = replace(verdict, open_points="", behaviour=verdict.behaviour or verdict.status)
    return shown.message[:_BEHAVIOUR_LENGTH]
