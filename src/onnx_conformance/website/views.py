"""The pages that suites ask for, from grids of tallies and tables of words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import singledispatch

import numpy as np
import pandas as pd
from onnx import shape_inference

from onnx_conformance.analysis import capabilities, exporters, real_models
from onnx_conformance.analysis.categories import distinct_rows
from onnx_conformance.analysis.scores import scored
from onnx_conformance.analysis.summary import percent
from onnx_conformance.analysis.table import tagged
from onnx_conformance.analysis.tallies import tallies
from onnx_conformance.cases import views as declared
from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.cases.queries import Query
from onnx_conformance.cases.suites import Tag, declaration, packages
from onnx_conformance.errors import InputError
from onnx_conformance.results.journal import stem
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import FOLDERS, CaseId
from onnx_conformance.spec.types import type_order
from onnx_conformance.spec.uses import uses_in
from onnx_conformance.website.charts import Chart, chart
from onnx_conformance.website.examples import examples
from onnx_conformance.website.faults import by_architecture
from onnx_conformance.website.grids import Grid, Line, Phrase, Table, grid
from onnx_conformance.website.overview import Overview, Page, subject_page
from onnx_conformance.workers.roles import RUN_MODELS, TAKE_PROGRAMS

_RESERVED = {"index", "matrix", "method", "findings"}
_MATCHED = ["suite", "operator", "type", "scenario"]


@dataclass
class View:
    page: str
    title: str
    lead: str
    sections: list[Grid | Table] = field(default_factory=list)
    evidence: list[Page] = field(default_factory=list)
    """The failures behind each line that has no subject's page to go to."""
    charts: list[tuple[str, str, Chart]] = field(default_factory=list)
    """A caption, a status and the curves."""
    has_type_pages: bool = False
    has_shares: bool = False
    depends_on_cpu: bool = False


def views(site: Overview) -> Iterator[View]:
    """Those that have results."""
    picker, names = _Picker(site), set(_RESERVED)
    suites = sorted({*packages(), *site.table["suite"].unique()} - {FOLDERS})
    for asked in sorted((view for suite in suites for view in _asked_by(suite)), key=lambda view: view.place):
        if stem(asked.name) in names:
            raise InputError(
                f"Two pages of the site are both called {asked.name!r}. Rename the suite's view."
            )
        names.add(stem(asked.name))
        view = View(f"{stem(asked.name)}.html", asked.title, asked.lead)
        for part in asked.parts:
            _add(part, view, picker)
        if any(section.lines for section in view.sections):
            yield view


def _asked_by(suite: str) -> Sequence[declared.View]:
    asked = declaration(suite).views
    if asked is not None:
        return asked
    lead = "This suite is from another package, and is outside the score."
    every_scenario = declared.Tallies("", [suite or "*"], ["subject", "scenario"], "Subject")
    return [declared.View(f"suite-{suite}", suite, lead, [every_scenario])]


class _Picker:
    """Finds rows by queries, each of which is tried once on all the rows that it cannot tell apart."""

    def __init__(self, site: Overview) -> None:
        self.site = site
        self._group, keys = distinct_rows(site.table, _MATCHED)
        self._keys = keys.to_numpy().tolist()
        self._counts = (~site.table["may_refuse"] | tagged(site.table, Tag.OPEN_SHAPES)).to_numpy()

    def rows(self, cases: Sequence[str], without: Sequence[str] = ()) -> pd.DataFrame:
        """A query of `cases` starts with the suite. Deprecated and unknown operators have a view of their own."""
        by_suite = defaultdict(list)
        for query in map(Query, cases):
            by_suite[query.segments[0]].append(query)
        unwanted = [Query(text) for text in without]
        is_picked = [
            key[0] in by_suite
            and any(query.matches(key) for query in by_suite[key[0]])
            and not any(q.matches(key) for q in unwanted)
            for key in self._keys
        ]
        return self.site.table[np.array(is_picked, bool)[self._group] & self._counts]


