"""Each importer's adapter, on its real backend."""

import os

import pytest

pytestmark = pytest.mark.slow

EVERY_IMPORTER = {
    "operators/Sub/v13/float32/basic": "pass",
    "graphs/Wiring/v13/float32/signature/form:outputs-out-of-order": "pass",
    "graphs/Initializers/v13/float32/external/layout:own-files": "pass",
    "graphs/Initializers/v13/float32/default/operator:Add/order:fed": "unsupported: has an initializer",
}
NEW_OPERATOR = "operators/Unpack/v29/uint8/codes/bits:3"
WIDE_INTEGERS = "operators/Add/v13/int64/wide"
WIDE_MOD = "operators/Mod/v13/uint64/wide/fmod:0"


@pytest.mark.parametrize("runner", ["onnx2torch", "onnx2pytorch"])
def test_a_pytorch_importer_runs_for_inference_and_keeps_bfloat16(expect, runner):
    own = {
        NEW_OPERATOR: "unsupported: NotImplementedError",
        "operators/BatchNormalization/v9/float32/inference/momentum:omitted": "pass",
        "operators/Dropout/v13/float32/inference/ratio:0.75": "pass",
        "operators/Neg/v13/bfloat16/basic": "pass",
        "operators/RoiAlign/v10/float32/bins/output_height:2/output_width:3/sampling_ratio:2": "pass",
    }
    expect(runner, EVERY_IMPORTER | own)


def test_an_importer_is_not_blamed_for_a_torchvision_without_its_operators(cli):
    case = "operators/NonMaxSuppression/v11/float32/formats/center_point_box:omitted/flipped:no/const:yes"
    row = cli.run(case, "--runner", "onnx2torch")[case, "onnx2torch"]
    assert row.status == ("harness_error" if "custom C++ ops" in row.message else "pass")


def test_jaxonnxruntime_computes_in_64_bits(expect):
    own = {
        NEW_OPERATOR: "unsupported: NotImplementedError",
        WIDE_INTEGERS: "pass",
        "operators/Sub/v13/float64/basic": "pass",
        "operators/Clip/v13/float32/between/low:2/high:5/const:no": "pass",
        "operators/OneHot/v11/float32/axes/axis:0/const:no": "wrong",
        "operators/MaxPool/v12/float32/dilated_ceiling": "unsupported: ceil_mode",
    }
    expect("jaxonnxruntime", EVERY_IMPORTER | own)


def test_onnx_tf_casts_nothing_by_default(expect):
    expect("onnx-tf", EVERY_IMPORTER | {WIDE_MOD: "unsupported"})


def test_onnx_tf_refuses_where_it_states_a_limit(expect):
    cases = [
        "operators/Conv/v11/float32/window/strides:2,3/pads:2,0,1,1/dilations:2,3",
        "operators/ConvTranspose/v11/float32/window/strides:2,3/pads:2,0,1,1/dilations:2,3",
        "operators/SplitToSequence/v11/float32/keepdims_ignored/split:scalar",
    ]
    expect("onnx-tf", dict.fromkeys(cases, "unsupported"))


def test_onnx_tf_does_not_give_one_model_the_recurrent_cell_of_another(expect):
    directions = "operators/LSTM/v7/float32/directions/direction:"
    expect("onnx-tf", {directions + direction: "pass" for direction in ("omitted", "forward", "reverse")})


def test_onnx_tf_with_automatic_casts_says_what_it_lost(expect):
    expected = {"operators/Sub/v13/float32/basic": "pass", WIDE_MOD: "wrong: Casts uint64 to int64."}
    expect("onnx-tf:autocast", expected)


@pytest.mark.parametrize(
    ("runner", "lone_concat"),
    [("onnx2tf", "unsupported: unresolved custom op"), ("onnx2tf:simplified", "pass")],
)
def test_onnx2tf_has_its_layout_restored_but_not_its_types(expect, runner, lone_concat):
    group_norm = (
        "vendor/GroupNorm/v1/float32/groups/parameters:float32/activation:1/channels_last:0/epsilon:0.5"
    )
    own = {
        NEW_OPERATOR: "unsupported: unresolved custom op",
        "operators/Conv/v11/float32/basic/image:2d/placed:no": "pass",
        "operators/Atan/v7/float32/shapes/shape:scalar": "pass",
        "operators/Cosh/v9/float32/shapes/shape:scalar": "pass",
        "graphs/GridSample/v16/float32/dynamic_dimensions/dimensions:unknown": "pass",
        "graphs/Resize/v13/float32/unknown_rank": "pass",
        WIDE_INTEGERS: "wrong: got int32",
        "quantization/Conv/v13/float32/channels_last/form:plain": "harness_error: fits its shape both",
        "operators/Elu/v6/float64/basic": "unsupported: Only float32",
        "operators/Floor/v13/float64/basic": "unsupported: kTfLiteFloat32",
        "operators/GRU/v7/float32/directions/direction:omitted": "unsupported: must be constant",
        "graphs/Identities/v13/float32/removable/form:Concat/place:inside": lone_concat,
        group_norm: "unsupported: CUDA must be available",
    }
    expect(runner, EVERY_IMPORTER | own)


@pytest.mark.skipif(not os.environ.get("SINGA_PYTHON"), reason="SINGA_PYTHON names no interpreter with SINGA")
def test_singa_imports_and_its_faults_are_its_own(expect):
    own = {
        NEW_OPERATOR: "unsupported",
        "operators/Det/v11/float32/batches/batch:none/order:3": "unsupported: not support",
        "operators/Abs/v13/int32/basic": "crash: Abs not Implemented",
        WIDE_INTEGERS: "wrong",
        "operators/MaxPool/v11/float32/window/strides:omitted/pads:omitted/dilations:2,3": "wrong",
    }
    expect("singa", EVERY_IMPORTER | own, python=os.environ["SINGA_PYTHON"])
