"""The cases that onnxruntime's quantizer writes are the same whichever onnxruntime is installed."""

import shutil
from pathlib import Path

import onnxruntime
import pytest

from onnx_conformance.suites.quantization import quantizer
from onnx_conformance.workers.runners import resolve

STATIC = "quantization/Networks/v13/uint8/static/network:perceptron/form:qdq/weights:int8/per_channel:no"
PLAIN = "operators/Relu/v14/float32/basic"


def digests(cli, out):
    return {case: row.digest for (case, _), row in cli.run(STATIC, "--runner", "oracle", out=out).items()}


@pytest.fixture
def other_onnxruntime(tmp_path):
    """The real one under its own release number, with a quantizer that takes twice the scales."""
    package = tmp_path / "other/onnxruntime"
    shutil.copytree(Path(onnxruntime.__file__).parent, package)
    with (package / "quantization/quant_utils.py").open("a") as source:
        source.write(
            "\n_usual = compute_scale_zp\n"
            "def compute_scale_zp(low, high, *rest, **named):\n"
            "    return _usual(2 * low, 2 * high, *rest, **named)\n"
        )
    return str(package.parent)


def test_the_quantizer_shares_the_runners_environment():
    assert resolve(quantizer.RELEASE).is_locked


@pytest.mark.slow
def test_the_digest_of_the_source_is_that_of_the_release():
    worker = quantizer._started(resolve(quantizer.RELEASE))
    worker.close()
    assert worker.versions == quantizer.SOURCE


@pytest.mark.slow
def test_another_installed_quantizer_changes_no_case(cli, other_onnxruntime):
    usual = digests(cli, "usual")
    cli.variables["PYTHONPATH"] = other_onnxruntime
    assert digests(cli, "other") == usual
    assert usual[STATIC]


@pytest.mark.slow
def test_a_quantizer_that_cannot_be_had_costs_only_its_own_cases(cli):
    (cli.cwd / "broken").mkdir()
    (cli.cwd / "broken/onnxruntime.py").write_text("raise ImportError('no CUDA')")
    (cli.cwd / "file").touch()
    cli.variables |= {"PYTHONPATH": "broken", "ONNX_CONFORMANCE_CACHE": str(cli.cwd / "file")}
    rows = cli.run(STATIC, PLAIN, "--runner", "reference")
    assert rows[PLAIN, "reference"].status == "pass"
    assert rows[STATIC, "reference"].status == "harness_error"
    assert "quantizer of onnxruntime==1.32.0" in rows[STATIC, "reference"].message
