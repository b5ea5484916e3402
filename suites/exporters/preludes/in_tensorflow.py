"""How a script runs its program in TensorFlow."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

program: Any
keras.backend.clear_session(free_memory=False)
keras.utils.set_random_seed(0)


def trained(model: Any) -> Any:
    """Fresh scales, biases and statistics are ones and zeros, which would hide an exporter that drops them."""
    for weight in model.weights:
        if weight.dtype == "float32" and np.unique(weight).size == 1:
            weight.assign(tf.random.uniform(weight.shape, 0.5, 1.5))
    return model


def native(arguments: Any) -> Any:
    return tf.nest.map_structure(lambda x: x if x is None else tf.constant(x), arguments)


def run(arguments: Any) -> list[Any]:
    return [np.asarray(result) for result in tf.nest.flatten(program(*native(arguments)))]
