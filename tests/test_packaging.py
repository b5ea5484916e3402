"""The package works away from its checkout."""

import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin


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
    run(uv, "venv", "--python", sys.executable, "venv")
    run(uv, "pip", "install", "--python", "venv", package)

    run("venv/bin/onnx-conformance", "run", "Relu/v14/float32")
    assert (tmp_path / "onnx-results/site/static/style.css").exists()
    assert "1 passed" in run(
        "venv/bin/pytest", "--onnx-runner", "onnxruntime", "--onnx-select", "operators/Relu/v14/float32"
    )
    [installed] = tmp_path.glob("venv/lib/*/site-packages/onnx_conformance")
    assert (installed / "runners/onnx-tf/requirements.txt").exists()
    assert "onnxruntime" in run("venv/bin/onnx-conformance", "report", installed / "reports")
