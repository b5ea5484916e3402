"""What the PyTorch importers share: values in and out of torch, and a torchvision that imports."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import torch

# torch has these types, but does not exchange them with numpy.
NAMES = ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu")
RAW_TYPES = {getattr(torch, name): np.dtype(getattr(ml_dtypes, name)) for name in NAMES}


def admit_torchvision() -> None:
    """A torchvision that was built for CUDA imports beside a CPU torch only if these two are declared."""
    spec = find_spec("torchvision")
    if spec is None or spec.origin is None:
        return
    try:
        for library in Path(spec.origin).parent.glob("_C*.so"):
            torch.ops.load_library(library)
    except OSError:
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor boxes, Tensor scores, float iou) -> Tensor")


def lacks_torchvision(error: Exception) -> bool:
    return any(words in str(error) for words in ("Couldn't load custom C++ ops", "Couldn't load the image"))


def input_names(model: onnx.ModelProto) -> list[str]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in constants]


def call(module: torch.nn.Module, names: list[str], feeds: dict[str, Any]) -> Any:
    if feeds.keys() - names:
        raise NotImplementedError("the module has no argument for an input that has an initializer")
    with torch.no_grad():
        return _from_torch(module(*(_to_torch(feeds[name]) for name in names)))


def _to_torch(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_torch(item) for item in value]
    if not isinstance(value, np.ndarray) or value.dtype == object:
        return value
    if value.dtype in RAW_TYPES.values():
        return torch.from_numpy(value.view(f"i{value.itemsize}")).view(getattr(torch, value.dtype.name))
    if hasattr(ml_dtypes, value.dtype.name):
        raise NotImplementedError(f"PyTorch has no tensors of {value.dtype.name}")
    return torch.from_numpy(value)


def _from_torch(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_from_torch(item) for item in value]
    if not isinstance(value, torch.Tensor):
        return value
    if value.dtype in RAW_TYPES:
        bits = value.detach().view(torch.int16 if value.itemsize == 2 else torch.int8)
        return bits.numpy().view(RAW_TYPES[value.dtype])
    return value.numpy(force=True)
