"""The journals and snapshots of one or more runs as one table, with a row for each case and runner."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.cases.suites import Tag, full_subject, tags_of
from onnx_conformance.errors import InputError
from onnx_conformance.results import journal, sheets, snapshot
from onnx_conformance.results.headers import Header
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.results.verdicts import NO_VERDICT, Status
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.workers.roles import RUN_MODELS

RESULT_SUFFIXES = (journal.OPEN, journal.COMPLETE, snapshot.SUFFIX)
_OF_A_VERDICT = ["status", "message", "cpu", "flaky", "is_open"]
_ID = ["suite", "operator", "version", "type", "scenario", "variant", "tags"]


def missing_shards(headers: Sequence[Header]) -> list[tuple[Header, int, int]]:
    """For each shard that no journal is of: the header of a sibling, its number, and of how many."""
    seen = {(h.profile, tuple(h.queries), h.shard): h for h in headers if h.shard and not h.partial}
    missing = {}
    for (profile, queries, shard), header in seen.items():
        count = int(shard.partition("/")[2])
        for number in range(1, count + 1):
            if (key := (profile, queries, f"{number}/{count}")) not in seen:
                missing[key] = (header, number, count)
    return list(missing.values())


@dataclass(frozen=True)
class Column:
    """One runner at one release, from as many journals as it took."""

    name: str
    headers: list[Header]
    is_complete: bool

    @property
    def latest(self) -> Header:
        return self.headers[-1]

    @property
    def release(self) -> str:
        return self.latest.release

    @property
    def missing_shards(self) -> list[tuple[Header, int, int]]:
        return missing_shards(self.headers)

    @property
    def profile(self) -> str:
        """The widest profile that was run without a query, or else `selection`."""
        whole = {header.profile for header in self.headers if not header.queries and not header.partial}
        return next((name for name in ("full", "core", "smoke", "folders") if name in whole), "selection")

    @property
    def precision(self) -> str:
        """The reduced precision that it is judged by, if any."""
        return self.latest.precision

    @property
    def device(self) -> str:
        """What ran it, if the adapter says."""
        return self.latest.versions.get("device", "")

    @property
    def claim(self) -> Claim:
        return Claim.read(self.latest.claim, f"The claim of {self.name}: `{{}}`")

    @property
    def is_scoped(self) -> bool:
        """Whether every run of a whole profile left out the cases outside a claim."""
        whole = [header for header in self.headers if not header.queries and not header.partial]
        return all(header.scoped for header in whole or self.headers)

    @property
    def cpus(self) -> list[str]:
        """The classes of the CPUs that it ran on."""
        return sorted({header.cpu for header in self.headers} - {""})

    @property
    def is_ranked(self) -> bool:
        return (
            self.latest.ranked
            and self.is_complete
            and not self.missing_shards
            and self.profile in ("core", "full")
            and not self.latest.problem
            and not self.is_scoped
            and not self.precision
        )


@dataclass(frozen=True)
class Results:
    columns: list[Column]
    table: pd.DataFrame
    """Sorted by case and runner. Besides a sheet's fields it has `runner`, `role` and `is_witness`; the verdict's
    `status`, `message`, `cpu`, `flaky` and `is_open`; the parts of the id; the case's `tags`; and `variant`, which is
    what a case has in common with those that differ from it in their types alone."""

    def of(self, column: Column) -> pd.DataFrame:
        return self.table[self.table["runner"] == column.name]

    def for_score(self) -> pd.DataFrame:
        """Runners are ranked on the core profile, so that a longer run does not cost a place."""
        has_core = self.table["runner"].isin([c.name for c in self.columns if c.profile in ("core", "full")])
        return self.table[~(has_core & self.table["beyond_core"])]


def read_sheets(runs: Sequence[Path]) -> Iterator[Sheet]:
    """The journals and snapshots that are named, and those in the folders that are."""
    for run in runs:
        if not run.exists():
            raise InputError(f"{run} does not exist.")
        for path in _results_in(run) if run.is_dir() else [run]:
            yield from snapshot.read_snapshot(path) if path.suffix == ".xz" else [sheets.of_journal(path)]


def _results_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.iterdir() if path.name.endswith(RESULT_SUFFIXES))
    if not paths:
        raise InputError(
            f"{folder} holds no results: it has no file that ends in {' or '.join(RESULT_SUFFIXES)}."
        )
    ours = [p for p in paths if (snapshot.is_snapshot(p) if p.suffix == ".xz" else journal.is_journal(p))]
    for path in paths if ours else ():
        if path not in ours:
            logging.getLogger(__name__).warning("Passed over %s, which does not hold results.", path)
    return ours or paths  # Reading the first says what is wrong with it.


def load(runs: Sequence[Path]) -> Results:
    return merge(list(read_sheets(runs)))


def by_column(all_sheets: Sequence[Sheet]) -> dict[str, list[Sheet]]:
    """Oldest first. A column has its release and precision in its name only where its runner has several."""
    releases = defaultdict(set)
    for header in (sheet.latest for sheet in all_sheets if not sheet.latest.problem):
        releases[header.runner].add(header.build)
    named = defaultdict(list)
    for sheet in sorted(all_sheets, key=lambda sheet: sheet.latest.started):
        header = sheet.latest
        has_several = len(releases[header.runner]) > 1
        named[f"{header.runner} {header.build}".strip() if has_several else header.runner].append(sheet)
    return named


def merge(all_sheets: Sequence[Sheet], wanted: Callable[[str], bool] | None = None) -> Results:
    """Where two sheets have a result for the same case and runner, the later verdict counts.

    `wanted` keeps only some cases, by their ids.
    """
    named = by_column(all_sheets)
    columns, frames = [], []
    for name in sorted(named):
        headers = [header for sheet in named[name] for header in sheet.headers]
        rows = pd.concat([_frame(sheet, wanted) for sheet in named[name]], ignore_index=True)
        if len(named[name]) > 1:
            worth = (rows["status"] != Status.NOT_RUN.value).astype(int) + ~rows["status"].isin(NO_VERDICT)
            rows = rows.iloc[worth.argsort(kind="stable")].drop_duplicates("case", keep="last")
        rows = rows[rows["verdict"].notna()]
        columns.append(Column(name, headers, not (rows["status"] == Status.NOT_RUN.value).any()))
        rows.insert(1, "runner", pd.Series([name] * len(rows), rows.index, object))
        role = headers[-1].role
        is_witness = role in RUN_MODELS and headers[-1].witness and not headers[-1].precision
        frames.append(
            rows.assign(role=pd.Series([role] * len(rows), rows.index, object), is_witness=is_witness)
        )
    return Results(columns, _with_parts(pd.concat(frames, ignore_index=True)))


def _frame(sheet: Sheet, wanted: Callable[[str], bool] | None) -> pd.DataFrame:
    if wanted is not None:
        sheet = sheet.only(np.fromiter(map(wanted, sheet.fields["case"]), bool))
    fields = {name: sheet.fields[name] for name in sheets.FIELDS} | _of_verdicts(sheet.fields["verdict"])
    return pd.DataFrame(fields, dtype=object).astype(dict.fromkeys([*sheets.FLAGS, "is_open"], bool))


def _of_verdicts(verdicts: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The columns that come from a verdict. Equal verdicts are mostly one object, which is read once."""
    _, firsts, codes = np.unique(
        np.fromiter(map(id, verdicts), np.int64), return_index=True, return_inverse=True
    )
    values = [
        (str(v.status), v.message, v.cpu, str(v.flaky or ""), bool(v.open_points))
        if v
        else ("", "", "", "", False)
        for v in verdicts[firsts]
    ]
    table = np.array(values, object).reshape(-1, len(_OF_A_VERDICT))[codes]
    return {name: table[:, place] for place, name in enumerate(_OF_A_VERDICT)}


