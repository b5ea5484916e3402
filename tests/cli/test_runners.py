import shutil
import sys
import textwrap

import pytest

RELU = "operators/Relu/v13/float32/basic"


@pytest.fixture(autouse=True)
def own_cache(cli):
    cli.variables["ONNX_CONFORMANCE_CACHE"] = str(cli.cwd / "cache")


def statuses(rows):
    return [row.status for row in rows.values()]


@pytest.mark.parametrize("role", ["runtime", "transformer"])
@pytest.mark.slow
def test_a_new_runner_works_as_it_is(cli, role):
    cli("runners", "new", "mine", "--role", role)
    assert "pass: inputs in order" in cli("runners", "doctor", "./mine").out
    assert statuses(cli.run(RELU, "--runner", "./mine")) == ["pass"]
    assert "not empty" in cli("runners", "new", "mine", status=2).err


def test_the_doctor_advises_on_what_fails(cli, faulty):
    out = cli("runners", "doctor", faulty("outputs.reverse()", when="True")).out
    assert "wrong: outputs in order" in out
    assert "in the model's order" in out
    cli("runners", "doctor", faulty("raise ValueError", when="True"), status=1)


def test_a_package_registers_a_runner_by_an_entry_point(cli, faulty):
    (cli.cwd / "theirs").mkdir()
    (cli.cwd / "theirs/__init__.py").write_text("raise SystemExit('only a worker may import this')")
    shutil.move(faulty("pass", name="plugged"), cli.cwd / "theirs")
    (info := cli.cwd / "theirs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[onnx_conformance.runners]\nplugged = theirs.plugged\n")
    assert "plugged" in cli("runners", "list").out
    assert list(cli.run(RELU, "--runner", "plugged")) == [(RELU, "plugged")]


def test_python_runs_a_runner_on_the_users_interpreter_and_builds_nothing(cli, faulty):
    folder = faulty("assert os.environ['WRAPPED']", when="True")
    (folder / "requirements.txt").write_text("never-installed==0")
    (wrapper := cli.cwd / "python").write_text(f'#!/bin/sh\nWRAPPED=1 exec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    assert statuses(cli.run(RELU, "--runner", folder, "--python", wrapper)) == ["pass"]
    assert not (cli.cwd / "cache").exists()
    assert "neither a Python" in cli("run", "--python", "nowhere", status=2).err


def test_an_absent_execution_provider_is_said_and_not_replaced(cli):
    runner = "onnxruntime:provider=NoSuchExecutionProvider"
    assert (
        "has no NoSuchExecutionProvider" in cli("run", RELU, "--runner", runner, "--out", "out", status=1).err
    )
    assert statuses(cli.rows()) == ["harness_error"]


def test_a_missing_prerequisite_is_one_line(cli, faulty):
    folder = faulty("pass")
    (folder / "runner.toml").write_text('name = "r"\nrole = "runtime"\nneeds = ["no-cc|no-clang"]')
    assert (
        cli("runners", "install", folder, status=1).err
        == "r is not ready: it needs no-cc or no-clang, which is not on PATH\n"
    )


@pytest.mark.slow
def test_an_environment_is_built_once_rebuilt_if_unfinished_and_pruned(cli):
    (folder := cli.cwd / "negator").mkdir()
    (folder / "runner.toml").write_text('name = "negator"\nrole = "runtime"\nsize = "70 MB"')
    (folder / "requirements.txt").write_text("numpy<2")
    (folder / "adapter.py").write_text(
        "versions = dict\ndef load(model): return lambda feeds: [-x for x in feeds.values()]"
    )
    together = [cli.start("runners", "install", folder) for _ in range(3)]
    assert "".join(process.communicate()[1] for process in together).count("It takes about 70 MB") == 1
    assert [process.returncode for process in together] == [0, 0, 0]

    [mark] = cli.cwd.glob("cache/environments/*/finished")
    mark.unlink()
    shutil.rmtree(mark.parent / "lib")
    rows = cli.run("Neg/v13/float32/basic", "Neg/v13/bfloat16/basic", "--runner", folder)
    assert statuses(rows) == ["harness_error", "pass"]  # Its environment has no ml_dtypes.
    assert "Removed" in cli("runners", "prune").out
    assert not mark.parent.exists()


@pytest.mark.slow
def test_a_command_that_is_given_a_test_folder_is_a_runner(cli):
    (folder := cli.cwd / "with space").mkdir()
    (folder / "runner.toml").write_text(
        f'name = "c"\nrole = "runtime"\ncommand = ["{sys.executable}", "{{runner}}/run.py", "{{folder}}"]'
    )
    program = """
        import os, shutil, sys
        if sys.argv[1] == "--version":
            sys.exit(print("copier 2.5"))
        os.chdir(sys.argv[1])
        model = open("model.onnx", "rb").read()
        if b"Abs" in model: os.abort()
        if b"Exp" in model: sys.exit(77)
        if b"Neg" in model: sys.exit("it broke")
        shutil.copy("test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb")
    """
    (folder / "run.py").write_text(textwrap.dedent(program))
    cases = [f"{name}/v13/float32/basic" for name in ("Abs", "Exp", "Neg", "Relu")]
    rows = cli.run(*cases, "Cast/v13/float64/same", "--runner", folder)
    assert statuses(rows) == ["crash", "pass", "unsupported", "error", "wrong"]
    assert '"run": "2.5"' in cli("report", "out", "--format", "json").out
