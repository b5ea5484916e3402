"""LinearAttention and CausalConvWithState, which carry a state from one call to the next."""

from __future__ import annotations

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, carry, exact, function, operand_error, rounded, summed
from onnx_conformance.oracle.arithmetic import FLOAT32
from onnx_conformance.oracle.meanings import Node, Real, Tensor, as_real, defines
from onnx_conformance.oracle.operators.activations import swish
from onnx_conformance.oracle.operators.attention import join_heads, shared, split_heads
from onnx_conformance.oracle.operators.normalization import coarsest
from onnx_conformance.oracle.trial import precision
from onnx_conformance.spec.types import Array


def _read(state: Array, vector: Array) -> Array:
    """Each head's vector times its matrix."""

    def times(vector: Array, state: Array) -> Array:
        return (vector[..., None] * state).sum(-2)

    y = summed(times(vector, state), times(np.abs(vector), np.abs(state)), vector.shape[-1] + 2)
    return carry(y.widened(operand_error(times, vector, state)))


@defines("LinearAttention")
def linear_attention(
    query: Real,
    key: Real,
    value: Real,
    past_state: Real | None,
    decay: Real | None,
    beta: Real | None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    v_num_heads: int = 0,
    scale: float,
    update_rule: str,
    node: Node,
) -> tuple[Bounded, ...]:
    needs = ("gated" in update_rule, "delta" in update_rule)
    if (needs[0] and decay is None) or (needs[1] and beta is None):
        raise ValueError(f"the rule {update_rule!r} lacks an input")
    decay, beta = decay if needs[0] else None, beta if needs[1] else None
    heads = v_num_heads or kv_num_heads
    q = shared(split_heads(query, q_num_heads), v_num_heads or q_num_heads)
    k, v = shared(split_heads(key, kv_num_heads), heads), split_heads(value, heads)
    state = np.zeros((len(k), heads, k.shape[3], v.shape[3])) if past_state is None else past_state
    states = np.zeros((len(k), k.shape[2], *state.shape[1:]))
    output = np.zeros((*q.shape[:3], v.shape[3]))

    # Opset 29 is the first whose text says that the recurrence runs in float32.
    with precision(FLOAT32 if node.version >= 29 else coarsest(node)):
        gates = None if decay is None else split_heads(carry(function(np.exp(decay), exponent=decay)), heads)
        for t in range(k.shape[2]):
            if gates is not None:
                state = gates[:, :, t, :, None] * state
            update = v[:, :, t]
            if beta is not None:
                update = beta[:, t, :, None] * (update - _read(state, k[:, :, t]))
            added = k[:, :, t, :, None] * update[:, :, None]
            state = states[:, t] = carry(rounded(state + added, cancels=np.abs(state) + 2 * np.abs(added)))
            output[:, :, t] = _read(shared(state, q.shape[1]), q[:, :, t])

    state_type = node.dtype(0 if past_state is None else 3)
    with precision(state_type):
        kept = rounded(state).typed(state_type), rounded(states).typed(state_type)
    return rounded(join_heads(output) * (scale or 1 / np.sqrt(k.shape[3])), 2), *kept


@defines("CausalConvWithState")
def causal_conv_with_state(
    x: Tensor,
    weight: Real,
    bias: Real | None,
    past_state: Tensor | None,
    *,
    activation: str,
    dilation: int = 1,
) -> tuple[Bounded, Bounded]:
    length, taps = x.shape[2], weight.shape[2]
    if past_state is None:
        past_state = np.zeros((*x.shape[:2], (taps - 1) * dilation), x.dtype)
    padded = np.concatenate([past_state, x], 2)
    shifted = [as_real(padded[:, :, j * dilation :][:, :, :length]) for j in range(taps)]
    terms = [weight[:, :, j] * shifted[j] for j in range(taps)]
    terms += [] if bias is None else [bias[:, None]]
    z = summed(sum(terms), sum(map(np.abs, terms)), len(terms))
    z = z.widened(sum(operand_error(np.multiply, weight[:, :, j], shifted[j]) for j in range(taps)))
    present_state = exact(padded[:, :, length:]).with_signed_zero()
    return z if activation == "none" else swish(carry(z), alpha=1), present_state
