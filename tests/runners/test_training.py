"""Gradients and hand-overs on the real frameworks."""

import os
import shutil

import pytest

from onnx_conformance.workers.environments import environment_of
from onnx_conformance.workers.runners import built_in, resolve

pytestmark = pytest.mark.slow

SOFTPLUS, SOFTSIGN = (f"training/{name}/v13/float32/autograd" for name in ("Softplus", "Softsign"))
CONV = "training/Conv/v13/float32/{}/setting:plain/stored:yes"
PENALTY = "training/SecondOrder/v13/float32/{}/through:critic"


def test_the_oracle_agrees_with_torch_autograd(cli):
    """What else fails on this importer is its own conversion, which shows in a forward output."""
    queries = ["training/float32/autograd", "training/SecondOrder/float64/autograd"]
    rows = cli.run(*queries, "--profile", "core", "--runner", "onnx2pytorch", "--jobs", 1).values()
    assert not [row.case for row in rows if row.message.startswith("gradient_")]
    passed = {row.operator for row in rows if row.status == "pass"}
    assert len(passed) >= 125
    assert passed >= {
        "Softplus",
        "Softsign",
        "Sin",
        "Cos",
        "Tan",
        "Asin",
        "Acos",
        "Atan",
        "LSTM",
        "SecondOrder",
    }


def test_onnx_ad_differentiates_both_ways_and_twice(expect):
    expect(
        "onnx-ad",
        {
            **{case.format(way): "pass" for case in (CONV, PENALTY) for way in ("gradient", "autograd")},
            "training/Gradient/v13/float32/gradient/intermediate:other-value": "pass",
            "training/TrainingInfo/v13/float32/driven/entries:gan": "pass",
            "operators/Gradient/v1/float32/undifferentiated": "pass",
            # onnxruntime cannot run these, whatever onnx-ad makes of them.
            "training/Conv/v13/float64/autograd/spatial:1": "no row",
            "training/LRN/v13/float32/gradient/size:2/alpha:2.0/beta:0.5/bias:2.0": "no row",
            "training/Max/v11/float32/autograd/shapes:same": "error: GreaterOrEqual",
            "training/Det/v13/float32/autograd/shape:3,3": "wrong: gradient_X",
            "training/MaxRoiPool/v13/float32/autograd/spatial_scale:0.5": "unsupported: no reverse rule",
        },
    )


def test_onnxruntime_training_builds_first_gradients_only(expect):
    expect(
        "onnxruntime-training",
        {
            CONV.format("autograd"): "pass",
            CONV.format("gradient"): "unsupported",
            SOFTPLUS: "unsupported: gradient builder",
            PENALTY.format("autograd"): "unsupported: second_gradients",
        },
    )


def test_a_reproducer_has_the_modules_that_its_runner_shares_with_onnxruntime(cli):
    done = cli("repro", "operators/Pow/v12/int64/wide", "--runner", "onnxruntime-training", "--out", "bug")
    assert "fails in the same way" in done.out


def test_tinygrad_executes_gradient_and_has_no_autograd_row(expect):
    expect("tinygrad", {SOFTPLUS.replace("autograd", "gradient"): "pass", SOFTPLUS: "no row"})


@pytest.mark.skipif(not os.environ.get("SINGA_PYTHON"), reason="SINGA_PYTHON names no interpreter with SINGA")
def test_singa_differentiates_its_layers(expect):
    cases = {
        CONV.format("autograd"): "pass",
        "training/Gemm/v13/float32/autograd/setting:plain/stored:yes": "pass",
    }
    cases["training/MatMul/v13/float32/autograd/shapes:matrices/stored:yes"] = (
        "unsupported: No gradient reaches B"
    )
    expect("singa", cases, python=os.environ["SINGA_PYTHON"])


def test_pytorch_and_tensorflow_differentiate_and_take_over_from_each_other(cli):
    gradients = [SOFTPLUS, SOFTSIGN, CONV.format("autograd"), PENALTY.format("autograd")]
    handovers = ["Adagrad/handover/model:linear", "Momentum/handover/model:linear", "Adam/handover/model:mlp"]
    rows = cli.run(*gradients, *handovers, "--runner", "onnx-tf", "--runner", "onnx2torch", "--jobs", 1)
    assert len(rows) == 20
    assert not [(key, row.message) for key, row in rows.items() if row.status != "pass"]
    for row in (row for row in rows.values() if row.scenario == "handover"):
        details = row.verdict.details
        first, second = ("PyTorch", "TensorFlow") if row.runner == "onnx-tf" else ("TensorFlow", "PyTorch")
        alone, handed = details["curves"][f"{first} alone"], details["curves"][f"{first}, then {second}"]
        assert (len(alone), details["handover"]) == (100, 50)
        assert handed == pytest.approx(alone, rel=1e-5, abs=1e-5)
        assert alone[-1] < alone[50] < alone[0]
        assert details["control"] > 1e-3


FORGETFUL = """

remembering = optimize

def optimize(model, rule, state, batches):
    state["states"] = {name: {kind: 0 * x for kind, x in own.items()} for name, own in state["states"].items()}
    return remembering(model, rule, state, batches)
"""


def test_a_framework_that_drops_the_optimizers_state_fails_the_hand_over(cli, tmp_path):
    cli("runners", "install", "onnx2torch")
    folder = shutil.copytree(built_in()["onnx2torch"], tmp_path / "forgetful")
    (folder / "adapter.py").write_text((folder / "adapter.py").read_text() + FORGETFUL)
    (folder / "runner.toml").write_text(
        'name = "forgetful"\nrole = "importer"\ntakes_over_from = "onnx2torch"\n'
    )
    python = environment_of(resolve("onnx2torch"))
    rows = cli.run("handover/model:linear", "--runner", folder, "--python", python, "--jobs", 1).values()
    assert [row.status for row in rows] == ["wrong"] * 6
    assert all("the loss at step 52" in row.message for row in rows)
