"""jaxonnxruntime, which traces a model into a JAX function each time that it is run."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
import onnx
from jaxonnxruntime import backend, config

# The default guards against reusing a trace with other shapes or axes, and the backend reuses none.
config.update("jaxort_only_allow_initializers_as_static_args", False)

REFUSALS = (
    "is not a valid JAX array type",
    "as an abstract array",
    "JAX only supports number",
    "Unsupported ONNX attribute",
    "must have static size attribute",
    "only support ceil_mode",
    "is not implement yet",
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("jaxonnxruntime", "jax", "onnx")}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    jax.clear_caches()  # Each compiled model would keep a megabyte.
    proto = onnx.load_from_string(model)
    prepared, constants = backend.prepare(proto), {tensor.name for tensor in proto.graph.initializer}

    def run(feeds: dict[str, Any]) -> list[Any]:
        if constants & feeds.keys():
            raise NotImplementedError("jaxonnxruntime makes a constant of an input that has an initializer")
        return jax.tree.map(np.asarray, prepared.run(feeds))

    return run


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return load(onnx.load(path).SerializeToString())


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in REFUSALS)
