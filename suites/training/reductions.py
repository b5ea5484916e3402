"""The gradients of reductions, normalizations and losses, whose Jacobians are far from diagonal."""

from typing import Any

import numpy as np

from onnx_conformance.cases import Call, Draw, call, constant, grid

from .backward import apart, differentiable, stored_and_fed
from .movement import parameters

AXES = grid(axes=[[1]], keepdims=[None]) + grid(axes=[[-1, 0], None], keepdims=[0])


@differentiable(
    "ReduceSum ReduceMean ReduceSumSquare ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMin", AXES
)
def reduced(draw: Draw, **named: Any) -> Call:
    """Each result's cotangent is spread over the elements that it was reduced from."""
    return call(draw.distinct((2, 3, 2)) + draw.array(0.125), **parameters(draw, **named))


@differentiable("ReduceLogSum ReduceProd", AXES)
def reduced_positives(draw: Draw, **named: Any) -> Call:
    """Each element's gradient depends on the others that it is reduced with."""
    return call(draw.uniform((2, 3, 2), 0.5, 1.5), **parameters(draw, **named))


@differentiable("ReduceProd CumProd", grid(factor=["zero"]))
def product_with_zero(draw: Draw, factor: str) -> Call:
    """A product is smooth at a factor of zero, whose gradient comes from the other factors."""
    x = draw.nonzero((2, 3), 0.5, 2)
    x[0, 1] = 0
    return call(x, **parameters(draw, **{"axis": 1} if draw.schema.name == "CumProd" else {"axes": [1]}))


@differentiable("CumSum CumProd", grid(axis=[1, 0], exclusive=[None, 1], reverse=[None, 1]))
@differentiable("LogCumSumExp", grid(axis=[1, 0]))
def running(draw: Draw, **named: Any) -> Call:
    """An element's gradient gathers the cotangents of every running result that includes it."""
    return call(draw.nonzero((3, 3), 0.5, 2), **parameters(draw, **named))


@differentiable("Softmax LogSoftmax", grid(axis=[None, 1, 0]))
def normalized_exponentials(draw: Draw, axis: int | None) -> Call:
    """Each output depends on its whole row, so the gradient has terms from off the Jacobian's diagonal."""
    return call(draw.tensor((2, 3, 2)), axis=axis)


@differentiable("Hardmax")
def flat(draw: Draw) -> Call:
    """Away from ties the output does not move, and the gradient is zero."""
    return call(draw.distinct((2, 3)))


@differentiable("LpNormalization", grid(p=[None, 1], axis=[None, 0]))
def unit_norm(draw: Draw, **attributes: Any) -> Call:
    """The gradient passes through the norm as well as the element."""
    return call(draw.nonzero((3, 3), 0.5, 2), **attributes)


@differentiable("MeanVarianceNormalization", grid(axes=[[0, 2, 3], [1, 3]]))
def standardized(draw: Draw, axes: list[int]) -> Call:
    """The gradient passes through the mean and the variance."""
    return call(draw.distinct((2, 2, 1, 3)), axes=axes)


@differentiable(
    "LRN",
    grid(size=[3], alpha=[2.0], beta=[None], bias=[None])
    + grid(size=[2], alpha=[2.0], beta=[0.5], bias=[2.0]),
)
def neighbouring_channels(draw: Draw, **attributes: Any) -> Call:
    """An element's gradient has a term from each channel whose window holds it."""
    return call(draw.tensor((1, 5, 1, 2)), **attributes)


def weights(draw: Draw, size: int, count: int, stored: bool) -> list[Any]:
    return [constant(draw.nonzero((size,), 0.5, 2), stored) for _ in range(count)]


NORMS = stored_and_fed(epsilon=[None, 0.25])


@differentiable("InstanceNormalization", NORMS)
def by_instance(draw: Draw, stored: bool, **attributes: Any) -> Call:
    """The gradient passes through each channel's mean and variance, and reaches the scale and the bias."""
    return call(draw.distinct((2, 2, 1, 4)), *weights(draw, 2, 2, stored), **attributes)


@differentiable("GroupNormalization", NORMS)
def by_group(draw: Draw, stored: bool, **attributes: Any) -> Call:
    """The gradient passes through each group's mean and variance, and reaches the scale and the bias."""
    return call(draw.distinct((1, 4, 3)), *weights(draw, 4, 2, stored), num_groups=2, **attributes)


@differentiable("LayerNormalization RMSNormalization", stored_and_fed(axis=[None, 1], epsilon=[None, 0.25]))
def by_layer(draw: Draw, stored: bool, **attributes: Any) -> Call:
    """The gradient passes through the statistics of the normalized axes, and reaches the weights."""
    x = draw.distinct((2, 2, 4))
    shape, count = x.shape[attributes["axis"] or -1 :], 2 if draw.schema.name == "LayerNormalization" else 1
    return call(x, *(constant(draw.nonzero(shape, 0.5, 2), stored) for _ in range(count)), **attributes)


def batch_normalization(draw: Draw, stored: bool, **named: Any) -> Call:
    variance = constant(draw.uniform((2,), 0.5, 2), stored)
    return call(draw.distinct((3, 2, 1, 2)), *weights(draw, 2, 3, stored), variance, **named)


@differentiable(
    "BatchNormalization",
    grid(stored=[True], epsilon=[None, 0.25]),
    fixed=["mean", "var", "input_mean", "input_var"],
)
def frozen_statistics(draw: Draw, stored: bool, epsilon: float | None) -> Call:
    """In inference the stored statistics are constants, and the gradient reaches the data, scale and bias."""
    return batch_normalization(draw, stored, epsilon=epsilon)


@differentiable("BatchNormalization", grid(stored=[False]))
def fed_statistics(draw: Draw, stored: bool) -> Call:
    """In inference the given mean and variance have gradients too."""
    return batch_normalization(draw, stored)


@differentiable(
    "BatchNormalization",
    grid(training_mode=[1], const=[True, False]),
    fixed=["input_mean", "input_var"],
    since=14,
)
def batch_statistics(draw: Draw, const: bool, training_mode: int) -> Call:
    """In training the gradient passes through the batch's own mean and variance."""
    return batch_normalization(draw, const, training_mode=training_mode, outputs=3)


LOSSES = grid(reduction=[None, "sum", "none"], weighted=[False, True], ignore_index=[None, 1])


@differentiable("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", LOSSES)
def loss(draw: Draw, weighted: bool, **attributes: Any) -> Call:
    """A sample's gradient is scaled by its class's weight, and is zero if its label is ignored."""
    weight = constant(draw.uniform((3,), 0.5, 2)) if weighted else None
    return call(apart(draw, (4, 3), -3, 0), np.array([2, 1, 0, 2]), weight, **attributes)


@differentiable("SoftmaxCrossEntropyLoss", grid(outputs=[2]))
def loss_and_log_probabilities(draw: Draw, outputs: int) -> Call:
    """The cotangents of the loss and of the log probabilities add up."""
    return call(draw.tensor((2, 3, 2)), np.array([[2, 1], [0, 2]]), outputs=outputs)
