"""What the site offers to programs: the results as JSON and CSV, and which of them each figure is over."""

from __future__ import annotations

import csv
import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.analysis import reports, scores
from onnx_conformance.analysis.table import STATUSES, status_codes, tagged
from onnx_conformance.analysis.tallies import is_beside_its_subject
from onnx_conformance.cases.suites import Tag
from onnx_conformance.website.overview import Overview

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
_LETTERS = "rwos"


def write_downloads(site: Overview, folder: Path) -> None:
    runners = reports.runner_records([listed.summary for listed in site.columns.values()])
    operators: dict[str, dict[str, dict[str, int]]] = {
        name: {
            runner: {status: count for status, count in zip(STATUSES, tally.numbers, strict=True) if count}
            for runner, tally in sorted(cells.items())
        }
        for (name,), cells in site.by_subject.items()
    }
    document = {"format": reports.JSON_FORMAT, "runners": runners, "operators": operators}
    (folder / "summary.json").write_text(json.dumps(document) + "\n")
    tally = pd.DataFrame(
        [
            (name, runner, *tally.numbers)
            for (name,), cells in site.by_subject.items()
            for runner, tally in sorted(cells.items())
        ],
        columns=["operator", "runner", *STATUSES],
    )
    cells = site.operator_scores[["supported", "cells"]].rename(columns={"supported": "supported_cells"})
    tally = tally.join(cells.astype("Int64"), on=["runner", "operator"]) if len(cells) else tally
    reports.as_text_cells(tally).to_csv(folder / "operators.csv", index=False, errors="replace")

    table = site.table
    cases = table[_OF_A_CASE].drop_duplicates("case")
    columns = [_cells(cases[name]) for name in _OF_A_CASE]
    _write(folder / "cases.csv.gz", _OF_A_CASE, columns)
    case, (runner, names) = pd.factorize(table["case"])[0], pd.factorize(table["runner"], sort=True)
    marks = [
        "".join(c for bit, c in enumerate(_LETTERS) if bits >> bit & 1) for bits in range(1 << len(_LETTERS))
    ]
    for name, words, codes in (
        ("results", STATUSES, status_codes(table["status"])),
        ("counted", marks, _figures(site)),
    ):
        wide = np.full((len(cases), len(names)), -1, np.int8)
        wide[case, runner] = codes
        line, lines = pd.factorize(np.array([own.tobytes() for own in wide], object))
        texts = np.array([*words, ""], object)[
            np.frombuffer(b"".join(lines), np.int8).reshape(len(lines), len(names))
        ]
        joined = np.array([",".join(own) for own in texts.tolist()], object)
        _write(
            folder / f"{name}.csv.gz",
            ["case", *_cells(pd.Series(names))],
            [columns[0], joined[line].tolist()],
        )


def _cells(column: pd.Series[Any]) -> list[str]:
    """As CSV, which is worked out once for each value."""
    codes, values = pd.factorize(column)
    writer = csv.writer(
        SimpleNamespace(write=lambda line: line.removesuffix("\r\n"))
    )  # So `writerow` returns the line.
    cells = [
        writer.writerow([reports.as_text_cell(str(value))]) if value != "" else ""
        for value in values.tolist()
    ]
    return np.array(cells, object)[codes].tolist()


def _write(path: Path, headings: Sequence[str], columns: Sequence[Sequence[str]]) -> None:
    text = "\n".join(map(",".join, [headings, *zip(*columns, strict=True)]))
    path.write_bytes(gzip.compress(f"{text}\n".encode(errors="replace"), 3, mtime=0))


def _figures(site: Overview) -> NDArray[np.int8]:
    """For each result, a bit for each of `_LETTERS`: it counts for real models, for wrong answers or in its
    operator's cell, or it fails only on special data."""
    table = site.table[
        ["case", "runner", "status", "operator", "tags", "may_refuse", "is_open", "is_special"]
    ]
    official = table[~tagged(table, Tag.UNOFFICIAL)]
    own = table[~table["may_refuse"] & ~is_beside_its_subject(table)]
    counted = [
        scores.scored(site.real_models).index,
        official.index[site.peers.leagues(official)[1] & scores.is_scored(official)],
        own.index[site.peers.shared(own, ["operator"])],
        table.index[table["is_special"]],
    ]
    bits = np.zeros(len(table), np.int8)
    for bit, places in enumerate(counted):
        bits[places] |= 1 << bit
    return bits
