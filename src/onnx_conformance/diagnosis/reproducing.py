"""From the findings of a diagnosis to the smallest models that show them, each in a folder for a maintainer."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.programs import build_case
from onnx_conformance.cases.sketches import INVALID, Sketch
from onnx_conformance.cases.writing import program_of, require_checked
from onnx_conformance.diagnosis import repro
from onnx_conformance.diagnosis.locate import Finding, gives_no_answer, symptom
from onnx_conformance.diagnosis.networks import Piece
from onnx_conformance.diagnosis.shrinking import shrink
from onnx_conformance.diagnosis.trials import REQUIREMENT, Bench
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Verdict

_MOST_TRIALS, _MOST_SECONDS = 200, 60
_MOST_FOLDERS = 10


def write_all(bench: Bench, findings: Sequence[Finding], folder: Path) -> Iterator[str]:
    """The first goes in the folder itself, and the others in folders within it. Yields what to tell the user."""
    for number, finding in enumerate(findings[:_MOST_FOLDERS], 1):
        piece = finding.piece or bench.piece(finding.places, finding.outputs)
        try:
            case, verdict = _smallest(bench, piece, finding.verdict)
        except INVALID:
            yield f"Fault {number} has no reproducer, since the oracle cannot give its right answer."
            continue
        own = folder if number == 1 else folder / f"fault-{number}"
        yield repro.write(case, Row(case.id, verdict), bench.sender.started, own, bench.sender.timeout)


def _smallest(bench: Bench, piece: Piece, verdict: Verdict) -> tuple[Case, Verdict]:
    shows = _Shows(bench, piece, verdict)
    with suppress(*INVALID):
        if (sketch := Sketch.of(piece.model, piece.feeds)) and shows(sketch):
            shrink(sketch, shows)
    return bench.case(shows.piece), shows.verdict


class _Shows:
    """Keeps the last model that showed the fault."""

    def __init__(self, bench: Bench, piece: Piece, verdict: Verdict) -> None:
        self._bench, self.piece, self.verdict = bench, piece, verdict
        self._seen: set[str] = set()
        self._deadline = time.monotonic() + _MOST_SECONDS

    def __call__(self, sketch: Sketch) -> bool:
        """Raises one of INVALID."""
        if len(self._seen) > _MOST_TRIALS or time.monotonic() > self._deadline:
            return False
        require_checked(sketch)
        case = build_case("diagnosis", REQUIREMENT, program_of(sketch))
        if case.digest in self._seen or (case.unspecified and not gives_no_answer(self.verdict)):
            return False
        self._seen.add(case.digest)
        piece = Piece(case.model, case.feeds[0])
        reply = self._bench.sender.piece(piece)
        verdict = self._bench.failure(piece.model, reply) or self._bench.judge(piece, reply)
        if symptom(verdict) != symptom(self.verdict):
            return False
        self.piece, self.verdict = piece, verdict
        return True
