"""`benchmarks/audit.py`, which lists what an audit reads."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

SCRIPT = Path(__file__).parents[2] / "benchmarks/audit.py"
ABS, NEG, RELU = (f"operators/{name}/v13/float32/basic" for name in ("Abs", "Neg", "Relu"))


def listed(folder, *arguments):
    lines = subprocess.check_output([sys.executable, SCRIPT, folder, *arguments], text=True).splitlines()
    return [tuple(line.split()[:2]) for line in lines]


@pytest.mark.slow
def test_builds_of_one_backend_have_one_vote(write_journal, tmp_path):
    wrong_in = {
        "onnxruntime": [ABS, NEG, RELU],
        "onnxruntime-web": [ABS, NEG, RELU],
        "onnxruntime:unoptimized": [ABS, NEG, RELU],
        "tract": [NEG, RELU],
        "opencv": [RELU],
    }
    for runner, cases in wrong_in.items():
        write_journal(
            [Row(c, Verdict(Status.WRONG if c in cases else Status.PASS)) for c in (ABS, NEG, RELU)], runner
        )
    assert [case for _, case in listed(tmp_path / "run", "outvoted")] == [NEG, RELU]
    assert [case for _, case in listed(tmp_path / "run", "unwitnessed")] == [RELU]


@pytest.mark.slow
def test_a_sample_is_of_causes_shared_among_the_runners_and_depends_on_its_seed(write_journal, tmp_path):
    for runner, count in {"few": 10, "many": 100, "most": 300}.items():
        cases = [f"operators/Op{n}/v13/float32/basic/copy:{copy}" for n in range(count) for copy in range(3)]
        write_journal([Row(case, Verdict(Status.WRONG)) for case in cases], runner)
    first, again, other = (listed(tmp_path / "run", "sample", "--seed", seed) for seed in "112")
    assert Counter(runner for runner, _ in first) == {"few": 10, "many": 35, "most": 35}
    assert len({(runner, case.split("/")[1]) for runner, case in first}) == 80
    assert first == again != other


@pytest.mark.slow
def test_a_sample_has_errors_refusals_and_the_passes_with_wide_bounds(write_journal, tmp_path):
    half, model = "operators/Abs/v13/float16/basic", "zoo/Bert/v17/float32/exported"
    verdicts = {
        ABS: Status.PASS,
        half: Status.PASS,
        model: Status.PASS,
        NEG: Status.ERROR,
        RELU: Status.UNSUPPORTED,
    }
    write_journal([Row(case, Verdict(status)) for case, status in verdicts.items()], "one")
    assert {case for _, case in listed(tmp_path / "run", "sample")} == {half, model, NEG, RELU}
