"""Each runner's pins have wheels on the other platforms, or its runner.toml says that they have not."""

import platform
import sys
from pathlib import Path

import pytest

from onnx_conformance.errors import StartError
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import built_in, resolve, resolve_all
from onnx_conformance.workers.uv_commands import Uv

TARGETS = {"darwin-arm64": "aarch64-apple-darwin", "linux-aarch64": "aarch64-manylinux_2_35"}
PINNED = [name for name, folder in built_in().items() if (folder / "requirements.txt").exists()]
PINNED += ["onnxruntime:openvino", "onnxruntime:webgpu", "onnxruntime:cuda"]


@pytest.fixture(scope="module")
def uv():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MACOSX_DEPLOYMENT_TARGET", "15.0")
        return Uv(Path(sys.executable), Path.cwd())


def resolved(uv, name, target):
    """The names of the packages, each of which has a wheel."""
    runner = resolve(name)
    options = ["--python-platform", target, "--python-version", runner.settings.python or "3.11"]
    arguments = ["compile", "--no-deps", "--only-binary", ":all:", "--no-header", "--no-annotate", *options]
    pins = (runner.folder / runner.settings.requirements).read_text().splitlines()
    return {line.partition("==")[0] for line in uv.pip(arguments, pins).splitlines()}


@pytest.mark.slow
@pytest.mark.parametrize("where", TARGETS)
@pytest.mark.parametrize("name", PINNED)
def test_the_pins_have_wheels_unless_the_runner_says_otherwise(uv, name, where):
    if where in resolve(name).settings.lacks_platforms:
        with pytest.raises(StartError, match="wheels"):
            resolved(uv, name, TARGETS[where])
        return
    packages = resolved(uv, name, TARGETS[where])
    assert "numpy" in packages
    pins = (resolve(name).folder / resolve(name).settings.requirements).read_text()
    for framework in ("tensorflow", "xgboost"):  # Markers choose among the builds of these.
        builds = packages & {framework, f"{framework}-cpu"}
        assert len(builds) == (f"{framework}-cpu" in pins)


def test_a_platform_without_wheels_is_said_before_anything_is_built(monkeypatch, tmp_path):
    monkeypatch.setenv("ONNX_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    with pytest.raises(StartError, match=r"no wheels for Linux on Arm.*--python"):
        prepare(resolve("tract"))
    assert not (tmp_path / "cache").exists()
    assert prepare(resolve_all(["tract"], python=sys.executable)[0]).command[0] == sys.executable


def test_the_manual_names_the_runners_that_lack_a_platform():
    manual = (Path(__file__).parents[2] / "docs/installing.md").read_text()
    for where, title in {"linux-aarch64": "Linux on Arm", "darwin-arm64": "macOS on Apple silicon"}.items():
        [row] = [line for line in manual.splitlines() if line.startswith(f"| {title}")]
        lacking = {name for name in PINNED if where in resolve(name).settings.lacks_platforms}
        assert set(row.split("|")[2].split("`")[1::2]) == lacking
