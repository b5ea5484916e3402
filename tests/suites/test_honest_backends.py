"""Backends that only round differently must pass every case.

The kernels here round every step to the type that they work in, which is the worst that an honest backend does. Each
takes `add`, which sums a list of terms in some order. `torch_kernels` has PyTorch's, and tests/oracle runs ONNX's
function bodies.
"""

from contextlib import suppress
from functools import cache, reduce
from inspect import signature
from math import prod
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.queries import QuerySet
from onnx_conformance.judging.comparison import compare
from onnx_conformance.oracle.operators.windows import Window
from onnx_conformance.oracle.trial import Trial, running
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.types import is_float
from onnx_conformance.workers.environments import environment_of, prepare
from onnx_conformance.workers.runners import resolve


def forwards(terms):
    return reduce(np.add, terms)


def backwards(terms):
    return forwards(terms[::-1])


def pairwise(terms):
    half = len(terms) // 2
    return pairwise(terms[:half]) + pairwise(terms[half:]) if half else terms[0]


def in_lanes(terms):
    return forwards([forwards(terms[lane::8]) for lane in range(min(8, len(terms)))])


class UnwrittenError(Exception):
    """The kernel does not have this form of its operator."""


def needs(condition):
    if not condition:
        raise UnwrittenError


def like(x, number):
    return np.asarray(number).astype(x.dtype)


def total(add, x, axes):
    axes = sorted({int(axis) % x.ndim for axis in axes})
    moved = np.moveaxis(x, axes, range(len(axes)))
    return np.expand_dims(add(moved.reshape(-1, *moved.shape[len(axes) :])), axes)


def average(add, x, axes):
    return total(add, x, axes) * like(x, 1 / prod(x.shape[axis] for axis in axes))


def reduction(formula):
    def kernel(add, x, axes=None, *, keepdims=1, noop_with_empty_axes=0):
        needs(x.ndim and not noop_with_empty_axes)
        axes = range(x.ndim) if axes is None or not len(axes) else list(axes)
        y = formula(add, x, axes)
        return y if keepdims else y.squeeze(tuple(axes))

    return kernel


def mean_of_quotients(add, x, axes):
    return total(add, x / like(x, prod(x.shape[axis] for axis in axes)), axes)


def log_sum_exp(add, x, axes):
    needs(np.isfinite(x).all())
    greatest = x.max(tuple(axes), keepdims=True)
    return np.log(total(add, np.exp(x - greatest), axes)) + greatest


def cum_sum(add, x, axis, *, exclusive=0, reverse=0):
    needs(not exclusive and not reverse and x.size < 500)
    rows = np.moveaxis(x, axis.item(), 0)
    return np.moveaxis(np.array([add(rows[: i + 1]) for i in range(len(rows))]), 0, axis.item())


def matmul(add, a, b):
    left, right = np.atleast_2d(a), b if b.ndim > 1 else b[:, None]
    y = add([left[..., k, None] * right[..., None, k, :] for k in range(left.shape[-1])])
    return y.reshape((np.zeros(a.shape) @ np.zeros(b.shape)).shape)


def gemm(add, a, b, c=None, *, alpha=1.0, beta=1.0, **transposed):
    needs(a.ndim == 2)
    a, b = a.T if transposed.get("transA") else a, b.T if transposed.get("transB") else b
    y = like(a, alpha) * matmul(add, a, b)
    return y if c is None or not beta else y + like(a, beta) * c


def windows(x, kernel, attributes):
    with running(Trial()):
        return Window.over(x.shape[2:], kernel, attributes).gather(x)


def conv(add, x, w, b=None, *, group=1, **attributes):
    maps, depth, *kernel = w.shape
    first_channel = np.arange(maps) // (maps // group) * depth
    weights = w.reshape(maps, depth, -1, *[1] * len(kernel))
    met = windows(x, kernel, attributes)
    terms = [met[k][:, first_channel + c] * weights[:, c, k] for c in range(depth) for k in range(len(met))]
    return add(terms if b is None else [b.reshape(weights[:, 0, 0].shape), *terms])


def average_pool(add, x, *, kernel_shape, count_include_pad=0, **attributes):
    needs(not attributes.get("ceil_mode"))
    counts = (
        prod(kernel_shape) if count_include_pad else sum(windows(np.ones(x.shape), kernel_shape, attributes))
    )
    return add(windows(x, kernel_shape, attributes)) * like(x, 1 / counts)


