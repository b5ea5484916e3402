"""The commands that show cases without running them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.terminal import say
from onnx_conformance.errors import ExtraError, InputError

if TYPE_CHECKING:
    from onnx_conformance.cases.case import Ref

_R = TypeVar("_R", bound="Ref")


@click.command("list")
@options.queries
@options.profile
@options.exclude
@options.claim
def list_(queries: tuple[str, ...], profile: str | None, exclude: tuple[str, ...], **claimed: Any) -> None:
    """Print the ids of the selected cases, one a line.

    A query matches the ids that contain its segments in order, such as MaxPool/float16 or 'Reduce*/v13'.
    """
    from onnx_conformance.cases.scoping import is_in_scope
    from onnx_conformance.execution.project import Project

    project = Project.around(Path.cwd())
    claim, refs = (
        project.claim.overridden(options.claim_of(claimed)),
        project.selection(queries, exclude, profile).refs(),
    )
    if not (ids := [ref.id for ref in refs if is_in_scope(ref, claim)]):
        raise InputError(f"None of the {len(refs):,} selected cases is in that scope.")
    say("\n".join(ids))


@click.command()
@click.argument("case")
def explain(case: str) -> None:
    """Show a case's requirement, model, inputs and expected outputs."""
    from onnx_conformance.cases import explain as explaining
    from onnx_conformance.cases.catalogue import one_ref

    say(explaining.explain(one_ref(case).build()))


@click.command()
@options.queries
@options.profile
@click.option("--out", type=options.folder, required=True, metavar="DIR", help="Where the folders go.")
@click.option("--overwrite", is_flag=True, help="Replace earlier exports of these cases.")
def export(queries: tuple[str, ...], profile: str | None, out: Path, overwrite: bool) -> None:
    """Write the selected cases as ONNX test folders. Those for exporters have no model, and are skipped."""
    from onnx_conformance.cases.case import Case, frameworks_of
    from onnx_conformance.cases.catalogue import Selection
    from onnx_conformance.cases.export import earlier_exports, export_case

    refs = [ref for ref in Selection.of(queries, profile).refs() if not frameworks_of(ref)]
    existing = [path for ref in refs for path in earlier_exports(ref.id, out)]
    if existing and not overwrite:
        raise InputError(f"{existing[0]} exists. Replace it with --overwrite, or choose another --out.")
    is_written = []
    for _, case in _built(refs, "Exporting"):
        is_written.append(isinstance(case, Case) and export_case(case, out))
    say(f"Wrote {sum(is_written):,} test folders to {out}")
    if left_out := is_written.count(False):
        say(f"Left out {left_out:,} that have no model, or one that a backend should refuse.")


@click.command()
def coverage() -> None:
    """Show how much of the specification the suite covers, and each gap with its reason."""
    from onnx_conformance.cases.coverage import Coverage, core_refs

    found = Coverage()
    for ref, case in _built(core_refs(), "Building"):
        found.add(ref.schema, case)
    say("\n".join(found.lines()))


def _built(refs: Sequence[_R], title: str) -> Iterator[tuple[_R, Any]]:
    """Each ref with its case, but for those that need an extra which is not installed."""
    reasons: Counter[str] = Counter()
    with options.progress_bar(title) as update:
        for done, ref in enumerate(refs, 1):
            try:
                yield ref, ref.build()
            except ExtraError as error:
                reasons[str(error)] += 1
            update(done, len(refs))
    for reason, count in reasons.items():
        say(f"Left out {count:,} of the cases. {reason}", err=True)
