"""Reductions, windows, quantization and sampling, against values worked by hand."""

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.oracle import best_values, evaluate


def build(node, opset, feeds):
    outputs = node.partition("=")[0]
    text = f'<opset_import: ["": {opset}]> g ({", ".join(feeds)}) => ({outputs}) {{ {node} }}'
    arrays = {name: x if hasattr(x, "dtype") else np.array(x, np.float32) for name, x in feeds.items()}
    return parser.parse_model(text), arrays


def run(node, opset, **feeds):
    return best_values(*build(node, opset, feeds))[-1]


def test_integer_reductions_keep_every_bit():
    x = np.array([2**62 - 3, 2**62 - 1])
    assert run("y = ReduceSum (x)", 13, x=x).item() == 2**63 - 4
    assert run("y = ReduceMean (x)", 13, x=x).item() == 2**62 - 2


def test_log_sum_exp_of_integers_is_truncated_at_the_end():
    assert run("y = ReduceLogSumExp (x)", 18, x=np.array([9, 9, 8, 8], np.int32)).item() == 10


def test_no_boolean_is_greater_than_false_or_less_than_true():
    assert run("y = ReduceMax (x)", 20, x=np.zeros(0, bool)).tolist() == [False]
    assert run("y = ReduceMin (x)", 20, x=np.zeros(0, bool)).tolist() == [True]


def test_einsum_sums_an_ellipsis_that_the_output_lacks():
    assert run('y = Einsum <equation = "...i->i"> (x)', 12, x=[[1, 2], [3, 4]]).tolist() == [4, 6]


@pytest.mark.parametrize(("side", "expected"), [("UPPER", [1000, 1, 10, 100]), ("LOWER", [0, 1000, 1, 10])])
def test_same_padding_reckons_with_the_dilated_kernel(side, expected):
    node = f'y = Conv <auto_pad = "SAME_{side}", dilations = [3]> (x, w)'
    # The kernel spans four, so one side gets two zeros. Only its first element has weight.
    y = run(node, 11, x=[[[1000, 1, 10, 100, 7]]], w=[[[1, 0]]])
    assert y[0, 0].tolist() == [0, *expected]


@pytest.mark.parametrize("seed", range(12))
def test_the_convolutions_are_their_formulas_term_by_term(seed):
    rng = np.random.default_rng(seed)
    rank, group = 1 + seed % 3, 1 + seed % 2
    kernel, strides, dilations = rng.integers(1, 3, (3, rank), endpoint=True)
    begins, ends = rng.integers(0, 2, (2, rank))
    places = rng.integers(3, 5, rank)
    image = (places - 1) * strides + (kernel - 1) * dilations + 1 - begins - ends
    x, z = rng.normal(size=(2, 2 * group, *image)), rng.normal(size=(2, 3 * group, *places))
    w, b = rng.normal(size=(3 * group, 2, *kernel)), rng.normal(size=3 * group)

    convolved, transposed = np.zeros(z.shape), np.zeros(x.shape)
    for m, *o in np.ndindex(z.shape[1:]):
        convolved[:, m, *o] = b[m]
        for c, *k in np.ndindex(w.shape[1:]):
            channel, i = m // 3 * 2 + c, o * strides + k * dilations - begins
            if ((i >= 0) & (i < image)).all():
                convolved[:, m, *o] += x[:, channel, *i] * w[m, c, *k]
                transposed[:, channel, *i] += z[:, m, *o] * w[m, c, *k]

    pads = begins.tolist() + ends.tolist()
    placement = (
        f"<group = {group}, strides = {strides.tolist()}, dilations = {dilations.tolist()}, pads = {pads}>"
    )
    assert run(f"y = Conv {placement} (x, w, b)", 22, x=x, w=w, b=b) == pytest.approx(convolved)
    assert run(f"y = ConvTranspose {placement} (z, w)", 22, z=z, w=w) == pytest.approx(transposed)


def test_conv_transpose_is_the_adjoint_of_conv():
    rng = np.random.default_rng(0)
    x, w, y = (rng.normal(size=shape) for shape in ((2, 4, 7, 8), (6, 2, 3, 2), (2, 6, 4, 3)))
    placement = "<group = 2, strides = [2, 3], dilations = [1, 2], pads = [2, 0, 0, 1]>"
    forward = run(f"y = Conv {placement} (x, w)", 11, x=x, w=w)
    backward = run(f"y = ConvTranspose {placement} (x, w)", 11, x=y, w=w)
    assert np.vdot(forward, y) == pytest.approx(np.vdot(x, backward))


def test_deform_conv_interpolates_in_one_dimension():
    node = "y = DeformConv <pads = [1, 1]> (x, w, offset)"
    y = run(node, 19, x=[[[4, 8]]], w=[[[2]]], offset=[[[0.25, 0.5, 0.75, -9]]])
    assert y.tolist() == [[[2, 12, 4, 0]]]


