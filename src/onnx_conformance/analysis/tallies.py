"""How many of some cases have each status, and the one word for that, which is what a table's cell shows."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import pandas as pd

from onnx_conformance.analysis.peers import Peers
from onnx_conformance.analysis.table import counts, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import NO_VERDICT, SCORED, Status
from onnx_conformance.spec.schemas import history

_PLACES = {status.value: place for place, status in enumerate(Status)}
_DOMAINS_OF_INFERENCE = ("", "ai.onnx.ml")


class Tally(NamedTuple):
    """How many of some cases have each status, in the order of `Status`."""

    numbers: tuple[int, ...] = (0,) * len(Status)
    others: int = 0
    """The runner's further cases of the line, which its peers lack and which are in no number."""
    flagged_others: int = 0

    def of(self, *statuses: str) -> int:
        return sum(self.numbers[_PLACES[status]] for status in statuses)

    @property
    def scored(self) -> int:
        return self.of(*SCORED)

    @property
    def has_failures(self) -> bool:
        return self.of(Status.PASS) < self.scored or self.flagged_others > 0

    @property
    def verdict(self) -> str:
        if self.others and sum(self.numbers) == self.of(*NO_VERDICT):
            return "apart"
        if not self.scored:
            return "unscored" if sum(self.numbers) > self.of(Status.NOT_RUN) else "untested"
        if self.of(Status.WRONG, Status.CRASH):
            return "flagged"
        if self.of(Status.PASS) == self.scored:
            return "supported"
        return "partial" if self.of(Status.PASS, Status.IMPRECISE) else "missing"

    @property
    def words(self) -> str:
        if self.verdict == "apart":
            return f"not run on the same cases as the others{self._also}"
        counted = ", ".join(f"{self.of(status):,} {status}" for status in Status if self.of(status))
        return (counted or "not tested") + self._also

    @property
    def _also(self) -> str:
        if not self.flagged_others:
            return ""
        return f"; wrong or crashing on {self.flagged_others:,} of {self.others:,} that are not compared"


Tallies = dict[Any, dict[str, Tally]]
"""By key and runner."""


def tallies(table: pd.DataFrame, by: list[str], peers: Peers) -> Tallies:
    """A key is a tuple of the values in the columns `by`. Under one key, peers are counted on the same cases."""
    found: Tallies = defaultdict(dict)
    if len(table):
        is_other = ~peers.shared(table, by) & ~table["status"].isin(NO_VERDICT)
        rows = table[[*by, "runner", "status"]]
        counted = counts(rows[~is_other], [*by, "runner"])
        others = counts(rows[is_other], [*by, "runner"])
        others = pd.DataFrame({"others": others.sum(axis=1), "flagged": others["wrong"] + others["crash"]})
        both = pd.concat([counted, others], axis=1).fillna(0).astype(int).sort_index()
        for key, (*numbers, other, flagged) in zip(
            both.index.tolist(), both.to_numpy().tolist(), strict=True
        ):
            found[key[:-1]][key[-1]] = Tally(tuple(numbers), other, flagged)
    return dict(found)


def is_beside_its_subject(table: pd.DataFrame) -> pd.Series[bool]:
    """The rows that an operator's own tally leaves out. They are named after it, but have other nodes too, or
    none of it: that a runner cannot differentiate Abs is no gap in its Abs, and a spelled-out Gelu is no Gelu."""
    for_inference = [
        name for name, versions in history().items() if versions[0].domain in _DOMAINS_OF_INFERENCE
    ]
    is_of_a_graph = tagged(table, Tag.IN_GRAPHS | Tag.REAL_MODELS) & ~tagged(table, Tag.ONE_NODE)
    return (is_of_a_graph | tagged(table, Tag.DERIVATIVES)) & table["operator"].isin(for_inference)
