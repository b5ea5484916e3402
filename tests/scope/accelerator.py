"""A backend as a small accelerator has one: twelve operators, two types, opsets 13 to 21, and one bug."""

import onnx
import onnxruntime.backend
from onnx import TensorProto

OPERATORS = {
    "Add",
    "Concat",
    "Conv",
    "Gemm",
    "MatMul",
    "Mul",
    "Relu",
    "Reshape",
    "Sigmoid",
    "Softmax",
    "Sub",
    "Transpose",
}
TYPES = {TensorProto.FLOAT, TensorProto.INT64}


def prepare(model, device="CPU"):
    [opset, *_] = [each.version for each in model.opset_import if not each.domain] or [0]
    if not 13 <= opset <= 21:
        raise NotImplementedError(f"opset {opset}")
    if others := {node.op_type for node in model.graph.node} - OPERATORS:
        raise NotImplementedError(f"no kernel for {min(others)}")
    types = {value.type.tensor_type.elem_type for value in (*model.graph.input, *model.graph.output)}
    if not types | {tensor.data_type for tensor in model.graph.initializer} <= TYPES:
        raise NotImplementedError("only float32 and int64")
    for node in model.graph.node:
        for attribute in node.attribute:
            if (node.op_type, attribute.name, attribute.s) == ("Conv", "auto_pad", b"SAME_LOWER"):
                attribute.s = b"SAME_UPPER"
    return onnxruntime.backend.prepare(onnx.load_from_string(model.SerializeToString()), device)
