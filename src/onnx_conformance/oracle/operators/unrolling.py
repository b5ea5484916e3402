"""What RNN, GRU and LSTM share: their activations, the parameters of each direction, and the loop over time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, carry, exact, function, rounded, unspecified
from onnx_conformance.oracle.operators.activations import elu, hard_sigmoid, leaky_relu, sigmoid, softsign
from onnx_conformance.spec.types import Array

# Each activation, with its parameters' defaults. Affine and ScaledTanh have no operator to take one from.
_ACTIVATIONS: dict[str, tuple[Callable[..., Bounded], dict[str, float | None]]] = {
    "relu": (lambda x: exact(np.maximum(0, x)), {}),
    "tanh": (lambda x: function(np.tanh(x), cancels=1), {}),  # The text's formula has 1 - exp(-2x).
    "sigmoid": (sigmoid, {}),
    "affine": (lambda x, alpha, beta: rounded(alpha * x + beta, 2, 2 * beta), {"alpha": None, "beta": None}),
    "leakyrelu": (leaky_relu, {"alpha": float(np.float32(0.01))}),
    "thresholdedrelu": (lambda x, alpha: exact(np.where(x >= alpha, x, 0)), {"alpha": 1.0}),
    "scaledtanh": (
        lambda x, alpha, beta: function(alpha * np.tanh(beta * x), cancels=alpha),
        {"alpha": None, "beta": None},
    ),
    "hardsigmoid": (hard_sigmoid, {"alpha": float(np.float32(0.2)), "beta": 0.5}),
    "elu": (elu, {"alpha": 1.0}),
    "softsign": (softsign, {}),
    "softplus": (lambda x: function(np.logaddexp(0, x), cancels=1), {}),
}


def _formulas(names: Sequence[str], attributes: dict[str, Any]) -> list[Callable[[Array], Bounded]]:
    """Each function that has an alpha, or a beta, consumes the next of the listed values."""
    left = {name: list(attributes.get(f"activation_{name}", ())) for name in ("alpha", "beta")}
    functions: list[Callable[[Array], Bounded]] = []
    for name in names:
        formula, defaults = _ACTIVATIONS[name.lower()]
        given = {key: left[key].pop(0) if left[key] else default for key, default in defaults.items()}
        unspecified(f"the default parameters of {name}", None in given.values())
        neutral = {"alpha": 1.0, "beta": 0.0}
        functions.append(partial(formula, **{k: neutral[k] if v is None else v for k, v in given.items()}))
    unspecified("whether an activation without parameters consumes a value", any(left.values()))
    return functions


@dataclass(frozen=True)
class Activation:
    formula: Callable[[Array], Bounded]
    clip: float

    def __call__(self, x: Array) -> Array:
        return self.unclipped(np.clip(x, -self.clip, self.clip))

    def unclipped(self, x: Array) -> Array:
        return carry(self.formula(x))


@dataclass(frozen=True)
class Direction:
    """The parameters of one direction. The first axis of each array is the gate."""

    index: int
    is_reverse: bool
    w: Array
    r: Array
    wb: Array
    rb: Array
    activations: Sequence[Activation]


def directions_of(
    w: Array,
    r: Array,
    b: Array | None,
    default_activations: list[str],
    attributes: dict[str, Any],
    version: int,
) -> list[Direction]:
    count, _, hidden_size = r.shape
    gates = r.shape[1] // hidden_size
    w = w.reshape(count, gates, hidden_size, w.shape[2])
    r = r.reshape(count, gates, hidden_size, hidden_size)
    biases = (
        np.zeros((count, 2, gates, hidden_size)) if b is None else b.reshape(count, 2, gates, hidden_size)
    )
    if version < 7:
        unspecified("the equations do not transpose R before opset 7, and backends do", r != r.swapaxes(2, 3))

    each = len(default_activations)
    names = attributes.get("activations") or default_activations * count
    clip = attributes.get("clip", np.inf)
    activations = [Activation(formula, clip) for formula in _formulas(names[: each * count], attributes)]
    return [
        Direction(
            index=d,
            is_reverse=d == 1 or attributes["direction"] == "reverse",
            w=w[d],
            r=r[d],
            wb=biases[d, 0],
            rb=biases[d, 1],
            activations=activations[d * each : (d + 1) * each],
        )
        for d in range(count)
    ]


def unroll(
    step: Callable[..., tuple[Array, ...]],
    directions: list[Direction],
    x: Array,
    sequence_lens: Array | None,
    initial: Sequence[Array | None],
    attributes: dict[str, Any],
) -> tuple[Bounded, ...]:
    """Y and each last state. `step` takes a direction, one time's input and the states, of which H is the first."""
    is_batch_first = attributes.get("layout", 0)
    if is_batch_first:
        x = x.swapaxes(0, 1)
        initial = [None if state is None else state.swapaxes(0, 1) for state in initial]
    seq_length, batch_size, _ = x.shape
    lengths = np.full(batch_size, seq_length) if sequence_lens is None else sequence_lens
    if not ((lengths >= 0) & (lengths <= seq_length)).all():
        raise ValueError("a sequence is longer than the input")
    unspecified("the last state of an empty sequence", lengths == 0)
    is_within_length = (np.arange(seq_length)[:, None] < lengths)[..., None]

    state_shape = (len(directions), batch_size, directions[0].r.shape[-1])
    if any(state is not None and state.shape != state_shape for state in initial):
        raise ValueError("an initial state needs a row for each direction and each item of the batch")
    states = np.array([np.zeros(state_shape) if state is None else state for state in initial])
    y = np.zeros((seq_length, *state_shape))
    for d, direction in enumerate(directions):
        times = reversed(range(seq_length)) if direction.is_reverse else range(seq_length)
        for t in times:
            new_states = step(direction, x[t], *states[:, d])
            states[:, d] = np.where(is_within_length[t], new_states, states[:, d])
            y[t, d] = np.where(is_within_length[t], states[0, d], 0)

    # The text does not say what Y holds beyond a sequence's length.
    outputs = rounded(y).ignoring(~is_within_length[:, None]), *map(rounded, states)
    if is_batch_first:
        return tuple(output.moved(lambda part: np.moveaxis(part, -2, 0)) for output in outputs)
    return outputs
