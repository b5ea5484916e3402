import numpy as np
import pytest

from onnx_conformance.cases.catalogue import find
from onnx_conformance.judging.models import judge
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.workers.worker import Reply


@pytest.mark.parametrize(
    "case_id",
    [
        "operators/Cast/v25/float32/saturation/to:float8e5m2/saturate:1",
        "operators/QuantizeLinear/v25/float8e5m2/float_saturation/saturate:1/infinite:no",
    ],
)
def test_infinity_in_place_of_a_saturated_value_is_wrong_though_it_is_one_step_off(case_id):
    case = find(case_id).build()
    (saturated,) = value_of(case.answers[0].outputs)
    overflowed = np.where(saturated == 57344, np.inf, saturated.astype(np.float32)).astype(saturated.dtype)
    row = judge(case, Reply("outputs", outputs=[[overflowed]]))
    assert (row.status, "got inf" in row.message) == ("wrong", True)
