"""Rendering the pages. They need no server, and load nothing from another host."""

from __future__ import annotations

import json
import shutil
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from onnx_conformance.analysis.summary import percent
from onnx_conformance.analysis.table import Results
from onnx_conformance.cases.coverage import declared_gaps
from onnx_conformance.locations import shipped
from onnx_conformance.publishing.findings import Finding
from onnx_conformance.results.history import History
from onnx_conformance.results.verdicts import MEANINGS
from onnx_conformance.website import charts, downloads, matrix
from onnx_conformance.website.cells import cell, cells, figure
from onnx_conformance.website.examples import command
from onnx_conformance.website.faults import Alike, by_architecture
from onnx_conformance.website.findings import PAGE as FINDINGS_PAGE
from onnx_conformance.website.findings import by_runner, write_archives
from onnx_conformance.website.folder import MATRIX_DATA, MATRIX_START, require_free_for_a_site
from onnx_conformance.website.operator_pages import operator_pages
from onnx_conformance.website.overview import STALE_AFTER, Overview, Page, subject_page
from onnx_conformance.website.release_pages import release_pages
from onnx_conformance.website.runner_pages import runner_pages
from onnx_conformance.website.views import views
from onnx_conformance.workers.roles import ROLES


def render_site(
    results: Results,
    out: Path,
    history: History | None = None,
    findings: Sequence[Finding] = (),
    shelved: Iterable[Results] = (),
) -> Path:
    """Returns the path of the front page. `shelved` are the results of releases that have no column."""
    require_free_for_a_site(out, "Choose another --out.")
    site = Overview(results, history or History(), shelved)
    all_views = list(views(site))
    templates = _start(out, matrix.data(site), findings, site=site, views=all_views)
    downloads.write_downloads(site, out / "data")
    pages = chain(
        _front_pages(site),
        [(FINDINGS_PAGE, "findings.html", {})] if findings else [],
        ((view.page, "view.html", {"view": view}) for view in all_views),
        *(view.evidence for view in all_views),
        runner_pages(site),
        release_pages(site),
        operator_pages(site),
    )
    return _write(pages, templates, out)


def render_findings(findings: Sequence[Finding], out: Path) -> Path:
    """A site of one page, for searches without any run."""
    require_free_for_a_site(out, "Choose another --out.")
    templates = _start(out, None, findings, site=None, views=[])
    return _write([("index.html", "findings.html", {})], templates, out)


def _start(out: Path, matrix_data: object, findings: Sequence[Finding], **given: object) -> Environment:
    """Writes the files that are no pages, and returns the templates."""
    (out / MATRIX_DATA).parent.mkdir(parents=True, exist_ok=True)
    # A classic script, because a page on file:// can neither fetch nor import.
    (out / MATRIX_DATA).write_text(f"{MATRIX_START}{json.dumps(matrix_data, separators=(',', ':'))};\n")
    shutil.copytree(
        shipped("site") / "static", out / "static", copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    write_archives(findings, out)
    templates = Environment(
        loader=FileSystemLoader(shipped("site")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        thousands="{:,}".format,
        percent=percent,
        page=subject_page,
        command=command,
        tuple=tuple,
        alike=Alike,
        by_architecture=by_architecture,
    )
    templates.globals.update(
        given,
        findings=by_runner(findings),
        roles=ROLES,
        charts=charts,
        stale_after=STALE_AFTER,
    )

    @cache
    def heads(*arguments: Hashable) -> str:
        """Thousands of tables have a few different heads between them."""
        macros: Any = templates.get_template("heads.html").module
        return macros.heads(*arguments)

    templates.globals.update(cell=cell, cells=cells, figure=figure, heads=heads)
    return templates


def _write(pages: Iterable[Page], templates: Environment, out: Path) -> Path:
    for path, template, given in pages:
        (out / path).parent.mkdir(exist_ok=True)
        text = templates.get_template(template).render(root="../" * path.count("/"), path=path, **given)
        (out / path).write_text(text, "utf-8", "replace")
    return out / "index.html"


def _front_pages(site: Overview) -> Iterator[Page]:
    yield "index.html", "index.html", {}
    yield "matrix.html", "matrix.html", {"filters": matrix.filters(site), "uses": matrix.uses(site)}
    yield "method.html", "method.html", {"meanings": MEANINGS, "gaps": declared_gaps()}
    for listed in site.columns.values():
        yield f"badges/{listed.slug}.svg", "badge.svg", {"listed": listed}
