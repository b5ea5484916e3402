"""The driver, and the verdicts on `training_info`."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

from onnx_conformance.cases.catalogue import find
from onnx_conformance.cases.export import export_case
from onnx_conformance.errors import InputError
from onnx_conformance.execution.trainer import RunnerError, train
from onnx_conformance.spec.training_info import Stage, assigned
from onnx_conformance.spec.training_validity import training_info_problems

INFO = "training/TrainingInfo/v13/float32"
MNIST = "training/Mnist/v17/float32/driven"


def stored(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def runner(folder, role, source):
    folder.mkdir()
    (folder / "runner.toml").write_text(f'name = "{folder.name}"\nrole = "{role}"\n')
    (folder / "adapter.py").write_text(f"import onnx\n\ndef versions():\n    return {{}}\n{source}")
    return folder


def test_entries_initialize_and_update_in_order_and_training_resumes_from_a_checkpoint():
    case = find(f"{INFO}/driven/entries:empty-between/backward:spelled").build()
    batches, w, b = case.exercise.batches, stored(case.model)["w"], np.full(2, -0.5)
    for batch in batches:
        x, target = batch["x"], batch["target"]
        w = w - 2 * x.T @ (x @ w + b - target) / 32
        b = b - 2 * (x @ w + b - target).sum(0) / 16
    *_, halfway = train(case.model, batches[:1], "onnxruntime", initialize=True)
    *_, last = train(halfway.model, batches[1:], "onnxruntime")
    assert_allclose(stored(last.model)["w"], w, atol=1e-5)
    assert_allclose(stored(last.model)["b"], b, atol=1e-5)


def test_variables_are_assigned_at_once_and_the_given_model_stays_as_it_was():
    case = find(f"{INFO}/driven/binding:swap").build()
    before, batch = stored(case.model), case.exercise.batches[0]
    [step] = train(case.model, [batch], "reference")
    assert_array_equal(stored(step.model)["p"], before["q"])
    assert_array_equal(stored(step.model)["q"], before["p"] + batch["x"])
    assert case.model.SerializeToString() == case.model_bytes


def test_the_driver_says_what_is_wrong_with_a_batch_a_runner_or_a_model():
    case = find(f"{INFO}/driven/entries:one/backward:operator").build()
    with pytest.raises(InputError, match="iteration 1: the batch has no value for the input 'target'"):
        list(train(case.model, case.feeds, "onnxruntime"))
    with pytest.raises(RunnerError, match=r"unsupported on onnxruntime.*Gradient"):
        list(train(case.model, case.exercise.batches, "onnxruntime"))
    model = onnx.load_from_string(case.model_bytes)
    model.training_info[0].update_binding[0].value = "nothing"
    with pytest.raises(InputError, match="'nothing' is no output"):
        train(model, [], "onnxruntime")


def test_native_and_driven_support_are_told_apart_and_a_fault_names_its_step(cli, faulty, tmp_path):
    drifting = faulty("outputs[-1] += 1", when="b'new_w' in model", name="drifting")
    forgetful = runner(
        tmp_path / "forgetful",
        "runtime",
        """
from onnx_conformance.oracle import best_values
from onnx_conformance.spec.training_info import drive

def load(model):
    return lambda feeds: best_values(onnx.load_from_string(model), feeds)

def train(model, batches):
    steps = drive(onnx.load_from_string(model), batches, best_values, initialize=False)
    return [model] + [step.model.SerializeToString() for step in steps]
""",
    )
    driven, native = (f"{INFO}/{way}/initialization:random" for way in ("driven", "native"))
    runners = [f"--runner={name}" for name in ("onnxruntime", "oracle", drifting, forgetful)]
    rows = cli.run(driven, native, f"{INFO}/preserved/initialization:random", *runners, "--jobs", 1)
    assert {key: row.status for key, row in rows.items()} == {
        (driven, "onnxruntime"): "pass",
        (native, "onnxruntime"): "unsupported",
        (driven, "oracle"): "pass",
        (native, "oracle"): "pass",
        (driven, "drifting"): "wrong",
        (native, "drifting"): "unsupported",
        (driven, "forgetful"): "pass",
        (native, "forgetful"): "wrong",
    }
    assert rows[driven, "drifting"].message.startswith("training_info[0].algorithm, iteration 1: new_count")
    assert rows[native, "forgetful"].message.startswith("training_info[0].initialization: w")


TRANSFORMS = {
    "keeps": "pass",
    "drops": "del model.training_info[:]",
    "renames": "model.graph.initializer[0].name = model.graph.node[0].input[1] = 'other'",
    "unbinds": "del model.training_info[0].update_binding[0]",
}


def test_a_transformer_must_keep_training_info_valid_and_its_meaning_unchanged(cli, tmp_path):
    source = "def transform(data):\n    model = onnx.load_from_string(data)\n    {}\n"
    source += "    return model.SerializeToString()"
    runners = [
        runner(tmp_path / name, "transformer", source.format(edit)) for name, edit in TRANSFORMS.items()
    ]
    options = [f"--runner={name}" for name in (*runners, "version-converter")]
    rows = cli.run(f"{INFO}/*/backward:spelled", "--profile", "smoke", *options, "--jobs", 1)
    assert {row.scenario for row in rows.values()} == {"preserved"}
    found = {name: f"{row.status} {row.message}" for (_, name), row in rows.items()}
    assert found["keeps"] == "pass "
    assert (
        found["drops"] == found["version-converter"] == "wrong training_info: it was dropped without a word."
    )
    assert "update_binding['w']: the key is no initializer" in found["renames"]
    assert found["unbinds"].startswith("wrong training_info: it trains to another model")


def test_export_writes_the_mnist_model_with_its_batches_and_checkpoints(tmp_path):
    export_case(find(f"{MNIST}/optimizer:Adam/backward:spelled").build(), tmp_path)
    [folder] = tmp_path.iterdir()
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    assert training_info_problems(onnx.load(folder / "model.onnx")) == []
    tensors = map(onnx.load_tensor, folder.glob("training/iteration_1/input_*.pb"))
    batch = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    before, after = (onnx.load(folder / f"training/iteration_{n}/after.onnx") for n in (0, 1))
    [step] = train(before, [batch], "reference")
    assert np.abs(stored(after)["w2"] - stored(before)["w2"]).max() > 1e-3
    assert_allclose(stored(step.model)["w2"], stored(after)["w2"], atol=1e-5)


def test_the_spelled_backward_pass_of_mnist_is_the_gradient_of_its_loss():
    case = find(f"{MNIST}/optimizer:plain/backward:operator").build()
    batch = case.exercise.batches[1]

    def step(values):
        plain = Stage(0, 0).model(assigned(case.model, Stage(0, 0), values))
        names = [output.name for output in plain.graph.output]
        return dict(zip(names, case.exercise.by_oracle(plain, batch), strict=True))

    outputs = step({})
    for name, weight in stored(case.model).items():
        slope = (weight - outputs[f"new_{name}"]) / 0.25
        move = (1e-3 * np.sign(slope) / np.sqrt(slope.size)).astype(np.float32)
        rise = step({name: weight + move})["loss"] - step({name: weight - move})["loss"]
        assert rise == pytest.approx(2 * (slope * move).sum(), rel=0.01), name
