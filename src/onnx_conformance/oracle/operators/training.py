"""The optimizers and Gradient, of ai.onnx.preview.training."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, carry, eps, function, function_ulps, rounded, within
from onnx_conformance.oracle.gradients import differentiate
from onnx_conformance.oracle.graphs import Scope
from onnx_conformance.oracle.meanings import Int, Node, Real, Tensor, defines
from onnx_conformance.oracle.operators.normalization import coarsest
from onnx_conformance.oracle.trial import precision
from onnx_conformance.spec.schemas import TRAINING
from onnx_conformance.spec.types import Array, epsilon


def _add(a: Array, b: Array) -> Bounded:
    """The sum of two terms that are each a few rounded products."""
    return rounded(a + b, cancels=2 * (np.abs(a) + np.abs(b)))


def _each_tensor(
    update: Callable[..., Sequence[Bounded]], inputs: Sequence[Array], kinds: int, node: Node
) -> tuple[Bounded, ...]:
    """Inputs and outputs are listed by kind: every X, then every gradient, and so on."""
    count = len(inputs) // kinds
    results = []
    for index in range(count):
        dtype = node.dtype(2 + index)
        with precision(dtype):
            results.append([result.typed(dtype) for result in update(*inputs[index::count])])
    return tuple(result for kind in zip(*results, strict=True) for result in kind)


@defines("Adagrad", domain=TRAINING)
def adagrad(
    rate: Real,
    t: Int,
    *inputs: Real,
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
    node: Node,
) -> tuple[Bounded, ...]:
    with precision(coarsest(node)):
        r = carry(rounded(rate / (1 + t * decay_factor), 4 * bool(t * decay_factor)))

    def update(x: Array, g: Array, h: Array) -> tuple[Bounded, ...]:
        regularized = carry(_add(norm_coefficient * x, g))
        h_new = _add(h, regularized**2)
        step = carry(function(r * regularized / (np.sqrt(carry(h_new)) + epsilon)))
        return rounded(x - step), h_new

    return _each_tensor(update, inputs, 3, node)


@defines("Adam", domain=TRAINING, magnifies_defaults=True)
def adam(
    rate: Real,
    t: Int,
    *inputs: Real,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
    node: Node,
) -> tuple[Bounded, ...]:
    if t > 0:
        with precision(coarsest(node)):
            alpha_t, beta_t = (carry(function(np.float64(base) ** t)) for base in (alpha, beta))
            rate = carry(function(rate * np.sqrt(1 - beta_t) / (1 - alpha_t)))

    def update(x: Array, g: Array, v: Array, h: Array) -> tuple[Bounded, ...]:
        regularized = carry(_add(norm_coefficient * x, g))
        v_new = _add(alpha * v, (1 - alpha) * regularized)
        h_new = _add(beta * h, (1 - beta) * regularized**2)
        step = carry(function(rate * carry(v_new) / (np.sqrt(carry(h_new)) + epsilon)))
        return rounded((1 - norm_coefficient_post) * (x - step), 3), v_new, h_new

    return _each_tensor(update, inputs, 4, node)


@defines("Momentum", domain=TRAINING)
def momentum(
    rate: Real,
    t: Int,
    *inputs: Real,
    alpha: float,
    beta: float,
    mode: str,
    norm_coefficient: float,
    node: Node,
) -> tuple[Bounded, ...]:
    def update(x: Array, g: Array, v: Array) -> tuple[Bounded, ...]:
        regularized = carry(_add(norm_coefficient * x, g))
        v_new = _add(alpha * v, (beta if t > 0 else 1) * regularized)
        direction = _add(regularized, alpha * carry(v_new)) if mode == "nesterov" else v_new
        return _add(x, -rate * carry(direction)), v_new

    return _each_tensor(update, inputs, 3, node)


@defines("Gradient", domain=TRAINING)
def gradient(
    *inputs: Tensor, xs: list[str], y: str, zs: list[str] | None, node: Node, scope: Scope
) -> tuple[Bounded | None, ...]:
    """A backward pass has steps that we do not see, so its bound grows with the largest derivative too."""
    point = dict(zip([*xs, *(zs or [])], inputs, strict=True))

    def partial(name: str) -> Bounded:
        slope, size, doubt, _, step_types = differentiate(scope, y, point, name)
        with precision(max([coarsest(node), *step_types], key=epsilon)):
            error = doubt + function_ulps() * eps() * (3 * size + size.max(initial=0))
        return within(slope, error, "the rounding of a backward pass").typed(point[name].dtype)

    return tuple(
        partial(name) if is_wanted else None for name, is_wanted in zip(xs, node.outputs, strict=False)
    )
