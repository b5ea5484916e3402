"""Merging runs into the published results. docs/nightly.md gives the rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from onnx_conformance.analysis import changes, table
from onnx_conformance.analysis.changes import Comparison
from onnx_conformance.analysis.table import Column
from onnx_conformance.cases.case import PROFILES
from onnx_conformance.cases.catalogue import is_a_case
from onnx_conformance.publishing import records, store
from onnx_conformance.publishing.combining import combine
from onnx_conformance.publishing.findings import add_findings, has_only_findings, read_findings
from onnx_conformance.publishing.shards import with_missing_shards
from onnx_conformance.publishing.store import Key, Store, key_of
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.results.verdicts import NO_VERDICT, Status


@dataclass
class Publication:
    comparisons: list[Comparison] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why a runner's run is not on show, and what became of any findings."""
    shown: dict[Key, Comparison] = field(default_factory=dict)


def publish(runs: Sequence[Path], folder: Path) -> Publication:
    findings = read_findings(runs)
    found = list(table.read_sheets([run for run in runs if not has_only_findings(run)]))
    publication = Publication(notes=list(dict.fromkeys(s.latest.problem for s in found if s.latest.problem)))
    incoming = defaultdict(list)
    started = [sheet for sheet in found if not sheet.latest.problem]
    for sheet in sorted(with_missing_shards(started), key=lambda sheet: sheet.latest.started):
        incoming[key_of(sheet)].append(sheet)

    with store.opened(folder) as published:
        if findings or not found:
            publication.notes.append(add_findings(findings, folder))
        if not found:
            return publication
        for key, sheets in incoming.items():
            _add(published, key, sheets, publication)
        has_results = {runner for runner, _ in published.shown}
        for sheet in found:
            if sheet.latest.problem and sheet.latest.runner not in has_results:
                published.shown[key_of(sheet)].append(sheet)
        shown = {key: own for key, own in publication.shown.items() if key in published.shown}
        records.prepare(published, shown)
        published.save()
    return publication


def _add(published: Store, key: Key, sheets: list[Sheet], publication: Publication) -> None:
    runner, release = key
    for failed in [
        other for other, own in published.shown.items() if other[0] == runner and own[-1].latest.problem
    ]:
        del published.shown[failed]
    rivals = [other for other in published.shown if other[0] == runner and other != key]
    stored = [*published.not_shown(key), *published.shown.get(key, [])]
    compared_with = stored if key in published.shown or not rivals else _all_of(published, rivals[-1])

    kept, retired = _without_retired(stored, sheets)
    combined = combine([*kept, *_as_far_as_reached(sheets, stored)])
    comparison = _compare(compared_with, _not_outdated(sheets, stored), retired)
    obstacle = (
        "" if key in published.shown else _obstacle(combined.shown, [published.shown[r] for r in rivals])
    )
    if obstacle:
        published.shelved[key] = [*combined.shown, *combined.of_other_cpus]
        publication.notes.append(
            f"{runner} {release} is kept in {published.shelf(key)}, and not shown: {obstacle}."
        )
    else:
        for rival in rivals if key not in published.shown else ():
            published.shelved[rival] = _all_of(published, rival)
            combined = replace(
                combined, shown=records.remembering(combined.shown, published.shown.pop(rival))
            )
        published.shown[key], published.shelved[key] = combined.shown, combined.of_other_cpus
        publication.shown[key] = comparison
    if not any(_is_older(sheets, published.shown.get(rival, sheets)) for rival in rivals):
        publication.comparisons.append(comparison)


def _all_of(published: Store, key: Key) -> list[Sheet]:
    return [*published.not_shown(key), *published.shown[key]]


def _cases(sheets: Sequence[Sheet]) -> set[str]:
    return {case for sheet in sheets for case in sheet.fields["case"]}


def _column(sheets: Sequence[Sheet]) -> Column:
    return table.merge(sheets).columns[0]


