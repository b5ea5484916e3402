"""What the site offers to programs: the results as JSON and CSV, and which of them each figure is over."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import pandas as pd

from onnx_conformance.analysis import reports, scores
from onnx_conformance.analysis.table import tagged
from onnx_conformance.analysis.tallies import is_beside_its_subject
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import Status
from onnx_conformance.website.overview import Overview

_STATUSES = [status.value for status in Status]
_OF_A_CASE = [
    "case",
    "suite",
    "operator",
    "version",
    "type",
    "scenario",
    "types",
    "may_refuse",
    "beyond_core",
]


def write_downloads(site: Overview, folder: Path) -> None:
    runners = reports.runner_records([listed.summary for listed in site.columns.values()])
    operators: dict[str, dict[str, dict[str, int]]] = {
        name: {runner: {s: tally.of(s) for s in _STATUSES if tally.of(s)} for runner, tally in cells.items()}
        for (name,), cells in site.by_subject.items()
    }
    document = {"format": reports.JSON_FORMAT, "runners": runners, "operators": operators}
    (folder / "summary.json").write_text(json.dumps(document) + "\n")
    tally = pd.DataFrame(
        [
            (name, runner, *tally.numbers)
            for (name,), cells in site.by_subject.items()
            for runner, tally in cells.items()
        ],
        columns=["operator", "runner", *_STATUSES],
    )
    cells = site.operator_scores[["supported", "cells"]].rename(columns={"supported": "supported_cells"})
    tally = tally.join(cells.astype("Int64"), on=["runner", "operator"]) if len(cells) else tally
    reports.as_text_cells(tally).to_csv(folder / "operators.csv", index=False, errors="replace")
    cases = site.table[_OF_A_CASE].drop_duplicates("case")
    _write(reports.as_text_cells(cases).set_index("case"), folder / "cases.csv.gz")
    marked = site.table[["case", "runner", "status"]].assign(figures=_figures(site))
    for name, values in {"results": "status", "counted": "figures"}.items():
        wide = marked.pivot(index="case", columns="runner", values=values)
        wide.columns = reports.as_text_cells(wide.columns.to_frame())["runner"].tolist()
        _write(wide, folder / f"{name}.csv.gz")


def _write(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, errors="replace", compression={"method": "gzip", "compresslevel": 4})


def _figures(site: Overview) -> np.ndarray:
    """For each result, a letter for each figure that counts it: real models, wrong answers, its operator's cell."""
    official = site.table[~tagged(site.table, Tag.UNOFFICIAL)]
    own = site.counted[~is_beside_its_subject(site.counted)]
    counted = {
        "r": scores.scored(site.real_models),
        "w": scores.scored(official[site.peers.leagues(official)[1]]),
        "o": own[site.peers.shared(own, ["operator"])],
    }
    letters = np.full(len(site.table), "", object)
    for letter, rows in counted.items():
        letters[site.table.index.isin(rows.index)] += letter
    return letters
