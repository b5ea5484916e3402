"""What `check` says of real models, beside what happens when they are run.

python benchmarks/real_models.py [--runner R]... [MODEL.onnx]...

The onnx package's light networks and the models suite are always included. A model runs if the runner returns
outputs, so `risky` is counted apart.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.diagnosis.check import check
from onnx_conformance.diagnosis.inputs import feeds_for
from onnx_conformance.diagnosis.loading import load_structure, load_whole
from onnx_conformance.diagnosis.sending import running
from onnx_conformance.execution.bench import worker_of
from onnx_conformance.locations import shipped
from onnx_conformance.workers.runners import resolve

RUNNERS = ["onnxruntime", "reference", "opencv", "tract", "onnx2torch", "onnx2pytorch"]
TIMEOUT = 600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--runner", action="append")
    arguments = parser.parse_args()
    runners = arguments.runner or RUNNERS
    paths = [*arguments.models, *sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx"))]
    with TemporaryDirectory() as folder:
        feeds = {path: feeds_for(load_whole(path)) for path in paths}
        for ref in Selection.of(["models"], "full").refs():
            case, path = ref.build(), Path(folder, "-".join(ref.id.split("/")[1:]))
            assert isinstance(case, Case)
            path.write_bytes(case.model_bytes)
            feeds[path] = case.feeds[0]
        answers = {path: check(load_structure(path), [shipped("reports")], runners) for path in feeds}
        print(
            "| Runner | yes, runs | no, fails | yes, fails | no, runs | risky, runs | risky, fails | unknown |"
        )
        for name in runners:
            tally: Counter[str] = Counter()
            with running(resolve(name), TIMEOUT) as started:
                for path, given in feeds.items():
                    reply = worker_of(started).run(load_whole(path).SerializeToString(), [given], TIMEOUT)
                    verdict, outcome = (
                        answers[path][name].verdict,
                        "runs" if reply.outcome == "outputs" else "fails",
                    )
                    tally[verdict if verdict == "unknown" else f"{verdict}, {outcome}"] += 1
            kinds = (
                "yes, runs",
                "no, fails",
                "yes, fails",
                "no, runs",
                "risky, runs",
                "risky, fails",
                "unknown",
            )
            print(f"| {name} | {' | '.join(str(tally[kind]) for kind in kinds)} |", flush=True)


if __name__ == "__main__":
    main()
