"""Which models a backend may run with 8-bit integer products, whose result is known to depend on the CPU."""

from onnx import ModelProto

from onnx_conformance.spec.nesting import nodes_of

_INTEGER_PRODUCTS = {"MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv"}
_INTEGER_PRODUCTS |= {
    "MatMulIntegerToFloat",
    "DynamicQuantizeMatMul",
    "DynamicQuantizeLSTM",
    "QAttention",
    "QGemm",
}
_PRODUCTS = {"MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum", "Attention", "LSTM", "GRU", "RNN"}


def multiplies_small_integers(model: ModelProto) -> bool:
    """Either it says so, or it has dequantized values and a product, which backends fuse."""
    operators = {node.op_type for node in nodes_of(model)}
    may_be_fused = "DequantizeLinear" in operators and not operators.isdisjoint(_PRODUCTS)
    return may_be_fused or not operators.isdisjoint(_INTEGER_PRODUCTS)
