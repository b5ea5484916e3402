import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from onnx_conformance.oracle import best_values, evaluate


def model_of(node, opset, inputs):
    declared = ", ".join(f"double {name}" for name in inputs)
    outputs = ", ".join(f"double {name}" for name in node.partition("=")[0].split(","))
    return onnx.parser.parse_model(
        f'<opset_import: ["": {opset}]> g ({declared}) => ({outputs}) {{ {node} }}'
    )


def run(node, opset, **inputs):
    return best_values(
        model_of(node, opset, inputs), {name: np.array(x, float) for name, x in inputs.items()}
    )


def test_training_blends_the_population_variance_into_the_running_one():
    node = "y, m, v = BatchNormalization <training_mode = 1, momentum = 0.75, epsilon = 0.0> (x, s, b, mean, var)"
    y, mean, var = run(node, 15, x=[[1], [5]], s=[3], b=[10], mean=[7], var=[8])
    assert (y.tolist(), mean.tolist(), var.tolist()) == ([[7], [13]], [6], [7])


def test_group_parameters_are_for_groups_in_opset_18_and_for_channels_in_21():
    node, x = "y = GroupNormalization <num_groups = 2, epsilon = 0.0> (x, s, b)", [[0, 2, 10, 30]]
    assert run(node, 18, x=x, s=[2, 3], b=[0, 1])[0].tolist() == [[-2, 2, -2, 4]]
    assert run(node, 21, x=x, s=[1, 2, 3, 4], b=[0, 0, 0, 0])[0].tolist() == [[-1, 2, -3, 4]]


def test_an_even_lrn_window_reaches_forward():
    [y] = run("y = LRN <size = 2, alpha = 2.0, beta = 1.0, bias = 0.0> (x)", 13, x=[[[1], [2], [3]]])
    assert_allclose(y.ravel(), [1 / 5, 2 / 13, 3 / 9])


@pytest.mark.parametrize(("stash_type", "is_rejected"), [(1, False), (11, True)])
def test_float64_may_be_normalised_in_float32_only_if_that_is_the_stash_type(stash_type, is_rejected):
    feeds = {"x": np.array([0.1, 0.7, -1.3]), "s": np.ones(3)}
    [y] = evaluate(
        model_of(f"y = RMSNormalization <stash_type = {stash_type}> (x, s)", 23, feeds), feeds
    ).outputs
    x = feeds["x"].astype(np.float32)
    narrow = x / np.sqrt((x * x).mean() + np.float32(1e-5))
    assert y.rejects(narrow.astype(np.float64)).any() == is_rejected


def test_the_weighted_mean_loss_of_the_specification():
    feeds = {
        "x": np.array([[[1.0, 2], [2, 2], [3, 2]], [[0, 1], [2, 2], [1, 2]]]),
        "t": np.array([[2, 1], [0, 2]]),
        "w": np.array([0.2, 0.3, 0.1]),
    }
    [loss] = best_values(model_of("y = NegativeLogLikelihoodLoss (x, t, w)", 22, feeds), feeds)
    assert loss == pytest.approx(-1.57, abs=0.005)