@singledispatch
def _add(part: declared.Part, view: View, picker: _Picker) -> None:
    raise NotImplementedError(part)


@_add.register
def _tallies(part: declared.Tallies, view: View, picker: _Picker) -> None:
    rows = picker.rows(part.cases, part.without)
    keys = ["operator" if name == "subject" else name for name in part.by]
    if part.roles:
        rows = rows[rows["role"].isin(part.roles)]
    lines = _lines(picker.site, rows, keys, view)
    view.sections.append(grid(part.title, part.heading, picker.site.runners, lines, part.note))
    view.depends_on_cpu |= bool((rows["cpu"] != "").any())


def _lines(site: Overview, rows: pd.DataFrame, keys: list[str], view: View) -> list[Line]:
    """One for each value of the keys. It leads to its subject's page if it has just one, or else to its failures."""
    subjects = (
        rows.groupby(keys, observed=True)["operator"]
        .agg(["first", "nunique"])
        .reset_index()
        .to_numpy()
        .tolist()
    )
    pages = {tuple(key): subject_page(name) for *key, name, count in subjects if count == 1}
    found = tallies(rows, keys, site.peers)
    failures = examples(rows, keys) if len(pages) < len(found) else {}
    lines = []
    for key in sorted(
        found, key=lambda key: type_order(key[0]) if keys[0] == "type" else ("", 0, key[0].lower())
    ):
        page = evidence = pages.get(key, "")
        if not page and key in failures:
            evidence = f"cases/{len(view.evidence)}-{view.page}"
            given = {"view": view, "name": " ".join(key), "tallies": found[key], "examples": failures[key]}
            view.evidence.append((evidence, "cases.html", given))
        lines.append(Line(key[0], found[key], page, " ".join(map(str, key[1:])), evidence))
    return lines


@_add.register
def _abilities(part: declared.Abilities, view: View, picker: _Picker) -> None:
    site, lines = picker.site, []
    for words, cases in part.cases.items():
        rows = picker.rows(cases)
        rows = rows[rows["role"].isin(RUN_MODELS)].assign(line=words)
        cells = tallies(rows, ["line"], site.peers).get((words,), {})
        passing = set(rows.loc[rows["status"] == Status.PASS.value, "runner"])
        able = [
            f"{name} ({own.of(Status.PASS)} of {own.scored})"
            if own.of(Status.PASS)
            else f"{name} (on other cases)"
            for name, own in sorted(cells.items(), key=lambda item: -item[1].of(Status.PASS))
            if name in passing
        ]
        if cells:
            lines.append([Phrase(words), Phrase(", ".join(able) or "None of these runners")])
    view.sections.append(Table(part.title, ["", "Runners, and the cases that they pass"], lines))


@_add.register
def _checklist(part: declared.Checklist, view: View, picker: _Picker) -> None:
    site, whole = picker.site, picker.rows(part.cases)
    case = model_case(whole["case"].iloc[0]) if len(whole) else None
    if case is None:  # It was not run, or the results are from another release of the suite.
        return
    needs = {
        (use.operator, use.version, use.types) for _, use in uses_in(shape_inference.infer_shapes(case.model))
    }
    operators = sorted({need[0] for need in needs})
    table = site.table
    rows = table[tagged(table, Tag.SCORE) & ~table["may_refuse"] & table["operator"].isin(operators)]
    uses = rows.groupby(["operator", "version", "types"], observed=True)
    is_needed = [
        any((operator, version) == need[:2] and need[2] >= set(types.split()) for need in needs)
        for operator, version, types in uses.size().index.tolist()
    ]
    needed = rows[np.array(is_needed, bool)[uses.ngroup().to_numpy()]]
    found = {line.label: line for line in _lines(site, needed, ["operator"], view)}
    lines = [line._replace(label="The model itself") for line in _lines(site, whole, ["operator"], view)]
    lines += [found.get(name, Line(name, {})) for name in operators]
    view.sections.append(grid(part.title, "", site.runners, lines, part.note))


