"""onnxmltools, from a fitted model of XGBoost or LightGBM."""

from importlib.metadata import version
from typing import Any

import lightgbm
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import DoubleTensorType, FloatTensorType


def versions() -> dict[str, str]:
    own = {"onnxmltools": version("onnxmltools")}
    return own | {"xgboost": xgboost.__version__, "lightgbm": lightgbm.__version__, "onnx": version("onnx")}


def export(program: Any, example: Any, dynamic: list[dict[int, str]], opset: int) -> bytes:
    [table], [axes] = example, dynamic
    kind = DoubleTensorType if table.dtype == "float64" else FloatTensorType
    types = [("input_0", kind([None if axis in axes else size for axis, size in enumerate(table.shape)]))]
    is_lightgbm = isinstance(program, (lightgbm.LGBMModel, lightgbm.Booster))
    convert = onnxmltools.convert_lightgbm if is_lightgbm else onnxmltools.convert_xgboost
    return convert(program, initial_types=types, target_opset=opset).SerializeToString()


def declines(error: Exception) -> bool:
    refusals = (
        "not supported",
        "unsupported",
        "not yet implemented",
        "should be one of",
        "no proper operator name",
        "higher than",
        "wrong type",
        "cannot convert",
    )
    return isinstance(error, NotImplementedError) or any(words in str(error).lower() for words in refusals)
