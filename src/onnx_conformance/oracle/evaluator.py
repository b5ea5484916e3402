"""The oracle's answer for a whole model: the truth, a bound, and whether the text settles it.

The last step of a result has its own rule. What earlier steps may add is measured: the model is run again
several times with every inexact step disturbed by what its rule allows, and the bound grows by a multiple
of the furthest that each element moved. Worst-case bounds would outgrow the signal within a few layers.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto

from onnx_conformance.oracle.arithmetic import AS_DECLARED, FLOAT64, Arithmetic
from onnx_conformance.oracle.expected import Expected, identical
from onnx_conformance.oracle.graphs import Result, Scope, opsets_of, with_initializers
from onnx_conformance.oracle.trial import Trial, running
from onnx_conformance.spec.types import is_float, is_integer, smallest_normal, ulp
from onnx_conformance.spec.values import Value

PROBES = 12
MARGIN = 2
"""With these, honest rounding exceeds the measured bound on fewer than one element in ten million."""
_STAGES = (2, 5, PROBES + 1)
DIVERGED = "the shape of a result, or which results will do, depends on rounding"


class DivergedError(Exception):
    """A probe gave another shape or length, or a result that the test made for the plain one rejects."""


class _Probes:
    """The disturbed runs of one evaluation, each made when it is first needed."""

    def __init__(
        self, model: ModelProto, feeds: Mapping[str, Value], trial: Trial, plain: list[Result]
    ) -> None:
        self._model, self._feeds, self._trial, self._plain = model, feeds, trial, plain
        self._runs: list[list[Result]] = []
        self._widened: dict[int, list[Result]] = {}

    def widened(self, count: int) -> list[Result]:
        for seed in range(len(self._runs), count):
            # The last mirrors the first, so that a value on an exact tie is pushed to both sides.
            noise, direction = np.random.default_rng(seed % PROBES), -1 if seed == PROBES else 1
            self._runs.append(self._probe(noise=noise, direction=direction))
        if count not in self._widened:
            runs = self._runs[:count]
            is_wide = any(isinstance(x, np.ndarray) and x.dtype == FLOAT64 for x in self._feeds.values())
            if count == _STAGES[-1] and is_wide and self._trial.has_second_reading:
                # In float64 that reading is nearly the whole of a step's bound, which noise may fall short of.
                runs.append(self._probe(takes_second_reading=True, known={}))
            if count == _STAGES[-1] and self._trial.rounds_to_16_bits:
                runs += self._wide()
            with np.errstate(all="ignore"):
                self._widened[count] = widened(self._plain, runs)
        return self._widened[count]

    def _wide(self) -> list[list[Result]]:
        """Many elements may round to one value, which noise never undoes for all at once. A BitCast has no such run."""
        with suppress(DivergedError, TypeError):
            return [self._probe(stays_wide=True)]
        return []

    def _probe(self, **changes: Any) -> list[Result]:
        try:
            return one_pass(self._model, self._feeds, replace(self._trial, unspecified={}, **changes))
        except (ValueError, IndexError) as error:
            raise DivergedError from error


@dataclass(frozen=True)
class Answer:
    plain: list[Result]
    """Shaped like an adapter's values, with an `Expected` for each tensor and each value of a map."""
    unspecified: tuple[str, ...] = ()
    """What the text leaves open about this evaluation. Empty when it can be scored."""
    probes: _Probes | None = None
    fused: Answer | None = None
    """The answer with the operator that the model spells out in place of those nodes. Its bounds will do too."""

    @property
    def outputs(self) -> list[Result]:
        """`plain`, with the carried error in its bounds."""
        own = self.probes.widened(_STAGES[-1]) if self.probes else self.plain
        if self.fused is None:
            return own
        return [_admitting(result, other) for result, other in zip(own, self.fused.outputs, strict=True)]

    def tightest_first(self) -> Iterator[list[Result]]:
        """Ever wider bounds that end with `outputs`. What meets one meets the rest, which saves their probes."""
        yield self.plain
        if self.probes:
            yield from map(self.probes.widened, _STAGES)
        if self.fused:
            yield self.outputs

    def probed(self) -> Answer:
        """With every probe made now, which tells whether a shape depends on rounding."""
        try:
            if self.probes:
                self.probes.widened(_STAGES[-1])
        except DivergedError:
            return Answer(self.plain, (DIVERGED,))
        return self


def evaluate(
    model: ModelProto,
    feeds: Mapping[str, Value],
    arithmetic: Arithmetic = AS_DECLARED,
    *,
    expand_functions: bool = False,
    steady_shapes: bool = False,
    most_elements: int | None = None,
) -> Answer:
    """`expand_functions` prefers a schema's function body to our own meaning, to check one by the other.

    `steady_shapes` promises that no shape depends on rounding, so that the probes can wait until they are needed.
    """
    trial = Trial(arithmetic, expand_functions=expand_functions, most_elements=most_elements)
    feeds = with_initializers(model.graph, feeds)  # Decoded once for all the probes.
    plain = one_pass(model, feeds, trial)
    if trial.unspecified or not trial.needs_probes:
        return Answer(plain, tuple(trial.unspecified))
    answer = Answer(plain, (), _Probes(model, feeds, trial, plain))
    return answer if steady_shapes else answer.probed()


