"""Since when it works, and which release broke it."""

import pytest

from onnx_conformance.analysis.table import load
from onnx_conformance.publishing.publish import publish
from onnx_conformance.publishing.store import shelved_in
from onnx_conformance.results.history import read_history
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.website import render_site

RELEASES = ["1.9", "1.21", "1.24", "1.30"]
STATUSES = {"Relu": "uppp", "Exp": "ppww", "Neg": "pwpp", "Abs": "pppp", "Sqrt": "pppw"}
"""In each release. Sqrt's case has other data in the last."""


@pytest.fixture
def site(write_journal, tmp_path):
    names, folder = {"p": "pass", "w": "wrong", "u": "unsupported"}, tmp_path / "published"
    for place, release in enumerate(RELEASES):
        rows = [
            Row(
                f"operators/{name}/v13/float32/basic",
                Verdict(Status(names[own[place]])),
                digest="new" if (name, release) == ("Sqrt", "1.30") else "old",
                types={"T": "float32"},
                special="ordinary",
            )
            for name, own in STATUSES.items()
        ]
        started = f"2026-01-0{place + 1}T00:00:00+00:00"
        publish([write_journal(rows, "mine", release, versions={"mine": release}, started=started)], folder)
    publish(
        [
            write_journal(
                rows, "mine", "again", versions={"mine": "1.30"}, started="2026-02-01T00:00:00+00:00"
            )
        ],
        folder,
    )
    front = render_site(load([folder]), tmp_path / "site", read_history(folder), (), shelved_in([folder]))
    return front.parent.as_uri()


@pytest.mark.slow
def test_every_release_keeps_its_column_and_its_regressions_after_later_nights(page, site):
    page.goto(f"{site}/matrix.html?scope=all&show=tested")
    page.wait_for_selector("[aria-busy=false]")
    changes = {name: page.get_attribute(f"[data-name={name}] td", "data-change") for name in STATUSES}
    assert changes == {
        "Relu": "works since 1.21",
        "Exp": "broken in 1.24",
        "Neg": "works since 1.24",
        "Abs": None,
        "Sqrt": None,
    }
    page.click("[data-name=Exp] td a")
    assert "broken in 1.24" in page.inner_text("[data-runner=mine]")
    assert page.get_attribute(".version td.flagged", "data-change") == "broken in 1.24"
    fault = page.text_content(":target details")
    assert "The example passes in 1.9 and 1.21. It is there in 1.24 and 1.30." in fault

    page.goto(f"{site}/runners/mine.html")
    assert "1.21 mended 1 case and broke 1, in Neg" in page.inner_text("#releases + ul")
    page.get_by_role("link", name="Its releases").click()
    assert page.locator("thead th").all_inner_texts()[1:] == RELEASES[::-1]
    cells = page.locator("tbody tr", has_text="Neg").locator("td").all_inner_texts()
    assert [cell.strip() for cell in cells] == ["1/1", "1/1", "0/1", "1/1"]
    assert "Neg: broken in 1.21, and mended in 1.24" in page.inner_text("main")
    assert "--runner mine==1.21" in page.text_content("main")

    page.goto(f"{site}/index.html")
    assert "onnxruntime:cuda has no column: it needs an NVIDIA GPU" in page.inner_text("#absent")
    assert "singa has no column" in page.inner_text("#absent")
