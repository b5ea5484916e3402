"""The commands about a user's model, and about one failure."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.garbage import collect_seldom
from onnx_conformance.cli.terminal import say
from onnx_conformance.errors import InputError

if TYPE_CHECKING:
    from onnx_conformance.diagnosis.answers import Answer

_INTERRUPTED = 130

file = click.Path(exists=True, dir_okay=False, path_type=Path)
model = click.argument("path", metavar="MODEL", type=file)
inputs = click.option(
    "--inputs", type=file, metavar="FILE.npz", help="Arrays by input name. Those that it lacks are made up."
)
runner = click.option("--runner", "name", metavar="R", help="As for `run`.")
backend = click.option("--backend", metavar="MODULE", help="A module that implements onnx.backend.")


@click.command()
@model
@click.option(
    "--runner",
    "names",
    multiple=True,
    metavar="R",
    help="A transformer too. The default is all that run models.",
)
@click.option(
    "--results",
    "runs",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="Answer from these, and not from the published results.",
)
@click.option("--live", is_flag=True, help="Run the whole model on the runners instead, as `diagnose` does.")
@inputs
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def check(
    path: Path, names: tuple[str, ...], runs: tuple[Path, ...], live: bool, inputs: Path | None, form: str
) -> None:
    """Say for each runner whether a model will run: yes, no, risky or unknown.

    The exit status is 1 if a runner that you named will not run it or, with none named, if none will.
    It is 2 if the model is not valid.
    """
    collect_seldom()
    from onnx_conformance.diagnosis import check as checking
    from onnx_conformance.diagnosis import loading
    from onnx_conformance.diagnosis.answers import as_json, text
    from onnx_conformance.diagnosis.diagnose import require_takes_models
    from onnx_conformance.locations import shipped
    from onnx_conformance.workers.runners import resolve

    if (live and runs) or (inputs and not live):
        raise click.UsageError(
            "--live runs the model, on --inputs if given. Without it the answer is from --results."
        )
    if live:
        answers, notes, faults = _live(path, names, inputs), [], []
    else:
        names = tuple(resolve(name).name if Path(name, "runner.toml").exists() else name for name in names)
        structure = loading.load_structure(path)
        notes, faults = structure.notes, structure.faults
        answers = checking.check(structure, runs or [shipped("reports")], names)
        for name in (name for name, answer in answers.items() if not answer.date):
            require_takes_models(resolve(name))  # A name that is in no results may be mistyped.
    if not answers:
        raise InputError("The results have no runtime and no importer.")
    say(as_json(answers, notes) if form == "json" else text(answers, path, are_named=bool(names)))
    if faults:
        raise InputError(f"{path} is not a valid model: {faults[0].words}.")
    refusals = [answer.verdict == "no" for answer in answers.values()]
    raise SystemExit(int(any(refusals) if names else all(refusals)))


def _live(path: Path, names: tuple[str, ...], inputs: Path | None) -> "dict[str, Answer]":
    from onnx_conformance.diagnosis.diagnose import diagnose, require_takes_models
    from onnx_conformance.diagnosis.inputs import feeds_for
    from onnx_conformance.diagnosis.loading import load_stored
    from onnx_conformance.diagnosis.sending import Sender, running
    from onnx_conformance.diagnosis.telling import as_answer
    from onnx_conformance.workers.runners import resolve_all

    stored, answers = load_stored(path), {}
    feeds = feeds_for(stored.model, inputs)
    for each in [options.one_runner(name, None, None) for name in names] or resolve_all(()):
        require_takes_models(each)
        with running(each, options.TIMEOUT) as started, options.progress_bar(each.name) as update:
            answers[each.name] = as_answer(diagnose(stored, feeds, Sender(started, options.TIMEOUT), update))
    return answers


@click.command()
@model
@runner
@backend
@options.python
@inputs
@click.option("--out", type=options.folder, metavar="DIR", help="Write a reproducer of what is found.")
@options.timeout
def diagnose(
    path: Path,
    name: str | None,
    backend: str | None,
    python: str | None,
    inputs: Path | None,
    out: Path | None,
    timeout: float,
) -> None:
    """Find the nodes where a runner goes wrong on a model, or that a transformer breaks.

    The exit status is 1 if there are any.
    """
    from onnx_conformance.diagnosis import diagnose as diagnosing
    from onnx_conformance.diagnosis import loading, repro, reproducing, telling
    from onnx_conformance.diagnosis.inputs import feeds_for
    from onnx_conformance.diagnosis.sending import Sender, running

    chosen = options.one_runner(name, backend, python)
    diagnosing.require_takes_models(chosen)
    repro.require_empty(out)
    stored = loading.load_stored(path)
    feeds = feeds_for(stored.model, inputs)
    with running(chosen, timeout) as started:
        try:
            with options.progress_bar("Trying nodes") as update:
                sender, tell = Sender(started, timeout), partial(say, err=True)
                found = diagnosing.diagnose(stored, feeds, sender, update, tell)
        except diagnosing.Interrupted as interruption:
            say(telling.text(interruption.found))
            raise SystemExit(_INTERRUPTED) from None
        say(telling.text(found))
        worst = [group[0] for group in telling.grouped(found)]
        if worst and out:
            for words in reproducing.write_all(found.bench, worst, out):
                say(words)
        elif worst:
            say("Add --out DIR for the smallest model that shows each fault, a script and a bug report.")
    raise SystemExit(int(bool(worst)))


@click.command()
@click.argument("old", metavar="OLD", type=file)
@click.argument("new", metavar="NEW", type=file)
@click.option(
    "--inputs",
    multiple=True,
    type=file,
    metavar="FILE.npz",
    help="Arrays by the old model's input names. Give it once for each set. The default is made up.",
)
@click.option(
    "--runner", "name", metavar="R", help="Run both models there too. The default is the oracle alone."
)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option(
    "--out", type=options.folder, metavar="DIR", help="Write a report with a plot of error by depth."
)
@options.timeout
def compare(
    old: Path,
    new: Path,
    inputs: tuple[Path, ...],
    name: str | None,
    form: str,
    out: Path | None,
    timeout: float,
) -> None:
    """Say whether a converted, quantized or simplified model is the same, close or different, and where it drifts.

    The exit status is 1 if it is different.
    """
    from onnx_conformance.diagnosis.comparing import reports, verdicts
    from onnx_conformance.diagnosis.loading import load_stored
    from onnx_conformance.diagnosis.sending import Sender, running
    from onnx_conformance.workers.roles import RUN_MODELS

    chosen = options.one_runner(name, None, None) if name else None
    if chosen and chosen.role not in RUN_MODELS:
        raise InputError(f"{chosen.name} runs no models: its role is {chosen.role}.")
    reports.require_free(out)
    before, after = load_stored(old), load_stored(new)
    with ExitStack() as stack:
        sender = Sender(stack.enter_context(running(chosen, timeout)), timeout) if chosen else None
        update = stack.enter_context(options.progress_bar("Comparing nodes"))
        comparisons = verdicts.compare(before, after, inputs or [None], sender, update)
    found = reports.document(old, new, comparisons, sender.label if sender else None)
    say(reports.as_json(found) if form == "json" else reports.text(found))
    if out:
        say(f"Wrote {reports.write(found, out)}.", err=True)
    raise SystemExit(int(found["verdict"] == "different"))


@click.command()
@click.argument("case")
@runner
@backend
@options.python
@click.option("--out", type=options.folder, required=True, metavar="DIR", help="A new or empty folder.")
@options.timeout
def repro(
    case: str, name: str | None, backend: str | None, python: str | None, out: Path, timeout: float
) -> None:
    """Write a case as a folder that a maintainer can use without this package: a script and a bug report."""
    from onnx_conformance.cases.case import concerns
    from onnx_conformance.cases.catalogue import one_ref
    from onnx_conformance.diagnosis import repro as writing
    from onnx_conformance.diagnosis.sending import running
    from onnx_conformance.execution.bench import run_batch

    ref, chosen = one_ref(case), options.one_runner(name, backend, python)
    if not concerns(ref, chosen):
        raise InputError(f"{ref.id} does not apply to {chosen.name}.")
    writing.require_empty(out)
    with running(chosen, timeout) as started:
        [(_, row)] = run_batch([(ref, (0,))], [started], timeout)
    if row.inapplicable:
        raise InputError(f"{ref.id} does not apply to {chosen.name}.")
    say(f"{row.describe(started.label)}\n{writing.write(ref.build(), row, started, out, timeout)}")
