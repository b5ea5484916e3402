"""A page for each runner that has results of several releases: a column for each, and what each broke and mended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnx_conformance.analysis.categories import distinct_rows
from onnx_conformance.analysis.releases import UNKNOWN, Timeline
from onnx_conformance.analysis.table import STATUSES
from onnx_conformance.analysis.tallies import FLAGGED, Tally, is_beside_its_subject
from onnx_conformance.website.overview import Overview, Page

_FLAGGED = [STATUSES.index(status) for status in FLAGGED]


class Regression(NamedTuple):
    """The cases of one operator that a release broke in one way, and that the same later release mended."""

    operator: str
    status: str
    mended_in: str
    cases: list[str]


@dataclass(frozen=True)
class Release:
    name: str
    compared: int
    """The cases that an earlier release ran too."""
    regressions: list[Regression]
    fixes: dict[str, int]
    """By operator, the cases that began to pass."""

    @property
    def broken(self) -> int:
        return sum(len(regression.cases) for regression in self.regressions)


def releases_of(site: Overview, timeline: Timeline) -> list[Release]:
    """All but the oldest, the newest first."""
    rows = site.table[["operator", "case"]].iloc[timeline.rows]
    is_known, found = timeline.statuses != UNKNOWN, []
    for place, name in list(enumerate(timeline.releases))[:0:-1]:
        step = timeline.steps[:, place]
        grouped: dict[tuple[str, str, str], list[str]] = {}
        broken = (
            rows[step < 0].to_numpy(),
            timeline.statuses[step < 0, place],
            timeline.steps[step < 0, place:],
        )
        for (operator, case), status, later in zip(*broken, strict=True):
            mended_in = timeline.releases[place + later.argmax()] if later.max() > 0 else ""
            grouped.setdefault((operator, STATUSES[status], mended_in), []).append(case)
        regressions = sorted(
            (Regression(*key, cases) for key, cases in grouped.items()),
            key=lambda r: (r.mended_in, r.operator),
        )
        compared = int((is_known[:, place] & is_known[:, :place].any(axis=1)).sum())
        found.append(Release(name, compared, regressions, Counter(sorted(rows.loc[step > 0, "operator"]))))
    return found


def _by_operator(site: Overview, timeline: Timeline) -> dict[str, list[Tally]]:
    """Those that several releases ran. An operator's cases count if every release that ran any of them ran them."""
    rows = site.table[["operator", "tags", "is_special"]].iloc[timeline.rows]
    is_own = ~is_beside_its_subject(rows).to_numpy()
    operator, operators = distinct_rows(rows[is_own], ["operator"])
    statuses, is_special = timeline.statuses[is_own], rows["is_special"].to_numpy()[is_own]
    found = {}
    for place, name in enumerate(operators["operator"]):
        own, special = statuses[operator == place], is_special[operator == place]
        has_run = (own != UNKNOWN).any(axis=0)
        if has_run.sum() < 2:
            continue
        is_shared = (own[:, has_run] != UNKNOWN).all(axis=1)
        found[name] = [
            Tally(
                tuple(np.bincount(column[column != UNKNOWN], minlength=len(STATUSES)).tolist()),
                special=int((special[is_shared] & np.isin(column, _FLAGGED)).sum()),
            )
            for column in own[is_shared].T
        ]
    return dict(sorted(found.items()))


def release_pages(site: Overview) -> Iterator[Page]:
    for name, timeline in site.timelines.items():
        listed = site.columns[name]
        given = {"listed": listed, "timeline": timeline, "releases": releases_of(site, timeline)}
        yield listed.releases_page, "releases.html", given | {"operators": _by_operator(site, timeline)}
