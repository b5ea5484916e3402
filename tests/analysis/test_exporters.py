import pytest

from onnx_conformance.analysis import exporters
from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict


def row(name, status, *operators, domains=()):
    details = {"operators": operators, "domains": domains, "nodes": len(operators)} if operators else {}
    return Row(f"exporters/ArrayApi/v18/float32/{name}", Verdict(Status(status), details=details))


@pytest.fixture
def table(write_journal):
    bold = [
        row("abs", "pass", "Abs"),
        row("expm1/values:ordinary", "pass", "Exp", "Sub"),
        row("expm1/values:tiny", "wrong", "Exp", "Sub"),
        row("square", "pass", "Abs", "Mul", domains=["vendor"]),
    ]
    shy = [
        row("abs", "pass", "Max", "Neg"),
        row("expm1/values:ordinary", "unsupported"),
        row("expm1/values:tiny", "unsupported"),
        row("square", "pass", "Cast", "Pow"),
    ]
    write_journal(bold, "bold", role="exporter")
    return load([write_journal(shy, "shy", role="exporter")]).table


def test_exporting_something_wrong_is_ranked_below_refusing(table):
    ranking = exporters.ranking(table)
    assert list(ranking["score"].items()) == [("shy", pytest.approx(2 / 3)), ("bold", pytest.approx(1 / 3))]
    assert exporters.operations(table).loc[(slice(None), "expm1"), "verdict"].tolist() == [
        "wrong",
        "refused",
    ]


def test_what_each_exporter_emits_is_counted(table):
    assert exporters.emitted(table).loc["bold", "programs"].to_dict() == {
        "Abs": 2,
        "Exp": 2,
        "Mul": 1,
        "Sub": 2,
    }
    assert exporters.emitted(table, "domains").index.tolist() == [("bold", "vendor")]


def test_a_function_is_a_gap_unless_some_export_is_right_on_all_values(table):
    assert exporters.translations(table).to_records().tolist() == [
        ("abs", "one operator", ["Abs"], "bold", 18),
        ("expm1", "gap", [], "", 18),
        ("square", "composition", ["Cast", "Pow"], "shy", 18),
    ]


def test_results_without_exporters_give_empty_tables(write_journal):
    table = load([write_journal([Row("operators/Abs/v13/float32/basic", Verdict(Status.PASS))])]).table
    for tabulate in (exporters.operations, exporters.emitted, exporters.ranking, exporters.translations):
        assert tabulate(table).empty
