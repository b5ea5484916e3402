"""A maintainer's route, with pytest and in the action, changes none of their packages."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from uv import find_uv_bin

from onnx_conformance.analysis.table import load
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.uv_commands import Uv

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / ".github/actions/gate/action.yml").read_text())
OLD_BACKEND = """
import onnx
from onnx.reference import ReferenceEvaluator

class prepare:
    def __init__(self, model, device):
        onnx.checker.check_model(model)
        self.evaluator = ReferenceEvaluator(model)

    def run(self, inputs):
        return self.evaluator.run(None, dict(zip(self.evaluator.input_names, inputs)))
"""
PROJECT = """
[tool.pytest.ini_options]
addopts = "--cov=mypackage"
required_plugins = ["pytest-cov"]

[tool.onnx-conformance]
backend = "{backend}"
operators = ["Relu", "Mish"]
types = ["float32"]
"""


class Maintainer:
    """A shell in their repository, with their environment active."""

    def __init__(self, folder, environment, backend):
        (folder / "pyproject.toml").write_text(PROJECT.format(backend=backend))
        (folder / "conftest.py").write_text("import what_only_their_environment_has")
        (folder / "test_theirs.py").write_text("import what_only_their_environment_has")
        self.folder, self.environment = folder, environment
        path = f"{environment}/bin{os.pathsep}{os.environ['PATH']}"
        self.variables = {**os.environ, "PATH": path, "VIRTUAL_ENV": str(environment)}

    def shell(self, script, status=0, cwd=None, **variables):
        command = ["bash", "-eo", "pipefail", "-c", script]
        options = {"cwd": cwd or self.folder, "env": self.variables | variables}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def freeze(self):
        return self.shell(f"{find_uv_bin()} pip freeze --quiet --python {self.environment}")

    def step(self, index, temporary, status=0, **inputs):
        """One of the action's scripts, as GitHub runs it. A job has its Python on PATH, and activates nothing."""
        step = ACTION["runs"]["steps"][index]
        values = {
            f"inputs.{key}": inputs.get(key, about["default"]) for key, about in ACTION["inputs"].items()
        }
        values["steps.python.outputs.python-path"] = sys.executable
        variables = {name: values[text.strip("${} ")] for name, text in step.get("env", {}).items()}
        variables |= {"RUNNER_TEMP": str(temporary), "GITHUB_STEP_SUMMARY": str(temporary / "summary")}
        variables |= {"GITHUB_ACTION_PATH": str(temporary / "clone/.github/actions/gate"), "VIRTUAL_ENV": ""}
        return self.shell(step["run"], status, GITHUB_OUTPUT=str(temporary / "output"), **variables)


def python_3_9(folder):
    uv = Uv(folder, folder.parent)
    uv.create("3.9")
    uv.pip(["install"], ["numpy==1.26.4", "onnx==1.14.1"])
    return folder


def test_pytest_and_the_action_agree_and_change_nothing_beside_onnx_tf_or_on_python_3_9(tmp_path):
    """It is one test because the suite is installed once for each route, which is most of its time."""
    for name in ("tensorflow", "old"):
        (tmp_path / name).mkdir()
    (tmp_path / "old/mybackend.py").write_text(OLD_BACKEND)
    of_onnx_tf = Path(prepare(resolve("onnx-tf")).command[0]).parents[1]
    tensorflow = Maintainer(tmp_path / "tensorflow", of_onnx_tf, "onnx_tf.backend")
    old = Maintainer(tmp_path / "old", python_3_9(tmp_path / "python3.9"), "mybackend")
    before = [tensorflow.freeze(), old.freeze()]
    assert ("onnx-tf==" in before[0], "numpy==1.26.4" in before[1]) == (True, True)

    old.shell(shlex.join(["git", "clone", str(ROOT), str(tmp_path / "clone")]))
    [install] = re.findall(r"`uv (tool install .*?)`", (ROOT / "README.md").read_text())
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    old.shell(f"{find_uv_bin()} {install}", cwd=tmp_path / "clone", **places)
    tensorflow.step(1, tmp_path)
    tensorflow.step(2, tmp_path)
    assert re.fullmatch(r"folder=/.+/cases\nkey=\w{24}\n", (tmp_path / "output").read_text())

    for maintainer in (tensorflow, old):
        recorded = maintainer.shell(f"{tmp_path}/bin/onnx-conformance pytest --onnx-update-expectations -v")
        maintainer.step(4, tmp_path)
        rows = load([tmp_path / "onnx-results"]).table
        tests = {"/".join(case.split("/")[:4]) for case in rows["case"]}
        assert tests == set(re.findall(r"::(\S+?)\[", recorded))
        assert "pass" in set(rows["status"])
        assert "harness_error" not in set(rows["status"])
        maintainer.step(5, tmp_path)
        (tmp_path / "onnx-results").rename(maintainer.folder / "results")
    assert "onnx_tf.backend" in (tmp_path / "summary").read_text()
    assert "onnx 1.14.1 is older than opset 22" in " ".join(rows["message"])

    old.shell(f"{tmp_path}/bin/onnx-conformance pytest")
    (old.folder / "mybackend.py").write_text(OLD_BACKEND.replace("inputs)))", "[-x for x in inputs])))"))
    assert "with: onnx-conformance pytest" in old.shell(f"{tmp_path}/bin/onnx-conformance pytest", 1)
    assert "with: onnx-conformance pytest" in old.step(4, tmp_path, 1)
    assert [tensorflow.freeze(), old.freeze()] == before
