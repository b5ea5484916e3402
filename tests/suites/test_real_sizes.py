"""At the sizes of real models, a bound still tells a lost term or a misplaced tile from honest rounding."""

import numpy as np
import pytest
from onnx import numpy_helper

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.judging.comparison import compare
from onnx_conformance.oracle import best_values
from onnx_conformance.oracle.evaluator import value_of

pytestmark = pytest.mark.slow

REFS = Selection.of(
    [
        f"operators/{name}/real_sizes"
        for name in ("MatMul/v13", "Gemm/v13", "Conv/v11", "Softmax/v13", "Attention/v23")
    ],
    "full",
).refs()


def inputs_of(case):
    return {
        tensor.name: numpy_helper.to_array(tensor) for tensor in case.model.graph.initializer
    } | case.feeds[0]


def without_the_last_term(case):
    """The answer of a kernel whose loop over the sum stops one short."""
    inputs, operator = inputs_of(case), case.model.graph.node[0].op_type
    if operator == "Softmax":
        powers = np.exp(inputs["input"])
        return powers / powers[..., :-1].sum(-1, keepdims=True)
    if operator == "Attention":
        return best_values(case.model, inputs | {name: inputs[name][:, :, :-1] for name in "KV"})[0]
    name = "W" if operator == "Conv" else "A"
    cut = inputs[name].copy()
    cut[(slice(None), *[-1] * (cut.ndim - 1)) if operator == "Conv" else (..., -1)] = 0
    # The last term of a single row may be a zero.
    if np.array_equal(cut, inputs[name]):
        cut[..., -8:] = 0
    return best_values(case.model, inputs | {name: cut})[0]


def with_a_misplaced_tile(y):
    """The last four by four elements are those beside them."""
    rows = y.reshape(-1, y.shape[-1]).copy()
    rows[-4:, -4:] = rows[-4:, -5:-1].copy()
    return rows.reshape(y.shape)


@pytest.mark.parametrize("ref", REFS, ids=lambda ref: ref.id)
def test_a_dropped_tail_and_one_wrong_tile_are_wrong(ref):
    case = ref.build()
    [right] = value_of(case.answers[0].plain)
    assert compare(case, 0, [without_the_last_term(case)])[0] == "wrong"
    assert compare(case, 0, [with_a_misplaced_tile(right)])[0] == "wrong"


@pytest.mark.parametrize("layer", ["llama-token", "llama-prompt"])
def test_a_kernel_that_adds_each_term_in_float16_passes(layer):
    [ref] = [ref for ref in REFS if ref.id == f"operators/MatMul/v13/float16/real_sizes/layer:{layer}"]
    case = ref.build()
    a, b = inputs_of(case)["A"], inputs_of(case)["B"]
    y = np.zeros((*a.shape[:-1], b.shape[1]), np.float16)
    for k in range(len(b)):
        y += a[..., k, None] * b[k]
    assert compare(case, 0, [y])[0] == "pass"


@pytest.mark.parametrize("ref", [ref for ref in REFS if "/Softmax/" in ref.id], ids=lambda ref: ref.id)
def test_a_softmax_that_adds_from_left_to_right_passes(ref):
    case = ref.build()
    [x] = case.feeds[0].values()
    powers = np.exp(x - x.max(-1, keepdims=True))
    assert compare(case, 0, [powers / np.cumsum(powers, -1)[..., -1:]])[0] == "pass"
