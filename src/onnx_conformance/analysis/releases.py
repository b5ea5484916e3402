"""What changed between the releases of a runner. A case is compared only with itself: the same id, digest and CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from packaging.version import InvalidVersion, Version

from onnx_conformance.analysis.scores import is_scored
from onnx_conformance.analysis.table import STATUSES, Column, Results, status_codes
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import RunnerName

UNKNOWN, _PASS = -1, STATUSES.index(Status.PASS)


def in_release_order(releases: Iterable[str]) -> list[str]:
    """Each once, oldest first. Builds without a release number keep their order, after the others."""

    def place(release: str) -> tuple[bool, Version]:
        try:
            return False, Version(release)
        except InvalidVersion:
            return True, Version("0")

    return sorted(dict.fromkeys(releases), key=place)


@dataclass(frozen=True)
class Timeline:
    """How the scored cases of one column fare in each release of its runner that has results."""

    releases: list[str]
    """Oldest first."""
    own: int
    """The place of the column's among them."""
    rows: NDArray[Any]
    """The places of its cases in the table."""
    statuses: NDArray[np.int8]
    """For each of those and each release, a place in `STATUSES`, or `UNKNOWN`."""

    @cached_property
    def steps(self) -> NDArray[np.int8]:
        """In the same layout: 1 where a case passes that failed in the last release to run it, and -1 the reverse."""
        steps, last = np.zeros_like(self.statuses), np.full(len(self.rows), UNKNOWN)
        for place, statuses in enumerate(self.statuses.T):
            are_known = (statuses != UNKNOWN) & (last != UNKNOWN)
            steps[:, place] = are_known * ((statuses == _PASS).astype(np.int8) - (last == _PASS))
            last = np.where(statuses == UNKNOWN, last, statuses)
        return steps

    def last_step(self) -> NDArray[Any]:
        """For each case, the place of the release that made it pass or fail as it does in the column's, or 0."""
        return ((self.steps[:, : self.own + 1] != 0) * np.arange(self.own + 1)).max(axis=1)

    def of_row(self, row: int) -> dict[str, str]:
        """The status of one case in each release that ran it."""
        place = np.searchsorted(self.rows, row)
        statuses = self.statuses[place].tolist() if row in self.rows[place : place + 1] else []
        return {
            r: STATUSES[status]
            for r, status in zip(self.releases, statuses, strict=False)
            if status != UNKNOWN
        }


def _family(column: Column) -> tuple[str, str]:
    return RunnerName.parse(column.latest.runner).unpinned, column.precision


def timelines(results: Results, shelved: Iterable[Results]) -> dict[str, Timeline]:
    """By column, for those whose runner has results of another release, in a column or in `shelved`."""
    shown, counts = [column for column in results.columns if column.release], is_scored(results.table)
    places = {c.name: np.flatnonzero((results.table["runner"] == c.name) & counts) for c in shown}
    found: dict[str, dict[str, NDArray[np.int8]]] = defaultdict(dict)
    for others in chain([results], shelved):
        for other, column in product(others.columns, shown):
            if _family(other) == _family(column) and other.release not in ("", column.release):
                statuses = _statuses(results.table.iloc[places[column.name]], others.of(other))
                known = found[column.name].get(other.release, statuses)
                if (statuses != UNKNOWN).any():
                    found[column.name][other.release] = np.where(known == UNKNOWN, statuses, known)
    made = {}
    for column in (column for column in shown if found[column.name]):
        by_release = found[column.name] | {
            column.release: status_codes(results.table["status"].iloc[places[column.name]])
        }
        releases = in_release_order(by_release)
        table = np.stack([by_release[release] for release in releases], axis=1)
        made[column.name] = Timeline(releases, releases.index(column.release), places[column.name], table)
    return made


def _statuses(rows: pd.DataFrame, others: pd.DataFrame) -> NDArray[np.int8]:
    same = ["case", "digest", "cpu"]
    known = others.loc[is_scored(others), [*same, "status"]].astype(object)
    return status_codes(rows[same].astype(object).merge(known, "left", same)["status"])


def changes(table: pd.DataFrame, found: dict[str, Timeline]) -> tuple[list[str], NDArray[np.int16]]:
    """All the releases in order after an empty one, and for each row the place of its `Timeline.last_step`."""
    releases = [
        "",
        *in_release_order(release for timeline in found.values() for release in timeline.releases),
    ]
    changed = np.zeros(len(table), np.int16)
    for timeline in found.values():
        places = np.array([0, *map(releases.index, timeline.releases[1:])])
        changed[timeline.rows] = places[timeline.last_step()]
    return releases, changed
