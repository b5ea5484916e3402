"""A maintainer of a small backend, from nothing to a green gate."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

README = (Path(__file__).parents[2] / "README.md").read_text()
CLAIM = ("--operators", "Add,Conv,Relu", "--types", "float32", "--opsets", "13-21")


@pytest.fixture
def theirs(cli):
    (cli.cwd / "mypackage").mkdir()
    shutil.copy(Path(__file__).with_name("accelerator.py"), cli.cwd / "mypackage/backend.py")
    (cli.cwd / "pyproject.toml").write_text('[project]\nname = "mypackage"  # Ours.\n')
    return cli


def command(cli, program, *arguments):
    module = program.replace("-", "_")
    return subprocess.run(
        [sys.executable, "-m", module, *arguments], cwd=cli.cwd, capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_readmes_three_commands_lead_to_a_green_gate_that_lists_only_what_is_broken(theirs):
    block = re.search(r"(?s)maintain a backend.*?```sh\n(.*?)```", README)[1]
    commands = [shlex.split(line, comments=True) for line in block.splitlines()]
    assert [command(theirs, *words).returncode for words in commands] == [0, 0, 0]

    text = (theirs.cwd / "pyproject.toml").read_text()
    table = tomllib.loads(text)["tool"]["onnx-conformance"]
    assert (len(table["operators"]), table["types"], table["opsets"]) == (12, ["float32", "int64"], "13-21")
    assert "# Ours." in text
    known = tomllib.loads((theirs.cwd / "onnx-expectations.toml").read_text())["mypackage.backend"]
    # onnxruntime, which does its work, has no int64 Gemm or Relu.
    assert {re.search("[A-Z][a-z]+", query)[0] for query in known} == {"Conv", "Gemm", "Relu"}
    assert len(known) <= 5

    assert command(theirs, "pytest").returncode == 0
    assert command(theirs, "pytest", "--onnx-select", "Conv").returncode == 0
    assert (
        "share of the claim that holds"
        in theirs("run", "--expectations", "onnx-expectations.toml", "--no-site").out
    )
    support = theirs("report", "onnx-results", "--format", "support").out
    assert re.search(r"\| Conv \| 13-21 \| float32 \| \d+ of \d+ \| .*SAME_LOWER", support)
    assert re.search(r"\| Add \| 13-21 \| float32, int64 \| (\d+) of \1 \|  \|", support)

    backend = theirs.cwd / "mypackage/backend.py"
    backend.write_text(backend.read_text().replace('"Softmax",', ""))
    refusing = command(theirs, "pytest")
    assert (refusing.returncode, "unsupported  operators/Softmax" in refusing.stdout) == (1, True)


@pytest.mark.slow
def test_a_bug_shows_once_its_cases_have_an_opset_that_the_backend_takes(theirs):
    case = "operators/Conv/v11/float32/automatic/auto_pad:SAME_LOWER/stride:1/dilation:1"
    [unclaimed] = theirs.run(case, "--backend", "mypackage.backend", out="plain").values()
    [claimed] = theirs.run(case, "--backend", "mypackage.backend", *CLAIM).values()
    assert (unclaimed.status, claimed.status) == ("unsupported", "wrong")
    assert "stamped with opset 13" in claimed.message


@pytest.mark.slow
def test_a_claim_plans_only_its_cases_and_is_not_ranked(theirs):
    rows = theirs.run("--profile", "core", "--backend", "mypackage.backend", *CLAIM)
    assert {case for case, _ in rows} <= set(theirs("list", "--profile", "core", *CLAIM).out.split())
    failing = [case for (case, _), row in rows.items() if row.status not in ("pass", "unspecified")]
    assert {case.split("/")[4] for case in failing} == {"automatic", "unknown_rank"}
    summary = json.loads(theirs("report", "out", "--format", "json").out)["runners"]["mypackage.backend"]
    assert (summary["ranked"], summary["score"] < 0.01, summary["headline"] > 0.9) == (False, True, True)


def test_a_selection_outside_the_scope_is_bad_input(theirs):
    assert "scope" in theirs("run", "Abs", "--backend", "mypackage.backend", *CLAIM, status=2).err
