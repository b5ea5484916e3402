"""Derivatives of a graph, by finite differences of the oracle itself in float64."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import frexp

import numpy as np
from onnx import NodeProto, TensorProto, helper

from onnx_conformance.oracle.accuracy import unspecified
from onnx_conformance.oracle.expected import Expected
from onnx_conformance.oracle.graphs import Scope
from onnx_conformance.oracle.trial import Trial, running
from onnx_conformance.spec.types import Array, is_float
from onnx_conformance.spec.values import Value

STEP = 2.0**-12
"""Balances a five-point formula's truncation against float64's rounding, with room for a second derivative."""

_STASHING = ("LayerNormalization", "GroupNormalization", "RMSNormalization")


@dataclass
class _WideScope(Scope):
    """A graph evaluated on demand from some of its values, with every float kept in float64."""

    producers: Mapping[str, NodeProto] = field(default_factory=dict)
    outer: Scope | None = None

    def read(self, name: str) -> Value:
        if not name:
            return None
        if name not in self.results:
            if node := self.producers.get(name):
                outputs = zip(node.output, self._apply(node), strict=False)
                self.results.update((n, result) for n, result in outputs if n not in self.results)
            elif self.outer is not None:
                self.results[name] = self.outer.read(name)
        result = self.results[name]
        if isinstance(result, Expected) and is_float(result.value.dtype) and result.truth is not None:
            return result.truth
        value = super().read(name)
        return value.astype(np.float64) if isinstance(value, np.ndarray) and is_float(value.dtype) else value


def _widened(node: NodeProto) -> NodeProto:
    """The node without its rounding to a narrower float, whose steps would swamp a difference."""
    floats = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)
    if node.op_type == "Cast" and helper.get_node_attr_value(node, "to") in floats:
        return helper.make_node("Cast", node.input, node.output, to=TensorProto.DOUBLE)
    if node.op_type in _STASHING:
        wide = helper.make_node(node.op_type, node.input, node.output, stash_type=TensorProto.DOUBLE)
        wide.attribute.extend(a for a in node.attribute if a.name != "stash_type")
        return wide
    return node


def differentiate(scope: Scope, y: str, point: Mapping[str, Array], name: str) -> tuple[Array, float]:
    """The derivative of `y` by one of the values in `point`, and how far off the differences may be."""
    producers = {output: wide for wide in map(_widened, scope.nodes) for output in wide.output}
    x = point[name].astype(np.float64)

    def value_at(moved: Array) -> Array:
        given = ChainMap({**point, name: moved})
        wide = _WideScope(scope.opsets, scope.functions, given, arguments=scope.arguments, nodes=scope.nodes)
        wide.producers, wide.outer = producers, scope
        with running(Trial()):
            return wide.read(y)

    centre = value_at(x)
    unspecified("the gradient of a tensor that is not a scalar", centre.size != 1)
    slope, roughness = np.zeros(x.shape), np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        h = STEP * 2.0 ** max(frexp(x[index])[1] - 1, 0)
        offset = np.zeros(x.shape)
        offset[index] = h
        far_left, left, right, far_right = (
            (value_at(np.asarray(x + k * offset)) - centre).sum() / h for k in (-2, -1, 1, 2)
        )
        slope[index] = (8 * (right - left) - (far_right - far_left)) / 12
        # The fourth difference: near zero for a smooth function, and the size of the break at a kink.
        roughness[index] = abs(far_left + far_right - 4 * (left + right))

    size = np.abs(slope).max(initial=0) + np.abs(centre).sum()
    unspecified("a gradient at or beside a point where there is none", ~(roughness <= 1e-5 * size))
    return slope, float(4 * roughness.max(initial=0) + 2.0**-32 * size)
