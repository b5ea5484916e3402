"""The nightly workflow's own commands, rehearsed; `diff`; and a run on a Dask cluster."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from math import prod
from pathlib import Path

import pytest
import yaml
from distributed import LocalCluster

from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.workers.runners import resolve

WORKFLOW = (Path(__file__).parents[2] / ".github/workflows/nightly.yml").read_text()
RUN, *_, PUBLISH, SITE = re.findall(r"run: (onnx-conformance .*)", WORKFLOW)
ABS, NEG, RELU = (f"operators/{name}/v13/float32/basic" for name in ("Abs", "Neg", "Relu"))


def step(cli, command, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables |= {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md", "PROFILE": "smoke"}
    return subprocess.run(
        ["bash", "-c", command], cwd=cli.cwd, env=os.environ | variables, check=False
    ).returncode


def night(cli, runner, shards=("1/2", "2/2")):
    """The statuses that were published, the summary, and whether every shard's job succeeded."""
    subprocess.run(["rm", "-rf", "night", "summary.md"], cwd=cli.cwd, check=True)
    jobs = [step(cli, f"{RUN} {ABS} {NEG} {RELU}", RUNNER=str(runner), SHARD=shard) for shard in shards]
    assert step(cli, PUBLISH) == 0
    statuses = {case: row.status for (case, name), row in cli.rows("published").items() if name == "faulty"}
    return statuses, (cli.cwd / "summary.md").read_text(), not any(jobs)


@pytest.mark.slow
def test_three_nights_and_a_broken_install(cli, faulty):
    cli.run(RELU, "--runner", "reference", out="first")
    cli("publish", "first", "--to", "published")
    assert night(cli, faulty("pass"))[0] == {ABS: "pass", NEG: "pass", RELU: "pass"}

    statuses, summary, _ = night(cli, faulty("outputs[0] += 1"), shards=["1/2"])
    assert statuses == {ABS: "pass", NEG: "pass", RELU: "pass"}
    assert "not_run: 1" in summary
    assert "regressions: " not in summary

    statuses, summary, _ = night(cli, faulty("outputs[0] += 1"))
    assert statuses[NEG] == "wrong"
    assert f"| {NEG} | pass → wrong |" in summary

    with (faulty("pass") / "adapter.py").open("a") as adapter:
        adapter.write("import no_such_backend")
    kept, summary, succeeded = night(cli, cli.cwd / "faulty", shards=["1/1"])
    assert (kept, succeeded) == (statuses, False)
    assert "did not start" in summary

    history = json.loads((cli.cwd / "published/history.json").read_text())
    assert [point["counts"] for point in history["points"]["faulty"]] == [
        {"pass": 3},
        {"pass": 3},
        {"pass": 2, "wrong": 1},
    ]
    assert cli.rows("published")[RELU, "reference"].status == "pass"
    assert step(cli, SITE) == 0
    assert f"{NEG}  pass → wrong" in (cli.cwd / "pages/runners/faulty.html").read_text()


def test_the_workflow_names_runners_that_exist_and_have_a_latest_release():
    jobs = yaml.safe_load(WORKFLOW)["jobs"].values()
    matrices = [job["strategy"]["matrix"] for job in jobs if "strategy" in job]
    for matrix in matrices:
        axes = [values for key, values in matrix.items() if key != "exclude"]
        assert prod(map(len, axes)) <= 256  # GitHub's limit.
    runners = [runner for matrix in matrices for runner in matrix["runner"]]
    names = {runner if isinstance(runner, str) else runner["name"] for runner in runners}
    assert len(names) > 20
    assert all("{version}" not in "".join(resolve(f"{name}==latest").requirements) for name in names)


@pytest.mark.slow
def test_a_regression_that_a_fresh_worker_does_not_show_is_flaky(cli, faulty):
    cli.run(ABS, NEG, "--runner", faulty("pass"), out="old")
    spoiled = faulty("outputs[0] += len(hoard); hoard.append(1)", when="b'Neg' in model or b'Abs' in model")
    assert cli.run(ABS, NEG, "--runner", spoiled, out="unconfirmed")[NEG, "faulty"].status == "wrong"
    assert "regressions: 1" in cli("diff", "old", "unconfirmed", status=1).out
    assert (
        cli.run(ABS, NEG, "--runner", spoiled, "--baseline", "old", out="new")[NEG, "faulty"].status == "pass"
    )
    assert "flaky: 1" in cli("diff", "old", "new").out


def test_diff_separates_the_kinds_of_change_and_keeps_messages_as_text(cli, write_journal):
    def rows(**results):
        return [
            Row(f"cases/{name}", Verdict(Status(result.split()[0]), "<img> | @you"), digest=result.split()[1])
            for name, result in results.items()
        ]

    old = rows(a="pass 1", b="wrong 1", c="pass 1", d="pass 1", e="error 1", f="pass 1", same="wrong 1")
    new = rows(
        a="crash 1", b="pass 1", c="wrong 2", e="wrong 1", f="harness_error 1", g="wrong 1", same="wrong 1"
    )
    write_journal(old, folder="old")
    write_journal(new, folder="new", versions={"backend": "2.0"})
    out = cli("diff", "old", "new", status=1).out
    assert dict(re.findall(r"(?m)^  (\w+): 1 .*\n    cases/(\w+)", out)) == {
        "regressions": "a",
        "fixes": "b",
        "changed": "c",
        "removed": "d",
        "shifted": "e",
        "not_run": "f",
        "added": "g",
    }
    assert out.startswith("backend 1.0 → backend 2.0")
    assert r"&lt;img&gt; \| \@you" in cli("diff", "old", "new", "--format", "markdown", status=1).out
    assert "No change" in cli("diff", "new", "new").out


def test_a_missing_shard_is_no_regression_and_no_pass(cli, write_journal):
    both = [Row(case, Verdict(Status.PASS)) for case in (ABS, NEG)]
    write_journal(both, folder="old")
    write_journal(both[:1], folder="new", shard="1/2")
    assert re.search(f"not_run: 1 .*\n    {NEG}", cli("diff", "old", "new", status=1).out)


@pytest.mark.slow
def test_a_cluster_gives_the_rows_of_a_plain_run_though_a_worker_is_killed(cli, faulty):
    gate = cli.cwd / "gate"
    runner = faulty(f"open({str(gate)!r}, 'a').write(f'{{os.getppid()}} '); time.sleep(0.02)")
    arguments = [
        "operators/Abs/v13/float32",
        "operators/Neg/v13",
        "--runner",
        runner,
        "--runner",
        "reference",
    ]
    plain = cli.run(*arguments, out="plain")
    gate.write_text("")
    with LocalCluster(n_workers=2, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as cluster:
        process = cli.start(
            "run", *arguments, "--scheduler", cluster.scheduler_address, "--out", "out", "--no-site"
        )
        while not gate.read_text() and process.poll() is None:
            time.sleep(0.005)
        os.kill(int(gate.read_text().split()[0]), signal.SIGKILL)
        _, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    assert str(process.pid) not in gate.read_text().split()
    assert cli.rows() == plain
    assert load([cli.cwd / "out"]).columns[0].is_complete


def test_an_address_that_is_no_scheduler_is_one_line(cli):
    assert "no Dask scheduler" in cli("run", RELU, "--scheduler", "nonsense://x", status=2).err
