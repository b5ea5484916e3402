"""How long the commands take from start to finish, beside ONNX's official suite on the same machine.

Usage: python benchmarks/latency.py [REPEATS]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OFFICIAL = """
import onnx.backend.test, onnxruntime.backend
suite = onnx.backend.test.BackendTest(onnxruntime.backend, __name__)
globals().update(suite.test_cases)
"""

OURS = [str(Path(sys.executable).with_name("onnx-conformance"))]
PYTEST = [sys.executable, "-m", "pytest", "-q"]
COMMANDS = {
    "--help": [*OURS, "--help"],
    "list the full profile": [*OURS, "list", "--profile", "full"],
    "list one operator": [*OURS, "list", "Conv"],
    "one operator's smoke cases, two runners": [*OURS, "run", "Conv", "--profile", "smoke"],
    "the smoke profile, two runners": [*OURS, "run"],
    "peer: one official test on onnxruntime": [
        *PYTEST,
        "test_official.py",
        "-k",
        "test_basic_conv_with_padding_cpu",
    ],
}


def seconds(command: list[str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main(repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_official.py").write_text(OFFICIAL)
        for name, command in COMMANDS.items():
            print(f"{statistics.median(seconds(command, folder) for _ in range(repeats)):7.2f} s  {name}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
