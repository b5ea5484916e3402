"""The commands about a user's model, and about one failure."""

from pathlib import Path

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.terminal import say
from onnx_conformance.errors import InputError

file = click.Path(exists=True, dir_okay=False, path_type=Path)
model = click.argument("path", metavar="MODEL", type=file)
inputs = click.option(
    "--inputs", type=file, metavar="FILE.npz", help="Arrays by input name. Those that it lacks are made up."
)
runner = click.option("--runner", "name", metavar="R", help="As for `run`.")
backend = click.option("--backend", metavar="MODULE", help="A module that implements onnx.backend.")


@click.command()
@model
@click.option("--runner", "names", multiple=True, metavar="R", help="The default is all that run models.")
@click.option(
    "--results",
    "runs",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="Answer from these, and not from the published results.",
)
@click.option("--live", is_flag=True, help="Run the model's distinct nodes on the runners instead.")
@inputs
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def check(
    path: Path, names: tuple[str, ...], runs: tuple[Path, ...], live: bool, inputs: Path | None, form: str
) -> None:
    """Say for each runner whether a model will run: yes, no, risky or unknown.

    The exit status is 1 if a runner that you named will not run it or, with none named, if none will.
    It is 2 if the model is not valid.
    """
    from onnx_conformance.diagnosis import check as checking
    from onnx_conformance.diagnosis import loading
    from onnx_conformance.locations import shipped
    from onnx_conformance.workers.runners import resolve, resolve_all

    if (live and runs) or (inputs and not live):
        raise click.UsageError(
            "--live runs the model, on --inputs if given. Without it the answer is from --results."
        )
    if live:
        from onnx_conformance.diagnosis import diagnose as diagnosing
        from onnx_conformance.diagnosis.inputs import feeds_for

        whole, answers, notes, faults = loading.load_whole(path), {}, [], []
        for each in resolve_all(names):
            diagnosing.require_backend(each)
            with diagnosing.running(each, options.TIMEOUT) as started:
                answers[each.name] = diagnosing.live(
                    whole, feeds_for(whole, inputs), started, options.TIMEOUT
                )
    else:
        names = tuple(resolve(name).name if Path(name, "runner.toml").exists() else name for name in names)
        structure = loading.load_structure(path)
        notes, faults = structure.notes, structure.faults
        answers = checking.check(structure, runs or [shipped("reports")], names)
        for name in (name for name, answer in answers.items() if not answer.date):
            resolve(name)  # A name that is in no results may be mistyped.
    if not answers:
        raise InputError("The results have no runtime and no importer.")
    say(checking.as_json(answers, notes) if form == "json" else checking.text(answers))
    if faults:
        raise InputError(f"{path} is not a valid model: {faults[0].words}.")
    refusals = [answer.verdict == "no" for answer in answers.values()]
    raise SystemExit(int(any(refusals) if names else all(refusals)))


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
    """Find the first node, or the few nodes, where a runner goes wrong on a model.

    The exit status is 1 if there is one.
    """
    from onnx_conformance.diagnosis import diagnose as diagnosing
    from onnx_conformance.diagnosis import loading, repro
    from onnx_conformance.diagnosis.inputs import feeds_for
    from onnx_conformance.results.rows import Row

    chosen = options.one_runner(name, backend, python)
    diagnosing.require_backend(chosen)
    repro.require_empty(out)
    whole = loading.load_whole(path)
    feeds = feeds_for(whole, inputs)
    with diagnosing.running(chosen, timeout) as started, options.progress_bar("Trying nodes") as update:
        found = diagnosing.diagnose(whole, feeds, started, timeout, update)
    say("\n".join(found.lines))
    if found.finding and out:
        case = found.finding.piece.case()
        say(repro.write(case, Row(case.id, found.finding.verdict), started, out, timeout))
    elif found.finding:
        say("Add --out DIR for the smallest model that shows it, a script and a bug report.")
    raise SystemExit(int(bool(found.finding) or found.whole.status == "unsupported"))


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
    from onnx_conformance.diagnosis.diagnose import running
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
