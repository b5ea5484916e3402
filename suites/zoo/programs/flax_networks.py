"""The usual kinds of network, from Flax's layers. Flax has no collection of models."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from .seeds import VOCABULARY, spread, vector_like

rngs = nnx.Rngs(0)


class Cnn(nnx.Module):
    def __init__(self) -> None:
        self.first, self.second = nnx.Conv(1, 8, (3, 3), rngs=rngs), nnx.Conv(8, 16, (3, 3), rngs=rngs)
        self.hidden, self.digits = nnx.Linear(144, 32, rngs=rngs), nnx.Linear(32, 10, rngs=rngs)

    def __call__(self, x: Any) -> Any:
        for convolution in (self.first, self.second):
            x = nnx.avg_pool(nnx.relu(convolution(x)), window_shape=(2, 2), strides=(2, 2))
        return self.digits(nnx.relu(self.hidden(x.reshape(x.shape[0], 144))))


class Residual(nnx.Module):
    def __init__(self) -> None:
        self.stem = nnx.Conv(3, 16, (5, 5), 2, use_bias=False, rngs=rngs)
        self.convolutions = nnx.List(nnx.Conv(16, 16, (3, 3), use_bias=False, rngs=rngs) for _ in range(2))
        self.norms = nnx.List(nnx.BatchNorm(16, use_running_average=True, rngs=rngs) for _ in range(3))
        self.classes = nnx.Linear(16, 10, rngs=rngs)

    def __call__(self, x: Any) -> Any:
        x = nnx.relu(self.norms[0](self.stem(x)))
        x = nnx.max_pool(x, window_shape=(3, 3), strides=(2, 2), padding="SAME")
        inner = nnx.relu(self.norms[1](self.convolutions[0](x)))
        features = nnx.relu(x + self.norms[2](self.convolutions[1](inner)))
        return self.classes(jnp.mean(features, (1, 2))), features


class Encoder(nnx.Module):
    def __init__(self) -> None:
        self.embedding = nnx.Embed(VOCABULARY, 32, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(4, 32, decode=False, rngs=rngs)
        self.norms = nnx.List(nnx.LayerNorm(32, rngs=rngs) for _ in range(2))
        self.up, self.down = nnx.Linear(32, 48, rngs=rngs), nnx.Linear(48, 32, rngs=rngs)

    def __call__(self, ids: Any) -> Any:
        x = self.embedding(ids)
        x = x + self.attention(self.norms[0](x))
        return x + self.down(nnx.gelu(self.up(self.norms[1](x))))


class Policy(nnx.Module):
    """An actor and a critic on one trunk."""

    def __init__(self) -> None:
        self.trunk = nnx.List([nnx.Linear(12, 32, rngs=rngs), nnx.Linear(32, 32, rngs=rngs)])
        self.actions, self.value = nnx.Linear(32, 6, rngs=rngs), nnx.Linear(32, 1, rngs=rngs)

    def __call__(self, x: Any) -> Any:
        for layer in self.trunk:
            x = nnx.tanh(layer(x))
        return nnx.log_softmax(self.actions(x)), self.value(x)


def program_of(network: Any, call: Any, example: Any) -> Any:
    def seeded(path: Any, fresh: Any) -> Any:
        name = jax.tree_util.keystr(path)
        if fresh.ndim < 2 or "bias" in name:
            return jnp.asarray(vector_like(np.asarray(fresh), is_bias="bias" in name))
        # Flax's own initializers suit the number of terms, and an embedding has only one.
        size = 1.0 if "embedding" in name else 2 ** (np.round(2 * np.log2(np.std(np.asarray(fresh)))) / 2)
        return jnp.asarray(spread(fresh.shape, size))

    weights = nnx.state(network, nnx.Any(nnx.Param, nnx.BatchStat))
    nnx.update(network, jax.tree_util.tree_map_with_path(seeded, weights))
    return network
