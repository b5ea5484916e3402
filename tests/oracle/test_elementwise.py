import ast
from pathlib import Path

import mpmath
import numpy as np
import onnx
import pytest

import onnx_conformance.oracle
from onnx_conformance.oracle import UnknownOperatorError, best_values, evaluate
from onnx_conformance.oracle.arithmetic import PRECISIONS
from onnx_conformance.spec.types import DTYPES, number_of


def model(nodes, inputs="x", opset=21):
    declared = ", ".join(f"float {name}" for name in inputs.split())
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}]> g ({declared}) => (float y) {{ {nodes} }}'
    )


FORMULAS = {
    "Erf": mpmath.erf,
    "Gelu": lambda x: x * mpmath.ncdf(x),
    "Mish": lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))),
    "Softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
    "Sigmoid": mpmath.sigmoid,
    "Asinh": mpmath.asinh,
    "Tan": mpmath.tan,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_function_is_right_to_double_precision(name):
    x = np.random.default_rng(0).uniform(-2, 5, 50)
    with mpmath.workdps(40):
        truth = [float(FORMULAS[name](mpmath.mpf(value))) for value in x]
    np.testing.assert_allclose(best_values(model(f"y = {name}(x)"), {"x": x})[0], truth, rtol=1e-14)


@pytest.mark.parametrize(
    ("forth", "back"), [("Exp", "Log"), ("Sinh", "Asinh"), ("Tanh", "Atanh"), ("Expm1", "Log1p")]
)
@pytest.mark.parametrize("name", ["float16", "float32", "float64"])
def test_an_inverse_pair_admits_its_input_but_not_much_more(forth, back, name):
    x = np.random.default_rng(1).uniform(0.5, 1, 200).astype(name)
    [y] = evaluate(model(f"t = {forth}(x) y = {back}(t)", opset=29), {"x": x}).outputs
    assert not y.rejects(x).any()
    assert y.rejects(x * (1 + 1000 * np.finfo(name).eps)).all()


@pytest.mark.parametrize(
    ("value", "to", "expected"),
    [
        (np.int16(200), "int8", -56),
        (np.uint64(2**63 + 5), "int64", -(2**63) + 5),
        (np.float32(-2.9), "int32", -2),
        (np.float32(1e6), "float16", np.inf),
        (np.float32(1e6), "float8e4m3fn", 448),
        (np.float64(1 + 2**-8 + 2**-40), "bfloat16", 1 + 2**-7),  # Through float32 this becomes a tie, and 1.
        (np.float32(17), "float8e4m3fn", 16),
        (np.float32(19), "float8e4m3fn", 20),
    ],
)
def test_cast_gives_the_value_worked_by_hand(value, to, expected):
    [y] = best_values(model(f"y = Cast<to = {number_of(DTYPES[to])}>(x)"), {"x": np.array(value)})
    assert (y.dtype, y.item()) == (DTYPES[to], expected)


def test_legacy_broadcasting_starts_at_the_axis():
    feeds = {"a": np.zeros((2, 2), np.float32), "b": np.array([1, 2], np.float32)}
    [y] = best_values(model("y = Add<broadcast = 1, axis = 0>(a, b)", "a b", opset=6), feeds)
    assert y.tolist() == [[1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("nodes", "x", "reason"),
    [
        ("y = Add(x, x)", np.int8(100), "integer overflow"),
        ("y = Div(x, x)", np.int32(0), "integer division by zero"),
        ("y = Relu(x)", np.float32("nan"), "NaN"),
    ],
)
def test_what_the_text_leaves_open_is_said(nodes, x, reason):
    assert reason in evaluate(model(nodes), {"x": np.array(x)}).unspecified[0]


def test_the_sign_of_zero_counts_only_where_it_is_copied_all_the_way():
    feeds, other = {"x": np.array([-0.0], np.float32)}, np.zeros(1, np.float32)
    assert evaluate(model("y = Identity(x)"), feeds).outputs[0].rejects(other).all()
    assert not evaluate(model("t = Mul(x, x) y = Identity(t)"), feeds).outputs[0].rejects(-other).any()


def test_an_addition_may_be_one_ulp_off_and_no_more():
    [y] = evaluate(model("y = Add(x, x)"), {"x": np.full(4, 0.75, np.float32)}).outputs
    off = np.float32(1.5) + np.array([0, 1, -1, 2], np.float32) * np.finfo(np.float32).eps
    assert y.rejects(off).tolist() == [False, False, False, True]
    [lenient] = evaluate(
        model("y = Add(x, x)"), {"x": np.full(2, 0.75, np.float32)}, PRECISIONS["float16"]
    ).outputs
    assert lenient.rejects(np.array([1.5009, 1.502], np.float32)).tolist() == [False, True]


@pytest.mark.parametrize(("opset", "fmod", "is_allowed"), [(13, 1, False), (28, 1, True), (28, 0, True)])
def test_a_remainder_may_follow_the_formula_only_where_the_text_gives_it(opset, fmod, is_allowed):
    a, b = np.linspace(20, 90, 50, dtype=np.float32), np.float32([0.7137])
    [y] = evaluate(model(f"y = Mod<fmod = {fmod}>(a, b)", "a b", opset), {"a": a, "b": b}).outputs
    assert y.rejects(a - np.trunc(a / b) * b).any() != is_allowed
    assert y.rejects(np.fmod(a, b) + np.float32(1e-4)).all()


def test_a_rounding_that_an_earlier_step_could_tip_goes_either_way():
    [y] = evaluate(model("t = Sqrt(x) y = Floor(t)"), {"x": np.array([9, 10], np.float32)}).outputs
    assert y.rejects(np.array([2, 2], np.float32)).tolist() == [False, True]


def test_an_unknown_operator_is_refused():
    with pytest.raises(UnknownOperatorError):
        best_values(model("y = Frobnicate(x)"), {"x": np.ones(1)})


def test_the_oracle_does_not_import_the_reference_evaluator():
    for path in Path(onnx_conformance.oracle.__file__).parent.rglob("*.py"):
        imports = [
            n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.Import | ast.ImportFrom)
        ]
        assert not [line for line in map(ast.unparse, imports) if "reference" in line], path


@pytest.mark.parametrize(("attribute", "admits_decimal"), [("", True), ("<alpha = 0.01>", False)])
def test_only_an_omitted_attribute_may_have_the_decimal_that_the_text_prints(attribute, admits_decimal):
    x = np.array([-1.0, -3.0])
    [y] = evaluate(model(f"y = LeakyRelu {attribute} (x)"), {"x": x}).outputs
    assert not y.rejects(x * float(np.float32(0.01))).any()
    assert y.rejects(x * 0.01).any() != admits_decimal
    assert y.rejects(x * 0.010000001).all()


def test_a_printed_default_is_admitted_through_later_nodes():
    x = -np.linspace(1, 2, 2000)
    [y] = evaluate(model("h = LeakyRelu (x) y = Neg (h)"), {"x": x}).outputs
    assert not y.rejects(x * -0.01).any()
