"""What a model's own types do to one of its tensors.

A probe repeats the few nodes that make the tensor, with each weight and each result moved by a step of its type here
and there. That moves the tensor about twice as far as rounding to those types does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol

import numpy as np

from onnx_conformance.diagnosis.comparing.grids import packed_bits
from onnx_conformance.diagnosis.tracing import MEANINGLESS, NoValueError, Trace
from onnx_conformance.spec.types import Array, is_float, is_integer, limits
from onnx_conformance.spec.values import Value

_FEW_ELEMENTS = 256
_PROBES_OF_MANY, _PROBES_OF_FEW = 3, 12
_SOMETIMES = np.array([-1, 1, 0, 0, 0, 0], np.int8)
_WIDE_STEPS = 4
"""Tools fold constants with kernels that are a few ULP off."""


class Start(Protocol):
    """The tensors at which probes begin."""

    def __contains__(self, name: str, /) -> bool: ...

    def probed(self, name: str, rng: np.random.Generator, /) -> Value: ...


class Probes:
    def __init__(self, trace: Trace, other: Trace, start: Start) -> None:
        self._trace, self._other, self._start = trace, other, start
        self._rng = np.random.default_rng(0)
        self._known: dict[int, dict[str, Value]] = defaultdict(dict)

    def of(self, name: str, like: Value) -> Iterator[Value]:
        """A tensor of few elements gets more, since any one of them may leave it in place by chance."""
        is_large = isinstance(like, np.ndarray) and like.size > _FEW_ELEMENTS
        for number in range(_PROBES_OF_MANY if is_large else _PROBES_OF_FEW):
            with suppress(*MEANINGLESS, NoValueError):
                yield self._probe(name, self._known[number])

    def forget(self, is_spent: Callable[[str], bool]) -> None:
        for known in self._known.values():
            for name in list(filter(is_spent, known)):
                del known[name]

    def _probe(self, wanted: str, known: dict[str, Value]) -> Value:
        network = self._trace.network
        for place in network.behind([wanted], lambda name: self._is_at_hand(name, known)):
            inputs = {name: self._value(name, known) for name in network.reads[place]}
            for name, result in self._trace.apply(place, inputs).items():
                known[name] = self._as_rounded(place, result)
        return self._value(wanted, known)

    def _is_at_hand(self, name: str, known: dict[str, Value]) -> bool:
        return name in self._start or name in known or name in self._trace.network.constants

    def _value(self, name: str, known: dict[str, Value]) -> Value:
        network = self._trace.network
        if name in self._start:
            return self._start.probed(name, self._rng)
        if name not in network.constants:
            return known[name]
        if name in network.maker and network.reads[place := network.maker[name]]:
            inputs = {read: self._value(read, known) for read in network.reads[place]}
            return self._as_rounded(place, self._trace.apply(place, inputs)[name])
        return self._weight(name)

    def _as_rounded(self, place: int, result: Value) -> Value:
        if not isinstance(result, np.ndarray):
            return result
        operator = self._trace.network.nodes[place].op_type
        quantizes = operator.startswith("Q") or operator == "DynamicQuantizeLinear"
        is_quantized = quantizes and result.dtype.itemsize <= 2 and result.size > 1
        return moved(result, self._rng) if is_float(result.dtype) or is_quantized else result

    def _weight(self, name: str) -> Value:
        weight = self._trace[name]
        if not isinstance(weight, np.ndarray) or self._is_in_both(name, weight):
            return weight
        if is_float(weight.dtype):
            return moved(weight, self._rng)
        if not is_integer(weight.dtype) or weight.dtype.itemsize > 2 or self._is_a_zero_point(name):
            return weight
        network = self._trace.network
        bits = min((packed_bits(network.nodes[place]) or 8 for place in network.readers[name]), default=8)
        is_packed = bits < 8 and weight.dtype == np.uint8
        return _moved_fields(weight, bits, self._rng) if is_packed else moved(weight, self._rng)

    def _is_in_both(self, name: str, weight: Array) -> bool:
        """Its rounding is then no difference between the models."""
        if name not in self._other.network.constants or not self._other.has(name):
            return False
        other = self._other[name]
        return isinstance(other, np.ndarray) and other.dtype == weight.dtype and np.array_equal(other, weight)

    def _is_a_zero_point(self, name: str) -> bool:
        network = self._trace.network
        uses = (use for place in network.readers[name] for use in network.formal_inputs(place).items())
        return any(read == name and ("zero" in formal or "zp" in formal) for formal, read in uses)


def _steps(like: Array, rng: np.random.Generator) -> Array:
    choices = 2 if like.size <= _FEW_ELEMENTS else len(_SOMETIMES)
    return np.asarray(_SOMETIMES[rng.integers(choices, size=like.shape, dtype=np.uint8)])


@np.errstate(all="ignore")
def moved(x: Array, rng: np.random.Generator) -> Array:
    """With some elements at a neighbouring value of their type."""
    if is_integer(x.dtype):
        return np.asarray((x.astype(np.int32) + _steps(x, rng)).clip(*limits(x.dtype))).astype(x.dtype)
    steps = _steps(x, rng) * (_WIDE_STEPS if x.dtype.itemsize >= 4 else 1)
    neighbours = np.asarray(x.view(f"i{x.dtype.itemsize}") + steps).view(x.dtype)
    real = x.astype(np.float32)
    # Small whole numbers are sizes, counts and zeros, which every type holds.
    is_exact = (real == np.rint(real)) & (np.abs(real) < 256)
    return np.where(is_exact | ~np.isfinite(real) | ~np.isfinite(neighbours), x, neighbours)


def _moved_fields(packed: Array, bits: int, rng: np.random.Generator) -> Array:
    greatest, result = (1 << bits) - 1, np.zeros_like(packed)
    for shift in range(0, 8, bits):
        result |= np.minimum(moved(packed >> shift & greatest, rng), greatest) << shift
    return result
