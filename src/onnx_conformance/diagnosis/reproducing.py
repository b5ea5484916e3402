"""From the findings of a diagnosis to the smallest models that show them, each in a folder for a maintainer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from onnx_conformance.cases.case import Case
from onnx_conformance.diagnosis import repro
from onnx_conformance.diagnosis.locate import Finding, symptom
from onnx_conformance.diagnosis.networks import Piece
from onnx_conformance.diagnosis.shrink import shrink
from onnx_conformance.diagnosis.trials import Bench
from onnx_conformance.oracle import UnknownOperatorError
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Verdict

_MOST_FOLDERS = 10


def write_all(bench: Bench, findings: Sequence[Finding], folder: Path) -> Iterator[str]:
    """The first goes in the folder itself, and the others in folders within it. Yields what to tell the user."""
    for number, finding in enumerate(findings[:_MOST_FOLDERS], 1):
        piece = finding.piece or bench.piece(finding.places, finding.outputs)
        try:
            case, verdict = _smallest(bench, piece, finding.verdict)
        except UnknownOperatorError:
            yield f"Fault {number} has no reproducer, since the oracle cannot give its right answer."
            continue
        own = folder if number == 1 else folder / f"fault-{number}"
        yield repro.write(case, Row(case.id, verdict), bench.sender.started, own, bench.sender.timeout)


def _smallest(bench: Bench, piece: Piece, verdict: Verdict) -> tuple[Case, Verdict]:
    found = [(piece, verdict)]

    def shows(smaller: Piece) -> bool:
        reply = bench.sender.piece(smaller)
        own = bench.failure(smaller.model, reply) or bench.judge(smaller, reply)
        found.extend([(smaller, own)] * (symptom(own) == symptom(verdict)))
        return found[-1][0] is smaller

    shrink(piece, shows)
    return bench.case(found[-1][0]), found[-1][1]
