"""A visitor's own model on the matrix page, special data, and the way back."""

import base64
import random

import pytest
from onnx import parser

from onnx_conformance.analysis.table import merge
from onnx_conformance.results.headers import Header
from onnx_conformance.results.rows import Row
from onnx_conformance.results.sheets import of_rows
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.website import render_site

MODEL = parser.parse_model("""
<ir_version: 9, opset_import: ["": 12, "ai.onnx.ml": 1, "com.microsoft": 1, "local": 1, "acme": 2]>
g (float[2] x, bool c) => (float[2] y) {
    a = local.Outer(x)
    b = If(c) <then_branch = t () => (float[2] r) { r = Relu(a) },
               else_branch = e () => (float[2] r) { r = Identity(a) }>
    d = com.microsoft.Gelu(b)
    f = ai.onnx.ml.Binarizer(d)
    y = acme.Relu(f)
}
<domain: "local", opset_import: ["local": 1]> Outer (x) => (y) { y = local.Inner(x) }
<domain: "local", opset_import: ["": 12]> Inner (x) => (y) { y = Exp(x) }
<domain: "local", opset_import: ["": 12]> Unused (x) => (y) { y = Neg(x) }
""").SerializeToString()
ROWS = {"If", "Relu", "Identity", "Exp", "Binarizer", "com.microsoft.Gelu"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    cases = {
        "operators/Relu/v6/float32/basic": ("unsupported", ""),
        "operators/Relu/v14/float32/basic": ("pass", ""),
        "operators/Exp/v6/float32/basic": ("pass", ""),
        "operators/Exp/v6/float32/nonfinite": ("wrong", "nan"),
        "operators/Neg/v6/float32/basic": ("wrong", "ordinary"),
        "operators/Neg/v6/float32/nonfinite": ("wrong", "nan"),
        "operators/Binarizer/v1/float32/basic": ("pass", ""),
        "vendor/Gelu/v1/float32/basic": ("pass", ""),
    }
    rows = [
        Row(case, Verdict(Status(status)), types={"T": "float32"}, special=special)
        for case, (status, special) in cases.items()
    ]
    sheets = [
        of_rows(
            Header(2, "2026-01-01", "0", "1", {}, f"r{n}", "runtime", True, {}, {}, "", "core", [], "", []),
            [],
            rows,
        )
        for n in range(20)
    ]
    return render_site(merge(sheets), tmp_path_factory.mktemp("site")).parent.as_uri()


def shown(page):
    page.wait_for_selector("[aria-busy=false]")
    script = "rows => rows.map(row => [row.dataset.name, row.cells[1].className])"
    return dict(page.eval_on_selector_all(".matrix tbody tr:not([hidden])", script))


def choose(page, content, name="mine.onnx"):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def test_a_dropped_model_shows_its_rows_at_its_opset_and_stays_out_of_the_address(page, site):
    page.goto(f"{site}/matrix.html?q=conv")
    page.evaluate(
        """text => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt())], "<b>.onnx"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        base64.b64encode(MODEL).decode(),
    )
    page.wait_for_selector("#model")
    rows = shown(page)
    assert rows.keys() == ROWS
    assert (rows["Relu"], rows["Binarizer"], rows["com.microsoft.Gelu"]) == (
        "missing",
        "supported",
        "supported",
    )
    for words in (
        "<b>.onnx uses 7 operators, at ",
        "ai.onnx 12",
        "not know acme.Relu",
        "No case passes for Relu.",
    ):
        assert words in page.inner_text("#model")
    assert page.url.endswith("matrix.html?opset=12")
    page.click("[data-name=Relu] td a")
    page.wait_for_url("**/Relu.html?opset=12#on-r0")
    page.go_back()
    assert shown(page).keys() == ROWS
    page.get_by_role("button", name="Clear").click()
    page.wait_for_selector("#model", state="hidden")
    assert "If" not in shown(page)


def test_a_file_that_is_no_model_is_named_and_changes_nothing(page, site):
    page.goto(f"{site}/matrix.html?q=neg")
    noise = [random.Random(seed).randbytes(500) for seed in range(5)]
    for place, content in enumerate(
        [b"", b"hello\n" * 9, bytes(99), MODEL[: len(MODEL) // 2], b"\x08\x08", *noise]
    ):
        choose(page, content, f"{place}.txt")
        page.get_by_role("alert").filter(has_text=f"{place}.txt is not an ONNX model").wait_for()
    assert "Neg" in shown(page)


@pytest.mark.slow
def test_a_model_of_500_megabytes_is_read(page, site, tmp_path):
    def field(number, size):
        digits = [size >> shift & 0x7F | 0x80 for shift in range(0, 35, 7)]
        return bytes([number << 3 | 2, *digits[:-1], digits[-1] & 0x7F])

    size = 500 << 20
    with (tmp_path / "large.onnx").open("wb") as file:  # More of the graph: an initializer's raw_data.
        file.write(field(7, size + 12) + field(5, size + 6) + field(9, size))
        file.seek(size, 1)
        file.write(MODEL)
    page.goto(f"{site}/matrix.html")
    page.set_input_files("#file", tmp_path / "large.onnx")
    page.wait_for_selector("#model")
    assert shown(page).keys() == ROWS


def test_a_wrong_answer_that_takes_special_data_looks_different(page, site):
    page.goto(f"{site}/matrix.html?scope=all&show=flagged")
    assert shown(page) == {"Exp": "special", "Neg": "flagged"}
    page.locator("[name=show]").select_option("ordinary")
    assert shown(page) == {"Neg": "flagged"}
    page.goto(f"{site}/operators/Exp.html")
    assert page.get_attribute("[data-runner=r0] .chip", "class") == "chip special"
    assert "Gives a wrong answer on data with NaN." in page.inner_text("[data-runner=r0]")


def test_back_keeps_the_filters_the_scroll_and_what_was_unfolded(page, site):
    place = "region => [region.scrollLeft, region.scrollTop, scrollY].map(Math.round)"
    page.set_viewport_size({"width": 800, "height": 600})
    page.goto(f"{site}/matrix.html")
    page.locator("[name=scope]").select_option("all")
    page.locator("[name=domain]").select_option("ai.onnx")
    rows = shown(page)
    link = page.locator("[data-name=Xor] td a").last
    link.scroll_into_view_if_needed()
    link.hover()
    before = page.eval_on_selector(".scroll", place)
    assert all(before)
    link.click()
    page.wait_for_url("**/Xor.html*")
    page.go_back()
    assert (shown(page), page.input_value("[name=domain]")) == (rows, "ai.onnx")
    assert page.eval_on_selector(".scroll", place) == before

    page.goto(f"{site}/runners/r0.html")
    page.locator("summary", has_text="Exp:").click()
    page.locator("details[open] .links a").click()
    page.wait_for_url("**/Exp.html*")
    page.go_back()
    assert "Exp:" in page.inner_text("main details[open] summary")
