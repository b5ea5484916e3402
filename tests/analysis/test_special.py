from dataclasses import replace

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.analysis import special
from onnx_conformance.analysis.table import load
from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.publishing.publish import publish
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.special_data import special_in

HEAD = '<ir_version: 8, opset_import: ["": 13]>'
IDENTITY = parser.parse_model(HEAD + "g (float[N] x) => (float[N] y) { y = Identity(x) }")
WRONG = Verdict(Status.WRONG, "y[0]: expected 1, got 2")


@pytest.mark.parametrize(
    ("values", "dtype", "kinds"),
    [
        ([0, -1.5, 1e30], "float32", "ordinary"),
        ([1, np.nan, -np.inf], "float32", "nan infinity"),
        ([1, -0.0], "float64", "negative-zero"),
        ([1, 1e-40], "float32", "subnormal"),
        ([1] * 500 + [1e-6], "float16", "ordinary"),
        ([65504], "float16", "largest-float"),
        ([2**24, -(2**24)], "int32", "ordinary"),
        ([-(2**63)], "int64", "huge-integer"),
        (["nan"], "object", "ordinary"),
    ],
)
def test_the_kinds_of_a_feed(values, dtype, kinds):
    assert special_in(IDENTITY, [{"x": np.array(values, dtype)}]) == kinds


def test_a_constant_counts_unless_it_is_how_a_slice_says_to_the_end():
    text = (
        "g (int64[N] x) => (int64[N] y) {{ n = Constant<value = int64[1] {{9223372036854775807}}>() y = {} }}"
    )
    assert special_in(parser.parse_model(HEAD + text.format("Min(x, n)"))) == "huge-integer"
    assert special_in(parser.parse_model(HEAD + text.format("Slice(x, x, n)"))) == "ordinary"


def test_a_failure_needs_its_special_data_unless_its_ordinary_twin_fails_too(write_journal):
    def row(name, kinds):
        return Row(f"operators/{name}/basic", WRONG, special=kinds)

    rows = [row("Concat/v13/int64", "huge-integer"), row("Neg/v13/int64", "")]
    rows += [row("Tile/v13/int64", "huge-integer"), row("Tile/v13/int8", "ordinary")]
    assert special.needed(load([write_journal(rows)]).table).tolist() == ["huge-integer", "", "", ""]


def test_publishing_finds_the_data_of_a_result_that_does_not_record_it(write_journal, tmp_path):
    case = model_case("operators/MaxPool/v22/float32/nonfinite/value:inf")
    row = Row(case.id, WRONG, digest=case.digest)
    publish(
        [write_journal([row]), write_journal([replace(row, case=f"{case.id}-retired")], "other")],
        tmp_path / "published",
    )
    table = load([tmp_path / "published"]).table
    assert dict(zip(table["runner"], special.needed(table), strict=True)) == {
        "backend": "infinity",
        "other": "",
    }


@pytest.mark.slow
def test_a_run_records_the_data_of_a_wrong_answer(cli, faulty):
    runner = faulty("outputs = [-output for output in outputs]")
    rows = cli.run("operators/Neg/v13/float32", "--runner", runner, "--jobs", 1)
    assert {row.special for row in rows.values() if row.scenario == "basic"} == {"ordinary"}
    assert {row.special for row in rows.values() if row.scenario == "nonfinite"} == {"infinity", "nan"}