def _width(profile: str) -> int:
    """Of a whole run. A selection and test folders have none."""
    return PROFILES.index(profile) + 1 if profile in PROFILES else 0


def _is_older(sheets: Sequence[Sheet], others: Sequence[Sheet]) -> bool:
    """Whether they are of an earlier release. Builds without a release number go by the dates of their runs."""
    own, other = sheets[-1].latest, others[-1].latest
    try:
        return Version(own.release) < Version(other.release)
    except InvalidVersion:
        return own.started < other.started


def _obstacle(sheets: Sequence[Sheet], rivals: Sequence[Sequence[Sheet]]) -> str:
    """Why a release does not take the place of those on show, if it does not."""
    for rival in rivals:
        column, shown = _column(sheets), _column(rival)
        is_as_wide = _width(column.profile) >= max(min(_width(shown.profile), _width("core")), 1)
        if _is_older(sheets, rival):
            return f"{shown.release} is newer"
        if not column.is_complete or column.missing_shards:
            return "its run is incomplete"
        if not is_as_wide and not _cases(sheets) >= _cases(rival):
            return f"it lacks cases that {shown.release} has"
    return ""


def _without_retired(stored: Sequence[Sheet], sheets: Sequence[Sheet]) -> tuple[list[Sheet], set[str]]:
    """A case is retired when the suite has it no more, and a newer run of its whole profile confirms that."""
    column, planned, retired = _column(sheets), _cases(sheets), set[str]()
    for sheet in stored if column.is_complete else ():
        is_confirmed = 0 < _width(sheet.latest.profile) <= _width(column.profile)
        if is_confirmed and sheet.latest.started <= column.latest.started:
            retired.update(
                case for case in sheet.fields["case"] if case not in planned and not is_a_case(case)
            )
    return [sheet.only([case not in retired for case in sheet.fields["case"]]) for sheet in stored], retired


def _as_far_as_reached(sheets: Sequence[Sheet], stored: Sequence[Sheet]) -> list[Sheet]:
    """A wider run that did not finish adds its results, and leaves a complete column complete."""
    reached = [
        sheet.only([not v or v.status is not Status.NOT_RUN for v in sheet.fields["verdict"]])
        for sheet in sheets
    ]
    opens_gaps = _cases(sheets) - _cases(reached) - _cases(stored)
    if not (stored and opens_gaps and _column(stored).is_complete):
        return list(sheets)
    return [replace(sheet, headers=[replace(h, partial=True) for h in sheet.headers]) for sheet in reached]


def _not_outdated(sheets: Sequence[Sheet], stored: Sequence[Sheet]) -> list[Sheet]:
    """Without the cases that have a newer verdict already."""
    current = []
    for sheet in sheets:
        newer = [other for other in stored if other.latest.started > sheet.latest.started]
        settled = _cases([s.only([v.status not in NO_VERDICT for v in s.fields["verdict"]]) for s in newer])
        current.append(sheet.only([case not in settled for case in sheet.fields["case"]]))
    return current


def _compare(stored: Sequence[Sheet], sheets: Sequence[Sheet], retired: set[str]) -> Comparison:
    """Each result is compared with the stored one of its own class of CPU, if there is one."""
    new = table.merge(sheets)
    if not stored:
        return Comparison(None, new.columns[0], changes.NOTHING)
    wanted = set(zip(new.table["case"], new.table["cpu"], strict=True))
    is_alike = [
        [
            (case, verdict.cpu) in wanted
            for case, verdict in zip(s.fields["case"], s.fields["verdict"], strict=True)
        ]
        for s in stored
    ]
    alike = [sheet.only(mask) for sheet, mask in zip(stored, is_alike, strict=True)]
    rest = (_cases(sheets) | retired) - _cases(alike)
    others = [sheet.only([case in rest for case in sheet.fields["case"]]) for sheet in stored]
    return changes.compare(table.merge([*others, *alike]), new)[0]
