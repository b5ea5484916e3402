"""What visitors come to ask, put to the site in a browser."""

import re
from dataclasses import replace

import pytest

from onnx_conformance.analysis.table import load
from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.website import render_site
from onnx_conformance.workers.runners import built_in
from onnx_conformance.workers.settings import read_settings


def row(case, status="pass", **fields):
    verdict = Verdict(Status(status), "why" * (status != "pass"))
    return Row(case, verdict, types={"T": case.split("/")[3]}, **fields)


@pytest.fixture
def site(write_journal, tmp_path):
    def cases(status):
        return [
            row("operators/Relu/v14/float32/basic"),
            row("operators/Relu/v14/float16/basic", status),
            row("operators/Relu/v14/int8/wide", "wrong"),
            row("operators/Relu/v1/float16/special", "wrong"),
            row("operators/Acosh/v9/float32/basic"),
            row("operators/Scatter/v11/float32/basic", "unsupported", may_refuse=True),
            row("graphs/Gelu/v18/float32/spelled_out"),
            row("graphs/Relu/v14/float32/unknown_rank", may_refuse=True),
            row("quantization/Softplus/v13/int8/qdq"),
            row("quantization/Abs/v13/int8/qdq", status),
            row("training/Abs/v13/float32/gradient", status),
            row("models/Bidaf/v13/float32/whole", status),
        ]

    write_journal(cases("pass"), "good")
    write_journal(cases("wrong"), "bad")
    write_journal(cases("pass"), "tidier", role="transformer")
    programs = [row(f"exporters/OpInfo/v18/float32/f{number}") for number in range(20)]
    programs += [
        row("exporters/OpInfo/v18/float32/expm1"),
        row("exporters/ArrayApi/v18/float32/expm1", "wrong"),
    ]
    write_journal(programs[:3], "tf2onnx", role="exporter")
    run = write_journal(programs, "torch", role="exporter")
    return render_site(load([run]), tmp_path / "site").parent.as_uri()


def matrix(page):
    page.wait_for_selector("[aria-busy=false]")
    script = """rows => rows.map(row => [row.dataset.name, [...row.querySelectorAll("td")]
        .filter(cell => getComputedStyle(cell).display != "none").map(cell => cell.textContent)])"""
    return dict(page.eval_on_selector_all(".matrix tbody tr:not([hidden])", script))


def test_the_matrix_answers_for_what_real_models_use_and_for_the_operator_alone(page, site):
    page.goto(f"{site}/matrix.html?runner=good&runner=bad")
    used = matrix(page)
    assert (used["Relu"], "Acosh" in used) == (["2/2", "1/2"], False)
    page.locator("[name=scope]").select_option("all")
    whole = matrix(page)
    assert (whole["Relu"], whole["Acosh"]) == (["2/4", "1/4"], ["1/1", "1/1"])
    assert whole["Gelu"] == whole["Softplus"] == ["", ""]
    page.locator("[name=show]").select_option("differ")
    assert list(matrix(page)) == ["Relu", "Bidaf"]
    page.goto(f"{site}/matrix.html?q=acosh&type=float33&runner=nobody")
    assert list(matrix(page)) == ["Acosh"]
    assert 'no type "float33" and no runner "nobody"' in page.get_by_role("alert").inner_text()
    assert page.locator(".roles th").evaluate_all("all => all.map(head => head.dataset.role)") == [
        "runtime",
        "transformer",
        "exporter",
    ]


def test_a_search_leads_by_keyboard_to_the_failures_of_that_type_and_opset(page, site):
    page.goto(f"{site}/index.html")
    page.get_by_label("Can I use").fill("Relu float16 opset 18")
    page.keyboard.press("Enter")
    page.wait_for_url("**/matrix.html?*")
    assert matrix(page)["Relu"][:2] == ["1/1", "0/1"]
    assert [page.input_value(f"[name={name}]") for name in ("q", "type", "opset")] == [
        "Relu",
        "float16",
        "18",
    ]
    page.locator(".scroll").focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text(".readout").startswith("bad: 0 of 1 pass")
    page.keyboard.press("Enter")
    page.wait_for_url("**/Relu.html?opset=18&type=float16#on-bad")
    [failure] = page.locator(":target summary:visible").all_inner_texts()
    assert "Gives a wrong answer in float16" in failure
    page.go_back()
    assert list(matrix(page)) == ["Relu"]


def test_a_whole_question_picks_its_runner_whose_page_says_what_to_fix_first(page, site):
    page.goto(f"{site}/index.html")
    page.get_by_label("Can I use").fill("can I use Relu in float16 at opset 18 on bad?")
    page.keyboard.press("Enter")
    page.wait_for_url("**/matrix.html?*")
    assert (matrix(page)["Relu"], page.input_value("[name=q]")) == (["0/1"], "Relu")
    page.locator(".names a:visible").click()
    page.click("#fix-1 summary")
    assert page.inner_text("#fix-1 summary").startswith("1. Correct Relu in float16")
    assert "--runner bad" in page.inner_text("#fix-1 .command")


