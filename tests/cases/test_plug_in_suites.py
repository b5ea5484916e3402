"""Another package adds a suite by an entry point."""

import json
import subprocess

import pytest
from uv import find_uv_bin

PROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "acme-cases"
version = "1"

[project.entry-points."onnx_conformance.suites"]
acme = "acme_cases"
"""
CASES = '''
from onnx_conformance.cases import Op, call

@Op("Relu").cases(types={"float32"})
def on_our_chip(draw):
    """A tensor of our favourite shape is rectified."""
    return call(draw.value((7, 7)))

@Op("Neg", suite="operators").cases(types={"float32"})
def smuggled(draw):
    """Not even asking for it puts a case in the official suite."""
    return call(draw.value((7, 7)))
'''
VIEW = """
from onnx_conformance.cases import Suite, Tag
from onnx_conformance.cases.views import Tallies, View

part = Tallies("By type", ["acme/Relu"], ["type"], "Type")
SUITE = Suite(Tag.CELLS | Tag.SCORE, views=[View("chip", "Our chip", "What it needs.", [part])])
"""
OURS = "acme/Relu/v13/float32/on_our_chip"
FAULT = "outputs[0] += feeds['X'].shape == (7, 7)"

pytestmark = pytest.mark.slow


@pytest.fixture
def installed(cli):
    (source := cli.cwd / "source").mkdir()
    (source / "pyproject.toml").write_text(PROJECT)
    (source / "acme_cases.py").write_text(CASES)
    subprocess.run(
        [find_uv_bin(), "pip", "install", "--quiet", "--target", "installed", "./source"],
        cwd=cli.cwd,
        check=True,
    )
    cli.variables["PYTHONPATH"] = str(cli.cwd / "installed")
    return cli.cwd / "installed/acme_cases.py"


def figures(cli, out):
    summary = json.loads((cli.cwd / out / "site/data/summary.json").read_text())["runners"]["faulty"]
    return summary["score"], summary["headline"], summary["cells"]


@pytest.mark.parametrize(("declaration", "page"), [("", "suite-acme.html"), (VIEW, "chip.html")])
def test_it_gets_its_ids_its_results_and_its_page_and_stays_out_of_the_score(
    cli, faulty, installed, declaration, page
):
    installed.write_text(CASES + declaration)
    listed = cli("list", "on_our_chip", "smuggled").out.split()
    assert OURS in listed
    assert {case.partition("/")[0] for case in listed} == {"acme"}

    runner = faulty(FAULT, when="b'Relu' in model")
    cli("run", "Relu/v13/float32", "--runner", runner, "--out", "with")
    assert cli.rows("with")[OURS, "faulty"].status == "wrong"
    assert 'class="flagged"' in (cli.cwd / "with/site" / page).read_text()
    assert page in (cli.cwd / "with/site/index.html").read_text()

    del cli.variables["PYTHONPATH"]
    cli("run", "Relu/v13/float32", "--runner", runner, "--out", "without")
    assert figures(cli, "with") == figures(cli, "without")
    assert figures(cli, "with")[2] == {"supported": 1, "tested": 1}
    cli("site", "with", "--out", "elsewhere")
    assert (cli.cwd / "elsewhere/suite-acme.html").exists()
