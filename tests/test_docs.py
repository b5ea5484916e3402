"""The manual's commands run, its links lead somewhere, and its findings are in the published results."""

import re
import shlex
import shutil
from pathlib import Path

import onnx
import pytest

from onnx_conformance.analysis.causes import witnesses
from onnx_conformance.analysis.table import load

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BACKEND = "from onnxruntime.backend import prepare"
MODEL = '<ir_version: 8, opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }'


def commands(page, program="onnx-conformance"):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", page.read_text())
    lines = [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]
    return [words[1:] for words in lines if words[:1] == [program]]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_order(cli, page):
    """Runs are cut to a few cases, since it is the words that are under test."""
    (cli.cwd / "mypackage").mkdir()
    (cli.cwd / "mypackage/backend.py").write_text(BACKEND)
    onnx.save(onnx.parser.parse_model(MODEL), cli.cwd / "model.onnx")
    cli("run", "Relu/v14/float32/basic", "--no-site", "--out", "small")
    shutil.copytree(cli.cwd / "small", cli.cwd / "reports")
    for words in commands(page):
        is_long = words[0] == "run" and "--shard" not in words
        cli(*words, *["--shard", "1/499"] * is_long, status=int(words[0] == "search"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    sorted({tuple(w) for page in PAGES for w in commands(page, "pytest") if w[0].startswith("--onnx")}),
    ids=" ".join,
)
def test_a_pytest_command_runs_in_a_repository_with_no_tests(pytester, words):
    pytester.makepyfile(**{"mypackage/backend": BACKEND})
    result = pytester.runpytest_subprocess(*words, "-k", "Conv/v22/float32 or Relu/v14/float32 or Trees")
    assert result.ret in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    assert result.parseoutcomes().keys() & {"passed", "failed", "xfailed"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.slow
def test_each_finding_fails_in_the_published_results_and_has_the_witness_that_it_claims():
    table = load([ROOT / "reports"]).table
    _, *parts = re.split(r"(?m)^## (\S+).*", (ROOT / "docs/findings.md").read_text())
    claims = [
        (runner, case, confirmation)
        for runner, text in zip(parts[::2], parts[1::2], strict=True)
        for case, confirmation in re.findall(r"\| `(\w+/[^`]+)` \| (\w+) \|", text)
    ]
    table = table[table["case"].isin([case for _, case, _ in claims])]
    statuses, witnessed = table.set_index(["runner", "case"])["status"], set(witnesses(table)["case"])
    assert len(claims) > 60
    for runner, case, confirmation in claims:
        assert statuses[runner, case] in ("wrong", "imprecise", "crash", "error"), case
        assert confirmation != "witness" or case in witnessed, case
