"""tf2onnx, from a Keras model or a tf.function."""

from importlib.metadata import version
from typing import Any

import keras
import tensorflow as tf
import tf2onnx


def versions() -> dict[str, str]:
    return {"tf2onnx": version("tf2onnx"), "tensorflow": tf.__version__, "keras": keras.__version__}


def export(program: Any, example: Any, dynamic: list[dict[int, str]], opset: int) -> bytes:
    inputs = iter(enumerate(dynamic))

    def spec(tensor: Any) -> Any:
        index, axes = next(inputs)
        shape = [None if axis in axes else size for axis, size in enumerate(tensor.shape)]
        return tf.TensorSpec(shape, tensor.dtype, f"input_{index}")

    # A signature has no way to say None, so such arguments are left to their defaults.
    signature = tf.nest.map_structure(spec, [argument for argument in example if argument is not None])
    if isinstance(program, keras.Model):
        model, _ = tf2onnx.convert.from_keras(program, signature, opset=opset)
    else:
        model, _ = tf2onnx.convert.from_function(tf.function(program), signature, opset=opset)
    return model.SerializeToString()


def declines(error: Exception) -> bool:
    """An operator that it does not know raises nothing: it stays in the model, which is then invalid."""
    refusals = ("not supported", "unsupported", "is not allowed in graph")
    return isinstance(error, NotImplementedError) or any(words in str(error).lower() for words in refusals)


def excuses(error: Exception) -> bool:
    """TensorFlow itself cannot make a graph of the program, so tf2onnx never sees it."""
    return "in user code:" in str(error)
