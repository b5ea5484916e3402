"""The `bisect` command."""

import json
from pathlib import Path

import click
from packaging.version import InvalidVersion, Version

from onnx_conformance.cli import options
from onnx_conformance.cli.terminal import say
from onnx_conformance.errors import InputError


def _release(_: click.Context, __: click.Parameter, text: str | None) -> Version | None:
    try:
        return None if text is None else Version(text)
    except InvalidVersion:
        raise click.BadParameter(f"{text!r} is not a release number.") from None


@click.command()
@click.argument("case", required=False)
@click.option(
    "--cases",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="One test folder, such as a finding of `search`, in place of CASE.",
)
@click.option("--runner", "name", required=True, metavar="R", help="As for `run`, without a release.")
@click.option(
    "--old", callback=_release, metavar="RELEASE", help="By default it goes back to the latest change."
)
@click.option("--new", callback=_release, metavar="RELEASE", help="The default is the newest.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@options.timeout
def bisect(
    case: str | None,
    folder: Path | None,
    name: str,
    old: Version | None,
    new: Version | None,
    form: str,
    timeout: float,
) -> None:
    """Find the two neighbouring releases of a runner between which its verdict on a case changed."""
    from onnx_conformance.cases.case import Ref, concerns
    from onnx_conformance.cases.catalogue import one_ref
    from onnx_conformance.cases.folders import find_folders
    from onnx_conformance.results.verdicts import Verdict
    from onnx_conformance.search import bisecting
    from onnx_conformance.spec.ids import RunnerName
    from onnx_conformance.workers.listing import releases_of
    from onnx_conformance.workers.runners import resolve

    if bool(case) == bool(folder):
        raise click.UsageError("Give either a CASE or --cases FOLDER.")
    if old and new and old >= new:
        raise click.UsageError(f"--old {old} must come before --new {new}.")
    if RunnerName.parse(name).release:
        raise click.UsageError(
            "Name the runner without a release, and give the releases with --old and --new."
        )
    refs: list[Ref] = list(find_folders(folder)) if folder else [one_ref(case or "")]
    if len(refs) > 1:
        raise InputError(
            f"{folder} holds {len(refs)} test folders. Name one, such as {refs[0].id.removeprefix('cases/')}."
        )
    runner, [ref] = resolve(name), refs
    if not concerns(ref, runner):
        raise InputError(f"{ref.id} does not apply to {runner.name}.")
    ref.build()  # A broken file is reported before anything is installed.

    def judge(release: Version) -> Verdict | str:
        outcome = bisecting.judge_at(ref, resolve(f"{name}=={release}"), timeout)
        say(f"{release}: {'skipped' if isinstance(outcome, str) else outcome.status}", err=True)
        return outcome

    releases = releases_of(runner, old, new)
    for given in (given for given in (old, new) if given and given not in releases):
        raise InputError(f"{runner.name} has no release {given}.")
    found = bisecting.bisect(
        bisecting.Bisection(ref.id, runner.name), releases, judge, has_both_ends=bool(old)
    )
    say(json.dumps(found.record(), indent=1) if form == "json" else found.text())
