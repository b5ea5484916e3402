"""A respelling changes how a model is written, and nothing that it computes."""

import numpy as np
import onnx
import pytest

from onnx_conformance.cases import edits
from onnx_conformance.cases.programs import build_case
from onnx_conformance.cases.respellings import RESPELLINGS
from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.cases.writing import program_of

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
g (float[2, 3, 4] x, float[4] shift) => (float[2, 12] y, bool[2, 3, 1] z)
<float[4] scale = {1, -2, 3, 0.5}, int64[2] shape = {2, 12}, float half = {0.5}> {
    scaled = Mul(x, scale)
    moved = Sub(scaled, shift)
    mean = ReduceMean<axes = [2], keepdims = 1>(moved)
    z = Less(mean, half)
    turned = Softmax<axis = 1>(moved)
    limited = Clip(turned, half)
    leaky = LeakyRelu(limited)
    y = Reshape(leaky, shape)
}
"""


@pytest.fixture(scope="module")
def sketch():
    rng = np.random.default_rng(0)
    feeds = {
        "x": rng.normal(size=(2, 3, 4)).astype(np.float32),
        "shift": rng.normal(size=4).astype(np.float32),
    }
    return Sketch.of(onnx.parser.parse_model(MODEL), feeds)


def on_onnxruntime(sketch):
    import onnxruntime

    case = build_case("", "", program_of(sketch))
    return case.model_bytes, onnxruntime.InferenceSession(case.model_bytes).run(None, case.feeds[0])


@pytest.mark.parametrize("share", [0.4, 1])
@pytest.mark.parametrize("name", RESPELLINGS)
def test_onnxruntime_gives_the_same_for_a_respelled_model(sketch, name, share):
    plain, expected = on_onnxruntime(sketch)
    respelled, outputs = on_onnxruntime(RESPELLINGS[name](sketch, np.random.default_rng(1), share))
    assert respelled != plain or share < 1 or name == "types-stated"
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5)


def test_at_another_opset_axes_become_an_input_and_an_attribute_again(sketch):
    later = edits.at_opset(sketch, 21)
    [mean] = [node for node in later.nodes if node.op_type == "ReduceMean"]
    assert (later.given[mean.input[1]].tolist(), [a.name for a in mean.attribute]) == ([2], ["keepdims"])
    for moved in (later, edits.at_opset(later, 13)):
        np.testing.assert_allclose(on_onnxruntime(moved)[1][0], on_onnxruntime(sketch)[1][0], rtol=1e-5)


def test_a_quantizer_can_state_the_type_of_its_zero_point():
    text = '<opset_import: ["": 21]> g () => (y) { y = QuantizeLinear(x, s, z) }'
    given = {"x": np.ones(2, np.float32), "s": np.array(0.5, np.float32), "z": np.array(0, np.int8)}
    stated = RESPELLINGS["types-stated"](
        Sketch.of(onnx.parser.parse_model(text), given), np.random.default_rng(0), 1
    )
    assert [(a.name, a.i) for a in stated.nodes[0].attribute] == [("output_dtype", onnx.TensorProto.INT8)]
