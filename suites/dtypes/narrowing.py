"""Probes for silent narrowing: a backend that accepts a type but computes in a narrower one.

Each probe is built from a number that the narrower type cannot tell from its neighbour, so that narrowing
moves the answer far beyond what rounding could.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnx_conformance.cases import Call, Draw, Op, call, grid
from onnx_conformance.spec.schemas import in_force

Probe = Callable[[Draw, Any, Any], Call]
"""From two neighbours, the lesser first, a call whose answer depends on telling them apart."""

NEIGHBOURS: dict[str, dict[str, tuple[float, float]]] = {
    "float32": {
        "float16": (1, 1 + 2**-13),
        "bfloat16": (1, 1 + 2**-9),
        "float16-range": (2**20, 2**20 + 2**12),
    },
    "float64": {"float32": (1, 1 + 2**-30), "float32-range": (2.0**200, 2.0**200 + 2.0**190)},
    "int32": {"float32": (2**24, 2**24 + 1)},
    "uint32": {"int32": (2**31 - 1, 2**31)},
    "int64": {"int32": (2**31 - 1, 2**31), "float64": (2**53, 2**53 + 1)},
    "uint64": {"uint32": (2**32 - 1, 2**32), "float64": (2**53, 2**53 + 1), "int64": (2**63 - 1, 2**63)},
}
OPSETS = (13, 21)


def probe(name: str, make: Probe, *, vary: str | None = None) -> None:
    versions = {schema.version for opset in OPSETS if (schema := in_force("", name, opset))}
    narrower = sorted({to for pairs in NEIGHBOURS.values() for to in pairs})
    points = grid(to=narrower).where(
        lambda to, dtype, version: version in versions and to in NEIGHBOURS[dtype.name]
    )

    @Op(name, vary=vary).cases(points, types=NEIGHBOURS)
    def narrowing(draw: Draw, to: str) -> Call:
        """A type keeps its own precision and range, and is not computed in a narrower one."""
        return make(draw, *NEIGHBOURS[draw.type][to])


def of_one(**named: Any) -> Probe:
    return lambda draw, low, high: call(draw.array([[low, high, low]]), **named)


def of_two(draw: Draw, low: Any, high: Any) -> Call:
    return call(draw.array([high, high]), draw.array([low, high]))


def with_constant(number: int) -> Probe:
    return lambda draw, low, high: call(draw.array([low, high]), draw.array([number, number]))


def picking(**named: Any) -> Probe:
    """A matrix product with a weight of 1 and a weight of 0."""
    return lambda draw, low, high: call(draw.array([[high, low]]), draw.array([[1], [0]]), **named)


for name in ("Identity", "Abs", "Neg", "Relu", "Transpose", "Flatten"):
    probe(name, of_one())
for name in ("Sub", "Max", "Equal", "Greater"):
    probe(name, of_two)

probe("Less", lambda draw, low, high: of_two(draw, high, low))
probe("ReduceMax", of_one(axes=[1]))
probe("ArgMax", of_one(axis=1))
probe("Add", with_constant(0))
probe("Mul", with_constant(1))
probe("Div", with_constant(1))
probe("Pow", with_constant(1))
probe("Min", lambda draw, low, high: call(draw.array([high, low]), draw.array([high, high])))
probe(
    "Mod",
    lambda draw, low, high: call(draw.array([high]), draw.array([low]), fmod=1 if draw.is_float else None),
)
probe("Clip", lambda draw, low, high: call(draw.array([low, high]), min=draw.array(high)))
probe(
    "Where", lambda draw, low, high: call(np.array([True, False]), *of_two(draw, low, high).inputs), vary="T"
)
probe("Concat", lambda draw, low, high: call(*of_two(draw, low, high).inputs, axis=0))
probe("Gather", lambda draw, low, high: call(draw.array([low, high]), np.array([1, 0], np.int64)))
probe("TopK", lambda draw, low, high: call(draw.array([low, high]), K=[1], outputs=2))
probe("ReduceSum", lambda draw, low, high: call(draw.array([[high, 0]]), axes=[1]))
probe("CumSum", lambda draw, low, high: call(draw.array([low, high - low]), np.array(0, np.int64)))
probe("MatMul", picking())
probe("Gemm", picking())
probe("Einsum", picking(equation="ij,jk->ik"))
probe("Conv", lambda draw, low, high: call(draw.array([[[low, high]]]), draw.array([[[1]]])))
probe("MaxPool", lambda draw, low, high: call(draw.array([[[low, high]]]), kernel_shape=[2]))
