"""Results as text, CSV, JSON, Markdown and JUnit. What a backend or a user wrote stays text in each."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from io import StringIO
from shutil import get_terminal_size
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from onnx_conformance.analysis.markdown import markdown_table
from onnx_conformance.analysis.summary import REAL_MODELS, WRONG_ANSWERS, Summary, percent, summarize
from onnx_conformance.analysis.support import support
from onnx_conformance.analysis.table import Results
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import FOLDERS

JSON_FORMAT = 1
SHOWN_FAILURES = 20
_COLUMNS = ["case", "runner", "status", "message", "digest", "cpu"]
_FORMULA = re.compile(r"^(\s*[=+@-])")
_SERIOUS = [Status.WRONG, Status.CRASH, Status.TIMEOUT, Status.IMPRECISE, Status.ERROR]


def _figures(summaries: list[Summary]) -> Iterator[list[str]]:
    """The summary with a runner to a column, since there are more statuses than fit across a terminal."""
    yield ["", *(s.column.name for s in summaries)]
    yield ["release", *(s.column.release for s in summaries)]
    yield ["profile", *(s.column.profile for s in summaries)]
    if any(s.column.precision for s in summaries):
        yield ["precision", *(s.column.precision or "full" for s in summaries)]
    if any(s.column.device for s in summaries):
        yield ["device", *(s.column.device for s in summaries)]
    if any(s.column.cpus for s in summaries):
        yield ["CPU", *(", ".join(s.column.cpus) for s in summaries)]
    for status in Status:
        if status is Status.PASS or any(s.counts[status] for s in summaries):
            yield [status.value, *(f"{s.counts[status]:,}" for s in summaries)]
    if any(s.flaky_crashes for s in summaries):
        yield ["crash after other cases", *(f"{s.flaky_crashes:,}" for s in summaries)]
    for suite in sorted({suite for s in summaries for suite in s.suites} - {FOLDERS}):
        yield [
            f"{suite} scenarios",
            *("{:,} of {:,}".format(*s.suites.get(suite, (0, 0))) for s in summaries),
        ]
    if any(s.tested for s in summaries):
        yield ["cells supported", *(f"{s.supported:,} of {s.tested:,} tested" for s in summaries)]
    if any(s.changed for s in summaries):
        yield ["models changed", *("{:,} of {:,}".format(*s.changed) if s.changed else "" for s in summaries)]
    if any(s.operators_holding for s in summaries):
        holding = (s.operators_holding for s in summaries)
        yield [
            "claimed operators that hold",
            *("{:,} of {:,}".format(*pair) if pair else "" for pair in holding),
        ]
    yield from _compared_figures(summaries)


def _compared_figures(summaries: list[Summary]) -> Iterator[list[str]]:
    """The counts above are each runner's own. These are over the cases of its league."""
    leagues = list(dict.fromkeys(tuple(s.league.runners) for s in summaries))
    if len(leagues) > 1:
        yield [
            "comparable within group",
            *(str(leagues.index(tuple(s.league.runners)) + 1) for s in summaries),
        ]
    if len({sum(s.counts.values()) for s in summaries}) > 1:
        yield ["cases compared", *(f"{s.league.cases:,}" for s in summaries)]
    if any(s.real_models for s in summaries):
        yield ["architectures", *(f"{s.real_models[1]:,}" if s.real_models else "" for s in summaries)]
        yield [REAL_MODELS, *(percent(s.real_share) for s in summaries)]
    if any(s.wrong_rate is not None for s in summaries):
        yield [WRONG_ANSWERS, *(percent(s.wrong_rate) for s in summaries)]
    for name in dict.fromkeys(s.coverage_name for s in summaries if s.coverage is not None):
        yield [name, *(percent(s.coverage) + _aside(s) if s.coverage_name == name else "" for s in summaries)]


def _aside(summary: Summary) -> str:
    """A figure that is not a score says by its name that it is not ranked."""
    is_plain = not summary.standing or (summary.standing == "unranked" and not summary.is_whole)
    return "" if is_plain else f" ({summary.standing})"


