import json
import os
import re
import signal
import time

import psutil
import pytest

RELU = "operators/Relu/v13/float32/basic"
SOME = tuple(f"operators/{name}/v13/float32" for name in ("Abs", "Neg", "Relu"))


def test_a_plain_run_is_the_smoke_profile_on_two_runners_with_a_summary_and_a_site(cli):
    out = cli("run").out
    rows = cli.rows("onnx-results")
    for_others = re.compile("^exporters/|/autograd|/preserved")  # For exporters, importers and transformers.
    listed = {case for case in cli("list").out.split() if not for_others.search(case)}
    assert {case for case, _ in rows} == listed
    assert rows[RELU, "onnxruntime"].status == rows[RELU, "reference"].status == "pass"
    assert not [row for row in rows.values() if row.status in ("harness_error", "not_run")]
    assert "onnxruntime" in out
    assert (cli.cwd / "onnx-results/site/index.html").as_uri() in out


@pytest.mark.slow
def test_a_later_run_adds_a_column_and_sets_earlier_results_aside(cli):
    cli("run", RELU, "--runner", "onnxruntime")
    cli("run", RELU, "--runner", "oracle")
    cli("run", "Abs/v13/float32/basic", "--runner", "oracle")
    assert set(cli.rows("onnx-results")) == {(RELU, "onnxruntime"), (RELU.replace("Relu", "Abs"), "oracle")}
    [earlier] = (cli.cwd / "onnx-results/earlier").iterdir()
    assert set(cli.rows(earlier)) == {(RELU, "oracle")}


@pytest.mark.slow
def test_results_in_a_named_folder_are_replaced_only_when_asked(cli):
    first = cli.run(RELU, "--runner", "onnxruntime")
    assert "--overwrite" in cli("run", "Abs", "--runner", "onnxruntime", "--out", "out", status=2).err
    assert "another selection" in cli("run", "Abs", "--out", "out", "--resume", status=2).err
    assert cli.rows() == first
    assert cli.run("Abs/v13/float32/basic", "--runner", "onnxruntime", "--overwrite").keys() != first.keys()


@pytest.mark.slow
def test_jobs_and_shards_give_the_rows_of_a_plain_run(cli):
    plain = cli.run(*SOME, "--runner", "onnxruntime", "--jobs", 1, out="plain")
    assert cli.run(*SOME, "--runner", "onnxruntime", "--jobs", 2, out="jobs") == plain
    assert len(cli.run(*SOME, "--runner", "onnxruntime", "--shard", "2/2")) == len(plain) // 2
    assert cli.run(*SOME, "--runner", "onnxruntime", "--shard", "1/2") == plain


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
@pytest.mark.slow
def test_an_interrupted_run_leaves_no_process_and_resumes_to_the_same_rows(cli, faulty, jobs, how):
    hang = "os.fork(); open('hung', 'w'); ctypes.PyDLL(None).sleep(600)"
    fault = f"os.chdir({str(cli.cwd)!r})\nif not os.path.exists('mended'):\n    {hang}"
    arguments = (*SOME, "--runner", faulty(fault, when="b'Relu' in model"), "--jobs", jobs)
    process = cli.start("run", *arguments, "--out", "out", start_new_session=True)
    wait_until((cli.cwd / "hung").exists)
    wait_until(lambda: len((cli.cwd / "out/faulty.jsonl").read_text().splitlines()) > 1)
    family = psutil.Process(process.pid).children(recursive=True)
    if how == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    _, err = process.communicate(timeout=120)
    wait_until(lambda: not any(map(is_alive, family)))
    assert "Traceback" not in err
    assert {"pass", "not_run"} <= {row.status for row in cli.rows().values()}

    (cli.cwd / "mended").touch()
    with (cli.cwd / "out/faulty.jsonl").open("a") as journal:
        journal.write('{"case": "operators/Rel')
    assert cli.run(*arguments, "--resume") == cli.run(*arguments, out="unbroken")


