"""DequantizePacked against GGML's own decoder, and by hand for the formats that it lacks."""

import numpy as np
import pytest
from gguf import GGMLQuantizationType, quants
from onnx import parser

from onnx_conformance.oracle import best_values
from onnx_conformance.oracle.operators.packed import FORMATS, _codebook

NOT_IN_GGUF = ("q8_1", "q8_k", "q1_0", "q2_0")


def unpack(name, payload, count):
    node = f'y = DequantizePacked <format = "gguf:{name}", shape = [{count}]> (x)'
    model = parser.parse_model(f'<opset_import: ["": 29]> g (uint8[] x) => (y) {{ {node} }}')
    return best_values(model, {"x": np.array(payload, np.uint8)})[0]


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in NOT_IN_GGUF])
def test_random_blocks_decode_as_in_ggml(name):
    payload = np.random.default_rng(0).integers(0, 256, 40 * FORMATS[name][0], np.uint8)
    with np.errstate(all="ignore"):
        expected = quants.dequantize(payload, GGMLQuantizationType[name.upper()])
    np.testing.assert_array_equal(unpack(name, payload, expected.size), expected)


@pytest.mark.parametrize(
    ("name", "payload", "count", "first"),
    [
        ("q8_1", [0x00, 0x40, 9, 9, 1, 255, 128, *[0] * 29], 32, [2, -2, -256, 0]),
        ("q8_k", [0, 0, 0, 0x40, 1, 255, 128, *[0] * 253, *[9] * 32], 256, [2, -2, -256, 0]),
        ("q1_0", [0x00, 0x40, 0b0110, *[0] * 15], 128, [-2, 2, 2, -2]),
        ("q2_0", [0x00, 0x40, 0b11100100, *[0] * 15], 64, [-2, 0, 2, 4]),
    ],
)
def test_a_block_with_a_scale_of_two_decodes_as_by_hand(name, payload, count, first):
    assert unpack(name, payload, count)[:4].tolist() == first


@pytest.mark.parametrize("name", ["IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S", "IQ1_S"])
def test_every_row_of_a_codebook_is_that_of_ggml(name):
    layout = getattr(quants, name)
    layout.init_grid()
    np.testing.assert_array_equal(_codebook(name), layout.grid.reshape(layout.grid_shape), strict=True)
