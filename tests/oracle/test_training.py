import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from onnx_conformance.oracle import UnknownOperatorError, evaluate

TRAINING = "ai.onnx.preview.training"


def answer(nodes, outputs="g", dtype=np.float64, **feeds):
    declared = ", ".join(f"double {name}" for name in outputs.split())
    text = f'<opset_import: ["": 21, "{TRAINING}": 1]> g () => ({declared}) {{ {nodes} }}'
    arrays = {name: np.asarray(x, np.int64 if name == "t" else dtype) for name, x in feeds.items()}
    return evaluate(onnx.parser.parse_model(text), arrays)


def gradient(output, x="x", y="y", at=None):
    return f'{output} = {TRAINING}.Gradient <xs = ["{x}"], y = "{y}"> ({at or x})'


def test_adams_first_corrected_step_is_the_rate():
    node = f"x2, v2, h2 = {TRAINING}.Adam <epsilon = 0.0> (r, t, x, g, v, h)"
    [x] = answer(node, "x2", r=0.5, t=1, x=[1, 1], g=[3, -0.01], v=[0, 0], h=[0, 0]).outputs
    assert_allclose(x.value, [0.5, 1.5])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_bound_holds_the_analytic_gradient_and_little_else(dtype):
    x = np.array([0.5, -1.25, 3])
    nodes = f"s = Sin (x) p = Mul (s, x) wide = Cast <to = 11> (p) y = ReduceSum (wide) {gradient('g')}"
    [g], slope = answer(nodes, dtype=dtype, x=x).outputs, np.sin(x) + x * np.cos(x)
    assert not g.rejects(slope.astype(dtype)).any()
    assert g.rejects(
        (slope + {np.float16: 0.1, np.float32: 1e-4, np.float64: 1e-8}[dtype]).astype(dtype)
    ).all()


@pytest.mark.parametrize(
    ("steps", "is_narrow"),
    [
        ("h = LayerNormalization (x, w)", True),
        ("h = LayerNormalization <stash_type = 11> (x, w)", False),
        ("n = Cast <to = 1> (x) s = Sin (n) h = Cast <to = 11> (s)", True),
        ("c = Constant <value_float = 1.0> () n = CastLike (x, c) s = Sin (n) h = CastLike (s, x)", True),
        ("n = ReduceL2 (x) h = Div (x, n)", True),
        ("c = Constant <value_float = 3.0> () wide = CastLike (c, x) h = Mul (x, wide)", False),
        ("size = Size (x) n = Cast <to = 1> (size) wide = Cast <to = 11> (n) h = Div (x, wide)", False),
    ],
)
def test_a_float64_gradient_has_the_accuracy_of_its_narrowest_step(steps, is_narrow):
    nodes = f"{steps} p = Mul (h, w) y = ReduceSum (p) {gradient('g')}"
    [g] = answer(nodes, x=[0.5, -1.25, 3], w=[1, 2, -0.5]).outputs
    assert g.rejects(g.value + 1e-7).any() != is_narrow
    assert g.rejects(g.value + 1e-3).all()


def test_an_intermediate_value_is_cut_from_its_producer_and_replaced_by_the_input():
    [g] = answer(f"h = Exp (x) y = Mul (h, h) {gradient('g', 'h', at='other')}", x=1, other=5).outputs
    assert g.value == pytest.approx(10)


def test_a_gradient_of_a_gradient_is_the_second_derivative():
    result = answer(f"y = Sin (x) {gradient('first')} {gradient('g', y='first')}", x=0.75)
    assert not result.unspecified
    assert not result.outputs[0].rejects(np.array(-np.sin(0.75)))
    assert result.outputs[0].error < 1e-6


@pytest.mark.parametrize(("x", "is_open"), [(0, True), (0.01, False), (-0.01, False)])
def test_a_kink_has_no_gradient(x, is_open):
    assert bool(answer(f"y = Relu (x) {gradient('g')}", x=x).unspecified) == is_open


def test_a_gradient_keeps_float64_inside_a_function_that_has_float32_constants():
    function = """<domain: "local", opset_import: ["": 21]> Scaled (x) => (y) {
        c = Constant <value_float = 3.0> ()  narrow = Cast <to = 1> (x)  sine = Sin (narrow)  y = Mul (sine, c) }"""
    header = f'<opset_import: ["": 21, "{TRAINING}": 1, "local": 1]>'
    text = f"{header} g () => (float g) {{ y = local.Scaled (x) {gradient('g')} }} {function}"
    result = evaluate(onnx.parser.parse_model(text), {"x": np.array(0.75, np.float32)})
    assert not result.unspecified
    assert result.outputs[0].truth == pytest.approx(3 * np.cos(0.75), rel=1e-8)


def test_a_remembered_derivative_is_not_given_for_other_constants():
    slopes = [answer(f"y = Mul (x, c) {gradient('g')}", x=1, c=c).outputs[0].value for c in (2, 3)]
    assert slopes == pytest.approx([2, 3])


def test_a_weight_too_large_to_difference_is_refused():
    with pytest.raises(UnknownOperatorError, match="5,000 elements of x"):
        answer(f"y = ReduceSum (x) {gradient('g')}", x=np.ones(5000))
