"""The state of one pass of the oracle over a graph, which accuracy rules read without being handed it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_conformance.oracle.arithmetic import AS_DECLARED, FLOAT32, Arithmetic
from onnx_conformance.spec.types import DType


@dataclass
class Trial:
    arithmetic: Arithmetic = AS_DECLARED
    noise: np.random.Generator | None = None
    """Set in a probe: a pass in which every inexact intermediate is disturbed by what its rule allows."""
    direction: int = 1
    """-1 in a probe that mirrors another's noise."""
    dtype: DType = FLOAT32
    """The float type that the current node computes in."""
    needs_probes: bool = False
    unspecified: dict[str, None] = field(default_factory=dict)
    expand_functions: bool = False
    most_elements: int | None = None
    """A node that would make far more than this raises ValueError."""
    wants_bounds: bool = True
    """False in a pass of which only the values are read."""
    has_second_reading: bool = False
    """Set when a meaning admits a second reading of the text."""
    takes_second_reading: bool = False
    rounds_to_16_bits: bool = False
    """Set when a node reads an inexact result of that width."""
    stays_wide: bool = False
    """Nodes read such floats as float32, and unrounded, as on a backend that has no kernels for them."""
    step_types: set[DType] = field(default_factory=set)
    """The types that the graph or the text has put some step in."""
    known: dict[Hashable, Any] = field(default_factory=dict)
    """What nodes gave for certain inputs, in this pass or in one that it repeats with some values changed."""

    @property
    def rule_type(self) -> DType:
        """The type whose accuracy rules apply."""
        return self.arithmetic.rules_of(self.dtype)

    @property
    def slack(self) -> int:
        """How many times wider than that type's the rules are."""
        return 1 << self.arithmetic.lost_bits.get(self.dtype, 0)


_CURRENT: ContextVar[Trial] = ContextVar("trial")
current = _CURRENT.get


@contextmanager
def running(trial: Trial) -> Iterator[None]:
    token = _CURRENT.set(trial)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def computing_in(dtype: DType) -> Iterator[None]:
    trial = current()
    outer, trial.dtype = trial.dtype, dtype
    try:
        yield
    finally:
        trial.dtype = outer


def precision(dtype: DType) -> AbstractContextManager[None]:
    """Apply another type's rules to the steps inside, as `stash_type` asks."""
    current().step_types.add(dtype)
    return computing_in(dtype)
