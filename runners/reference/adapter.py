"""onnx.reference, the evaluator in the onnx package."""

import re
from collections.abc import Callable
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

REFUSALS = re.compile(
    r"No implementation for operator|(is|are) not (implemented|supported)(?! between)|does not support integer input"
    r"|Unknown activation function|Reflect padding cannot exceed .* has length [1-9]|shape cannot be empty for operator"
)
# Before 1.19 it has dtypes of its own for what numpy lacks, and does not take those of ml_dtypes.
EXCUSES = re.compile(r"Unable to convert type dtype\(|Output type mismatch: .*\(numpy\.u?int\d+, \[")


def versions() -> dict[str, str]:
    return {"onnx": onnx.__version__}


def load(model: bytes) -> Callable[[dict[str, Any]], Any]:
    evaluator = ReferenceEvaluator(onnx.load_from_string(model))

    def run(feeds: dict[str, Any]) -> Any:
        try:
            return evaluator.run(None, feeds)
        except TypeError as error:
            cause: BaseException = error
            while cause.__cause__:  # It wraps an operator's exception in one that lists only the types.
                cause = cause.__cause__
            raise cause from None

    return run


def load_file(path: str) -> Callable[[dict[str, Any]], Any]:
    return load(onnx.load(path).SerializeToString())


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or bool(REFUSALS.search(str(error)))


def excuses(error: Exception) -> bool:
    return hasattr(onnx, "_custom_element_types") and bool(EXCUSES.search(str(error)))
