"""The two usual converters to float16, each told to keep the types of the inputs and outputs."""

from importlib.metadata import version

import onnx
from onnxconverter_common.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

CONVERTERS = ["onnxconverter-common", "onnxruntime"]


def configure_adapter(converter: str) -> None:
    if converter not in CONVERTERS:
        raise LookupError(f"the converter must be {' or '.join(CONVERTERS)}, not {converter!r}")
    CONVERTERS.sort(key=lambda name: name != converter)


def versions() -> dict[str, str]:
    return {name: version(name) for name in (CONVERTERS[0], "onnx")}


def transform(model: bytes, converter: str) -> bytes:
    proto = onnx.load_from_string(model)
    if converter == "onnxconverter-common":
        return convert_float_to_float16(proto, keep_io_types=True).SerializeToString()
    wrapped = OnnxModel(proto)
    wrapped.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    wrapped.topological_sort()  # It appends its casts, and sorts them only when it saves to a file.
    return wrapped.model.SerializeToString()


def declines(error: Exception) -> bool:
    """onnxconverter-common takes any cast to float16 as a sign that it has been there before."""
    return "The model is already converted to float16" in str(error)
