"""The oracle itself, giving its best value whether or not the specification settles it."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import onnx

from onnx_conformance.oracle import UnknownOperatorError, best_values
from onnx_conformance.spec.training_info import drive


def versions() -> dict[str, str]:
    return {"onnx-conformance": version("onnx-conformance"), "onnx": onnx.__version__}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    return lambda feeds: best_values(proto, feeds)


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return load(onnx.load(path).SerializeToString())


def declines(error: Exception) -> bool:
    return isinstance(error, UnknownOperatorError)


def train(model: bytes, batches: list[dict[str, Any]]) -> list[bytes]:
    steps = drive(onnx.load_from_string(model), batches, best_values, initialize=True)
    return [step.model.SerializeToString() for step in steps]
