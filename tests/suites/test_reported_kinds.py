"""For each kind of bug that users have reported, a generated case fails on a release that has it."""

import pytest

FAILURES = {
    "onnxruntime==1.17.3": {
        "operators/ArgMax/v13/int64/axes/axis:1/keepdims:omitted": "unsupported",
        "operators/Gemm/v13/float32/sizes/sizes:empty-inner/flipped:0": "error",
        "graphs/MatMul/v13/float32/scaled/at:result/by:Mul-right/scale:adds-rank/use:alone": "wrong",
        "quantization/MaxPool/v13/int8/qdq/form:plain/sides:negative": "wrong",
        "quantization/Resize/v13/float32/channels_last/form:cubic-half_pixel-up": "error",
    },
    "onnxruntime==1.23.2": {
        "operators/AveragePool/v19/float32/divisor/count_include_pad:1/padding:same-upper": "wrong",
        "operators/Clip/v13/int64/wide/side:min": "wrong",
        "operators/DequantizeLinear/v23/int8/output_types/output_dtype:float16/scale:float32": "error",
        "operators/Pad/v19/float32/amounts/layout:wider-than-axis/mode:wrap/const:yes": "wrong",
        "operators/QuantizeLinear/v19/float16/input_types/result:int8": "imprecise",
        "operators/ReduceLogSumExp/v18/float32/nonfinite_layouts/value:-inf/fill:all/along:all": "wrong",
        "operators/ReduceSum/v13/float32/empty_axes/noop_with_empty_axes:1/along:omitted/keepdims:1": "error",
        "graphs/AveragePool/v19/float32/after_pad/pads:end/fill:zero/own:plain/use:alone": "wrong",
        "graphs/Cast/v13/float32/twice/via:int32/to:bool": "wrong",
        "graphs/Gemm/v13/float32/with_transpose/at:A/perm:0,1/own:beta0/c:column/use:alone": "wrong",
        "graphs/Reshape/v14/float32/chained_empty/first:copied/then:literal-first/declared:rank": "wrong",
        "quantization/Softmax/v13/int8/qdq_parameters/sides:unit-interval": "wrong",
    },
    "onnxruntime==1.32.0": {
        "operators/MatMulInteger/v10/uint8/granularity/per:rows/const:no": "unsupported",
        "operators/NonZero/v13/float32/shapes/shape:scalar/zero:no": "wrong",
        "operators/Where/v16/bool/basic": "unsupported",
        "operators/Where/v16/float32/special": "wrong",
        "graphs/Div/v13/float32/reciprocal_then_mul/side:right/one:one/use:behind-identity": "error",
    },
    "reference==1.24.0": {"operators/Normalizer/v1/float32/signs/norm:MAX": "wrong"},
    "openvino": {
        "operators/MaxPool/v12/float32/indices/storage_order:1": "wrong",
        "operators/Mod/v13/int64/wide/fmod:0": "wrong",
        "operators/Pow/v15/int64/wide": "wrong",
        "operators/ReduceLogSumExp/v18/float32/nonfinite/value:nan": "wrong",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", FAILURES)
def test_a_release_fails_where_it_was_reported_to(cli, runner):
    rows = cli.run(*FAILURES[runner], "--runner", runner)
    assert {case: rows[case, runner].status for case in FAILURES[runner]} == FAILURES[runner]


@pytest.mark.slow
def test_two_conditions_at_once_and_another_spelling_show_what_each_alone_did_not(cli):
    failures = {
        "graphs/MatMul/v13/float32/crossed/of:shapes/operands:vector-right/const:no/with:A-axis0-to-0": "error",
        "graphs/RMSNormalization/v13/float32/respelled/of:spelled_out/change:large-epsilon/use:alone/as:swapped": (
            "wrong"
        ),
    }
    rows = cli.run(*failures, "--runner", "onnxruntime==1.23.2")
    assert {case: row.status for (case, _), row in rows.items()} == failures
