"""What the short commands cost from start to finish, beside one of ONNX's official tests on the same machine.

Usage: python benchmarks/latency.py [REPEATS]
"""

import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import OURS, cost_of, use_an_empty_cache
from official import official

from onnx_conformance.cases import cache

COMMANDS = [
    "--help",
    "list Conv",
    "run Conv --profile smoke --runner onnxruntime --no-site",
    "run Conv --profile smoke",
    "run",
]


def main(repeats: int) -> None:
    with TemporaryDirectory() as name:
        use_an_empty_cache(Path(name))
        peers = [official(Path(name), "test_basic_conv_with_padding_cpu")[1] for _ in range(repeats)]
        peer = statistics.median(cost.cpu_seconds for cost in peers)
        print(f"{'CPU s':>6}{'again':>7}{'of the peer':>13}{'again':>7}")
        for command in COMMANDS:
            pairs = []
            for _ in range(repeats):
                shutil.rmtree(cache.folder(), ignore_errors=True)
                pairs.append([cost_of(*OURS, *command.split(), cwd=name).cpu_seconds for _ in range(2)])
            first, again = map(statistics.median, zip(*pairs, strict=True))
            print(f"{first:6.2f}{again:7.2f}{first / peer:13.2f}{again / peer:7.2f}  {command}", flush=True)
        print(f"{peer:6.2f}{'':29}peer: one official test on onnxruntime")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
