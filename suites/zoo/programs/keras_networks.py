"""A Keras model as a program of the zoo."""

from functools import partial
from importlib import import_module
from math import prod
from typing import Any

import keras
import numpy as np
from keras import layers

from .seeds import VOCABULARY, gain_for, normal, spread, vector_like


def pixels(batch: int, side: int = 32) -> Any:
    """For a model that scales its input itself."""
    return (128 + 48 * normal(batch, side, side, 3)).clip(0, 255)


def module_of(family: str) -> Any:
    return import_module(f"keras.src.applications.{family}")


def application(path: str, *arguments: Any, side: int = 32, **configuration: Any) -> Any:
    """One of keras.applications, or the function that makes its family. The features are an output too."""
    module, name = path.split(".")
    make = getattr(module_of(module), name)
    backbone = make(*arguments, include_top=False, weights=None, input_shape=(side, side, 3), **configuration)
    pooled = layers.GlobalAveragePooling2D()(backbone.output)
    return keras.Model(backbone.input, [layers.Dense(10, "softmax")(pooled), backbone.output])


def stacks(name: str) -> Any:
    stack = getattr(module_of("resnet"), name)
    return lambda x: stack(stack(x, 8, 2, name="first"), 8, 2, name="second")


def first_stages(table: Any, count: int) -> Any:
    return [dict(stage) for stage in table[:count]]


def sequence_model(*stack: Any) -> Any:
    x = ids = keras.Input((None,), dtype="int64")
    for layer in (layers.Embedding(VOCABULARY, 16), *stack):
        x = layer(x)
    return keras.Model(ids, x)


def seed(network: Any) -> None:
    for weight in network.weights:
        if len(weight.shape) < 2:
            weight.assign(vector_like(weight.numpy(), is_bias=weight.name == "bias"))
        else:
            terms = 1 if weight.name == "embeddings" else prod(weight.shape[:-1])
            weight.assign(spread(weight.shape, terms**-0.5))


def balance(network: Any, example: Any) -> None:
    """Scales each layer in turn to a result near 1 in size, so that no branch drowns."""

    def scaled(layer: Any, x: Any, **_: Any) -> Any:
        call = partial(type(layer).call, layer, x)
        if layer.activation is keras.activations.linear:
            layer.weights[0].assign(layer.weights[0] * gain_for(np.asarray(call())))
        return call()

    kinds = (layers.Dense, layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D)
    products = [layer for layer in network.layers if isinstance(layer, kinds)]
    for layer in products:
        layer.call = partial(scaled, layer)
    network(*example)
    for layer in products:
        del layer.call


def program_of(network: Any, call: Any, example: Any) -> Any:
    seed(network)
    balance(network, example)
    return network
