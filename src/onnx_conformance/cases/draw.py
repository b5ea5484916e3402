"""The data of a case, seeded from its id. It is the same on every CPU: nothing here uses libm."""

from __future__ import annotations

import hashlib
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onnx_conformance.cases.calls import typed
from onnx_conformance.spec.schemas import Schema
from onnx_conformance.spec.types import (
    DTYPES,
    Array,
    element_of,
    epsilon,
    is_float,
    is_integer,
    limits,
    name_of,
    round_to,
    smallest_normal,
)

Shape = tuple[int, ...] | list[int]

_WORDS = (
    "onnx",
    "",
    "a b",
    "Tensor",
    "naïve",
    "日本語",
    "0",
    "a string too long for any small-string buffer",
)
_SCALE = DTYPES["float8e8m0"]


class Draw:
    """Tensors of the case's own type. `of` gives a draw for another type, from the same stream."""

    def __init__(self, schema: Schema, type_name: str, rng: np.random.Generator, version: int) -> None:
        self.schema = schema
        self.version = version
        self.type = type_name
        self.dtype = element_of(type_name)
        self.rng = rng
        self.is_float = is_float(self.dtype)
        self.is_integer = is_integer(self.dtype)
        self.least, self.greatest = limits(self.dtype)

    @classmethod
    def seeded(cls, case_id: str, schema: Schema, type_name: str, opset: int | None = None) -> Draw:
        seed = int.from_bytes(hashlib.sha256(case_id.encode()).digest()[:16])
        return cls(schema, type_name, np.random.Generator(np.random.PCG64(seed)), opset or schema.version)

    def of(self, dtype: DTypeLike | str) -> Draw:
        """`dtype` may also be one of our type names."""
        return Draw(self.schema, dtype if isinstance(dtype, str) else name_of(dtype), self.rng, self.version)

    def has(self, attribute: str) -> bool:
        """Whether this version of the operator has the attribute."""
        return attribute in self.schema.attributes

    def array(self, values: ArrayLike) -> Array:
        """The given values, rounded to the type."""
        return round_to(values, self.dtype) if self.is_float else np.array(values, self.dtype)

    def tensor(self, shape: Shape) -> Array:
        """Ordinary values of any type: of mixed sign, with full significands, and small enough to add up."""
        if self.dtype == object:
            return np.array(_WORDS, object)[self.rng.integers(len(_WORDS), size=prod(shape))].reshape(shape)
        if self.dtype.kind == "c":
            parts = self.rng.uniform(-2, 2, (prod(shape), 2))
            return parts.view(np.complex128).astype(self.dtype).reshape(shape)
        if self.dtype == _SCALE:
            return self.array(np.ldexp(1.0, self.rng.integers(-4, 5, shape)))
        return self.uniform(shape, -2, 2) if self.is_float else self.integers(shape, -9, 9)

    def terms(self, shape: Shape) -> Array:
        """Ordinary values that are to be added up. In bfloat16 a sum that cancels is hardly larger than its bound."""
        if self.type != "bfloat16":
            return self.tensor(shape)
        size = self.uniform(shape, 1, 2)
        return np.where(self.rng.random(shape) < 1 / 16, -size, size)

    def uniform(self, shape: Shape, low: float, high: float) -> Array:
        """Values between the two limits, or as much of that range as the type has."""
        if not self.is_float:
            return self.integers(shape, int(np.ceil(low)), int(np.floor(high)))
        low, high = max(low, self.least), min(high, self.greatest)
        return self.array(low + (high - low) * self.rng.random(shape))

    def integers(self, shape: Shape, low: int, high: int) -> Array:
        """Whole numbers from `low` to `high`, both included, in any numeric type."""
        low, high = int(max(low, self.least)), int(min(high, self.greatest))
        wide = np.uint64 if high >= 2**63 else np.int64
        return np.asarray(self.rng.integers(low, high, shape, wide, endpoint=True)).astype(self.dtype)

    def nonzero(self, shape: Shape, low: float = 0.25, high: float = 4) -> Array:
        """Magnitudes between the two limits, of either sign where the type has both."""
        size = self.uniform(shape, low, high)
        return np.where(self.rng.random(shape) < 0.5, -size, size) if self.least < 0 else size

    def distinct(self, shape: Shape) -> Array:
        """Shuffled values around zero that are all different, and exact in the type."""
        count = prod(shape)
        first = max(-(count // 2), int(self.least))
        values = (self.rng.permutation(count) + first).reshape(shape)
        result = self.array(values / 4 if self.is_float else values)
        assert len(set(result.reshape(-1).tolist())) == count, f"{self.type} has no {count} distinct values"
        return result

    def wide(self, shape: Shape) -> Array:
        """Values from the whole finite range of the type, which use all of its bits."""
        if self.is_integer:
            return self.integers(shape, self.least, self.greatest)
        if not self.is_float:
            return self.tensor(shape)
        lowest, highest = np.frexp([smallest_normal(self.dtype), self.greatest])[1]
        size = np.ldexp(1 + self.rng.random(shape), self.rng.integers(lowest - 1, highest, shape))
        sign = self.rng.choice([-1, 1], shape) if self.least < 0 else 1
        return self.array(sign * np.minimum(size, self.greatest))

    def extremes(self, *, nan: bool = True, infinite: bool = True, subnormal: bool = True) -> Array:
        """A vector of the type's awkward values: its limits, both zeros, and what narrower types lack."""
        if self.is_integer:
            edges = [
                s * 2**bits + d for bits in (7, 8, 15, 24, 31, 32, 53, 63) for s, d in ((1, 1), (-1, -1))
            ]
            whole = [self.least, self.least + 1, -1, 0, 1, self.greatest - 1, self.greatest, *edges]
            return self.array(sorted({n for n in whole if self.least <= n <= self.greatest}))
        if not self.is_float:
            return self.array(_WORDS if self.dtype == object else [0, 1])
        tiny, eps = smallest_normal(self.dtype), epsilon(self.dtype)
        sizes = [0.0, tiny, 1, 1 + eps, self.greatest] + [tiny * eps] * subnormal + [np.inf] * infinite
        wanted = np.array([*sizes, *(-size for size in sizes), *[np.nan] * nan])
        held = self.array(wanted)
        real = held.astype(np.float64)
        return held[(real == wanted) | (np.isnan(real) & np.isnan(wanted))]

    def value(self, shape: Shape) -> Any:
        """An input of the case's type, be that a tensor, a sequence of two or an optional that is present."""
        content = [self.wide(shape), self.wide(shape)] if "seq-" in self.type else self.wide(shape)
        return content if self.type in DTYPES else typed(content, self.type)
