"""The linear models and support vector machines of ai.onnx.ml, and what all its models do with scores.

The text names the machines and gives no formulas. These are LIBSVM's, whose layout the attributes have, but
for one convention that every exported model relies on: `rho` is added, as an intercept.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, carry, exact, function, summed, unspecified, within
from onnx_conformance.oracle.meanings import Real, defines
from onnx_conformance.oracle.operators.activations import logistic, sigmoid
from onnx_conformance.oracle.operators.softmax import softmax
from onnx_conformance.oracle.special_functions import normal_quantile
from onnx_conformance.spec.schemas import ML
from onnx_conformance.spec.types import Array

ONE_SCORE = "how one score stands for two classes"


def transformed(scores: Bounded, post_transform: str) -> Bounded:
    if post_transform == "NONE":
        return scores
    z = carry(scores)
    if post_transform == "LOGISTIC":
        return sigmoid(z)
    if post_transform == "PROBIT":
        deviations = normal_quantile(z)
        # The usual form is sqrt(2) * erfinv(2z - 1), whose argument cancels.
        quantile = function(deviations, cancels=np.exp(deviations**2 / 2))
        return quantile.unless((z <= 0) | (z >= 1), "PROBIT of a score that is no probability")
    if z.shape[-1] == 1:
        unspecified("whether a softmax makes a lone score 1 or leaves it")
        return scores
    if post_transform == "SOFTMAX_ZERO":
        is_zero = scores.truth == 0
        unspecified("what SOFTMAX_ZERO does with a score of zero", is_zero)
        y = softmax(np.where(is_zero, -np.inf, z), -1)
        return replace(y, truth=np.where(is_zero, 0, y.truth))
    return softmax(z, -1)


def labels_of(attributes: dict[str, Any]) -> Array:
    if attributes.get("classlabels_strings"):
        return np.array(attributes["classlabels_strings"], object)
    return np.array(attributes.get("classlabels_ints") or attributes["classlabels_int64s"], np.int64)


def top_class(labels: Array, scores: Array) -> Bounded:
    """The text does not say which of two equal classes wins."""
    is_tie = (scores == scores.max(1, keepdims=True)).sum(1) != 1
    return exact(labels[scores.argmax(1)]).typed(labels.dtype).ignoring(is_tie)


def both_classes(score: Bounded, total: float = 0) -> Bounded:
    """By custom a lone score is the second class's, and the first has what is left of `total`."""
    unspecified(ONE_SCORE)
    return replace(score, truth=np.hstack([total - score.truth, score.truth]))


def _linear(x: Array, coefficients: Any, intercepts: Any) -> Bounded:
    """The input may be converted to float32 first, which counts as one more term."""
    x = np.atleast_2d(x)
    weights, bias = np.reshape(coefficients, (-1, x.shape[1])), np.asarray(intercepts or 0.0)
    return summed(x @ weights.T + bias, np.abs(x) @ np.abs(weights).T + np.abs(bias), x.shape[1] + 2)


@defines("LinearRegressor", domain=ML)
def linear_regressor(
    x: Real, *, coefficients: list[float], intercepts: list[float] | None, post_transform: str, targets: int
) -> Bounded:
    scores = _linear(x, coefficients, intercepts)
    return transformed(scores.reshape((len(scores.truth), targets)), post_transform)


@defines("LinearClassifier", domain=ML)
def linear_classifier(
    x: Real, *, coefficients: list[float], intercepts: list[float] | None, post_transform: str, **labels: Any
) -> tuple[Bounded, Bounded]:
    """`multi_class` tells how the model was trained. The scores follow from `post_transform` alone."""
    classes, scores = labels_of(labels), _linear(x, coefficients, intercepts)
    if scores.truth.shape[1] == 1 and len(classes) == 2:
        scores = both_classes(scores)
    return top_class(classes, carry(scores)), transformed(scores, post_transform)


