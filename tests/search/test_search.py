"""`search`, from the command line and from pytest."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.execution.bench import close_workers, start_all
from onnx_conformance.search.reducing import Failure, reduce
from onnx_conformance.search.trials import case_of, verdict_on
from onnx_conformance.workers.runners import resolve

PLANTED = Path(__file__).parents[2] / "benchmarks/planted"
THREE = f"{PLANTED}:faults=mul-self+argmax-last-raises+cumsum-both-dies"
SCOPE = ("--operators", "ArgMax,CumSum,Mul,Neg,Relu", "--types", "float32,int64", "--opsets", "18")

pytestmark = pytest.mark.slow


def search(cli, runner, out, *options, status=1):
    done = cli("search", "--runner", runner, "--out", out, *options, status=status)
    return json.loads((cli.cwd / out / "search.json").read_text()), done


def essence(found):
    return {key: value for key, value in found.items() if key != "seconds"}


@pytest.fixture(scope="module")
def found(module_cli):
    return search(module_cli, THREE, "three", *SCOPE, "--models", "200", "--jobs", "1")[0]


def test_each_planted_fault_is_one_small_finding_that_names_its_conditions(found):
    by_status = {finding["status"]: finding for finding in found["findings"]}
    assert (found["format"], found["models"], len(found["findings"])) == (1, 200, 3)
    assert (by_status["wrong"]["nodes"], by_status["wrong"]["operators"]) == (2, ["Mul"])
    assert by_status["wrong"]["conditions"] == ["Mul reads any node", "Mul reads one value twice"]
    assert by_status["error"]["conditions"] == ["ArgMax has keepdims = 0", "ArgMax has select_last_index = 1"]
    assert by_status["crash"]["conditions"] == ["CumSum has exclusive = 1", "CumSum has reverse = 1"]


def test_it_tells_what_the_fixed_suite_shows_from_what_is_new(found, module_cli):
    by_status = {finding["status"]: finding for finding in found["findings"]}
    assert by_status["wrong"]["new"]
    assert by_status["wrong"]["confirmed"].startswith("reference")
    [row] = module_cli.run(by_status["crash"]["shown_by"], "--runner", THREE, out="shown").values()
    assert (by_status["crash"]["new"], row.status) == (False, "crash")


def test_findings_replay_as_test_folders_and_pass_on_a_sound_backend(found, module_cli):
    rows = module_cli.run("--cases", "three/findings", "--runner", THREE, "--runner", "onnxruntime")
    expected = {f"cases/{finding['name']}": finding["status"] for finding in found["findings"]}
    assert {case: row.status for (case, runner), row in rows.items() if runner != "onnxruntime"} == expected
    assert {row.status for (_, runner), row in rows.items() if runner == "onnxruntime"} == {"pass"}
    for finding in found["findings"]:
        folder = module_cli.cwd / "three" / finding["folder"]
        assert subprocess.run([sys.executable, "repro.py"], cwd=folder, capture_output=True).returncode
        assert finding["conditions"][0] in (folder / "README.md").read_text()


def test_an_interrupted_search_in_two_jobs_keeps_its_findings_and_resumes_to_the_same_end(found, cli):
    options = (*SCOPE, "--models", "200", "--jobs", "2")
    process = cli.start("search", "--runner", THREE, "--out", "again", *options)
    while not any((cli.cwd / "again/findings").glob("*")):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), "--resume" in process.communicate()[1]) == (130, True)
    assert "--resume" in cli("search", "--runner", THREE, "--out", "again", *options, status=2).err
    assert (
        "seed"
        in cli(
            "search", "--runner", THREE, "--out", "again", "--resume", "--seed", "1", *options, status=2
        ).err
    )
    assert essence(search(cli, THREE, "again", "--resume", *options)[0]) == essence(found)


def test_a_cluster_finds_the_same(found, cli):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        on_cluster, _ = search(
            cli, THREE, "far", *SCOPE, "--models", "200", "--scheduler", cluster.scheduler_address
        )
    assert essence(on_cluster) == essence(found)


def test_pytest_fails_until_the_expectations_list_each_finding(pytester):
    runner = f"{PLANTED}:faults=mul-self"
    options = ["--onnx-runner", runner, "--onnx-search", "60", "--onnx-operators", "Mul,Neg"]
    result = pytester.runpytest_subprocess(*options)
    result.assert_outcomes(failed=1)
    [folder] = pytester.path.glob(".pytest_cache/d/onnx-search/*/findings/*")
    pytester.makefile(
        ".toml", **{"onnx-expectations": f'["planted:faults=mul-self"]\n"cases/{folder.name}" = "wrong"'}
    )
    pytester.runpytest_subprocess(*options).assert_outcomes(xfailed=1)


def test_a_hang_is_shrunk_and_survived(cli, faulty):
    runner = faulty("time.sleep(600)", when="b'Relu' in model and b'Abs' in model")
    options = (
        "--operators",
        "Abs,Relu",
        "--types",
        "float32",
        "--timeout",
        "1",
        "--models",
        "8",
        "--jobs",
        "1",
    )
    found, _ = search(cli, runner, "out", *options)
    assert {finding["status"] for finding in found["findings"]} == {"timeout"}
    assert min(finding["nodes"] for finding in found["findings"]) == 2


def test_a_sound_backend_has_no_findings(cli):
    found, done = search(cli, "oracle", "out", "--models", "300", "--jobs", "1", status=0)
    assert (found["findings"], found["counts"]["pass"]) == ([], 300)
    assert "Findings: 0 new" in done.out


def test_a_real_optimizers_bug_is_found_and_shrunk(cli):
    options = ("--operators", "Neg,Squeeze", "--models", "800", "--jobs", "1")
    found, _ = search(cli, "onnxoptimizer", "out", *options)
    assert ["Squeeze reads Squeeze" in finding["conditions"] for finding in found["findings"]].count(
        True
    ) in (1, 2)


def test_a_backend_that_refuses_everything_is_not_called_sound(cli, faulty):
    runner = faulty("raise NotImplementedError", when="True")
    assert "answered none" in search(cli, runner, "out", "--models", "5", "--jobs", "1", *SCOPE)[1].err


def test_a_folder_with_other_files_is_left_alone(cli):
    (cli.cwd / "notes.txt").write_text("mine")
    assert "not empty" in cli("search", "--runner", "oracle", "--out", ".", "--resume", status=2).err
    assert "exporter" in cli("search", "--runner", "torch", "--out", "new", status=2).err
    assert [path.name for path in cli.cwd.iterdir()] == ["notes.txt"]


def test_an_exception_on_a_model_whose_shape_depends_on_rounding_is_left_out(faulty):
    runner = faulty("raise RuntimeError('no')", when="b'Elu' in model and b'NonZero' in model")
    started, witness = start_all([resolve(str(runner)), resolve("reference")], 60)
    model = parser.parse_model('<opset_import: ["": 18]> g () => (y) { t = Elu(x) y = NonZero(t) }')
    sketch = Sketch.of(model, {"x": np.array([-1e-9], np.float32)})
    failure = Failure(0, sketch, verdict_on(case_of(sketch, started.runner.claim), started, 60))
    assert failure.verdict.status == "error"
    assert reduce(failure, [], started, witness, 60).fault.doubt == "the answer depends on rounding"
    close_workers()
