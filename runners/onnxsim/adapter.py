"""ONNX Simplifier."""

from importlib.metadata import version

import onnx
import onnxsim


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnxsim", "onnxruntime", "onnx")}


def transform(model: bytes) -> bytes:
    simplified, _ = onnxsim.simplify(onnx.load_from_string(model))
    return simplified.SerializeToString()


def declines(error: Exception) -> bool:
    return "no support hash type" in str(error)  # A sparse attribute.
