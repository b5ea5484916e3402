"""Will a model run? The answer for each runner, from results alone."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from onnx import ModelProto, external_data_helper

from onnx_conformance.diagnosis import evidence as gathering
from onnx_conformance.diagnosis.evidence import Evidence, Result, without_sources
from onnx_conformance.diagnosis.loading import Structure
from onnx_conformance.diagnosis.matching import Operator, Reason
from onnx_conformance.diagnosis.patterns import Patterns
from onnx_conformance.diagnosis.validity import label
from onnx_conformance.oracle.graphs import opsets_of
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.nesting import tensors_in
from onnx_conformance.spec.schemas import REVIEWED, versions_named
from onnx_conformance.spec.uses import Use, uses_in

JSON_FORMAT = 1
VERDICTS = ("no", "unknown", "risky", "yes")
"""The first that any reason has is the answer."""
_SHOWN_REASONS, _SHOWN_NODES = 5, 3


@dataclass(frozen=True)
class Answer:
    reasons: Sequence[Reason]
    release: str = ""
    date: str = ""
    profile: str = ""

    @property
    def verdict(self) -> str:
        return min((reason.verdict for reason in self.reasons), key=VERDICTS.index, default="yes")

    def gravest_first(self) -> list[Reason]:
        return sorted(self.reasons, key=lambda reason: VERDICTS.index(reason.verdict))


def check(structure: Structure, runs: Sequence[Path], runners: Sequence[str]) -> dict[str, Answer]:
    model = structure.model
    invalid = [
        Reason("unknown", f"Invalid nodes are not tested, and {fault.words}", nodes=[label(fault.node)])
        for fault in structure.faults
    ]
    found = uses_in(model)
    uses, labels = [use for _, use in found], [label(node) for node, _ in found]
    distinct: dict[Use, list[str]] = defaultdict(list)
    for use, name in zip(without_sources(uses), labels, strict=True):
        distinct[use].append(name)
    patterns, needs = Patterns(uses), list(_needs(model))
    answers = dict.fromkeys(runners, Answer([Reason("unknown", "The results have nothing from this runner")]))
    for name, evidence in gathering.gather(runs, runners, {use.operator for use in uses}).items():
        reasons = [*invalid, *_of_the_model(model, needs, evidence), *_of_the_nodes(distinct, evidence)]
        if all(reason.verdict != "no" for reason in reasons):
            reasons += [
                replace(r, nodes=[labels[p] for p in places]) for r, places in patterns.reasons(evidence)
            ]
        answers.pop(evidence.header.runner, None)
        answers[name] = Answer(reasons, evidence.release, evidence.header.started[:10], evidence.profile)
    return answers


def _of_the_nodes(distinct: Mapping[Use, list[str]], evidence: Evidence) -> list[Reason]:
    operator = cache(partial(Operator, evidence))
    merged: dict[str, Reason] = {}
    for use, names in distinct.items():
        if not use.version:
            reasons = [Reason("unknown", f"{use.operator} is not an operator that this opset specifies")]
        elif (
            not use.types and next(s for s in versions_named(use.operator) if s.version == use.version).types
        ):
            reasons = [Reason("unknown", f"The types of {use.operator} could not be inferred")]
        else:
            reasons = list(operator(use.operator).reasons(use))
        for reason in reasons:
            merged.setdefault(reason.words, reason).nodes.extend(names)
    return list(merged.values())


class _Need(NamedTuple):
    """Something that a model needs besides its nodes, and the cases that test it."""

    words: str
    subject: str
    scenario: str
    is_plain: Callable[[CaseId], bool] = lambda case: case.type == "float32"


def _needs(model: ModelProto) -> Iterator[_Need]:
    if model.functions:
        yield _Need("A local function", "Functions", "local", lambda case: case.values["form"] == "plain")
    if any(map(external_data_helper.uses_external_data, tensors_in(model))):
        yield _Need("External data", "Initializers", "external")
    if model.graph.sparse_initializer:
        yield _Need("A sparse initializer", "Initializers", "sparse")


def _of_the_model(model: ModelProto, needs: Sequence[_Need], evidence: Evidence) -> Iterator[Reason]:
    opsets = opsets_of(model)
    for domain, newest in REVIEWED.items():
        if opsets.get(domain, 0) > newest:
            yield Reason(
                "unknown", f"Opset {opsets[domain]} of {domain or 'ai.onnx'} is newer than the suite"
            )

    opset, ir_version = opsets.get("", 0), model.ir_version
    by_opset = [(result.id.version, result) for result in evidence.graphs["Stamps", "opset"]]
    by_ir_version = [
        (int(result.id.values["number"]), result) for result in evidence.graphs["Stamps", "ir_version"]
    ]
    yield from _of_a_stamp("opset", opset, by_opset, other_cases_have_it=opset <= evidence.newest_opset)
    yield from _of_a_stamp("IR version", ir_version, by_ir_version, other_cases_have_it=ir_version < 8)

    for need in needs:
        own = [result for result in evidence.graphs[need.subject, need.scenario] if need.is_plain(result.id)]
        if not own:
            yield Reason("unknown", f"{need.words} was not tested")
        elif all(result.status != Status.PASS for result in own):
            yield Reason("risky" if own[0].is_wrong_answer else "no", f"{need.words} fails", own[:1])


def _of_a_stamp(
    words: str, number: int, results: Sequence[tuple[int, Result]], *, other_cases_have_it: bool
) -> Iterator[Reason]:
    """`results` are those of one plain model, each with the number that it was stamped with."""
    passing = sorted(stamp for stamp, result in results if result.status == Status.PASS)
    if number in passing:
        return
    own = [result for stamp, result in results if stamp == number]
    if own and passing:
        nearest = min(passing, key=lambda stamp: abs(stamp - number))
        yield Reason("no", f"The model's {words}, {number}, is refused", own, f"works at {words} {nearest}")
    elif not other_cases_have_it:
        yield Reason("unknown", f"The model's {words}, {number}, was not tested")


def as_json(answers: Mapping[str, Answer], notes: Sequence[str]) -> str:
    runners = {
        name: {
            "verdict": answer.verdict,
            "release": answer.release,
            "date": answer.date,
            "profile": answer.profile,
            "reasons": [
                {
                    "verdict": reason.verdict,
                    "reason": reason.words,
                    "nodes": reason.nodes,
                    "evidence": [
                        {"case": r.case, "status": r.status, "message": r.message} for r in reason.evidence
                    ],
                    "way_out": reason.way_out,
                }
                for reason in answer.gravest_first()
            ],
        }
        for name, answer in answers.items()
    }
    return json.dumps({"format": JSON_FORMAT, "notes": notes, "runners": runners}, indent=1)


def text(answers: Mapping[str, Answer]) -> str:
    lines = []
    for name, answer in sorted(answers.items(), key=lambda item: -VERDICTS.index(item[1].verdict)):
        source = f"  ({answer.profile}, {answer.date})" * bool(answer.date)
        lines.append(f"{answer.verdict:<8}{name} {answer.release}{source}")
        reasons = answer.gravest_first()
        # Beside other runners, a list of what was never tested would bury the answers that say something.
        most = 1 if answer.verdict == "unknown" else _SHOWN_REASONS
        shown = reasons if len(answers) == 1 else reasons[:most]
        for reason in shown:
            lines.append(
                f"  {reason.verdict}: {reason.words}{f'; it {reason.way_out}' * bool(reason.way_out)}."
            )
            if reason.nodes:
                more = len(reason.nodes) - _SHOWN_NODES
                lines.append(
                    f"    at {', '.join(map(repr, reason.nodes[:_SHOWN_NODES]))}{f' and {more:,} more' * (more > 0)}"
                )
            lines += [
                f"    {r.status}  {r.case}  {shorten(r.message, 100)}".rstrip() for r in reason.evidence[:1]
            ]
        if len(reasons) > len(shown):
            lines.append(f"  And {len(reasons) - len(shown)} more: --runner {name} shows every reason.")
    return "\n".join(lines)
