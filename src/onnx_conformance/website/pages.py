"""Rendering the pages. They need no server, and load nothing from another host."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from onnx_conformance.analysis import capabilities, scores
from onnx_conformance.analysis.summary import summarize
from onnx_conformance.analysis.table import Results
from onnx_conformance.locations import shipped
from onnx_conformance.results.journal import stem
from onnx_conformance.results.rows import MEANINGS, Status
from onnx_conformance.website.views import Tally, in_type_order, subjects

Page = tuple[str, str, dict[str, Any]]
"""Its path, its template, and what that is given."""


def render_site(results: Results, out: Path) -> Path:
    """Returns the path of the front page."""
    templates = Environment(
        loader=FileSystemLoader(shipped("site")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["thousands"] = "{:,}".format
    operator_scores = scores.operator_scores(scores.cells(results.table))
    summaries = summarize(results, operator_scores)
    everything = subjects(results.table)
    pages = [*_type_pages(results.table), *_shape_pages(results.table), *_refusal_pages(results.table)]
    templates.globals.update(
        summaries=summaries,
        runners=[summary.column.name for summary in summaries],
        cells=operator_scores.to_dict("index"),
        latest=max((column.latest for column in results.columns), key=lambda header: header.started),
        paths={path for path, _, _ in pages},
        type_pages={given["runner"]: path for path, _, given in pages if "runner" in given},
    )
    statuses = [status for status in Status if any(summary.counts[status] for summary in summaries)]
    pages += [(subject.page, "operator.html", {"subject": subject}) for subject in everything]
    pages += [
        ("index.html", "index.html", {"subjects": everything, "statuses": statuses, "meanings": MEANINGS})
    ]

    shutil.copytree(
        shipped("site") / "static", out / "static", copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    for path, template, given in pages:
        (out / path).parent.mkdir(exist_ok=True)
        html = templates.get_template(template).render(root="../" * path.count("/"), **given)
        (out / path).write_text(html, "utf-8", "replace")
    return out / "index.html"


def _type_pages(table: pd.DataFrame) -> Iterator[Page]:
    for runner, rows in capabilities.type_support(table).groupby("runner"):
        tensors = rows[~rows["type"].str.contains("-")]
        operators: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        for row in tensors.to_dict("records"):
            operators[row["operator"]][row["type"]] = row["verdict"], row["cast"]
        given = {"runner": runner, "operators": operators, "types": in_type_order(tensors["type"])}
        yield (
            f"types/{stem(str(runner))}.html",
            "types.html",
            given | {"meanings": capabilities.TYPE_VERDICTS},
        )


def _shape_pages(table: pd.DataFrame) -> Iterator[Page]:
    operators: dict[str, dict[tuple[str, str], Tally]] = defaultdict(lambda: defaultdict(Tally))
    for row in capabilities.shape_support(table).to_dict("records"):
        operators[row["operator"]][row["runner"], row["scenario"]][row["status"]] += 1
    if operators:
        yield (
            "shapes.html",
            "shapes.html",
            {"operators": operators, "scenarios": capabilities.SHAPE_SCENARIOS},
        )


def _refusal_pages(table: pd.DataFrame) -> Iterator[Page]:
    operators: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for row in capabilities.refusable(table).to_dict("records"):
        operators[row["operator"], row["version"]][row["runner"]] = row["behaviour"]
    if operators:
        yield "refusals.html", "refusals.html", {"operators": dict(sorted(operators.items()))}
