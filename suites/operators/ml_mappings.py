"""The ai.onnx.ml operators that look values up, or that take or make maps."""

from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, LEAD, Call, Draw, Op, Types, call, grid, typed
from onnx_conformance.spec.types import Array, DType, name_of

Shape = tuple[int, ...]
RANKS = {"scalar": (), "rank3": (2, 1, 3), "empty": (0, 2)}
SUFFIXES = {"float32": "float", "int64": "int64", "string": "string"}
AS_ONE_ROW: dict[str, Any] = {"after": "row = Flatten <axis = 0> (Y)", "opset": 13}
"""Makes a vector and a matrix of one row alike."""


def five(draw: Draw) -> Array:
    """Different values, unsorted, that only the type itself keeps apart."""
    if draw.dtype == object:
        return draw.array(["b", "", "naïve", "a b", "B"])
    if draw.is_float:
        return draw.array([1, -2.5, 1 + np.finfo(draw.dtype).eps, np.inf, 3])
    return draw.array([draw.greatest, -7, 0, draw.least, draw.greatest - 1])


def default_for(draw: Draw, given: bool) -> dict[str, Any]:
    """The default of the type that the input is not."""
    return (
        {"default_int64": 42 if given else None}
        if draw.dtype == object
        else {"default_string": "?" if given else None}
    )


mapper = Op("CategoryMapper")


def mapping(draw: Draw, shape: Shape, default: bool) -> Call:
    ints, strings = (five(draw.of(name))[:4].tolist() for name in ("int64", "string"))
    return call(
        np.resize(five(draw)[::-1], shape),
        cats_int64s=ints,
        cats_strings=strings,
        **default_for(draw, default),
    )


@mapper.cases(grid(default=[True, False]))
def both_ways(draw: Draw, default: bool) -> Call:
    """Strings become integers and integers strings, and what is not listed becomes the default."""
    return mapping(draw, (2, 3), default)


@mapper.cases(grid(shape=RANKS), types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input."""
    return mapping(draw, shape, True)


encoder = Op("LabelEncoder")


@encoder.cases(until=1)
def by_position(draw: Draw) -> Call:
    """A label's number is its place in the list, and what is not listed becomes the default."""
    labels = five(draw.of("string"))
    x = labels[::-1] if draw.dtype == object else draw.array([3, 0, 4, 1, 2**32])
    return call(x, classes_strings=labels[:4].tolist(), **default_for(draw, True))


def encoding(
    x: Array, keys: Array, values: Array, default: Array | None = None, *, tensors: bool = False
) -> Call:
    """Each attribute is a list where its type has one, unless all are to be tensors."""
    attributes: dict[str, Any] = {}
    for name, tensor in (("keys", keys), ("values", values), ("default", default)):
        if tensor is None:
            continue
        suffix = None if tensors else SUFFIXES.get(name_of(tensor.dtype))
        if suffix is None:
            attributes[f"{name}_tensor"] = tensor
        elif name == "default":
            attributes[f"default_{suffix}"] = tensor.item()
        else:
            attributes[f"{name}_{suffix}s"] = tensor.tolist()
    return call(x, **attributes)


@encoder.cases(grid(values=Types("T2"), default=[True, False]), since=2)
def by_key(draw: Draw, values: DType, default: bool) -> Call:
    """Each key becomes its value, and anything else the default, which is otherwise -1, -0 or "_Unused"."""
    keys, targets = five(draw), five(draw.of(values))[::-1]
    return encoding(np.resize(keys[::-1], (2, 3)), keys[:4], targets[:4], targets[4:] if default else None)


@encoder.cases(grid(values=Types("T2", SUFFIXES), default=[True, False]), since=4, types=set(SUFFIXES))
def as_tensors(draw: Draw, values: DType, default: bool) -> Call:
    """Keys, values and the default may be tensors, even of a type that has a list."""
    keys, targets = five(draw), five(draw.of(values))[::-1]
    return encoding(keys[::-1], keys[:4], targets[:4], targets[4:] if default else None, tensors=True)


@encoder.cases(grid(shape=RANKS), since=2, types=LEAD, name="shapes")
def encoder_shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input."""
    return encoding(np.resize(five(draw), shape), five(draw), np.arange(1, 6, dtype=np.int64))


@encoder.cases(grid(key=["nan", "other-nan", "negative-zero"]), since=2, types=FLOATS)
def float_keys(draw: Draw, key: str) -> Call:
    """Version 2 matches floats by their bits. From version 4, any NaN matches a key of NaN."""
    x = {"nan": np.nan, "other-nan": np.copysign(np.nan, -1), "negative-zero": -0.0}[key]
    return encoding(draw.array([x, 1, 0]), draw.array([0, np.nan, 1]), np.array([10, 20, 30], np.int64))


@encoder.cases(since=2)
def repeated_key(draw: Draw) -> Call:
    """From version 4, the last of equal keys counts."""
    return encoding(five(draw)[:2], five(draw)[[0, 1, 0]], np.array([10, 20, 30], np.int64))


cast_map = Op("CastMap")


def casting(draw: Draw, keys: list[int], **attributes: Any) -> Call:
    items: list[Any] = ["12", "-3", "7"] if draw.dtype == object else [2.75, -1.5, 7.0]
    return call(typed(dict(zip(keys, items, strict=False)), draw.type), **attributes, **AS_ONE_ROW)


@cast_map.cases(grid(cast_to=[None, "TO_FLOAT", "TO_INT64", "TO_STRING"], map_form=[None, "DENSE"]))
def dense(draw: Draw, cast_to: str | None, map_form: str | None) -> Call:
    """The values are cast, and listed in the ascending order of their keys."""
    return casting(draw, [2**40, -5, 3], cast_to=cast_to, map_form=map_form)


@cast_map.cases(grid(cast_to=["TO_FLOAT", "TO_INT64", "TO_STRING"], max_map=[6, 5, None]))
def sparse(draw: Draw, cast_to: str, max_map: int | None) -> Call:
    """Each value is placed at its key, among `max_map` elements that are otherwise zero."""
    return casting(draw, [4, 0, 2] if max_map else [0], cast_to=cast_to, map_form="SPARSE", max_map=max_map)


dict_vectorizer = Op("DictVectorizer")


def vectorizing(draw: Draw, present: list[int], **options: Any) -> Call:
    key_type = draw.type.split("-")[1]
    vocabulary, items = five(draw.of(key_type)).tolist(), five(draw).tolist()
    options[f"{key_type}_vocabulary"] = vocabulary
    return call(typed({vocabulary[i]: items[i] for i in present}, draw.type), **options)


@dict_vectorizer.cases(grid(present={"some": [3, 0, 2], "all": [4, 3, 2, 1, 0], "none": []}))
def by_vocabulary(draw: Draw, present: list[int]) -> Call:
    """Each value goes to its key's place in the vocabulary, and the other places are zero."""
    return vectorizing(draw, present, **AS_ONE_ROW)


@dict_vectorizer.cases(types={"map-string-float32"})
def rank(draw: Draw) -> Call:
    """The output is 1-D."""
    return vectorizing(draw, [0, 2])


zip_map = Op("ZipMap", vary="T")


@zip_map.cases(grid(shape={"batch": (3, 5), "one-row": (1, 5), "vector": (5,), "no-rows": (0, 5)}))
def zipped(draw: Draw, shape: Shape) -> Call:
    """Each row becomes a map from the labels to its columns."""
    key_type = draw.type.split("-")[2]
    labels: dict[str, Any] = {f"classlabels_{key_type}s": five(draw.of(key_type)).tolist()}
    return call(draw.tensor(shape), **labels)
