"""Merging a run into the published results: a snapshot of each runner's newest, and their history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_conformance.analysis import causes, changes, table
from onnx_conformance.analysis.changes import Comparison
from onnx_conformance.analysis.summary import summarize
from onnx_conformance.analysis.table import Results
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.traits import with_traits
from onnx_conformance.errors import InputError
from onnx_conformance.results import sheets, snapshot
from onnx_conformance.results.history import Change, History, Point, read_history, write_history
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.workers.runners import resolve

_WHOLE_MESSAGES = 2
"""For each group of like results. Messages quote values, so they would be most of a snapshot."""
_REMEMBERED_CHANGES = 50


def load_whole(runs: Sequence[Path]) -> Results:
    """`table.load`, with the cases of each missing shard as `not_run`."""
    found = list(table.read_sheets(runs))
    results = table.merge(found)
    missing = list(_missing_shards(results))
    return table.merge([*missing, *found]) if missing else results


def _missing_shards(results: Results) -> Iterator[Sheet]:
    for column in results.columns:
        for header, number, count in column.missing_shards:
            if header.profile == "folders":
                continue  # Their ids are known only where the folders are.
            selection = Selection.of(header.queries, header.profile)
            # Only an exporter's cases depend on more than its role.
            try:
                runner = resolve(header.runner if header.role == "exporter" else "oracle")
                cases = [ref.id for ref in selection.refs([runner])[number - 1 :: count]]
            except InputError:
                continue
            yield sheets.of_rows(replace(header, shard=f"{number}/{count}"), cases, [])


def publish(runs: Sequence[Path], folder: Path) -> tuple[list[Comparison], list[str]]:
    """Returns what changed, and why any runner did not start. Such a runner keeps its earlier results."""
    path, new, history = folder / snapshot.NAME, load_whole(runs), read_history(folder)
    published = snapshot.read_snapshot(path) if path.exists() else []
    problems = [column.latest.problem for column in new.columns if column.latest.problem]
    names = {sheet.headers[-1].runner for sheet in published}
    failed = {c.name for c in new.columns if all(h.problem for h in c.headers) and c.latest.runner in names}
    new = Results(
        [c for c in new.columns if c.name not in failed], new.table[~new.table["runner"].isin(failed)]
    )
    ran = {column.latest.runner for column in new.columns}

    comparisons = [Comparison(None, column, changes.NOTHING) for column in new.columns]
    rows = new.table
    if replaced := [sheet for sheet in published if sheet.headers[-1].runner in ran]:
        old = table.merge(replaced)
        comparisons = [comparison for comparison in changes.compare(old, new) if comparison.new]
        for before, after in ((c.old, c.new) for c in comparisons if c.old and c.new):
            own = changes.remembering(new.of(after), changes.last_known(old.of(before)))
            rows = rows.assign(verdict=own.reindex(rows.index).fillna(rows["verdict"]))
    _record(history, new, comparisons)

    known = {
        digest: traits
        for sheet in published
        for digest, traits in zip(sheet.fields["digest"], sheet.fields["traits"], strict=True)
    }
    rows = rows.assign(verdict=causes.thinned(rows, _WHOLE_MESSAGES))
    rows = rows.assign(traits=with_traits(rows["case"], rows["digest"], rows["traits"], known))
    kept = [sheet for sheet in published if sheet.headers[-1].runner not in ran]
    folder.mkdir(parents=True, exist_ok=True)
    snapshot.write_snapshot([*kept, *replace(new, table=rows).sheets()], path)
    write_history(history, folder)
    return comparisons, problems


def _record(history: History, new: Results, comparisons: Sequence[Comparison]) -> None:
    compared = {comparison.new.name: comparison for comparison in comparisons if comparison.new}
    for summary in summarize(new):
        column, points = summary.column, history.points.setdefault(summary.column.name, [])
        counts = {status: count for status, count in summary.counts.items() if count}
        point = Point(
            column.latest.started,
            column.release,
            column.profile,
            column.is_complete,
            round(summary.share or 0, 5),
            counts,
        )
        if points and points[-1] == point:
            continue  # The same run, published again.
        points.append(point)
        history.changes[column.name] = {
            kind: Change(
                len(rows), rows[["case", "were", "status"]][:_REMEMBERED_CHANGES].to_numpy().tolist()
            )
            for kind in changes.KINDS
            if len(rows := compared[column.name].of(kind))
        }
