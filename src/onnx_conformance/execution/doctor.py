"""A check of a runner's wiring: canaries, and a round trip of every type, with advice on what fails."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from onnx_conformance.cases import Call, Draw, call, constant
from onnx_conformance.cases.case import Case, Ref
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.models import program_of
from onnx_conformance.cases.programs import build_case
from onnx_conformance.execution.bench import StartedRunner, run_batch
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.schemas import Schema, history

_OPSET = 13
_PROGRAMS = 8
_CONTAINERS = ("seq-float32", "optional-float32")

ADVICE = {
    Status.UNSUPPORTED: "The backend refuses these. If it does support them, look at declines().",
    Status.ERROR: "If this is how the backend refuses, declines() should recognise it.",
    Status.WRONG: "Make sure that the adapter passes values as they are, and returns arrays in the model's order.",
    Status.IMPRECISE: "Look for a setting that keeps the backend from computing in a narrower type.",
    Status.CRASH: "Try the same call outside the suite, to tell the backend's crash from the adapter's.",
    Status.TIMEOUT: "If the backend is only slow, raise --timeout.",
    Status.HARNESS_ERROR: "The environment or the adapter cannot carry this. For a dtype, install ml_dtypes there.",
}
_EXPORTER_ADVICE = {
    Status.WRONG: "Make sure that the adapter passes on the opset and the dynamic axes, and keeps the inputs' order.",
    Status.HARNESS_ERROR: "The environment cannot run this program. Install the framework there.",
}


@dataclass(frozen=True)
class _Probe:
    id: str
    schema: Schema
    call: Call

    def build(self) -> Case:
        return build_case(self.id, "", program_of(self.schema, self.call))


def _oldest(operator: str, type_name: str) -> Schema:
    """The version at a widely supported opset, or else the first that has the type."""
    versions = history()[operator]
    usual = max(schema.version for schema in versions if schema.version <= _OPSET)
    return next(s for s in versions if s.version >= usual and any(type_name in t for t in s.types.values()))


def _probes() -> Iterator[_Probe]:
    x = np.array([[3, -1, 2], [0.5, 8, -4]], np.float32)
    yield _Probe("inputs in order", _oldest("Sub", "float32"), call(x, x[::-1].copy()))
    yield _Probe("an initializer", _oldest("Mul", "float32"), call(x, constant(x[0])))
    yield _Probe("outputs in order", _oldest("Split", "float32"), call(x, axis=0, outputs=2))
    yield _Probe("rank 0", _oldest("Neg", "float32"), call(x[0, 0]))
    yield _Probe(
        "rank 4", _oldest("Neg", "float32"), call(np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4))
    )
    newest = [schema for schema in history()["Identity"] if schema.reviewed][-1]
    for name in newest.types["V"]:
        if "-" not in name or name in _CONTAINERS:
            schema = _oldest("Identity", name)
            yield _Probe(name, schema, call(Draw.seeded(name, schema, name).value((3, 5))))


def examine(started: StartedRunner, timeout: float) -> tuple[list[str], bool]:
    """The findings, and whether the runner is fit for use: whether it gets anything right."""
    is_exporter = started.runner.takes_programs
    probes: list[Ref] = Selection().refs([started.runner])[:_PROGRAMS] if is_exporter else [*_probes()]
    rows = [row for _, row in run_batch([(probe, (0,)) for probe in probes], [started], timeout)]
    advice = ADVICE | (_EXPORTER_ADVICE if is_exporter else {})
    lines = []
    for status in (Status.PASS, *ADVICE):
        if found := [row for row in rows if row.status is status]:
            lines.append(f"{status}: {', '.join(row.case for row in found)}")
            if status in ADVICE:
                lines += [
                    f"  {found[0].case}: {' '.join(found[0].message.split())[:200]}",
                    f"  {advice[status]}",
                ]
    return lines, any(row.status is Status.PASS or row.inapplicable for row in rows)
