"""The table that most pages are made of: some rows, a column for each runner, and a tally in each cell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnx_conformance.analysis.tallies import Tallies, Tally


class Line(NamedTuple):
    label: str
    cells: Mapping[str, Tally]
    page: str = ""
    aside: str = ""
    evidence: str = ""
    """The page that a failing cell leads to."""


@dataclass(frozen=True)
class Grid:
    title: str
    heading: str
    """Of the first column."""
    runners: list[str]
    lines: list[Line]
    note: str = ""


class Phrase(NamedTuple):
    words: str
    look: str = ""
    """A verdict, for its colour and its mark."""
    page: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    lines: list[list[Phrase]]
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
