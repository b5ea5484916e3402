"""How many of some cases have each status, and the one word for that, which is what a table's cell shows."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import pandas as pd

from onnx_conformance.analysis.table import counts, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.spec.schemas import history

_PLACES = {status.value: place for place, status in enumerate(Status)}
_DOMAINS_OF_INFERENCE = ("", "ai.onnx.ml")


class Tally(NamedTuple):
    """How many of some cases have each status, in the order of `Status`."""

    numbers: tuple[int, ...] = (0,) * len(Status)

    def of(self, *statuses: str) -> int:
        return sum(self.numbers[_PLACES[status]] for status in statuses)

    @property
    def scored(self) -> int:
        return self.of(*SCORED)

    @property
    def verdict(self) -> str:
        if not self.scored:
            return "unscored" if sum(self.numbers) > self.of(Status.NOT_RUN) else "untested"
        if self.of(Status.WRONG, Status.CRASH):
            return "flagged"
        if self.of(Status.PASS) == self.scored:
            return "supported"
        return "partial" if self.of(Status.PASS, Status.IMPRECISE) else "missing"

    @property
    def words(self) -> str:
        return (
            ", ".join(f"{self.of(status):,} {status}" for status in Status if self.of(status)) or "not tested"
        )


Tallies = dict[Any, dict[str, Tally]]
"""By key and runner."""


def tallies(table: pd.DataFrame, by: list[str]) -> Tallies:
    """A key is a tuple of the values in the columns `by`."""
    found: Tallies = defaultdict(dict)
    if len(table):
        counted = counts(table, [*by, "runner"])
        for key, numbers in zip(counted.index.tolist(), counted.to_numpy().tolist(), strict=True):
            found[key[:-1]][key[-1]] = Tally(tuple(numbers))
    return dict(found)


def is_beside_its_subject(table: pd.DataFrame) -> pd.Series[bool]:
    """The rows that an operator's own tally leaves out. That a runner cannot differentiate Abs is no gap in its Abs."""
    for_inference = [
        name for name, versions in history().items() if versions[0].domain in _DOMAINS_OF_INFERENCE
    ]
    return tagged(table, Tag.DERIVATIVES) & table["operator"].isin(for_inference)
