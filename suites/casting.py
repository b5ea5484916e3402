"""What the operator suite and the type suite share about Cast."""

from typing import Any

import numpy as np
from onnx import TensorProto

from onnx_conformance.cases import Call, Draw, call
from onnx_conformance.spec.types import Array, DType, is_integer, limits, number_of, round_to


def cast_call(draw: Draw, x: Array, to: DType, **attributes: Any) -> Call:
    """A call of Cast, in any version, or of CastLike."""
    if draw.schema.name == "CastLike":
        return call(x, draw.of(to).tensor((1,)), **attributes)
    number: Any = number_of(to)
    return call(x, to=TensorProto.DataType.Name(number) if draw.version == 1 else number, **attributes)


def common(draw: Draw, to: DType) -> Array:
    """Short numbers that both types hold exactly, in the case's type."""
    numbers = np.array([1, 0, 2, -1, 0.5, 4, -2, 3, -1.5, 6, 0.25, 7, -8, 15, 64, 100, -96, 1024])
    for dtype in (draw.dtype, to):
        if is_integer(dtype) or dtype == bool:
            numbers = numbers[
                (numbers == np.trunc(numbers)) & (numbers >= limits(dtype)[0]) & (numbers <= limits(dtype)[1])
            ]
        elif dtype != object:
            numbers = numbers[round_to(numbers, dtype).astype(np.float64) == numbers]
    numbers = np.resize(numbers, 19)  # An odd length leaves the last byte of a packed type part empty.
    if draw.dtype == object:
        return draw.array([f"{number:g}" for number in numbers])
    return draw.array(numbers if draw.is_float else numbers.astype(np.int64))