def test_a_backend_that_refuses_everything_scores_zero(cli, faulty):
    rows = cli.run(*SOME, "--runner", faulty("raise NotImplementedError", when="True"))
    assert {row.status for row in rows.values()} == {"unsupported", "unspecified"}
    summary = json.loads(cli("report", "out", "--format", "json").out)["runners"]["faulty"]
    assert (summary["score"], summary["cells"]) == (0, {"supported": 0, "tested": 3})


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("adapter.py", "import a_missing_backend", "a_missing_backend"),
        ("adapter.py", "import os; os.abort()", "SIGABRT"),
        ("adapter.py", "versions = dict", "load()"),
        ("adapter.py", "versions = dict\ndef load(model): import a_missing_backend", "a_missing_backend"),
        ("requirements.txt", "numpy==1\nnumpy==2", "could not be built"),
    ],
)
@pytest.mark.slow
def test_a_runner_that_cannot_start_is_reported_once_and_accused_of_nothing(
    cli, faulty, file, content, words
):
    cli.variables["ONNX_CONFORMANCE_CACHE"] = str(cli.cwd / "cache")
    folder = faulty("pass")
    (folder / file).write_text(content)
    arguments = (SOME[0], "--runner", folder, "--runner", "onnxruntime")
    said = cli("run", *arguments, "--out", "out", status=1)
    assert (said.out + said.err).count(words) == 1
    assert {(runner, row.status) for (_, runner), row in cli.rows().items()} == {
        ("faulty", "harness_error"),
        ("onnxruntime", "pass"),
    }

    (folder / file).unlink()
    faulty("pass")
    assert {row.status for row in cli.run(*arguments, "--resume").values()} == {"pass"}


def test_any_onnx_backend_module_runs_without_an_adapter(cli):
    rows = cli.run(RELU, "Abs/v1/float32/basic", "--backend", "onnxruntime.backend")
    assert [row.status for row in rows.values()] == ["unsupported", "pass"]


@pytest.mark.slow
def test_expectations_gate_a_run(cli, faulty):
    arguments = ("run", "Neg/v13/float32/basic", "--runner", faulty("outputs = []"), "--no-site")
    file = cli.cwd / "known.toml"
    file.write_text("")
    assert "A new failure" in cli(*arguments, "--expectations", file, status=1).err
    file.write_text('[faulty]\nNeg = "wrong"')
    cli(*arguments, "--expectations", file)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--runner", "onnxrutime"], "Did you mean 'onnxruntime'"),
        (["run", "--runner", "onnxruntime:fast"], "unoptimized"),
        (["run", "--runner", "onnxruntime==new"], "not a release number"),
        (["run", "--backend", "no_such_backend"], "no module 'no_such_backend'"),
        (["run", "Rleu"], "Did you mean 'Relu'"),
        (["run", "--jobs", "0"], "--jobs"),
        (["run", "--timeout", "nan"], "positive number"),
        (["run", "--shard", "0/2"], "from 1 to N"),
        (["run", "--profil", "core"], "--profile"),
        (["run", "--expectations", "file"], "not valid TOML"),
        (["run", RELU, "--out", "file/out"], "Cannot write"),
        (["run", "--cases", "."], "no test folder"),
        (["report", "file"], "not a journal"),
        (["report", "nowhere"], "does not exist"),
        (["explain", "Relu"], "Name one"),
    ],
)
def test_bad_input_gets_a_short_message_and_status_two(cli, arguments, words):
    (cli.cwd / "file").write_text("some words\n")
    err = cli(*arguments, status=2).err
    assert words in err
    assert len(err.splitlines()) <= 4
    assert not (cli.cwd / "onnx-results").exists()


def test_a_library_that_builds_a_case_prints_no_advice(cli):
    case = "quantization/Networks/v13/uint8/static/network:perceptron/form:qdq/weights:int8/per_channel:no"
    assert cli("run", case, "--runner", "onnxruntime", "--jobs", 1, "--no-site").err == ""