def lp_pool(add, x, *, kernel_shape, p=2, **attributes):
    needs(not attributes.get("ceil_mode"))
    return add(windows(np.abs(x) ** like(x, p), kernel_shape, attributes)) ** like(x, 1 / p)


def global_lp_pool(add, x, *, p=2):
    return total(add, np.abs(x) ** like(x, p), range(2, x.ndim)) ** like(x, 1 / p)


def softmax(add, x, *, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e * (like(x, 1) / total(add, e, [axis]))


def log_softmax(add, x, *, axis=-1):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(total(add, np.exp(shifted), [axis]))


def cross_entropy(add, scores, labels, weights=None, *, reduction="mean", ignore_index=None):
    needs(ignore_index is None)
    applied = np.ones(labels.shape, scores.dtype) if weights is None else weights[labels]
    log_prob = log_softmax(add, scores, axis=1)
    losses = -np.take_along_axis(log_prob, labels[:, None], 1)[:, 0] * applied
    if reduction == "none":
        return losses, log_prob
    return add(losses.ravel()) / (add(applied.ravel()) if reduction == "mean" else like(scores, 1)), log_prob


def standardized(add, x, axes, epsilon):
    deviation = x - average(add, x, axes)
    return deviation / np.sqrt(average(add, deviation * deviation, axes) + like(x, epsilon))


def by_channel(x, parameter):
    return parameter.reshape(-1, *[1] * (x.ndim - 2))


EPSILON = float(np.float32(1e-5))


def instance_norm(add, x, scale, b, *, epsilon=EPSILON):
    return standardized(add, x, range(2, x.ndim), epsilon) * by_channel(x, scale) + by_channel(x, b)


def batch_norm(_, x, scale, b, mean, var, *, epsilon=EPSILON, training_mode=0, **__):
    """Folded into one multiplication and one addition."""
    needs(not training_mode and x.ndim > 1)
    factor = scale / np.sqrt(var + like(x, epsilon))
    return x * by_channel(x, factor) + by_channel(x, b - mean * factor)


def layer_norm(add, x, scale, b=None, *, axis=-1, epsilon=EPSILON, stash_type=1):
    stashed = x.astype(onnx.helper.tensor_dtype_to_np_dtype(stash_type))
    y = standardized(add, stashed, range(axis % x.ndim, x.ndim), epsilon).astype(x.dtype) * scale
    return y if b is None else y + b


def lp_norm(add, x, *, axis=-1, p=2):
    norm = total(add, np.abs(x), [axis]) if p == 1 else np.sqrt(total(add, x * x, [axis]))
    return np.where(norm == 0, norm, x * (like(x, 1) / norm))


def lrn(add, x, *, size, alpha=1e-4, beta=0.75, bias=1.0):
    squares = np.moveaxis(x * x, 1, 0)
    sums = [add(squares[max(0, c - (size - 1) // 2) : c + size // 2 + 1]) for c in range(len(squares))]
    return x * (like(x, bias) + like(x, alpha / size) * np.stack(sums, 1)) ** like(x, -beta)


def sigmoid(x):
    return like(x, 1) / (like(x, 1) + np.exp(-x))


def recurrent(cell):
    def kernel(add, x, w, r, b=None, lengths=None, *given, hidden_size=None, **attributes):
        needs(b is not None and lengths is None and not attributes.keys() - {"linear_before_reset"})
        needs(0 < len(given) < 3 and all(state is not None for state in given))
        states, (wb, rb), y = [state[0] for state in given], np.split(b[0], 2), []
        for xt in x:
            of_input = matmul(add, xt, w[0].T) + wb
            states = cell(of_input, lambda h: matmul(add, h, r[0].T) + rb, *states, **attributes)
            y.append(states[0])
        return np.array(y)[:, None], *(state[None] for state in states)

    return kernel


def rnn_cell(of_input, recur, h):
    return [np.tanh(of_input + recur(h))]


def gru_cell(of_input, recur, h, linear_before_reset=0):
    (xz, xr, xh), (hz, hr, hh) = np.split(of_input, 3, 1), np.split(recur(h), 3, 1)
    z, r = sigmoid(xz + hz), sigmoid(xr + hr)
    new = np.tanh(xh + (r * hh if linear_before_reset else np.split(recur(r * h), 3, 1)[2]))
    return [(like(h, 1) - z) * new + z * h]


def lstm_cell(of_input, recur, h, c):
    i, o, f, candidate = np.split(of_input + recur(h), 4, 1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(candidate)
    return [sigmoid(o) * np.tanh(c), c]


def attention(add, q, k, v, *, scale=None, softmax_precision=None):
    needs(q.ndim == 4)
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = matmul(add, q, k.swapaxes(2, 3)) * like(q, q.shape[3] ** -0.5 if scale is None else scale)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(softmax_precision) if softmax_precision else q.dtype
    return matmul(add, softmax(add, scores.astype(dtype)).astype(q.dtype), v)


def dft(add, x, *, inverse=0, onesided=0):
    needs(x.ndim == 3 and not onesided)
    length = x.shape[1]
    turns = np.outer(range(length), range(length)) % length / length
    angles = 2 * np.pi * turns * (1 if inverse else -1)
    cos, sin = like(x, np.cos(angles)), like(x, np.sin(angles))
    real, imaginary = x[..., 0], x[..., 1] if x.shape[2] == 2 else np.zeros_like(x[..., 0])
    parts = (
        matmul(add, real, cos) - matmul(add, imaginary, sin),
        matmul(add, real, sin) + matmul(add, imaginary, cos),
    )
    return np.stack(parts, -1) / like(x, length if inverse else 1)


def det(_, x):
    def eliminated(rows):
        if not len(rows):
            return like(x, 1)
        first = np.abs(rows[:, 0]).argmax()
        pivot, rest = rows[first], np.delete(rows, first, 0)
        if pivot[0] == 0:
            return pivot[0]
        return (
            like(x, (-1) ** first) * pivot[0] * eliminated(rest[:, 1:] - rest[:, :1] / pivot[0] * pivot[1:])
        )

    return np.array([eliminated(m) for m in x.reshape(-1, *x.shape[-2:])]).reshape(x.shape[:-2])


KERNELS = {
    "Sum/v13": lambda add, *xs: add(np.broadcast_arrays(*xs)),
    "Mean/v13": lambda add, *xs: add(np.broadcast_arrays(*(x / like(x, len(xs)) for x in xs))),
    "ReduceSum/v13": reduction(total),
    "ReduceMean/v18": reduction(average),
    "ReduceMean/v13": reduction(mean_of_quotients),
    "ReduceL1/v18": reduction(lambda add, x, axes: total(add, np.abs(x), axes)),
    "ReduceL2/v18": reduction(lambda add, x, axes: np.sqrt(total(add, x * x, axes))),
    "ReduceSumSquare/v18": reduction(lambda add, x, axes: total(add, x * x, axes)),
    "ReduceLogSum/v18": reduction(lambda add, x, axes: np.log(total(add, x, axes))),
    "ReduceLogSumExp/v18": reduction(log_sum_exp),
    "CumSum/v14": cum_sum,
    "MatMul/v13": matmul,
    "Gemm/v13": gemm,
    "Conv/v22": conv,
    "AveragePool/v22": average_pool,
    "GlobalAveragePool/v22": lambda add, x: average(add, x, range(2, x.ndim)),
    "LpPool/v22": lp_pool,
    "GlobalLpPool/v22": global_lp_pool,
    "Softmax/v13": softmax,
    "LogSoftmax/v13": log_softmax,
    "SoftmaxCrossEntropyLoss/v13": cross_entropy,
    "InstanceNormalization/v22": instance_norm,
    "BatchNormalization/v15": batch_norm,
    "LayerNormalization/v17": layer_norm,
    "LpNormalization/v22": lp_norm,
    "LRN/v13": lrn,
    "RNN/v22": recurrent(rnn_cell),
    "GRU/v22": recurrent(gru_cell),
    "LSTM/v22": recurrent(lstm_cell),
    "Attention/v23": attention,
    "DFT/v20": dft,
    "Det/v22": det,
}


@cache
def calls(query):
    """Each scored case of floats that has one type and no empty tensor, with its inputs and attributes.

    These kernels hold every term of a sum at once, so test_real_sizes.py has others for the largest cases.
    """
    found = []
    for ref in Selection.of([f"operators/{query}/*float*", "!real_sizes"], "full").refs():
        case = ref.build()
        [node] = case.model.graph.node
        values = case.feeds[0] | {t.name: onnx.numpy_helper.to_array(t) for t in case.model.graph.initializer}
        floats = [x for x in values.values() if is_float(x.dtype)]
        if not case.unspecified and len({x.dtype for x in floats}) == 1 and all(x.size for x in floats):
            attributes = {a.name: a.s.decode() or onnx.helper.get_attribute_value(a) for a in node.attribute}
            found.append((case, [values.get(name) for name in node.input], attributes))
    return found


def run(kernel, add, case, inputs, attributes, *, widens):
    declared = inputs[0].dtype
    working = np.dtype(np.float32) if widens and declared.itemsize == 2 else declared
    inputs = [x.astype(working) if x is not None and x.dtype == declared else x for x in inputs]
    try:
        signature(kernel).bind(add, *inputs, **attributes)
    except TypeError as error:
        raise UnwrittenError from error
    with np.errstate(all="ignore"):
        results = kernel(add, *inputs, **attributes)
        results = results if isinstance(results, tuple) else (results,)
        names = case.model.graph.node[0].output
        needs(len(names) <= len(results))
        assert all(y.dtype == working for y in results), "the kernel has left its type"
        return [np.asarray(y).astype(declared) for name, y in zip(names, results, strict=False) if name]


@pytest.mark.parametrize(
    ("add", "widens"),
    [
        (forwards, False),
        pytest.param(backwards, False, marks=pytest.mark.slow),
        pytest.param(pairwise, False, marks=pytest.mark.slow),
        pytest.param(in_lanes, False, marks=pytest.mark.slow),
        pytest.param(in_lanes, True, marks=pytest.mark.slow, id="16 bits in float32"),
    ],
)
@pytest.mark.parametrize("query", KERNELS)
def test_a_kernel_that_rounds_every_step_passes_whatever_order_it_sums_in(query, add, widens):
    verdicts, types = {}, set()
    for case, inputs, attributes in calls(query):
        with suppress(UnwrittenError):
            verdicts[case.id] = compare(
                case, 0, run(KERNELS[query], add, case, inputs, attributes, widens=widens)
            )
            types.add(inputs[0].dtype.name)
    assert types == {"float16", "bfloat16", "float32", "float64"}
    assert not {case: verdict for case, verdict in verdicts.items() if verdict[0] != "pass"}


TORCH_KERNELS = Path(__file__).with_name("torch_kernels")
TORCH_OPERATORS = """
Add Sub Mul Div Pow Sqrt Reciprocal Exp Expm1 Log Log1p Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh
Acosh Atanh Sigmoid MatMul Softplus Softsign Mish HardSwish Elu Gelu ReduceSum ReduceMean ReduceL1 ReduceL2
ReduceLogSumExp CumSum CumProd LogCumSumExp Gemm Einsum Det Conv ConvTranspose AveragePool GlobalAveragePool
GlobalLpPool Softmax LogSoftmax NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss BatchNormalization
InstanceNormalization GroupNormalization LayerNormalization RMSNormalization LpNormalization LRN RNN GRU LSTM
Attention DFT GridSample
"""
TORCH_DIFFERS = {"Gelu/nonfinite/value:inf": "some of its kernels give NaN for an infinity"}
"""Where PyTorch's answer is another one, and not the same one rounded differently."""


@pytest.mark.slow
def test_the_kernels_of_pytorch_pass(cli):
    torch = resolve("torch")
    prepare(torch)
    operators = TORCH_OPERATORS.split()
    queries = [f"operators/{name}/v{history()[name][-1].version}/*float*" for name in operators]
    python = environment_of(torch) / "bin" / "python"
    rows = cli.run(*queries, "--runner", TORCH_KERNELS, "--python", python, "--jobs", 1).values()

    differs = QuerySet(list(TORCH_DIFFERS))
    failures = [row for row in rows if row.status not in ("pass", "unsupported", "unspecified")]
    assert not {row.case: row.message for row in failures if not any(differs.matching(row.case))}
    assert {row.case.split("/")[1] for row in rows if row.status == "pass"} == set(operators)
