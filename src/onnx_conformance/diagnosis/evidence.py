"""A runner's results, arranged by what their cases use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from onnx_conformance.analysis import table
from onnx_conformance.cases.suites import Tag, full_subject, tags_of, versions_of
from onnx_conformance.results.headers import Header
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.uses import Use, decode
from onnx_conformance.workers.roles import RUN_MODELS

WRONG_ANSWERS = (Status.WRONG, Status.IMPRECISE)


class Result(NamedTuple):
    case: str
    status: str
    message: str
    uses: tuple[Use, ...]

    @property
    def id(self) -> CaseId:
        return CaseId.parse(self.case)

    @property
    def use(self) -> Use:
        """In a case of one node."""
        return self.uses[0]

    @property
    def is_wrong_answer(self) -> bool:
        return self.status in WRONG_ANSWERS


@dataclass
class Evidence:
    header: Header
    release: str
    profile: str
    passing: defaultdict[str, dict[Use, None]] = field(default_factory=lambda: defaultdict(dict))
    """By operator, its uses in cases that pass, alone or in a graph."""
    failing: defaultdict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    """By operator, the failing cases of one node."""
    graphs: defaultdict[tuple[str, str], list[Result]] = field(default_factory=lambda: defaultdict(list))
    """By subject and scenario, the cases outside the operator suites."""
    newest_opset: int = 0
    """Of the cases that pass."""


def gather(runs: Sequence[Path], runners: Collection[str], operators: Collection[str]) -> dict[str, Evidence]:
    """For the runners that are named, or else for all that run models."""

    @cache
    def concerns(case: str) -> bool:
        parts = CaseId.parse(case)
        tags = tags_of(parts.suite, parts.subject, parts.scenario)
        is_about_nodes = bool(tags & (Tag.ONE_NODE | Tag.IN_GRAPHS)) and Tag.RANDOM not in tags
        is_topic = not versions_of(parts.suite, parts.subject) or Tag.SPELLED_OUT in tags
        return is_about_nodes and (full_subject(parts) in operators or is_topic)

    def runs_models(header: Header) -> bool:
        return header.runner in runners if runners else header.role in RUN_MODELS

    sheets = [sheet for sheet in table.read_sheets(runs) if runs_models(sheet.headers[-1])]
    if not sheets:
        return {}
    results = table.merge(sheets, concerns)
    rows = results.table[results.table["status"].isin([status.value for status in SCORED])]
    if (rows["traits"] == "").all():  # Only a snapshot has them.
        from onnx_conformance.cases.traits import with_traits

        rows = rows.assign(traits=with_traits(rows["case"], rows["digest"], rows["traits"], {}))
    found = {
        column.name: Evidence(column.latest, column.release, column.profile) for column in results.columns
    }
    columns = ["runner", "suite", "operator", "version", "scenario", "case", "status", "message", "traits"]
    for runner, suite, subject, version, scenario, case, status, message, traits in zip(
        *(rows[name].tolist() for name in columns), strict=True
    ):
        evidence, uses = found[runner], decode(traits)
        if status == "pass":
            evidence.newest_opset = max(evidence.newest_opset, version)
            for use in _alone(traits):
                evidence.passing[use.operator][use] = None
        elif len(uses) == 1 and uses[0].operator == subject:
            evidence.failing[subject].append(Result(case, status, message, uses))
        if Tag.IN_GRAPHS in tags_of(suite, subject, scenario):
            evidence.graphs[subject, scenario].append(Result(case, status, message, uses))
    return found


@cache
def _alone(traits: str) -> list[Use]:
    return list(without_sources(decode(traits)))


def without_sources(uses: Sequence[Use]) -> Iterator[Use]:
    return (use._replace(sources=()) for use in uses)
