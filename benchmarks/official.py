"""ONNX's official node tests on onnxruntime, as quick as their ordinary settings make them."""

import os
import sys
from pathlib import Path

from measuring import Cost, cost_of

from onnx_conformance.workers import telemetry

TESTS = """
import onnx.backend.test
from onnxruntime.backend.backend import OnnxRuntimeBackend

class Backend(OnnxRuntimeBackend):
    @classmethod
    def prepare(cls, model, device=None, **options):
        return super().prepare(model, device, intra_op_num_threads=1, log_severity_level=4)

OnnxBackendNodeModelTest = onnx.backend.test.BackendTest(Backend, __name__).test_cases["OnnxBackendNodeModelTest"]
for name in [name for name in vars(OnnxBackendNodeModelTest) if name.endswith("_cuda")]:
    delattr(OnnxBackendNodeModelTest, name)
with open("count", "w") as file:
    print(sum(name.endswith("_cpu") for name in vars(OnnxBackendNodeModelTest)), file=file)
"""
QUIET = ["-q", "--tb=no", "-rN", "--assert=plain", "-p", "no:warnings", "-p", "no:cacheprovider"]


def official(folder: Path, test: str = "") -> tuple[int, Cost]:
    """One test or all of them, with no traceback, no plug-in, no report and one thread."""
    (folder / "official").mkdir(exist_ok=True)
    (folder / "official/test_nodes.py").write_text(TESTS)
    telemetry.switch_off()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    selected = f"test_nodes.py::OnnxBackendNodeModelTest::{test}".rstrip(":")
    command = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest", *QUIET, selected]
    cost = cost_of(*command, cwd=str(folder / "official"), may_fail=not test)
    return 1 if test else int((folder / "official/count").read_text()), cost
