"""From a model that fails to a fault: shrunk, confirmed in a fresh worker, and looked up in the fixed suite.

A witness is a second implementation. It has bugs of its own, so it never decides what is right. It guards against
models that are invalid in a way that neither the checker nor the oracle sees, which shrinking is good at finding.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.export import write_folder
from onnx_conformance.cases.folders import FolderRef
from onnx_conformance.cases.sketches import Sketch
from onnx_conformance.diagnosis.shrinking import shrink
from onnx_conformance.execution.bench import StartedRunner, worker_of
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.search.conditions import conditions_of
from onnx_conformance.search.faults import Fault, original_of, symptom_of
from onnx_conformance.search.known import fixed_case_showing
from onnx_conformance.search.trials import case_of, verdict_on
from onnx_conformance.search.validity import require_valid
from onnx_conformance.search.values import is_settled

WITNESS = "reference"
_RAISED = (Status.ERROR, Status.CRASH)
_BUDGET = 400
_COSTS = {Status.CRASH: 8, Status.TIMEOUT: 25}
"""In trials. Each of these loses a worker."""
_HASTE, _PATIENCE = 5, 3
"""A hang is shrunk with a fifth of the time limit, and confirmed with three times the limit."""


@dataclass(frozen=True)
class Failure:
    model: int
    sketch: Sketch
    verdict: Verdict


@dataclass(frozen=True)
class Reduced:
    fault: Fault
    sketch: Sketch


class _Shows:
    def __init__(
        self, failure: Failure, started: StartedRunner, witness: StartedRunner, timeout: float
    ) -> None:
        self.verdict, self.started = failure.verdict, started
        self.testimony = partial(verdict_on, started=witness, timeout=timeout)
        self.witnessed = Status.NOT_RUN
        """The witness's status on the smallest model so far."""
        self.timeout = timeout / _HASTE if failure.verdict.status is Status.TIMEOUT else timeout
        self.budget = _BUDGET
        self.seen: set[str] = set()

    def __call__(self, sketch: Sketch) -> bool:
        """Raises one of INVALID."""
        if self.budget <= 0 or not is_settled(sketch):
            return False
        require_valid(sketch)
        case = case_of(sketch, self.started.runner.claim)
        if case is None or case.digest in self.seen:
            return False
        self.seen.add(case.digest)
        verdict = verdict_on(case, self.started, self.timeout)
        self.budget -= _COSTS.get(verdict.status, 1)
        if symptom_of(verdict) != symptom_of(self.verdict) or _hangs_on_rounding(case):
            return False
        witnessed = self.testimony(case).status
        if self.witnessed is Status.PASS and witnessed is not Status.PASS:
            return False
        self.verdict, self.witnessed = verdict, witnessed
        return True


def reduce(
    failure: Failure, earlier: Sequence[Fault], started: StartedRunner, witness: StartedRunner, timeout: float
) -> Reduced:
    shows = _Shows(failure, started, witness, timeout)
    if whole := case_of(failure.sketch, started.runner.claim):
        shows.seen.add(whole.digest)
        shows.witnessed = shows.testimony(whole).status
    sketch = replace(shrink(failure.sketch, shows))  # Without what it has cached, which would travel with it.
    fault = Fault(failure.model, shows.verdict, conditions_of(sketch), len(sketch.nodes), sketch.opset)
    if shows.witnessed is Status.PASS:
        fault.confirmed = f"{witness.label} gives the expected answer."
    if original_of(fault, earlier) is None:
        case = case_of(sketch, started.runner.claim)
        is_another = witness.runner.folder != started.runner.folder
        if is_another and shows.witnessed in _RAISED and fault.verdict.status in _RAISED:
            fault.doubt = f"{witness.label} raises too"
        elif case is None or _hangs_on_rounding(case):
            fault.doubt = "the answer depends on rounding"
        elif not _is_confirmed(case, fault.verdict, started, _PATIENCE * timeout):
            fault.doubt = "it did not fail again"
        else:
            fault.shown_by = fixed_case_showing(fault, started, timeout)
    return Reduced(fault, replace(sketch))


def _hangs_on_rounding(case: Case) -> bool:
    """An exception is told without the probes, but a test folder needs them."""
    return bool(case.answers[0].probed().unspecified)


def _is_confirmed(case: Case, verdict: Verdict, started: StartedRunner, timeout: float) -> bool:
    """In a fresh worker, and as a test folder, whose two tolerances are looser than our bounds."""
    worker_of(started).close()
    with TemporaryDirectory() as folder:
        write_folder(case, Path(folder))
        if not any(Path(folder).glob("test_data_set_0/output_*.pb")):
            return False
        replayed = verdict_on(FolderRef(case.id, Path(folder)).build(), started, timeout)
    return symptom_of(replayed) == symptom_of(verdict)
