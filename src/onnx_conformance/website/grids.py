"""The table that most pages are made of: some rows, a column for each runner, and a tally in each cell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from onnx_conformance.analysis.table import counts
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.spec.types import DTYPES

_TYPE_ORDER = ["float32", "float64", "float16", "bfloat16"]
_TYPE_ORDER += [f"{sign}int{bits}" for sign in ("", "u") for bits in (64, 32, 16, 8)]
_TYPE_ORDER += [name for name in DTYPES if name not in _TYPE_ORDER]
_PLACES = {status.value: place for place, status in enumerate(Status)}


def type_order(name: str) -> tuple[str, int, str]:
    kind, _, element = name.rpartition("-")
    return kind, _TYPE_ORDER.index(element) if element in _TYPE_ORDER else len(_TYPE_ORDER), name


def in_type_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=type_order)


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


class Line(NamedTuple):
    label: str
    cells: Mapping[str, Tally]
    page: str = ""
    aside: str = ""


@dataclass(frozen=True)
class Grid:
    title: str
    heading: str
    """Of the first column."""
    runners: list[str]
    lines: list[Line]
    note: str = ""


def grid(title: str, heading: str, runners: Sequence[str], lines: Iterable[Line], note: str = "") -> Grid:
    """A runner with no result in any line gets no column."""
    lines = list(lines)
    present = {runner for line in lines for runner in line.cells}
    return Grid(title, heading, [runner for runner in runners if runner in present], lines, note)


def split(found: Tallies, part: Callable[[Any], Hashable] = lambda key: key[0]) -> dict[Any, Tallies]:
    groups: dict[Any, Tallies] = defaultdict(dict)
    for key, cells in found.items():
        groups[part(key)][key] = cells
    return groups
