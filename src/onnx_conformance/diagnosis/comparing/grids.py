"""The real numbers that a quantized tensor stands for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from onnx_conformance.diagnosis.tracing import Trace
from onnx_conformance.spec.types import Array, DType, is_integer, limits
from onnx_conformance.spec.values import Value

_OF_THE_RESULT = (("y_scale", "y_zero_point"), ("c_scale", "c_zero_point"))


@dataclass(frozen=True)
class Grid:
    scale: float
    zero_point: float
    dtype: DType

    def real(self, steps: Array) -> Array:
        return ((steps.astype(np.float64) - self.zero_point) * self.scale).astype(np.float32)

    def steps(self, real: Array) -> Array:
        steps = np.rint(np.nan_to_num(real.astype(np.float64)) / self.scale) + self.zero_point
        return np.asarray(steps.clip(*limits(self.dtype)).astype(np.int64).astype(self.dtype))

    def clipped(self, real: Array) -> Array:
        return np.clip(real.astype(np.float64), *np.sort(self.real(np.array(limits(self.dtype)))))


def packed_bits(node: NodeProto) -> int | None:
    """The width of the weights that a node takes packed into bytes."""
    if node.op_type not in ("MatMulNBits", "MatMulBnb4", "GatherBlockQuantized", "QMoE"):
        return None
    return next((attribute.i for attribute in node.attribute if attribute.name.endswith("bits")), 4)


def grid_of(trace: Trace, place: int, result: Value) -> Grid | None:
    """For the integers of a node that is given one constant scale for its result."""
    if not (isinstance(result, np.ndarray) and is_integer(result.dtype)):
        return None
    inputs = trace.network.formal_inputs(place)
    for formals in _OF_THE_RESULT:
        names = [inputs[formal] for formal in formals if formal in inputs]
        if formals[0] in inputs and trace.network.constants.issuperset(names):
            scale, zero_point, *_ = *(trace[name] for name in names), np.zeros(())
            if scale.size == zero_point.size == 1 and scale.item():
                return Grid(float(scale.item()), float(zero_point.item()), result.dtype)
    return None
