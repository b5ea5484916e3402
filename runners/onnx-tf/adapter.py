"""onnx-tf, which converts a model to TensorFlow when it is first run."""

import unittest
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import keras_training
import numpy as np
import onnx
import tensorflow as tf
from conversion import convert
from keras_training import Arrays

REFUSALS = (
    "BackendIsNotSupposedToImplementIt",
    "is not supported in Tensorflow",
    "is not implemented",
    "is not supported due to API limitations",
    "Cannot set non-1 dilation",
    "not supported in conjunction with",
)
TENSORFLOW_REFUSALS = (
    "not in list of allowed values",
    "is not supported yet",
    "No OpKernel was registered",
    "Unsupported numpy type",
    "with an unsupported type (<class 'dict'>)",
    "gradient registry has no entry",
    "No gradient defined for operation",
    "must be a supported matrix norm",
)
CASTS: list[str] = []


def versions() -> dict[str, str]:
    return {"onnx-tf": version("onnx-tf"), "tensorflow": tf.__version__, "onnx": onnx.__version__}


def load(model: bytes, auto_cast: bool = False) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    converted = convert(proto, auto_cast)
    # In these the cast is the model's own.
    is_watched = auto_cast and not any(node.op_type in ("Cast", "CastLike") for node in proto.graph.node)
    CASTS.clear()

    def run(feeds: dict[str, Any]) -> list[Any]:
        if feeds.keys() - converted.inputs:
            raise NotImplementedError("onnx-tf makes a constant of an input that has an initializer")
        outputs = list(converted.run(feeds))
        if is_watched:
            CASTS[:] = _casts(converted.tf_module, feeds)
        # TensorFlow gives a string of rank 0 as bare bytes.
        return [np.array(output, object) if isinstance(output, bytes) else output for output in outputs]

    return run


def load_file(path: str, auto_cast: bool = False) -> Callable[[dict[str, Any]], list[Any]]:
    return load(onnx.load(path).SerializeToString(), auto_cast)


def gradients(
    model: bytes, feeds: Arrays, cotangents: Arrays, names: list[str], auto_cast: bool
) -> list[Any]:
    return keras_training.gradients(model, feeds, cotangents, {}, names, auto_cast)


second_gradients = keras_training.gradients
optimize = keras_training.optimize


def remarks() -> str:
    return "\n".join(CASTS)


def declines(error: Exception) -> bool:
    """Its checker refuses what is newer than its onnx. Other refusals come wrapped in a traceback."""
    if isinstance(error, (onnx.checker.ValidationError, unittest.SkipTest, NotImplementedError)):
        return True
    cause = str(error).strip().rpartition("\n")[2]
    return any(words in cause for words in REFUSALS) or any(
        words in str(error) for words in TENSORFLOW_REFUSALS
    )


def _casts(module: Any, feeds: dict[str, Any]) -> list[str]:
    """onnx-tf logs no casts, so these are read from the graph that the run has traced, in the inputs' order."""
    tensors = tf.nest.map_structure(lambda value: None if value is None else tf.constant(value), feeds)
    traced = module.__call__.get_concrete_function(**tensors)
    arguments = traced.inputs[: len(traced.inputs) - len(traced.captured_inputs)]
    placeholders = {x.op.get_attr("_user_specified_name").decode(): x for x in arguments}
    casts = [
        f"Casts {x.dtype.name} to {op.outputs[0].dtype.name}."
        for x in (placeholders[name] for name in feeds if name in placeholders)
        for op in x.consumers()
        if op.type == "Cast"
    ]
    return list(dict.fromkeys(casts))
