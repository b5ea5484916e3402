import re

import onnx
import pytest

from onnx_conformance.cases.catalogue import Id
from onnx_conformance.judging.transformers import judge_form, judge_transformed, narrowed
from onnx_conformance.oracle import evaluate
from onnx_conformance.workers.worker import Reply

SUB = "operators/Sub/v13/float32/basic"
SIGNATURE = "(float[3, 23] A, float[3, 23] B) => (float[3, 23] C)"
IN_FLOAT16 = "a = Cast<to = 10>(A) b = Cast<to = 10>(B) c = Sub(a, b) C = Cast<to = 1>(c)"


def verdict(nodes, signature=SIGNATURE, in_float16=None):
    text = f'<ir_version: 7, opset_import: ["": 13, "vendor": 1]> g {signature} {{ {nodes} }}'
    reply = Reply("model", model=onnx.parser.parse_model(text).SerializeToString())
    row = judge_transformed(Id(SUB).build(), reply, in_float16)
    return row.status, row.stage or ""


@pytest.mark.parametrize(
    ("nodes", "signature", "expected"),
    [
        ("t = Neg(B) C = Add(A, t)", SIGNATURE, ("pass", "")),
        ("C = Sub(A, B)", SIGNATURE.replace("3, 23] C", "n, 23] C"), ("pass", "")),
        ("C = Sub(B, A)", SIGNATURE, ("wrong", "values")),
        (IN_FLOAT16, SIGNATURE, ("imprecise", "values")),
        ("C = Sub(A, missing)", SIGNATURE, ("wrong", "validity")),
        ("D = Sub(A, B)", SIGNATURE.replace("C", "D"), ("wrong", "signature")),
        ("C = Sub(A, B)", SIGNATURE.replace("float", "double"), ("wrong", "signature")),
        ("C = vendor.Sub(A, B)", SIGNATURE, ("harness_error", "values")),
    ],
)
def test_a_failure_names_its_stage(nodes, signature, expected):
    assert verdict(nodes, signature) == expected


def test_an_output_that_is_listed_twice_may_be_renamed_only_where_it_is_repeated():
    def with_outputs(first, second):
        signature = f"g (float[2] A) => (float[2] {first}, float[2] {second})"
        return onnx.parser.parse_model(
            f'<ir_version: 7, opset_import: ["": 13]> {signature} {{ B = Neg(A) C = Identity(B) }}'
        )

    assert judge_form(with_outputs("B", "B"), with_outputs("B", "C")) is None
    assert judge_form(with_outputs("B", "B"), with_outputs("C", "B")).stage == "signature"


def test_a_length_that_is_computed_in_floats_does_not_fail_the_model():
    """Rounding could make the length 24, which Mul cannot take. The exact length is 23."""
    nodes = """
        n = Constant<value = float[1] {69}>() d = Constant<value = float[1] {3}>()
        q = Div(n, d) up = Ceil(q) length = Cast<to = 7>(up)
        ones = ConstantOfShape<value = float[1] {1}>(length) b = Mul(B, ones) C = Sub(A, b)
    """
    assert verdict(nodes) == ("pass", "")
    text = f'<ir_version: 7, opset_import: ["": 13]> g {SIGNATURE} {{ {nodes} }}'
    answer = evaluate(onnx.parser.parse_model(text), Id(SUB).build().feeds[0])
    assert answer.unspecified == ("the shape of a result, or which results will do, depends on rounding",)


def test_a_model_that_has_lost_a_function_that_it_calls_is_invalid():
    case = Id("graphs/Functions/v15/float32/local/form:plain").build()
    model = onnx.load_from_string(case.model_bytes)
    model.ClearField("functions")
    row = judge_transformed(case, Reply("model", model=model.SerializeToString()))
    assert (row.status, row.message[:31]) == ("wrong", "validity: it calls the function")


def test_bytes_that_are_no_model_are_invalid():
    assert judge_transformed(Id(SUB).build(), Reply("model", model=b"junk")).message.startswith("validity")


def test_a_converter_to_float16_is_judged_by_that_type_and_only_within_its_range():
    in_float16 = narrowed(Id(SUB).build())
    assert verdict("C = Sub(A, B)", in_float16=in_float16) == ("pass", "")
    assert verdict(IN_FLOAT16, in_float16=in_float16) == ("pass", "")
    assert verdict(IN_FLOAT16.replace("a, b", "b, a"), in_float16=in_float16) == ("wrong", "values")
    assert narrowed(Id("operators/Sub/v13/float32/special").build()) is None
    assert narrowed(Id("operators/Sub/v13/int32/basic").build()) is None


def test_a_model_that_has_float16_weights_is_not_converted_again():
    case = Id(SUB).build()
    case.model.graph.initializer.append(onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT16, [1], [1]))
    assert narrowed(case) is None


def test_a_case_that_a_transformer_passes_over_has_no_row(cli):
    cli("runners", "new", "mine", "--role", "transformer")
    with (cli.cwd / "mine/adapter.py").open("a") as adapter:
        adapter.write("def transform(model): return None if b'Neg' in model else model")
    assert list(cli.run(SUB, "Neg/v13/float32", "--runner", "./mine")) == [(SUB, "mine")]


@pytest.mark.parametrize("operator", ["InstanceNormalization/v6", "MeanVarianceNormalization/v29"])
def test_a_case_in_which_float16_would_pass_anything_is_not_put_to_a_converter(operator):
    assert narrowed(Id(f"operators/{operator}/float32/large_mean").build()) is None
    assert narrowed(Id(f"operators/{operator}/float32/lengths/length:17").build()) is not None


def test_a_converter_that_rounds_to_bfloat16_is_imprecise():
    in_bfloat16 = IN_FLOAT16.replace("to = 10", "to = 16")
    assert verdict(in_bfloat16, in_float16=narrowed(Id(SUB).build())) == ("imprecise", "values")


DROPS_CAST_PAIRS = """
def transform(model):
    proto = onnx.load_from_string(model)
    nodes, inputs, outputs = proto.graph.node, proto.graph.input, proto.graph.output
    if [node.op_type for node in nodes] == ["Cast", "Cast"] and [v.type for v in inputs] == [v.type for v in outputs]:
        del nodes[:]
        nodes.append(onnx.helper.make_node("Identity", [inputs[0].name], [outputs[0].name]))
    return proto.SerializeToString()
"""


@pytest.mark.slow
def test_the_suggested_first_run_catches_an_optimizer_that_drops_pairs_of_casts(cli):
    advice = cli("runners", "new", "mine", "--role", "transformer").out.splitlines()[-1]
    with (cli.cwd / "mine/adapter.py").open("a") as adapter:
        adapter.write(DROPS_CAST_PAIRS)
    summary = cli(*advice.split()[1:], "--no-site").out
    wrong = [case for (case, _), row in cli.rows("onnx-results").items() if row.status == "wrong"]
    assert "graphs/Cast/v13/float32/there_and_back/via:int32" in wrong
    changed = int(re.search(r"models changed +(\d+) of", summary)[1])
    assert len(wrong) <= changed < 50
