"""What some operators' texts ask of their inputs' shapes, and neither ONNX's checker nor the oracle looks at."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

Shape = tuple[int, ...]
Rule = Callable[[Sequence[Shape], Shape, Mapping[str, Any]], bool]
"""Of the shapes of the inputs that are present, that of the first output, and the attributes."""


def _has_a_bias_for_each_channel(inputs: Sequence[Shape], y: Shape, _: Mapping[str, Any]) -> bool:
    return len(inputs) < 3 or inputs[2] == y[1:2]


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


RULES: dict[str, Rule] = {
    "Attention": _has_keys_and_values_for_each_query,
    "Conv": _has_a_bias_for_each_channel,
    "ConvTranspose": _has_a_bias_for_each_channel,
    "DequantizeLinear": _has_a_scale_for_each_part,
    "GatherND": _has_the_batches_of_its_data,
    "QuantizeLinear": _has_a_scale_for_each_part,
    "Resize": _has_something_to_sample,
    "ScatterElements": _has_an_update_for_each_index,
    "ScatterND": _has_a_slice_for_each_index,
}
