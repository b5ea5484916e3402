"""Operators that move, index and iterate over elements, against values worked by hand from the text."""

import numpy as np
import onnx
import pytest

from onnx_conformance.oracle import best_values, evaluate
from onnx_conformance.spec.types import DTYPES


def model(nodes, opset, outputs="y"):
    declared = ", ".join(f"float {name}" for name in outputs.split())
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}]> g () => ({declared}) {{ {nodes} }}'
    )


def arrays(feeds):
    return {name: np.asarray(value) for name, value in feeds.items()}


def run(nodes, opset, outputs="y", **feeds):
    return [y.tolist() for y in best_values(model(nodes, opset, outputs), arrays(feeds))]


def answer(nodes, opset, outputs="y", **feeds):
    return evaluate(model(nodes, opset, outputs), arrays(feeds))


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (-1, -(2**63), -1, [3, 2, 1, 0]),
        (-9, -9, -1, [0]),
        (2, 2**63 - 1, -1, []),
        (9, -1, -1, []),
        (-9, 9, 3, [0, 3]),
    ],
)
def test_slice_clamps_by_the_direction_of_its_step(start, end, step, expected):
    assert run('y = Slice(x, a, b, "", c)', 13, x=range(4), a=[start], b=[end], c=[step]) == [expected]


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_agrees_with_numpy_even_beyond_the_axis(mode):
    x = np.arange(1, 7).reshape(2, 3)
    expected = np.pad(x, [(1, 5), (7, 0)], mode).tolist()
    assert run(f'y = Pad<mode = "{mode}">(x, pads)', 19, x=x, pads=[1, 7, 5, 0]) == [expected]


def test_pad_removes_before_it_wraps():
    found = answer('y = Pad<mode = "wrap">(x, p)', 19, x=range(5), p=[2, -1])
    assert (found.outputs[0].value.tolist(), found.unspecified) == ([2, 3, 0, 1, 2, 3], ())


def test_opset_1_forms():
    x = np.array([[1.0, 2.0]], np.float32)
    assert run("y = Concat(x, x)", 1, x=x) == [[[1, 2, 1, 2]]]
    assert run("y = Tile(x, n, axis)", 1, x=x, n=2.0, axis=0.0) == [[[1, 2], [1, 2]]]
    assert run("y, z = Split<axis = 1>(x, n)", 1, "y z", x=x, n=[1.0, 1.0]) == [[[1]], [[2]]]
    assert run("y = Pad<paddings = [0, 0, 0, 1], value = 7.0>(x)", 1, x=x) == [[[1, 2, 7]]]


def test_range_admits_repeated_addition_but_not_a_narrower_type():
    start, delta = np.float32(0.7), np.float32(0.3)
    (y,) = answer("y = Range(a, b, c)", 11, a=start, b=np.float32(60.5), c=delta).outputs
    added = np.cumsum([start, *[delta] * 199], dtype=np.float32)
    assert not y.rejects(added).any()
    assert y.rejects(added.astype(np.float16).astype(np.float32)).any()


def test_range_rejects_a_float16_sum_that_stalls():
    (y,) = answer("y = Range(a, b, c)", 27, a=np.float16(2048), b=np.float16(2064), c=np.float16(0.5)).outputs
    assert y.rejects(np.full(32, 2048, np.float16)).any()


def test_scatter_mean_counts_the_data_once_and_rounds_integers_down():
    nodes = 'y = ScatterElements<reduction = "mean">(x, i, u)'
    assert run(nodes, 29, x=[-1, 2**60 + 1, 5], i=[0, 1, 0], u=[-2, 2**60 + 2, -2]) == [[-2, 2**60 + 1, 5]]


def test_scatter_leaves_no_room_on_untouched_elements():
    (y,) = answer('y = ScatterND<reduction = "add">(x, i, u)', 18, x=[0.1, 0.1], i=[[0]], u=[0.2]).outputs
    assert y.rejects(np.nextafter(y.value, 1)).tolist() == [False, True]


def test_non_zero_of_a_scalar_has_no_rows():
    assert answer("y = NonZero(x)", 13, x=3.0).outputs[0].value.shape == (0, 1)


def test_unique_slices_in_order_of_first_occurrence():
    found = run("y, i, j, n = Unique<axis = 1, sorted = 0>(x)", 11, "y i j n", x=[[2, 1, 2, 1], [0, 5, 0, 4]])
    assert found == [[[2, 1, 1], [0, 5, 4]], [0, 1, 3], [0, 1, 0, 2], [2, 1, 1]]


@pytest.mark.parametrize(("cond", "expected"), [('""', [0, 1, 2]), ("go", [0])])
def test_a_loop_heeds_its_bodys_condition_only_if_it_has_a_cond_input(cond, expected):
    body = "b (int64 i, bool c) => (bool more, int64 step) { more = Identity(stop)  step = Identity(i) }"
    assert run(f"y = Loop<body = {body}>(n, {cond})", 16, n=3, go=True, stop=False) == [expected]


def test_scan_8_runs_each_batch_entry_for_its_own_length_and_frees_the_padding():
    body = "b (int64 s, int64 e) => (int64 t, int64 o) { t = Add(s, e)  o = Identity(t) }"
    nodes = f"y, z = Scan<num_scan_inputs = 1, body = {body}>(n, s0, x)"
    state, scanned = answer(nodes, 8, "y z", n=[1, 2], s0=[10, 20], x=[[1, 2], [3, 4]]).outputs
    assert state.value.tolist() == [11, 27]
    assert scanned.rejects(np.array([[11, 99], [23, 99]])).tolist() == [[False, False], [False, True]]


def test_bit_cast_reads_four_bits_as_four_bits():
    x = np.array([-1, -8, 3], DTYPES["int4"])
    assert run("y = BitCast<to = 21>(x)", 26, x=x) == [[15, 8, 3]]
    assert run("y = BitCast<to = 23>(x)", 26, x=x) == [[-6, 0, 1.5]]


@pytest.mark.parametrize("word", [2, 12])
@pytest.mark.parametrize(("radix", "group_size"), [(3, 39), (256, 7), (11, 2)])
def test_unpack_undoes_pack(radix, group_size, word):
    x = np.random.default_rng(0).integers(0, radix, (50, 2)).astype(np.uint8)
    common = f"axis = 0, radix = {radix}, group_size = {group_size}"
    nodes = f"p = Pack<{common}, output_type = {word}>(x)  y = Unpack<{common}>(p, n)"
    assert run(nodes, 29, x=x, n=50) == [x.tolist()]


def test_a_zero_that_trilu_fills_in_may_have_either_sign_and_one_that_it_keeps_may_not():
    [y] = answer("y = Trilu(x)", 14, x=np.float32([[0, 1], [-2, 3]])).outputs
    assert y.rejects(np.float32([[-0.0, 1], [-0.0, 3]])).tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize(("opset", "is_open"), [(11, False), (13, False), (18, False), (19, True)])
def test_a_wide_reflection_is_scored_where_the_text_has_an_example_of_it(opset, is_open):
    found = answer('y = Pad <mode = "reflect"> (x, pads)', opset, x=[[1.0, 1.2]], pads=[0, 2, 0, 0])
    assert found.outputs[0].value.tolist() == [[1.0, 1.2, 1.0, 1.2]]
    assert bool(found.unspecified) == is_open
