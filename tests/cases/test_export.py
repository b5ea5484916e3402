"""Exported folders in the hands of other tools."""

import json
import unittest

import numpy as np
import onnx
import onnx.backend.test.runner
import onnxruntime.backend
import pytest
from onnx.backend.test.loader import load_model_tests

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import Selection, find
from onnx_conformance.cases.export import export_case
from onnx_conformance.oracle import Answer, Expected

ABS = "operators/Abs/v13/float32/basic"
ABS_FOLDER = "test_operators__Abs__v13__float32__basic"


def through_onnxs_runner(root, monkeypatch):
    """That runner takes no folder, so ours stands in for one of the kinds that it loads."""

    def ours(kind):
        return load_model_tests(str(root.parent), root.name) if kind == "simple" else []

    monkeypatch.setattr(onnx.backend.test.runner, "load_model_tests", ours)
    runner, result = onnx.backend.test.runner.Runner(onnxruntime.backend), unittest.TestResult()
    runner.test_suite.run(result)
    return result.testsRun - len(result.skipped), [words for _, words in result.errors + result.failures]


def test_onnxs_runner_passes_a_right_backend_and_fails_a_wrong_answer(tmp_path, monkeypatch):
    cases = [
        ABS,
        "operators/Softmax/v13/float32/axes/axis:0",
        "graphs/Add/v13/float32/dynamic_dimensions/dimensions:symbolic",
        "operators/Dropout/v13/float32/training/ratio:0.75/outputs:2",  # Random.
        "operators/Dropout/v10/float32/unfilled_mask",  # One output of two is open.
        "operators/StringSplit/v20/string/empty_string",  # Unspecified.
    ]
    assert all(export_case(find(case).build(), tmp_path) for case in cases)
    assert through_onnxs_runner(tmp_path, monkeypatch) == (len(cases), [])

    answer = tmp_path / ABS_FOLDER / "test_data_set_0/output_0.pb"
    onnx.save_tensor(
        onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(onnx.load_tensor(answer))), answer
    )
    assert len(through_onnxs_runner(tmp_path, monkeypatch)[1]) == 1


def test_a_model_that_should_be_refused_gets_no_folder(tmp_path):
    for ref in Selection.of(["graphs/Unknown", "graphs/Invalid/fault:unsorted"], "full").refs():
        assert not export_case(ref.build(), tmp_path)
    assert not any(tmp_path.iterdir())


def test_onnx_test_runner_is_given_the_same_tolerances(tmp_path):
    export_case(find("operators/Exp/v13/float32/basic").build(), tmp_path)
    [folder] = tmp_path.iterdir()
    tolerances = json.loads((folder / "data.json").read_text())
    config = dict(line.split(":") for line in (folder / "config.txt").read_text().splitlines())
    assert float(config["relative_per_sample_tolerance"]) == tolerances["rtol"] > 0
    assert float(config["per_sample_tolerance"]) == tolerances["atol"]


@pytest.mark.parametrize("bound", [1e30, np.finfo(np.float64).max])
def test_a_tolerance_that_admits_anything_is_not_written(tmp_path, bound):
    model = onnx.parser.parse_model(
        '<opset_import: ["": 13]> g (double[2] x) => (double[2] y) { y = Abs(x) }'
    )
    x = np.array([1.0, 2.0])
    answer = Answer([Expected(x, "wide", x, np.array([0, bound]))])
    export_case(Case("wide", "", model, model.SerializeToString(), [{"x": x}], [answer], None, ""), tmp_path)
    assert json.loads((tmp_path / "test_wide/data.json").read_text()) == {"rtol": 0, "atol": 0}
    assert not (tmp_path / "test_wide/test_data_set_0").exists()


def test_overwrite_leaves_a_folder_that_is_not_ours(cli):
    (own := cli.cwd / "out" / ABS_FOLDER / "model.onnx").parent.mkdir(parents=True)
    own.write_text("mine")
    assert "is no export of" in cli("export", ABS, "--out", "out", "--overwrite", status=2).err
    assert own.read_text() == "mine"


def test_an_export_without_the_prefix_keeps_its_id_until_it_is_replaced(tmp_path):
    export_case(find(ABS).build(), tmp_path)
    (tmp_path / ABS_FOLDER / "config.txt").unlink()
    (tmp_path / ABS_FOLDER).rename(tmp_path / "operators__Abs__v13__float32__basic")
    [ref] = Selection.of([], None, tmp_path).refs()
    assert ref.build().id == "cases/operators__Abs__v13__float32__basic"
    export_case(find(ABS).build(), tmp_path)
    assert [folder.name for folder in tmp_path.iterdir()] == [ABS_FOLDER]
