"""OnnxSlim."""

from importlib.metadata import version

import onnx
import onnxslim


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnxslim", "onnxruntime", "onnx")}


def transform(model: bytes) -> bytes:
    try:
        return onnxslim.slim(onnx.load_from_string(model)).SerializeToString()
    except AttributeError as error:
        # Its shape inference logs this limit and returns None, on which the next step trips.
        if error.obj is None and error.name == "opset_import":
            raise NotImplementedError("OnnxSlim needs the default domain at opset 7 or later") from error
        raise


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError)
