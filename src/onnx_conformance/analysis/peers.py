"""Which runners may be compared, and on which cases. Every figure that stands beside another's goes through here.

Peers do the same job. Of some cases, those count that all the most widely run peers have a verdict on. A peer that
lacks any of them has no figure there, so a smoke run neither stands beside a whole one nor shrinks it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from onnx_conformance.analysis.table import Column, Results, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import NO_VERDICT, Status
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers.roles import RUN_MODELS, TAKE_PROGRAMS
from onnx_conformance.workers.runners import built_in
from onnx_conformance.workers.settings import read_settings

_MOST_EXCUSED, _FEW_CASES = 0.02, 10


def is_mostly_judged(harness_errors: int, cases: int) -> bool:
    return harness_errors <= max(_FEW_CASES, _MOST_EXCUSED * cases)


def framework(column: Column) -> str:
    """What an exporter exports from. Results do not record it, so only a built-in runner's is known."""
    base = RunnerName.parse(column.latest.runner).base
    folder = built_in().get(base)
    return ", ".join(read_settings(folder / "runner.toml").exporter.frameworks) if folder else base


def _job(column: Column, core: pd.DataFrame) -> object:
    """A transformer is given only the models that it is meant for, so those tell its job."""
    if column.latest.role in RUN_MODELS:
        return None
    if column.latest.role in TAKE_PROGRAMS:
        return framework(column)
    return frozenset(core.loc[core["runner"] == column.name, "case"])


def _breadth(column: Column, is_judged: bool) -> int:
    if not column.is_complete or column.missing_shards or not is_judged:
        return 1
    return 2 if column.is_scoped else {"smoke": 3, "core": 4, "full": 4}.get(column.profile, 2)


def _rescored(table: pd.DataFrame) -> set[str]:
    """The cases that one release of the suite left open and another scores, where the columns are from both."""
    is_open = table["status"] == Status.UNSPECIFIED.value
    rows = table.loc[table["case"].isin(table.loc[is_open, "case"]) & (table["digest"] != "")]
    forms = is_open[rows.index].groupby([rows["case"], rows["digest"]], observed=True).any()
    return set(forms.index.get_level_values("case")[~forms.to_numpy()])


class Peers:
    def __init__(self, results: Results) -> None:
        table = results.table
        core = table.loc[tagged(table, Tag.SCORE) & ~table["beyond_core"], ["runner", "case"]]
        by_job = defaultdict(list)
        for column in results.columns:
            by_job[_job(column, core)].append(column.name)
        groups = sorted(by_job.values(), key=len, reverse=True)
        self.group = {name: number for number, names in enumerate(groups) for name in names}
        cases = table["runner"].value_counts()
        errors = table.loc[table["status"] == Status.HARNESS_ERROR.value, "runner"].value_counts()
        self.breadth = {
            c.name: _breadth(c, is_mostly_judged(errors.get(c.name, 0), cases.get(c.name, 0)))
            for c in results.columns
        }
        """How widely each was run. Only the order of these numbers means anything."""
        self._rescored = _rescored(table)

    def shared(
        self, rows: pd.DataFrame, by: Sequence[str] = (), breadth: Mapping[str, int] | None = None
    ) -> pd.Series[bool]:
        """Which rows count, when the cases that agree in the columns `by` make one line of a table."""
        if rows.empty:
            return pd.Series(False, rows.index, bool)
        case, cases = pd.factorize(rows["case"])
        runner, runners = pd.factorize(rows["runner"])
        has = np.zeros((len(cases), len(runners)), bool)
        has[case, runner] = ~rows["status"].isin(NO_VERDICT)
        has[cases.isin(self._rescored)] = False
        firsts = rows[list(by)].iloc[np.unique(case, return_index=True)[1]]
        line = (
            firsts.groupby(list(by), observed=True).ngroup().to_numpy() if by else np.zeros(len(cases), int)
        )

        def anywhere_in_line(holds: np.ndarray) -> np.ndarray:
            return pd.DataFrame(holds).groupby(line).any().to_numpy()[line]

        widths = anywhere_in_line(has) * np.array([(breadth or self.breadth)[name] for name in runners])
        groups = np.array([self.group[name] for name in runners])
        is_common = np.zeros_like(has)
        for group in set(groups):
            own = groups == group
            is_among_widest = widths[:, own] == widths[:, own].max(axis=1, keepdims=True)
            is_common[:, own] = (has[:, own] | ~is_among_widest).all(axis=1, keepdims=True)
        counts = is_common & ~anywhere_in_line(is_common & ~has)
        return pd.Series(counts[case, runner], rows.index)

    def leagues(self, rows: pd.DataFrame) -> tuple[dict[str, list[str]], pd.Series[bool]]:
        """For each runner those that share all its counted cases, itself among them, and the rows that count.

        The peers that the widest leave out are compared among themselves, and so on.
        """
        members = {name: [name] for name in self.group}
        rest = rows.loc[~rows["status"].isin(NO_VERDICT), ["case", "runner", "status"]]
        counts = pd.Series(False, rows.index, bool)
        while (is_shared := self.shared(rest)).any():
            counts[rest.index[is_shared]] = True
            placed = sorted(rest.loc[is_shared, "runner"].unique())
            members |= {name: [p for p in placed if self.group[p] == self.group[name]] for name in placed}
            rest = rest[~rest["runner"].isin(placed)]
        counts[rest.index] = True  # They have no case in common, so each stands alone.
        return members, counts
