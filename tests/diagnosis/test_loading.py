import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.external_data_helper import uses_external_data

from onnx_conformance.diagnosis.holding import Holding
from onnx_conformance.diagnosis.inputs import feeds_for
from onnx_conformance.diagnosis.loading import load_stored, load_structure, load_whole
from onnx_conformance.errors import InputError

ADD = "g (float[n, 3] x, float[n, 3] z) => (float[n, 3] y) <float[3] w = {1, 2, 3}> { t = Add(x, w) y = Add(t, z) }"
LOADERS = pytest.mark.parametrize(
    "load", [lambda path: load_structure(path).model, load_whole], ids=["structure", "whole"]
)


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
    assert len(load_structure(path).model.graph.node) == 2
    assert "'weights.bin' is missing" in caplog.text


@LOADERS
@pytest.mark.parametrize("location", ["../weights.bin", "link.bin", "{outside}"])
def test_external_data_must_stay_in_the_models_folder(saved, tmp_path, load, location):
    (tmp_path / "inner").mkdir()
    (outside := tmp_path / "weights.bin").write_bytes(bytes(12))
    (tmp_path / "inner/link.bin").symlink_to(outside)
    path = with_external_data(saved(ADD, "inner/model.onnx"), location.format(outside=outside))
    assert "outside the model's folder" in refusal(load, path)


def in_a_cache(saved, tmp_path, location="weights.bin"):
    """As Hugging Face keeps a model: each file of a snapshot is a link to a blob."""
    (tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshots/main").mkdir(parents=True)
    with_external_data(saved(ADD, "blobs/model.onnx"), location).rename(tmp_path / "blobs/1f")
    (tmp_path / "blobs/weights.bin").rename(tmp_path / "blobs/2e")
    (snapshot / "model.onnx").symlink_to("../../blobs/1f")
    (snapshot / "weights.bin").symlink_to("../../blobs/2e")
    return snapshot / "model.onnx"


def test_a_model_and_its_data_may_both_be_links_into_a_cache(saved, tmp_path):
    path = in_a_cache(saved, tmp_path)
    assert load_structure(path).notes == []
    assert onnx.numpy_helper.to_array(load_whole(path).graph.initializer[0]).tolist() == [4, 5, 6]


@LOADERS
@pytest.mark.parametrize("location", ["../../blobs/2e", "elsewhere.bin"])
def test_a_model_in_a_cache_reaches_no_further_than_another(saved, tmp_path, load, location):
    path = in_a_cache(saved, tmp_path, location)
    (tmp_path / "other.bin").write_bytes(bytes(12))
    (path.parent / "elsewhere.bin").symlink_to(tmp_path / "other.bin")
    assert "outside the model's folder" in refusal(load, path)


def test_a_model_of_many_gigabytes_is_checked_without_its_weights(saved, tmp_path):
    path = saved("g (float[1, 40000] x) => (float[1, 40000] y) { y = MatMul(x, w) }")
    model, size = onnx.load(path), 4 * 40000**2
    weights = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[40000, 40000])
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")
    weights.external_data.add(key="length", value=str(size))
    path.write_bytes(model.SerializeToString())
    with (tmp_path / "weights.bin").open("wb") as file:
        file.truncate(size)  # It takes no room on disk.
        structure = load_structure(path)
        file.truncate(12)
    assert (structure.notes, structure.faults) == ([], [])
    assert "'weights.bin' is truncated" in refusal(load_whole, path)


def with_large_weights(saved, dtype=np.float32):
    path = saved("g (float[200, 200] x) => (float[200, 200] y) { c = Cast<to = 1>(w) y = Add(x, c) }")
    model, weights = onnx.load(path), (np.arange(40000).reshape(200, 200) % 7).astype(dtype)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    model.opset_import[0].version, model.ir_version = 21, 10
    onnx.save(model, path)
    return path, model, weights


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, ml_dtypes.int4])
def test_weights_in_the_models_own_file_are_read_only_when_asked_for(saved, dtype):
    path, model, weights = with_large_weights(saved, dtype)
    stored = load_stored(path)
    assert stored.model.ByteSize() < 1000
    assert np.array_equal(stored.initializer("w"), weights)
    assert stored.whole() == model
    assert not uses_external_data(load_structure(path).model.graph.initializer[0])
    path.write_bytes(path.read_bytes()[:-1000])
    assert "not an ONNX model" in refusal(load_stored, path)


def test_weights_that_do_not_fill_their_shape_are_refused(saved):
    path, model, _ = with_large_weights(saved)
    model.graph.initializer[0].raw_data = bytes(100_000)
    onnx.save(model, path)
    assert "'w' do not fill its shape" in refusal(load_stored, path)


def test_a_runner_is_given_the_users_file_unless_it_was_mended(saved, tmp_path):
    path, model, weights = with_large_weights(saved)
    (spare := tmp_path / "spare").mkdir()
    assert load_stored(path).as_file(spare) == path
    model.graph.node.reverse()
    onnx.save(model, path)
    copy = onnx.load(load_stored(path).as_file(spare))
    assert [node.op_type for node in copy.graph.node] == ["Cast", "Add"]
    assert np.array_equal(onnx.numpy_helper.to_array(copy.graph.initializer[0]), weights)


def test_values_past_the_budget_come_back_from_disk():
    holding, values = Holding(budget=100_000), [np.full((100, 200), n, np.float32) for n in range(4)]
    for number, value in enumerate(values):
        holding[str(number)] = value
    assert holding["0"] is not values[0]
    assert all(np.array_equal(holding[str(number)], value) for number, value in enumerate(values))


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