def _with_parts(table: pd.DataFrame) -> pd.DataFrame:
    codes, cases = pd.factorize(table["case"], sort=True)
    types = np.full(len(cases), "", object)
    has_types = (table["types"] != "").to_numpy()
    types[codes[has_types]] = table["types"].to_numpy()[has_types]
    parts = pd.DataFrame(list(map(_parts, cases, types)), columns=_ID, dtype=object).astype(
        {"version": int, "tags": int}
    )
    order = np.argsort(codes, kind="stable")
    sides = [table.take(order), parts.take(codes[order])]
    return pd.concat([side.reset_index(drop=True) for side in sides], axis=1)


def _parts(case: str, types: str) -> tuple[str, str, int, str, str, str, int]:
    parts = CaseId.parse(case)
    tags = int(tags_of(parts.suite, parts.subject, parts.scenario))
    if not parts.subject:
        return parts.suite, "", 0, "", parts.scenario, case, tags
    bound = {binding.partition("=")[2] for binding in types.split()}
    others = [parameter for parameter in parts.parameters if parameter.partition(":")[2] not in bound]
    variant = "/".join([parts.scenario, *others])
    return parts.suite, full_subject(parts), parts.version, parts.type, parts.scenario, variant, tags


def tagged(table: pd.DataFrame, tags: Tag) -> pd.Series[bool]:
    """Which rows have any of them."""
    return pd.Series(table["tags"].to_numpy() & int(tags) != 0, table.index)


def counts(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """How many rows of each group have each status."""
    tally = table.groupby([*by, "status"]).size().unstack(fill_value=0)
    return tally.reindex(columns=[status.value for status in Status], fill_value=0)
