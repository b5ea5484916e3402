"""OpenVINO on the CPU, through its Python package."""

import re
import sys
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report the import itself.

import openvino as ov  # noqa: E402

CORE = ov.Core()
# By default it computes in bfloat16 or float16 where the CPU has them, and quantizes some products.
CONFIG = {
    "EXECUTION_MODE_HINT": "ACCURACY",
    "INFERENCE_PRECISION_HINT": "f32",
    "INFERENCE_NUM_THREADS": 1,
    "NUM_STREAMS": 0,  # A stream of one thread loses a kernel's exception, and gives empty outputs.
}
REFUSALS = re.compile(
    r"No conversion rule found|[Uu]nsupported|not (yet )?(supported|implemented)|(doesn't|does not|only) support"
    # The types, ranks and values that an operator lists, and what it takes only if known in advance.
    r"|[Ii]nput element type must be|mask must be boolean or match|Bad format for f8 conversion"
    r"|Expected a 3D, 4D or 5D tensor|Input must be 4-dimensional|Unknown activation function"
    r"|must be divisible by the block size|equal zero for low precision floating point"
    r"|must (be|have) static|requires static|has to be known|must be a constant"
    r"|'quantize_axis' must (differ|be the last)"
)

# The types that it holds as raw bits: its name for each, and ml_dtypes'.
RAW_TYPES = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
    "u2": "uint2",
}
BY_DTYPE = {dtype: name for name, dtype in RAW_TYPES.items()}


def versions() -> dict[str, str]:
    return {"openvino": ov.__version__.partition("-")[0]}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return _compile(CORE.read_model(model), onnx.load_from_string(model).graph)


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return _compile(CORE.read_model(path), onnx.load(path, load_external_data=False).graph)


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or bool(REFUSALS.search(str(error)))


def _compile(model: Any, graph: onnx.GraphProto) -> Callable[[dict[str, Any]], list[Any]]:
    request = CORE.compile_model(model, "CPU", CONFIG).create_infer_request()
    constants = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in constants]

    def run(feeds: dict[str, Any]) -> list[Any]:
        if feeds.keys() - names:
            raise NotImplementedError("OpenVINO makes a constant of an input that has an initializer")
        # By position, since an input that reaches an output unchanged is given the output's name.
        for index, name in enumerate(names):
            request.set_input_tensor(index, _to_tensor(feeds[name]))
        request.infer()
        return [_to_numpy(tensor) for tensor in request.output_tensors]

    return run


def _to_tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        raise NotImplementedError("OpenVINO takes only tensors")
    if value.dtype == object:
        return ov.Tensor(value.astype(str))
    if value.dtype.name not in BY_DTYPE:
        if value.dtype.type.__module__ != "numpy" or value.dtype.kind not in "biuf":
            raise NotImplementedError(f"OpenVINO has no {value.dtype}")
        return ov.Tensor(value)
    kind = getattr(ov.Type, BY_DTYPE[value.dtype.name])
    data = np.frombuffer(value.tobytes(), np.uint8)
    if kind.bitwidth < 8:
        data = np.packbits(np.unpackbits(data[:, None], 1, kind.bitwidth, "little"), bitorder="little")
    tensor = ov.Tensor(kind, list(value.shape))
    tensor.data.reshape(-1).view(np.uint8)[:] = data
    return tensor


def _to_numpy(tensor: Any) -> Any:
    name, bits = tensor.element_type.get_type_name(), tensor.element_type.bitwidth
    if name == "string":
        return tensor.str_data.astype(object)
    if name not in RAW_TYPES:
        return tensor.data.copy()
    data = np.frombuffer(tensor.data.tobytes(), np.uint8)
    if bits < 8:
        data = np.packbits(
            np.unpackbits(data, None, tensor.size * bits, "little").reshape(-1, bits), 1, "little"
        )
    return data.view(getattr(ml_dtypes, RAW_TYPES[name])).reshape(tuple(tensor.shape))
