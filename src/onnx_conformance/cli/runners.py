"""The `runners` commands."""

import shlex
from pathlib import Path

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.terminal import say
from onnx_conformance.errors import StartError
from onnx_conformance.workers.roles import ROLES

names = click.argument("names", nargs=-1, metavar="[RUNNER]...")


@click.group(invoke_without_command=True)
@click.pass_context
def runners(context: click.Context) -> None:
    """List, install, check and create runners."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@runners.command("list")
def list_() -> None:
    """Show the runners that can be named, and whether each is ready."""
    from onnx_conformance.workers import environments
    from onnx_conformance.workers.runners import built_in, registered, resolve

    for name in sorted(built_in() | registered()):
        runner = resolve(name)
        folder, settings = environments.environment_of(runner), runner.settings
        is_ready = folder is None or environments.is_installed(folder)
        state = "ready" if is_ready else "not installed" + f" ({settings.size})" * bool(settings.size)
        variants = f"  variants: {', '.join(settings.variants)}" if settings.variants else ""
        say(f"{name:<22}{runner.role:<13}{environments.missing_prerequisite(runner) or state}{variants}")


@runners.command()
@click.argument("names", nargs=-1, required=True, metavar="RUNNER...")
def install(names: tuple[str, ...]) -> None:
    """Build the runners' environments now, and not on their first run."""
    from onnx_conformance.workers.environments import prepare
    from onnx_conformance.workers.runners import resolve_all

    has_failed = False
    for runner in resolve_all(names):
        try:
            prepare(runner)
            say(f"{runner.name} is ready.")
        except StartError as error:
            has_failed = True
            say(f"{runner.name} is not ready: {error}", err=True)
    raise SystemExit(int(has_failed))


@runners.command()
@names
@click.option("--runner", "more", multiple=True, hidden=True)
@click.option(
    "--backend", "backends", multiple=True, metavar="MODULE", help="A module that implements onnx.backend."
)
@options.python
def doctor(
    names: tuple[str, ...], more: tuple[str, ...], backends: tuple[str, ...], python: str | None
) -> None:
    """Try canaries and a round trip of every type, and advise on what fails."""
    from onnx_conformance.execution.bench import close_workers, start_all
    from onnx_conformance.execution.doctor import examine
    from onnx_conformance.workers.runners import resolve_all

    are_fit = True
    for runner in resolve_all(names + more, backends, python):
        try:
            [started] = start_all([runner], options.TIMEOUT)
            lines, is_fit = (
                ([started.problem], False) if started.problem else examine(started, options.TIMEOUT)
            )
        finally:
            close_workers()
        are_fit &= is_fit
        say("\n  ".join([started.label, *lines]))
    raise SystemExit(int(not are_fit))


@runners.command()
@click.argument("folder", type=options.folder)
@click.option(
    "--role",
    type=click.Choice(list(ROLES)),
    default="runtime",
    show_default=True,
)
def new(folder: Path, role: str) -> None:
    """Write a working runner folder to edit."""
    from onnx_conformance.workers.templates import write_runner

    write_runner(folder, role)
    argument = shlex.quote(str(folder if folder.is_absolute() else f"./{folder}"))
    say(f"Put your backend in {folder / 'adapter.py'}, then:")
    say(f"  onnx-conformance runners doctor {argument}")
    say(f"  onnx-conformance run {ROLES[role].first_run} --runner {argument}")


@runners.command()
@names
@click.option("--all", "everything", is_flag=True, help="Remove every environment.")
def prune(names: tuple[str, ...], everything: bool) -> None:
    """Remove cached environments.

    With no name, those that no listed runner uses now: older pins, other releases, and runner folders.
    """
    from onnx_conformance.workers import environments
    from onnx_conformance.workers.runners import built_in, registered, resolve

    listed = () if names else built_in() | registered()
    variants = [f"{name}:{variant}" for name in listed for variant in resolve(name).settings.variants]
    chosen = {environments.environment_of(resolve(name)) for name in (*names, *listed, *variants)}
    keep = {path for path in environments.cache_folder().glob("*") if (path in chosen) != bool(names)}
    outcomes = list(environments.prune(set() if everything else keep))
    for folder, is_removed in outcomes:
        say(f"Removed {folder}" if is_removed else f"Kept {folder}, which a run is using")
    if not outcomes:
        say("Nothing to remove.")
