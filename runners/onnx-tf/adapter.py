"""onnx-tf, which converts a model to TensorFlow when it is first run."""

import unittest
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import onnx
import tensorflow as tf
from onnx_tf.backend import prepare as convert

REFUSALS = ("BackendIsNotSupposedToImplementIt", "is not supported in Tensorflow", "is not implemented")
TENSORFLOW_REFUSALS = (
    "not in list of allowed values",
    "is not supported yet",
    "No OpKernel was registered",
    "Unsupported numpy type",
)


def versions() -> dict[str, str]:
    return {"onnx-tf": version("onnx-tf"), "tensorflow": tf.__version__, "onnx": onnx.__version__}


def load(model: bytes, auto_cast: bool = False) -> Callable[[dict[str, Any]], list[Any]]:
    converted = convert(onnx.load_from_string(model), auto_cast=auto_cast, logging_level="ERROR")
    return lambda feeds: list(converted.run(feeds))


def declines(error: Exception) -> bool:
    """Its checker refuses what is newer than its onnx. Other refusals come wrapped in a traceback."""
    if isinstance(error, (onnx.checker.ValidationError, unittest.SkipTest, NotImplementedError)):
        return True
    cause = str(error).strip().rpartition("\n")[2]
    return any(words in cause for words in REFUSALS) or any(
        words in str(error) for words in TENSORFLOW_REFUSALS
    )
