"""The site from 1.5 million results or more, beside pandas writing the same rows as CSV, and its matrix in Chromium.

The published columns are repeated under new names until there are that many.
"""

import shutil
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import OURS, cost_of
from playwright.sync_api import sync_playwright

from onnx_conformance.analysis.table import load, read_sheets
from onnx_conformance.locations import shipped
from onnx_conformance.results import snapshot

RESULTS = 1_500_000
FILTER = """async ([name, value]) => {
  const field = document.querySelector(`[name=${name}]`), start = performance.now();
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  return performance.now() - start;
}"""


def main() -> None:
    sheets = list(read_sheets([shipped("reports")]))
    for sheet in cycle(sorted(sheets, key=lambda sheet: -len(sheet.fields["case"]))[:8]):
        if sum(len(other.fields["case"]) for other in sheets) >= RESULTS:
            break
        sheets.append(
            replace(sheet, headers=[replace(h, runner=f"{h.runner}-{len(sheets)}") for h in sheet.headers])
        )
    with TemporaryDirectory() as name:
        folder = Path(name)
        snapshot.write_snapshot(sheets, folder / snapshot.NAME)
        cost = cost_of(*OURS, "site", folder, "--out", folder / "site")
        size = sum(path.stat().st_size for path in (folder / "site").rglob("*.*")) / 2**20
        # The same rows as texts, numbers and flags. A verdict's fields are columns already, and an index says nothing.
        table = load([folder]).table.drop(columns=["verdict", "model"])
        start = time.process_time()
        table.to_csv(folder / "peer.csv", index=False)
        peer = time.process_time() - start
        print(
            f"{len(table):,} results of {table['runner'].nunique()} runners; pandas writes them in {peer:.1f} CPU s"
        )
        print(
            f"site: {cost.seconds:.0f} s, {cost.cpu_seconds:.1f} CPU s, {cost.megabytes:.0f} MB, {size:.0f} MB on disk"
        )
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto((folder / "site/matrix.html").as_uri())
            print(f"matrix: usable after {page.evaluate('performance.now()'):.0f} ms")
            for change in (
                ("opset", "13"),
                ("type", "float32"),
                ("q", "conv"),
                ("q", ""),
                ("show", "flagged"),
            ):
                page.wait_for_selector("[aria-busy=false]")
                print(f"filter {change}: painted after {page.evaluate(FILTER, change):.0f} ms")


if __name__ == "__main__":
    main()
