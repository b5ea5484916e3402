"""Each transformer's adapter, on the real tool. A known bug shows that the tool's result is what is judged."""

import pytest

pytestmark = pytest.mark.slow

RELU = "operators/Relu/v13/float32/basic"
FUSED = "graphs/Conv/v13/float32/then_batch_normalization/form:bias/epsilon:omitted/use:alone"
RESHAPE = "operators/Reshape/v13/float32/basic"


def test_the_version_converter_goes_up_and_leaves_out_what_is_newest(expect):
    expected = {
        RELU: "pass",
        "operators/BatchNormalization/v9/float32/training/momentum:omitted": "unsupported: transform",
        "operators/Clip/v1/float64/between/low:2/high:5/const:no": "error: failed validation",
        "operators/Unpack/v29/uint8/codes/bits:3": "no row",
    }
    expect("version-converter", expected)


def test_the_version_converter_goes_down_past_the_operators_version(expect):
    expected = {
        RELU: "pass",
        "operators/Sub/v14/uint8/basic": "unsupported: transform",
        "operators/Neg/v6/int16/basic": "unsupported: has unsupported type",
        "operators/Mod/v28/float32/signs/fmod:0": "unsupported: cannot be downgraded",
        "operators/Softmax/v13/float32/axes/axis:1": "wrong: values",
        "operators/Mish/v18/float32/basic": "no row",
    }
    expect("version-converter:down", expected)


def test_the_inliner_takes_local_functions_and_those_of_schemas(expect):
    expected = {
        "graphs/Functions/v15/float32/local/form:plain": "pass",
        "operators/Mish/v18/float32/basic": "pass",
        "operators/Attention/v23/float32/causal/is_causal:1/lengths:3,3/past:omitted": "pass",
        "operators/Sub/v13/float32/basic": "no row",
    }
    expect("inliner", expected)


def test_the_inliner_is_blamed_for_its_own_faults_and_not_for_a_body_that_onnx_ships_invalid(expect):
    expected = {
        "operators/Clip/v13/bfloat16/between/low:2/high:5/const:no": "unspecified",
        "operators/Range/v11/int16/steps/span:away/const:no": "unspecified",
        "graphs/Functions/v15/float32/local/form:attribute-default": "wrong: values",
    }
    expect("inliner", expected)


def test_the_inliner_is_not_blamed_for_the_float32_constants_of_a_body(expect):
    cases = [
        "operators/GeGLU/v29/float64/gelu_gate/approximate:tanh",
        "training/GeGLU/v29/float64/gradient/approximate:tanh",
        "training/Gelu/v20/float64/gradient/approximate:tanh",
        "training/HardSwish/v14/float64/gradient",
    ]
    expect("inliner", dict.fromkeys(cases, "pass"))


def test_onnxoptimizer_fuses_a_pad_of_zeros_into_max_pool(expect):
    padded = "graphs/MaxPool/v13/float32/after_pad/pads:both/fill:zero/own:plain/use:alone"
    expect("onnxoptimizer", {FUSED: "pass", padded: "wrong: values"})


def test_onnxsim_drops_what_only_a_gradient_uses(expect):
    expect("onnxsim", {FUSED: "pass", "operators/Gradient/v1/float32/product": "wrong: values"})


def test_onnxslim_refuses_old_opsets_and_drops_an_input(expect):
    expected = {
        FUSED: "pass",
        "operators/Selu/v1/float32/basic": "unsupported: opset 7 or later",
        "operators/Selu/v6/float32/basic": "pass",
        RESHAPE: "wrong: signature",
    }
    expect("onnxslim", expected)


def test_onnxscript_deletes_a_tiny_addend(expect):
    expected = {
        FUSED: "pass",
        "graphs/Add/v13/float32/nearly_neutral/off:tiny/place:inside": "wrong: values",
        RESHAPE: "wrong: validity",
    }
    expect("onnxscript", expected)


@pytest.mark.parametrize(
    ("runner", "blocked"), [("float16", "wrong: signature"), ("float16:onnxruntime", "pass")]
)
def test_a_converter_to_float16_is_judged_by_that_types_rules(expect, runner, blocked):
    expected = {
        "graphs/Conv/v13/float32/then_activation/then:Clip-crossed/use:alone": "pass",
        "operators/Celu/v12/float32/basic": "wrong: validity",
        # The schema allows float16, and the checker stumbles over a float32 constant in the body.
        "operators/MeanVarianceNormalization/v9/float32/any_rank/shape:vector": "unspecified",
        "operators/Max/v13/float32/basic": blocked,
        "operators/Sub/v13/float64/basic": "no row",
        "graphs/Initializers/v13/float32/external/layout:own-files": "no row",
        # Its inputs and outputs fit float16, but the sum between them does not.
        "quantization/MatMulInteger/v13/uint8/rescaled_sum/bias:none/scale:scalar/order:in-turn/source:fed": "no row",
    }
    expect(runner, expected)


def test_declining_a_model_that_has_float16_is_a_refusal(expect):
    expect("float16", {"operators/Attention/v23/float32/mask_type/mask:float16": "unsupported: transform"})
