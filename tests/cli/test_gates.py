"""Broken backends, put to `run --expectations`, `diff` and pytest."""

import json
import shlex
import subprocess
import sys

import pytest

SOME = [f"operators/{name}/v13/float32/basic" for name in ("Abs", "Neg", "Relu")]
DIES_WHEN_USED = "if hoard: os.abort()\nhoard.append(1)"


def pytest_in(cli, *arguments):
    command = [sys.executable, "-m", "pytest", *map(str, arguments)]
    return subprocess.run(command, cwd=cli.cwd, capture_output=True, text=True, check=False)


@pytest.fixture
def gated(cli):
    (cli.cwd / "known.toml").touch()

    def gated(runner, status):
        gate = ["--expectations", "known.toml", "--out", "new", "--overwrite", "--no-site"]
        return cli("run", *SOME, "--runner", runner, *gate, status=status)

    return gated


def test_a_backends_own_import_error_is_its_error(cli, faulty, gated):
    gated(faulty("import a_missing_package"), status=1)
    assert cli.rows("new")[SOME[1], "faulty"].status == "error"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "more", "words"),
    [
        ("raise OSError('no device')", "def excuses(error): return True", "no verdict"),
        (DIES_WHEN_USED, "", "A crash that a fresh worker does not show"),
    ],
    ids=["harness_error", "crash"],
)
def test_every_gate_stops_it_until_the_advised_command_records_it(cli, faulty, gated, fault, more, words):
    cli.run(*SOME, "--runner", faulty("pass"), out="old")
    runner = faulty(fault, when="b'Add' not in model")
    with (runner / "adapter.py").open("a") as adapter:
        adapter.write(more)
    said = gated(runner, status=1)
    assert words in said.err
    cli("diff", "old", "new", status=1)

    [_, _, *advice] = shlex.split(said.err.rpartition("with: ")[2])
    checking = [word for word in advice if word != "--onnx-update-expectations"]
    failed = pytest_in(cli, *checking)
    assert failed.returncode == 1
    assert shlex.join(["pytest", *advice]) in failed.stdout
    assert pytest_in(cli, *advice).returncode == 0
    assert pytest_in(cli, *checking).returncode == 0
    gated(runner, status=0)


@pytest.mark.slow
def test_a_crash_after_other_cases_is_in_every_summary(cli, faulty):
    said = cli("run", *SOME, "--runner", faulty(DIES_WHEN_USED, when="True"), "--out", "out", "--no-site")
    assert "crash after other cases" in said.out
    assert json.loads(cli("report", "out", "--format", "json").out)["runners"]["faulty"]["flaky_crashes"] == 3
    assert 'errors="3"' in cli("report", "out", "--format", "junit").out
