"""RNN, GRU and LSTM: one loop over time, and the equations of each cell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    carry,
    exact,
    function,
    operand_error,
    rounded,
    summed,
    unspecified,
)
from onnx_conformance.oracle.meanings import Node, Real, Tensor, defines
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


def _activations(names: Sequence[str], attributes: dict[str, Any]) -> list[Callable[[Array], Bounded]]:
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
class _Cell:
    """The parameters of one direction. The first axis of each array is the gate."""

    w: Array
    r: Array
    wb: Array
    rb: Array
    activations: Sequence[Callable[[Array], Bounded]]
    clip: float
    direction: int

    def linear(self, gate: int, x: Array, h: Array, *extra: Array) -> Array:
        return _sum_of([(x, self.w[gate]), (h, self.r[gate])], [self.wb[gate], self.rb[gate], *extra])

    def activate(self, index: int, x: Array) -> Array:
        return carry(self.activations[index](np.clip(x, -self.clip, self.clip)))


def _sum_of(products: Sequence[tuple[Array, Array]], terms: Sequence[Array | float]) -> Array:
    """The sum of each `a @ b.T` and each term."""
    value = sum(a @ b.T for a, b in products) + sum(terms)
    size = sum(np.abs(a) @ np.abs(b).T for a, b in products) + sum(map(np.abs, terms))
    count = sum(a.shape[1] for a, _ in products) + len(terms)
    of_operands = sum(operand_error(np.matmul, a, b.T) for a, b in products)
    return carry(summed(value, size, count).widened(of_operands))


def _cells(
    w: Array, r: Array, b: Array | None, defaults: list[str], attributes: dict[str, Any], version: int
) -> list[_Cell]:
    directions, _, hidden = r.shape
    gates, each = r.shape[1] // hidden, len(defaults)
    w, r = w.reshape(directions, gates, hidden, w.shape[2]), r.reshape(directions, gates, hidden, hidden)
    if version < 7:
        unspecified("the equations do not transpose R before opset 7, and backends do", r != r.swapaxes(2, 3))
    b = np.zeros((directions, 2, gates, hidden)) if b is None else b.reshape(directions, 2, gates, hidden)
    names = attributes.get("activations") or defaults * directions
    functions, clip = _activations(names[: each * directions], attributes), attributes.get("clip", np.inf)
    return [
        _Cell(w[d], r[d], b[d, 0], b[d, 1], functions[d * each : (d + 1) * each], clip, d)
        for d in range(directions)
    ]


def _unroll(
    step: Callable[..., tuple[Array, ...]],
    cells: list[_Cell],
    x: Array,
    sequence_lens: Array | None,
    initial: Sequence[Array | None],
    attributes: dict[str, Any],
) -> tuple[Bounded, ...]:
    """Y and each last state. `step` takes a cell, one time's input and the states, of which H is the first."""
    batch_first = attributes.get("layout", 0)
    if batch_first:
        x, initial = x.swapaxes(0, 1), [None if state is None else state.swapaxes(0, 1) for state in initial]
    times, batch, _ = x.shape
    lengths = np.full(batch, times) if sequence_lens is None else sequence_lens
    unspecified("the last state of an empty sequence", lengths == 0)
    is_live = (np.arange(times)[:, None] < lengths)[..., None]

    shape = (len(cells), batch, cells[0].r.shape[-1])
    states = np.array([np.zeros(shape) if state is None else state for state in initial])
    y = np.zeros((times, *shape))
    for d, cell in enumerate(cells):
        is_reverse = d == 1 or attributes["direction"] == "reverse"
        for t in range(times)[:: -1 if is_reverse else 1]:
            states[:, d] = np.where(is_live[t], step(cell, x[t], *states[:, d]), states[:, d])
            y[t, d] = np.where(is_live[t], states[0, d], 0)

    # The text does not say what Y holds beyond a sequence's length.
    outputs = rounded(y).ignoring(~is_live[:, None]), *map(rounded, states)
    if batch_first:
        return tuple(output.moved(lambda part: np.moveaxis(part, -2, 0)) for output in outputs)
    return outputs


@defines("RNN")
def rnn(
    x: Real,
    w: Real,
    r: Real,
    b: Real | None,
    sequence_lens: Tensor | None,
    initial_h: Real | None,
    *,
    node: Node,
    **attributes: Any,
) -> tuple[Bounded, ...]:
    def step(cell: _Cell, x: Array, h: Array) -> tuple[Array]:
        return (cell.activate(0, cell.linear(0, x, h)),)

    cells = _cells(w, r, b, ["Tanh"], attributes, node.version)
    return _unroll(step, cells, x, sequence_lens, [initial_h], attributes)


@defines("GRU")
def gru(
    x: Real,
    w: Real,
    r: Real,
    b: Real | None,
    sequence_lens: Tensor | None,
    initial_h: Real | None,
    *,
    linear_before_reset: int = 0,
    node: Node,
    **attributes: Any,
) -> tuple[Bounded, ...]:
    def step(cell: _Cell, x: Array, h: Array) -> tuple[Array]:
        update, reset = (cell.activate(0, cell.linear(gate, x, h)) for gate in (0, 1))
        if linear_before_reset:
            recurrence = reset * _sum_of([(h, cell.r[2])], [cell.rb[2]])
            hidden = cell.activate(1, _sum_of([(x, cell.w[2])], [recurrence, cell.wb[2]]))
        else:
            hidden = cell.activate(1, cell.linear(2, x, reset * h))
        return (carry(rounded((1 - update) * hidden + update * h, cancels=np.abs(hidden) + np.abs(h))),)

    cells = _cells(w, r, b, ["Sigmoid", "Tanh"], attributes, node.version)
    return _unroll(step, cells, x, sequence_lens, [initial_h], attributes)


@defines("LSTM")
def lstm(
    x: Real,
    w: Real,
    r: Real,
    b: Real | None,
    sequence_lens: Tensor | None,
    initial_h: Real | None,
    initial_c: Real | None,
    p: Real | None,
    *,
    input_forget: int,
    node: Node,
    **attributes: Any,
) -> tuple[Bounded, ...]:
    unspecified("the formula by which `input_forget` couples the gates", input_forget)
    peepholes = np.zeros((len(r), 3, 1)) if p is None else p.reshape(len(r), 3, -1)

    def step(cell: _Cell, x: Array, h: Array, c: Array) -> tuple[Array, Array]:
        def gate(index: int, state: Array) -> Array:
            return cell.activate(0, cell.linear(index, x, h, peepholes[cell.direction, index] * state))

        i = gate(0, c)
        f = 1 - i if input_forget else gate(2, c)
        kept, added = f * c, i * cell.activate(1, cell.linear(3, x, h))
        c = carry(rounded(kept + added, cancels=np.abs(kept) + np.abs(added)))
        unspecified("whether `clip` covers the cell state", np.abs(c) > cell.clip)
        return gate(1, c) * carry(cell.activations[2](c)), c

    cells = _cells(w, r, b, ["Sigmoid", "Tanh", "Tanh"], attributes, node.version)
    return _unroll(step, cells, x, sequence_lens, [initial_h, initial_c], attributes)
