"""Backends that only round differently must pass every case. These work in the case's own type throughout."""

from functools import reduce

import numpy as np
import onnx
import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.judging.models import judge
from onnx_conformance.workers.worker import Reply


def forwards(terms):
    return reduce(np.add, terms)


def backwards(terms):
    return forwards(terms[::-1])


def pairwise(terms):
    half = len(terms) // 2
    return pairwise(terms[:half]) + pairwise(terms[half:]) if half else terms[0]


def in_lanes(terms):
    return forwards([forwards(terms[lane::8]) for lane in range(min(8, len(terms)))])


def reduce_sum(add, x, axes=None, *, keepdims=1, noop_with_empty_axes=0):
    axes = [] if axes is None else [int(axis) % x.ndim for axis in axes]
    axes = axes or ([] if noop_with_empty_axes else list(range(x.ndim)))
    moved = np.moveaxis(x, axes, range(len(axes)))
    y = np.asarray(add(moved.reshape(-1, *moved.shape[len(axes) :])))
    return np.expand_dims(y, sorted(axes)) if keepdims else y


def matmul(add, a, b):
    left, right = np.atleast_2d(a), b if b.ndim > 1 else b[:, None]
    y = add([left[..., k, None] * right[..., None, k, :] for k in range(left.shape[-1])])
    return y.reshape((np.zeros(a.shape) @ np.zeros(b.shape)).shape)


def softmax(add, x, *, axis=-1):
    e = np.exp((x - x.max(axis, keepdims=True)).astype(np.float64)).astype(x.dtype)
    return e * (x.dtype.type(1) / reduce_sum(add, e, [axis]))


def variadic_sum(add, *operands):
    return add(np.broadcast_arrays(*operands))


def variadic_mean(add, *operands):
    return variadic_sum(add, *(x / x.dtype.type(len(operands)) for x in operands))


BACKENDS = {
    "ReduceSum": reduce_sum,
    "MatMul": matmul,
    "Softmax": softmax,
    "Sum": variadic_sum,
    "Mean": variadic_mean,
}


@pytest.mark.parametrize("add", [forwards, backwards, pairwise, in_lanes])
@pytest.mark.parametrize("operator", BACKENDS)
def test_summing_in_any_order_passes(operator, add):
    judged = []
    for ref in Selection.of([f"operators/{operator}/v13/*float*"], "full").refs():
        case = ref.build()
        [node] = case.model.graph.node
        values = case.feeds[0] | {t.name: onnx.numpy_helper.to_array(t) for t in case.model.graph.initializer}
        if (
            values[node.input[0]].size
            and not case.unspecified
            and all(values[n].size for n in node.input[:2] if operator != "ReduceSum")
        ):
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            with np.errstate(all="ignore"):
                y = BACKENDS[operator](add, *(values[name] for name in node.input), **attributes)
            judged.append(judge(case, Reply("outputs", outputs=[[np.asarray(y)]])))
    assert len(judged) > 20
    assert not [(row.case, row.message) for row in judged if row.status != "pass"]
