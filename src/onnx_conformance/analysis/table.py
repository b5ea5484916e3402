"""The journals and snapshots of one or more runs as one table, with a row for each case and runner."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.analysis.categories import by_identity, categorical, distinct_rows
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
STATUSES = [status.value for status in Status]
_OF_A_VERDICT = ["status", "message", "cpu", "flaky"]
_ID = ["suite", "operator", "version", "type", "scenario", "variant", "tags"]
_NUMBERS = ("version", "tags")
_TEXTS = [
    name
    for name in (*sheets.FIELDS, *_OF_A_VERDICT, *_ID, "runner", "role")
    if name not in (*sheets.FLAGS, *_NUMBERS, "verdict")
]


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

    @cached_property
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

    @cached_property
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


def read_sheets(runs: Sequence[Path], wanted: Callable[[Header], bool] = lambda _: True) -> Iterator[Sheet]:
    """The journals and snapshots that are named, and those in the folders that are. `wanted` keeps only some."""
    for run in runs:
        if not run.exists():
            raise InputError(f"{run} does not exist.")
        for path in _results_in(run) if run.is_dir() else [run]:
            if path.suffix == ".xz":
                yield from snapshot.read_snapshot(path, wanted)
            elif wanted((sheet := sheets.of_journal(path)).latest):
                yield sheet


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
    if wanted is not None:
        all_sheets = [
            sheet.only(np.fromiter(map(wanted, sheet.fields["case"]), bool)) for sheet in all_sheets
        ]
    results = merge_compactly(all_sheets)
    return Results(results.columns, results.table.astype(dict.fromkeys(_TEXTS, object)))


def compacted(results: Results) -> Results:
    """With the texts as categories, which take a fifth of the memory and are quick to group by."""
    texts = {
        name: by_identity(results.table[name].to_numpy())
        for name in _TEXTS
        if results.table[name].dtype == object
    }
    changed = {name: categorical(distinct, places) for name, (places, distinct) in texts.items()}
    return Results(results.columns, results.table.assign(**changed))


def merge_compactly(all_sheets: Sequence[Sheet]) -> Results:
    """The same as `compacted(merge(all_sheets))`, without ever holding the larger table."""
    named = dict(sorted(by_column(all_sheets).items()))

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([sheet.fields[name] for own in named.values() for sheet in own])

    def texts(name: str, rows: NDArray[Any] | slice) -> pd.Categorical:
        places, distinct = by_identity(joined(name))
        return categorical(distinct, places[rows])

    sizes = [sum(len(sheet.fields["case"]) for sheet in own) for own in named.values()]
    runner = np.repeat(np.arange(len(named), dtype=np.int32), sizes)
    case = texts("case", slice(None))
    verdict, verdicts = by_identity(joined("verdict"))
    rows = _counting(case.codes.astype(np.int64) * len(named) + runner, verdicts, verdict)
    case, runner, verdict = case[rows], runner[rows], verdict[rows]
    headers = [[header for sheet in own for header in sheet.headers] for own in named.values()]
    latest = [own[-1] for own in headers]

    fields: dict[str, Any] = {
        "case": case,
        "runner": categorical(list(named), runner),
        "verdict": verdicts[verdict],
    }
    for name in (name for name in sheets.FIELDS if name not in fields):
        fields[name] = joined(name)[rows] if name in sheets.FLAGS else texts(name, rows)
    for name in _OF_A_VERDICT:
        fields[name] = categorical([str(getattr(v, name) or "") if v else "" for v in verdicts], verdict)
    fields["is_open"] = np.array([bool(v and v.open_points) for v in verdicts], bool)[verdict]
    fields["role"] = categorical([header.role for header in latest], runner)
    fields["is_witness"] = np.array([h.role in RUN_MODELS and h.witness and not h.precision for h in latest])[
        runner
    ]
    incomplete = set(runner[fields["status"] == Status.NOT_RUN.value].tolist())
    columns = [Column(name, headers[place], place not in incomplete) for place, name in enumerate(named)]
    return Results(columns, pd.DataFrame(fields | _of_ids(case, fields["types"]), copy=False))


def _counting(key: NDArray[Any], verdicts: NDArray[Any], verdict: NDArray[Any]) -> NDArray[Any]:
    """In the order of the keys, the last row of each that says the most. A case that does not apply has none."""
    worth = [
        0 if v and v.status is Status.NOT_RUN else 1 if v and v.status in NO_VERDICT else 2 for v in verdicts
    ]
    order = np.argsort(3 * key + np.array(worth, np.int8)[verdict], kind="stable")
    rows = order[np.diff(key[order], append=-1) != 0]
    return rows[verdicts.astype(bool)[verdict[rows]]]


def _of_ids(case: pd.Categorical, types: pd.Categorical) -> dict[str, Any]:
    has_types, known = types != "", np.full(len(case.categories), "", object)
    known[case.codes[has_types]] = np.asarray(types[has_types], object)
    parts = np.array(list(map(_parts, case.categories.tolist(), known)), object).reshape(-1, len(_ID))
    return {
        name: values.astype(np.int32)[case.codes] if name in _NUMBERS else categorical(values, case.codes)
        for name, values in zip(_ID, parts.T, strict=True)
    }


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
    group, keys = distinct_rows(table, by)
    numbers = status_counts(table["status"], group, len(keys))
    return pd.DataFrame(numbers, keys.set_index(by).index, STATUSES).sort_index()


def status_counts(statuses: pd.Series[str], group: NDArray[Any], groups: int) -> NDArray[Any]:
    """A line for each group, with a count for each of `STATUSES`."""
    places = group * len(STATUSES) + status_codes(statuses)
    return np.bincount(places, minlength=groups * len(STATUSES)).reshape(-1, len(STATUSES))


def status_codes(statuses: pd.Series[str]) -> NDArray[np.int8]:
    """Their places in `STATUSES`, and -1 where one is missing."""
    codes, seen = pd.factorize(statuses)
    return np.array([*map(STATUSES.index, seen), -1], np.int8)[codes]
