"""What some operators' texts ask of their inputs, and neither ONNX's checker nor the oracle looks at."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

Shape = tuple[int, ...]
Rule = Callable[[Sequence[Shape], Shape, Mapping[str, Any]], bool]
"""Of the shapes of the inputs that are present, that of the first output, and the attributes."""


def _has_the_batches_of_its_data(inputs: Sequence[Shape], _: Shape, attributes: Mapping[str, Any]) -> bool:
    (data, indices), count = inputs, attributes.get("batch_dims", 0)
    return data[:count] == indices[:count]


def _has_an_update_for_each_index(inputs: Sequence[Shape], *_: Any) -> bool:
    _data, indices, updates = inputs
    return updates == indices


def _has_a_slice_for_each_index(inputs: Sequence[Shape], *_: Any) -> bool:
    data, indices, updates = inputs
    return updates == indices[:-1] + data[indices[-1] :]


def _has_keys_and_values_for_each_query(inputs: Sequence[Shape], *_: Any) -> bool:
    q, k, v = inputs[:3]
    return q[0] == k[0] and k[:-1] == v[:-1]


def _has_something_to_sample(inputs: Sequence[Shape], *_: Any) -> bool:
    return 0 not in inputs[0]


def _has_a_scale_for_each_part(inputs: Sequence[Shape], _: Shape, attributes: Mapping[str, Any]) -> bool:
    """One for the tensor, one for each place along an axis, or one for each block."""
    x, scale, *zero_point = inputs
    axis, block = attributes.get("axis", 1), attributes.get("block_size", 0)
    if zero_point not in ([], [scale]):
        return False
    if not (scale or block):
        return True
    parts = list(x)
    parts[axis] = -(-x[axis] // (block or 1))
    return scale == (tuple(parts) if block else (x[axis],))


def _has_a_fitting_kernel(inputs: Sequence[Shape], _: Shape, attributes: Mapping[str, Any]) -> bool:
    x, w = inputs[:2]
    group = attributes.get("group", 1)
    return (
        tuple(attributes.get("kernel_shape", w[2:])) == w[2:]
        and w[0] % group == 0
        and x[1] in (w[0], w[1] * group)
    )


def _is_a_sound_convolution(inputs: Sequence[Shape], y: Shape, attributes: Mapping[str, Any]) -> bool:
    return _has_a_fitting_kernel(inputs, y, attributes) and (len(inputs) < 3 or inputs[2] == y[1:2])


def _has_weights_for_each_gate(
    gates: int, inputs: Sequence[Shape], _: Shape, attributes: Mapping[str, Any]
) -> bool:
    x, w, r = inputs[:3]
    directions, hidden = (
        1 + (attributes.get("direction") == b"bidirectional"),
        attributes.get("hidden_size", r[2]),
    )
    return w == (directions, gates * hidden, x[2]) and r == (directions, gates * hidden, hidden)


def _has_a_count_for_each_axis(inputs: Sequence[Shape], *_: Any) -> bool:
    x, repeats = inputs
    return repeats == (len(x),)


def _drops_a_share(inputs: Sequence[Shape], _: Shape, parameters: Mapping[str, Any]) -> bool:
    """A ratio that a node computes could be anything."""
    return bool(0 <= parameters.get("ratio", len(inputs) - 1) < 1)


def _crops_no_more_than_there_is(inputs: Sequence[Shape], _: Shape, parameters: Mapping[str, Any]) -> bool:
    return bool(-min(parameters.get("pads", ()), default=0) <= min(inputs[0], default=0))


RULES: dict[str, Rule] = {
    "Attention": _has_keys_and_values_for_each_query,
    "Conv": _is_a_sound_convolution,
    "ConvInteger": _has_a_fitting_kernel,
    "ConvTranspose": _is_a_sound_convolution,
    "DeformConv": _has_a_fitting_kernel,
    "DequantizeLinear": _has_a_scale_for_each_part,
    "Dropout": _drops_a_share,
    "GatherND": _has_the_batches_of_its_data,
    "GRU": partial(_has_weights_for_each_gate, 3),
    "LSTM": partial(_has_weights_for_each_gate, 4),
    "Pad": _crops_no_more_than_there_is,
    "QuantizeLinear": _has_a_scale_for_each_part,
    "RNN": partial(_has_weights_for_each_gate, 1),
    "Resize": _has_something_to_sample,
    "ScatterElements": _has_an_update_for_each_index,
    "ScatterND": _has_a_slice_for_each_index,
    "Tile": _has_a_count_for_each_axis,
}
