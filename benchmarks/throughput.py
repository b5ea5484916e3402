"""Cases per CPU second on onnxruntime: the official suite, a bare loop over our exported cases, and us.

python benchmarks/throughput.py [--profile core]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import onnx
import onnx.backend.test
from measuring import OURS, Cost, cost_of

from onnx_conformance.analysis.table import load
from onnx_conformance.locations import shipped
from onnx_conformance.spec.values import deserialize
from onnx_conformance.workers import telemetry

telemetry.switch_off()

import onnxruntime  # noqa: E402

OFFICIAL = """
import onnx.backend.test, onnxruntime.backend
tests = onnx.backend.test.BackendTest(onnxruntime.backend, __name__).test_cases
globals()["OnnxBackendNodeModelTest"] = tests["OnnxBackendNodeModelTest"]
"""
PYTEST = [sys.executable, "-m", "pytest"]
SAMPLE = 8
"""The bare loop runs one case in this many."""


def official(folder: Path) -> tuple[int, Cost]:
    (folder / "test_official.py").write_text(OFFICIAL)
    cost = cost_of(*PYTEST, "-k", "_cpu", "--junitxml", "official.xml", cwd=str(folder), may_fail=True)
    return len(ElementTree.parse(folder / "official.xml").findall(".//testcase")), cost


def bare(folder: Path, ids: list[str]) -> tuple[int, Cost]:
    """Load, run and compare, in this process, with the files already in memory. What cannot be fed counts as done."""
    subprocess.run([*OURS, "export", *ids, "--out", folder / "cases"], check=True, capture_output=True)
    cases = []
    for path in (folder / "cases").glob("*/model.onnx"):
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
            actual = onnxruntime.InferenceSession(model, options, enable_fallback=0).run(None, feeds)
            onnx.backend.test.BackendTest.assert_similar_outputs(list(outputs.values()), actual, 1e-3, 1e-7)
        except Exception:
            continue
    return len(cases), Cost(time.monotonic() - start, time.process_time() - cpu, 0)


def ratios(found: dict[str, tuple[int, Cost]]) -> list[tuple[str, float, str]]:
    rate = {title: count / cost.cpu_seconds for title, (count, cost) in found.items()}
    one, two, tenth = (found[title][1] for title in ("one job", "two jobs", "a tenth, one job"))
    return [
        (
            "cases a CPU second, over the official suite's",
            rate["one job"] / rate["the official suite"],
            "8 or more",
        ),
        ("CPU for a case, over the bare loop's", rate["the bare loop"] / rate["one job"], "4 or less"),
        ("minutes with two jobs", two.seconds / 60, "under 5"),
        ("speed of two jobs, over one's", one.seconds / two.seconds, "1.7 or more"),
        (
            "CPU through pytest, over the command line's",
            rate["one job"] / rate["through pytest"],
            "1.3 or less",
        ),
        ("GB with two jobs", two.megabytes / 1024, "under 1"),
        ("time for all cases, over a tenth's", one.seconds / tenth.seconds, "10 or less"),
        ("memory for all cases, over a tenth's", one.megabytes / tenth.megabytes, "hardly over 1"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="full")
    profile = parser.parse_args().profile
    with TemporaryDirectory() as name:
        folder = Path(name)

        def ours(out: str, *more: str) -> tuple[int, Cost]:
            arguments = ["--profile", profile, "--runner", "onnxruntime", "--no-site", "--out", folder / out]
            cost = cost_of(*OURS, "run", *arguments, *more)
            return len(load([folder / out]).table), cost

        found = {"the official suite": official(folder), "one job": ours("one", "--jobs", "1")}
        found["two jobs"] = ours("two", "--jobs", "2")
        found["a tenth, one job"] = ours("tenth", "--jobs", "1", "--shard", "1/10")
        known = shipped("runners") / "onnxruntime/expectations.toml"
        plugin = ["--onnx-runner", "onnxruntime", "--onnx-profile", profile, f"--onnx-expectations={known}"]
        # It counts tests and not cases. On another CPU a few may fail, since integer kernels differ.
        found["through pytest"] = found["one job"][0], cost_of(*PYTEST, *plugin, cwd=name, may_fail=True)
        rows = load([folder / "one"]).table.query("status != 'crash' and suite != 'training'")
        found["the bare loop"] = bare(folder, list(rows["case"])[:: max(SAMPLE, len(rows) // 4000)])
    print(f"{'':<20}{'cases':>8}{'seconds':>9}{'CPU s':>8}{'a CPU s':>9}{'MB':>6}")
    for title, (count, cost) in found.items():
        figures = f"{cost.seconds:>9.1f}{cost.cpu_seconds:>8.1f}{count / cost.cpu_seconds:>9.0f}{cost.megabytes:>6.0f}"
        print(f"{title:<20}{count:>8,}{figures}")
    print()
    for title, figure, target in ratios(found):
        print(f"{title:<60}{figure:>6.2f}   target: {target}")


if __name__ == "__main__":
    main()
