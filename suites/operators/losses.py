"""NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss."""

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

Shape = tuple[int, ...]
REDUCTIONS = ["mean", "sum", "none"]


def samples(draw: Draw, shape: Shape, weighted: bool = False) -> tuple[Array, Array, Array | None]:
    """Negative scores, so that the losses do not cancel, with their classes and weights."""
    labels = draw.of("int64").integers((shape[0], *shape[2:]), 0, shape[1] - 1)
    return draw.uniform(shape, -4, -0.25), labels, draw.uniform(shape[1:2], 0.25, 3) if weighted else None


def loss(name: str) -> Op:
    op = Op(name)

    @op.cases(grid(reduction=[None, *REDUCTIONS], weighted=[False, True]))
    def reductions(draw: Draw, reduction: str | None, weighted: bool) -> Call:
        """Each sample's loss is weighted by its class, and a mean divides by the weights applied."""
        return call(*samples(draw, (3, 4, 2), weighted), reduction=reduction)

    @op.cases(grid(index=Types("Tind"), ignore_index=[None, -1]))
    def label_type(draw: Draw, index: DType, ignore_index: int | None) -> Call:
        """The labels may have either integer type."""
        x, labels, _ = samples(draw, (5, 3))
        labels[1] = ignore_index or 0
        return call(x, labels.astype(index), ignore_index=ignore_index)

    @op.cases(grid(ignore_index=[1, 0, -100, 255], reduction=REDUCTIONS, weighted=[False, True]), types=LEAD)
    def ignored(draw: Draw, ignore_index: int, reduction: str, weighted: bool) -> Call:
        """A sample labelled `ignore_index`, be that a class or not, has no loss and no weight in a mean."""
        x, labels, weights = samples(draw, (3, 4, 3), weighted)
        labels[:, 0], labels[:, 1] = ignore_index, 2
        return call(x, labels, weights, ignore_index=ignore_index, reduction=reduction)

    @op.cases(grid(reduction=REDUCTIONS), types=LEAD)
    def all_ignored(draw: Draw, reduction: str) -> Call:
        """Where every sample is ignored, the loss is zero."""
        return call(draw.tensor((3, 4)), np.full(3, 2, np.int64), ignore_index=2, reduction=reduction)

    @op.cases(
        grid(
            shape={
                "matrix": (5, 3),
                "image": (2, 3, 2, 4),
                "rank6": (2, 3, 1, 2, 1, 2),
                "one-sample": (1, 4),
                "one-class": (3, 1),
                "many-classes": (2, 1031),
                "empty": (0, 3),
            },
            reduction=["none", "sum"],
        ),
        types=LEAD,
    )
    def shapes(draw: Draw, shape: Shape, reduction: str) -> Call:
        """Axis 1 holds the classes at any rank."""
        return call(*samples(draw, shape, True), reduction=reduction)

    @op.cases(types=LEAD)
    def constant_weights(draw: Draw) -> Call:
        """Labels and weights that are initializers mean what fed ones do."""
        x, labels, weights = samples(draw, (5, 3), True)
        return call(x, constant(labels), constant(weights))

    @op.cases(grid(ignore_index=[None, 0]), types=LEAD)
    def impossible_class(draw: Draw, ignore_index: int | None) -> Call:
        """A score of -inf matters only to a sample that has that class and is not ignored."""
        x = draw.tensor((3, 3))
        x[:, 0] = -np.inf
        return call(x, np.array([1, 0, 2], np.int64), ignore_index=ignore_index, reduction="none")

    return op


loss("NegativeLogLikelihoodLoss")
cross_entropy = loss("SoftmaxCrossEntropyLoss")


@cross_entropy.cases(grid(shape={"matrix": (3, 4), "image": (2, 3, 2, 2)}, ignore_index=[None, 1]))
def log_prob(draw: Draw, shape: Shape, ignore_index: int | None) -> Call:
    """The second output is the log-softmax along axis 1, unweighted, of ignored samples too."""
    x, labels, weights = samples(draw, shape, True)
    labels[0], labels[1] = 1, 0
    return call(x, labels, weights, ignore_index=ignore_index, outputs=2)


@cross_entropy.cases(grid(mean=[1000, -1000]))
def offset(draw: Draw, mean: int) -> Call:
    """Adding a constant to the scores changes nothing, even where their exponentials would overflow."""
    scores = draw.array(mean + np.array([[0, 4, -4], [4, 0, 0]]))
    return call(scores, np.array([0, 2], np.int64), reduction="none")
