"""What the operators that only copy elements have in common."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from onnx_conformance.cases import Call, Draw, Op, typed
from onnx_conformance.spec.types import Array

Shape = tuple[int, ...]
Data = Callable[[Shape], Array]


def copying(name: str, *, vary: str | None = None) -> Callable[[Callable[[Draw, Data], Call]], Op]:
    """Turn an ordinary use of an operator into its first two scenarios. `data` makes the tensors to copy."""

    def declare(use: Callable[[Draw, Data], Call]) -> Op:
        op = Op(name, vary=vary)

        def basic(draw: Draw) -> Call:
            return use(draw, draw.wide)

        basic.__doc__ = use.__doc__
        op.cases()(basic)

        @op.cases(types={"float32", "float16", "float64", "bfloat16", "seq-float32", "optional-float32"})
        def special(draw: Draw) -> Call:
            """NaN, infinities, subnormals and the sign of zero are copied like any other value."""
            values = draw.extremes()
            return use(
                draw, lambda shape: draw.rng.permutation(np.resize(values, prod(shape))).reshape(shape)
            )

        return op

    return declare


def counts_back_since(first: int) -> Callable[[int, int | list[int] | None], bool]:
    """A test for a grid with an `axis`, which keeps negative ones from the version that allows them."""
    return lambda version, axis: version >= first or axis is None or bool(np.all(np.greater_equal(axis, 0)))


def of_type(draw: Draw, data: Data) -> Any:
    """An input of the case's type, be that a tensor, a sequence of two or an optional that is present."""
    return typed([data((3, 5)), data((2,))] if "seq-" in draw.type else data((3, 5)), draw.type)
