"""From walks along two models to an answer: same, close or different."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np

from onnx_conformance.diagnosis.comparing.grids import packed_bits
from onnx_conformance.diagnosis.comparing.signatures import feeds_for_both, paired, paired_inputs
from onnx_conformance.diagnosis.comparing.walking import Difference, Point, Walk, floor_of
from onnx_conformance.diagnosis.diagnose import diagnose
from onnx_conformance.diagnosis.distances import as_share, distance, flat, is_measured
from onnx_conformance.diagnosis.networks import Network
from onnx_conformance.diagnosis.sending import Sender
from onnx_conformance.diagnosis.tracing import NoValueError, Trace
from onnx_conformance.diagnosis.weights import StoredModel
from onnx_conformance.errors import InputError
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.types import is_float, name_of
from onnx_conformance.spec.values import Value

VERDICTS = ("same", "close", "different")
_SAME_NODE, _SAME_OUTPUT = 8, 256
"""Times the floor: the most that a node may add, and an output carry, in a model that is the same."""
_NO_ANSWER = 0.95
"""An output that is off by as much is no better than zeros."""
_ON_A_RUNNER = 4
"""How many times further apart than the oracle a runner may put the outputs before it is diagnosed."""


@dataclass(frozen=True)
class Output:
    name: str
    error: float
    largest: float | None
    """The largest difference of one element. None for labels, and for another shape."""
    floor: float
    on_runner: float | None = None


@dataclass
class Comparison:
    """On one set of inputs."""

    inputs: Path | None
    network: Network
    verdict: str = "same"
    outputs: list[Output] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    """In the order of the nodes."""
    types: list[str] = field(default_factory=list)
    """The narrow ones in the new model, or if it has none, in the old."""
    overflows: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def compare(
    old: StoredModel,
    new: StoredModel,
    inputs: Sequence[Path | None],
    sender: Sender | None,
    on_progress: Callable[[int, int], None],
) -> list[Comparison]:
    feeds = [feeds_for_both(old.model, new.model, path) for path in inputs]
    steps, total = count(1), len(inputs) * (len(old.model.graph.node) + len(new.model.graph.node))
    stand_in = sender.piece if sender else None
    comparisons = []
    for path, (old_feeds, new_feeds) in zip(inputs, feeds, strict=True):
        before = Trace(Network(old, old_feeds), old_feeds, stand_in)
        after = Trace(Network(new, new_feeds), new_feeds, stand_in)
        comparisons.append(_compared(path, before, after, lambda: on_progress(next(steps), total)))
        if sender:
            _add_the_runners_view(comparisons[-1], before, after, sender)
    return comparisons


def _compared(path: Path | None, old: Trace, new: Trace, on_step: Callable[[], None]) -> Comparison:
    outputs = paired(old.network.outputs, new.network.outputs)
    inputs = {name: name for name in new.feeds} | paired_inputs(old.network.model, new.network.model)
    walk, model = Walk(old, new, inputs, outputs), old.network.stored.path
    try:
        walk.along_the_old(on_step)
        model = new.network.stored.path
        walked = walk.along_the_new(on_step)
    except NoValueError as error:
        advice = "Name a --runner that runs it, and its value is taken from there."
        said = f"The runner fails on it too: {error.reply.message}" if error.reply else advice
        raise InputError(f"{model}: {error}. {said}") from error

    found = Comparison(path, new.network, points=walked.points, types=_narrower_types(old, new))
    found.differences = sorted(walked.differences, key=lambda difference: difference.point.place)
    found.outputs = [_output(name, new[name], old[was]) for name, was in outputs.items() if new.has(name)]
    found.overflows = {place: str(overflow) for place, overflow in new.overflows.items()}
    found.notes += [f"The old model {overflow}." for overflow in list(old.overflows.values())[:1]]
    found.notes += [f"Taken from the runner: {why}." for why in dict.fromkeys(new.foreign.values())]
    if len(found.outputs) == len(outputs) and all(each.error <= each.floor for each in found.outputs):
        found.notes += ["Tensors differ inside, but on these inputs no output does."] * bool(
            found.differences
        )
        found.differences = []
    found.differences += _of_lost_outputs(old.network.outputs, outputs)
    found.differences = found.differences or list(_of_unlike_outputs(found))
    found.verdict = "different" if found.differences else "same" if _is_the_same(found) else "close"
    return found


@np.errstate(all="ignore")
def _output(name: str, value: Value, reference: Value) -> Output:
    if getattr(value, "shape", ()) != getattr(reference, "shape", ()):
        return Output(name, math.inf, None, 0.0)
    error, largest = distance(value, reference), None
    if math.isfinite(error) and is_measured(reference):
        wide = np.result_type(
            np.float64, flat(reference).dtype if flat(reference).dtype.kind == "c" else float
        )
        gaps = np.abs(flat(value).astype(wide) - flat(reference).astype(wide))
        largest = float(np.nan_to_num(gaps).max(initial=0))
    return Output(name, error, largest, floor_of(reference))


def _narrower_types(old: Trace, new: Trace) -> list[str]:
    widest = max((dtype.itemsize for dtype in old.dtypes if is_float(dtype)), default=4)
    for trace in (new, old):
        floats = [dtype for dtype in trace.dtypes if is_float(dtype) and dtype.itemsize < max(widest, 4)]
        integers = [dtype for dtype in trace.dtypes if "int" in dtype.name and dtype.itemsize <= 2]
        packed = {f"{bits}-bit weights" for node in trace.network.nodes if (bits := packed_bits(node))}
        if floats or integers:
            return sorted({*map(name_of, [*floats, *integers]), *packed} - ({"uint8"} if packed else set()))
    return []


def _of_lost_outputs(old: Sequence[str], pairs: Mapping[str, str]) -> Iterator[Difference]:
    for name in (name for name in old if name not in pairs.values()):
        point = Point(-1, name, name, 0, math.inf, math.inf)
        yield Difference(point, (), 0.0, f"The new model has no output {name!r}")


def _of_unlike_outputs(found: Comparison) -> Iterator[Difference]:
    """A model is not close if rounding, however honest, leaves nothing of its answer."""
    unlike = [
        each for each in found.outputs if each.error > _NO_ANSWER and (each.floor or math.isinf(each.error))
    ]
    if unlike and found.points:
        worst = max(found.points, key=lambda point: point.added)
        words = (
            f"It adds the most error, {as_share(worst.added)}. No node adds more than its types explain, "
            f"but together they leave {unlike[0].name!r} unlike the old model's"
        )
        yield Difference(worst, (worst.place,), worst.added, words)


def _is_the_same(found: Comparison) -> bool:
    floor = max((each.floor for each in found.outputs), default=0) or floor_of(np.zeros(1, np.float32))
    is_narrowed = bool(found.types) and any(point.added > _SAME_NODE * floor for point in found.points)
    return not is_narrowed and all(each.error <= _SAME_OUTPUT * each.floor for each in found.outputs)


def _add_the_runners_view(found: Comparison, old: Trace, new: Trace, sender: Sender) -> None:
    """The models may mean the same, and still part on a runner that has a fault which only the new one meets."""
    before = sender.model(old.network.stored, old.feeds)
    if before.outcome != "outputs":
        raise InputError(f"{sender.label} does not run {old.network.stored.path}: {before.message}")
    after = sender.model(new.network.stored, new.feeds)
    if after.outcome == "outputs":
        was = dict(zip(old.network.outputs, before.outputs[0], strict=False))
        now = dict(zip(new.network.outputs, after.outputs[0], strict=False))
        pairs = paired(old.network.outputs, new.network.outputs)
        errors = {name: distance(now.get(name), was.get(pairs[name])) for name in pairs}
        found.outputs = [replace(each, on_runner=errors[each.name]) for each in found.outputs]
        if all(errors[o.name] <= _ON_A_RUNNER * o.error + _SAME_OUTPUT * o.floor for o in found.outputs):
            return
    if found.differences:
        return
    faults = diagnose(new.network.stored, new.feeds, sender).faults
    if fault := next((fault for fault in faults if fault.verdict.status is not Status.IMPRECISE), None):
        if not fault.places:
            raise InputError(f"{sender.label} does not run {new.network.stored.path}: {after.message}")
        point = Point(fault.places[-1], new.network.makes[fault.places[-1]][0], "", 0, math.inf, math.inf)
        words = (
            f"By the specification the models are {'the same' if found.verdict == 'same' else 'close'}, but "
            f"{sender.label} fails there ({fault.verdict.status}). `diagnose` on the new model says more"
        )
        found.verdict, found.differences = "different", [Difference(point, tuple(fault.places), 0.0, words)]
    else:
        found.notes.append(f"The outputs are further apart on {sender.label}, though no node is wrong there.")
        found.verdict = "close"
