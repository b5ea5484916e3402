import csv
import io
import json
from xml.etree import ElementTree

import pytest

from onnx_conformance.analysis.reports import FORMATS
from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

HOSTILE = '=cmd|" <script>é</script>, [a](b)\n]]> [/red] \x07'


@pytest.fixture
def report(write_journal):
    rows = [Row(f"cases/{status}", Verdict(status, HOSTILE)) for status in Status]
    results = load([write_journal(rows, "[bold]x")])
    return lambda form: FORMATS[form](results)


def test_csv_has_a_row_for_each_result_and_no_formula(report):
    rows = list(csv.DictReader(io.StringIO(report("csv"))))
    assert {(row["case"], row["runner"], row["status"]) for row in rows} == {
        (f"cases/{status}", "[bold]x", status) for status in Status
    }
    assert {row["message"] for row in rows} == {f"'{HOSTILE}"}


def test_json_keeps_messages_as_they_are(report):
    data = json.loads(report("json"))
    assert data["runners"]["[bold]x"]["counts"] == dict.fromkeys(Status, 1)
    assert {row["message"] for row in data["results"]} == {HOSTILE}


def test_junit_is_well_formed_and_passes_only_a_pass(report):
    [suite] = ElementTree.fromstring(report("junit"))
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["10", "2", "3", "4"]
    assert [case.get("name") for case in suite if not len(case)] == ["cases/pass"]


def test_markdown_has_no_markup_from_a_backend(report):
    [line] = [line for line in report("markdown").splitlines() if "cases/wrong" in line]
    assert line.replace("\\|", "").count("|") == 5
    assert "<script>" not in line
    assert "[a](b)" not in line


def test_text_shows_the_gravest_failure_first(report):
    assert report("text").startswith("wrong  cases/wrong  on [bold]x")
    assert report("text").count("[bold]x") == 6
