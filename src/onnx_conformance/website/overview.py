"""What several pages need of the results, worked out once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any

import pandas as pd

from onnx_conformance.analysis import capabilities, real_models, releases, scores, special
from onnx_conformance.analysis.categories import of_codes
from onnx_conformance.analysis.faults import find_faults
from onnx_conformance.analysis.fixes import Fix, fixes
from onnx_conformance.analysis.peers import Peers, framework
from onnx_conformance.analysis.summary import Summary, summarize
from onnx_conformance.analysis.table import Results, compacted
from onnx_conformance.analysis.tallies import Tallies, is_beside_its_subject, tallies
from onnx_conformance.analysis.usage import is_in_use
from onnx_conformance.results.history import History
from onnx_conformance.results.journal import stem
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.spec.schemas import history as schemas
from onnx_conformance.website.examples import OpenPoint, open_points
from onnx_conformance.website.faults import ShownFault, shown_faults
from onnx_conformance.workers.roles import ROLES, TAKE_PROGRAMS
from onnx_conformance.workers.runners import built_in, built_in_settings
from onnx_conformance.workers.settings import Settings, read_settings

Page = tuple[str, str, dict[str, Any]]
"""Its path, its template, and what that is given."""

STALE_AFTER = timedelta(days=7)
_SHOWN_FIXES = 10
_FOR_TALLIES = ["case", "runner", "status", "is_special", "changed"]
FOLDERS = "Test-folders"


def subject_page(name: str) -> str:
    return f"operators/{name or FOLDERS}.html"


@dataclass(frozen=True)
class ListedColumn:
    """A column as the site lists it."""

    summary: Summary
    slug: str
    settings: Settings
    is_stale: bool

    @cached_property
    def name(self) -> str:
        return self.summary.column.name

    @property
    def runner(self) -> str:
        """What it has in common with the columns of other releases."""
        return RunnerName.parse(self.summary.column.latest.runner).unpinned

    @cached_property
    def role(self) -> str:
        return self.summary.column.latest.role

    @cached_property
    def framework(self) -> str:
        return framework(self.summary.column) if self.role in TAKE_PROGRAMS else ""

    @property
    def page(self) -> str:
        return f"runners/{self.slug}.html"

    @property
    def releases_page(self) -> str:
        return f"releases/{self.slug}.html"


class Overview:
    def __init__(self, results: Results, history: History, shelved: Iterable[Results]) -> None:
        self.results = results = compacted(results)
        self.table, self.history = results.table, history
        self.timelines = releases.timelines(results, shelved)
        names, changed = releases.changes(self.table, self.timelines)
        self.table["changed"] = of_codes(changed, names)
        self.table["is_special"] = special.needed(self.table) != ""
        self.latest = max((column.latest for column in results.columns), key=lambda header: header.started)
        self.is_in_use = is_in_use(self.table)
        self.faults = find_faults(self.table, self.is_in_use)
        self.operator_scores, self.fixes = self._scored()
        self.peers = Peers(results)
        summaries = summarize(results, self.operator_scores, self.peers)
        summaries.sort(key=self._place)
        self.columns: dict[str, ListedColumn] = {}
        for summary in summaries:
            self.columns[summary.column.name] = self._listed(summary)
        self.runners = list(self.columns)

    def _scored(self) -> tuple[pd.DataFrame, dict[str, list[Fix]]]:
        rows = self.results.for_score()
        blamed = scores.blamed(rows)
        return scores.operator_scores(rows, blamed), fixes(self.table, self.faults, blamed, _SHOWN_FIXES)

    def _place(self, summary: Summary) -> tuple[int, int, int]:
        role, name = summary.column.latest.role, summary.column.name
        place = list(ROLES).index(role) if role in ROLES else len(ROLES)
        return place, self.peers.group[name], -self.peers.breadth[name]

    def leagues(self, role: str) -> list[list[ListedColumn]]:
        """The columns of a role, in the groups whose figures are over the same cases."""
        found = defaultdict(list)
        for listed in self.columns.values():
            if listed.role == role:
                found[tuple(listed.summary.league.runners), listed.summary.coverage_name].append(listed)
        return list(found.values())

    def edges(self, runners: Sequence[str]) -> set[str]:
        """Of some columns, those that start another role or another group of peers."""
        kinds = {name: (self.columns[name].role, self.peers.group[name]) for name in runners}
        return {name for before, name in pairwise(runners) if kinds[before] != kinds[name]}

    def slugs(self, runners: Sequence[str]) -> dict[str, str]:
        return {name: self.columns[name].slug for name in runners}

    def spans(self, runners: Sequence[str]) -> list[tuple[str, int]]:
        """Each role, and how many of some columns have it."""
        return list(Counter(self.columns[name].role for name in runners).items())

    def _listed(self, summary: Summary) -> ListedColumn:
        header, slug = summary.column.latest, stem(summary.column.name).lstrip(".")[:80] or "runner"
        while slug.lower() in (listed.slug.lower() for listed in self.columns.values()):
            slug += "_"
        age = datetime.fromisoformat(self.latest.started) - datetime.fromisoformat(header.started)
        return ListedColumn(summary, slug, built_in_settings(header.runner), age > STALE_AFTER)

    def tallies(self, which: pd.Series[bool], by: list[str]) -> Tallies:
        """Of some rows of the table."""
        return tallies(self.table.loc[which, [*_FOR_TALLIES, *by]], by, self.peers)

    @cached_property
    def depends_on_cpu(self) -> set[str]:
        """The subjects that have such results."""
        return set(self.table.loc[self.table["cpu"] != "", "operator"])

    @cached_property
    def shown_faults(self) -> list[ShownFault]:
        """By their numbers."""
        roles = {name: listed.role for name, listed in self.columns.items()}
        return shown_faults(self.table, self.faults.all, roles, self.timelines)

    @cached_property
    def open_points(self) -> dict[str, list[OpenPoint]]:
        return open_points(self.table)

    @cached_property
    def absent(self) -> dict[str, str]:
        """In published results, the built-in runners that have no column for want of something, and that."""
        present = {listed.runner for listed in self.columns.values()}
        found = {}
        for base, folder in built_in().items() if self.history.points else ():
            for variant in ("", *read_settings(folder / "runner.toml").variants):
                name = RunnerName(base, (variant,) if variant else ())
                settings = read_settings(folder / "runner.toml", name.modifiers)
                if settings.needs_device or settings.needs_own_python:
                    found[str(name)] = (
                        settings.needs_device or "a build of your own, since it has no working package"
                    )
        return {name: needs for name, needs in found.items() if name not in present}

    @cached_property
    def type_support(self) -> dict[str, pd.DataFrame]:
        found = dict(list(capabilities.type_support(self.results).groupby("runner", observed=True)))
        return {runner: found[runner] for runner in self.runners if runner in found}

    @cached_property
    def by_subject(self) -> Tallies:
        """Without the cases where a refusal conforms, which have a view of their own."""
        return self.tallies(~self.table["may_refuse"] & ~is_beside_its_subject(self.table), ["operator"])

    @cached_property
    def real_models(self) -> pd.DataFrame:
        return real_models.compared(self.table, self.peers)

    @cached_property
    def subjects(self) -> dict[str, str]:
        """The domain of every operator of the specification, and then any other subject that has results."""
        domains = {name: versions[0].domain or "ai.onnx" for name, versions in schemas().items()}
        domains = (
            dict.fromkeys([*self.table["operator"].unique(), *(f.operator for f in self.faults.all)], "")
            | domains
        )
        return dict(sorted(domains.items(), key=lambda item: (not item[1], item[1], item[0].lower())))
