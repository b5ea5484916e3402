"""Will a model run? The answer for each runner, from results alone."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from textwrap import shorten

from onnx import ModelProto, external_data_helper

from onnx_conformance.diagnosis import evidence as gathering
from onnx_conformance.diagnosis.evidence import WRONG_ANSWERS, Evidence, without_sources
from onnx_conformance.diagnosis.loading import Structure
from onnx_conformance.diagnosis.matching import Operator, Patterns, Reason
from onnx_conformance.diagnosis.validity import label
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.nesting import tensors_in
from onnx_conformance.spec.schemas import REVIEWED, history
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
        elif not use.types and next(s for s in history()[use.operator] if s.version == use.version).types:
            reasons = [Reason("unknown", f"The types of {use.operator} could not be inferred")]
        else:
            reasons = list(operator(use.operator).reasons(use))
        for reason in reasons:
            merged.setdefault(reason.words, reason).nodes.extend(names)
    return list(merged.values())


def _needs(model: ModelProto) -> Iterator[tuple[str, tuple[str, str], str]]:
    """What the model needs besides its nodes: its name, the scenario that tests it, and a part of the cases' ids."""
    if model.functions:
        yield "A local function", ("Functions", "local"), "/form:plain"
    if any(map(external_data_helper.uses_external_data, tensors_in(model))):
        yield "External data", ("Initializers", "external"), "/float32/"
    if model.graph.sparse_initializer:
        yield "A sparse initializer", ("Initializers", "sparse"), "/float32/"


def _of_the_model(
    model: ModelProto, needs: Sequence[tuple[str, tuple[str, str], str]], evidence: Evidence
) -> Iterator[Reason]:
    opsets = {"" if o.domain == "ai.onnx" else o.domain: o.version for o in model.opset_import}
    for domain in (domain for domain, newest in REVIEWED.items() if opsets.get(domain, 0) > newest):
        yield Reason("unknown", f"Opset {opsets[domain]} of {domain or 'ai.onnx'} is newer than the suite")
    stamps = {
        "opset": (opsets.get("", 0), "/v{}/", opsets.get("", 0) <= evidence.newest_opset),
        "ir_version": (model.ir_version, "/number:{}/", model.ir_version < 8),
    }
    for scenario, (number, form, is_shown) in stamps.items():
        results, words = evidence.graphs["Stamps", scenario], scenario.replace("ir_", "IR ")
        good = [
            n
            for n in range(100)
            if any(form.format(n) in f"{r.case}/" and r.status == Status.PASS for r in results)
        ]
        own = [result for result in results if form.format(number) in f"{result.case}/"]
        if own and good and number not in good:
            way_out = f"works at {words} {min(good, key=lambda n: abs(n - number))}"
            yield Reason("no", f"The model's {words}, {number}, is refused", own, way_out)
        elif number not in good and not is_shown:
            yield Reason("unknown", f"The model's {words}, {number}, was not tested")
    for words, scenario_key, part in needs:
        own = [result for result in evidence.graphs[scenario_key] if part in result.case]
        if not own:
            yield Reason("unknown", f"{words} was not tested")
        elif all(result.status != Status.PASS for result in own):
            yield Reason("risky" if own[0].status in WRONG_ANSWERS else "no", f"{words} fails", own[:1])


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
