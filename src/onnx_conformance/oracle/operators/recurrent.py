"""The equations of RNN, GRU and LSTM, in the specification's names. `unrolling` runs them over time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, carry, operand_error, rounded, summed, unspecified
from onnx_conformance.oracle.meanings import Node, Real, Tensor, defines
from onnx_conformance.oracle.operators.unrolling import Direction, directions_of, unroll
from onnx_conformance.spec.types import Array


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
    def step(direction: Direction, xt: Array, previous_h: Array) -> tuple[Array]:
        [f] = direction.activations
        [wi], [ri], [wbi], [rbi] = direction.w, direction.r, direction.wb, direction.rb
        return (f(_sum(_Product(xt, wi.T), _Product(previous_h, ri.T), wbi, rbi)),)

    directions = directions_of(w, r, b, ["Tanh"], attributes, node.version)
    return unroll(step, directions, x, sequence_lens, [initial_h], attributes)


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
    def step(direction: Direction, xt: Array, previous_h: Array) -> tuple[Array]:
        f, g = direction.activations
        wz, wr, wh = direction.w
        rz, rr, rh = direction.r
        wbz, wbr, wbh = direction.wb
        rbz, rbr, rbh = direction.rb

        zt = f(_sum(_Product(xt, wz.T), _Product(previous_h, rz.T), wbz, rbz))
        rt = f(_sum(_Product(xt, wr.T), _Product(previous_h, rr.T), wbr, rbr))
        if linear_before_reset:
            ht = g(_sum(_Product(xt, wh.T), rt * _sum(_Product(previous_h, rh.T), rbh), wbh))
        else:
            ht = g(_sum(_Product(xt, wh.T), _Product(rt * previous_h, rh.T), wbh, rbh))
        new_h = (1 - zt) * ht + zt * previous_h
        return (carry(rounded(new_h, cancels=np.abs(ht) + np.abs(previous_h))),)

    directions = directions_of(w, r, b, ["Sigmoid", "Tanh"], attributes, node.version)
    return unroll(step, directions, x, sequence_lens, [initial_h], attributes)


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
    if p is not None and p.shape != (len(r), 3 * r.shape[2]):
        raise ValueError("P needs three weights for each hidden unit")
    directions = directions_of(w, r, b, ["Sigmoid", "Tanh", "Tanh"], attributes, node.version)
    step = lstm_step(p, len(directions), input_forget)
    return unroll(step, directions, x, sequence_lens, [initial_h, initial_c], attributes)


def lstm_step(p: Array | None, num_directions: int, input_forget: int) -> Callable[..., tuple[Array, Array]]:
    unspecified("the formula by which `input_forget` couples the gates", input_forget)
    peepholes = np.zeros((num_directions, 3, 1)) if p is None else p.reshape(num_directions, 3, -1)

    def step(direction: Direction, xt: Array, previous_h: Array, previous_c: Array) -> tuple[Array, Array]:
        f, g, h = direction.activations
        wi, wo, wf, wc = direction.w
        ri, ro, rf, rc = direction.r
        wbi, wbo, wbf, wbc = direction.wb
        rbi, rbo, rbf, rbc = direction.rb
        pi, po, pf = peepholes[direction.index]

        it = f(_sum(_Product(xt, wi.T), _Product(previous_h, ri.T), wbi, rbi, pi * previous_c))
        if input_forget:
            ft = 1 - it
        else:
            ft = f(_sum(_Product(xt, wf.T), _Product(previous_h, rf.T), wbf, rbf, pf * previous_c))
        ct = g(_sum(_Product(xt, wc.T), _Product(previous_h, rc.T), wbc, rbc))
        kept, added = ft * previous_c, it * ct
        new_c = carry(rounded(kept + added, cancels=np.abs(kept) + np.abs(added)))
        ot = f(_sum(_Product(xt, wo.T), _Product(previous_h, ro.T), wbo, rbo, po * new_c))
        new_h = ot * h.unclipped(new_c)

        unspecified("whether `clip` covers the cell state", np.abs(new_c) > h.clip)
        return new_h, new_c

    return step


class _Product(NamedTuple):
    """A matrix product that is not yet taken, since its terms may be added in any order with those around it."""

    left: Array
    right: Array


def _sum(*terms: _Product | Array) -> Array:
    """The terms added up, as one inexact step."""
    products = [term for term in terms if isinstance(term, _Product)]
    others = [term for term in terms if not isinstance(term, _Product)]
    value = sum(a @ b for a, b in products) + sum(others)

    size = sum(np.abs(a) @ np.abs(b) for a, b in products) + sum(map(np.abs, others))
    count = sum(len(b) for _, b in products) + len(others)
    of_operands = sum(operand_error(np.matmul, a, b) for a, b in products)
    return carry(summed(value, size, count).widened(of_operands))
