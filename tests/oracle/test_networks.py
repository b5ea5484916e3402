"""The bounds for whole networks, against honest kernels that round far more than the usual ones."""

import numpy as np
import pytest
from onnx import numpy_helper, parser

from onnx_conformance.oracle import evaluate
from onnx_conformance.oracle.networks import evaluate_network, looseness

WIDTH, DEPTH = 128, 6


def model_of(signature, body, **constants):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> g {signature} {{ {body} }}')
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()
    )
    return model


def layers(seed, dtype):
    rng = np.random.default_rng(seed)
    weights = {f"w{i}": rng.normal(0, (2 / WIDTH) ** 0.5, (WIDTH, WIDTH)).astype(dtype) for i in range(DEPTH)}
    return rng.standard_normal((8, WIDTH)).astype(dtype), weights


@pytest.mark.parametrize("seed", range(3))
def test_a_float16_network_passes_sums_in_float16_and_fails_a_layer_that_is_a_tenth_too_large(seed):
    x, weights = layers(seed, np.float16)
    body = " ".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Relu(p{i})" for i in range(DEPTH))
    model = model_of(f"(float16[8, {WIDTH}] x0) => (float16[8, {WIDTH}] x{DEPTH})", body, **weights)
    y = x
    for w in weights.values():
        y = np.maximum(np.cumsum(y[:, :, None] * w, axis=1, dtype=np.float16)[:, -1], 0)
    [expected] = evaluate_network(model, {"x0": x}).outputs
    assert not expected.rejects(y).any()
    assert expected.rejects(y * np.float16(1.1)).any()
    assert looseness(evaluate(model, {"x0": x}).outputs[0]) > 10 * looseness(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_quantized_network_passes_one_early_rounding_that_goes_the_other_way(seed):
    x, weights = layers(seed, np.float32)
    scale = np.float32(0.05)
    steps = "q{0} = QuantizeLinear(x{0}, s) d{0} = DequantizeLinear(q{0}, s) x{1} = MatMul(d{0}, w{0})"
    body = " ".join(steps.format(i, i + 1) for i in range(DEPTH))
    model = model_of(f"(float[8, {WIDTH}] x0) => (float[8, {WIDTH}] x{DEPTH})", body, s=scale, **weights)
    y = x.copy()
    y[:, 0] = np.abs(y[:, 0])
    [expected] = evaluate_network(model, {"x0": y.copy()}).outputs
    y[:, 0] += scale
    for w in weights.values():
        y = np.rint(y / scale).clip(0, 255) * scale @ w
    assert not np.array_equal(y, expected.value)
    assert not expected.rejects(y).any()
    assert expected.rejects(1.25 * y).any()


def test_a_size_that_is_computed_in_floats_is_exact():
    body = "half = Div(n, two) up = Ceil(half) size = Cast<to=7>(up) y = Expand(x, size)"
    model = model_of("(float[1] x, float[1] n) => (float[N] y)", body, two=np.float32(2))
    answer = evaluate_network(model, {"x": np.ones(1, np.float32), "n": np.full(1, 8, np.float32)})
    assert not answer.unspecified
    assert answer.outputs[0].value.shape == (4,)


@pytest.mark.parametrize(("is_kept", "accepted"), [(False, False), (True, True)])
def test_an_open_integer_matters_only_where_it_reaches_an_output(is_kept, accepted):
    body = "log = Log(x) whole = Cast<to=7>(log) y = Where(kept, whole, zero)"
    model = model_of("(float[1] x) => (int64[1] y)", body, kept=np.array([is_kept]), zero=np.int64(0))
    answer = evaluate_network(model, {"x": np.zeros(1, np.float32)})
    assert not answer.unspecified
    assert answer.outputs[0].rejects(np.array([7])).any() != accepted


def test_the_order_of_an_unsorted_top_k_matters_only_where_it_reaches_an_output():
    body = "top, at = TopK<sorted=0>(x, k) y = ReduceSum(top) z = Identity(top)"
    model = model_of("(float[4] x) => (float[1] y, float[2] z)", body, k=np.array([2]))
    total, top = evaluate_network(model, {"x": np.array([1, 4, 2, 3], np.float32)}).outputs
    assert total.rejects(np.array([6], np.float32)).any()
    assert not top.rejects(np.array([3, 4], np.float32)).any()
