"""The commands that show cases without running them."""

from pathlib import Path
from typing import Any

import click

from onnx_conformance.cli import options
from onnx_conformance.cli.terminal import say
from onnx_conformance.errors import InputError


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
    written = 0
    with options.progress_bar("Exporting") as update:
        for done, ref in enumerate(refs, 1):
            case = ref.build()
            assert isinstance(case, Case)
            written += export_case(case, out)
            update(done, len(refs))
    say(f"Wrote {written:,} test folders to {out}")
    if written < len(refs):
        say(
            f"Left out {len(refs) - written:,} whose models a backend should refuse, which a folder cannot say."
        )


@click.command()
def coverage() -> None:
    """Show how much of the specification the suite covers, and each gap with its reason."""
    from onnx_conformance.cases.coverage import Coverage, core_refs

    found, refs = Coverage(), core_refs()
    with options.progress_bar("Building") as update:
        for done, ref in enumerate(refs, 1):
            found.add(ref.schema, ref.build())
            update(done, len(refs))
    say("\n".join(found.lines()))
