"""The package works away from its checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from onnx_conformance.analysis.table import load


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_has_its_suites_runners_reports_and_site(tmp_path, source):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    uv, clone = find_uv_bin(), tmp_path / "clone"
    run("git", "clone", Path(__file__).parents[1], clone)
    package = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(uv, "build", clone, "--out-dir", "dist")
        [package] = tmp_path.glob("dist/*.whl")
        assert package.stat().st_size < 10_000_000
    run(uv, "venv", "--python", sys.executable, "venv")
    run(uv, "pip", "install", "--python", "venv", package)

    packages = run(uv, "pip", "freeze", "--python", "venv")
    assert not re.search(r"(?m)^(onnxruntime|pillow)", packages)

    # The main job, with a case that onnxruntime's quantizer writes and one that needs the extra.
    quantized = (
        "quantization/Networks/v13/uint8/static/network:perceptron/form:qdq/weights:int8/per_channel:no"
    )
    image = "operators/ImageDecoder/v20/uint8/palette"
    run("venv/bin/onnx-conformance", "run", "Relu/v14/float32", quantized, image)
    rows = load([tmp_path / "onnx-results"]).table.set_index(["case", "runner"])
    for runner in ("onnxruntime", "reference"):
        assert rows.status["operators/Relu/v14/float32/basic", runner] == "pass"
        assert rows.status[quantized, runner] != "harness_error"
        assert rows.status[image, runner] == "harness_error"
        assert "extra `images`" in rows.message[image, runner]
    exported = run("venv/bin/onnx-conformance", "export", image, "Relu/v14/float32/basic", "--out", "folders")
    assert "Wrote 1 " in exported
    assert run(uv, "pip", "freeze", "--python", "venv") == packages
    assert (tmp_path / "onnx-results/site/static/style.css").exists()
    assert "1 passed" in run(
        "venv/bin/pytest", "--onnx-runner", "onnxruntime", "--onnx-select", "operators/Relu/v14/float32"
    )
    [installed] = tmp_path.glob("venv/lib/*/site-packages/onnx_conformance")
    assert (installed / "runners/onnx-tf/requirements.txt").exists()
    assert "onnxruntime" in run("venv/bin/onnx-conformance", "report", installed / "reports")
