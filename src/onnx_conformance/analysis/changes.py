"""What changed from one run to another. Cases are joined by id, and compared only if their digests agree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from onnx_conformance.analysis.table import Column, Results
from onnx_conformance.results.verdicts import FAILURES, Status
from onnx_conformance.spec.ids import RunnerName

KINDS = {
    "regressions": "passed, and now fail",
    "fixes": "failed, and now pass",
    "flaky": "gave another result in a fresh worker",
    "shifted": "have another status that is neither a regression nor a fix",
    "changed": "have other data or other rules, so their results are not compared",
    "added": "had no result before",
    "removed": "are no longer in the run",
    "not_run": "were not reached, or were stopped by the environment",
}
_NO_VERDICT = [Status.NOT_RUN.value, Status.HARNESS_ERROR.value]
NOTHING = pd.DataFrame(columns=["case", "kind", "were", "status", "message"])
_FAILURES = [status.value for status in FAILURES]


@dataclass(frozen=True)
class Comparison:
    old: Column | None
    new: Column | None
    rows: pd.DataFrame
    """The cases that differ, with their `kind`, the status that they `were`, and the new `status` and `message`."""

    def of(self, kind: str) -> pd.DataFrame:
        return self.rows[self.rows["kind"] == kind]


def compare(old: Results, new: Results) -> list[Comparison]:
    return [
        Comparison(before, after, _differences(old, before, new, after)) for before, after in _pairs(old, new)
    ]


def _pairs(old: Results, new: Results) -> Iterator[tuple[Column | None, Column | None]]:
    """A column is compared with its namesake, or else with the one other release of the same runner."""
    if len(old.columns) == len(new.columns) == 1:
        yield old.columns[0], new.columns[0]
        return
    left = {column.name: column for column in old.columns}
    paired = {column.name: left.pop(column.name) for column in new.columns if column.name in left}
    for column in new.columns:
        kin = [name for name, other in left.items() if _base(other) == _base(column)]
        if column.name not in paired and len(kin) == 1:
            paired[column.name] = left.pop(kin[0])
        yield paired.get(column.name), column
    yield from ((column, None) for column in left.values())


def _base(column: Column) -> str:
    return RunnerName.parse(column.latest.runner).unpinned


def last_known(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a verdict. A published row without one remembers the one before it."""
    known = rows[["case", "status", "digest"]].copy()
    lost = rows.loc[rows["status"].isin(_NO_VERDICT), "verdict"]
    remembering = lost[["was" in verdict.details for verdict in lost]]
    known.loc[remembering.index, "status"] = [verdict.details["was"][0] for verdict in remembering]
    known.loc[remembering.index, "digest"] = [verdict.details["was"][1] for verdict in remembering]
    return known[~known["status"].isin(_NO_VERDICT)]


def remembering(rows: pd.DataFrame, known: pd.DataFrame) -> pd.Series[Any]:
    """The rows' verdicts, so that a regression is still found when the night between was lost."""
    verdicts, lost = rows["verdict"].copy(), rows[rows["status"].isin(_NO_VERDICT)]
    was = {case: pair for case, *pair in known[known["case"].isin(lost["case"])].to_numpy()}
    for place, case, verdict in zip(lost.index, lost["case"], lost["verdict"], strict=True):
        if case in was:
            verdicts[place] = replace(verdict, details={"was": was[case]})
    return verdicts


def _differences(old: Results, before: Column | None, new: Results, after: Column | None) -> pd.DataFrame:
    earlier = last_known(old.of(before) if before and after else old.table[:0])
    later = (new.of(after) if before and after else new.table[:0])[
        ["case", "status", "digest", "message", "flaky"]
    ]
    earlier = earlier.rename(columns={"status": "were", "digest": "digest_was"})
    both = earlier.merge(later, "outer", "case").fillna("")
    were, status = both["were"], both["status"]
    has_digests = (both["digest"] != "") & (both["digest_was"] != "")
    kind = pd.Series("", both.index, object).case_when(
        [
            (status == "", "not_run" if after and after.missing_shards else "removed"),
            (status.isin(_NO_VERDICT) & (were != ""), "not_run"),
            (status.isin(_NO_VERDICT), ""),
            (were == "", "added"),
            (has_digests & (both["digest"] != both["digest_was"]), "changed"),
            (both["flaky"] != "", "flaky"),
            ((were == Status.PASS.value) & status.isin(_FAILURES), "regressions"),
            (were.isin(_FAILURES) & (status == Status.PASS.value), "fixes"),
            (were != status, "shifted"),
        ]
    )
    both["status"] = status.mask((status == "") & (kind == "not_run"), Status.NOT_RUN.value)
    return both.assign(kind=kind).loc[kind != "", NOTHING.columns]
