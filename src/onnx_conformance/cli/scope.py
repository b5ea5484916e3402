"""The `scope` command."""

from pathlib import Path
from typing import Any

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.terminal import say
from onnx_conformance.errors import InputError


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...", type=click.Path(path_type=Path))
@click.option("--runner", "name", metavar="NAME", help="Which column, if the run has several.")
@click.option("--write", is_flag=True, help="Put it in pyproject.toml, where pytest and `run` find it.")
def scope(runs: tuple[Path, ...], name: str | None, write: bool) -> None:
    """Propose the operators, types and opsets that a backend should claim, from a run of the core profile.

    The default is the run in onnx-results.
    """
    import tomlkit

    from onnx_conformance.analysis import table
    from onnx_conformance.analysis.proposals import propose
    from onnx_conformance.execution.project import as_toml, write_table
    from onnx_conformance.spec.ids import RunnerName
    from onnx_conformance.workers.runners import built_in

    results = table.load(runs or [options.DEFAULT_OUT])
    columns = [column for column in results.columns if name in (None, column.name)]
    # A maintainer's folder may well hold the built-in runners too.
    columns = [c for c in columns if RunnerName.parse(c.latest.runner).base not in built_in()] or columns
    if len(columns) != 1:
        raise InputError(f"Name one column with --runner: {', '.join(c.name for c in results.columns)}.")
    [column] = columns
    settings: dict[str, Any] = {**column.latest.invocation, "profile": "core"} | propose(
        results, column
    ).record()
    say(tomlkit.dumps(as_toml(settings)), nl=False)
    if column.profile not in ("core", "full") or not column.is_complete:
        say("\nThat run is not a whole core profile, so the proposal may lack types and opsets.", err=True)
    if write:
        say(f"\nWrote it to {write_table(Path.cwd(), settings)}.", err=True)
    else:
        say("\nAdd --write to put it in pyproject.toml.", err=True)
