"""Softmax attention, in its two forms, and the rotary embedding that feeds it."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    carry,
    function,
    operand_error,
    product,
    rounded,
    summed,
    unspecified,
)
from onnx_conformance.oracle.meanings import Node, Real, Subgraph, Tensor, as_real, defines
from onnx_conformance.oracle.operators.normalization import at_least_float32
from onnx_conformance.oracle.operators.softmax import softmax
from onnx_conformance.oracle.trial import precision
from onnx_conformance.spec.schemas import PREVIEW
from onnx_conformance.spec.types import Array, DType, dtype_of, epsilon, is_integer, round_to


def split_heads(x: Array, heads: int | None) -> Array:
    """(batch, sequence, heads * size) as (batch, heads, sequence, size), unless it is that already."""
    if x.ndim == 4:
        return x
    assert heads, "a 3-D input needs its number of heads"
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def join_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def shared(x: Array, heads: int) -> Array:
    """Each head repeated for the adjacent heads that read it."""
    return np.repeat(x, heads // x.shape[1], 1)


def scaled_scores(q: Array, k: Array, scale: float | None) -> Bounded:
    """The function bodies multiply each of Q and K by the root of the scale, which they find in float32."""
    size = q.shape[-1]
    scale = 1 / np.sqrt(size) if scale is None else scale
    unspecified("the square root of a negative scale", scale < 0)
    root = np.sqrt(abs(scale))
    slip = 0.0 if float(np.float32(root)) == root else 4 * epsilon(np.dtype(np.float32))
    k = shared(k, q.shape[1]).swapaxes(2, 3)
    scores = scale * (q @ k)
    bounded = summed(scores, abs(scale) * (np.abs(q) @ np.abs(k)), size + 4)
    return bounded.widened(operand_error(np.matmul, root * q, root * k)).admitting(scores * (1 + slip))


def _probabilities(scores: Array, dtype: DType) -> Array:
    with precision(dtype):
        return carry(softmax(carry(rounded(scores)), -1))


def _mask_bias(mask: Array, total: int, version: int) -> Array:
    """A boolean mask selects, and any other is added. From opset 24 a short one is padded with -inf."""
    if is_integer(mask.dtype):
        is_neutral = (mask != 0) & (mask == np.atleast_1d(mask)[..., :1])
        unspecified("whether an integer mask is added or selects", ~is_neutral)
    bias = np.where(mask, 0.0, -np.inf) if mask.dtype == bool else as_real(mask)
    if version < 24 or mask.ndim == 0:
        return bias
    unspecified("whether a mask's last dimension of 1 is broadcast or padded", mask.shape[-1] == 1 < total)
    return np.concatenate([bias, np.full((*mask.shape[:-1], total - mask.shape[-1]), -np.inf)], -1)


def _visible(queries: int, total: int, past: int, nonpad: Array | None, attributes: dict[str, Any]) -> Array:
    """Which keys each query may see, by position alone."""
    key = np.arange(total)
    valid = total if nonpad is None else nonpad.reshape(-1, 1, 1, 1)
    offset = past if past or nonpad is None else valid - queries
    ahead = key - (np.arange(queries)[:, None] + offset)
    left, right = (attributes.get(f"{side}_window_size", -1) for side in ("left", "right"))
    right = 0 if attributes["is_causal"] else right
    return (key < valid) & ((left < 0) | (-ahead <= left)) & ((right < 0) | (ahead <= right))


@defines("Attention")
def attention(
    q: Real,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    nonpad_kv_seqlen: Tensor | None,
    *,
    q_num_heads: int | None,
    kv_num_heads: int | None,
    qk_matmul_output_mode: int,
    scale: float | None,
    softcap: float,
    softmax_precision: int | None,
    node: Node,
    **window: Any,
) -> tuple[Bounded, ...]:
    is_packed = q.ndim == 3
    q, k, v = split_heads(q, q_num_heads), split_heads(k, kv_num_heads), split_heads(v, kv_num_heads)
    past = 0
    if past_key is not None and past_value is not None:
        past, k, v = past_key.shape[2], np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2)

    raw = scaled_scores(q, as_real(k), scale)
    capped = function(softcap * np.tanh(carry(raw) / softcap), cancels=softcap) if softcap else raw
    bias = np.where(_visible(q.shape[2], k.shape[2], past, nonpad_kv_seqlen, window), 0.0, -np.inf)
    if attn_mask is not None:
        bias = bias + _mask_bias(attn_mask, k.shape[2], node.version)
    biased = carry(capped) + bias

    is_blind = np.isneginf(bias).all(-1, keepdims=True)
    softmax_type = dtype_of(softmax_precision) if softmax_precision else node.dtype()
    with precision(node.dtype()):
        logits = np.where(is_blind, 0, carry(rounded(biased)))
    weights = np.where(is_blind, 0, _probabilities(logits, softmax_type))
    with precision(max(node.dtype(), v.dtype, key=epsilon)):
        values = shared(as_real(v), q.shape[1])
        y = summed(weights @ values, weights @ np.abs(values), k.shape[2] + 2)
        y = y.widened(operand_error(np.matmul, weights, values))

    stages = raw, capped, rounded(biased), rounded(weights)
    present = (Bounded(as_real(x), 0.0, "copied exactly", signed_zero=True) for x in (k, v))
    return y.moved(join_heads) if is_packed else y, *present, stages[qk_matmul_output_mode]


@defines("FlexAttention", domain=PREVIEW)
def flex_attention(
    q: Real,
    k: Real,
    v: Real,
    *,
    prob_mod: Subgraph | None,
    scale: float | None,
    score_mod: Subgraph | None,
    softmax_precision: int | None,
    node: Node,
) -> Bounded:
    softmax_type = dtype_of(softmax_precision) if softmax_precision else at_least_float32(node.dtype())

    def modified(x: Array, modifier: Subgraph | None) -> Array:
        return x if modifier is None else as_real(modifier(round_to(x, softmax_type))[0])

    scores = modified(carry(scaled_scores(q, k, scale)), score_mod)
    weights = modified(_probabilities(scores, softmax_type), prob_mod)
    with precision(max(node.dtype(), softmax_type, key=epsilon)):
        return product(weights, shared(v, q.shape[1]))


@defines("RotaryEmbedding")
def rotary_embedding(
    x: Real,
    cos_cache: Real,
    sin_cache: Real,
    position_ids: Tensor | None,
    *,
    interleaved: int,
    num_heads: int | None,
    rotary_embedding_dim: int,
) -> Bounded:
    heads = split_heads(x, num_heads)
    width = rotary_embedding_dim or heads.shape[3]
    cos, sin = ((c if position_ids is None else c[position_ids])[:, None] for c in (cos_cache, sin_cache))
    first, second = np.arange(width).reshape(-1, 2).T if interleaved else np.arange(width).reshape(2, -1)
    x1, x2 = heads[..., first], heads[..., second]

    y, size = heads.copy(), np.zeros(heads.shape)
    y[..., first], size[..., first] = cos * x1 - sin * x2, np.abs(cos * x1) + np.abs(sin * x2)
    y[..., second], size[..., second] = sin * x1 + cos * x2, np.abs(sin * x1) + np.abs(cos * x2)
    rotated = rounded(y, ulps=size > 0, cancels=size)
    return rotated.moved(join_heads) if x.ndim == 3 else rotated
