"""What it costs to build the zoo, and then to run it on onnxruntime. docs/zoo.md has the figures.

Usage: python benchmarks/zoo.py [--built]

The models are built anew in a temporary folder, in the environments that are cached. `--built` measures only the run.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import OURS, cost_of, use_an_empty_cache


def main() -> None:
    steps = {"Building": "oracle", "Running on onnxruntime": "onnxruntime"}
    with TemporaryDirectory() as folder:
        if "--built" in sys.argv:
            del steps["Building"]
        else:
            use_an_empty_cache(Path(folder))
        print("| | Seconds | CPU seconds | Peak MB |\n|---|--:|--:|--:|")
        for name, runner in steps.items():
            cost = cost_of(
                *OURS, "run", "zoo", "--runner", runner, "--out", Path(folder, runner), "--no-site"
            )
            print(
                f"| {name} | {cost.seconds:.0f} | {cost.cpu_seconds:.0f} | {cost.megabytes:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
