"""What the pages show, worked out from the table of results."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from onnx_conformance.results.rows import FAILURES, SCORED, Status
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.types import DTYPES

SHOWN_CASES = 3
"""For each group of like results. A page with every case would be too long to open."""

_GRAVEST_FIRST = [
    Status.WRONG,
    Status.CRASH,
    Status.TIMEOUT,
    Status.IMPRECISE,
    Status.ERROR,
    Status.UNSUPPORTED,
    Status.HARNESS_ERROR,
    Status.UNSPECIFIED,
]
_TYPE_ORDER = ["float32", "float64", "float16", "bfloat16"]
_TYPE_ORDER += [f"{sign}int{bits}" for sign in ("", "u") for bits in (64, 32, 16, 8)]
_TYPE_ORDER += [name for name in DTYPES if name not in _TYPE_ORDER]


def in_type_order(names: Iterable[str]) -> list[str]:
    def order(name: str) -> tuple[str, int]:
        kind, _, element = name.rpartition("-")
        return kind, _TYPE_ORDER.index(element) if element in _TYPE_ORDER else len(_TYPE_ORDER)

    return sorted(set(names), key=order)


class Tally(Counter[str]):
    """How many of some cases have each status."""

    @property
    def scored(self) -> int:
        return sum(self[status] for status in SCORED)

    @property
    def verdict(self) -> str:
        if not self.scored:
            return "unscored" if self.total() else "untested"
        if self[Status.WRONG] or self[Status.CRASH]:
            return "flagged"
        if self[Status.PASS] == self.scored:
            return "supported"
        return "partial" if self[Status.PASS] else "missing"

    @property
    def words(self) -> str:
        return ", ".join(f"{self[status]:,} {status}" for status in Status if self[status]) or "not tested"


@dataclass
class Group:
    """One runner's results of one status in one scenario."""

    runner: str
    status: str
    scenario: str
    requirement: str
    count: int = 0
    versions: set[int] = field(default_factory=set)
    types: set[str] = field(default_factory=set)
    examples: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Subject:
    """An operator, or the test folders of a run, with all that its page shows."""

    name: str
    domain: str = ""
    versions: list[int] = field(default_factory=list)
    tallies: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    by_type: defaultdict[tuple[str, int, str], Tally] = field(default_factory=lambda: defaultdict(Tally))
    """By runner, version and type."""
    groups: dict[tuple[str, str, str], Group] = field(default_factory=dict)

    @property
    def page(self) -> str:
        return f"operators/{self.name.replace(' ', '-')}.html"

    @property
    def types(self) -> list[str]:
        return in_type_order(name for _, _, name in self.by_type)

    @property
    def tested_versions(self) -> list[int]:
        return sorted({version for _, version, _ in self.by_type})

    def findings(self, *, failures: bool) -> list[Group]:
        chosen = [group for group in self.groups.values() if (group.status in FAILURES) == failures]
        return sorted(chosen, key=lambda g: (_GRAVEST_FIRST.index(Status(g.status)), g.runner, g.scenario))

    def add(self, row: Any) -> None:
        status = Status.UNSPECIFIED if row.may_refuse and row.status == Status.UNSUPPORTED else row.status
        if not row.may_refuse:
            self.tallies[row.runner][row.status] += 1
        if row.suite in ("operators", "dtypes"):  # Elsewhere the version is the model's opset.
            self.by_type[row.runner, row.version, row.type][status] += 1
        if row.status in (Status.PASS, Status.NOT_RUN):
            return
        # Refusals have few causes, so they are not split by scenario.
        scenario = "" if row.status in (Status.UNSUPPORTED, Status.HARNESS_ERROR) else row.scenario
        scenario = scenario if row.suite in ("operators", "cases") else f"{row.suite}/{scenario}".rstrip("/")
        key = (row.runner, status, scenario)
        group = self.groups.setdefault(key, Group(*key, row.requirement if scenario else ""))
        group.count += 1
        if row.version:
            group.versions.add(row.version)
            group.types.add(row.type)
        if len(group.examples) < SHOWN_CASES and all(row.message != message for _, message in group.examples):
            note = "A refusal conforms here.\n" * (status != row.status)
            group.examples.append((row.case, note + row.message))


def subjects(table: pd.DataFrame) -> list[Subject]:
    """Every operator of the specification, tested or not, and any other subject that has results."""
    found = {
        name: Subject(name, versions[0].domain or "ai.onnx", [schema.version for schema in versions])
        for name, versions in history().items()
    }
    for row in table.itertuples(index=False):
        name = str(row.operator) or "Test folders"
        if name not in found:
            found[name] = Subject(name)
        found[name].add(row)
    return sorted(
        found.values(), key=lambda subject: (not subject.domain, subject.domain, subject.name.lower())
    )
