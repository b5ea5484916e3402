"""The same model, judged in several arithmetics. The backends here round their operands as accelerators do."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import parser

from onnx_conformance.oracle import evaluate
from onnx_conformance.oracle.arithmetic import AS_DECLARED, PRECISIONS


def conv(x, w):
    return np.einsum("nchwij,mcij->nmhw", sliding_window_view(x, w.shape[2:], (2, 3)), w)


def rnn_step(x, w):
    return np.tanh(x @ w[0].T)[:, None]


PRODUCTS = {
    "MatMul": ("y = MatMul(x, w)", np.matmul, (7, 5), (5, 9)),
    "Conv": ("y = Conv(x, w)", conv, (2, 2, 6, 6), (3, 2, 2, 2)),
    "Gemm": ("y = Gemm<alpha = -2.0, transB = 1>(x, w)", lambda x, w: -2 * (x @ w.T), (7, 5), (9, 5)),
    "Einsum": ('y = Einsum<equation = "ij,jk">(x, w)', np.matmul, (7, 5), (5, 9)),
    "RNN": ("y = RNN(x, w, w)", rnn_step, (1, 9, 5), (1, 5, 5)),
    "a graph": ("t = Transpose(x) p = MatMul(t, w) y = Neg(p)", lambda x, w: -(x.T @ w), (5, 7), (5, 9)),
}


def with_bits(x, bits):
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 2**bits), exponent - bits).astype(np.float32)


def passes(nodes, feeds, y, arithmetic):
    model = parser.parse_model(f'<opset_import: ["": 14]> g ({", ".join(feeds)}) => (y) {{ {nodes} }}')
    [expected] = evaluate(model, feeds, arithmetic).outputs
    assert (y.dtype, y.shape) == (expected.value.dtype, expected.value.shape)
    return not expected.rejects(y).any()


def operands(*shapes):
    rng = np.random.default_rng(0)
    return [rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("product", PRODUCTS)
@pytest.mark.parametrize(
    ("bits", "accepted_by"),
    [(24, {"declared", "tf32", "bfloat16"}), (11, {"tf32", "bfloat16"}), (8, {"bfloat16"}), (4, set())],
)
def test_rounded_operands_pass_in_an_arithmetic_that_keeps_no_more_bits(product, bits, accepted_by):
    nodes, compute, *shapes = PRODUCTS[product]
    x, w = operands(*shapes)
    y = compute(with_bits(x, bits), with_bits(w, bits))
    arithmetics = {"declared": AS_DECLARED, "tf32": PRECISIONS["tf32"], "bfloat16": PRECISIONS["bfloat16"]}
    assert {
        name for name, each in arithmetics.items() if passes(nodes, {"x": x, "w": w}, y, each)
    } == accepted_by


@pytest.mark.parametrize("product", PRODUCTS)
def test_float32_held_and_computed_in_float16_passes_only_in_that_arithmetic(product):
    nodes, compute, *shapes = PRODUCTS[product]
    x, w = operands(*shapes)
    y = compute(x.astype(np.float16), w.astype(np.float16)).astype(np.float32)
    assert passes(nodes, {"x": x, "w": w}, y, PRECISIONS["float16"])
    assert not passes(nodes, {"x": x, "w": w}, y, AS_DECLARED)


def test_rounding_the_operands_of_products_excuses_no_other_operator():
    x, w = operands((9,), (9,))
    y = with_bits(x, 11) * with_bits(w, 11)
    assert not passes("y = Mul(x, w)", {"x": x, "w": w}, y, PRECISIONS["tf32"])


def test_operands_that_need_no_rounding_get_no_allowance():
    x, w = (with_bits(operand, 8) for operand in operands((7, 5), (5, 9)))
    y = x @ w * np.float32(1.0001)
    assert not passes("y = MatMul(x, w)", {"x": x, "w": w}, y, PRECISIONS["bfloat16"])
