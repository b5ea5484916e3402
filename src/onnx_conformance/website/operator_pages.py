"""A page for each operator, and for each other subject that has results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from onnx_conformance.analysis.categories import distinct_rows, each
from onnx_conformance.analysis.table import tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import BY_VALUES
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.types import type_order
from onnx_conformance.website.faults import ShownFault, by_architecture
from onnx_conformance.website.grids import Line, grid, split
from onnx_conformance.website.overview import Overview, Page, subject_page

_FAULTS_OF_AN_OPERATOR, _FAULTS_OF_A_TOPIC = 10, 300
"""For each runner. With every fault of every runner the site would be hundreds of megabytes."""


def operator_pages(site: Overview) -> Iterator[Page]:
    is_own = tagged(site.table, Tag.SCORE)
    by_type = split(site.tallies(is_own, ["operator", "version", "type"]))
    by_scenario = split(site.tallies(~is_own & ~site.table["may_refuse"], ["operator", "suite", "scenario"]))
    errors = _errors(
        site, site.table.loc[is_own, ["case", "runner", "status", "operator", "type", "verdict"]]
    )
    faults: dict[str, dict[str, list[ShownFault]]] = defaultdict(lambda: defaultdict(list))
    culprits: dict[str, dict[str, list[tuple[ShownFault, str]]]] = defaultdict(lambda: defaultdict(list))
    for fault in site.faults.gravest_first:
        faults[fault.operator][fault.runner].append(shown := site.shown_faults[fault.number])
        for architecture, forms in by_architecture(fault.stops).items():
            culprits[architecture][fault.runner] += [(shown, forms)] * (architecture != fault.operator)
    cells = site.operator_scores.to_dict("index")
    present = defaultdict(set)
    for name, runner in distinct_rows(site.table, ["operator", "runner"])[1].to_numpy():
        present[name].add(runner)
    for name, domain in site.subjects.items():
        versions = split(by_type.get(name, {}), lambda key: key[1])
        deprecated = {schema.version for schema in history().get(name, []) if schema.deprecated}
        grids = {
            version: grid(
                f"Version {version}",
                "Type",
                site.runners,
                [Line(key[2], found[key]) for key in sorted(found, key=lambda key: type_order(key[2]))],
                "Deprecated. A refusal conforms, so it is outside the score." * (version in deprecated),
            )
            for version, found in sorted(versions.items(), reverse=True)
        }
        lines = [Line(key[2], found, aside=key[1]) for key, found in by_scenario.get(name, {}).items()]
        given = {
            "name": name or "Test folders",
            "domain": domain,
            "versions": [schema.version for schema in history().get(name, [])],
            "tallies": site.by_subject.get((name,), {}),
            "present": present[name] | faults[name].keys(),
            "cells": {runner: cells.get((runner, name)) for runner in site.runners},
            "sentences": {runner: _sentences(own) for runner, own in faults[name].items()},
            "errors": errors.get(name, {}),
            "grids": grids,
            "scenarios": grid("In other suites" if domain else "Scenarios", "Scenario", site.runners, lines),
            "faults": faults[name],
            "culprits": culprits[name],
            "most": _FAULTS_OF_AN_OPERATOR if domain else _FAULTS_OF_A_TOPIC,
            "open_points": site.open_points.get(name, []),
        }
        yield subject_page(name), "operator.html", given


def _sentences(faults: Sequence[ShownFault]) -> list[str]:
    """That a runner cannot differentiate an operator, or refuses a graph for another's sake, is not said of it."""
    said = (s for s in faults if s.fault.is_scored and (not s.fault.is_beside or s.fault.status in BY_VALUES))
    return list(dict.fromkeys(shown.sentence for shown in said))


def _errors(site: Overview, rows: pd.DataFrame) -> dict[str, dict[str, dict[str, float]]]:
    """The largest error in ULPs, by operator, type and runner."""
    rows = rows[site.peers.shared(rows, ["operator", "type"])]
    ulps = pd.Series(
        each(rows, ["verdict"], lambda v: v.details.get("ulps", np.nan), float), rows.index
    ).dropna()
    rows = rows.loc[ulps.index]
    worst = ulps.groupby([rows["operator"], rows["type"], rows["runner"]], observed=True).max()
    found: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for (operator, type_name, runner), error in zip(worst.index.tolist(), worst, strict=True):
        found[operator][type_name][runner] = error
    return {
        operator: {name: types[name] for name in sorted(types, key=type_order)}
        for operator, types in found.items()
    }
