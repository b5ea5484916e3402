"""OpenCV's DNN module, through its Python package."""

import os
import re
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import Any

import cv2
import numpy as np
import onnx

cv2.setNumThreads(1)

REFUSALS = re.compile(
    r"[Uu]nsupported|not (yet )?(supported|implemented)|supports only|<invalid type> expected"
    r"|supports FP32 only|only [\w (),]+ supported|Unknown reduction|out of OpenCV 32S range"
    r"|<= (PAD_MAX_DIMS|ConvState::MAX_CONV_DIMS)"
    # The forms of vendor operators that it lists.
    r"|only 4/8-bit weights|only inputs 0\.\.\d+ .* are supported|separate key and value are required"
)
# A layer states the types that it takes by checking for them. Those for int8 are the result of its own fusion, so
# where their check fails, it has itself given them the wrong type.
TYPE_CHECK = re.compile(r"== CV_(\d+[USF]|16BF|Bool)")
FUSED_LAYER = "_int8_layer.cpp"
# Its Python API converts every other type to one of these, on the way in and on the way out.
TYPES = "?bBhHiIlLqQefd"


def versions() -> dict[str, str]:
    return {"opencv": cv2.__version__}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return _runner(_read(np.frombuffer(model, np.uint8)), onnx.load_from_string(model))


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return _runner(_read(path), onnx.load(path, load_external_data=False))


def declines(error: Exception) -> bool:
    text = str(error)
    lacks_type = bool(TYPE_CHECK.search(text)) and FUSED_LAYER not in text
    return isinstance(error, NotImplementedError) or lacks_type or bool(REFUSALS.search(text))


def _read(source: Any) -> Any:
    """A model that fails to load is an empty net. The reason is in the log, or comes from `setInput`."""
    with TemporaryFile() as log:
        os.dup2(log.fileno(), 1)
        net = cv2.dnn.readNetFromONNX(source)
        log.seek(0)
        reason = re.search(r"DNN/ONNX: error '(.*(\n>.*)*)", log.read().decode(errors="replace"))
    if net.empty():
        if reason:
            raise RuntimeError(reason[1])
        net.setInput(np.zeros(1, np.float32))
    return net


def _runner(net: Any, model: onnx.ModelProto) -> Callable[[dict[str, Any]], list[Any]]:
    outputs = model.graph.output
    constants = {tensor.name for tensor in model.graph.initializer}

    def run(feeds: dict[str, Any]) -> list[Any]:
        if constants & feeds.keys():
            raise NotImplementedError("OpenCV makes a constant of an input that has an initializer")
        for name, value in feeds.items():
            net.setInput(_to_mat(value), name)
        return list(map(_checked, net.forward([output.name for output in outputs]), outputs))

    return run


def _to_mat(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        raise NotImplementedError("OpenCV takes only tensors")
    if value.dtype.char not in TYPES:
        raise NotImplementedError(f"OpenCV's Python API takes no array of {value.dtype}")
    return cv2.Mat(value, wrap_channels=False)  # A bare array of rank 3 would be taken for an image.


def _checked(result: Any, declared: onnx.ValueInfoProto) -> Any:
    if not declared.type.HasField("tensor_type"):
        raise NotImplementedError("OpenCV returns only tensors")
    tensor = declared.type.tensor_type
    if tensor.elem_type not in onnx.helper.get_all_tensor_dtypes():  # An old release comes with an old onnx.
        raise NotImplementedError(f"OpenCV's Python API returns no array of ONNX's type {tensor.elem_type}")
    if (dtype := onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)).char not in TYPES:
        raise NotImplementedError(f"OpenCV's Python API returns no array of {dtype}")
    if result is None and not all(dim.dim_value for dim in tensor.shape.dim):
        raise NotImplementedError("OpenCV's Python API returns None for an empty tensor")
    return result
