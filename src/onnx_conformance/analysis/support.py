"""The table of supported operators that a backend's own documentation has, from the evidence of a run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pandas as pd

from onnx_conformance.analysis.faults import find_faults
from onnx_conformance.analysis.markdown import markdown_table, markdown_text
from onnx_conformance.analysis.scores import scored
from onnx_conformance.analysis.table import Column, Results, tagged
from onnx_conformance.analysis.wording import sentence
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.claims import range_text
from onnx_conformance.spec.schemas import REVIEWED, history, in_force
from onnx_conformance.spec.types import in_type_order

_HEADINGS = ["Operator", "Opsets", "Types", "Cases that pass", "Known limits"]
_NOT_ANSWERED = [Status.UNSUPPORTED, Status.ERROR]


def support(results: Results) -> str:
    return "\n\n".join(part for column in results.columns for part in _of_column(results, column)) + "\n"


def _of_column(results: Results, column: Column) -> Iterator[str]:
    everything = scored(results.of(column))
    rows = everything[tagged(everything, Tag.SCORE)]
    wrong_in_graphs = everything[tagged(everything, Tag.IN_GRAPHS) & (everything["status"] == Status.WRONG)]
    yield f"## Operators that {markdown_text(f'{column.latest.runner} {column.release}')} supports"
    precision = (
        f" Its float32 results are judged at {column.precision} precision." if column.precision else ""
    )
    yield (
        f"From {len(rows):,} cases of onnx-conformance ({column.profile}), run on {column.latest.started[:10]}. "
        f"An opset or a type is listed if some case passes with it.{precision}"
    )
    by_operator = {str(name): own for name, own in rows.groupby("operator")}
    passing = {name: own for name, own in by_operator.items() if (own["status"] == Status.PASS).any()}
    if passing:
        yield markdown_table(
            [_HEADINGS, *(_line(name, own, wrong_in_graphs, column) for name, own in passing.items())], "---"
        )
    if failing := sorted(by_operator.keys() - passing.keys()):
        yield f"No case passes for: {', '.join(failing)}."
    if untested := sorted((column.claim.operators or set()) - set(everything["operator"])):
        yield f"Claimed, and not tested in this run: {markdown_text(', '.join(untested))}."


def _line(operator: str, rows: pd.DataFrame, wrong_in_graphs: pd.DataFrame, column: Column) -> list[str]:
    """The limits are within the opsets and types of the line, since the others are plain from their absence."""
    passed = rows[rows["status"] == Status.PASS]
    is_listed = rows["type"].isin(passed["type"]) & rows["version"].isin(passed["version"])
    within = rows[is_listed | ~rows["status"].isin(_NOT_ANSWERED)]
    faults = find_faults(within).gravest_first
    limits = " ".join(dict.fromkeys(map(sentence, faults)))
    if scenarios := list(wrong_in_graphs.loc[wrong_in_graphs["operator"] == operator, "scenario"].unique()):
        limits = f"{limits} Is wrong in graphs: {', '.join(scenarios)}.".strip()
    opsets = _opsets(operator, set(passed["version"]), column)
    return [
        operator,
        opsets,
        ", ".join(in_type_order(passed["type"])),
        f"{len(passed)} of {len(within)}",
        limits,
    ]


def _opsets(operator: str, versions: set[int], column: Column) -> str:
    """Those at which a passing version is in force, as far as the backend claims them."""
    domain = history()[operator][0].domain if operator in history() else ""
    claimed = None if domain else column.claim.opsets
    schemas = {
        opset: in_force(domain, operator, opset) for opset in claimed or range(1, REVIEWED[domain] + 1)
    }
    opsets = [opset for opset, schema in schemas.items() if schema and schema.version in versions]
    return f"{domain} {', '.join(map(range_text, _runs(opsets or sorted(versions))))}".strip()


def _runs(numbers: Iterable[int]) -> list[range]:
    runs: list[range] = []
    for number in numbers:
        start = runs.pop().start if runs and runs[-1].stop == number else number
        runs.append(range(start, number + 1))
    return runs
