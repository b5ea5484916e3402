"""The oracle's answer for a whole network, with bounds from how far rounding typically moves it.

The rule for a few nodes disturbs each by the most that it may be off, and trusts each element's own spread. Over
hundreds of nodes the first leaves no float16 bound worth having, and the second misses the rare rounding that tips a
quantization. So here each step is disturbed by a likely amount, and an element's spread is pooled with its neighbours'.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from onnx import ModelProto

from onnx_conformance.oracle.arithmetic import AS_DECLARED, Arithmetic
from onnx_conformance.oracle.evaluator import DIVERGED, Answer, DivergedError, one_pass, widened
from onnx_conformance.oracle.expected import Expected
from onnx_conformance.oracle.graphs import Result, with_initializers
from onnx_conformance.oracle.trial import Trial
from onnx_conformance.spec.types import Array, is_float
from onnx_conformance.spec.values import Value

MARGIN = 6
"""Times the root mean square of what the probes moved an element and its neighbours by."""
FINE_PROBES, COARSE_PROBES = 3, 8
_FINE = 2e-3
"""Bounds below this share of a tensor's size come from float32's rules, which leave room to spare."""
_RULE = "the drift that rounding gives the whole network"


def evaluate_network(
    model: ModelProto, feeds: Mapping[str, Value], arithmetic: Arithmetic = AS_DECLARED
) -> Answer:
    """Every probe is made now, so `plain` has the whole bound."""
    trial = Trial(replace(arithmetic, by_chance=True))
    feeds = with_initializers(model.graph, feeds)
    plain = one_pass(model, feeds, trial)
    if trial.unspecified or not trial.needs_probes:
        return Answer(plain, tuple(trial.unspecified))
    probes: list[list[Result]] = []
    try:
        for count in (FINE_PROBES, COARSE_PROBES):
            for seed in range(len(probes), count):
                probes.append(one_pass(model, feeds, replace(trial, noise=np.random.default_rng(seed))))
            outputs = [_pooled(result, [probe[i] for probe in probes]) for i, result in enumerate(plain)]
            if all(looseness(result) < _FINE for result in outputs):
                break
    except (ValueError, IndexError, DivergedError):
        return Answer(plain, (DIVERGED,))
    return Answer(outputs)


@np.errstate(all="ignore")
def looseness(result: Result) -> float:
    """The median bound of a tensor of floats, as a share of the root mean square of its elements."""
    if not isinstance(result, Expected) or result.error is None or not is_float(result.value.dtype):
        return 0.0
    finite = result.value[np.isfinite(result.value)].astype(np.float64)
    return float(np.median(result.error) / np.sqrt(np.mean(finite**2))) if finite.any() else 0.0


@np.errstate(all="ignore")
def _pooled(result: Result, probes: list[Result]) -> Result:
    usual = widened(result, probes)
    if not isinstance(usual, Expected) or usual.error is None or not is_float(usual.value.dtype):
        return usual
    assert usual.truth is not None
    disturbed = np.array(
        [probe.value if probe.truth is None else probe.truth for probe in probes], np.float64
    )
    moved = np.nan_to_num(disturbed - usual.truth, nan=0, posinf=0, neginf=0)
    # A last step that rounds coarsely, as a quantization does, has its own rule on top.
    own = 0.0 if result.error is None else result.error
    drift = own + MARGIN * np.sqrt(_among_neighbours(np.mean(moved**2, axis=0)))
    return replace(usual, error=np.asarray(np.fmax(usual.error, drift)), rule=_RULE, signed_zero=False)


def _among_neighbours(squares: Array) -> Array:
    """For each element, the greatest mean over the tensor or along an axis. Some tokens and channels drift further."""
    pooled = np.full(squares.shape, squares.mean() if squares.size else 0.0)
    for axis in (axis for axis, size in enumerate(squares.shape) if size > 1):
        pooled = np.fmax(pooled, squares.mean(axis, keepdims=True))
    return pooled
