"""Each runtime's adapter, on its real backend."""

import numpy as np
import onnx
import pytest

pytestmark = pytest.mark.slow

EVERY_RUNTIME = {
    "operators/Sub/v13/float32/basic": "pass",
    "graphs/Wiring/v13/float32/signature/form:outputs-out-of-order": "pass",
    "graphs/Initializers/v13/float32/external/layout:own-files": "pass",
    "graphs/Initializers/v13/float32/default/operator:Add/order:fed": "unsupported: has an initializer",
}
NEW_OPERATOR = "operators/Unpack/v29/uint8/codes/bits:3"
BFLOAT16 = "operators/Neg/v13/bfloat16/basic"
FROM_INT4 = "operators/Cast/v21/int4/source/to:float32"
OPEN_DIMENSIONS = "graphs/Relu/v13/float32/dynamic_dimensions/dimensions:unknown"
SHARED_DIMENSION = "training/Mnist/v17/float32/driven/optimizer:plain/backward:spelled"
STRINGS = "operators/StringConcat/v20/string/basic"


def test_openvino_takes_packed_types_and_is_not_helped_with_64_bits(expect):
    own = {
        NEW_OPERATOR: "unsupported: No conversion rule found",
        "operators/GridSample/v20/float32/ranks/rank:3/method:linear": "unsupported",
        FROM_INT4: "pass",
        "operators/Cast/v21/float32/target/to:int4": "pass",
        "operators/Conv/v11/float32/basic/image:2d/placed:no": "pass",
        "operators/Add/v13/int64/wide": "wrong",
        "operators/Sub/v13/float64/basic": "imprecise",
        "operators/Pad/v18/float32/degenerate/layout:scalar": "error",
    }
    expect("openvino", EVERY_RUNTIME | own)


def test_opencv_does_not_take_rank_3_for_an_image_nor_convert_a_type(expect):
    own = {
        NEW_OPERATOR: "unsupported: Unsupported operations",
        "operators/Conv/v11/float32/basic/image:1d/placed:no": "pass",
        BFLOAT16: "unsupported",
    }
    expect("opencv", EVERY_RUNTIME | own)


def test_tract_is_told_open_dimensions_and_returns_shapes_as_int64(expect):
    own = {
        "operators/Det/v11/float32/batches/batch:none/order:3": "unsupported: Unimplemented(",
        OPEN_DIMENSIONS: "pass",
        "operators/Shape/v13/float32/basic": "pass",
    }
    expect("tract", EVERY_RUNTIME | own)


def test_tract_works_with_named_dimensions_unless_it_is_told_their_sizes(cli):
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["": 13]> g (float[n, m] x) => (float[k, 1] y) { y = Flatten<axis = 2>(x) }'
    )
    onnx.save(model, cli.cwd / "model.onnx")
    assert "square of symbols" in cli("diagnose", "model.onnx", "--runner", "tract", status=1).out
    assert "Nothing goes wrong" in cli("diagnose", "model.onnx", "--runner", "tract:sized").out


def test_tvm_refuses_run_time_parameters_and_returns_shapes_as_tensors(expect):
    own = {
        NEW_OPERATOR: "unsupported: OpNotImplemented",
        "operators/OneHot/v11/float32/basic": "unsupported: Only constant depth",
        "operators/TopK/v11/float32/shapes/shape:long/const:no": "unsupported: must be a constant",
        "operators/AveragePool/v11/float32/sizes/image:4d": "unsupported: pooling is supported",
        "operators/Shape/v13/float32/basic": "pass",
        "operators/BatchNormalization/v6/float16/inference/momentum:omitted": "pass",
        "operators/BatchNormalization/v15/float32/training/momentum:0.9": "wrong: running_mean",
    }
    expect("tvm", EVERY_RUNTIME | own)


def test_tinygrad_keeps_bfloat16_and_runs_the_optimizers(expect):
    own = {
        NEW_OPERATOR: "unsupported: NotImplementedError",
        BFLOAT16: "pass",
        "operators/Momentum/v1/float32/update/count:3": "pass",
        "operators/Size/v13/float32/basic": "pass",
        "operators/ImageDecoder/v20/uint8/formats/encode:png/pixel_format:omitted": "wrong: [5, 4, 3]",
        "graphs/Relu/v13/float32/dynamic_dimensions/dimensions:symbolic": "pass",
    }
    expect("tinygrad", EVERY_RUNTIME | own)


def test_tinygrad_is_not_blamed_for_a_compiler_without_bfloat16(expect, cli, tmp_path):
    compiler = tmp_path / "old-clang"
    compiler.write_text('#!/bin/sh\nexec clang -D__bf16=no_such_type "$@"\n')
    compiler.chmod(0o755)
    cli.variables["CC"] = str(compiler)
    expect("tinygrad", {"operators/EyeLike/v22/bfloat16/basic": "harness_error: CalledProcessError"})


def test_iree_keeps_float64_and_unsigned_types(expect):
    own = {
        NEW_OPERATOR: "unsupported: failed to legalize operation",
        "operators/Sub/v13/float64/basic": "pass",
        "operators/Cos/v22/float64/basic": "pass",
        "operators/Sub/v14/uint8/basic": "pass",
        "graphs/Conv/v13/float32/in_blocked_layout/then:MaxPool-dilated/channels:20": "pass",
        "operators/Constant/v11/string/basic": "unsupported: Unsupported builtin tensor type",
        "operators/DepthToSpace/v13/string/basic": "error: The compiler then crashed.",
    }
    expect("iree", EVERY_RUNTIME | own)


def test_emx_onnx_cgen_is_told_open_dimensions_and_keeps_large_weights(expect, cli):
    own = {NEW_OPERATOR: "unsupported: UnsupportedOpError", OPEN_DIMENSIONS: "pass", STRINGS: "pass"}
    own["graphs/Relu/v13/float32/empty_batch"] = "unsupported: must be a positive integer"
    own[SHARED_DIMENSION] = "pass"
    expect("emx-onnx-cgen", EVERY_RUNTIME | own)
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 13]>
        g (float[n, 200] x) => (float[n, 200] y) { y = MatMul(x, w) }""")
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "?"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(200, dtype=np.float32), "w"))
    onnx.save(model, cli.cwd / "model.onnx")
    assert "Nothing goes wrong" in cli("diagnose", "model.onnx", "--runner", "emx-onnx-cgen").out


@pytest.mark.parametrize(
    ("runner", "from_int4"), [("onnxruntime-node", "unsupported"), ("onnxruntime-web", "pass")]
)
def test_a_javascript_worker_carries_wide_integers_and_strings(expect, runner, from_int4):
    own = {
        NEW_OPERATOR: "unsupported: Unsupported model IR version",
        "operators/SequenceLength/v11/seq-float32/basic": "unsupported",
        "operators/DictVectorizer/v1/map-string-float32/by_vocabulary/present:some": "unsupported",
        "operators/Add/v13/int64/wide": "pass",
        STRINGS: "pass",
        FROM_INT4: from_int4,
    }
    expect(runner, EVERY_RUNTIME | own)


def test_an_execution_provider_leaves_no_node_to_the_cpu(expect):
    """The package from PyPI has this provider, which runs no standard operator."""
    expected = {"operators/Sub/v13/float32/basic": "unsupported: fallback to CPU EP"}
    expect("onnxruntime:provider=AzureExecutionProvider", expected)
