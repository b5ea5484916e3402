"""The optimizer of ONNX Script."""

from importlib.metadata import version

import onnx
from onnxscript.optimizer import optimize


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnxscript", "onnx-ir", "onnx")}


def transform(model: bytes) -> bytes:
    try:
        return optimize(onnx.load_from_string(model)).SerializeToString()
    except Exception as error:
        # Each step and each pass wraps the cause in words that say only where it was.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise cause from None


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError)
