"""The random operators. No stream is specified, even for a seed, so a result is judged by its distribution.

Each test is an inequality that holds for any sample size, so a small tensor passes with any plausible values.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import log, sqrt

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, exact, satisfying, unspecified
from onnx_conformance.oracle.meanings import Node, Real, Tensor, as_real, defines
from onnx_conformance.oracle.operators.normalization import coarsest
from onnx_conformance.oracle.special_functions import normal_cdf, normal_quantile
from onnx_conformance.oracle.trial import current
from onnx_conformance.spec.types import Array, DType, dtype_of, epsilon, number_of, round_to, ulp

FALSE_ALARMS = 1e-9


def _allowance(count: int, tests: int = 1) -> float:
    """How far a running count of hits in `count` draws may stray from its expectation.

    Hoeffding's maximal inequality and that of Dvoretzky, Kiefer and Wolfowitz give the same figure.
    """
    return sqrt(count * log(2 * tests / FALSE_ALARMS) / 2)


def _uniforms(shape: Sequence[int], seed: float | None) -> Array:
    """The legacy generator's stream is frozen, and the official tests of Dropout were made with it."""
    return np.asarray(np.random.RandomState(int(seed or 0) % 2**32).random_sample(tuple(shape)))


def _hits_are_likely(hits: Array, chances: Array | float, dtype: DType, tests: int = 1) -> bool:
    """Whether independent events happened as often as they should, with chances as coarse as the type."""
    p = np.broadcast_to(chances, hits.shape).reshape(-1)
    order = np.argsort(p, kind="stable")
    strayed = np.abs(np.cumsum(hits.reshape(-1)[order] - p[order])).max(initial=0)
    return bool(strayed <= _allowance(p.size, tests) + p.size * min(epsilon(dtype), 2**-7))


def _sample(
    example: Array, cdf: Callable[[Array], Array], reach: tuple[float, float], scale: float, words: str
) -> Bounded:
    """Values within `reach` whose empirical distribution is near `cdf`, give or take their rounding."""
    eps = epsilon(current().arithmetic.rules_of(example.dtype))

    def accepts(actual: Array) -> bool:
        x = np.sort(as_real(actual), axis=None)
        slack, rank = eps * (np.abs(x) + scale), np.arange(x.size)
        if not (np.isfinite(x) & (reach[0] <= x + slack) & (x - slack <= reach[1])).all():
            return False
        strayed = np.maximum(rank + 1 - x.size * cdf(x + slack), x.size * cdf(x - slack) - rank)
        return scale == 0 or bool(strayed.max(initial=0) <= _allowance(x.size, 2))

    return satisfying(example, accepts, words)


@defines("RandomUniform")
def random_uniform(
    *, dtype: int, high: float, low: float, seed: float | None, shape: Sequence[int]
) -> Bounded:
    unspecified("a lower boundary above the upper", low > high)
    example = round_to(low + (high - low) * _uniforms(shape, seed), dtype_of(dtype))
    words = f"a uniform sample from {low:g} to {high:g}"
    return _sample(example, lambda x: np.clip((x - low) / (high - low), 0, 1), (low, high), high - low, words)


@defines("RandomNormal")
def random_normal(
    *, dtype: int, mean: float, scale: float, seed: float | None, shape: Sequence[int]
) -> Bounded:
    unspecified("a negative standard deviation", scale < 0)
    example = round_to(mean + scale * normal_quantile(_uniforms(shape, seed)), dtype_of(dtype))
    reach = (mean - 10 * scale, mean + 10 * scale)  # Passed by one draw in 1e23.
    words = f"a normal sample of mean {mean:g} and deviation {scale:g}"
    return _sample(example, lambda x: normal_cdf((x - mean) / scale), reach, scale, words)


def _like(name: str, generator: Callable[..., Bounded]) -> None:
    @defines(name)
    def like(x: Tensor, *, dtype: int | None, seed: float | None, **parameters: float) -> Bounded:
        return generator(dtype=dtype or number_of(x.dtype), seed=seed, shape=x.shape, **parameters)


_like("RandomUniformLike", random_uniform)
_like("RandomNormalLike", random_normal)


