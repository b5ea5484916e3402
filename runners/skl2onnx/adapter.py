"""skl2onnx, from a fitted estimator."""

from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from skl2onnx import convert_sklearn
from skl2onnx.common import data_types
from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator

REFUSALS = (MissingShapeCalculator, MissingConverter, NotImplementedError)
TYPES = {
    "float32": data_types.FloatTensorType,
    "float64": data_types.DoubleTensorType,
    "int64": data_types.Int64TensorType,
    "object": data_types.StringTensorType,
}


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("skl2onnx", "scikit-learn", "onnx")}


def export(program: Any, example: Any, dynamic: list[dict[int, str]], opset: int) -> bytes:
    [table] = example
    columns = table if isinstance(table, dict) else {"input_0": table}
    types = [
        (name, TYPES[array.dtype.name]([None if i in axes else size for i, size in enumerate(array.shape)]))
        for (name, array), axes in zip(columns.items(), dynamic, strict=True)
    ]
    opsets = {"": opset, "ai.onnx.ml": 3}  # Some converters ask for this, the newest that they know.
    convert = partial(convert_sklearn, program, initial_types=types, target_opset=opsets)
    if any(array.dtype == "float64" for array in columns.values()):
        with suppress(NameError):  # It has no such option.
            return convert(options={"zipmap": False}).SerializeToString()  # ZipMap takes only float32.
    return convert().SerializeToString()


def declines(error: Exception) -> bool:
    refusals = (
        "not supported",
        "not implemented",
        "unsupported",
        "cannot convert",
        "wrong type",
        "does not support",
    )
    is_missing = isinstance(error, REFUSALS)
    return is_missing or any(words in str(error).lower() for words in refusals)
