"""The ai.onnx.ml operators that select, rescale and encode features."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    carry,
    exact,
    function,
    rounded,
    summed,
    takes_other_reading,
    unspecified,
)
from onnx_conformance.oracle.meanings import Ints, Map, Node, Number, Real, Tensor, defines
from onnx_conformance.spec.schemas import ML
from onnx_conformance.spec.types import Array, is_float


@defines("ArrayFeatureExtractor", domain=ML)
def array_feature_extractor(x: Tensor, y: Ints) -> Tensor:
    unspecified("a negative index", min(y, default=0) < 0)
    if x.ndim == 1 and takes_other_reading("whether features taken from a vector gain a batch axis"):
        return x[y]
    return np.atleast_2d(x)[..., y]


@defines("Binarizer", domain=ML)
def binarizer(x: Number, *, threshold: float) -> Bounded:
    return exact(np.where(x > threshold, 1, 0))


@defines("FeatureVectorizer", domain=ML)
def feature_vectorizer(*inputs: Real, inputdimensions: list[int] | None) -> Bounded:
    blocks = [x.reshape(len(x), np.prod(x.shape[1:], dtype=int)) for x in map(np.atleast_2d, inputs)]
    widths = [block.shape[1] for block in blocks]
    unspecified("an input that is not of its stated size", inputdimensions not in (None, widths))
    fitted = [
        np.pad(block[:, :width], [(0, 0), (0, max(width - block.shape[1], 0))])
        for block, width in zip(blocks, inputdimensions or widths, strict=True)
    ]
    return exact(np.concatenate(fitted, 1))


@defines("Imputer", domain=ML)
def imputer(
    x: Tensor,
    *,
    imputed_value_floats: list[float] | None,
    imputed_value_int64s: list[int] | None,
    replaced_value_float: float,
    replaced_value_int64: int,
) -> Tensor:
    if not is_float(x.dtype):
        is_missing = x.astype(np.int64) == replaced_value_int64
    else:
        is_missing = np.isnan(x) if np.isnan(replaced_value_float) else x == replaced_value_float
    imputed = np.array(imputed_value_floats or imputed_value_int64s, x.dtype)
    return np.where(is_missing, imputed.squeeze(), x)


@defines("Normalizer", domain=ML)
def normalizer(x: Real, *, norm: str) -> Bounded:
    if norm == "MAX":
        unspecified("whether NaN is the maximum", np.isnan(x))
        divisor = x.max(-1, keepdims=True, initial=-np.inf)
    else:
        p = {"L1": 1, "L2": 2}[norm]
        powers = (np.abs(x) ** p).sum(-1, keepdims=True)
        divisor = carry(summed(powers, powers, x.shape[-1])) ** (1 / p)
    return function(np.where(divisor == 0, x, x / divisor))


@defines("Scaler", domain=ML)
def scaler(x: Real, *, offset: list[float] | None, scale: list[float] | None) -> Bounded:
    """The input may be converted to the output's type first."""
    unspecified("an absent offset or scale", not offset or not scale)
    shift, factor = np.squeeze(offset or 0.0), np.squeeze(scale or 1.0)
    return rounded((x - shift) * factor, 2, cancels=x * factor)


@defines("OneHotEncoder", domain=ML)
def one_hot_encoder(
    x: Tensor, *, cats_int64s: list[int] | None, cats_strings: list[str] | None, zeros: int
) -> Bounded:
    if x.dtype == object:
        is_hit = x[..., None] == np.array(cats_strings, object)
    else:
        unspecified("a category that is not finite", ~np.isfinite(x))
        is_hit = x.astype(np.int64)[..., None] == np.array(cats_int64s, np.int64)
    unspecified("how the operator fails on an unknown category", not zeros and not is_hit.any(-1).all())
    return exact(is_hit.astype(np.float64))


def _looked_up(x: Array, table: Mapping[Any, Any], default: Any, dtype: Any) -> Array:
    return np.array([table.get(key, default) for key in x.reshape(-1).tolist()], dtype).reshape(x.shape)


@defines("CategoryMapper", domain=ML)
def category_mapper(
    x: Tensor, *, cats_int64s: list[int], cats_strings: list[str], default_int64: int, default_string: str
) -> Tensor:
    keys: list[Any] = cats_strings if x.dtype == object else cats_int64s
    unspecified("a repeated key", len(set(keys)) < len(keys))
    if x.dtype == object:
        return _looked_up(x, dict(zip(keys, cats_int64s, strict=True)), default_int64, np.int64)
    return _looked_up(x, dict(zip(keys, cats_strings, strict=True)), default_string, object)