@defines("Bernoulli")
def bernoulli(p: Real, *, dtype: int | None, seed: float | None, node: Node) -> Bounded:
    """By the text 1 has probability p. The function body has it the other way round."""
    unspecified("a probability outside [0, 1]", ~((p >= 0) & (p <= 1)))

    def accepts(actual: Array) -> bool:
        y = as_real(actual)
        is_possible = ((y == 0) & (p < 1)) | ((y == 1) & (p > 0))
        return bool(is_possible.all()) and _hits_are_likely(y, p, node.dtype())

    example = np.asarray(_uniforms(p.shape, seed) < p).astype(dtype_of(dtype) if dtype else node.dtype())
    return satisfying(example, accepts, "ones with the given probabilities, and zeros otherwise")


@defines("Multinomial")
def multinomial(x: Real, *, dtype: int, sample_size: int, seed: float | None, node: Node) -> Bounded:
    weights = np.exp(x - x.max(1, keepdims=True, initial=-np.inf))
    unspecified("log-probabilities that give no distribution", np.isnan(weights))
    cdf = np.cumsum(weights, 1) / weights.sum(1, keepdims=True)
    classes = x.shape[1]

    def accepts(actual: Array) -> bool:
        if not ((actual >= 0) & (actual < classes)).all() or not np.take_along_axis(weights, actual, 1).all():
            return False
        return all(_hits_are_likely(actual <= c, cdf[:, [c]], node.dtype(), classes) for c in range(classes))

    example = (_uniforms((len(x), sample_size, 1), seed) >= cdf[:, None, :-1]).sum(2)
    return satisfying(example.astype(dtype_of(dtype)), accepts, "classes drawn by the softmax of each row")


def _dropped(
    data: Array, ratio: float, seed: int | None, mask_type: DType, node: Node
) -> tuple[Bounded, Bounded]:
    """The output and the mask of training. The output is zero just where the mask is."""
    if not 0 <= ratio < 1:
        raise ValueError("the ratio must be from 0 to below 1")
    scaled = as_real(data) / (1 - ratio)
    # The scale may be found in the ratio's own type. Float8 is too coarse to be given a second step.
    dtype = current().arithmetic.rules_of(coarsest(node))
    error = 3 * ulp(scaled, dtype) if dtype.itemsize > 1 else ulp(scaled, dtype)
    shows = np.isfinite(scaled) & (scaled != 0)  # Whether it was dropped.

    def is_dropout(actual: Array) -> bool:
        y = as_real(actual)
        is_either = (y == 0) | (np.abs(y - scaled) <= error) | ~np.isfinite(scaled)
        return bool(is_either.all()) and _hits_are_likely(y[shows] == 0, ratio, data.dtype)

    def is_mask(actual: Array) -> bool:
        y = as_real(actual)
        return bool(np.isin(y, (0, 1)).all()) and _hits_are_likely(y == 0, ratio, data.dtype)

    mask = np.asarray(_uniforms(data.shape, seed) >= ratio)
    example = round_to(scaled * mask, data.dtype)
    output = satisfying(example, is_dropout, f"a share of {ratio:g} zeroed, the rest scaled")
    kept = satisfying(mask.astype(mask_type), is_mask, f"a mask with a share of {ratio:g} zeros")
    return replace(output, shared_zeros=shows), replace(kept, shared_zeros=shows)


@defines("Dropout", since=12)
def dropout(
    data: Tensor, ratio: Tensor | None, training_mode: Tensor | None, *, seed: int | None, node: Node
) -> tuple[Array | Bounded, ...]:
    share = 0.5 if ratio is None else as_real(ratio).item()
    if training_mode is None or not training_mode or share == 0:
        return data, np.ones(data.shape, bool)
    unspecified("whether an absent ratio is 0 or 0.5 before opset 22", ratio is None and node.version < 22)
    return _dropped(data, share, seed, np.dtype(bool), node)


@defines("Dropout", until=11)
def dropout_by_attribute(
    data: Tensor, *, is_test: int = 1, ratio: float, node: Node
) -> tuple[Array | Bounded, ...]:
    """Opsets 7 to 11 leave the mode to the backend, which is asked to infer. Only training fills the mask."""
    mask_type = np.dtype(bool) if node.version >= 10 else data.dtype
    if is_test or ratio == 0:
        return data, exact(np.ones(data.shape, mask_type)).ignoring(bool(is_test))
    return _dropped(data, ratio, None, mask_type, node)
