"""What a search tells its user."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from onnx_conformance.errors import StartError
from onnx_conformance.results.verdicts import Status
from onnx_conformance.search.conditions import described
from onnx_conformance.search.faults import FOUND, Fault
from onnx_conformance.search.record import FINDINGS, Record

_LINE = 150


def notice(fault: Fault) -> str:
    return f"Found {fault.name}{', which is known' if fault.shown_by else ''}."


def finding(fault: Fault) -> str:
    nodes = "one node" if fault.nodes == 1 else f"{fault.nodes} nodes"
    message = next(iter(fault.verdict.message.splitlines()), "")
    lines = [f"{fault.name}  ({nodes})", "; ".join(described(fault.conditions)), message[:_LINE]]
    if not (fault.confirmed or fault.shown_by):
        lines.append(
            "onnx.reference does not confirm the expected answer, so read the specification before you file it."
        )
    if fault.shown_by:
        lines.append(f"{'Expected, as' if fault.is_expected else 'The suite shows it too'}: {fault.shown_by}")
    return "\n  ".join(filter(None, lines))


def summary(record: Record, out: Path) -> str:
    faults = record.findings
    new, known = (
        [fault for fault in faults if not fault.shown_by],
        [fault for fault in faults if fault.shown_by],
    )
    parts = [finding(fault) for fault in (*known, *new) if not fault.is_expected]
    counts = ", ".join(f"{record.counts[status]:,} {status}" for status in Status if record.counts[status])
    release = next(iter(record.about["versions"].values()), "")
    lines = [
        f"{record.models:,} models on {record.about['runner']} {release} in {record.seconds:.0f} s: {counts}.",
        f"The answered ones had {len(record.operators)} operators, in {len(record.pairs):,} different pairs.",
        f"Findings: {len(new)} new, and {len(known)} that the suite or the expectations already show.",
    ]
    doubts = Counter(fault.doubt for fault in record.steering.faults if fault.doubt)
    lines += [f"Left out, since {doubt}: {count}." for doubt, count in doubts.most_common()]
    if late := record.counts["not_shrunk"]:
        lines.append(f"Time ran out before {late} more failures were shrunk.")
    if faults:
        lines.append(f"Each has a folder in {out / FINDINGS}, with a script and a report.")
    return "\n\n".join([*parts, "\n".join(lines)])


def require_answers(record: Record) -> None:
    """A search in which nothing was judged has not shown that all is well."""
    if not any(record.counts[status] for status in (Status.PASS, Status.IMPRECISE, *FOUND)):
        raise StartError(
            f"{record.about['runner']} answered none of the models. Give it a scope that it takes."
        )
