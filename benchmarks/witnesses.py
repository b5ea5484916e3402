"""A second derivation for the new findings of searches: other backends that give the expected answer.

python benchmarks/witnesses.py SEARCH_FOLDER...

It writes what it learns into each `search.json` as `confirmed`, which `publish` keeps. A finding that no witness
passes is printed as `UNCONFIRMED`. Witnesses vouch for the answer alone: some run invalid models too, so where the
accused raises, read the specification as well.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.folders import FolderRef
from onnx_conformance.execution.bench import StartedRunner, close_workers, start_all, worker_of
from onnx_conformance.judging.examiners import examine
from onnx_conformance.results.verdicts import Stage, Status
from onnx_conformance.workers.runners import resolve

WITNESSES = ("onnxruntime:unoptimized", "reference", "openvino", "tract", "opencv")
TIMEOUT = 60


def passes(case: Case, witness: StartedRunner) -> bool:
    return examine(case, worker_of(witness), TIMEOUT)().status is Status.PASS


def confirmation(case: Case, accused: StartedRunner, witnesses: list[StartedRunner]) -> str:
    """A transformer's wrong values must also show on a witness, since the oracle computed those too."""
    agreeing = [witness for witness in witnesses if passes(case, witness)]
    words = "the expected answer"
    if examine(case, worker_of(accused), TIMEOUT)().verdict.stage is Stage.VALUES:
        written = replace(case, model_bytes=worker_of(accused).run(case.model_bytes, [], TIMEOUT).model)
        agreeing = [witness for witness in agreeing if not passes(written, witness)]
        words = "the expected answer on the model, and not on what the transformer made of it"
    names = ", ".join(witness.label for witness in agreeing)
    return names and f"{names} {'gives' if len(agreeing) == 1 else 'give'} {words}."


def confirm(folder: Path) -> None:
    search = json.loads((folder / "search.json").read_bytes())
    others = [name for name in WITNESSES if name != search["runner"]]
    accused, *witnesses = start_all([resolve(name) for name in (search["runner"], *others)], TIMEOUT)
    for line in (line for line in search["findings"] if line["new"]):
        case = FolderRef(f"cases/{line['name']}", folder / line["folder"]).build()
        line["confirmed"] = confirmation(case, accused, witnesses)
        print(f"{search['runner']} {line['name']}: {line['confirmed'] or 'UNCONFIRMED'}", flush=True)
    (folder / "search.json").write_text(json.dumps(search, indent=1) + "\n")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        confirm(Path(argument))
    close_workers()
