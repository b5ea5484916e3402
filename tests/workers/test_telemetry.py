"""Wherever onnxruntime is imported, the variable that its Privacy.md names is already set."""

import os
import subprocess
import sys

import pytest

from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.telemetry import SWITCHES_OFF

QUANTIZED = "quantization/Networks/v13/uint8/static/network:perceptron/form:qdq/weights:int8/per_channel:no"
WATCH = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime."):
        with open({log!r}, "a") as log:
            print(os.getpid(), os.environ.get("ORT_DISABLE_TELEMETRY"), file=log)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Even a failing test reports nothing.

sys.addaudithook(watch)
"""


@pytest.mark.parametrize(
    ("arguments", "processes"),
    [
        (["onnx_conformance", "export", QUANTIZED, "--out", "out"], 1),
        (["onnx_conformance", "run", QUANTIZED, "--runner", "onnxruntime", "--jobs", "2", "--no-site"], 2),
        (["pytest", "--onnx-backend", "onnxruntime.backend", "--onnx-select", QUANTIZED], 2),
    ],
    ids=["export", "run", "pytest"],
)
def test_telemetry_is_off_before_onnxruntime_is_imported(tmp_path, arguments, processes):
    log = tmp_path / "log"
    (tmp_path / "sitecustomize.py").write_text(WATCH.format(log=str(log)))
    variables = {name: value for name, value in os.environ.items() if name not in SWITCHES_OFF}
    variables["PYTHONPATH"] = str(tmp_path)
    subprocess.run([sys.executable, "-m", *arguments], cwd=tmp_path, env=variables, check=False)
    imports = [line.split() for line in log.read_text().splitlines()]
    assert len({process for process, _ in imports}) >= processes
    assert {value for _, value in imports} == {"1"}


def test_a_worker_has_each_switch_off_although_the_shell_has_it_on(monkeypatch, faulty):
    off = {
        "ORT_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "ENABLE_RUNTIME_UPTIME_TELEMETRY": "0",
    }
    for name, value in off.items():
        monkeypatch.setenv(name, "0" if value == "1" else "1")
    assert off.items() <= prepare(resolve(str(faulty("pass")))).variables.items()
