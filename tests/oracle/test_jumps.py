"""The carried error where a later node makes a jump of a small difference, against what honest backends give."""

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.oracle import evaluate
from onnx_conformance.oracle.expected import Expected


def answer_to(body, x, **constants):
    feeds = {"x": x, **constants}
    return evaluate(parser.parse_model(f'<opset_import: ["": 19]> g () => (y) {{ {body} }}'), feeds)


def accepts(answer, y):
    (expected,) = answer.outputs
    return not expected.rejects(np.full_like(expected.value, y)).any()


@pytest.mark.parametrize(("first", "is_open"), [("Tanh", True), ("Neg", False)])
def test_an_unsorted_top_k_is_not_held_to_one_rounding_of_its_input(first, is_open):
    x = np.array([0.1, 0.4, 0.2, 0.3], np.float32)
    answer = answer_to(f"t = {first}(x) y, at = TopK<sorted=0>(t, k)", x, k=np.array([2]))
    assert bool(answer.unspecified) == is_open


@pytest.mark.parametrize(("x", "is_open"), [(-1e-9, True), (1e-9, False), (-0.5, False)])
def test_a_result_that_may_cancel_to_zero_leaves_open_what_is_not_zero(x, is_open):
    assert bool(answer_to("t = Elu(x) y = NonZero(t)", np.array([x, 1], np.float32)).unspecified) == is_open


@pytest.mark.parametrize(("x", "may_be_nan"), [(-95, True), (-80, False)])
def test_a_subnormal_step_may_be_flushed_before_a_division(x, may_be_nan):
    assert accepts(answer_to("t = Exp(x) y = Div(t, t)", np.array([x], np.float32)), np.nan) == may_be_nan


@pytest.mark.parametrize(("x", "y", "is_right"), [(3.14, -1, True), (3.14, 0, True), (2.0, -1, False)])
def test_float16_steps_may_stay_in_float32(x, y, is_right):
    answer = answer_to("c = Cos(x) m = ReduceMin(c) y = Cast<to = 6>(m)", np.full(64, x, np.float16))
    assert accepts(answer, y) == is_right


@pytest.mark.parametrize(("error", "accepted"), [(1e3, []), (6.5e4, [-np.inf]), (7e4, [-np.inf, np.inf])])
def test_either_infinity_will_do_where_the_bound_reaches_it(error, accepted):
    truth, both = np.full(2, -700.0), np.array([-np.inf, np.inf], np.float16)
    expected = Expected(truth.astype(np.float16), "", truth, np.full(2, error))
    assert both[~expected.rejects(both)].tolist() == accepted
