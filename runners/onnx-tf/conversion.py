"""Converting a model as a process that has converted no other would."""

from typing import Any

import onnx
from onnx_tf.backend import prepare
from onnx_tf.handlers.backend.rnn_mixin import RNNMixin


def convert(model: onnx.ModelProto, auto_cast: bool) -> Any:
    # These classes keep the first cell that they make, with its weights, and would give it to every model.
    for handler in RNNMixin.__subclasses__():
        handler.rnn_cell = None
    return prepare(model, auto_cast=auto_cast, logging_level="ERROR")
