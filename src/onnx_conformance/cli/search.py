"""The `search` command."""

from pathlib import Path
from typing import Any

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.garbage import collect_seldom
from onnx_conformance.cli.run import INTERRUPTED
from onnx_conformance.cli.terminal import say

MINUTES, TIMEOUT = 5, 10.0


@click.command()
@click.option("--runner", "name", metavar="R", help="As for `run`: a runtime, an importer or a transformer.")
@click.option("--backend", metavar="MODULE", help="A module that implements onnx.backend.")
@options.python
@options.claim
@click.option(
    "--minutes",
    type=float,
    callback=options.positive,
    metavar="M",
    help=f"How long. The default is {MINUTES}.",
)
@click.option("--models", type=click.IntRange(1), metavar="N", help="How many models, in place of a time.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="S", help="Another seed gives other models."
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Models at a time. The default suits the machine.",
)
@click.option(
    "--resume", is_flag=True, help="Go on with the search in DIR, until its total time or count is reached."
)
@click.option("--out", type=options.folder, required=True, metavar="DIR", help="A new or empty folder.")
@click.option(
    "--expectations",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The known failures. What they explain does not count for the exit status.",
)
@click.option(
    "--timeout",
    default=TIMEOUT,
    callback=options.positive,
    metavar="SECONDS",
    show_default=True,
    help="For each model.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
def search(
    name: str | None,
    backend: str | None,
    python: str | None,
    minutes: float | None,
    models: int | None,
    seed: int,
    jobs: int | None,
    resume: bool,
    out: Path,
    expectations: Path | None,
    timeout: float,
    scheduler: str | None,
    **claimed: Any,
) -> None:
    """Look for bugs with generated models, and write each distinct one as a small test folder.

    The exit status is 1 if there is a finding that the expectations do not explain.
    """
    collect_seldom()
    from onnx_conformance.gates.expectations import Expectations
    from onnx_conformance.gates.files import ExpectationsFile
    from onnx_conformance.search import loop, wording
    from onnx_conformance.search.record import Record

    if minutes and models:
        raise click.UsageError("Give either --minutes or --models.")
    runner = options.one_runner(name, backend, python, options.claim_of(claimed))
    known = ExpectationsFile.read(expectations).of(runner.name, "") if expectations else Expectations()
    seconds = None if models else 60 * (minutes or MINUTES)
    plan = loop.Plan(runner, out, seed, models, seconds, timeout, jobs, scheduler, resume, known)
    try:
        with options.progress_bar("Models" if models else "Seconds") as update:

            def show(record: Record) -> None:
                total = models or round(seconds or 0)
                update(min(record.models if models else int(record.seconds), total), total)

            record = loop.search(plan, show, lambda fault: say(wording.notice(fault), err=True))
    except KeyboardInterrupt:
        say(
            f"Interrupted. The findings so far are in {out}. Repeat the command with --resume to go on.",
            err=True,
        )
        raise SystemExit(INTERRUPTED) from None
    say(wording.summary(record, out))
    wording.require_answers(record)
    raise SystemExit(int(not all(fault.is_expected for fault in record.findings)))
