"""What a publication adds to the verdicts: the history, and what `check` and the next comparison need."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from onnx_conformance.analysis import causes, changes, special, table
from onnx_conformance.analysis.changes import Comparison
from onnx_conformance.analysis.faults import find_faults
from onnx_conformance.analysis.summary import summarize
from onnx_conformance.analysis.table import Results
from onnx_conformance.cases.model_texts import model_text
from onnx_conformance.cases.traits import traits_of
from onnx_conformance.publishing.store import Key, Store
from onnx_conformance.results.history import Change, History, Point
from onnx_conformance.results.sheets import UNBUILT, Sheet
from onnx_conformance.results.verdicts import NO_VERDICT

_WHOLE_MESSAGES = 2
"""For each group of like results. Messages quote values, so they would be most of a snapshot."""
_REMEMBERED_CHANGES = 50


def prepare(published: Store, changed: Mapping[Key, Comparison]) -> None:
    """Records the columns that have changed, cuts their surplus messages, and adds what is known of their cases."""
    if not changed:
        return
    describe_cases(published)
    results = table.merge([sheet for key in changed for sheet in published.shown[key]])
    _record(published.history, results, changed)
    rows = results.table.assign(special=special.filled(results.table))
    rows["model"] = rows["model"].mask(rows["model"] == UNBUILT, "")
    faults = find_faults(rows).all
    for fault in (fault for fault in faults if fault.shows_its_model):
        case, digest, model = (rows[name].iloc[fault.example] for name in ("case", "digest", "model"))
        rows.loc[fault.example, "model"] = model or model_text(case, digest)
    rows["verdict"] = causes.thinned(rows, _WHOLE_MESSAGES, [fault.example for fault in faults])
    for column in results.columns:
        own = rows[rows["runner"] == column.name].set_index("case")
        sheets = published.shown[column.latest.runner, column.latest.build]
        for place, sheet in enumerate(sheets):
            theirs = own.loc[sheet.fields["case"]]
            found = {name: theirs[name].to_numpy() for name in ("verdict", "special", "model")}
            sheets[place] = replace(sheet, fields=sheet.fields | found)


def describe_cases(published: Store) -> None:
    """In every column, since `check` cannot weigh a case with outdated facts against one with today's."""
    given: dict[tuple[str, str], str] = {}
    for sheet in (sheet for sheets in published.shown.values() for sheet in sheets):
        for key, text in zip(_keys(sheet), sheet.fields["traits"], strict=True):
            given[key] = given.get(key) or text
    found = {key: traits_of(*key, given[key]) for key in sorted(given)}
    for sheets in published.shown.values():
        for place, sheet in enumerate(sheets):
            traits = np.array([found[key] for key in _keys(sheet)], object)
            sheets[place] = replace(sheet, fields=sheet.fields | {"traits": traits})


def _keys(sheet: Sheet) -> Iterator[tuple[str, str]]:
    return zip(sheet.fields["case"], sheet.fields["digest"], strict=True)


def _record(history: History, results: Results, comparisons: Mapping[Key, Comparison]) -> None:
    for summary in summarize(results):
        column, points = summary.column, history.points.setdefault(summary.column.name, [])
        counts = {status: count for status, count in summary.counts.items() if count}
        share = round(summary.trend, 5)
        point = Point(
            column.latest.started, column.release, column.profile, column.is_complete, share, counts
        )
        if points and points[-1] == point:
            continue  # The same run, published again.
        points.append(point)
        comparison = comparisons[column.latest.runner, column.latest.build]
        history.changes[column.name] = {
            kind: Change(
                len(rows), rows[["case", "were", "status"]][:_REMEMBERED_CHANGES].to_numpy().tolist()
            )
            for kind in changes.KINDS
            if len(rows := comparison.of(kind))
        }


def remembering(sheets: Sequence[Sheet], earlier: Sequence[Sheet]) -> list[Sheet]:
    """Where a new release has no verdict, its row notes the last release's, so that a regression is still found."""
    known = changes.last_known(table.merge(earlier).table)
    was = {case: pair for case, *pair in known[["case", "status", "digest"]].to_numpy()}
    remembered = []
    for sheet in sheets:
        verdicts = [
            replace(verdict, details={"was": was[case]})
            if verdict.status in NO_VERDICT and case in was
            else verdict
            for case, verdict in zip(sheet.fields["case"], sheet.fields["verdict"], strict=True)
        ]
        remembered.append(replace(sheet, fields=sheet.fields | {"verdict": np.array(verdicts, object)}))
    return remembered
