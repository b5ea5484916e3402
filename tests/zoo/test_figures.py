import pytest

from onnx_conformance.analysis import real_models
from onnx_conformance.analysis.faults import find_faults
from onnx_conformance.analysis.fixes import fixes
from onnx_conformance.analysis.scores import blamed
from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.website import render_site


def row(architecture, form, status="pass", task="embedding", **details):
    case = f"zoo/{architecture}/v17/float32/{form}/source:timm/task:{task}"
    return Row(case, Verdict(Status(status), "why" * (status != "pass"), details=details))


@pytest.fixture
def results(write_journal):
    rows = [
        row("A", "exported"),
        row("A", "half"),
        row("A", "fused", "unsupported", missing=["Gelu", "Skip"]),
        row("A", "4-bit", "unsupported", missing=["Bits"]),
        row("B", "exported", task="translation"),
        row("C", "exported", "wrong", first=["Resize"]),
        row("C", "4-bit", "unsupported", missing=["Bits"]),
        row("C", "fused", "unsupported", missing=["Gelu", "Skip", "Bits"]),
        row("D", "exported", "harness_error"),
        Row("operators/Abs/v13/float32/basic", Verdict(Status.WRONG)),
    ]
    return load([write_journal(rows)])


def test_architectures_weigh_alike(results):
    assert real_models.shares(results.table).loc["backend"].tolist() == [(1 / 2 + 1 + 0) / 3, 3, 8, 3]
    by_form = real_models.shares(results.table, ["form"])["share"]["backend"]
    assert by_form.to_dict() == {"exported": 2 / 3, "half": 1, "fused": 0, "4-bit": 0}
    assert real_models.shares(results.table, ["task"])["share"]["backend"].tolist() == [1 / 4, 1]


def test_a_model_is_unlocked_by_the_last_fix_that_it_needs(results):
    table = results.table
    ordered = fixes(table, find_faults(table), blamed(table), 4)["backend"]
    found = [
        (fix.task.removesuffix(" as real models have it"), len(fix.stops), fix.unlocks) for fix in ordered
    ]
    assert found[0] == ("Support Bits", 3, 2)
    assert found[1:] == [("Correct Resize", 1, 1), ("Support Gelu", 2, 0), ("Support Skip", 2, 2)]


def test_the_page_shows_the_share_and_the_fixes(results, tmp_path):
    page = render_site(results, tmp_path / "site").with_name("zoo.html").read_text()
    assert "<td>50.0%</td><td>3</td><td>8</td>" in page
    assert "Support Bits as real models have it</a></th><td>2</td><td>3</td>" in page
