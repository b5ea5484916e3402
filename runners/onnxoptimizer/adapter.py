"""onnxoptimizer, with the passes that it runs by default."""

from importlib.metadata import version

import onnx
import onnxoptimizer

REFUSALS = ("no supported data type", "Unknown tensor data type", "Sparse tensors not supported")


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnxoptimizer", "onnx")}


def transform(model: bytes) -> bytes:
    return onnxoptimizer.optimize(onnx.load_from_string(model)).SerializeToString()


def declines(error: Exception) -> bool:
    return any(words in str(error) for words in REFUSALS)
