"""Which interpreter runs a backend when `--python` is not given."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from onnx_conformance.errors import InputError
from onnx_conformance.workers.environments import environment_of, prepare
from onnx_conformance.workers.runners import resolve, resolve_all


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """Makes an active environment that has modules of these names, and gives its interpreter."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "theirs"))

    def make(*modules):
        venv.create(tmp_path / "theirs", symlinks=True)
        [packages] = tmp_path.glob("theirs/lib/*/site-packages")
        for module in modules:
            (packages / f"{module}.py").write_text("raise SystemExit('only a worker may import this')")
        return tmp_path / "theirs/bin/python"

    return make


def interpreter(*runners, backends=(), python=None):
    return resolve_all(runners, backends, python)[0].own_python


def test_a_backend_runs_in_the_active_environment_that_has_it(theirs, caplog):
    python = theirs("mine", "onnx")
    assert interpreter(backends=["mine.backend"]) == python
    assert str(python) in caplog.text
    assert str(interpreter(backends=["mine.backend"], python=sys.executable)) == sys.executable


def test_a_backend_in_the_current_folder_gets_the_active_environments_packages(theirs, tmp_path):
    (tmp_path / "local.py").touch()
    python = theirs("onnx")
    assert interpreter(backends=["local"]) == python


def test_an_active_environment_without_the_backend_is_passed_over(theirs):
    theirs("onnx", "numpy")
    assert interpreter(backends=["onnxruntime.backend"]) is None
    with pytest.raises(InputError, match="Activate the environment that has it"):
        interpreter(backends=["mine.backend"])


def test_condas_base_is_not_taken_for_a_choice(theirs, monkeypatch):
    python = theirs("onnxruntime", "onnx")
    monkeypatch.setenv("CONDA_PREFIX", os.environ.pop("VIRTUAL_ENV"))
    for name, expected in {"base": None, "work": python}.items():
        monkeypatch.setenv("CONDA_DEFAULT_ENV", name)
        assert interpreter(backends=["onnxruntime.backend"]) == expected


def test_only_runners_whose_backend_the_user_installs_follow_the_active_environment(theirs, faulty):
    python = theirs("onnxruntime", "onnx", "numpy", "ml_dtypes", "tract")
    (pinned := faulty("pass", name="pinned")).joinpath("requirements.txt").write_text("numpy")
    assert [interpreter(name) for name in ("onnxruntime", str(faulty("pass")))] == [python, python]
    for name in ("reference", "oracle", "tract", "onnxruntime==1.32.0", str(pinned)):
        assert interpreter(name) is None


def test_the_installed_onnxruntime_is_used_and_the_pinned_release_has_the_pins():
    assert environment_of(resolve("onnxruntime")) is None
    pinned = resolve("onnxruntime==1.32.0")
    assert pinned.is_locked
    assert pinned.requirements == tuple((pinned.folder / "requirements.txt").read_text().splitlines())


def test_a_command_finds_the_users_python_although_that_cannot_import_the_suite(theirs, tmp_path):
    python = theirs()
    (folder := tmp_path / "c").mkdir()
    (folder / "runner.toml").write_text('name = "c"\nrole = "runtime"\ncommand = ["python", "run.py"]')
    launch = prepare(resolve_all([str(folder)], python=str(python))[0])
    assert shutil.which("python", path=launch.variables["PATH"]) == str(python)
    subprocess.run([launch.command[0], "-c", "import onnx_conformance"], env=launch.variables, check=True)
