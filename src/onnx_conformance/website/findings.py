"""The findings of searches as the site shows them, each with a test folder to download."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from onnx_conformance.analysis.faults import GRAVEST_FIRST
from onnx_conformance.publishing.findings import Finding
from onnx_conformance.results.journal import stem
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers.runners import built_in

PAGE = "findings.html"


@dataclass(frozen=True)
class ListedFinding:
    finding: Finding

    @property
    def slug(self) -> str:
        return f"{stem(self.finding.runner).lstrip('.')[:80]}-{self.finding.name}"

    @property
    def archive(self) -> str:
        return f"findings/{self.slug}.zip"

    @property
    def command(self) -> str:
        runner, releases = self.finding.runner, self.finding.releases
        if releases and RunnerName.parse(runner).base in built_in():
            runner += f"=={releases[-1]}"
        unpack = shlex.join(["unzip", f"./{self.slug}.zip"])
        run = ["onnx-conformance", "run", "--cases", f"./{self.slug}", "--runner", runner, "--out", "bug"]
        return f"{unpack} && {shlex.join(run)}"


def by_runner(findings: Sequence[Finding]) -> dict[str, list[ListedFinding]]:
    """Those that the fixed suite does not show come first, the gravest at the top."""
    found = defaultdict(list)
    for finding in sorted(
        findings, key=lambda f: (f.runner, bool(f.shown_by), GRAVEST_FIRST.index(f.status))
    ):
        found[finding.runner].append(ListedFinding(finding))
    return dict(found)


def write_archives(findings: Sequence[Finding], out: Path) -> None:
    for listed in map(ListedFinding, findings):
        (out / listed.archive).parent.mkdir(exist_ok=True)
        with ZipFile(out / listed.archive, "w") as archive:
            for name, content in listed.finding.contents().items():
                entry = ZipInfo(f"{listed.slug}/{name}")
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, content, ZIP_DEFLATED)
