"""How fast a search is, and how many planted faults it finds.

python benchmarks/search.py speed [SECONDS]
python benchmarks/search.py planted [MINUTES] [practice|unseen] [SEED]
"""

import json
import runpy
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from onnx_conformance.cases.folders import FolderRef

PLANTED = Path(__file__).with_name("planted")
JUDGED = ("pass", "imprecise", "wrong", "error", "crash", "timeout")
SMALL, FEW = 4, 3
"""A fault counts as found if a finding of it has at most SMALL nodes, and it has at most FEW findings."""


def search(runner: str, minutes: float, seed: int, out: Path) -> dict[str, Any]:
    options = ["--runner", runner, "--minutes", str(minutes), "--seed", str(seed), "--out", str(out)]
    subprocess.run(
        [sys.executable, "-m", "onnx_conformance", "search", *options], capture_output=True, check=False
    )
    return json.loads((out / "search.json").read_bytes())


def speed(seconds: str = "300") -> None:
    """The time includes the start, and the shrinking of all that is found."""
    with TemporaryDirectory() as folder:
        found = search("onnxruntime", float(seconds) / 60, 0, Path(folder))
    counts = Counter(found["counts"])
    judged, drafts = sum(counts[status] for status in JUDGED), found["models"] + counts["discarded"]
    print(
        f"{judged / found['seconds']:.0f} valid, judged models a second, with {len(found['findings'])} findings"
    )
    print(
        f"{counts['discarded'] / drafts:.1%} of the drafts discarded, {counts['unsupported'] / drafts:.1%} refused"
    )
    print(f"{found['operators']} operators in {found['pairs']:,} pairs, from {found['sources']}")


def planted(minutes: str = "10", which: str = "unseen", seed: str = "0") -> None:
    with TemporaryDirectory() as folder:
        search(f"{PLANTED}:faults={which}", float(minutes), int(seed), Path(folder))
        score(Path(folder), which)


def score(folder: Path, which: str) -> None:
    adapter, found = (
        runpy.run_path(str(PLANTED / "adapter.py")),
        json.loads((folder / "search.json").read_bytes()),
    )
    faults, sizes = adapter["chosen"](which), defaultdict(list)
    for finding in found["findings"]:
        case = FolderRef(finding["name"], folder / finding["folder"]).build()
        for name in {name for name, _ in adapter["met"](case.model, case.feeds[0], faults)} or [
            "no planted fault"
        ]:
            sizes[name].append(len(case.model.graph.node))
    for name in [*faults, "no planted fault"]:
        print(f"{name:30} {len(sizes[name])} findings, of {sorted(sizes[name])} nodes")
    good = [name for name in faults if sizes[name] and min(sizes[name]) <= SMALL and len(sizes[name]) <= FEW]
    print(f"{len(good)} of {len(faults)} ({len(good) / len(faults):.0%}) in {found['models']:,} models")


if __name__ == "__main__":
    commands: dict[str, Any] = {"speed": speed, "planted": planted}
    commands[sys.argv[1]](*sys.argv[2:])