def test_column_major_indices_count_down_the_columns():
    node = "y, i = MaxPool <kernel_shape = [2, 2], storage_order = 1> (x)"
    assert run(node, 12, x=[[[[1, 9, 2], [3, 4, 10]]]]).tolist() == [[[[2, 5]]]]


@pytest.mark.parametrize(("opset", "is_open"), [(12, True), (22, False)])
def test_only_opset_22_says_to_drop_a_window_that_starts_in_the_padding(opset, is_open):
    node = "y = MaxPool <kernel_shape = [2], strides = [2], pads = [0, 1], ceil_mode = 1> (x)"
    answer = evaluate(*build(node, opset, {"x": [[[1, 2, 3, 4]]]}))
    assert answer.outputs[0].value.tolist() == [[[2, 4]]]
    assert bool(answer.unspecified) == is_open


def test_a_tie_is_rounded_before_an_odd_zero_point_is_added():
    y = run("y = QuantizeLinear (x, s, z)", 13, x=[0.5, 1.5, 2.5, 1e30], s=1, z=np.array(1, np.int8))
    assert y.tolist() == [1, 3, 3, 127]


def test_a_vector_of_parameters_is_per_row_on_the_left_and_per_column_on_the_right():
    a, b = np.array([[3, 4], [5, 6]], np.uint8), np.array([[2, 1], [1, 3]], np.uint8)
    zeros = {"az": np.array([1, 5], np.uint8), "bz": np.array([0, 1], np.uint8)}
    assert run("y = MatMulInteger (a, b, az, bz)", 10, a=a, b=b, **zeros).tolist() == [[7, 6], [1, 2]]


def test_a_crop_to_the_same_size_still_crops():
    node = (
        'y = Resize <mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize"> (x, roi, "", n)'
    )
    assert run(node, 13, x=[0, 4, 8], roi=[0.5, 1], n=np.array([3])).tolist() == [4, 6, 8]


def test_complex_elements_are_interpolated_part_by_part():
    node = 'y = Resize <mode = "linear"> (x, "", scales)'
    assert run(node, 13, x=np.array([4, 4j], np.complex64), scales=[2]).tolist() == [4, 3 + 1j, 1 + 3j, 4j]


def test_grid_sample_truncates_an_integer_result():
    node = "y = GridSample <align_corners = 1> (x, grid)"
    assert run(node, 20, x=np.array([[[-10, 5]]], np.int8), grid=[[[-0.5], [0.75]]]).tolist() == [[[-6, 3]]]


def test_a_box_whose_score_equals_the_threshold_is_kept():
    limits = {"n": np.array(5), "overlap": 0.5, "least": 0.25}
    node = "y = NonMaxSuppression (boxes, scores, n, overlap, least)"
    y = run(node, 11, boxes=[[[0, 0, 1, 1], [2, 2, 3, 3]]], scores=[[[0.125, 0.25]]], **limits)
    assert y.tolist() == [[0, 0, 1]]


POOL = "y = AveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = {}> (x)"
NEAREST = 'y = Resize <nearest_mode = "{}", exclude_outside = 1> (x, "", scales)'
CROP = 'y = Resize <coordinate_transformation_mode = "tf_crop_and_resize"> (x, {}, "", sizes)'
REFLECT = 'y = Pad <mode = "reflect"> (x, pads)'
PRODUCT = 'y = Einsum <equation = "...i,...i->..."> (a, b)'


@pytest.mark.parametrize(
    ("node", "feeds", "is_open"),
    [
        (POOL.format(1), {"x": [[[1, 2, 3]]]}, True),
        (POOL.format(0), {"x": [[[1, 2, 3]]]}, False),
        (POOL.format(1), {"x": [[[1, 2, 3, 4]]]}, False),
        (NEAREST.format("floor"), {"x": [1, 2], "scales": [2]}, True),
        (NEAREST.format("round_prefer_floor"), {"x": [1, 2], "scales": [2]}, False),
        (CROP.format('""'), {"x": [1, 2], "sizes": np.array([2])}, True),
        (CROP.format("roi"), {"x": [1, 2], "roi": [0, 1], "sizes": np.array([2])}, False),
        (REFLECT, {"x": [1], "pads": np.array([1, 0])}, True),
        (REFLECT, {"x": [1, 2], "pads": np.array([2, 0])}, False),
        (PRODUCT, {"a": [[1, 2]], "b": [[3]]}, True),
        (PRODUCT, {"a": [[1, 2]], "b": [[3, 4], [5, 6]]}, False),
    ],
)
def test_what_the_text_is_silent_on_is_open_and_its_neighbour_is_not(node, feeds, is_open):
    assert bool(evaluate(*build(node, 18, feeds)).unspecified) == is_open


@pytest.mark.parametrize("words", [2, 3, 4])
def test_unpack_needs_exactly_the_words_that_its_count_takes(words):
    feeds = {"x": np.zeros(words, np.uint8), "count": np.array(8)}
    assert bool(evaluate(*build("y = Unpack <bits = 3> (x, count)", 29, feeds)).unspecified) == (words != 3)
