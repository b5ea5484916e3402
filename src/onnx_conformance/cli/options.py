"""The arguments and the progress bar that several commands share."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from onnx_conformance.spec.claims import Claim
    from onnx_conformance.workers.runners import Runner

TIMEOUT = 60.0
DEFAULT_OUT = Path("onnx-results")
_F = TypeVar("_F", bound=Callable[..., None])

queries = click.argument("queries", nargs=-1, metavar="[QUERY]...")
profile = click.option(
    "--profile",
    type=click.Choice(["smoke", "core", "full"]),
    help="How many cases. The default is smoke without a query, and full with one.",
)
exclude = click.option("--exclude", multiple=True, metavar="QUERY", help="Leave out the cases that match.")
runs = click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=click.Path(path_type=Path))
python = click.option(
    "--python", metavar="PATH", help="Run on this interpreter, such as one that has a development build."
)
folder = click.Path(file_okay=False, path_type=Path)


_CLAIM = {
    "operators": ("Add,Conv", "Only cases with no other operators."),
    "types": ("float32,int64", "Only cases with no other tensor types."),
    "opsets": ("13-21", "Only cases that one of these opsets can express, stamped with it."),
    "precision": ("tf32|bfloat16|float16", "Judge float32 by the bounds of this arithmetic."),
}


def claim(command: _F) -> _F:
    """The flags that say what a backend claims. Read them with `claim_of`."""
    for key, (example, words) in reversed(_CLAIM.items()):
        is_a_list = key in ("operators", "types")
        command = click.option(f"--{key}", multiple=is_a_list, metavar=example, help=words)(command)
    return command


def claim_of(flags: Mapping[str, Any]) -> "Claim":
    from onnx_conformance.spec.claims import Claim

    return Claim.read({key: value for key, value in flags.items() if value != ()}, "--{}")


def positive(_: click.Context, parameter: click.Parameter, amount: float | None) -> float | None:
    if amount is not None and not 0 < amount < math.inf:
        unit = "minutes" if parameter.name == "minutes" else "seconds"
        raise click.BadParameter(f"{amount} is not a positive number of {unit}.")
    return amount


timeout = click.option(
    "--timeout",
    default=TIMEOUT,
    callback=positive,
    metavar="SECONDS",
    show_default=True,
    help="For each case.",
)


def one_runner(
    name: str | None, backend: str | None, python: str | None, flags: "Claim | None" = None
) -> "Runner":
    """With neither, the one that the project names."""
    from onnx_conformance.execution.project import Project
    from onnx_conformance.spec.claims import Claim

    project = Project.around(Path.cwd())
    if (name and backend) or not (name or backend or len([*project.runners, *project.backends]) == 1):
        raise click.UsageError("Give either --runner or --backend.")
    return project.chosen([name] if name else [], [backend] if backend else [], python, flags or Claim())[0]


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
