"""Gated linear units: an activation of one input, times the other."""

from __future__ import annotations

from onnx_conformance.oracle.accuracy import Bounded, carry, rounded
from onnx_conformance.oracle.meanings import Node, Real, defines
from onnx_conformance.oracle.operators.activations import gelu, gelu_by_tanh, swish
from onnx_conformance.oracle.operators.normalization import at_least_float32
from onnx_conformance.oracle.trial import precision


@defines("SwiGLU")
def swiglu(a: Real, b: Real, *, alpha: float) -> Bounded:
    return rounded(carry(swish(a, alpha=alpha)) * b)


@defines("GeGLU")
def geglu(a: Real, b: Real, *, approximate: str, node: Node) -> Bounded:
    with precision(at_least_float32(node.dtype())):
        gate = carry(gelu(a, approximate=approximate, node=node))
    y = rounded(gate * b, 2)
    return y.admitting(gelu_by_tanh(a, by_body=True) * b) if approximate == "tanh" else y
