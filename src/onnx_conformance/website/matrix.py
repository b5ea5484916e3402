"""The matrix's data. Its script sums slices of cases, by the rule of `analysis.peers`, for the runners picked."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from onnx_conformance.analysis.categories import distinct_rows
from onnx_conformance.analysis.tallies import FLAGGED, Tally, is_beside_its_subject, tallied
from onnx_conformance.analysis.usage import version_at
from onnx_conformance.results.verdicts import NO_VERDICT, Status
from onnx_conformance.spec import census
from onnx_conformance.spec.schemas import REVIEWED, versions_named
from onnx_conformance.spec.types import in_type_order
from onnx_conformance.website.overview import Overview

_OF_A_CASE = ["operator", "suite", "version", "type"]
_OF_A_RESULT = ["runner", "status", "is_special", "changed"]


def data(site: Overview) -> dict[str, Any]:
    """For each subject its slices: a suite, a range of its domain's opsets, a type, each runner's tally as an
    index, whether the slice counts only when its suite is asked for, and whether real models use it.

    A runner has a verdict on all the cases of a slice, or on none.
    """
    counts = (~site.table["may_refuse"] & ~site.table["status"].isin(NO_VERDICT)).to_numpy()
    rows = site.table.loc[counts, ["case", "tags", *_OF_A_CASE, *_OF_A_RESULT]]
    rows = rows.assign(
        is_beside=is_beside_its_subject(rows), is_used=site.is_in_use[counts], judged_on=_judged_on(rows)
    )
    slice_of_row, slices = distinct_rows(rows, [*_OF_A_CASE, "is_beside", "is_used", "judged_on"])
    columns = {name: place for place, name in enumerate(site.runners)}
    cells, kinds = np.zeros((len(slices), len(columns)), int), {Tally(): 0}
    rows = rows[_OF_A_RESULT].assign(slice=slice_of_row)
    for (place, runner), tally in tallied(rows, ["slice", "runner"], np.zeros(len(rows), bool)):
        cells[place, columns[runner]] = kinds.setdefault(tally, len(kinds))
    subjects: dict[str, list[Any]] = {}
    for (name, suite, version, type_name, is_beside, is_used, _), own in zip(
        slices.itertuples(index=False), cells.tolist(), strict=True
    ):
        subjects.setdefault(name, []).append(
            [suite, *_opsets(name, version), type_name, own, int(is_beside), int(is_used)]
        )
    releases = site.table["changed"].cat.categories.tolist()
    return {
        "slugs": [listed.slug for listed in site.columns.values()],
        "roles": [listed.role for listed in site.columns.values()],
        "groups": [site.peers.group[name] for name in site.runners],
        "breadths": [site.peers.breadth[name] for name in site.runners],
        "releases": releases,
        "tallies": [_figures(tally, releases) for tally in kinds],
        "domains": {name: own[0].domain for name in site.subjects if (own := versions_named(name))},
        "subjects": subjects,
    }


def _figures(tally: Tally, releases: list[str]) -> list[int]:
    """In the order in which the script names them."""
    counts = [
        tally.of(Status.PASS),
        tally.of(Status.IMPRECISE),
        tally.of(*FLAGGED),
        tally.scored,
        sum(tally.numbers),
    ]
    return [*counts, tally.special, releases.index(tally.better_since), releases.index(tally.broken_in)]


def _judged_on(rows: pd.DataFrame) -> np.ndarray:
    """A number that is the same for the cases which the same runners have a verdict on."""
    case, cases = pd.factorize(rows["case"])
    runner, runners = pd.factorize(rows["runner"])
    has = np.zeros((len(cases), len(runners)), bool)
    has[case, runner] = True
    return pd.factorize(np.array([line.tobytes() for line in has], object))[0].astype(np.int32)[case]


def uses(site: Overview) -> dict[str, int]:
    """How many architectures of the census have each subject, the most used first."""
    counted = {name: own["architectures"] for name, own in census.counts().items()}
    return {name: counted.get(name, 0) for name in sorted(site.subjects, key=lambda n: -counted.get(n, 0))}


@cache
def _opsets(name: str, version: int) -> tuple[int, int]:
    """The opsets of its domain at which a case says something. A vendor's operators go with any."""
    versions = versions_named(name)
    if versions and versions[0].is_vendors:
        return 0, REVIEWED[""]
    later = (schema.version - 1 for schema in versions if schema.version > version)
    return version_at(name, version), min(later, default=REVIEWED[""])


def filters(site: Overview) -> dict[str, list[Any]]:
    rows = site.table.loc[~site.table["may_refuse"], ["type", "suite"]]
    return {
        "opset": list(range(REVIEWED[""], 0, -1)),
        "type": in_type_order(filter(None, rows["type"].unique())),
        "domain": [domain for domain in dict.fromkeys(site.subjects.values()) if domain],
        "suite": sorted(rows["suite"].unique()),
    }
