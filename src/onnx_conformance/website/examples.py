"""Groups of like failures, each with the one example that a page opens to."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pandas as pd
from onnx import printer

from onnx_conformance.analysis import causes
from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.types import in_type_order
from onnx_conformance.workers.roles import TAKE_PROGRAMS

GRAVEST_FIRST = ["wrong", "crash", "timeout", "imprecise", "error", "unsupported", "harness_error"]
_MODEL_LENGTH = 1200
_BEHAVIOUR_LENGTH = 200
_NAMED_WITNESSES = 3
_EXAMPLES = 3


@dataclass(frozen=True)
class Finding:
    runner: str
    operator: str
    status: str
    cause: str
    count: int
    versions: list[int]
    types: list[str]
    case: str
    digest: str
    message: str
    requirement: str
    witnesses: list[str] | None
    """The backends that pass the example, or None for an exporter, whose own framework gives the answer."""
    may_refuse: bool
    is_outside_score: bool
    cpu_note: str

    @property
    def witness_words(self) -> str:
        named, more = (self.witnesses or [])[:_NAMED_WITNESSES], len(self.witnesses or []) - _NAMED_WITNESSES
        return ", ".join(named) + f" and {more} more" * (more > 0)

    @property
    def model(self) -> str:
        return (
            "" if self.status in (Status.UNSUPPORTED, Status.HARNESS_ERROR) else _text(self.case, self.digest)
        )

    def command(self, runner: str) -> str:
        return command(self.case, runner)


def command(case: str, runner: str) -> str:
    return shlex.join(["onnx-conformance", "repro", case, "--runner", runner, "--out", "bug"])


@cache
def _text(case_id: str, digest: str) -> str:
    """The model, if this release still builds the case that was run."""
    case = model_case(case_id)
    if case is None or case.digest != digest or not case.model.graph.node:
        return ""
    text = re.sub(r"\{([^{}]{40})[^{}\n]{20,}\}", r"{\1…}", printer.to_text(case.model))
    text = re.sub(r"(?s)^<(.*?)>\n", lambda head: f"<{' '.join(head[1].split())}>\n", text.strip())
    text = re.sub(r"(?m)^( +)\[\w+\] ", r"\1", text)
    return text if len(text) <= _MODEL_LENGTH else f"{text[:_MODEL_LENGTH]} …"


def findings(table: pd.DataFrame, explained: pd.DataFrame) -> dict[str, list[Finding]]:
    """By operator, the gravest and largest first. `explained` is the table's `with_causes`."""
    rows = explained[explained["status"] != Status.UNSPECIFIED.value]
    group = rows.groupby(causes.GROUP, sort=False).ngroup()
    sizes = group.value_counts()
    spans: dict[str, dict[int, list[str]]] = {"version": defaultdict(list), "type": defaultdict(list)}
    for name, values in spans.items():
        for number, value in (
            rows[[name]].assign(group=group).drop_duplicates()[["group", name]].to_numpy().tolist()
        ):
            values[number] += [value] if value else []
    examples = rows.assign(group=group, size=group.map(sizes)).query("rank == 0")
    passes = causes.witnesses(table)
    confirmed = defaultdict(list)
    for case, digest, runner in passes.loc[
        passes["case"].isin(examples["case"]), ["case", "digest", "runner"]
    ].to_numpy():
        confirmed[case, digest].append(runner)

    found = defaultdict(list)
    for row in examples.to_dict("records"):
        found[row["operator"]].append(
            Finding(
                count=row["size"],
                is_outside_score=row["may_refuse"] or row["is_open"],
                may_refuse=row["may_refuse"],
                cpu_note=row["verdict"].cpu_note,
                versions=sorted(map(int, spans["version"][row["group"]])),
                types=in_type_order(spans["type"][row["group"]]),
                witnesses=None if row["role"] in TAKE_PROGRAMS else confirmed[row["case"], row["digest"]],
                **{key: row[key] for key in (*causes.GROUP, "case", "digest", "message", "requirement")},
            )
        )
    for own in found.values():
        own.sort(key=lambda finding: (GRAVEST_FIRST.index(finding.status), -finding.count, finding.case))
    return found


def examples(
    rows: pd.DataFrame, by: list[str]
) -> dict[tuple[str, ...], dict[str, list[dict[Hashable, Any]]]]:
    """By key and runner, the gravest failing rows, each of another subject."""
    gravity = rows["status"].map({status: place for place, status in enumerate(GRAVEST_FIRST)}).dropna()
    failing = rows.loc[gravity.sort_values(kind="stable").index]
    chosen = failing.drop_duplicates([*by, "runner", "operator"]).groupby([*by, "runner"]).head(_EXAMPLES)
    found: dict[tuple[str, ...], dict[str, list[dict[Hashable, Any]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in chosen.to_dict("records"):
        found[tuple(row[name] for name in by)][row["runner"]].append(row)
    return found


@dataclass(frozen=True)
class OpenPoint:
    """A place where the text is silent, and what the runners do on one case of it."""

    reason: str
    case: str
    behaviours: dict[str, list[str]]
    """The runners that show each."""


def open_points(explained: pd.DataFrame) -> dict[str, list[OpenPoint]]:
    """By operator. Each is shown on the case for which most runners' answers are known."""
    rows = explained[explained["is_open"]]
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
