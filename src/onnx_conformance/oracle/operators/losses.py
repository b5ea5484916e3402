"""NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss."""

from __future__ import annotations

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, carry, rounded, summed, total, unspecified
from onnx_conformance.oracle.meanings import Real, Tensor, defines
from onnx_conformance.oracle.operators.softmax import log_softmax


@defines("NegativeLogLikelihoodLoss")
def negative_log_likelihood_loss(
    x: Real, target: Tensor, weight: Real | None, *, ignore_index: int | None, reduction: str
) -> Bounded:
    """An ignored sample has no weight, so a mean does not count it, as the function body has it."""
    counts = np.full(target.shape, True) if ignore_index is None else target.astype(np.int64) != ignore_index
    classes = np.where(counts, target, 0)
    applied = np.where(counts, 1.0 if weight is None else weight[classes], 0)
    loss = np.where(counts, -np.take_along_axis(x, classes[:, None], 1)[:, 0] * applied, 0)
    if reduction == "none":
        return rounded(loss)
    whole = summed(loss.sum(), np.abs(loss).sum(), loss.size + 1)
    if reduction == "sum":
        return whole
    unspecified("a mean in which nothing has weight", applied.sum() == 0)
    return rounded(carry(whole) / carry(total(applied)), 3)


@defines("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy_loss(
    scores: Real, labels: Tensor, weights: Real | None, *, ignore_index: int | None, reduction: str
) -> tuple[Bounded, Bounded]:
    log_prob = log_softmax(scores, 1)
    loss = negative_log_likelihood_loss(
        carry(log_prob), labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return loss, log_prob
