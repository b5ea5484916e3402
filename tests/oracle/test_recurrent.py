import numpy as np
import onnx

from onnx_conformance.oracle import evaluate

ONE = np.ones((1, 1, 1))


def accumulate(attributes, x, *, opset=22, r=ONE, **more):
    """An RNN of unit weights, which with Relu adds up its inputs."""
    feeds = {"x": np.array(x, float), "w": np.ones((1, r.shape[1], 1)), "r": r} | more
    node = f"y, h = RNN <{attributes}> (x, w, r, , {', '.join(more)})".replace(", , )", ")")
    model = onnx.parser.parse_model(
        f'<opset_import: ["": {opset}]> g () => (double y, double h) {{ {node} }}'
    )
    return evaluate(model, feeds)


def test_a_batch_first_reverse_sequence_starts_at_its_own_end():
    attributes = 'activations = ["Relu"], direction = "reverse", layout = 1'
    y, h = accumulate(
        attributes, [[[1], [2], [4]], [[10], [20], [40]]], lens=np.array([3, 2], np.int32)
    ).outputs
    assert y.value.reshape(2, 3).tolist() == [[7, 6, 4], [30, 20, 0]]
    assert np.isinf(y.error).reshape(2, 3).tolist() == [[False] * 3, [False, False, True]]
    assert h.value.tolist() == [[[7]], [[30]]]


def test_thresholded_relu_takes_its_default_from_the_operator():
    y, _ = accumulate('activations = ["ThresholdedRelu"]', [[[0.5], [1.5]]]).outputs
    assert y.value.ravel().tolist() == [0, 1.5]


def test_an_asymmetric_recurrence_is_open_only_before_opset_7():
    r = np.array([[[0.0, 1], [0, 0]]])
    assert accumulate("hidden_size = 2", [[[1]]], opset=1, r=r).unspecified
    assert not accumulate("hidden_size = 2", [[[1]]], opset=7, r=r).unspecified
