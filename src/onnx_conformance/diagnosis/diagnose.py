"""Running a user's model for real: whole first, and then in pieces, to find where it goes wrong."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from onnx_conformance.diagnosis.distances import flat
from onnx_conformance.diagnosis.locate import Finding, Search, gives_no_answer, symptom
from onnx_conformance.diagnosis.networks import Network, Piece
from onnx_conformance.diagnosis.sending import Sender
from onnx_conformance.diagnosis.tracing import NoValueError, Trace
from onnx_conformance.diagnosis.trials import Bench, Outcome
from onnx_conformance.diagnosis.validity import rankless
from onnx_conformance.diagnosis.weights import StoredModel
from onnx_conformance.errors import InputError, StartError
from onnx_conformance.judging.closeness import SHARE
from onnx_conformance.judging.controls import copying
from onnx_conformance.judging.models import failure
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.types import is_float
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.worker import Reply

_GRAVEST_FIRST = (
    Status.CRASH,
    Status.ERROR,
    Status.UNSUPPORTED,
    Status.TIMEOUT,
    Status.WRONG,
    Status.IMPRECISE,
)
_SMALL_NODES, _SMALL_BYTES = 100, 4 << 20
"""Such a model is judged whole by the oracle's bounds, which for a large one take several passes."""
_HUGE_BYTES = 1 << 30
"""Such a model is never held in memory, and is not tried in pieces if its outputs are right."""


@dataclass
class Diagnosis:
    """What is known so far."""

    bench: Bench
    has_answered: bool = False
    whole: Verdict | None = None
    """None while the outputs are neither right nor known to be wrong."""
    error: float | None = None
    """How far the outputs are from the oracle's."""
    findings: list[Finding] = field(default_factory=list)
    judged: set[int] = field(default_factory=set)
    left_out: dict[int, str] = field(default_factory=dict)
    """Why each of these nodes cannot be judged."""
    are_outputs_finite: bool = False
    is_complete: bool = False

    @property
    def faults(self) -> list[Finding]:
        return sorted(self.findings, key=lambda f: (_GRAVEST_FIRST.index(f.verdict.status), -f.error))


class Interrupted(KeyboardInterrupt):
    def __init__(self, found: Diagnosis) -> None:
        self.found = found


def require_takes_models(runner: Runner) -> None:
    if runner.takes_programs:
        raise InputError(f"{runner.name} takes no models: its role is {runner.role}.")


def diagnose(
    stored: StoredModel,
    feeds: Mapping[str, Value],
    sender: Sender,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    on_news: Callable[[str], None] = lambda words: None,
) -> Diagnosis:
    """Raises Interrupted."""
    trace = Trace(Network(stored, feeds), feeds, sender.piece if sender.runs_models else None)
    found, count = Diagnosis(Bench(trace, sender)), len(trace.network.nodes)
    try:
        reply = _try_whole(found)
        if finding := _whatever_the_nodes(found):
            found.findings.append(finding)
            found.left_out = dict.fromkeys(range(count), "the runner fails before it comes to any node")
            found.is_complete = True
            return found
        if found.whole:
            on_news(f"The whole model: {found.whole.status}. Looking for the nodes.")
        _trace(found, lambda done: on_progress(done, 2 * count))
        outcome = _judge_whole(found, reply)
        search = Search(found.bench, found.whole, found.findings, found.judged)
        if stored.size <= _HUGE_BYTES or not _is_right(found):
            loners = [p for p in range(count) if p in trace.open or trace.network.is_random(p)]
            search.sweep(found.left_out, loners, lambda done: on_progress(count + done, 2 * count))
        _explain_the_whole(found, outcome)
    except KeyboardInterrupt:
        raise Interrupted(found) from None
    found.is_complete = True
    return found


def _is_right(found: Diagnosis) -> bool:
    return found.whole is not None and found.whole.status is Status.PASS


def _try_whole(found: Diagnosis) -> Reply:
    bench = found.bench
    reply = bench.sender.model(bench.network.stored, bench.trace.feeds)
    if reply.outcome == "inapplicable":
        advice = " with these inputs. If one of them overrides an initializer, leave it out"
        raise InputError(
            f"{bench.sender.label} cannot be given this model{advice * bench.sender.runs_models}."
        )
    if reply.outcome == Status.HARNESS_ERROR:
        raise StartError(f"{bench.sender.label} could not be given the model: {reply.message}")
    found.has_answered, found.whole = True, bench.failure(bench.network.model, reply)
    found.are_outputs_finite = reply.outcome == "outputs" and _is_finite(reply.outputs[0])
    return reply


