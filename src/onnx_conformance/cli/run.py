"""The `run` command."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.garbage import collect_seldom
from onnx_conformance.cli.options import DEFAULT_OUT
from onnx_conformance.cli.terminal import say

INTERRUPTED = 130


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N, with I from 1 to N.")
    return int(match[1]), int(match[2])


def _update_command(asked: Mapping[str, Sequence[str]]) -> str:
    """pytest's options for the same run."""
    words = [
        word
        for name, values in asked.items()
        for value in values
        if value
        for word in (f"--onnx-{name}", value)
    ]
    return shlex.join(["onnx-conformance", "pytest", *words, "--onnx-update-expectations"])


@click.command()
@options.queries
@options.profile
@options.exclude
@click.option(
    "--runner",
    "runners",
    multiple=True,
    metavar="R",
    help="A built-in name, NAME:VARIANT, NAME==RELEASE or a runner folder. The default is onnxruntime and reference.",
)
@click.option(
    "--backend", "backends", multiple=True, metavar="MODULE", help="A module that implements onnx.backend."
)
@options.python
@options.claim
@click.option(
    "--out", type=options.folder, metavar="DIR", help=f"Where the results go. The default is {DEFAULT_OUT}."
)
@click.option(
    "--cases",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Run the ONNX test folders below DIR in place of the suites.",
)
@click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="Cases at a time. The default suits the machine."
)
@options.timeout
@click.option("--resume", is_flag=True, help="Finish an interrupted run.")
@click.option("--overwrite", is_flag=True, help="Replace these runners' earlier results in DIR.")
@click.option("--shard", callback=_shard, metavar="I/N", help="Run only the Ith of N equal parts.")
@click.option(
    "--expectations",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Exit with status 1 unless the failures are exactly those that FILE lists.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option(
    "--baseline",
    type=click.Path(exists=True, path_type=Path),
    metavar="RUN",
    help="Run again in a fresh worker what has regressed since RUN, and mark what is flaky.",
)
@click.option("--no-site", is_flag=True, help="Do not render the website.")
def run(
    queries: tuple[str, ...],
    profile: str | None,
    exclude: tuple[str, ...],
    runners: tuple[str, ...],
    backends: tuple[str, ...],
    python: str | None,
    out: Path | None,
    cases: Path | None,
    jobs: int | None,
    timeout: float,
    resume: bool,
    overwrite: bool,
    shard: tuple[int, int] | None,
    expectations: Path | None,
    scheduler: str | None,
    baseline: Path | None,
    no_site: bool,
    **claimed: Any,
) -> None:
    """Run the selected cases on backends, and render the matrix.

    The matrix has a column for every runner whose results are in DIR, so a later run can add one.
    [tool.onnx-conformance] in pyproject.toml gives the defaults for the backend, the profile and the claim.
    """
    collect_seldom()
    from onnx_conformance.execution import run as running
    from onnx_conformance.execution.folder import Earlier
    from onnx_conformance.execution.project import Project
    from onnx_conformance.execution.run import Plan
    from onnx_conformance.gates.files import ExpectationsFile
    from onnx_conformance.gates.holding import unmet

    if resume and overwrite:
        raise click.UsageError("--resume keeps earlier results and --overwrite replaces them. Choose one.")
    by_default = Earlier.REFUSE if out else Earlier.SET_ASIDE
    earlier = Earlier.RESUME if resume else Earlier.REPLACE if overwrite else by_default
    project, claim = Project.around(Path.cwd()), options.claim_of(claimed)
    selection = project.selection(queries, exclude, profile, cases)
    chosen = project.chosen(runners, backends, python, claim)
    plan = Plan(selection, chosen, out or DEFAULT_OUT, earlier, shard, jobs, timeout, scheduler)
    if not no_site:
        from onnx_conformance.website.folder import require_free_for_a_site

        require_free_for_a_site(plan.out / "site", "Choose another --out, or add --no-site.")
    if baseline:
        from onnx_conformance.analysis.table import load

        before = load([baseline])
    known = ExpectationsFile.read(expectations) if expectations else None
    try:
        with options.progress_bar("Running") as update:
            started_runners = running.run(plan, update)
        if baseline:
            from onnx_conformance.gates.confirming import confirm

            confirm(plan, started_runners, before)
    except KeyboardInterrupt:
        say("Interrupted. Repeat the command with --resume to finish the run.", err=True)
        raise SystemExit(INTERRUPTED) from None

    from onnx_conformance.analysis import reports, table

    results = table.load([plan.out])
    say(f"{reports.summary_text(results)}\n\nResults: {plan.out}")
    if not no_site:
        from onnx_conformance.website import render_site

        front = render_site(results, plan.out / "site").resolve()
        say(f"Site:    {front.as_uri()}\nMatrix:  {front.with_name('matrix.html').as_uri()}")
    complaints = [started.problem for started in started_runners if started.problem]
    if known:
        asked = {"runner": runners, "backend": backends, "select": queries, "profile": [selection.profile]}
        asked |= {"python": [python or ""], "cases": [str(cases or "")], "expectations": [str(expectations)]}
        asked |= {"timeout": [f"{timeout:g}"] * (timeout != options.TIMEOUT)}
        asked |= {"exclude": exclude}
        asked |= {key: [",".join(v) if isinstance(v, list) else v] for key, v in claim.record().items()}
        unexpected, notices = unmet(plan, started_runners, known, _update_command(asked))
        complaints += unexpected
        for notice in notices:
            say(f"\n{notice}", err=True)
    if complaints:
        say("\n" + "\n\n".join(complaints), err=True)
        raise SystemExit(1)
