"""What changed from one run to another. Cases are joined by id, and compared only if their digests agree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from onnx_conformance.analysis.table import Column, Results
from onnx_conformance.results.machines import MIXED
from onnx_conformance.results.verdicts import FAILURES, MISMATCHES, NO_VERDICT, Status
from onnx_conformance.spec.ids import RunnerName

KINDS = {
    "regressions": "passed, and now fail",
    "crashes": "newly killed a worker that had run other cases, and did not kill a fresh one",
    "fixes": "failed, and now pass",
    "flaky": "gave another result in a fresh worker",
    "other_cpu": "have another answer on another class of CPU, which may be the cause",
    "shifted": "have another status that is neither a regression nor a fix",
    "changed": "have other data or other rules, so their results are not compared",
    "added": "had no result before",
    "removed": "are no longer in the run",
    "not_run": "were not reached, or were stopped by the environment",
}
_ANSWERS = [Status.PASS, *MISMATCHES]
NOTHING = pd.DataFrame(columns=["case", "kind", "were", "status", "message", "cpu"])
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
    known = rows[["case", "status", "digest", "cpu"]].copy()
    lost = rows.loc[rows["status"].isin(NO_VERDICT), "verdict"]
    remembering = lost[["was" in verdict.details for verdict in lost]]
    known.loc[remembering.index, "status"] = [verdict.details["was"][0] for verdict in remembering]
    known.loc[remembering.index, "digest"] = [verdict.details["was"][1] for verdict in remembering]
    return known[~known["status"].isin(NO_VERDICT)]


def _differences(old: Results, before: Column | None, new: Results, after: Column | None) -> pd.DataFrame:
    if before is None or after is None:
        return NOTHING
    earlier = last_known(old.of(before)).rename(
        columns={"status": "were", "digest": "digest_was", "cpu": "cpu_was"}
    )
    later = new.of(after)[["case", "status", "digest", "message", "flaky", "cpu"]]
    both = earlier.merge(later, "outer", "case").fillna("")
    were, status = both["were"], both["status"]

    has_other_digest = (
        (both["digest"] != "") & (both["digest_was"] != "") & (both["digest"] != both["digest_was"])
    )
    has_other_digest |= before.precision != after.precision
    cpu_was = both["cpu_was"].mask(both["cpu_was"] == "", before.cpus[0] if len(before.cpus) == 1 else MIXED)
    is_on_other_cpu = (both["cpu"] != "") & (both["cpu"] != cpu_was) & bool(before.cpus)
    has_other_answer = were.isin(_ANSWERS) & status.isin(_ANSWERS) & (were != status)
    has_regressed = (were == Status.PASS.value) & status.isin(_FAILURES)
    # Which case a spoiled process dies on is chance, so only the number of such crashes can be compared.
    crashed = both["flaky"] == Status.CRASH.value
    crashes_more = crashed.sum() > 2 * (old.of(before)["flaky"] == Status.CRASH.value).sum()
    kind = pd.Series("", both.index, object).case_when(
        [
            (status == "", "not_run" if after.missing_shards else "removed"),
            (status.isin(NO_VERDICT) & (were != ""), "not_run"),
            (has_regressed & ~has_other_digest & ~(is_on_other_cpu & has_other_answer), "regressions"),
            (crashed & crashes_more, "crashes"),
            (status.isin(NO_VERDICT), ""),
            (were == "", "added"),
            (has_other_digest, "changed"),
            (is_on_other_cpu & has_other_answer, "other_cpu"),
            (both["flaky"] != "", "flaky"),
            (were.isin(_FAILURES) & (status == Status.PASS.value), "fixes"),
            (were != status, "shifted"),
        ]
    )
    both["status"] = status.mask((status == "") & (kind == "not_run"), Status.NOT_RUN.value)
    return both.assign(kind=kind).loc[kind != "", NOTHING.columns]
