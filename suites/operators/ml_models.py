"""The linear models and support vector machines of ai.onnx.ml."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, grid
from onnx_conformance.spec.types import DType

from ..classifiers import TRANSFORMS, class_labels

INT64 = np.dtype(np.int64)
KERNELS = {
    "LINEAR": [0.0, 0.0, 0.0],
    "POLY": [0.25, 0.5, 3.0],
    "RBF": [0.125, 0.0, 0.0],
    "SIGMOID": [0.25, -0.5, 0.0],
}
BATCHES = {"one-row": (1, 4), "no-rows": (0, 4), "one-feature": (3, 1), "large": (70, 33)}


def weights(draw: Draw, count: int, size: float = 1) -> list[float]:
    return draw.of("float32").nonzero((count,), size / 4, size).tolist()


def linear(draw: Draw, rows: int, shape: tuple[int, int] = (6, 4), **attributes: Any) -> Call:
    """For PROBIT the scores stay between 0 and 1."""
    is_probit = attributes.get("post_transform") == "PROBIT"
    usual: dict[str, Any] = {
        "coefficients": weights(draw, rows * shape[1], 0.03 if is_probit else 1),
        "intercepts": [0.375 + 0.125 * i for i in range(rows)] if is_probit else weights(draw, rows),
    }
    return call(draw.uniform(shape, -3, 3), **usual | attributes)


regressor = Op("LinearRegressor")


@regressor.cases(grid(targets=[None, 1, 3], intercepts=[True, False]))
def regression(draw: Draw, targets: int | None, intercepts: bool) -> Call:
    """Each target has a contiguous row of coefficients, and an intercept if any are given."""
    omitted: dict[str, Any] = {} if intercepts else {"intercepts": None}
    return linear(draw, targets or 1, targets=targets, **omitted)


@regressor.cases(grid(post_transform=TRANSFORMS, targets=[3, 1]), types=LEAD)
def transforms(draw: Draw, post_transform: str, targets: int) -> Call:
    """The transform is applied to each row of results, however short."""
    return linear(draw, targets, targets=targets, post_transform=post_transform)


@regressor.cases(grid(shape=BATCHES), types=LEAD)
def batches(draw: Draw, shape: tuple[int, int]) -> Call:
    """There may be any number of examples and features."""
    return linear(draw, 2, shape, targets=2)


@regressor.cases(types=LEAD)
def zero_score(draw: Draw) -> Call:
    """SOFTMAX_ZERO is named and not defined."""
    return linear(
        draw,
        3,
        (2, 1),
        targets=3,
        coefficients=[1.0, 0.0, 2.0],
        intercepts=None,
        post_transform="SOFTMAX_ZERO",
    )


classifier = Op("LinearClassifier")


def classifying(draw: Draw, classes: int = 3, labels: DType = INT64, **attributes: Any) -> Call:
    return linear(draw, classes, outputs=2, **class_labels(classes, labels, "ints"), **attributes)


@classifier.cases(grid(labels=Types("T2"), classes=[3, 2]))
def classification(draw: Draw, labels: DType, classes: int) -> Call:
    """Each class has a row of coefficients and an intercept, and the label is that of the highest score."""
    return classifying(draw, classes, labels)


@classifier.cases(grid(post_transform=TRANSFORMS, multi_class=[None, 1]), types=LEAD, name="transforms")
def classifier_transforms(draw: Draw, post_transform: str, multi_class: int | None) -> Call:
    """The transform is applied to each row of scores."""
    return classifying(draw, post_transform=post_transform, multi_class=multi_class)


@classifier.cases(grid(shape=BATCHES), types=LEAD, name="batches")
def classifier_batches(draw: Draw, shape: tuple[int, int]) -> Call:
    """There may be any number of examples and features."""
    return classifying(draw, shape=shape)


@classifier.cases(types=LEAD)
def no_intercepts(draw: Draw) -> Call:
    """The intercepts are optional."""
    return classifying(draw, intercepts=None, open_shapes=True)  # Inference counts the classes by them.


@classifier.cases(types=LEAD)
def one_score(draw: Draw) -> Call:
    """Two classes may share one row of coefficients."""
    return linear(draw, 1, outputs=2, classlabels_ints=[0, 1])


def machine(
    draw: Draw, vectors: int, kernel_type: str | None, shape: tuple[int, int], **attributes: Any
) -> Call:
    kernel: dict[str, Any] = {
        "kernel_type": kernel_type,
        "kernel_params": KERNELS[kernel_type or "LINEAR"],
        "support_vectors": weights(draw, vectors * shape[1], 2) or None,
    }
    return call(draw.uniform(shape, -2, 2), **kernel | attributes)


svr = Op("SVMRegressor")


def regressing(
    draw: Draw, kernel_type: str | None = "RBF", shape: tuple[int, int] = (6, 4), **attributes: Any
) -> Call:
    usual = {"n_supports": 3, "coefficients": weights(draw, 3, 0.125), "rho": [0.5]}
    return machine(draw, 3, kernel_type, shape, **usual | attributes)


@svr.cases(grid(kernel_type=[None, *KERNELS]))
def kernels(draw: Draw, kernel_type: str | None) -> Call:
    """The result is rho plus the weighted kernels of the input with the support vectors."""
    return regressing(draw, kernel_type)


@svr.cases(grid(post_transform=["NONE", "LOGISTIC", "PROBIT", "SOFTMAX"]), types=LEAD, name="transforms")
def svr_transforms(draw: Draw, post_transform: str) -> Call:
    """The transform is applied to the score."""
    return regressing(draw, post_transform=post_transform)


@svr.cases(grid(shape=BATCHES), types=LEAD, name="batches")
def svr_batches(draw: Draw, shape: tuple[int, int]) -> Call:
    """There may be any number of examples and features."""
    return regressing(draw, "POLY", shape)


@svr.cases(types=LEAD)
def no_support_vectors(draw: Draw) -> Call:
    """A linear machine may be given by the weights of its features."""
    return machine(draw, 0, "LINEAR", (5, 4), coefficients=weights(draw, 4), rho=[0.5])


@svr.cases(grid(one_class=[0, 1]), types=LEAD)
def anomalies(draw: Draw, one_class: int) -> Call:
    """Unless it is a one-class machine, the result is the score."""
    return regressing(draw, one_class=one_class)


svc = Op("SVMClassifier")


def voting(
    draw: Draw,
    kernel_type: str | None,
    classes: int = 3,
    labels: DType = INT64,
    *,
    calibrated: bool,
    **more: Any,
) -> Call:
    counts, pairs = [2, 1, 3, 2][:classes], classes * (classes - 1) // 2
    attributes = class_labels(classes, labels, "ints") | more
    attributes |= {"vectors_per_class": counts, "coefficients": weights(draw, (classes - 1) * sum(counts))}
    if calibrated:
        attributes |= {"prob_a": [-1 - 0.25 * i for i in range(pairs)], "prob_b": weights(draw, pairs, 0.5)}
    return machine(
        draw, sum(counts), kernel_type, (12, 3), rho=weights(draw, pairs, 0.25), outputs=2, **attributes
    )


@svc.cases(grid(labels=Types("T2"), kernel_type=["RBF", None, "LINEAR", "POLY", "SIGMOID"]))
def probabilities(draw: Draw, labels: DType, kernel_type: str | None) -> Call:
    """The sign of the decision gives the label, and its sigmoid by `prob_a` and `prob_b` the probabilities."""
    return voting(draw, kernel_type, 2, labels, calibrated=True)


@svc.cases(grid(classes=[3, 2, 4], calibrated=[False, True]), types=LEAD)
def class_counts(draw: Draw, classes: int, calibrated: bool) -> Call:
    """The label is the class that wins the most pairs."""
    return voting(draw, "LINEAR", classes, calibrated=calibrated)


@svc.cases(grid(post_transform=TRANSFORMS), types=LEAD)
def one_row_for_each_class(draw: Draw, post_transform: str) -> Call:
    """Without support vectors, each class's score is rho plus its weighted features, then transformed."""
    coefficients = weights(draw, 12, 0.05 if post_transform == "PROBIT" else 1)
    attributes = class_labels(3, INT64, "ints") | {"coefficients": coefficients, "rho": [0.5] * 3}
    return machine(draw, 0, "LINEAR", (6, 4), post_transform=post_transform, outputs=2, **attributes)
