"""A backend answers only for models that are valid, and that are written as real ones are."""

import numpy as np
import pytest

from onnx_conformance.cases.catalogue import families, find
from onnx_conformance.judging.models import judge
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.spec.schemas import history
from onnx_conformance.workers.worker import Reply

OTHER_DOMAINS = {name for name, versions in history().items() if versions[0].domain}


@pytest.mark.parametrize("operator", sorted(OTHER_DOMAINS))
def test_a_model_of_another_domain_imports_the_default_one_first(operator):
    refs = [ref for family in families() if family.operator == operator for ref in family.refs("smoke")]
    assert refs
    for ref in refs:
        assert ref.build().model.opset_import[0].domain == "", ref.id


def test_a_model_without_ranks_may_pass_but_cannot_be_failed():
    case = find("graphs/Relu/v13/float32/unknown_rank").build()
    [right] = value_of(case.answers[0].outputs)
    replies = [
        Reply("outputs", outputs=[[right]]),
        Reply("error", message="no shape"),
        Reply("outputs", outputs=[[right[np.newaxis]]]),
        Reply("outputs", outputs=[[right + 1]]),
    ]
    rows = [judge(case, reply) for reply in replies]
    assert [row.status for row in rows] == ["pass", "unsupported", "unspecified", "unspecified"]
    assert case.may_refuse
