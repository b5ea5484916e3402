"""The optimizer of ONNX Script."""

from importlib.metadata import version

import onnx
from onnxscript.optimizer import optimize


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnxscript", "onnx-ir", "onnx")}


def transform(model: bytes) -> bytes:
    return optimize(onnx.load_from_string(model)).SerializeToString()
