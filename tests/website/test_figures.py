import json
import re

import pytest

from onnx_conformance.analysis import reports
from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.website import render_site


@pytest.mark.parametrize(("role", "figure"), [("transformer", "75.0%"), ("runtime", "0.4%")])
def test_the_front_page_the_badge_the_json_and_the_terminal_lead_with_one_figure(
    write_journal, tmp_path, role, figure
):
    """Not has one cell, and is one of 235 operators."""
    rows = [Row("operators/Not/v1/bool/basic", Verdict(Status.PASS), types={"T": "bool"})]
    rows += [
        Row(f"graphs/Not/v13/bool/{name}", Verdict(Status(status)))
        for name, status in {"a": "pass", "b": "pass", "c": "wrong"}.items()
    ]
    results = load([write_journal(rows, "mine", role=role)])
    site = render_site(results, tmp_path / "site").parent
    headline = json.loads((site / "data/summary.json").read_text())["runners"]["mine"]["headline"]
    shown = [
        (site / "index.html").read_text(),
        (site / "badges/mine.svg").read_text(),
        reports.summary_text(results),
        f"{headline:.1%}",
    ]
    assert [set(re.findall(r"\d+\.\d%", text)) for text in shown] == [{figure}] * 4
