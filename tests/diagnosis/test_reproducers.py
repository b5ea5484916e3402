"""What a reproducer's folder holds and withholds. Its scripts are run."""

import json
import os
import subprocess
import sys

import pytest

from onnx_conformance.workers.telemetry import SWITCHES_OFF
from onnx_conformance.workers.templates import write_runner

CASES = {
    "runtime": "operators/Neg/v13/float32/basic",
    "transformer": "operators/Neg/v13/float32/basic",
    "exporter": "exporters/ArrayApi/v18/float32/add/values:ordinary",
}
SETTINGS = """
public_options = ["device"]

[environment]
FARM_LOGIN = "secret-login"

[options]
device = "board-7"
fast = true
colour = "secret-by-default"
seat = 90210777
route = { via = "secret-inside" }
"""
# Each is the runner that `runners new` writes, with a fault, and with options that it insists on.
FAULTS = {
    "runtime": ("evaluator.run(None, feeds)", "[y + 1 for y in evaluator.run(None, feeds)]"),
    "transformer": (".SerializeToString()", ".SerializeToString().replace(b'Neg', b'Abs')"),
    "exporter": ('"add": "Add"', '"add": "Sub"'),
}
INSISTS = """
def configure_adapter(device, fast, colour, seat, route):
    assert (device, fast, colour[-5:], seat % 1000, route["via"][-6:]) == ("board-7", True, "typed", 777, "inside")
"""
VALUES = {
    "OPTION_COLOUR": "secret-typed",
    "OPTION_SEAT": "90210777",
    "OPTION_ROUTE": '{"via": "secret-inside"}',
}
WATCH = """
import os, runpy, sys

class Watch:
    def find_spec(self, name, *_):
        assert name != "onnx_conformance"
        if name in ("numpy", "onnx", "onnxruntime"):
            assert {switches!r}.items() <= os.environ.items(), "imported too early"

sys.meta_path.insert(0, Watch())
runpy.run_path("repro.py")
"""


def run_script(folder, **variables):
    """It fails if it imports this package, or a backend before telemetry is off."""
    variables |= {name: value for name, value in os.environ.items() if name not in SWITCHES_OFF}
    command = [sys.executable, "-B", "-c", WATCH.format(switches=SWITCHES_OFF)]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)


@pytest.mark.slow
@pytest.mark.parametrize("role", CASES)
def test_no_option_leaves_unless_it_is_public_and_the_script_still_shows_the_bug(cli, role):
    write_runner(farm := cli.cwd / "farm", role)
    adapter = (farm / "adapter.py").read_text().replace(*FAULTS[role])
    adapter = adapter.replace("(model):", "(model, **_):").replace(
        "dynamic, opset):", "dynamic, opset, **_):"
    )
    (farm / "adapter.py").write_text(adapter + INSISTS)
    (farm / "unused.py").write_text("KEY = 'secret-beside'")
    (farm / "requirements.txt").write_text("--index-url https://me:secret-token@packages.example/simple")
    (farm / "runner.toml").write_text((farm / "runner.toml").read_text() + SETTINGS)

    arguments = ["--runner", "./farm:colour=secret-typed", "--python", sys.executable, "--out", "bug"]
    assert "`python repro.py` fails" in cli("repro", CASES[role], *arguments).out
    for path in (path for path in cli.cwd.glob("bug/**/*") if path.is_file()):
        assert not any(secret in path.read_bytes() for secret in (b"secret-", b"90210777")), path
    report = (cli.cwd / "bug/README.md").read_text()
    assert all(words in report for words in (*VALUES, "FARM_LOGIN", "device = 'board-7'", "fast = True"))
    assert "Set OPTION_COLOUR first" in run_script(cli.cwd / "bug").stderr
    assert "Mismatch" in run_script(cli.cwd / "bug", **VALUES).stderr


@pytest.mark.parametrize(
    "runner", [("--runner", "onnxruntime"), ("--backend", "onnxruntime.backend")], ids=" ".join
)
@pytest.mark.slow
def test_a_script_switches_telemetry_off_before_it_imports_a_backend(cli, runner):
    cli("repro", CASES["runtime"], *runner, "--out", "bug")
    done = run_script(cli.cwd / "bug")
    assert (done.stdout, done.stderr) == ("The outputs are as expected.\n", "")


def test_a_runners_name_is_only_text_in_the_title(cli, faulty):
    folder = faulty("outputs[0] += 1")
    (folder / "runner.toml").write_text('name = "<img src=x> @all\\n# [a](b)"\nrole = "runtime"')
    cli("repro", CASES["runtime"], "--runner", folder, "--out", "bug")
    title = (cli.cwd / "bug/README.md").read_text().splitlines()[0]
    assert title == r"# Neg: wrong on &lt;img src=x&gt; \@all \# \[a\](b) 1.0"


COMMAND = """
import sys, onnx
from onnx.reference import ReferenceEvaluator

if sys.argv[1] != "--version":
    data = f"{sys.argv[1]}/test_data_set_0"
    model = ReferenceEvaluator(f"{sys.argv[1]}/model.onnx")
    [y] = model.run(None, {model.input_names[0]: onnx.numpy_helper.to_array(onnx.load_tensor(f"{data}/input_0.pb"))})
    onnx.save_tensor(onnx.numpy_helper.from_array(y + FAULT), f"{data}/output_0.pb")
"""


@pytest.mark.slow
def test_the_script_for_a_command_fails_until_the_command_is_fixed(cli):
    (folder := cli.cwd / "tool").mkdir()
    (folder / "main.py").write_text(COMMAND.replace("FAULT", "1"))
    command = [sys.executable, str(folder / "main.py")]
    (folder / "runner.toml").write_text(f'name = "tool"\nrole = "runtime"\ncommand = {json.dumps(command)}')
    assert "fails in the same way" in cli("repro", CASES["runtime"], "--runner", folder, "--out", "bug").out
    (folder / "main.py").write_text(COMMAND.replace("FAULT", "0"))
    assert run_script(cli.cwd / "bug", OPTION_COMMAND=json.dumps(command)).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["onnxruntime-web", "onnxruntime-node"])
def test_a_javascript_runner_has_a_script(cli, runner):
    assert (
        "`python repro.py` passes" in cli("repro", CASES["runtime"], "--runner", runner, "--out", "bug").out
    )
