"""The parameters of a scenario, and how they are spelled in ids."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.spec.schemas import Schema
from onnx_conformance.spec.types import DTYPES, name_of

_USUAL_FIRST = (
    *("float32", "int64", "int32", "uint8", "int8", "float64", "string"),
    *("seq-float32", "map-string-float32", "map-int64-float32"),
)


def usual_first(types: Iterable[str]) -> list[str]:
    """Types with the one that backends most likely have at the front."""
    return sorted(types, key=lambda name: _USUAL_FIRST.index(name) if name in _USUAL_FIRST else 99)


@dataclass(frozen=True)
class Types:
    """An axis of a grid that runs over what a second type parameter allows in each version.

    The scenario receives a dtype, or the type's name if it is not a tensor.
    """

    parameter: str
    among: Iterable[str] | None = None

    def labelled(self, schema: Schema) -> dict[str, Any]:
        allowed = usual_first(schema.types.get(self.parameter, ()))
        return {n: DTYPES.get(n, n) for n in allowed if self.among is None or n in self.among}


@dataclass(frozen=True)
class Point:
    segments: tuple[str, ...]
    arguments: dict[str, Any]
    types: frozenset[str]
    """The segments that name a type, and so a cell."""


@dataclass(frozen=True)
class Grid:
    products: tuple[Mapping[str, Any], ...]
    keep: Callable[..., bool] | None = None

    def __add__(self, other: Grid) -> Grid:
        """The points of both grids, which must have the same parameters."""
        assert list(self.products[0]) == list(other.products[0])
        return Grid(self.products + other.products)

    def where(self, keep: Callable[..., bool]) -> Grid:
        """Only the points that pass a test, which takes any of the parameters by name.

        It may also take `version`, and `dtype` for the case's own element type.
        """
        return Grid(self.products, keep)

    def points(self, schema: Schema) -> Iterator[Point]:
        for axes in self.products:
            choices = [
                [(f"{name}:{label}", value) for label, value in _labelled(values, schema).items()]
                for name, values in axes.items()
            ]
            is_type = [isinstance(values, Types) for values in axes.values()]
            for choice in product(*choices):
                segments = tuple(segment for segment, _ in choice)
                types = frozenset(s for s, flag in zip(segments, is_type, strict=True) if flag)
                yield Point(segments, dict(zip(axes, (value for _, value in choice), strict=True)), types)

    def keeps(self, point: Point, **case: Any) -> bool:
        if self.keep is None:
            return True
        code, known = self.keep.__code__, case | point.arguments
        return self.keep(*(known[name] for name in code.co_varnames[: code.co_argcount]))


def grid(**axes: Iterable[Any] | Types) -> Grid:
    """Every combination of the values. A dict names its values, where they would spell badly in an id.

    The first value of each axis should be the most ordinary: the smaller profiles start from it.
    """
    return Grid(({n: v if isinstance(v, Types | Mapping) else list(v) for n, v in axes.items()},))


def _labelled(values: Any, schema: Schema) -> Mapping[str, Any]:
    if isinstance(values, Types):
        return values.labelled(schema)
    labelled = values if isinstance(values, Mapping) else {_label(value): value for value in values}
    assert len(labelled) == len(values), f"two of {values} are spelled alike"
    assert all(re.fullmatch(r"[\w.,+-]+", label, re.ASCII) for label in labelled), f"name these: {values}"
    return labelled


def _label(value: Any) -> str:
    if value is None:
        return "omitted"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, np.dtype):
        return name_of(value)
    if isinstance(value, list | tuple):
        return ",".join(map(_label, value)) or "none"
    return str(value)