def summary_text(results: Results) -> str:
    header, *lines = _figures(summarize(results))
    console = Console(file=(text := StringIO()), width=10_000, color_system=None)
    across = max(1, (get_terminal_size((200, 0)).columns - 18) // 21)
    for start in range(1, len(header), across):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        table.add_column()
        for name in header[start : start + across]:
            table.add_column(Text(name), justify="right")
        for line in lines:
            table.add_row(*map(Text, [line[0], *line[start : start + across]]))
        console.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip("\n")


def _worst(table: pd.DataFrame) -> pd.DataFrame:
    """The failures that are more than refusals: the gravest first, and one to a scenario."""
    rank = table["status"].map({status.value: index for index, status in enumerate(_SERIOUS)})
    rank = rank.mask(rank.isna() & (table["flaky"] == Status.CRASH.value), _SERIOUS.index(Status.CRASH))
    ranked = table.assign(rank=rank).dropna(subset="rank").sort_values("rank", kind="stable")
    return ranked.drop_duplicates(["runner", "operator", "scenario", "status"])


def _describe(table: pd.DataFrame) -> Iterator[str]:
    for row in table.to_dict("records"):
        yield Row(row["case"], row["verdict"], row["requirement"]).describe(row["runner"])


def text(results: Results) -> str:
    worst = _worst(results.table)
    parts = [*_describe(worst.head(SHOWN_FAILURES))]
    if len(worst) > SHOWN_FAILURES:
        parts.append(
            f"{len(worst) - SHOWN_FAILURES:,} more scenarios have failures. --format csv lists every case."
        )
    parts += [column.latest.problem for column in results.columns if column.latest.problem]
    return "\n\n".join([*parts, summary_text(results)]) + "\n"


def unwitnessed_text(rows: pd.DataFrame) -> str:
    examples = rows.drop_duplicates(["group", "runner"]).sort_values("group", kind="stable")
    count = f"{rows['group'].nunique():,} scenarios have a wrong answer from some runner and a right one from none."
    return "\n\n".join([*_describe(examples), count]) + "\n"


def as_text_cell(text: str) -> str:
    """One that a spreadsheet would take for a formula gets an apostrophe in front."""
    return f"'{text}" if _FORMULA.match(text) else text


def as_text_cells(table: pd.DataFrame) -> pd.DataFrame:
    return table.replace(_FORMULA, r"'\1", regex=True)


def csv(results: Results) -> str:
    return as_text_cells(results.table[_COLUMNS]).to_csv(index=False, lineterminator="\n")


def runner_records(summaries: list[Summary]) -> dict[str, dict[str, Any]]:
    return {
        s.column.name: {
            "role": s.column.latest.role,
            "versions": s.column.latest.versions,
            "started": s.column.latest.started,
            "profile": s.column.profile,
            "ranked": s.is_ranked,
            "problem": s.column.latest.problem,
            "cpus": s.column.cpus,
            "claim": s.column.latest.claim,
            "precision": s.column.precision or None,
            "counts": s.counts,
            "flaky_crashes": s.flaky_crashes,
            "cells": {"supported": s.supported, "tested": s.tested},
            "score": s.score,
            "real_models": s.real_models and {"share": s.real_models[0], "architectures": s.real_models[1]},
            "headline": s.headline,
            "headline_name": s.headline_name,
            "wrong_rate": s.wrong_rate,
            "compared": {"runners": s.league.runners, "cases": s.league.cases, "counts": s.league.counts},
        }
        for s in summaries
    }


def as_json(results: Results) -> str:
    runners = runner_records(summarize(results))
    rows = results.table[_COLUMNS].to_dict("records")
    return json.dumps({"format": JSON_FORMAT, "runners": runners, "results": rows}, indent=1) + "\n"


def markdown(results: Results) -> str:
    parts = ["## ONNX conformance", markdown_table(list(_figures(summarize(results))), "--:")]
    worst = _worst(results.table)
    if len(worst):
        columns = ["status", "runner", "case", "message"]
        parts.append(
            f"### Failures, one for each scenario ({min(len(worst), SHOWN_FAILURES)} of {len(worst):,})"
        )
        shown = worst.head(SHOWN_FAILURES)
        shown = shown.assign(
            message=[f"{verdict.message} {verdict.cpu_note}" for verdict in shown["verdict"]]
        )
        parts.append(markdown_table([columns, *shown[columns].to_numpy().tolist()], "---"))
    return "\n\n".join(parts) + "\n"


_JUNIT = {
    Status.IMPRECISE: "failure",
    Status.WRONG: "failure",
    Status.ERROR: "error",
    Status.CRASH: "error",
    Status.TIMEOUT: "error",
}


def junit(results: Results) -> str:
    """A refusal, like what is not scored, is `skipped`, with its status as the type."""

    def legal(words: str) -> str:
        return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", words)

    root = ElementTree.Element("testsuites")
    for runner, rows in results.table.groupby("runner"):
        suite = ElementTree.SubElement(root, "testsuite", name=legal(str(runner)), tests=str(len(rows)))
        for row in rows.to_dict("records"):
            case = ElementTree.SubElement(
                suite, "testcase", classname=legal(row["runner"]), name=legal(row["case"])
            )
            is_only_a_crash = row["flaky"] == Status.CRASH and row["status"] not in _JUNIT
            status = Status.CRASH if is_only_a_crash else row["status"]
            if status != Status.PASS:
                message = legal(f"{status}: {row['message']}")
                outcome = ElementTree.SubElement(
                    case, _JUNIT.get(status, "skipped"), type=status, message=message
                )
                outcome.text = legal(f"{row['requirement']} {row['verdict'].cpu_note}".strip())
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "us-ascii", xml_declaration=True).decode() + "\n"


FORMATS = {
    "text": text,
    "csv": csv,
    "json": as_json,
    "markdown": markdown,
    "junit": junit,
    "support": support,
}
