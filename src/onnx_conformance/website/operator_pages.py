"""A page for each operator, and for each other subject that has results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from onnx_conformance.analysis import notes, scores
from onnx_conformance.analysis.table import tagged
from onnx_conformance.analysis.tallies import tallies
from onnx_conformance.cases.suites import Tag, tags_of
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.types import type_order
from onnx_conformance.website.grids import Line, grid, split
from onnx_conformance.website.overview import Overview, Page, subject_page

_FINDINGS_OF_AN_OPERATOR, _FINDINGS_OF_A_TOPIC = 10, 300
"""For each runner. With every group of every runner the site would be hundreds of megabytes."""


def operator_pages(site: Overview) -> Iterator[Page]:
    own = site.table[tagged(site.table, Tag.SCORE)]
    by_type = split(tallies(own, ["operator", "version", "type"], site.peers))
    by_scenario, errors = split(site.by_scenario), _errors(own[site.peers.shared(own, ["operator", "type"])])
    scored = dict(list(scores.scored(own)[["operator", "case", "runner", "status"]].groupby("operator")))
    cells = site.operator_scores.to_dict("index")
    present = site.table.groupby("operator")["runner"].unique()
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
        findings = defaultdict(list)
        for finding in site.findings.get(name, []):
            findings[finding.runner].append(finding)
        given = {
            "name": name or "Test folders",
            "domain": domain,
            "versions": [schema.version for schema in history().get(name, [])],
            "tallies": site.by_subject.get((name,), {}),
            "present": list(present.get(name, [])),
            "cells": {runner: cells.get((runner, name)) for runner in site.runners},
            "notes": notes.notes(scored[name]) if name in scored else {},
            "wrong_in_graphs": {
                runner: [
                    line.label
                    for line in lines
                    if Tag.IN_GRAPHS in tags_of(line.aside)
                    and runner in line.cells
                    and (line.cells[runner].verdict == "flagged" or line.cells[runner].flagged_others)
                ]
                for runner in site.runners
            },
            "errors": errors.get(name, {}),
            "grids": grids,
            "scenarios": grid("In other suites" if domain else "Scenarios", "Scenario", site.runners, lines),
            "groups": findings,
            "most": _FINDINGS_OF_AN_OPERATOR if domain else _FINDINGS_OF_A_TOPIC,
            "open_points": site.open_points.get(name, []),
        }
        yield subject_page(name), "operator.html", given


def _errors(rows: pd.DataFrame) -> dict[str, dict[str, dict[str, float]]]:
    """The largest error in ULPs, by operator, type and runner."""
    ulps = pd.Series([verdict.details.get("ulps") for verdict in rows["verdict"]], rows.index, float).dropna()
    rows = rows.loc[ulps.index]
    worst = ulps.groupby([rows["operator"], rows["type"], rows["runner"]]).max()
    found: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for (operator, type_name, runner), error in zip(worst.index.tolist(), worst, strict=True):
        found[operator][type_name][runner] = error
    return {
        operator: {name: types[name] for name in sorted(types, key=type_order)}
        for operator, types in found.items()
    }
