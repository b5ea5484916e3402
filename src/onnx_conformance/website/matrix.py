"""The matrix's data. Its script sums slices of cases, by the rule of `analysis.peers`, for the runners picked."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from onnx_conformance.analysis.table import counts
from onnx_conformance.analysis.tallies import is_beside_its_subject
from onnx_conformance.results.verdicts import NO_VERDICT, SCORED
from onnx_conformance.spec import census
from onnx_conformance.spec.schemas import REVIEWED, versions_named
from onnx_conformance.spec.types import in_type_order
from onnx_conformance.spec.uses import decode
from onnx_conformance.website.overview import Overview

_SLICE = ["operator", "suite", "version", "type", "is_beside", "is_used", "judged_on"]


def data(site: Overview) -> dict[str, Any]:
    """For each subject its slices: a suite, a range of opsets, a type, each runner's tally as an index, whether
    the slice counts only when its suite is asked for, and whether real models use it.

    A runner has a verdict on all the cases of a slice, or on none.
    """
    tally = counts(_sliced(site.counted), [*_SLICE, "runner"])
    figures = tally[["pass", "imprecise"]].assign(
        flagged=tally["wrong"] + tally["crash"],
        scored=tally[[status.value for status in SCORED]].sum(axis=1),
        judged=tally.sum(axis=1),
    )
    kinds = {(0, 0, 0, 0, 0): 0}
    figures["kind"] = [
        kinds.setdefault(tuple(numbers), len(kinds)) for numbers in figures.to_numpy().tolist()
    ]
    wide = figures["kind"].unstack(fill_value=0).reindex(columns=site.runners, fill_value=0)
    subjects: dict[str, list[Any]] = {}
    for (name, suite, version, type_name, is_beside, is_used, _), cells in zip(
        wide.index.tolist(), wide.to_numpy().tolist(), strict=True
    ):
        subjects.setdefault(name, []).append(
            [suite, *_opsets(name, version), type_name, cells, int(is_beside), int(is_used)]
        )
    return {
        "slugs": [listed.slug for listed in site.columns.values()],
        "roles": [listed.role for listed in site.columns.values()],
        "groups": [site.peers.group[name] for name in site.runners],
        "breadths": [site.peers.breadth[name] for name in site.runners],
        "tallies": list(kinds),
        "subjects": subjects,
    }


def _sliced(table: pd.DataFrame) -> pd.DataFrame:
    rows = table[~table["status"].isin(NO_VERDICT)]
    case, cases = pd.factorize(rows["case"])
    runner, runners = pd.factorize(rows["runner"])
    has = np.zeros((len(cases), len(runners)), bool)
    has[case, runner] = True
    judged_on = pd.factorize(np.array([line.tobytes() for line in has], object))[0]
    is_used = _used(rows[["operator", "version", "types", "traits"]], case)
    return rows.assign(
        is_beside=is_beside_its_subject(rows), is_used=is_used[case], judged_on=judged_on[case]
    )


def _used(rows: pd.DataFrame, case: np.ndarray) -> np.ndarray:
    """For each case. Where no case of a version and type has the attributes that models have, all of them stand in."""
    known = rows.assign(traits=rows["traits"].mask(rows["traits"] == "")).groupby(case).first().fillna("")
    is_typical = np.array(
        [_is_used(*use) for use in known[["operator", "version", "types"]].to_numpy()], bool
    )
    is_usual = is_typical.copy()
    is_usual[is_typical] = [
        _has_usual_attributes(*use) for use in known.loc[is_typical, ["operator", "traits"]].to_numpy()
    ]
    has_any = (
        known.assign(is_usual=is_usual).groupby(["operator", "version", "types"])["is_usual"].transform("any")
    )
    return np.where(has_any, is_usual, is_typical)


@cache
def _has_usual_attributes(name: str, traits: str) -> bool:
    """Only published results record traits. Those with `=` are of attributes and optional parts."""
    own = {trait for use in decode(traits) if use.operator == name for trait in use.traits}
    return {trait for trait in own if "=" in trait} <= census.counts()[name]["traits"].keys()


@cache
def _is_used(name: str, opset: int, types: str) -> bool:
    """Whether the census has the operator in the version that is in force, and in each of the types."""
    counted = census.counts().get(name)
    if counted is None:
        return False
    version = max((s.version for s in versions_named(name) if s.version <= opset), default=opset)
    return str(version) in counted["versions"] and set(types.split()) <= counted["types"].keys()


def uses(site: Overview) -> dict[str, int]:
    """How many architectures of the census have each subject, the most used first."""
    counted = {name: own["architectures"] for name, own in census.counts().items()}
    return {name: counted.get(name, 0) for name in sorted(site.subjects, key=lambda n: -counted.get(n, 0))}


def _opsets(name: str, version: int) -> tuple[int, int]:
    """The ai.onnx opsets at which a case says something. Another domain's operators go with any."""
    versions = versions_named(name)
    if versions and (versions[0].domain or versions[0].is_vendors):
        return 0, REVIEWED[""]
    first = max((schema.version for schema in versions if schema.version <= version), default=version)
    return first, min(
        (schema.version - 1 for schema in versions if schema.version > version), default=REVIEWED[""]
    )


def filters(site: Overview) -> dict[str, list[Any]]:
    return {
        "opset": list(range(REVIEWED[""], 0, -1)),
        "type": in_type_order(filter(None, site.counted["type"].unique())),
        "domain": [domain for domain in dict.fromkeys(site.subjects.values()) if domain],
        "suite": sorted(site.counted["suite"].unique()),
    }
