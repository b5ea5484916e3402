"""The new model's tensors that are known to stand for one of the old model's, and so can be given its value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onnx_conformance.diagnosis.comparing.grids import Grid
from onnx_conformance.diagnosis.comparing.probes import moved
from onnx_conformance.diagnosis.holding import Holding
from onnx_conformance.diagnosis.tracing import Trace
from onnx_conformance.spec.types import Array, DType, is_float, limits
from onnx_conformance.spec.values import Value


@dataclass(frozen=True)
class Anchor:
    old: str
    dtype: DType
    shape: tuple[int, ...]
    grid: Grid | None = None
    clipping: float = 0.0
    """The error that the ends of the grid make."""


class Anchors:
    def __init__(self, old: Trace) -> None:
        self._old = old
        self.by_name: dict[str, Anchor] = {}
        self._own_values = Holding()

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    def doubt(self, name: str, own_value: Value) -> None:
        """It may be only near the old tensor, as a product is to the product plus a bias. Probes take its own value."""
        self._own_values[name] = own_value

    @np.errstate(all="ignore")
    def value(self, name: str) -> Array:
        anchor = self.by_name[name]
        old = self._old[anchor.old].reshape(anchor.shape)
        if anchor.grid:
            return anchor.grid.steps(old)
        if old.dtype != anchor.dtype and is_float(old.dtype) and is_float(anchor.dtype):
            old = np.where(np.isinf(old), old, np.clip(old.astype(np.float64), *limits(anchor.dtype)))
        return np.asarray(old).astype(anchor.dtype, copy=False)

    def probed(self, name: str, rng: np.random.Generator) -> Value:
        anchor = self.by_name[name]
        value = self._own_values[name] if name in self._own_values else self.value(name)
        is_narrowed = is_float(anchor.dtype) and anchor.dtype != self._old[anchor.old].dtype
        return moved(value, rng) if anchor.grid or is_narrowed else value


class Claimed:
    """The old model's side of the anchors."""

    def __init__(self, old: Trace) -> None:
        self._old = old
        self.names = set(old.feeds)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def probed(self, name: str, _: np.random.Generator) -> Value:
        return self._old[name]
