"""Cases per CPU second on onnxruntime: the official suite, a bare loop over our exported cases, and us.

python benchmarks/throughput.py [--profile core]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from measuring import OURS, Cost, cost_of, use_an_empty_cache
from official import official

from onnx_conformance.analysis.table import load
from onnx_conformance.cases import cache
from onnx_conformance.locations import shipped
from onnx_conformance.spec.values import deserialize
from onnx_conformance.workers import telemetry

telemetry.switch_off()

import onnxruntime  # noqa: E402

SUITES = ["operators", "dtypes", "graphs", "quantization"]
SAMPLE = 4000
"""The bare loop runs about so many cases, evenly spread."""


def bare(folder: Path, ids: list[str]) -> tuple[int, Cost]:
    """Load, run and compare, in this process, with the files already in memory. What cannot be fed counts as done."""
    subprocess.run([*OURS, "export", *ids, "--out", folder / "exported"], check=True, capture_output=True)
    cases = []
    for path in (folder / "exported").glob("*/model.onnx"):
        graph, data = onnx.load(path, load_external_data=False).graph, path.parent / "test_data_set_0"
        feeds, outputs = (
            {
                v.name: deserialize(file.read_bytes(), v.type)
                for i, v in enumerate(values)
                if (file := data / f"{side}_{i}.pb").exists()
            }
            for side, values in (("input", graph.input), ("output", graph.output))
        )
        cases.append((path.read_bytes(), feeds, outputs))
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    start, cpu = time.monotonic(), time.process_time()
    for model, feeds, outputs in cases:
        try:
            session = onnxruntime.InferenceSession(
                model, options, ["CPUExecutionProvider"], enable_fallback=0
            )
            for expected, actual in zip(outputs.values(), session.run(None, feeds), strict=True):
                np.allclose(actual, expected, 1e-3, 1e-7, equal_nan=True)
        except Exception:
            continue
    return len(cases), Cost(time.monotonic() - start, time.process_time() - cpu, 0)


def ratios(found: dict[str, tuple[int, Cost]]) -> list[tuple[str, float, str]]:
    rate = {title: count / cost.cpu_seconds for title, (count, cost) in found.items()}
    peer, again, core = rate["the official suite"], rate["a repeated run"], rate["core, repeated"]
    return [
        (
            "a first run's cases a CPU second, over the official suite's",
            rate["a first run"] / peer,
            "6 or more",
        ),
        ("a repeated run's, over the official suite's", again / peer, "9 or more"),
        (
            "CPU for a case of a repeated run, over the bare loop's",
            rate["the bare loop"] / again,
            "1.6 or less",
        ),
        ("CPU with two jobs, over one's", core / rate["core, two jobs"], "hardly over 1"),
        ("CPU through pytest, over the command line's", core / rate["core, pytest"], "1.3 or less"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="full", choices=["core", "full"])
    profile = parser.parse_args().profile
    found: dict[str, tuple[int, Cost]] = {}
    print(f"{'':<20}{'cases':>8}{'seconds':>9}{'CPU s':>8}{'a CPU s':>9}{'MB':>6}")

    def show(title: str, count: int, cost: Cost) -> None:
        found[title] = count, cost
        figures = f"{cost.seconds:>9.1f}{cost.cpu_seconds:>8.1f}{count / cost.cpu_seconds:>9.0f}{cost.megabytes:>6.0f}"
        print(f"{title:<20}{count:>8,}{figures}", flush=True)

    with TemporaryDirectory() as name:
        folder = Path(name)
        use_an_empty_cache(folder)

        def ours(title: str, profile: str, jobs: int) -> None:
            options = ["--profile", profile, "--jobs", jobs, "--runner", "onnxruntime", "--no-site"]
            cost = cost_of(*OURS, "run", *SUITES, *options, "--out", folder / title)
            show(title, len(load([folder / title]).table), cost)

        ours("a first run", profile, 1)
        show("the official suite", *official(folder))
        ours("a repeated run", profile, 1)
        ids = list(load([folder / "a first run"]).table.query("status != 'crash'")["case"])
        show("the bare loop", *bare(folder, ids[:: len(ids) // SAMPLE]))
        ours("core, repeated", "core", 1)
        ours("core, two jobs", "core", 2)
        known = shipped("runners") / "onnxruntime/expectations.toml"
        plugin = ["--onnx-runner=onnxruntime", "--onnx-profile=core", f"--onnx-expectations={known}"]
        plugin += [f"--onnx-select={suite}" for suite in SUITES]
        # It counts tests and not cases. On another CPU a few may fail, since integer kernels differ.
        cost = cost_of(sys.executable, "-m", "pytest", *plugin, cwd=name, may_fail=True)
        show("core, pytest", found["core, repeated"][0], cost)
        print(f"\nThe cache of cases holds {sum(cache.sizes().values()) >> 20:,} MB.\n")
    for title, figure, target in ratios(found):
        print(f"{title:<62}{figure:>6.2f}   target: {target}")


if __name__ == "__main__":
    main()
