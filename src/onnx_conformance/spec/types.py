"""ONNX's types, by the names that ids use: `float32`, `seq-int64`, `optional-seq-bool`, `map-string-float32`."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import TensorProto, TensorShapeProto, TypeProto, helper

Array = NDArray[Any]
DType = np.dtype[Any]

_RENAMED = {"float": "float32", "double": "float64"}

DTYPES: dict[str, DType] = {
    _RENAMED.get(name.lower(), name.lower()): helper.tensor_dtype_to_np_dtype(number)
    for name, number in TensorProto.DataType.items()
    if number != TensorProto.UNDEFINED
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_FLOATS = frozenset(dtype for name, dtype in DTYPES.items() if "float" in name)
_INTEGERS = frozenset(dtype for name, dtype in DTYPES.items() if "int" in name)


def name_of(dtype: DTypeLike) -> str:
    return _NAMES[np.dtype(dtype)]


def number_of(dtype: DTypeLike) -> int:
    """The value of `TensorProto.DataType`, as attributes such as `to` hold it."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def dtype_of(number: int) -> DType:
    return helper.tensor_dtype_to_np_dtype(number)


def element_of(name: str) -> DType:
    """The dtype of a tensor type, or of the tensors inside a sequence, an optional or a map."""
    return DTYPES[name.rpartition("-")[2]]


@cache
def is_native(dtype: DType) -> bool:
    """Whether the type is numpy's own, and not one of ml_dtypes'."""
    return dtype.type.__module__ == "numpy"


def is_float(dtype: DType) -> bool:
    return dtype in _FLOATS


def is_integer(dtype: DType) -> bool:
    return dtype in _INTEGERS


@cache
def limits(dtype: DType) -> tuple[Any, Any]:
    """The least and the greatest finite value, as Python numbers."""
    if is_float(dtype):
        return float(ml_dtypes.finfo(dtype).min), float(ml_dtypes.finfo(dtype).max)
    if is_integer(dtype):
        return int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max)
    return 0, 1


@cache
def epsilon(dtype: DType) -> float:
    """The ULP of 1.0."""
    return float(ml_dtypes.finfo(dtype).eps)


@cache
def smallest_normal(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).smallest_normal)


def ulp(x: ArrayLike, dtype: DType, times: float = 1) -> Array:
    """The spacing of a float type at each value, as if the type never overflowed."""
    _, exponent = np.frexp(np.fmax(np.abs(x), smallest_normal(dtype)))
    return np.ldexp(times * epsilon(dtype) / 2, exponent)


@np.errstate(all="ignore")
def round_to(x: ArrayLike, dtype: DType) -> Array:
    """Reals rounded once, to nearest even. ml_dtypes' own conversion rounds twice, through float32."""
    real = np.asarray(x, np.float64)
    if not is_native(dtype):
        spacing = ulp(real, dtype)
        real = np.asarray(np.rint(real / spacing) * spacing)
    return real.astype(dtype)


@cache
def parse(type_str: str) -> str:
    """Our name for a type as a schema spells it, such as `optional(seq(tensor(float)))`."""
    return "-".join(_RENAMED.get(word, word) for word in re.findall(r"\w+", type_str) if word != "tensor")


def describe(proto: TypeProto) -> str:
    """Our name for a declared type."""
    match proto.WhichOneof("value"):
        case "sequence_type":
            return f"seq-{describe(proto.sequence_type.elem_type)}"
        case "optional_type":
            return f"optional-{describe(proto.optional_type.elem_type)}"
        case "map_type":
            return f"map-{name_of(dtype_of(proto.map_type.key_type))}-{describe(proto.map_type.value_type)}"
    return name_of(dtype_of(proto.tensor_type.elem_type))


def is_named(dimension: TensorShapeProto.Dimension) -> bool:
    """Paddle's exporter calls every open dimension `?`, and does not mean that they are equal."""
    return dimension.dim_param not in ("", "?")


def declare(name: str, shape: tuple[int | str | None, ...] | None = None) -> TypeProto:
    """The inverse of `describe`. The shape is that of the innermost tensors."""
    kind, _, inner = name.partition("-")
    match kind:
        case "seq":
            return helper.make_sequence_type_proto(declare(inner, shape))
        case "optional":
            return helper.make_optional_type_proto(declare(inner, shape))
        case "map":
            key, _, value = inner.partition("-")
            return helper.make_map_type_proto(number_of(DTYPES[key]), declare(value, ()))
    return helper.make_tensor_type_proto(number_of(DTYPES[name]), shape)


_TYPE_ORDER = ["float32", "float64", "float16", "bfloat16"]
_TYPE_ORDER += [f"{sign}int{bits}" for sign in ("", "u") for bits in (64, 32, 16, 8)]
_TYPE_ORDER += [name for name in DTYPES if name not in _TYPE_ORDER]


def type_order(name: str) -> tuple[str, int, str]:
    kind, _, element = name.rpartition("-")
    return kind, _TYPE_ORDER.index(element) if element in _TYPE_ORDER else len(_TYPE_ORDER), name


def in_type_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=type_order)
