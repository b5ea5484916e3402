"""Rendering the pages. They need no server, and load nothing from another host."""

from __future__ import annotations

import shutil
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from onnx_conformance.analysis import scores
from onnx_conformance.analysis.summary import summarize
from onnx_conformance.analysis.table import Results
from onnx_conformance.locations import shipped
from onnx_conformance.results.rows import MEANINGS, Status
from onnx_conformance.website.views import subjects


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
    templates.globals.update(
        summaries=summaries,
        runners=[summary.column.name for summary in summaries],
        cells=operator_scores.to_dict("index"),
        latest=max((column.latest for column in results.columns), key=lambda header: header.started),
    )

    (out / "operators").mkdir(parents=True, exist_ok=True)
    shutil.copytree(
        shipped("site") / "static", out / "static", copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    operator = templates.get_template("operator.html")
    for subject in everything:
        (out / subject.page).write_text(operator.render(subject=subject, root="../"), "utf-8", "replace")
    statuses = [status for status in Status if any(summary.counts[status] for summary in summaries)]
    front = templates.get_template("index.html").render(
        subjects=everything, statuses=statuses, meanings=MEANINGS, root=""
    )
    (out / "index.html").write_text(front, "utf-8", "replace")
    return out / "index.html"
