"""The tools that make the zoo's forms, as a transformer's adapter. Most settings are their defaults."""

from importlib.metadata import version
from typing import Any

import onnx
import onnx_ir
import onnxslim
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model
from onnxscript.rewriter.ort_fusions import optimize_for_ort

GIVEN, MADE = "given.onnx", "made.onnx"
"""In the worker's own folder."""
FOR_ANY_CPU = {"reduce_range": True}
"""Weights of seven bits, as the quantizer's manual advises where a CPU may lack VNNI and saturate its products."""
TAPS = 6


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnxruntime", "onnxslim", "onnx")}


def transform(model: bytes, tool: str, feeds: list[dict[str, Any]], kind: str) -> bytes:
    onnx.save(onnx.load_from_string(model), GIVEN)
    globals()[tool](feeds=feeds, kind=kind)
    return onnx.load(MADE).SerializeToString()


def simplified(**_: Any) -> None:
    onnx.save(onnxslim.slim(onnx.load(GIVEN)), MADE)


def fused(kind: str, **_: Any) -> None:
    """Level 1 leaves out the runtime's passes that suit a model to the CPU at hand.

    The optimizer's patterns are those of PyTorch's older exporter. onnxscript has the same fusions for the newer one.
    """
    if kind == "dynamo":
        onnx_ir.save(optimize_for_ort(onnx_ir.load(GIVEN))[0], MADE)
    else:
        optimize_model(GIVEN, kind, opt_level=1).save_model_to_file(MADE)


def halved(**_: Any) -> None:
    model = OnnxModel(onnx.load(GIVEN))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(MADE)


def dynamically_quantized(**_: Any) -> None:
    quantization.quantize_dynamic(GIVEN, MADE, **FOR_ANY_CPU)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[dict[str, Any]]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def statically_quantized(feeds: list[dict[str, Any]], **_: Any) -> None:
    """Pre-processing, which the quantizer asks for, folds constants and batch normalizations.

    Where there is attention, people quantize only the products, since a mask's huge values would ruin every scale.
    """
    quantization.quant_pre_process(GIVEN, GIVEN, skip_symbolic_shape=True)
    has_attention = {"Softmax", "MatMul"} <= {node.op_type for node in onnx.load(GIVEN).graph.node}
    operators = ["MatMul", "Gemm", "Conv"] if has_attention else None
    is_per_channel = next(o.version for o in onnx.load(GIVEN).opset_import if not o.domain) >= 13
    quantization.quantize_static(
        GIVEN,
        MADE,
        Calibration(feeds),
        op_types_to_quantize=operators,
        per_channel=is_per_channel,
        **FOR_ANY_CPU,
    )
    onnx.save(with_taps(onnx.load(MADE)), MADE)


def with_taps(model: onnx.ModelProto) -> onnx.ModelProto:
    """A few activations become outputs too, since by the last layer the roundings would hide a small fault.

    Each has a DequantizeLinear of its own, so the nodes that a backend fuses keep their readers.
    """
    graph = model.graph
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    types = {value.name: value.type for value in inferred if value.type.tensor_type.HasField("shape")}
    quantized = {node.output[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    readers = [
        node
        for node in graph.node
        if node.op_type == "DequantizeLinear" and node.input[0] in quantized and node.output[0] in types
    ]
    stride = len(readers) // TAPS + 1
    for number, reader in enumerate(readers[stride - 1 :: stride]):
        name = f"tap_{number}"
        graph.node.append(onnx.helper.make_node("DequantizeLinear", reader.input, [name], name))
        graph.output.append(onnx.helper.make_value_info(name, types[reader.output[0]]))
    return model


def with_4_bit_weights(**_: Any) -> None:
    """The least block, since the weights are small."""
    quantizer = MatMulNBitsQuantizer(onnx.load(GIVEN), block_size=16)
    quantizer.process()
    quantizer.model.save_model_to_file(MADE)
