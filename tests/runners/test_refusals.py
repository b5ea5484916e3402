"""A limit that a backend states is a refusal, whatever the class of its exception. A stumble is an error."""

import pytest

pytestmark = pytest.mark.slow

CUBIC_IN_3D = "operators/GridSample/v20/float32/ranks/rank:3/method:cubic"
NO_BATCH = "operators/Attention/v23/float32/shapes/sizes:no-batch"
FUSED_PAD = "graphs/AveragePool/v22/float32/after_pad/pads:both/fill:zero/own:counted/use:alone"
WINDOW = "operators/Attention/v25/float32/window/left_window_size:-1/right_window_size:omitted/offset:none"
MOVED_PAST_RESHAPE = "quantization/DequantizeLinear/v21/int32/moved_after/by:Reshape"


@pytest.mark.parametrize(
    ("runner", "case", "outcome"),
    [
        ("onnxruntime", CUBIC_IN_3D, "unsupported: Only support"),
        ("onnxruntime-node", CUBIC_IN_3D, "unsupported: Only support"),
        ("reference", "operators/DeformConv/v22/float32/shapes/image:1d", "unsupported: not implemented yet"),
        ("reference", "operators/ReduceLogSum/v18/int64/basic/along:middle", "unsupported: does not support"),
        ("reference", "operators/Upsample/v7/uint8/repeat/mode:omitted", "error: unexpected keyword"),
        ("opencv", "operators/LRN/v13/float32/window/size:2", "unsupported: supports only"),
        (
            "tract",
            "operators/LSTM/v22/float64/directions/direction:bidirectional",
            "unsupported: only supports",
        ),
        ("onnx2torch", "operators/EyeLike/v9/float32/output_type/dtype:uint16", "unsupported: not supported"),
        ("onnx2pytorch", CUBIC_IN_3D, "unsupported: only supports"),
        ("onnx2pytorch", "operators/OneHot/v28/string/axes/axis:-1/const:no", "error: unsupported operand"),
        ("onnx2pytorch", "operators/Gradient/v1/float32/product", "unsupported: No explicit conversion"),
        ("onnx2pytorch", "operators/BitCast/v26/uint8/basic/to:float8e4m3fn", "error: has no attribute"),
        ("onnx2torch", "operators/ReduceL1/v1/int32/basic/along:all", "unsupported: Expected a floating"),
        ("onnxruntime", NO_BATCH, "unsupported: Batch size must be greater than 0"),
        ("onnxruntime-node", NO_BATCH, "unsupported: Batch size must be greater than 0"),
        ("onnxruntime", MOVED_PAST_RESHAPE, "error: only without its optimizer"),
        ("onnxruntime-node", MOVED_PAST_RESHAPE, "error: only without its optimizer"),
        ("onnxruntime-web", WINDOW, "unsupported: Unrecognized attribute"),
        ("onnxruntime-node", FUSED_PAD, "error: Pad should be smaller"),  # Its own fusion made that pad.
        ("reference", "operators/RNN/v22/float32/activations/function:Elu/slot:0", "unsupported: Unknown"),
        ("opencv", "graphs/Clip/v14/int32/chained/first:Abs/then:Relu", "unsupported: input == CV_32F"),
        ("opencv", "operators/Conv/v22/float64/basic/image:1d/placed:no", "unsupported: wtype0 == CV_32F"),
        (
            "opencv",
            "quantization/Conv/v21/uint16/qdq_types/sides:equal",
            "error: == CV_8SC1",
        ),  # Its own fusion.
        (
            "openvino",
            "operators/RNN/v22/float32/activations/function:Elu/slot:0",
            "unsupported: Unknown activation",
        ),
        ("tvm", "operators/ReduceL2/v13/int64/basic/along:middle", "unsupported: to have float dtype"),
        ("opencv", "operators/BitCast/v26/int64/basic/to:complex64", "error: equal bit-width"),
        (
            "opencv",
            "operators/CausalConvWithState/v27/float32/activations/activation:none",
            "unsupported: activation",
        ),
        ("tract", "operators/DequantizeLinear/v25/int32/scale_types/scale:float16", "unsupported: == F32"),
        ("tract", "quantization/AveragePool/v21/uint16/qdq_types/sides:fitted", "error: accessed as"),
        (
            "tract",
            "graphs/BatchNormalization/v9/float32/dynamic_dimensions/dimensions:symbolic",
            "error: unify",
        ),
        (
            "onnxscript",
            "operators/CastMap/v1/map-int64-float32/dense/cast_to:TO_FLOAT/map_form:DENSE",
            "unsupported: Map types",
        ),
        ("onnxscript", "operators/Cast/v1/float32/shapes/shape:empty", "error: is not of type INT"),
        ("onnxsim", "operators/Constant/v11/float32/sparse/indices:coordinates", "unsupported: no support"),
        ("version-converter:down", "operators/Max/v8/float32/operands/count:1", "unsupported: can only"),
        (
            "onnxoptimizer",
            "operators/ConstantOfShape/v20/float8e4m3fn/basic",
            "unsupported: no supported data",
        ),
    ],
)
def test_a_stated_limit_is_a_refusal(expect, runner, case, outcome):
    expect(runner, {case: outcome})


def test_a_panic_keeps_its_reason_and_loses_its_backtrace(cli):
    case = "graphs/AveragePool/v22/float32/after_pad/pads:cropping/fill:zero/own:ceil/use:alone"
    [row] = cli.run(case, "--runner", "tract").values()
    died, place, reason = row.message.splitlines()
    assert (row.status, "SIGABRT" in died) == ("crash", True)
    assert place.startswith("panicked at ndarray-")
    assert "could not broadcast array" in reason
