"""The commands that read the journals of earlier runs."""

from dataclasses import replace
from pathlib import Path

import click

from onnx_conformance.cli import options


@click.command()
@options.runs
@click.option(
    "--format", "form", type=click.Choice(["text", "csv", "json", "markdown", "junit"]), default="text"
)
@click.option(
    "--unwitnessed", is_flag=True, help="Only the scenarios that some runner gets wrong and none gets right."
)
def report(runs: tuple[Path, ...], form: str, unwitnessed: bool) -> None:
    """Print the results in run folders or journals."""
    from onnx_conformance.analysis import reports, scores, table

    results = table.load(runs)
    if unwitnessed:
        results = replace(results, table=scores.unwitnessed(results.table))
    is_listing = unwitnessed and form == "text"
    click.echo(
        reports.unwitnessed_text(results.table) if is_listing else reports.FORMATS[form](results), nl=False
    )


@click.command()
@options.runs
@click.option("--out", type=options.folder, required=True, metavar="DIR", help="Where the pages go.")
def site(runs: tuple[Path, ...], out: Path) -> None:
    """Render results as a static website."""
    from onnx_conformance.analysis import table
    from onnx_conformance.website import render_site

    click.echo(f"Matrix: {render_site(table.load(runs), out).resolve().as_uri()}")
