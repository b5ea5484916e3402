"""What must hold for every generated case. `--slow` widens it from the core profile to the full one."""

from dataclasses import replace

import numpy as np
import pytest

from onnx_conformance.cases.case import ProgramCase
from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.export import tensors
from onnx_conformance.judging.models import judge
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.workers.worker import Reply

FAMILIES = pytest.mark.parametrize("family", families(), ids=lambda op: f"{op.suite}-{op.operator}")


def zeroed(value):
    if isinstance(value, list):
        return [zeroed(item) for item in value]
    if isinstance(value, dict):
        return {key: type(item)() for key, item in value.items()}
    return None if value is None else np.full(value.shape, "" if value.dtype == object else 0, value.dtype)


def is_zero(expected):
    return bool(np.all(expected.value == zeroed(expected.value)))


@FAMILIES
def test_ids_are_unique(family):
    ids = [ref.id for ref in family.refs("full")]
    assert ids
    assert len(ids) == len(set(ids))


@FAMILIES
def test_cases_build_and_pass_their_own_answer_but_not_zeros(family, profile):
    faults = []
    for ref in family.refs(profile):
        try:
            case = ref.build()
        except Exception as error:
            faults.append(f"{ref.id} does not build: {error!r}"[:400])
            continue
        if isinstance(case, ProgramCase) or case.unspecified or case.must_refuse:
            continue
        best = [value_of(answer.outputs) for answer in case.answers]
        if (row := judge(case, Reply("outputs", outputs=best))).status != "pass":
            faults.append(f"{ref.id} rejects its own answer: {row.message}")
        is_all_zero = all(is_zero(tensor) for answer in case.answers for tensor in tensors(answer.outputs))
        strict = replace(case, lenient=None)  # Whether zeros are wrong or imprecise is beside the point.
        if not is_all_zero and judge(strict, Reply("outputs", outputs=zeroed(best))).status == "pass":
            faults.append(f"{ref.id} accepts zeros")
    assert not faults, f"{len(faults)} faults:\n" + "\n".join(faults[:12])