def best_values(model: ModelProto, feeds: Mapping[str, Value]) -> list[Value]:
    """The outputs alone, as a backend would give them."""
    return value_of(one_pass(model, feeds, Trial(wants_bounds=False)))


def named_values(model: ModelProto, feeds: Mapping[str, Value], names: Sequence[str]) -> dict[str, Value]:
    """The best values of any of the main graph's names, outputs or not."""
    opened = ModelProto()
    opened.CopyFrom(model)
    del opened.graph.output[:]
    opened.graph.output.extend(ValueInfoProto(name=name) for name in names)
    return dict(zip(names, best_values(opened, feeds), strict=True))


def value_of(result: Result) -> Value:
    if isinstance(result, list):
        return [value_of(item) for item in result]
    if isinstance(result, dict):
        return {key: item.value.item() for key, item in result.items()}
    return None if result is None else result.value


def one_pass(model: ModelProto, feeds: Mapping[str, Value], trial: Trial) -> list[Result]:
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    with running(trial):
        return expect(Scope(opsets_of(model), functions).run_graph(model.graph, feeds))


def expect(result: Result) -> Result:
    """A result with every bare tensor marked as one that must be copied exactly."""
    if isinstance(result, list):
        return [expect(item) for item in result]
    if isinstance(result, dict):
        return {key: expect(item) for key, item in result.items()}
    if result is None or isinstance(result, Expected):
        return result
    return Expected(np.asarray(result, object if isinstance(result, str) else None))


def _admitting(result: Expected, fused: Expected) -> Expected:
    """With a bound that takes whatever the fused operator's does. A constant may have added axes to the result."""
    if result.truth is None or result.error is None or fused.truth is None or fused.error is None:
        return result
    reach = np.abs(fused.truth.reshape(result.truth.shape) - result.truth) + fused.error.reshape(
        result.truth.shape
    )
    return replace(
        result, error=np.fmax(result.error, reach), rule=f"{result.rule}, or the fused operator's bound"
    )


def widened(result: Result, probes: list[Result]) -> Result:
    if any(type(probe) is not type(result) for probe in probes):
        raise DivergedError
    if isinstance(result, list | dict):
        if any(len(probe) != len(result) for probe in probes):
            raise DivergedError
        if isinstance(result, dict):
            return {key: widened(item, [probe[key] for probe in probes]) for key, item in result.items()}
        return [widened(item, [probe[i] for probe in probes]) for i, item in enumerate(result)]
    if result is None:
        return result
    if any(probe.value.shape != result.value.shape for probe in probes):
        raise DivergedError
    if result.accepts is None:
        return _widened_tensor(result, probes)
    if not all(result.accepts(probe.value) for probe in probes):
        raise DivergedError
    return result


def _widened_tensor(result: Expected, probes: list[Expected]) -> Expected:
    value = result.value
    own = 0.0 if result.error is None else result.error
    rule = f"{result.rule}, plus the carried error of the steps before"
    if not (is_float(value.dtype) or is_integer(value.dtype)):
        moved = np.any([~identical(probe.value, value, False) for probe in probes], axis=0)
        truth = value.astype(np.float64) if value.dtype == bool else value
        return (
            replace(result, truth=truth, error=np.where(moved, np.inf, own), rule=rule)
            if moved.any()
            else result
        )

    truth, *others = (e.value.astype(np.float64) if e.truth is None else e.truth for e in (result, *probes))
    disturbed = np.array(others)
    same = (disturbed == truth) | (np.isnan(disturbed) & np.isnan(truth))
    spread = np.where(same, 0.0, np.nan_to_num(np.abs(disturbed - truth), nan=np.inf, posinf=np.inf)).max(
        axis=0
    )
    if is_integer(value.dtype):
        # A probe beside a tie has its own step to spare.
        spare = np.max(
            [np.broadcast_to(0.0 if p.error is None else p.error, value.shape) for p in probes], axis=0
        )
        error = np.where(spread > 0, np.ceil(spread + np.fmax(spare, own)), np.fmax(spare, own))
        return replace(result, truth=truth, error=error, rule=rule) if error.any() else result
    signed = result.signed_zero & (np.signbit(disturbed) == np.signbit(truth)).all(axis=0)
    if not spread.any():
        return replace(result, signed_zero=signed)
    # Where the last step is exact, its result must still be rounded to the output's type.
    error = np.where(spread > 0, np.fmax(own, ulp(truth, value.dtype) / 2) + MARGIN * spread, own)
    tiny = result.flush_below or smallest_normal(value.dtype)
    return replace(result, truth=truth, error=error, rule=rule, signed_zero=signed, flush_below=tiny)
