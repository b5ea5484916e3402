"""A diagnosis in words: as `diagnose` prints it, and as the answer of `check --live`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime

from onnx import NodeProto

from onnx_conformance.diagnosis.answers import LIVE, Answer, Cited, Reason
from onnx_conformance.diagnosis.diagnose import Diagnosis
from onnx_conformance.diagnosis.distances import as_share
from onnx_conformance.diagnosis.locate import Finding, gives_no_answer, symptom
from onnx_conformance.diagnosis.validity import label, title
from onnx_conformance.judging.closeness import SHARE
from onnx_conformance.results.verdicts import Status

_SHOWN_NODES, _SHOWN_REASONS = 20, 5


def _nodes(found: Diagnosis, finding: Finding) -> list[NodeProto]:
    nodes = [found.bench.network.nodes[place] for place in finding.places]
    return [node for node in nodes if node.op_type != "Constant"] or nodes


def grouped(found: Diagnosis) -> list[list[Finding]]:
    """The findings with the same operators and the same symptom. The worst is first, in each and among them."""
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in found.faults:
        operators = tuple(node.op_type for node in _nodes(found, finding))
        groups[operators, symptom(finding.verdict)].append(finding)
    return list(groups.values())


def _unjudged(found: Diagnosis) -> dict[str, list[NodeProto]]:
    """By the reason."""
    trace, network = found.bench.trace, found.bench.network
    otherwise = "the runner gave no answer that could be judged on them apart from the rest"
    reasons: dict[str, list[NodeProto]] = defaultdict(list)
    for place, node in enumerate(network.nodes):
        if place not in found.judged and node.op_type != "Constant":
            is_open = place in trace.open and f"the specification leaves open {trace.open[place]}"
            reasons[found.left_out.get(place) or is_open or otherwise].append(node)
    return reasons


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def text(found: Diagnosis) -> str:
    faults = ["\n".join(_fault(found, group)) for group in grouped(found)]
    if not found.is_complete:
        return "\n\n".join([*faults, "\n".join([_interruption(found), *_of_the_whole(found)])])
    rest = [*_overflow(found), *_headline(found), *_of_the_whole(found), *_not_judged(found)]
    return "\n\n".join([*faults, *["\n".join(rest)] * bool(rest)])


def _fault(found: Diagnosis, group: Sequence[Finding]) -> Iterator[str]:
    finding, *others = group
    nodes = _nodes(found, finding)
    places = {0: "even for a model that only copies these inputs", 1: "at one node"}
    where = places.get(len(nodes), f"at {len(nodes):,} nodes together")
    yield f"{finding.verdict.status}  on {found.bench.sender.label}, {where}"
    yield from (f"  {title(node)}" for node in nodes[:_SHOWN_NODES])
    yield from (f"  {line}" for line in finding.verdict.message.splitlines() if line.strip())
    if 0 < finding.error < math.inf:
        yield f"  Its result is off by {as_share(finding.error)}."
    if finding.piece and len(nodes) == 1 and len(finding.piece.model.graph.node) > 1:
        yield "  It takes the nodes before it too, with the inputs' dimensions as the model declares them."
    if others:
        names = ", ".join(repr(label(_nodes(found, other)[-1])) for other in others[:3])
        yield f"  The same at {_counted(len(others), 'more place')}: {names}{', …' * (len(others) > 3)}"


def _interruption(found: Diagnosis) -> str:
    if not found.has_answered:
        return f"Interrupted before {found.bench.sender.label} had answered for the whole model."
    left = sum(map(len, _unjudged(found).values()))
    return f"Interrupted, with {left:,} of {len(found.bench.network.nodes):,} nodes not judged."


def _overflow(found: Diagnosis) -> Iterator[str]:
    overflows = list(found.bench.trace.overflows.values())
    if not overflows:
        return
    more = f" So do {len(overflows) - 1:,} more nodes." * (len(overflows) > 1)
    yield f"The model {overflows[0]}.{more}"
    if found.whole is None and found.are_outputs_finite:
        yield (
            f"  {found.bench.sender.label} gives finite outputs that are not the oracle's, as a backend does that "
            "avoids the overflow by computing in float32. Another may not. Keep these nodes in float32."
        )


def _headline(found: Diagnosis) -> Iterator[str]:
    runner, count = found.bench.sender.label, len(found.bench.network.nodes)
    if left := sum(map(len, _unjudged(found).values())):
        rest = "" if found.findings else f" No fault was found in the other {count - left:,}."
        yield f"{left:,} of {_counted(count, 'node')} could not be judged on {runner}.{rest}"
    elif not (found.findings or _is_in_doubt(found)):
        yield f"Nothing goes wrong on {runner}, in {_counted(count, 'node')}."


def _draws_random_numbers(found: Diagnosis) -> bool:
    network = found.bench.network
    return any(map(network.is_random, range(len(network.nodes))))


def _is_in_doubt(found: Diagnosis) -> bool:
    """The outputs are far off, nothing explains it, and the oracle has no bounds for them."""
    is_explained = found.findings or found.bench.trace.overflows or _draws_random_numbers(found)
    return found.is_complete and found.whole is None and (found.error or 0) > SHARE and not is_explained


def _doubt(found: Diagnosis) -> str:
    return (
        f"The outputs are {as_share(found.error or 0)} from the oracle's, though no part of the model shows a fault "
        f"on {found.bench.sender.label}. Either the model magnifies rounding, or the fault takes distant nodes"
    )


def _of_the_whole(found: Diagnosis) -> Iterator[str]:
    whole, trace = found.whole, found.bench.trace
    if whole and gives_no_answer(whole):
        if all(symptom(finding.verdict) != symptom(whole) for finding in found.findings):
            yield f"The whole model is {whole.status}: {whole.message}"
    elif whole and whole.status is Status.PASS:
        yield from ["On these inputs the model's outputs are right."] * bool(
            found.findings or not found.is_complete
        )
    elif _is_in_doubt(found):
        yield f"{_doubt(found)}."
    elif _draws_random_numbers(found):
        yield "The model draws random numbers, so its outputs themselves were not judged."
    elif whole and whole.status is Status.UNSPECIFIED:
        yield f"The outputs themselves were not judged. {whole.message.splitlines()[0]}"
    elif found.error is not None and not trace.overflows:
        is_drift = found.is_complete and not found.findings
        how = (
            f"are off by {as_share(found.error)}"
            if found.error < math.inf
            else "have other shapes, types or infinities"
        )
        yield f"The outputs {how}{', and no node is at fault' * is_drift}."


def _not_judged(found: Diagnosis) -> Iterator[str]:
    reasons, invalid = _unjudged(found), found.bench.trace.invalid
    for reason, nodes in list(reasons.items())[:_SHOWN_REASONS]:
        operators = sorted({node.op_type for node in nodes})
        which = (
            title(nodes[0])
            if len(nodes) == 1
            else f"{', '.join(operators[:6])}{', …' * (len(operators) > 6)}"
        )
        count = f" ({len(nodes):,} nodes, from {label(nodes[0])!r} on)" * (len(nodes) > 1)
        is_invalid = any(reason.startswith(words) for words in invalid.values())
        why = f"The model is not valid: {reason}" if is_invalid else _sentence(reason)
        yield f"  Not judged: {which}{count}. {why}."


def _sentence(clause: str) -> str:
    return clause[0].upper() + clause[1:]


def as_answer(found: Diagnosis) -> Answer:
    """`yes` only where `diagnose` says that nothing goes wrong."""
    reasons = []
    for group in grouped(found):
        verdict, nodes = group[0].verdict, _nodes(found, group[0])
        subject = " with ".join(dict.fromkeys(node.op_type for node in nodes[:3]))
        words = f"{subject} {'fails' if gives_no_answer(verdict) else f'gives {verdict.status} answers'} in this model"
        words = words if nodes else "Even a model that only copies these inputs fails"
        names = [label(node) for finding in group for node in _nodes(found, finding)]
        evidence = [Cited("live", verdict.status, verdict.message)]
        reasons.append(Reason("no" if gives_no_answer(verdict) else "risky", words, evidence, nodes=names))
    for overflow in list(found.bench.trace.overflows.values())[:1]:
        if found.whole is None:
            reasons.append(Reason("risky", f"The model {overflow}", nodes=[label(overflow.node)]))
    if not reasons:
        reasons += [Reason("unknown", _doubt(found))] * _is_in_doubt(found)
        for reason, nodes in _unjudged(found).items():
            words = f"It runs, but some nodes were not judged: {reason}"
            reasons.append(Reason("unknown", words, nodes=list(map(label, nodes))))
    release = next(iter(found.bench.sender.started.versions.values()), "")
    return Answer(reasons, release, f"{datetime.now(UTC):%Y-%m-%d}", LIVE)
