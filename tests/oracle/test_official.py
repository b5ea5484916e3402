"""The oracle against the node tests in the installed onnx package, by their own tolerances."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.folders import within_tolerances
from onnx_conformance.judging.models import judge
from onnx_conformance.oracle import Answer, best_values, evaluate
from onnx_conformance.workers.worker import Reply

ONE_RANDOM_DRAW = ["bernoulli", "bernoulli_double", "bernoulli_seed"]
ONE_ROUNDING_ORDER = [
    f"attention_{name}_bf16"
    for name in ("3d_causal", "4d_causal", "4d_attn_mask_causal", "4d_padded_kv", "4d_causal_padded_kv")
]
EXCEPTIONS = {
    *(f"test_{name}{form}" for name in ONE_RANDOM_DRAW + ONE_ROUNDING_ORDER for form in ("", "_expanded")),
    "test_attention_4d_causal_fp16_expanded",
    *(
        f"test_logsoftmax_small_log_probability_float{bits}_axis_{axis}_expanded{form}"
        for bits in (16, 32, 64)
        for axis in (0, 1, -1)
        for form in ("", "_ver18")
    ),
    "test_dft_inverse",
    "test_dft_inverse_opset19",
}
"""The official tests that the oracle does not meet. docs/accuracy.md gives the reason for each."""

STILL_OPEN = {
    "a softmax of +inf, or of nothing but -inf",
    "whether a maximum, a minimum or a threshold lets NaN through",
    "whether coordinates follow the policy's scale or the ratio of the lengths",
    "a later step depends on a value that the text does not fix",
    "a float outside the range of an integer type",
    "an overlap within rounding of the threshold",
    "the accuracy of this lossy format",
    "whether a window's overhang counts as padding",
}
"""The open points that an official test meets and does not settle. docs/accuracy.md gives the reason for each."""


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value, object if value.dtype.kind == "U" else None)
    return value


def verdict(test):
    graph = test.model.graph
    for inputs, outputs in test.data_sets:
        feeds = {value.name: plain(given) for value, given in zip(graph.input, inputs, strict=False)}
        pairs = zip(outputs, graph.output, strict=True)
        answer = Answer([within_tolerances(plain(y), info.type, test.rtol, test.atol) for y, info in pairs])
        try:
            reply = Reply("outputs", outputs=[best_values(test.model, feeds)])
        except Exception as error:
            return repr(error)
        if (
            row := judge(Case(test.name, "", test.model, b"", [feeds], [answer], None, ""), reply)
        ).status != "pass":
            return row.message
    return None


@pytest.fixture(scope="module")
def tests():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def test_the_oracle_passes_all_but_the_listed_exceptions(tests):
    failures = {test.name: message for test in tests if (message := verdict(test))}
    assert len(tests) > 2000
    assert failures.keys() == EXCEPTIONS, "\n".join(
        f"{name}: {words[:150]}" for name, words in failures.items()
    )


@pytest.mark.slow
def test_what_an_official_test_settles_is_not_left_open(tests):
    met = set()
    for test in tests:
        for inputs, _ in test.data_sets:
            feeds = {value.name: plain(x) for value, x in zip(test.model.graph.input, inputs, strict=False)}
            met.update(evaluate(test.model, feeds, steady_shapes=True).unspecified)
    assert met == STILL_OPEN
