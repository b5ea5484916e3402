"""onnx.reference, the evaluator in the onnx package."""

import re
from collections.abc import Callable
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

REFUSALS = re.compile(
    r"No implementation for operator|(is|are) not (implemented|supported)(?! between)"
    r"|Unknown activation function|Reflect padding cannot exceed .* has length [1-9]|shape cannot be empty for operator"
)


def versions() -> dict[str, str]:
    return {"onnx": onnx.__version__}


def load(model: bytes) -> Callable[[dict[str, Any]], Any]:
    evaluator = ReferenceEvaluator(onnx.load_from_string(model))
    return lambda feeds: evaluator.run(None, feeds)


def load_file(path: str) -> Callable[[dict[str, Any]], Any]:
    return load(onnx.load(path).SerializeToString())


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or bool(REFUSALS.search(str(error)))
