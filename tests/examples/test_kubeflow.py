"""The example pipeline, in an environment that has Kubeflow's packages in front of this one's."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from uv import find_uv_bin

from onnx_conformance.workers.uv_commands import _pip_settings

EXAMPLE = Path(__file__).parents[2] / "examples" / "kubeflow"


@pytest.mark.slow
def test_the_pipeline_compiles_trains_and_deploys_only_to_a_runner_that_conforms(tmp_path, faulty):
    venv = tmp_path / "venv"
    variables = _pip_settings() | os.environ | {"PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}"}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(*command, status=0):
        done = subprocess.run(
            command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout + done.stderr

    run(find_uv_bin(), "venv", "--python", sys.executable, venv)
    run(
        find_uv_bin(),
        "pip",
        "install",
        "--python",
        venv,
        "-r",
        EXAMPLE / "requirements.txt",
        f"numpy=={np.__version__}",
    )
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "project.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    )
    pipeline = (venv / "bin" / "python", EXAMPLE / "pipeline.py")

    run(*pipeline, "compile", "mnist.yaml")
    assert "condition: inputs.parameter_values['pipelinechannel--conforms-Output'] == true" in " ".join(
        (tmp_path / "mnist.yaml").read_text().split()
    )

    assert "Deployed" in run(*pipeline, "run", "good", "--epochs", "3")
    [digits], [trained] = (
        tmp_path.glob(f"good/artifacts/*/{name}") for name in ("*/digits", "train-2/trained")
    )
    data, session = np.load(digits), onnxruntime.InferenceSession(tmp_path / "good/models/mnist/1/model.onnx")
    [scores] = session.run(None, {"images": data["test_images"]})
    assert np.mean(scores.argmax(1) == data["test_labels"]) > 0.85
    assert onnx.load(trained, format="protobuf").training_info

    # Its error changes hardly any prediction, so a gate on accuracy would let it through.
    target = faulty("outputs[0] += 0.05", when="b'Gemm' in model")
    assert "Not deployed" in run(*pipeline, "run", "bad", "--epochs", "1", "--target", target, status=1)
    [report] = tmp_path.glob("bad/artifacts/*/conforms/report")
    assert json.loads(report.read_text())["status"] in ("wrong", "imprecise")
    assert not (tmp_path / "bad/models").exists()
