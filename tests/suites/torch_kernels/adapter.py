"""Single nodes on PyTorch's own kernels, in the case's own type. A form that is not written here is refused."""

import inspect
from functools import partial

import ml_dtypes
import numpy as np
import onnx
import torch
from torch.nn import functional

EPSILON = float(np.float32(1e-5))


def needs(condition):
    if not condition:
        raise NotImplementedError


def plain(function):
    return lambda *inputs: function(*inputs)


def at_least_float32(function):
    """For the kernels that have no 16-bit form."""

    def kernel(x, **attributes):
        return function(x.to(torch.promote_types(x.dtype, torch.float32)), **attributes).to(x.dtype)

    return kernel


def reduction(function):
    def kernel(x, axes=None, *, keepdims=1):
        needs(x.ndim)
        axes = list(range(x.ndim)) if axes is None or not len(axes) else axes.tolist()
        return function(x, dim=axes, keepdim=bool(keepdims))

    return kernel


def padded(x, pads):
    begins, ends = np.reshape(pads or [0] * 2 * (x.ndim - 2), (2, -1))
    return functional.pad(x, np.stack([begins, ends], 1)[::-1].ravel().tolist())


def of_rank(name, x):
    needs(3 <= x.ndim <= 5)
    return getattr(functional, f"{name}{x.ndim - 2}d")


def conv(x, w, b=None, *, strides=1, pads=None, dilations=1, group=1, kernel_shape=None):
    return of_rank("conv", x)(padded(x, pads), w, b, strides, 0, dilations, group)


def conv_transpose(x, w, b=None, *, strides=1, dilations=1, group=1, kernel_shape=None):
    return of_rank("conv_transpose", x)(x, w, b, strides, 0, 0, group, dilations)


def average_pool(x, *, kernel_shape, strides=1, pads=None, count_include_pad=0):
    needs(count_include_pad or not pads)
    return of_rank("avg_pool", x)(padded(x, pads), kernel_shape, strides)


def gemm(a, b, c, *, alpha=1.0, beta=1.0, **transposed):
    needs(a.ndim == 2 and alpha)
    a, b = a.T if transposed.get("transA") else a, b.T if transposed.get("transB") else b
    return torch.addmm(c, a, b, alpha=alpha, beta=beta)


def batch_norm(x, scale, b, mean, var, *, epsilon=EPSILON, momentum=0.9, training_mode=0):
    needs(x.ndim > 1 and not training_mode)
    return torch.batch_norm(x, scale, b, mean, var, False, 0, epsilon, False)


def instance_norm(x, scale, b, *, epsilon=EPSILON):
    needs(x[0, 0].numel() > 1)
    return functional.instance_norm(x, weight=scale, bias=b, eps=epsilon)


def layer_norm(x, scale, b=None, *, axis=-1, epsilon=EPSILON):
    needs(scale.shape == x.shape[axis:])
    return functional.layer_norm(x, scale.shape, scale, b, epsilon)


def rms_norm(x, scale, *, axis=-1, epsilon=EPSILON):
    needs(scale.shape == x.shape[axis:])
    return functional.rms_norm(x, scale.shape, scale, epsilon)


def lrn(x, *, size, alpha=1e-4, beta=0.75, bias=1.0):
    needs(size % 2)  # An even window reaches back in PyTorch, and forward in ONNX.
    return functional.local_response_norm(x, size, alpha, beta, bias)


def recurrent(function, gates):
    """`gates` lists ONNX's in PyTorch's order."""

    def kernel(x, w, r, b, lengths, h, c=None, *, hidden_size=None, linear_before_reset=0):
        needs(b is not None and lengths is None and h is not None and (c is not None) == (len(gates) == 4))
        needs(linear_before_reset or len(gates) != 3)
        weights = [torch.cat([p.chunk(len(gates))[g] for g in gates]) for p in (w[0], r[0], *b[0].chunk(2))]
        y, *states = function(x, h if c is None else (h, c), weights, True, 1, 0.0, False, False, False)
        return y[:, None], *states

    return kernel


def attention(q, k, v, mask=None, *, scale=None, is_causal=0):
    needs(
        q.ndim == 4 and (mask is None or (mask.ndim > 1 and mask.shape[-1] == k.shape[2] and not is_causal))
    )
    needs(mask is None or mask.dtype in (torch.bool, q.dtype))
    needs(scale != 0 or not is_causal)
    return functional.scaled_dot_product_attention(
        q, k, v, mask, 0, bool(is_causal), scale=scale, enable_gqa=True
    )


def loss(function):
    def kernel(x, labels, weights=None, *, reduction="mean", ignore_index=-100):
        return function(x, labels.long(), weights, reduction=reduction, ignore_index=ignore_index)

    return kernel


def dft(x, *, inverse=0, onesided=0):
    needs(not onesided and x.ndim > 1)
    z = torch.view_as_complex(x) if x.shape[-1] == 2 else x[..., 0]
    return torch.view_as_real((torch.fft.ifft if inverse else torch.fft.fft)(z).resolve_conj())


