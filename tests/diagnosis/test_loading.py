import numpy as np
import onnx
import pytest

from onnx_conformance.diagnosis.inputs import feeds_for
from onnx_conformance.diagnosis.loading import load_structure, load_whole
from onnx_conformance.errors import InputError

ADD = "g (float[n, 3] x, float[n, 3] z) => (float[n, 3] y) <float[3] w = {1, 2, 3}> { t = Add(x, w) y = Add(t, z) }"
LOADERS = pytest.mark.parametrize("load", [load_structure, load_whole])


def refusal(function, *arguments):
    with pytest.raises(InputError) as caught:
        function(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@LOADERS
def test_every_truncation_and_other_files_are_refused(saved, load):
    path = saved(ADD)
    whole = path.read_bytes()
    for content in [
        *(whole[:length] for length in range(len(whole))),
        b"<html>Not found</html>",
        b"PK\x03\x04junk",
    ]:
        path.write_bytes(content)
        assert "not an ONNX model" in refusal(load, path)


@LOADERS
@pytest.mark.parametrize("suffix", [".onnxtxt", ".textproto", ".json"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_text_formats_load_as_an_editor_saves_them(saved, load, suffix):
    path = saved(ADD, f"model{suffix}")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert [node.op_type for node in load(path).graph.node] == ["Add", "Add"]
    path.write_text("{ not a model")
    assert "not an ONNX model" in refusal(load, path)


def with_external_data(path, location):
    model = onnx.load(path)
    [tensor] = model.graph.initializer
    tensor.CopyFrom(onnx.numpy_helper.from_array(np.float32([4, 5, 6]), "w"))
    (path.parent / "weights.bin").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_is_read_only_where_it_is_needed(saved, caplog):
    path = with_external_data(saved(ADD), "weights.bin")
    assert onnx.numpy_helper.to_array(load_whole(path).graph.initializer[0]).tolist() == [4, 5, 6]
    (path.parent / "weights.bin").unlink()
    assert "'weights.bin' is missing" in refusal(load_whole, path)
    assert len(load_structure(path).graph.node) == 2
    assert "'weights.bin' is missing" in caplog.text


@LOADERS
@pytest.mark.parametrize("location", ["../weights.bin", "link.bin", "{outside}"])
def test_external_data_must_stay_in_the_models_folder(saved, tmp_path, load, location):
    (tmp_path / "inner").mkdir()
    (outside := tmp_path / "weights.bin").write_bytes(bytes(12))
    (tmp_path / "inner/link.bin").symlink_to(outside)
    path = with_external_data(saved(ADD, "inner/model.onnx"), location.format(outside=outside))
    assert "outside the model's folder" in refusal(load, path)


def calling(depth, calls, last="b = Neg(a)"):
    head = '<domain: "f", opset_import: ["": 18, "f": 1]>'
    steps = [" ".join(f"t{k + 1} = f.F{i + 1}(t{k})" for k in range(calls)) for i in range(depth)]
    functions = [f"{head} F{i} (t0) => (t{calls}) {{ {body} }}" for i, body in enumerate(steps)]
    return f"g (float x) => (float y) {{ y = f.F0(x) }} {' '.join(functions)} {head} F{depth} (a) => (b) {{ {last} }}"


@LOADERS
@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (calling(20, 4), "limit is 1,000,000"),
        (calling(30, 1), "limit is 24"),
        (calling(1, 1, "b = f.F0(a)"), "calls itself"),
    ],
    ids=["wide", "deep", "endless"],
)
def test_functions_past_the_limits_are_refused_unexpanded(saved, load, graph, words):
    assert words in refusal(load, saved(graph, imports=', "f": 1'))


def test_text_that_would_overflow_the_parsers_stack_is_refused(tmp_path):
    (path := tmp_path / "deep.onnxtxt").write_text("g (" + "seq(" * 200_000)
    assert "nested too deeply" in refusal(load_structure, path)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": np.ones((2, 4), np.float32)}, "'x' has the shape [2, 4], and the model takes [n, 3]"),
        ({"x": np.ones(3, np.float32)}, "'x' has the shape [3]"),
        ({"x": np.ones((2, 3), np.float32), "z": np.ones((5, 3), np.float32)}, "with n = 2"),
        ({"x": np.ones((2, 3))}, "is float64, and the model takes float32"),
        ({"arr_0": np.ones((2, 3), np.float32)}, "inputs are 'x', 'z'"),
        ({"x": np.array([{}], object)}, "plain arrays"),
    ],
)
def test_inputs_that_do_not_fit_are_named(saved, tmp_path, arrays, words):
    np.savez(tmp_path / "inputs.npz", **arrays)
    assert words in refusal(feeds_for, load_whole(saved(ADD)), tmp_path / "inputs.npz")


def test_inputs_that_are_left_out_are_made_to_fit_the_rest(saved, tmp_path):
    np.savez(tmp_path / "inputs.npz", z=np.ones((5, 3), np.float32))
    feeds = feeds_for(load_whole(saved(ADD)), tmp_path / "inputs.npz")
    assert [(name, x.shape) for name, x in feeds.items()] == [("x", (5, 3)), ("z", (5, 3))]
    assert "the limit" in refusal(feeds_for, load_whole(saved(ADD.replace("n,", "9999999999,"))))
