"""`compare`, on models that onnxruntime's own tools have converted, with and without a planted fault."""

import json
from copy import deepcopy

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

from onnx_conformance.diagnosis.comparing import reports
from onnx_conformance.diagnosis.comparing.verdicts import compare
from onnx_conformance.diagnosis.loading import load_stored
from onnx_conformance.errors import InputError

LAYERS = """<ir_version: 8, opset_import: ["": 18]> g (float[n, 32] x) => (float[n, 32] y) {
    [one] a = MatMul(x, w1) [shift] b = Add(a, b1) [cut] c = Relu(b)
    [two] d = MatMul(c, w2) [squash] e = Tanh(d) [skip] f = Add(e, x) [three] y = MatMul(f, w3) }"""
X = np.random.default_rng(1).uniform(-1, 1, (16, 32)).astype(np.float32)


def original():
    model, rng = onnx.parser.parse_model(LAYERS), np.random.default_rng(0)
    for name, shape in {"w1": (32, 32), "b1": 32, "w2": (32, 32), "w3": (32, 32)}.items():
        model.graph.initializer.append(numpy_helper.from_array(rng.normal(0, 0.25, shape).astype("f"), name))
    return model


def change(model, prefix, how):
    """The largest initializer whose name starts so."""
    named = (tensor for tensor in model.graph.initializer if tensor.name.startswith(prefix))
    tensor = max(named, key=lambda tensor: len(tensor.raw_data))
    tensor.CopyFrom(numpy_helper.from_array(how(numpy_helper.to_array(tensor)), tensor.name))
    return model


def in_float16(model, _):
    for name in ("w1", "b1", "w2", "w3"):
        change(model, name, lambda x: x.astype(np.float16))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    return model


def dynamic(model, path):
    quantization.quantize_dynamic(model, path)
    return onnx.load(path)


def static(form):
    class Reader(quantization.CalibrationDataReader):
        batches = None

        def get_next(self):
            self.batches = self.batches or iter([{"x": X}])
            return next(self.batches, None)

    def quantize(model, path):
        quantization.quantize_static(
            model, path, Reader(), form, activation_type=quantization.QuantType.QUInt8
        )
        return onnx.load(path)

    return quantize


def renamed(model):
    for node in model.graph.node:
        node.input[:] = [f"{name}_" if name in "abcdef" else name for name in node.input]
        node.output[:] = [f"{name}_" if name in "abcdef" else name for name in node.output]
    del model.graph.value_info[:]
    return model


@pytest.fixture
def compared(tmp_path):
    def run(new, old=None):
        paths = tmp_path / "old.onnx", tmp_path / "new.onnx"
        onnx.save(old or original(), paths[0])
        onnx.save(new, paths[1])
        np.savez(tmp_path / "x.npz", x=X)
        comparisons = compare(*map(load_stored, paths), [tmp_path / "x.npz"], None, lambda *_: None)
        return reports.document(*paths, comparisons, None)

    return run


FORMS = {
    "as-it-is": (lambda model, _: model, "same"),
    "float16": (in_float16, "close"),
    "dynamic": (dynamic, "close"),
    "qdq": (static(quantization.QuantFormat.QDQ), "close"),
    "integer": (static(quantization.QuantFormat.QOperator), "close"),
}


@pytest.mark.parametrize("names", [lambda model: model, renamed], ids=["named", "renamed"])
@pytest.mark.parametrize("form", FORMS)
def test_a_conversion_is_explained_and_a_fault_in_it_is_located(compared, tmp_path, form, names):
    convert, verdict = FORMS[form]
    model = names(convert(original(), tmp_path / "converted.onnx"))
    assert compared(model)["verdict"] == verdict
    found = compared(change(model, "w2", lambda w: w[::-1]))
    assert found["verdict"] == "different"
    assert any(name.startswith("two") for name in found["first"]["nodes"])
    assert not {"one", "three"} & set(found["first"]["nodes"])
    assert len(found["differences"]) == 1


def test_the_types_set_the_tolerance(compared):
    def slightly_off():
        return change(original(), "w2", lambda w: w * np.float32(1.0002))

    assert compared(slightly_off())["first"]["nodes"] == ["two"]
    assert compared(in_float16(slightly_off(), None))["verdict"] == "close"
    further_off = in_float16(change(original(), "w2", lambda w: w * np.float32(1.02)), None)
    assert compared(further_off)["first"]["nodes"] == ["two"]


