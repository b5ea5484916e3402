"""How many of some cases have each status, and the one word for that, which is what a table's cell shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.analysis.categories import distinct_rows
from onnx_conformance.analysis.peers import Peers
from onnx_conformance.analysis.table import status_counts, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import NO_VERDICT, SCORED, Status
from onnx_conformance.spec.schemas import history

FLAGGED = (Status.WRONG, Status.CRASH)
_PLACES = {status.value: place for place, status in enumerate(Status)}
_DOMAINS_OF_INFERENCE = ("", "ai.onnx.ml")


class Tally(NamedTuple):
    """How many of some cases have each status, in the order of `Status`."""

    numbers: tuple[int, ...] = (0,) * len(Status)
    others: int = 0
    """The runner's further cases of the line, which its peers lack and which are in no number."""
    flagged_others: int = 0
    special: int = 0
    """The wrong answers and the crashes that need special data."""
    better_since: str = ""
    """The newest release in which one of the cases began to pass."""
    broken_in: str = ""

    def of(self, *statuses: str) -> int:
        return sum([self.numbers[_PLACES[status]] for status in statuses])

    @property
    def scored(self) -> int:
        return self.of(*SCORED)

    @property
    def verdict(self) -> str:
        if self.others and sum(self.numbers) == self.of(*NO_VERDICT):
            return "apart"
        if not self.scored:
            return "unscored" if sum(self.numbers) > self.of(Status.NOT_RUN) else "untested"
        if self.of(*FLAGGED):
            return "flagged" if self.of(*FLAGGED) > self.special else "special"
        if self.of(Status.PASS) == self.scored:
            return "supported"
        return "partial" if self.of(Status.PASS, Status.IMPRECISE) else "missing"

    @property
    def change(self) -> str:
        if self.broken_in:
            return f"{'partly ' * (self.of(Status.PASS) > 0)}broken in {self.broken_in}"
        if self.better_since:
            return f"{'works' if self.verdict == 'supported' else 'better'} since {self.better_since}"
        return ""

    @property
    def words(self) -> str:
        if self.verdict == "apart":
            return f"not run on the same cases as the others{self._also}"
        counted = ", ".join(
            f"{count:,} {status}" for status, count in zip(_PLACES, self.numbers, strict=True) if count
        )
        special = f"{self.special:,} only on special data" if self.special else ""
        return "; ".join(filter(None, [counted or "not tested", special, self.change])) + self._also

    @property
    def _also(self) -> str:
        if not self.flagged_others:
            return ""
        return f"; wrong or crashing on {self.flagged_others:,} of {self.others:,} that are not compared"


Tallies = dict[Any, dict[str, Tally]]
"""By key and runner."""


def tallies(table: pd.DataFrame, by: list[str], peers: Peers) -> Tallies:
    """A key is a tuple of the values in the columns `by`. Under one key, peers are counted on the same cases."""
    is_other = ~peers.shared(table, by) & ~table["status"].isin(NO_VERDICT)
    found: Tallies = defaultdict(dict)
    for (*key, runner), tally in tallied(table, [*by, "runner"], is_other.to_numpy()):
        found[tuple(key)][runner] = tally
    return dict(sorted(found.items()))


def tallied(
    table: pd.DataFrame, by: list[str], is_other: NDArray[np.bool_]
) -> Iterator[tuple[tuple[Any, ...], Tally]]:
    """The table also has `is_special`, and `changed`, the release of `releases.changes` as a category."""
    group, keys = distinct_rows(table, by)
    is_flagged, passes = (
        table["status"].isin(FLAGGED).to_numpy(),
        (table["status"] == Status.PASS.value).to_numpy(),
    )
    releases, changed = table["changed"].cat.categories.tolist(), table["changed"].cat.codes.to_numpy()

    def count(which: NDArray[np.bool_]) -> NDArray[Any]:
        return np.bincount(group[which], minlength=len(keys))

    def newest(which: NDArray[np.bool_]) -> NDArray[Any]:
        places, which = np.zeros(len(keys), int), which & ~is_other & (changed > 0)
        np.maximum.at(places, group[which], changed[which])
        return places

    @cache
    def tally(*numbers: int) -> Tally:
        *counts, others, flagged_others, special, since, broken = numbers
        return Tally(tuple(counts), others, flagged_others, special, releases[since], releases[broken])

    columns = [
        *status_counts(table["status"][~is_other], group[~is_other], len(keys)).T,
        count(is_other),
        count(is_other & is_flagged),
        count(~is_other & is_flagged & table["is_special"].to_numpy()),
        newest(passes),
        newest(~passes),
    ]
    named = zip(*(keys[name].tolist() for name in by), strict=True)
    return zip(named, map(tally, *(column.tolist() for column in columns)), strict=True)


def is_beside_its_subject(table: pd.DataFrame) -> pd.Series[bool]:
    """The rows that an operator's own tally leaves out. They are named after it, but have other nodes too, or
    none of it: that a runner cannot differentiate Abs is no gap in its Abs, and a spelled-out Gelu is no Gelu."""
    for_inference = [
        name for name, versions in history().items() if versions[0].domain in _DOMAINS_OF_INFERENCE
    ]
    is_of_a_graph = tagged(table, Tag.IN_GRAPHS | Tag.REAL_MODELS) & ~tagged(table, Tag.ONE_NODE)
    return (is_of_a_graph | tagged(table, Tag.DERIVATIVES)) & table["operator"].isin(for_inference)