@defines("LabelEncoder", domain=ML, until=1)
def label_encoder_by_position(
    x: Tensor, *, classes_strings: list[str], default_int64: int, default_string: str
) -> Tensor:
    return category_mapper(
        x,
        cats_int64s=list(range(len(classes_strings))),
        cats_strings=classes_strings,
        default_int64=default_int64,
        default_string=default_string,
    )


def _listed(attributes: dict[str, Any], prefix: str) -> Array:
    for suffix, dtype in (("floats", np.float32), ("int64s", np.int64), ("strings", object)):
        if f"{prefix}_{suffix}" in attributes:
            return np.array(attributes[f"{prefix}_{suffix}"], dtype)
    return attributes[f"{prefix}_tensor"]


@defines("LabelEncoder", domain=ML, since=2)
def label_encoder(x: Tensor, *, node: Node, **attributes: Any) -> Tensor:
    """Version 2 compares the bits of floats. Version 4 lets any NaN match any other."""
    keys, values = _listed(attributes, "keys"), _listed(attributes, "values")

    def identities(tensor: Array) -> list[Hashable]:
        if is_float(tensor.dtype) and node.version == 2:
            tensor = tensor.view(np.uint32)
        return [None if key != key else key for key in tensor.reshape(-1).tolist()]

    positions = {key: position for position, key in enumerate(identities(keys))}
    unspecified("a repeated key before version 4", node.version < 4 and len(positions) < len(keys))
    if is_float(x.dtype) and node.version >= 4:
        signs = [set(np.signbit(tensor[tensor == 0]).tolist()) for tensor in (x, keys)]
        unspecified("whether -0 matches 0", all(signs) and len(signs[0] | signs[1]) > 1)
    kind = {"f": "float", "i": "int64", "O": "string"}[values.dtype.kind]
    default = np.array(attributes.get("default_tensor", attributes[f"default_{kind}"]), values.dtype)
    found = np.array([positions.get(key, len(keys)) for key in identities(x)], np.int64)
    return np.append(values, default)[found].reshape(x.shape)


@defines("CastMap", domain=ML)
def cast_map(x: Map, *, cast_to: str, map_form: str, max_map: int) -> Bounded:
    """The text gives no shape. One row is customary."""
    keys = range(max_map) if map_form == "SPARSE" else sorted(x)
    if cast_to == "TO_STRING":
        unspecified("how a float is written", x.dtype != object and bool(x))
        words = {key: item if isinstance(item, str) else f"{item:f}" for key, item in x.items()}
        row = np.array([[words.get(key, "") for key in keys]], object)
        return exact(row).ignoring([[key not in x for key in keys]])
    if cast_to == "TO_INT64":
        return exact(np.array([[_whole(x.get(key, 0)) for key in keys]], object)).typed(np.dtype(np.int64))
    return exact(np.array([[float(x.get(key, 0)) for key in keys]])).typed(np.dtype(np.float32))


def _whole(item: str | float) -> int:
    try:
        return int(item)
    except (ValueError, OverflowError):
        unspecified("a value that is no integer")
        return int(np.nan_to_num(float(item), posinf=0, neginf=0))


@defines("DictVectorizer", domain=ML)
def dict_vectorizer(
    x: Map, *, int64_vocabulary: list[int] | None, string_vocabulary: list[str] | None
) -> Bounded:
    """The text twice calls the output 1-D."""
    vocabulary: list[Any] = int64_vocabulary or string_vocabulary or []
    if x.dtype == object:  # The text does not say what a string of zero is.
        words = np.array([x.get(key, "") for key in vocabulary], object)
        return exact(words).ignoring([key not in x for key in vocabulary])
    return exact(np.array([x.get(key, 0) for key in vocabulary], x.dtype))


@defines("ZipMap", domain=ML)
def zip_map(
    x: Tensor, *, classlabels_int64s: list[int] | None, classlabels_strings: list[str] | None
) -> list[dict[Any, Array]]:
    keys: list[Any] = classlabels_int64s or classlabels_strings or []
    return [dict(zip(keys, map(np.asarray, row), strict=True)) for row in np.atleast_2d(x)]
