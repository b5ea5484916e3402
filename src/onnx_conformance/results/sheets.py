"""One runner's results as parallel arrays, which is how journals and snapshots are read for analysis."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from sys import intern
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_conformance.results.headers import Header
from onnx_conformance.results.journal import read_journal
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import UNREACHED

FIELDS = (
    "case",
    "verdict",
    "requirement",
    "digest",
    "types",
    "may_refuse",
    "beyond_core",
    "special",
    "traits",
    "model",
)
"""A `Row`'s, with `types` as `T=int8 Tind=int64`, and None as the verdict of a case that does not apply.
Only a snapshot has `traits`, and the `model` of an example as text."""
UNBUILT = "?"
"""In a journal, in place of the model."""
FLAGS = ("may_refuse", "beyond_core")


@dataclass(frozen=True)
class Sheet:
    headers: list[Header]
    """Those of the journals that it came from, without their plans."""
    fields: dict[str, NDArray[Any]]

    @property
    def latest(self) -> Header:
        return self.headers[-1]

    def only(self, kept: Sequence[bool] | NDArray[Any]) -> Sheet:
        mask = np.asarray(kept, bool)
        return Sheet(self.headers, {name: values[mask] for name, values in self.fields.items()})


def of_journal(path: Path) -> Sheet:
    header, rows = read_journal(path)
    return of_rows(header, header.cases, rows)


def of_rows(header: Header, plan: Sequence[str], rows: Iterable[Row]) -> Sheet:
    """A case of the plan that has no row is `not_run`."""
    found = {row.case: _values(row) for row in rows}
    left = [_values(Row(case, UNREACHED)) for case in plan if case not in found]
    table = np.array([*left, *found.values()], object).reshape(-1, len(FIELDS))
    fields = {name: table[:, place] for place, name in enumerate(FIELDS)}
    return Sheet([replace(header, cases=[])], fields | {name: fields[name].astype(bool) for name in FLAGS})


def _values(row: Row) -> tuple[Any, ...]:
    verdict = None if row.inapplicable else row.verdict
    types = intern(" ".join([f"{parameter}={name}" for parameter, name in row.types.items()]))
    flags = row.may_refuse, row.beyond_core
    return row.case, verdict, row.requirement, row.digest, types, *flags, row.special, "", UNBUILT
