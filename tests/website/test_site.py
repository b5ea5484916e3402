"""The site, opened from disk in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row, Status
from onnx_conformance.website import render_site


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, troubles = browser.new_page(), []
    page.on("pageerror", troubles.append)
    page.on("requestfailed", troubles.append)
    page.on("request", lambda request: request.url.startswith("file:") or troubles.append(request))
    page.on("console", lambda message: message.type == "error" and troubles.append(message))
    yield page
    page.close()
    assert not troubles


@pytest.fixture(scope="module")
def real(module_cli):
    module_cli("run", "Softmax/v11", "Relu/v14", "--out", "out")
    return (module_cli.cwd / "out/site/index.html").as_uri(), list(module_cli.rows().values())


def shown(page):
    return page.locator(".matrix tbody tr:visible th a").all_inner_texts()


def test_the_numbers_are_the_journals(page, real):
    front, rows = real
    page.goto(front)
    for runner in ("onnxruntime", "reference"):
        own = [row for row in rows if row.runner == runner]
        for cell in page.locator(f"[data-runner={runner}] [data-status]").all():
            assert int(cell.inner_text()) == sum(
                row.status == cell.get_attribute("data-status") for row in own
            )
        softmax = [row.status for row in own if row.operator == "Softmax" and row.status != "unspecified"]
        text = page.get_by_label(f"Softmax on {runner}:").last.inner_text()
        assert text.endswith(f"{softmax.count('pass')}/{len(softmax)}")
    assert page.get_by_label("Abs on reference: not tested").count() == 1


def test_filters_narrow_the_matrix_and_survive_a_reload(page, real):
    page.goto(real[0])
    page.get_by_label("Search").fill("softmax")
    assert shown(page) == ["LogSoftmax", "Softmax", "SoftmaxCrossEntropyLoss"]
    page.get_by_label("Show").select_option("tested")
    page.reload()
    assert shown(page) == ["Softmax"]


def test_a_backends_words_stay_text_on_the_operators_page(page, write_journal, tmp_path):
    hostile = "</pre><img src=x onerror='throw 1'>"
    row = Row("operators/Abs/v13/int8/basic", Status.WRONG, hostile, "The rule.", types={"T": "int8"})
    page.goto(render_site(load([write_journal([row], hostile)]), tmp_path / "site").as_uri())
    page.locator("td.flagged a").click()
    assert page.locator("h1").inner_text() == "Abs"
    assert page.locator("details pre").inner_text() == f"{row.case}\n{hostile}"
    assert page.locator("img").count() == 0
