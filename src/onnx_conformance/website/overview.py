"""What several pages need of the results, worked out once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any

import pandas as pd

from onnx_conformance.analysis import capabilities, causes, real_models, scores
from onnx_conformance.analysis.peers import Peers, framework
from onnx_conformance.analysis.summary import Summary, summarize
from onnx_conformance.analysis.table import Results, tagged
from onnx_conformance.analysis.tallies import Tallies, is_beside_its_subject, tallies
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.history import History
from onnx_conformance.results.journal import stem
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.spec.schemas import history as schemas
from onnx_conformance.website.examples import Finding, OpenPoint, findings, open_points
from onnx_conformance.workers.roles import ROLES, TAKE_PROGRAMS
from onnx_conformance.workers.runners import built_in
from onnx_conformance.workers.settings import read_settings

Page = tuple[str, str, dict[str, Any]]
"""Its path, its template, and what that is given."""

STALE_AFTER = timedelta(days=7)
FOLDERS = "Test-folders"


def subject_page(name: str) -> str:
    return f"operators/{name or FOLDERS}.html"


@dataclass(frozen=True)
class ListedColumn:
    """A column as the site lists it."""

    summary: Summary
    slug: str
    description: str
    url: str
    is_stale: bool

    @property
    def name(self) -> str:
        return self.summary.column.name

    @property
    def runner(self) -> str:
        """What it has in common with the columns of other releases."""
        return RunnerName.parse(self.summary.column.latest.runner).unpinned

    @property
    def role(self) -> str:
        return self.summary.column.latest.role

    @property
    def framework(self) -> str:
        return framework(self.summary.column) if self.role in TAKE_PROGRAMS else ""

    @property
    def page(self) -> str:
        return f"runners/{self.slug}.html"


class Overview:
    def __init__(self, results: Results, history: History) -> None:
        self.results, self.table, self.history = results, results.table, history
        self.latest = max((column.latest for column in results.columns), key=lambda header: header.started)
        self.blamed = scores.blamed(results.for_score())
        self.operator_scores = scores.operator_scores(results.for_score(), self.blamed)
        self.peers = Peers(results)
        summaries = summarize(results, self.operator_scores, self.peers)
        summaries.sort(key=self._place)
        self.columns: dict[str, ListedColumn] = {}
        for summary in summaries:
            self.columns[summary.column.name] = self._listed(summary)
        self.runners = list(self.columns)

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

    def spans(self, runners: Sequence[str]) -> list[tuple[str, int]]:
        """Each role, and how many of some columns have it."""
        return list(Counter(self.columns[name].role for name in runners).items())

    def _listed(self, summary: Summary) -> ListedColumn:
        header, slug = summary.column.latest, stem(summary.column.name).lstrip(".")[:80] or "runner"
        while slug.lower() in (listed.slug.lower() for listed in self.columns.values()):
            slug += "_"
        name = RunnerName.parse(header.runner)
        folder = built_in().get(name.base)
        settings = folder and read_settings(folder / "runner.toml", name.modifiers)
        age = datetime.fromisoformat(self.latest.started) - datetime.fromisoformat(header.started)
        about = (settings.description, settings.url) if settings else ("", "")
        return ListedColumn(summary, slug, *about, age > STALE_AFTER)

    @cached_property
    def counted(self) -> pd.DataFrame:
        """Without the cases where a refusal conforms, which have a view of their own."""
        return self.table[~self.table["may_refuse"]]

    @cached_property
    def depends_on_cpu(self) -> set[str]:
        """The subjects that have such results."""
        return set(self.table.loc[self.table["cpu"] != "", "operator"])

    @cached_property
    def explained(self) -> pd.DataFrame:
        return causes.with_causes(self.table)

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        return findings(self.table, self.explained)

    @cached_property
    def open_points(self) -> dict[str, list[OpenPoint]]:
        return open_points(self.explained)

    @cached_property
    def type_support(self) -> dict[str, pd.DataFrame]:
        found = dict(list(capabilities.type_support(self.results).groupby("runner")))
        return {runner: found[runner] for runner in self.runners if runner in found}

    @cached_property
    def by_subject(self) -> Tallies:
        return tallies(self.counted[~is_beside_its_subject(self.counted)], ["operator"], self.peers)

    @cached_property
    def by_scenario(self) -> Tallies:
        rows = self.counted[~tagged(self.counted, Tag.SCORE)]
        return tallies(rows, ["operator", "suite", "scenario"], self.peers)

    @cached_property
    def real_models(self) -> pd.DataFrame:
        return real_models.compared(self.table, self.peers)

    @cached_property
    def subjects(self) -> dict[str, str]:
        """The domain of every operator of the specification, and then any other subject that has results."""
        domains = {name: versions[0].domain or "ai.onnx" for name, versions in schemas().items()}
        domains = dict.fromkeys(self.table["operator"].unique(), "") | domains
        return dict(sorted(domains.items(), key=lambda item: (not item[1], item[1], item[0].lower())))
