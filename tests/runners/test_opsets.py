"""The opsets that the built-in runners claim."""

import re
from pathlib import Path

import pytest

from onnx_conformance.spec.claims import range_text
from onnx_conformance.workers.runners import built_in, resolve


def test_the_manual_has_each_range_and_none_leaves_a_case_out():
    manual = (Path(__file__).parents[2] / "docs/runners.md").read_text()
    rows = re.findall(r"(?m)^\| (`.*`) \| (\d+-\d+) \|", manual)
    documented = {name: opsets for names, opsets in rows for name in names.split("`")[1::2]}
    runners = [resolve(name) for name in (*built_in(), "onnxruntime:openvino")]
    claims = {runner.name: runner.claim for runner in runners if not runner.takes_programs}
    assert {name: range_text(claim.opsets) for name, claim in claims.items() if claim.opsets} == documented
    assert not any(claim.is_scoped for claim in claims.values())


@pytest.mark.slow
def test_onnxruntime_is_not_blamed_for_an_opset_that_it_does_not_claim(cli):
    movable, fixed = "operators/MatMul/v1/float16/basic", "operators/Abs/v1/float32/basic"
    rows = cli.run(movable, fixed, "--runner", "onnxruntime", "--jobs", 1)
    assert {(case.split("/")[1], row.status) for (case, _), row in rows.items()} == {
        ("MatMul", "pass"),
        ("Abs", "unsupported"),
    }
    rows = cli.run(movable, "--runner", "onnxruntime", "--opsets", "1", "--jobs", 1, out="first")
    assert {row.status for row in rows.values()} == {"error"}