@_add.register
def _curves(part: declared.Curves, view: View, picker: _Picker) -> None:
    for case, runner, verdict in picker.rows(part.cases)[["case", "runner", "verdict"]].to_numpy():
        if "curves" in verdict.details:
            parts = CaseId.parse(case)
            curves = chart(verdict.details["curves"], mark=verdict.details.get("handover"), logarithmic=True)
            view.charts.append(
                (f"{' '.join([parts.scenario, *parts.parameters])} on {runner}", verdict.status, curves)
            )


@_add.register
def _type_pages(part: declared.TypePages, view: View, picker: _Picker) -> None:
    view.has_type_pages = True


@_add.register
def _refusals(part: declared.Refusals, view: View, picker: _Picker) -> None:
    site = picker.site
    found: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    rows = site.table[site.table["may_refuse"]]
    rows = rows[site.peers.shared(rows, ["operator", "version"])]
    for runner, operator, version, behaviour in capabilities.refusable(rows).to_numpy():
        found[operator, version][runner] = behaviour
    runners = [runner for runner in site.runners if any(runner in own for own in found.values())]
    looks = {"refuses": "missing", "runs it correctly": "supported"}

    def phrases(own: Mapping[str, str]) -> Iterator[Phrase]:
        return (Phrase(own[r], looks.get(own[r], "flagged")) if r in own else Phrase("") for r in runners)

    lines = [
        [Phrase(f"{operator} v{version}", page=subject_page(operator)), *phrases(own)]
        for (operator, version), own in sorted(found.items())
    ]
    view.sections.append(Table("", ["Operator", *runners], lines))


@_add.register
def _ranking(part: declared.Ranking, view: View, picker: _Picker) -> None:
    site, rows = picker.site, picker.rows(part.cases)
    if scored(rows).empty:
        return
    rows = rows[site.peers.leagues(rows)[1]]
    ranking = exporters.ranking(rows).to_dict("index")
    note = (
        "Source operations by verdict, on the same programs. One earns the share of its programs that pass, "
        "and costs a whole point if any is wrong, so a refusal is better."
    )
    for league in (league for role in TAKE_PROGRAMS for league in site.leagues(role)):
        lines = [
            [Phrase(listed.name, page=listed.page), Phrase(f"{ranking[listed.name]['score']:.2f}")]
            + [Phrase(f"{ranking[listed.name][verdict]:,.0f}") for verdict in exporters.VERDICTS]
            for listed in league
            if listed.name in ranking
        ]
        headings = ["Exporter", "score", *exporters.VERDICTS]
        view.sections.append(Table(f"From {league[0].framework}", headings, lines, note))
        note = ""


@_add.register
def _emitted(part: declared.Emitted, view: View, picker: _Picker) -> None:
    site, rows = picker.site, picker.rows(part.cases)
    if scored(rows).empty:
        return
    for what, title in {
        "domains": "Other domains that they use",
        "operators": "ONNX operators that they emit",
    }.items():
        wide = exporters.emitted(rows, what)["programs"].unstack("runner", fill_value=0)
        lines = [
            [
                Phrase(name, page=subject_page(name) * (name in site.subjects)),
                *(Phrase(f"{n or ''}") for n in numbers),
            ]
            for name, numbers in zip(wide.index, wide.to_numpy().tolist(), strict=True)
        ]
        note = "The number of its own programs, which is no measure of one exporter against another."
        view.sections.append(Table(title, ["", *wide.columns], lines, note))


