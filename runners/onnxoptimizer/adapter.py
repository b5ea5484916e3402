"""onnxoptimizer, with the passes that it runs by default."""

from importlib.metadata import version

import onnx
import onnxoptimizer


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnxoptimizer", "onnx")}


def transform(model: bytes) -> bytes:
    return onnxoptimizer.optimize(onnx.load_from_string(model)).SerializeToString()
