"""The cases of the shards that a run lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_conformance.analysis import table
from onnx_conformance.analysis.table import Results
from onnx_conformance.cases.case import frameworks_of
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.scoping import is_in_scope
from onnx_conformance.errors import InputError
from onnx_conformance.results import sheets
from onnx_conformance.results.headers import Header
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.spec.claims import Claim
from onnx_conformance.workers.roles import TAKE_PROGRAMS
from onnx_conformance.workers.runners import resolve


def load_whole(runs: Sequence[Path]) -> Results:
    """`table.load` for the site: compact, and with the cases of each missing shard as `not_run`."""
    return table.merge_compactly(with_missing_shards(list(table.read_sheets(runs))))


def with_missing_shards(found: Sequence[Sheet]) -> list[Sheet]:
    return [*_missing(found), *found]


def _missing(found: Sequence[Sheet]) -> Iterator[Sheet]:
    for own in table.by_column(found).values():
        for header, number, count in table.missing_shards([h for sheet in own for h in sheet.headers]):
            if cases := _plan(header)[number - 1 :: count]:
                yield sheets.of_rows(replace(header, shard=f"{number}/{count}"), cases, [])


def _plan(header: Header) -> list[str]:
    """The cases of all shards, or none if they cannot be known here."""
    if header.profile == "folders":
        return []
    selection = Selection.of(header.queries, header.profile)
    try:
        if header.role in TAKE_PROGRAMS:  # Only an exporter's cases depend on more than its role.
            return [ref.id for ref in selection.refs([resolve(header.runner)])]
        claim = Claim.read(header.claim if header.scoped else {}, "`{}`")
        return [ref.id for ref in selection.refs() if not frameworks_of(ref) and is_in_scope(ref, claim)]
    except InputError:
        return []