@_add.register
def _shares(part: declared.Shares, view: View, picker: _Picker) -> None:
    site, rows = picker.site, picker.rows(part.cases)
    view.has_shares = True
    compared = rows[rows.index.isin(site.real_models.index)]
    for runners in _peers_in(site, compared):
        own = compared[compared["runner"].isin(runners)]
        who = " and ".join(f"{role}s" for role, _ in site.spans(runners))
        note = "Architectures weigh alike. The runners of one table were given the same models."
        view.sections.append(_share_table(site, own, f"The share that is right: {who}", note))
        for by in part.by:
            shares = real_models.shares(own, [by])
            models = shares["models"].groupby(by, observed=True).max()
            wide = shares["share"].unstack("runner").reindex(columns=runners)
            lines = [
                [Phrase(str(value)), Phrase(f"{models[value]:,}")]
                + [Phrase("" if np.isnan(share) else percent(share)) for share in line]
                for value, line in zip(wide.index, wide.to_numpy(), strict=True)
            ]
            view.sections.append(Table(f"By {by}: {who}", [by.capitalize(), "Models", *runners], lines))
    sample = rows[site.peers.shared(rows, breadth=dict.fromkeys(site.runners, 1))]
    for runners in _peers_in(site, sample):
        if not set(runners) <= set(compared["runner"]):
            note = "Some were given too few models for the figure above. Here all have just those that they share."
            view.sections.append(
                _share_table(site, sample[sample["runner"].isin(runners)], "On a sample", note)
            )


def _peers_in(site: Overview, rows: pd.DataFrame) -> list[list[str]]:
    groups = defaultdict(list)
    for name in filter(set(scored(rows)["runner"]).__contains__, site.runners):
        groups[site.peers.group[name]].append(name)
    return list(groups.values())


def _share_table(site: Overview, rows: pd.DataFrame, title: str, note: str) -> Table:
    totals = real_models.shares(rows).sort_values("share", ascending=False, kind="stable").to_dict("index")
    lines = [
        [Phrase(str(name), page=site.columns[str(name)].page), Phrase(percent(own["share"]))]
        + [Phrase(f"{own[count]:,}") for count in ("architectures", "models")]
        for name, own in totals.items()
    ]
    return Table(title, ["Runner", "Share", "Architectures", "Models"], lines, note)


@_add.register
def _unlocks(part: declared.Unlocks, view: View, picker: _Picker) -> None:
    site, models = picker.site, scored(picker.rows(part.cases))["runner"].value_counts()
    note = "In the order to make them. A model counts as unlocked when nothing else is known to stop it."
    for runner, listed in site.columns.items():
        lines = [
            [
                Phrase(fix.task, page=f"{listed.page}#fix-{place}"),
                Phrase(f"{fix.unlocks:,}"),
                Phrase(f"{len(fix.stops):,}"),
                Phrase("{}, {}".format(*next(iter(by_architecture(list(fix.stops)).items())))),
            ]
            for place, fix in enumerate(site.fixes.get(runner, []), 1)
            if fix.stops
        ]
        if lines:
            view.sections.append(
                Table(
                    f"Fixes for {runner}, on its {models.get(runner, 0):,} models",
                    ["Fix", "Unlocks", "Stops", "Such as"],
                    lines,
                    note,
                )
            )
            note = ""


@_add.register
def _translations(part: declared.Translations, view: View, picker: _Picker) -> None:
    rows = picker.rows(part.cases)
    looks = {"one operator": "supported", "constant": "supported", "composition": "partial", "gap": "missing"}
    lines = [
        [
            Phrase(str(name)),
            Phrase(own["kind"], looks[own["kind"]]),
            Phrase(str(own["opset"])),
            Phrase(", ".join(own["operators"])),
        ]
        for name, own in (exporters.translations(rows).iterrows() if len(rows) else ())
    ]
    note = (
        "From the smallest export that is right on every kind of value. A gap is where no exporter is. "
        "A later opset may have an operator for it."
    )
    view.sections.append(
        Table("What it is in ONNX", ["Function", "Kind", "At opset", "Operators"], lines, note)
    )
