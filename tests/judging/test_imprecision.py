"""An answer that does not pass is imprecise only if it is finite, close, and explained by a narrower float."""

import ml_dtypes
import numpy as np
import pytest
from onnx import ModelProto, parser

from onnx_conformance.cases.catalogue import Selection, find
from onnx_conformance.cases.programs import Program, build_case
from onnx_conformance.judging.comparison import compare
from onnx_conformance.oracle import best_values


def status(case, outputs):
    return compare(case, 0, outputs)[0]


def case_of(nodes, **feeds):
    inputs = ", ".join(f"float[{', '.join(map(str, x.shape))}] {name}" for name, x in feeds.items())
    model = parser.parse_model(f'<ir_version: 7, opset_import: ["": 13]> g ({inputs}) => (y) {{ {nodes} }}')
    return build_case("test", "", Program(model, [feeds]))


def through(dtype, x):
    return x.astype(dtype).astype(x.dtype)


def operands(*shapes):
    rng = np.random.default_rng(0)
    return [rng.uniform(-2, 2, shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize(
    ("case_id", "where", "value"),
    [
        ("operators/MeanVarianceNormalization/v29/float64/large_mean", ..., np.nan),
        ("operators/InstanceNormalization/v6/float32/large_mean", (0, 0, 0, 0), -5378),
        ("operators/InstanceNormalization/v6/float32/large_mean", (0, 0, 0, 0), np.inf),
    ],
)
def test_a_gross_error_is_wrong_though_a_narrower_float_would_cancel_to_it(case_id, where, value):
    case = find(case_id).build()
    [y] = best_values(case.model, case.feeds[0])
    y[where] = value
    assert status(case, [y]) == "wrong"


def test_an_ignored_clip_is_wrong_in_every_type():
    refs = Selection.of(["GRU/v22/reset_order/clip:0.5"], "full").refs()
    assert any("bfloat16" in ref.id for ref in refs)
    for case in (ref.build() for ref in refs):
        unclipped = ModelProto.FromString(case.model_bytes)
        attributes = unclipped.graph.node[0].attribute
        attributes.remove(next(attribute for attribute in attributes if attribute.name == "clip"))
        assert status(case, best_values(unclipped, case.feeds[0])) == "wrong", case.id


@pytest.mark.parametrize("narrow", [ml_dtypes.bfloat16, np.float16])
@pytest.mark.parametrize("depth", [1, 3, 40])
@pytest.mark.parametrize("rounds_result", [False, True])
@pytest.mark.parametrize(
    "nodes",
    [
        "y = MatMul(a, b)",
        "t = Transpose(a) y = MatMul(t, b)",
        "t = Transpose(a) p = MatMul(t, b) y = Relu(p)",
    ],
)
def test_rounded_inputs_are_imprecise_wherever_the_product_stands(nodes, rounds_result, depth, narrow):
    a, b = operands((depth, 6) if "Transpose" in nodes else (6, depth), (depth, 7))
    case = case_of(nodes, a=a, b=b)
    [y] = best_values(case.model, {"a": through(narrow, a), "b": through(narrow, b)})
    assert status(case, [through(narrow, y) if rounds_result else y]) == "imprecise"


def test_rounding_the_operands_and_not_the_bias_is_imprecise():
    a, b, c = operands((30, 2), (2, 30), (30, 30))
    y = through(ml_dtypes.bfloat16, a) @ through(ml_dtypes.bfloat16, b) + c
    assert status(case_of("y = Gemm(a, b, c)", a=a, b=b, c=c), [y]) == "imprecise"


def test_a_close_answer_that_no_narrower_float_gives_is_wrong():
    a, b = operands((6, 5), (5, 7))
    assert status(case_of("y = MatMul(a, b)", a=a, b=b), [a @ b * np.float32(1.03)]) == "wrong"


def test_overflowing_a_narrower_float_is_wrong():
    x = np.array([1, 300], np.float32)
    assert status(case_of("y = Mul(x, x)", x=x), [np.array([1, np.inf], np.float32)]) == "wrong"


@pytest.mark.parametrize(("greatest", "expected"), [(9, "imprecise"), (1, "wrong")])
def test_one_quantization_step_is_close_unless_it_is_most_of_the_answer(greatest, expected):
    x, scale = np.array([0.75, greatest], np.float32), np.ones(1, np.float32)
    truncated = x.astype(np.uint8)
    assert status(case_of("y = QuantizeLinear(x, scale)", x=x, scale=scale), [truncated]) == expected
