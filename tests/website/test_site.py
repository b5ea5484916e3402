"""The site, opened from disk in a real browser."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.website import render_site


@pytest.fixture(scope="module")
def real(module_cli):
    queries = [
        "operators/Softmax/v11",
        "operators/Softmax/v13",
        "Relu/v14",
        "Binarizer",
        "MaxPool/v12/float32/automatic",
    ]
    module_cli("run", *queries, "--out", "out")
    return (module_cli.cwd / "out/site").as_uri(), list(module_cli.rows().values())


def shown(page):
    return page.locator(".matrix tbody tr:visible th a").all_text_contents()


def figure(rows, runner, operator, **wanted):
    own = [
        row
        for row in rows
        if (row.runner, row.operator) == (runner, operator) and row.status != "unspecified"
    ]
    own = [row.status for row in own if all(getattr(row, name) == value for name, value in wanted.items())]
    return f"{own.count('pass')}/{len(own)}"


def matrix_cell(page, operator, runner):
    page.wait_for_selector("[aria-busy=false]")
    column = page.locator(".matrix .names th").all_text_contents().index(runner)
    return page.locator(f".matrix tr[data-name={operator}] > *").nth(column)


def test_the_numbers_are_the_journals(page, real):
    site, rows = real
    unjudged = {row.case for row in rows if row.status == "harness_error"}
    compared = [row for row in rows if row.case not in unjudged and not row.may_refuse]
    for runner in ("onnxruntime", "reference"):
        for address, cells, counted in (
            ("index.html", f"[data-runner={runner}]", compared),
            (f"runners/{runner}.html", "dl", rows),
        ):
            page.goto(f"{site}/{address}")
            found = page.locator(f"{cells} [data-status]").all()
            assert found
            for cell in found:
                wanted = (runner, cell.get_attribute("data-status"))
                assert int(cell.inner_text()) == sum((row.runner, row.status) == wanted for row in counted)
        page.goto(f"{site}/matrix.html?scope=all")
        assert matrix_cell(page, "Softmax", runner).text_content() == figure(rows, runner, "Softmax")
        assert matrix_cell(page, "Abs", runner).get_attribute("class") == "untested"
        page.goto(f"{site}/operators/Softmax.html")
        assert page.locator(f"[data-runner={runner}] .chip").inner_text() == figure(rows, runner, "Softmax")


def test_filters_narrow_the_matrix_and_survive_a_reload(page, real):
    site, rows = real
    page.goto(f"{site}/index.html")
    page.get_by_label("Can I use").fill("softmax")
    page.keyboard.press("Enter")
    page.wait_for_url("**/matrix.html?q=softmax")
    assert shown(page) == ["Softmax", "LogSoftmax", "SoftmaxCrossEntropyLoss"]
    page.locator("[name=opset]").select_option("12")
    page.locator("[name=type]").select_option("float32")
    page.reload()
    assert shown(page) == ["Softmax"]
    expected = figure(rows, "reference", "Softmax", version=11, type="float32")
    assert matrix_cell(page, "Softmax", "reference").text_content() == expected
    page.get_by_role("button", name="Clear").click()
    page.wait_for_url("**/matrix.html")
    page.locator("[name=domain]").select_option("ai.onnx.ml")
    page.locator("[name=suite]").select_option("operators")
    assert shown(page) == ["Binarizer"]


def test_no_row_keeps_the_figures_of_an_earlier_filter(page, real):
    site, rows = real
    page.goto(f"{site}/matrix.html?type=float16")
    matrix_cell(page, "Softmax", "reference").scroll_into_view_if_needed()
    page.locator("[name=scope]").select_option("all")
    for type_name in ("float32", "float64", ""):
        page.locator("[name=type]").select_option(type_name)
    assert matrix_cell(page, "MaxPool", "reference").text_content() == figure(rows, "reference", "MaxPool")
    assert page.locator(".matrix tbody td").count() == 2 * len(shown(page))
    assert not page.locator(".waiting").count()


def test_a_refused_gradient_is_no_gap_in_the_operator(page, write_journal, tmp_path):
    rows = [
        Row("operators/Abs/v13/float32/basic", Verdict(Status.PASS), types={"T": "float32"}),
        Row("training/Abs/v13/float32/gradient", Verdict(Status.UNSUPPORTED)),
        Row("training/Adam/v1/float32/steps", Verdict(Status.UNSUPPORTED)),
    ]
    site = render_site(load([write_journal(rows, "mine")]), tmp_path / "site").parent.as_uri()
    for query, operator, verdict in (
        ("", "Abs", "supported"),
        ("", "Adam", "missing"),
        ("suite=training", "Abs", "missing"),
    ):
        page.goto(f"{site}/matrix.html?scope=all&{query}")
        assert matrix_cell(page, operator, "mine").get_attribute("class") == verdict
    page.goto(f"{site}/operators/Abs.html")
    assert page.locator("[data-runner=mine] .chip").inner_text() == "1/1"


def test_picked_runners_show_what_works_on_all_of_them(page, real):
    page.goto(f"{real[0]}/matrix.html?q=Softmax,Relu&opset=11&type=float32&show=everywhere")
    assert shown(page) == []  # onnx.reference gives opset 11 the meaning of opset 13.
    page.locator(".picker summary").click()
    page.get_by_role("checkbox", name="onnxruntime").check()
    page.reload()
    assert shown(page) == ["Softmax"]
    assert not matrix_cell(page, "Softmax", "reference").is_visible()


def test_a_failure_opens_to_its_rule_model_values_witness_and_command(page, real):
    page.goto(f"{real[0]}/matrix.html")
    matrix_cell(page, "Softmax", "reference").click()
    failure = page.locator(":target details").filter(has_text="all that lies from `axis` on").first
    failure.locator("summary").click()
    for part in ("all that lies from `axis` on", "= Softmax", "expected 0.", "confirmed by onnxruntime"):
        assert part in failure.inner_text()
    assert (
        failure.locator(".command").inner_text().startswith("onnx-conformance repro operators/Softmax/v11/")
    )


def test_notes_errors_and_open_points_come_from_the_results(page, real):
    page.goto(f"{real[0]}/operators/MaxPool.html")
    said = "Gives a wrong answer when auto_pad is SAME_LOWER or SAME_UPPER and dilation is 2"
    assert said in page.locator("[data-runner=onnxruntime]").inner_text()
    page.goto(f"{real[0]}/operators/Softmax.html")
    assert 0 < float(page.locator(".plain tbody td").first.inner_text()) < 32
    assert "Returns float" in page.locator("#open ~ details").first.text_content()


def test_every_link_leads_somewhere(real, module_cli):
    pages = {path: path.read_text() for path in (module_cli.cwd / "out/site").rglob("*.html")}
    for path, text in pages.items():
        for address in set(re.findall(r'(?:href|src)="(?!https:|data:)([^"]*)"', text)):
            parts = urlsplit(address)
            target = Path(os.path.normpath(path.parent / parts.path)) if parts.path else path
            assert target.is_file(), f"{address} in {path.name}"
            assert not parts.fragment or f'id="{parts.fragment}"' in pages[target]


def test_every_tested_cell_leads_to_its_runners_section(page, real, module_cli):
    page.goto(f"{real[0]}/matrix.html")
    page.wait_for_selector("[aria-busy=false]")
    links = page.locator(".matrix td:not(.untested) a").all()
    assert links
    for link in links:
        path, _, fragment = link.get_attribute("href").partition("#")
        assert f'id="{fragment}"' in (module_cli.cwd / "out/site" / path).read_text()


def test_each_kind_of_page_fits_a_phone(page, real):
    page.set_viewport_size({"width": 375, "height": 700})
    for name in (
        "index",
        "matrix",
        "method",
        "types",
        "operators/Softmax",
        "runners/reference",
        "types/reference",
    ):
        page.goto(f"{real[0]}/{name}.html")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, name


def test_a_backends_words_and_name_stay_text_everywhere(page, write_journal, tmp_path):
    hostile = "=</pre></script><img src=x onerror='throw 1'>"
    row = Row(
        "operators/Abs/v13/int8/basic", Verdict(Status.ERROR, hostile), "The rule.", types={"T": "int8"}
    )
    site = render_site(load([write_journal([row], hostile)]), tmp_path / "site").parent
    page.goto((site / "matrix.html").as_uri())
    page.locator("td.missing a").click()
    assert page.locator("details pre").first.text_content() == f"{row.case}\n{hostile}"
    page.locator("section h3 a").click()
    assert hostile in page.locator("h1").inner_text()
    assert not [
        path
        for path in site.rglob("*.*")
        if b"<img src=x" in path.read_bytes() and path.suffix not in (".json", ".csv")
    ]
    assert f"Abs,'{hostile}," in (site / "data/operators.csv").read_text()