def grid_sample(x, grid, *, mode="linear", padding_mode="zeros", align_corners=0):
    needs(x.ndim == 4 and mode == "linear")
    return functional.grid_sample(x, grid, "bilinear", padding_mode, bool(align_corners))


SAME_NAMES = """Add Sub Mul Div Pow Sqrt Reciprocal Exp Expm1 Log Log1p Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh
Asinh Acosh Atanh Sigmoid MatMul"""
KERNELS = {name: plain(getattr(torch, name.lower())) for name in SAME_NAMES.split()} | {
    "Softplus": lambda x: functional.softplus(x, threshold=80),
    "Softsign": plain(functional.softsign),
    "Mish": plain(functional.mish),
    "HardSwish": plain(functional.hardswish),
    "Elu": lambda x, *, alpha=1.0: functional.elu(x, alpha),
    "Gelu": lambda x, *, approximate="none": functional.gelu(x, approximate=approximate),
    "ReduceSum": reduction(torch.sum),
    "ReduceMean": reduction(torch.mean),
    "ReduceL1": reduction(partial(torch.linalg.vector_norm, ord=1)),
    "ReduceL2": reduction(torch.linalg.vector_norm),
    "ReduceLogSumExp": reduction(torch.logsumexp),
    "CumSum": lambda x, axis: torch.cumsum(x, axis.item()),
    "CumProd": lambda x, axis: torch.cumprod(x, axis.item()),
    "LogCumSumExp": lambda x, *, axis: torch.logcumsumexp(x, axis),
    "Gemm": gemm,
    "Einsum": lambda *operands, equation: torch.einsum(equation, *operands),
    "Det": lambda x: at_least_float32(torch.linalg.det)(x),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "AveragePool": average_pool,
    "GlobalAveragePool": lambda x: x.mean(list(range(2, x.ndim)), keepdim=True),
    "GlobalLpPool": lambda x, *, p=2: torch.linalg.vector_norm(x, p, list(range(2, x.ndim)), keepdim=True),
    "Softmax": lambda x, *, axis=-1: torch.softmax(x, axis),
    "LogSoftmax": lambda x, *, axis=-1: torch.log_softmax(x, axis),
    "NegativeLogLikelihoodLoss": loss(functional.nll_loss),
    "SoftmaxCrossEntropyLoss": loss(functional.cross_entropy),
    "BatchNormalization": batch_norm,
    "InstanceNormalization": instance_norm,
    "GroupNormalization": lambda x, scale, b, *, num_groups, epsilon=EPSILON: torch.group_norm(
        x, num_groups, scale, b, epsilon
    ),
    "LayerNormalization": layer_norm,
    "RMSNormalization": rms_norm,
    "LpNormalization": lambda x, *, axis=-1, p=2: functional.normalize(x, p, axis, torch.finfo(x.dtype).tiny),
    "LRN": lrn,
    "RNN": recurrent(torch.rnn_tanh, [0]),
    "GRU": recurrent(torch.gru, [1, 0, 2]),
    "LSTM": recurrent(torch.lstm, [0, 2, 3, 1]),
    "Attention": attention,
    "DFT": lambda x, *, inverse=0, onesided=0: at_least_float32(dft)(x, inverse=inverse, onesided=onesided),
    "GridSample": grid_sample,
}


def to_torch(x):
    is_bfloat16 = x.dtype == ml_dtypes.bfloat16
    return torch.tensor(x.astype(np.float32)).bfloat16() if is_bfloat16 else torch.tensor(x)


def to_numpy(y):
    return y.float().numpy().astype(ml_dtypes.bfloat16) if y.dtype == torch.bfloat16 else y.numpy()


def versions():
    return {"torch": torch.__version__}


def declines(error):
    return isinstance(error, NotImplementedError)


def load(model):
    graph = onnx.load_from_string(model).graph
    [node] = graph.node
    needs(node.op_type in KERNELS)
    kernel = KERNELS[node.op_type]
    attributes = {a.name: a.s.decode() or onnx.helper.get_attribute_value(a) for a in node.attribute}
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def run(feeds):
        values = {name: to_torch(x) for name, x in (constants | feeds).items()}
        floats = [x for x in values.values() if x.is_floating_point()]
        needs(values[node.input[0]].is_floating_point())
        needs(len({x.dtype for x in floats}) == 1 and all(x.numel() for x in floats))
        try:
            bound = inspect.signature(kernel).bind(*(values.get(name) for name in node.input), **attributes)
        except TypeError as error:
            raise NotImplementedError from error
        results = kernel(*bound.args, **bound.kwargs)
        results = results if isinstance(results, tuple) else (results,)
        needs(len(node.output) <= len(results))
        return [to_numpy(y) for name, y in zip(node.output, results, strict=False) if name]

    return run