def _whatever_the_nodes(found: Diagnosis) -> Finding | None:
    """As where the runner refuses the opset, or the type of an input."""
    whole, feeds = found.whole, found.bench.trace.feeds
    if whole and whole.status is not Status.TIMEOUT and found.bench.controls.get_too(whole.reason, feeds):
        return Finding([], whole, piece=Piece(copying(found.bench.network.model, feeds), feeds))
    return None


def _is_finite(value: Value) -> bool:
    if isinstance(value, list):
        return all(map(_is_finite, value))
    return not is_float(flat(value).dtype) or bool(np.isfinite(flat(value)).all())


def _trace(found: Diagnosis, on_progress: Callable[[int], None]) -> None:
    trace, network = found.bench.trace, found.bench.network
    overflowed: set[str] = set()
    for place, names in enumerate(network.reads):
        on_progress(place)
        if not all(map(trace.has, names)):
            found.left_out[place] = "they follow a node that gave no value"
            continue
        try:
            results = trace.step(place)
        except NoValueError as error:
            _without_a_value(found, place, error)
            continue
        if place in trace.foreign:
            found.left_out[place] = f"{trace.foreign[place]}, so its value is the runner's"
        elif place in trace.overflows or overflowed.intersection(names):
            found.left_out[place] = "they meet values that overflow float16"
            overflowed.update(name for name, value in results.items() if not _is_finite(value))


def _without_a_value(found: Diagnosis, place: int, error: NoValueError) -> None:
    found.left_out[place] = str(error)
    if error.reply and found.whole:
        if place in found.bench.trace.invalid:
            raise InputError(f"The model is not valid for these inputs: {error}.")
        verdict = failure(error.reply) if error.reply.outcome in _GRAVEST_FIRST else found.whole
        network, names = found.bench.network, found.bench.network.makes[place]
        given = found.bench.trace.of(network.reads[place])
        piece = network.piece([place], given, dict.fromkeys(names), network.constants)
        found.findings.append(Finding([place], verdict, piece=piece))
        found.judged.add(place)


def _judge_whole(found: Diagnosis, reply: Reply) -> Outcome | None:
    """None if the runner gave no answer."""
    bench, network, trace = found.bench, found.bench.network, found.bench.trace
    if found.whole:
        return None
    is_small = len(network.nodes) <= _SMALL_NODES and network.stored.size <= _SMALL_BYTES
    expected = [trace[name] for name in network.outputs] if all(map(trace.has, network.outputs)) else None
    bench.minds_zeros = is_small
    outcome = bench.outcome(Piece(network.model, trace.feeds), reply, expected)
    found.whole, found.error = outcome.verdict, outcome.error if expected else None
    if found.whole is None and is_small and not found.left_out:
        found.whole = bench.judge(Piece(network.stored.whole(), trace.feeds), reply)
    if _is_right(found):
        found.judged.update(set(range(len(network.nodes))) - trace.foreign.keys())
    return outcome


def _explain_the_whole(found: Diagnosis, outcome: Outcome | None) -> None:
    """A fault that no stretch has shown may take distant nodes, or the model's open dimensions."""
    bench, network = found.bench, found.bench.network
    is_huge = network.stored.size > _HUGE_BYTES
    is_unexplained = found.whole is None and not (found.findings or found.left_out)
    if is_unexplained and outcome and outcome.error > SHARE and not is_huge:
        found.whole = bench.judge(Piece(network.stored.whole(), bench.trace.feeds), outcome.reply)
    whole = found.whole
    if whole is None or not (gives_no_answer(whole) or whole.status is Status.WRONG):
        return
    verdicts = [finding.verdict for finding in found.findings]
    if any(
        gives_no_answer(own) if gives_no_answer(whole) else symptom(own) == symptom(whole) for own in verdicts
    ):
        return

    search = Search(bench, whole, found.findings, found.judged)
    has_results = (p for p, names in enumerate(network.makes) if all(map(bench.trace.has, names)))
    places = [place for place in has_results if place not in bench.trace.foreign]
    if not is_huge and places and not gives_no_answer(whole) and search.narrow(places):
        return
    if not is_huge and places and gives_no_answer(whole) and search.from_the_inputs(places):
        return
    _require_valid(bench.trace)
    piece = Piece(network.model if is_huge else network.stored.whole(), bench.trace.feeds)
    found.findings.append(Finding(list(range(len(network.nodes))), whole, found.error or 0.0, piece=piece))


def _require_valid(trace: Trace) -> None:
    """A runner that fails on no valid piece of a model may be failing on what makes the model invalid."""
    no_ranks = (f"it declares no rank for {value.name!r}" for value in rankless(trace.network.model))
    if faults := [*trace.invalid.values(), *no_ranks]:
        raise InputError(f"The model is not valid: {faults[0]}. The runner fails on no part of it that is.")