def test_the_views_answer_their_questions(page, site):
    page.goto(f"{site}/exporters.html")
    assert {"From torch", "From tensorflow"} <= set(page.locator("h2").all_inner_texts())
    page.get_by_label("Find a row").fill("expm1")
    assert page.locator("tbody tr:visible").count() == 1
    assert page.locator("td.flagged:visible").inner_text().strip() == "1/2"

    page.goto(f"{site}/training.html")
    assert page.locator("tbody tr").first.locator("> *").all_inner_texts() == [
        "Execute the Gradient operator",
        "good (1 of 1)",
    ]
    assert "tidier" not in page.locator("section", has_text="executes Gradient itself").inner_text()

    page.goto(f"{site}/quantization.html")
    page.locator("tr", has_text="qdq int8").locator("td a").click()
    assert "repro quantization/Abs/v13/int8/qdq --runner bad" in page.inner_text(":target")

    page.goto(f"{site}/shapes.html")
    assert page.locator("h2").all_inner_texts() == ["Unknown rank"]
    page.goto(f"{site}/array-api.html")
    assert page.locator(".phrases tbody td").all_inner_texts()[:2] == ["gap", "18"]
    page.goto(f"{site}/models.html")
    needed = page.locator("section", has_text="Bidaf in float32").locator("tbody th").all_inner_texts()
    nodes = model_case("models/Bidaf/v13/float32/whole").model.graph.node
    assert needed[0] == "The model itself"
    assert {node.op_type for node in nodes} <= set(needed)


def test_a_runners_page_adds_up_and_a_phone_keeps_names_beside_figures(page, site):
    page.goto(f"{site}/runners/bad.html")
    for status in ("wrong", "unsupported"):
        by_cause = page.locator("h3", has_text=status).inner_text()
        assert re.search(r"\d+", by_cause)[0] == page.inner_text(f"[data-status={status}]")
    assert page.inner_text("[data-badge]") == f"[![ONNX conformance]({site}/badges/bad.svg)]({page.url})"

    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{site}/index.html")
    assert page.locator("nav a:visible").count() == 2
    name, headline, wrong = (page.locator("[data-runner=bad] > *").nth(place) for place in range(3))
    assert all(0 <= (box := c.bounding_box())["x"] <= 390 - box["width"] for c in (name, headline, wrong))
    page.locator(".scroll").first.evaluate("region => region.scrollTo(999, 0)")
    assert name.bounding_box()["x"] >= 0


def test_figures_that_understate_a_backend_say_so_wherever_they_lead(page, write_journal, tmp_path):
    rows = [row("operators/Relu/v14/float32/basic"), row("zoo/Bert/v17/float32/exported", "unsupported")]
    write_journal(rows, "onnxruntime")
    site = render_site(load([write_journal(rows, "onnxruntime:webgpu")]), tmp_path / "site").parent.as_uri()
    page.goto(f"{site}/index.html")
    assert "†" in page.inner_text("[data-runner='onnxruntime:webgpu'] th")
    assert "†" not in page.inner_text("[data-runner=onnxruntime] th")
    for link in (None, "onnxruntime:webgpu", "by form and task"):
        if link:
            page.get_by_role("link", name=link, exact=True).click()
        assert "onnxruntime:webgpu: Here no node may fall back" in page.inner_text(".understated")


def test_no_variant_has_its_parents_description():
    for folder in built_in().values():
        parent = read_settings(folder / "runner.toml")
        for variant in parent.variants:
            assert read_settings(folder / "runner.toml", [variant]).description != parent.description


def test_an_attribute_value_that_no_real_model_has_counts_only_for_the_whole_specification(
    page, write_journal, tmp_path
):
    cases = [
        row("operators/Resize/v13/float32/plain"),
        row("operators/Resize/v13/float32/crop", "wrong"),
    ]
    results = load([write_journal([replace(case, types={"T1": "float32"}) for case in cases])])
    modes = {"plain": "asymmetric", "crop": "tf_crop_and_resize"}
    traits = (
        "Resize|13|T1=float32|coordinate_transformation_mode=" + results.table["scenario"].map(modes) + "|"
    )
    results.table["traits"] = traits
    site = render_site(results, tmp_path / "site").parent.as_uri()
    for query, figure in {"": "1/1", "scope=all": "1/2"}.items():
        page.goto(f"{site}/matrix.html?{query}")
        assert matrix(page)["Resize"] == [figure]