def _kernels(x: Array, attributes: dict[str, Any]) -> Array:
    """The kernel of each row of the input with each support vector."""
    x = np.atleast_2d(x)
    vectors = np.reshape(attributes["support_vectors"], (-1, x.shape[1]))
    gamma, coef0, degree = attributes.get("kernel_params") or (0.0, 0.0, 0.0)
    kind = attributes["kernel_type"]
    if kind == "LINEAR":
        return carry(_linear(x, vectors, None))
    if kind == "RBF":
        # The distance may be expanded into two norms and a product.
        distance, size = (((a[:, None] + b) ** 2).sum(2) for a, b in ((x, -vectors), (abs(x), abs(vectors))))
        return carry(function(np.exp(-gamma * carry(summed(distance, size, x.shape[1] + 2)))))
    inner = carry(_linear(x, gamma * vectors, coef0))
    return carry(function(inner**degree) if kind == "POLY" else function(np.tanh(inner), cancels=1))


@defines("SVMRegressor", domain=ML)
def svm_regressor(
    x: Real,
    *,
    coefficients: list[float],
    n_supports: int,
    one_class: int,
    post_transform: str,
    rho: list[float] | None,
    **kernel: Any,
) -> Bounded:
    """Without support vectors, the coefficients weigh the features."""
    unspecified(
        "support vectors that `n_supports` does not count", not n_supports and "support_vectors" in kernel
    )
    score = _linear(_kernels(x, kernel) if n_supports else x, coefficients, rho and rho[:1])
    if one_class:
        unspecified("whether a one-class machine returns its score or the sign of it")
        return exact(np.where(score.truth > 0, 1.0, -1.0))
    return transformed(score, post_transform)


@defines("SVMClassifier", domain=ML)
def svm_classifier(
    x: Real,
    *,
    coefficients: list[float],
    post_transform: str,
    prob_a: list[float] | None,
    prob_b: list[float] | None,
    rho: list[float] | None,
    vectors_per_class: list[int] | None,
    **attributes: Any,
) -> tuple[Bounded, Bounded]:
    """Without support vectors each class has a row of coefficients. With them, each pair of classes votes."""
    labels = labels_of(attributes)
    if not sum(vectors_per_class or []):
        unspecified("several values of `rho` without support vectors", len(set(rho or [])) > 1)
        scores = _linear(x, coefficients, rho and rho[:1])
        return top_class(labels, carry(scores)), transformed(scores, post_transform)

    # Row j - 1 weighs the vectors of class i against class j, and row i those of class j against class i.
    pairs = list(combinations(range(len(labels)), 2))
    owner = np.repeat(np.arange(len(labels)), vectors_per_class or [])
    rows = np.reshape(coefficients, (-1, len(owner)))
    weights = [rows[j - 1] * (owner == i) + rows[i] * (owner == j) for i, j in pairs]
    decisions = _linear(_kernels(x, attributes), weights, rho)
    winners = np.where(carry(decisions) > 0, *np.transpose(pairs))
    label = top_class(labels, (winners[..., None] == np.arange(len(labels))).sum(1))

    if prob_a and prob_b:
        pairwise = np.clip(logistic(-(decisions.truth * prob_a + prob_b)), 1e-7, 1 - 1e-7)
        p = np.reshape([_coupled(row, len(labels)) for row in pairwise], (-1, len(labels)))
        label = label.ignoring(labels[p.argmax(1)] != label.truth)  # Either could be called the top class.
        probabilities = transformed(within(p, 0.01, "the stopping rule of pairwise coupling"), post_transform)
        # The text does not choose among the ways to couple the probabilities of several pairs.
        return label, probabilities.ignoring(len(pairs) > 1)
    if len(labels) == 2:
        return label, transformed(both_classes(decisions), post_transform)
    # The text has a score for each class, and the machine one for each pair. For three the shapes agree.
    unspecified("whether raw scores are for classes or for pairs of them", len(labels) > 3)
    return label, transformed(decisions, post_transform).ignoring(True)


def _coupled(pairwise: Array, count: int) -> Array:
    """Class probabilities from those of each pair, by the second method of Wu, Lin and Weng (2004)."""
    r = np.zeros((count, count))
    first, second = np.triu_indices(count, 1)
    r[first, second], r[second, first] = pairwise, 1 - pairwise
    q = np.diag((r**2).sum(0)) - r * r.T
    p = np.full(count, 1 / count)
    for _ in range(100):
        if np.abs(q @ p - p @ q @ p).max() < 0.005 / count:
            break
        for t in range(count):
            p[t] += (p @ q @ p - q[t] @ p) / q[t, t]
            p /= p.sum()
    return p
