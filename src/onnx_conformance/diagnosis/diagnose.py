"""Running a user's model for real: to find where it goes wrong, or to try each of its distinct nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from onnx import ModelProto

from onnx_conformance.diagnosis.check import Answer
from onnx_conformance.diagnosis.evidence import WRONG_ANSWERS, Result, without_sources
from onnx_conformance.diagnosis.locate import Bench, Finding, locate, shows
from onnx_conformance.diagnosis.matching import Reason
from onnx_conformance.diagnosis.pieces import ForeignNodeError, Traced
from onnx_conformance.diagnosis.shrink import shrink
from onnx_conformance.diagnosis.validity import label
from onnx_conformance.errors import InputError, StartError
from onnx_conformance.execution.bench import StartedRunner, close_workers, start_all, worker_of
from onnx_conformance.results.verdicts import FAILURES, Status, Verdict
from onnx_conformance.spec.uses import uses_in
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.roles import RUN_MODELS
from onnx_conformance.workers.runners import Runner

Progress = Callable[[int, int], None]


@contextmanager
def running(runner: Runner, timeout: float) -> Iterator[StartedRunner]:
    """Raises StartError."""
    try:
        [started] = start_all([runner], timeout)
        if started.problem:
            raise StartError(started.problem)
        yield started
    finally:
        close_workers()


def require_backend(runner: Runner) -> None:
    if runner.role not in RUN_MODELS:
        raise InputError(f"{runner.name} runs no models: its role is {runner.role}.")


@dataclass(frozen=True)
class Diagnosis:
    whole: Verdict
    finding: Finding | None
    lines: list[str]


def diagnose(
    model: ModelProto,
    feeds: Mapping[str, Value],
    started: StartedRunner,
    timeout: float,
    on_progress: Progress,
) -> Diagnosis:
    worker = worker_of(started)
    try:
        bench = Bench(Traced(model, feeds, worker, timeout), worker, timeout)
    except ForeignNodeError as error:
        node = model.graph.node[error.place]
        found = Verdict(Status.UNSUPPORTED, str(error))
        return Diagnosis(
            found, None, [f"unsupported  on {started.label}", f"  {node.op_type} {label(node)!r}: {error}"]
        )
    whole = bench.whole()
    if whole.status is Status.HARNESS_ERROR:
        raise StartError(f"{started.label} could not be given the model: {whole.message}")
    invalid = [
        f"  The model is not valid: {words}. The runner tolerates that."
        for words in bench.traced.faults.values()
    ]
    if (finding := locate(bench, whole, on_progress)) is None:
        return Diagnosis(whole, None, [*_nothing(whole, bench, started), *invalid])
    finding = shrink(bench, finding, shows(whole))
    return Diagnosis(whole, finding, [*_found(whole, finding, bench, started), *invalid])


def _nothing(whole: Verdict, bench: Bench, started: StartedRunner) -> Iterator[str]:
    yield f"Nothing goes wrong on {started.label}, in {len(bench.traced.nodes):,} nodes."
    if whole.status is Status.IMPRECISE:
        yield f"  The outputs drift, but no node is at fault: {whole.message.splitlines()[0]}"
    if whole.status is Status.UNSPECIFIED:
        yield f"  The outputs themselves were not judged. {whole.message.splitlines()[0]}"
    if foreign := sorted({bench.traced.nodes[place].op_type for place in bench.traced.foreign}):
        yield f"  Not judged: {', '.join(foreign)}."


def _found(whole: Verdict, finding: Finding, bench: Bench, started: StartedRunner) -> Iterator[str]:
    nodes = [bench.traced.nodes[place] for place in finding.places]
    nodes = [node for node in nodes if node.op_type != "Constant"] or nodes
    where = "one node" if len(nodes) == 1 else f"{len(nodes):,} nodes together"
    yield f"{finding.verdict.status}  on {started.label}, at {where}"
    yield from (f"  {node.op_type} {label(node)!r}" for node in nodes[:20])
    yield from (f"  {line}" for line in finding.verdict.message.splitlines())
    if whole.status is Status.PASS:
        yield "  On these inputs it does not reach the model's outputs."


def live(model: ModelProto, feeds: Mapping[str, Value], started: StartedRunner, timeout: float) -> Answer:
    """Each distinct use of an operator in the main graph is run once, as a model of its own."""
    worker, today = worker_of(started), f"{datetime.now(UTC):%Y-%m-%d}"
    about = (next(iter(started.versions.values()), ""), today, "live")
    try:
        bench = Bench(Traced(model, feeds, worker, timeout), worker, timeout)
    except ForeignNodeError as error:
        return Answer([Reason("no", str(error), nodes=[label(model.graph.node[error.place])])], *about)
    traced, distinct = bench.traced, defaultdict(list)
    for place, node in enumerate(traced.nodes):
        if node.op_type != "Constant" and place not in traced.faults:
            uses = [use for _, use in uses_in(traced.piece([place]).model)]
            distinct[tuple(without_sources(uses))].append(place)
    reasons = [
        Reason(
            "unknown",
            f"It runs an invalid node, which is not judged: {words}",
            nodes=[label(traced.nodes[place])],
        )
        for place, words in traced.faults.items()
    ]
    for places in distinct.values():
        found, operator = bench.on(traced.cone(places[0], 1)), traced.nodes[places[0]].op_type
        if found.status in FAILURES and found.status not in WRONG_ANSWERS:
            # A runner may need to know a parameter that it can work out from the nodes before.
            found = min(
                found, bench.on(traced.cone(places[0], len(traced.nodes))), key=lambda r: r.status in FAILURES
            )
        if found.status in (*FAILURES, Status.HARNESS_ERROR):
            verdict = (
                "risky" if found.status in WRONG_ANSWERS else "no" if found.status in FAILURES else "unknown"
            )
            evidence = [Result("live", found.status, found.message, ())]
            names = [label(traced.nodes[place]) for place in places]
            reasons.append(
                Reason(verdict, f"{operator} is {found.status} when run alone", evidence, nodes=names)
            )
    return Answer(reasons, *about)
