"""A limit that a backend states is a refusal, whatever the class of its exception. A stumble is an error."""

import pytest

pytestmark = pytest.mark.slow

CUBIC_IN_3D = "operators/GridSample/v20/float32/ranks/rank:3/method:cubic"


@pytest.mark.parametrize(
    ("runner", "case", "outcome"),
    [
        ("onnxruntime", CUBIC_IN_3D, "unsupported: Only support"),
        ("onnxruntime-node", CUBIC_IN_3D, "unsupported: Only support"),
        ("reference", "operators/DeformConv/v22/float32/shapes/image:1d", "unsupported: not implemented yet"),
        ("opencv", "operators/LRN/v13/float32/window/size:2", "unsupported: supports only"),
        (
            "tract",
            "operators/LSTM/v22/float64/directions/direction:bidirectional",
            "unsupported: only supports",
        ),
        ("onnx2torch", "operators/EyeLike/v9/float32/output_type/dtype:uint16", "unsupported: not supported"),
        ("onnx2pytorch", CUBIC_IN_3D, "unsupported: only supports"),
        ("onnx2pytorch", "operators/OneHot/v28/string/axes/axis:-1/const:no", "error: unsupported operand"),
        (
            "onnxoptimizer",
            "operators/ConstantOfShape/v20/float8e4m3fn/basic",
            "unsupported: no supported data",
        ),
    ],
)
def test_a_stated_limit_is_a_refusal(expect, runner, case, outcome):
    expect(runner, {case: outcome})
