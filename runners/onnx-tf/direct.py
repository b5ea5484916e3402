"""The usual call of the backend, for a reproducer's script."""

from typing import Any

import onnx
from onnx_tf.backend import prepare


def load(path: str, auto_cast: bool) -> Any:
    converted = prepare(onnx.load(path), auto_cast=auto_cast)
    return lambda feeds: list(converted.run(feeds))
