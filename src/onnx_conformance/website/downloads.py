"""What the site offers to programs: the matrix's own data, and the results as JSON and CSV."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import pandas as pd

from onnx_conformance.analysis import reports
from onnx_conformance.analysis.table import counts
from onnx_conformance.analysis.tallies import is_beside_its_subject
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.spec.schemas import REVIEWED, versions_named
from onnx_conformance.spec.types import in_type_order
from onnx_conformance.website.overview import Overview

_STATUSES = [status.value for status in Status]


def write_downloads(site: Overview, folder: Path) -> None:
    runners = reports.runner_records([listed.summary for listed in site.columns.values()])
    operators: dict[str, dict[str, dict[str, int]]] = {
        name: {runner: {s: tally.of(s) for s in _STATUSES if tally.of(s)} for runner, tally in cells.items()}
        for (name,), cells in site.by_subject.items()
    }
    document = {"format": reports.JSON_FORMAT, "runners": runners, "operators": operators}
    (folder / "summary.json").write_text(json.dumps(document) + "\n")
    tally = pd.DataFrame(
        [
            (name, runner, *tally.numbers)
            for (name,), cells in site.by_subject.items()
            for runner, tally in cells.items()
        ],
        columns=["operator", "runner", *_STATUSES],
    )
    reports.as_text_cells(tally).to_csv(folder / "operators.csv", index=False, errors="replace")
    statuses = site.table.pivot(index="case", columns="runner", values="status")
    statuses.columns = reports.as_text_cells(statuses.columns.to_frame())["runner"].tolist()
    statuses.to_csv(
        folder / "results.csv.gz", errors="replace", compression={"method": "gzip", "compresslevel": 4}
    )


def matrix(site: Overview) -> dict[str, Any]:
    """For each subject its slices: a suite, a range of opsets, a type, each runner's tally as an index, and whether
    the slice counts only when its suite is asked for."""
    rows = site.counted.assign(is_beside=is_beside_its_subject(site.counted))
    tally = counts(rows, ["operator", "suite", "version", "type", "is_beside", "runner"])
    figures = tally[["pass", "imprecise"]].assign(
        flagged=tally["wrong"] + tally["crash"],
        scored=tally[[status.value for status in SCORED]].sum(axis=1),
        reached=tally.sum(axis=1) - tally["not_run"],
    )
    kinds = {(0, 0, 0, 0, 0): 0}
    figures["kind"] = [
        kinds.setdefault(tuple(numbers), len(kinds)) for numbers in figures.to_numpy().tolist()
    ]
    wide = figures["kind"].unstack(fill_value=0).reindex(columns=site.runners, fill_value=0)
    subjects: dict[str, list[Any]] = {}
    for (name, suite, version, type_name, is_beside), cells in zip(
        wide.index.tolist(), wide.to_numpy().tolist(), strict=True
    ):
        subjects.setdefault(name, []).append(
            [suite, *_opsets(name, version), type_name, cells, int(is_beside)]
        )
    return {
        "slugs": [listed.slug for listed in site.columns.values()],
        "tallies": list(kinds),
        "subjects": subjects,
    }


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
