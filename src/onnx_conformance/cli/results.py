"""The commands that read the results of earlier runs."""

from dataclasses import replace
from pathlib import Path

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.garbage import collect_seldom
from onnx_conformance.cli.terminal import say

prose = click.option("--format", "form", type=click.Choice(["text", "markdown"]), default="text")


@click.command()
@options.runs
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "csv", "json", "markdown", "junit", "support"]),
    default="text",
)
@click.option(
    "--unwitnessed", is_flag=True, help="Only the scenarios that some runner gets wrong and none gets right."
)
def report(runs: tuple[Path, ...], form: str, unwitnessed: bool) -> None:
    """Print the results in run folders, journals or snapshots."""
    from onnx_conformance.analysis import reports, scores, table

    results = table.load(runs)
    if unwitnessed:
        results = replace(results, table=scores.unwitnessed(results.table))
    is_listing = unwitnessed and form == "text"
    say(reports.unwitnessed_text(results.table) if is_listing else reports.FORMATS[form](results), nl=False)


@click.command()
@options.runs
@click.option("--out", type=options.folder, required=True, metavar="DIR", help="Where the pages go.")
def site(runs: tuple[Path, ...], out: Path) -> None:
    """Render results, and the findings of searches, as a static website."""
    from onnx_conformance.publishing.findings import has_only_findings, read_findings
    from onnx_conformance.publishing.shards import load_whole
    from onnx_conformance.publishing.store import shelved_in
    from onnx_conformance.results.history import History, read_history
    from onnx_conformance.website import render_findings, render_site

    collect_seldom()
    history = next((found for found in map(read_history, runs) if found.points), History())
    findings = read_findings(runs)
    if with_results := [run for run in runs if not has_only_findings(run)]:
        front = render_site(load_whole(with_results), out, history, findings, shelved_in(runs))
    else:
        front = render_findings(findings, out)
    say(f"Site: {front.resolve().as_uri()}")


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@prose
def diff(old: Path, new: Path, form: str) -> None:
    """Show what changed from one run to another, and exit with status 1 if anything regressed or did not run."""
    from onnx_conformance.analysis import changes, diffs, table
    from onnx_conformance.gates.regressions import objections

    comparisons = changes.compare(table.load([old]), table.load([new]))
    say(diffs.FORMATS[form](comparisons), nl=False)
    if reasons := list(objections(comparisons)):
        say("\n" + "\n".join(reasons), err=True)
        raise SystemExit(1)


@click.command()
@options.runs
@click.option(
    "--to", "folder", type=options.folder, required=True, metavar="DIR", help="The published results."
)
@prose
def publish(runs: tuple[Path, ...], folder: Path, form: str) -> None:
    """Merge runs into a folder's snapshot and history, and show what changed.

    A verdict gives way only to a newer one of the same release. Releases that are not on show are kept in
    DIR/releases. The findings in a search's folder are added to DIR/findings.json.
    """
    from onnx_conformance.analysis import diffs
    from onnx_conformance.analysis.markdown import markdown_text
    from onnx_conformance.publishing import publish as publishing

    publication = publishing.publish(runs, folder)
    if publication.comparisons:
        say(diffs.FORMATS[form](publication.comparisons), nl=False)
    for note in publication.notes:
        say(f"\n{markdown_text(note) if form == 'markdown' else note}")
