"""The arguments and the progress bar that several commands share."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from onnx_conformance.workers.runners import Runner

TIMEOUT = 60.0

queries = click.argument("queries", nargs=-1, metavar="[QUERY]...")
profile = click.option(
    "--profile",
    type=click.Choice(["smoke", "core", "full"]),
    help="How many cases. The default is smoke without a query, and full with one.",
)
runs = click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=click.Path(path_type=Path))
python = click.option(
    "--python", metavar="PATH", help="Run on this interpreter, such as one that has a development build."
)
folder = click.Path(file_okay=False, path_type=Path)


def _seconds(_: click.Context, __: click.Parameter, seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise click.BadParameter(f"{seconds} is not a positive number of seconds.")
    return seconds


timeout = click.option(
    "--timeout",
    default=TIMEOUT,
    callback=_seconds,
    metavar="SECONDS",
    show_default=True,
    help="For each case.",
)


def one_runner(name: str | None, backend: str | None, python: str | None) -> "Runner":
    from onnx_conformance.workers.runners import resolve_all

    if bool(name) == bool(backend):
        raise click.UsageError("Give either --runner or --backend.")
    return resolve_all([name] if name else [], [backend] if backend else [], python)[0]


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with how much is done, and of how much. It draws only on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True))
    bar = Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty())
    task = bar.add_task(title, total=None)

    def update(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
