"""What a model needs besides its nodes: its opset, its IR version, functions, ways of storing weights, and its size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, external_data_helper

from onnx_conformance.diagnosis.answers import Reason
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.oracle.graphs import opsets_of
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.nesting import tensors_in
from onnx_conformance.spec.schemas import REVIEWED

_ENOUGH_ARCHITECTURES = 10
_REAL_NODES, _REAL_ELEMENTS = 32, 1 << 14
"""A model with more, in its graph or in one weight, is larger than nearly any generated case."""


class _Need(NamedTuple):
    words: str
    subject: str
    scenario: str
    is_plain: Callable[[CaseId], bool] = lambda case: case.type == "float32"


class Needs:
    def __init__(self, model: ModelProto) -> None:
        self.opsets, self.ir_version = opsets_of(model), model.ir_version
        sizes = [prod(tensor.dims) for tensor in tensors_in(model)]
        self.is_real_size = len(model.graph.node) > _REAL_NODES or max(sizes, default=0) > _REAL_ELEMENTS
        self.features = []
        if model.functions:
            self.features.append(
                _Need("A local function", "Functions", "local", lambda c: c.values["form"] == "plain")
            )
        if any(map(external_data_helper.uses_external_data, tensors_in(model))):
            self.features.append(_Need("External data", "Initializers", "external"))
        if model.graph.sparse_initializer:
            self.features.append(_Need("A sparse initializer", "Initializers", "sparse"))

    def reasons(self, evidence: Evidence) -> Iterator[Reason]:
        for domain, newest in REVIEWED.items():
            if self.opsets.get(domain, 0) > newest:
                yield Reason(
                    "unknown", f"Opset {self.opsets[domain]} of {domain or 'ai.onnx'} is newer than the suite"
                )

        ids, opset = evidence.examples.ids, self.opsets.get("", 0)
        by_opset = {ids[case].version: case for case in _tried(evidence, "Stamps", "opset")}
        by_ir_version = {
            int(ids[case].values["number"]): case for case in _tried(evidence, "Stamps", "ir_version")
        }
        is_reached = opset <= evidence.examples.versions[evidence.answered].max(initial=0)
        yield from _of_a_stamp(evidence, "opset", opset, by_opset, others_have_it=bool(is_reached))
        yield from _of_a_stamp(
            evidence, "IR version", self.ir_version, by_ir_version, others_have_it=self.ir_version < 8
        )

        for need in self.features:
            own = [case for case in _tried(evidence, need.subject, need.scenario) if need.is_plain(ids[case])]
            if not own:
                yield Reason("unknown", f"{need.words} was not tested")
            elif Outcome.RIGHT not in evidence.outcomes[own]:
                verdict = "risky" if evidence.answered[own].any() else "no"
                yield Reason(verdict, f"{need.words} fails", evidence.cited(own))

    def doubts(self, evidence: Evidence) -> Iterator[Reason]:
        """Real models also fail for their names, their weights and their size, which no generated case shows."""
        count = evidence.examples.breadth(np.flatnonzero(evidence.is_real & evidence.where(Outcome.RIGHT)))
        if self.is_real_size and count < _ENOUGH_ARCHITECTURES:
            yield Reason(
                "unknown", f"Too few real models are known to work on it ({count} architectures of the zoo)"
            )


def _tried(evidence: Evidence, subject: str, scenario: str) -> Sequence[int]:
    own = evidence.examples.of_scenario(subject, scenario) & (evidence.outcomes != Outcome.NONE)
    return np.flatnonzero(own).tolist()


def _of_a_stamp(
    evidence: Evidence, words: str, number: int, cases: dict[int, int], *, others_have_it: bool
) -> Iterator[Reason]:
    """`cases` are of one plain model, by the number that it was stamped with."""
    passing = [stamp for stamp, case in cases.items() if evidence.outcomes[case] == Outcome.RIGHT]
    if number in passing:
        return
    if number in cases and passing:
        nearest = min(sorted(passing), key=lambda stamp: abs(stamp - number))
        cited = evidence.cited([cases[number]])
        yield Reason("no", f"The model's {words}, {number}, is refused", cited, f"works at {words} {nearest}")
    elif not others_have_it:
        yield Reason("unknown", f"The model's {words}, {number}, was not tested")
