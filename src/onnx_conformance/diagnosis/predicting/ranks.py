"""Tensors whose rank only the run decides, which some runners must know when they load a model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onnx_conformance.diagnosis.answers import Finding, Reason
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.matches import Model
from onnx_conformance.spec.uses import Use

_MAKERS = ("If", "Squeeze")
"""The branches of one may differ in rank. Without axes, the other drops whatever dimensions turn out to be 1."""
_SCENARIOS = ("different_shapes", "unknown_rank")
"""They leave a shape open to the run. No fact of a node tells them from the cases that do not."""


def of_open_ranks(evidence: Evidence, model: Model) -> Iterator[Finding]:
    readers = [place for place, use in enumerate(model.uses) if _reads_an_open_rank(use)]
    for scenario in _SCENARIOS if readers else ():
        own = np.array([case.scenario == scenario for case in evidence.examples.ids]) & ~evidence.is_explained
        failing = np.flatnonzero(own & evidence.where(Outcome.NO_ANSWER))
        if len(failing) > np.count_nonzero(own & evidence.answered):
            words = "A tensor whose rank only the run decides may fail, since most cases like it fail"
            yield Reason("unknown", words, evidence.cited(failing)), readers


def _reads_an_open_rank(use: Use) -> bool:
    made = {name for name, _, maker in (t.partition(":from-") for t in use.traits) if maker in _MAKERS}
    return not made <= {trait.partition(":rank-")[0] for trait in use.traits}
