"""onnx.inliner, which replaces each call of a function with its body."""

import onnx
from onnx.inliner import inline_selected_functions


def versions() -> dict[str, str]:
    return {"onnx": onnx.__version__}


def transform(model: bytes) -> bytes | None:
    proto = onnx.load_from_string(model)
    # Many a schema's body depends on the types of its inputs, which the inliner takes from value_info.
    typed = onnx.shape_inference.infer_shapes(proto)
    inlined = inline_selected_functions(typed, [], exclude=True, inline_schema_functions=True)
    if not proto.functions and inlined.graph.node == typed.graph.node:
        return None
    return inlined.SerializeToString()
