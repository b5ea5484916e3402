"""The table that most pages are made of: some rows, a column for each runner, and a tally in each cell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnx_conformance.analysis.tallies import Tallies, Tally
from onnx_conformance.spec.types import DTYPES

_TYPE_ORDER = ["float32", "float64", "float16", "bfloat16"]
_TYPE_ORDER += [f"{sign}int{bits}" for sign in ("", "u") for bits in (64, 32, 16, 8)]
_TYPE_ORDER += [name for name in DTYPES if name not in _TYPE_ORDER]


def type_order(name: str) -> tuple[str, int, str]:
    kind, _, element = name.rpartition("-")
    return kind, _TYPE_ORDER.index(element) if element in _TYPE_ORDER else len(_TYPE_ORDER), name


def in_type_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=type_order)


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