def test_the_old_model_may_be_the_quantized_one(compared, tmp_path):
    assert compared(original(), old=dynamic(original(), tmp_path / "int8.onnx"))["verdict"] == "close"


def test_a_scale_that_moves_between_nodes_is_no_difference(compared):
    model = change(change(original(), "w1", lambda w: w * 3), "b1", lambda b: b * 3)
    assert compared(change(model, "w2", lambda w: w / 3))["verdict"] == "same"


def test_the_node_with_the_coarsest_weights_adds_most(compared, tmp_path):
    def with_an_outlier(w):
        return np.where(np.arange(w.size).reshape(w.shape) == 0, 8, w).astype(np.float32)

    old = change(original(), "w2", with_an_outlier)
    found = compared(dynamic(deepcopy(old), tmp_path / "int8.onnx"), old)
    assert (found["verdict"], found["ranking"][0]["old_tensor"]) == ("close", "d")


def test_an_overflow_of_float16_is_named(compared):
    old = change(change(original(), "w1", lambda w: w * 300), "w2", lambda w: w * 300)
    old.graph.node[4].op_type = "Softsign"
    found = compared(in_float16(deepcopy(old), None), old)
    assert (found["verdict"], found["first"]["nodes"]) == ("different", ["two"])
    assert "overflows float16 at MatMul 'two'" in reports.text(found)
    assert json.loads(reports.as_json(found))["first"]["added"] is None


def test_another_signature_is_a_difference_or_is_refused(compared):
    old = original()
    old.graph.output.append(onnx.helper.make_tensor_value_info("c", onnx.TensorProto.FLOAT, ["n", 32]))
    assert compared(original(), old)["first"]["message"] == "The new model has no output 'c'."
    new = original()
    new.graph.input.append(onnx.helper.make_tensor_value_info("z", onnx.TensorProto.FLOAT, [1]))
    with pytest.raises(InputError, match="an input 'z'"):
        compared(new)


def test_the_worst_set_of_inputs_decides_and_names_stay_text_in_the_page(cli, saved):
    old = saved("g (float[3] x) => (float[3] y) { y = Relu(x) }", "old.onnx")
    new = saved('g (float[3] x) => (float[3] y) { ["<img src=x>"] y = Abs(x) }', "new.onnx")
    np.savez(cli.cwd / "positive.npz", x=np.float32([1, 2, 3]))
    np.savez(cli.cwd / "mixed.npz", x=np.float32([1, -2, 3]))
    assert cli("compare", old, new, "--inputs", "positive.npz").out.startswith("same")
    sets = ("--inputs", "positive.npz", "--inputs", "mixed.npz")
    found = json.loads(cli("compare", old, new, *sets, "--format", "json", "--out", "report", status=1).out)
    assert (found["format"], found["verdict"], found["first"]["nodes"]) == (1, "different", ["<img src=x>"])
    assert [each["verdict"] for each in found["sets"]] == ["same", "different"]
    page = (cli.cwd / "report/index.html").read_text()
    assert "<svg" in page
    assert "<img" not in page


def test_a_runners_fault_that_only_the_new_model_meets_is_a_difference(cli, saved, faulty):
    old = saved("g (float[3] x) => (float[3] y) <float k = {-1}> { y = Mul(x, k) }", "old.onnx")
    new = saved("g (float[3] x) => (float[3] y) { [minus] y = Neg(x) }", "new.onnx")
    out = cli("compare", old, new, "--runner", faulty("outputs[0] += 1"), status=1).out
    assert "Neg 'minus'\n  By the specification the models are the same" in out


def test_a_node_that_the_oracle_does_not_know_needs_a_runner(cli, saved):
    graph = "g (float[3, 3] x) => (float[3, 3] y) { y = com.microsoft.Trilu(x) }"
    path = saved(graph, imports=', "com.microsoft": 1')
    assert "Name a --runner" in cli("compare", path, path, status=2).err
    assert cli("compare", path, path, "--runner", "onnxruntime").out.startswith("same")
