"""The pooling operators, and MaxUnpool."""

from math import prod
from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

from ..windows import RANKS, Shape, sliding

CEILINGS: dict[str, dict[str, Any]] = {
    "overhang": {"strides": [2, 3]},
    "padded": {"strides": [2, 3], "pads": [1, 1, 1, 0]},
    "late-window": {"strides": [3, 4], "pads": [0, 1, 2, 1]},
    "same": {"strides": [2, 2], "auto_pad": "SAME_UPPER"},
    "valid": {"strides": [2, 3], "auto_pad": "VALID"},
}


def image(draw: Draw, shape: Shape) -> Array:
    """Mostly negative where the type allows, so that zeros in the padding would change a maximum."""
    if draw.type == "bfloat16":
        return -draw.terms(shape) / draw.array(4)  # Small, since a norm's bound grows with its logarithm.
    return (
        draw.uniform(shape, -3, 1)
        if draw.is_float
        else draw.uniform(shape, -128, 30 + 225 * (draw.least == 0))
    )


def pool(draw: Draw, x: Shape, kernel: Shape, **attributes: Any) -> Call:
    return call(image(draw, x), kernel_shape=kernel, **attributes)


def nonfinite_image(draw: Draw, value: str) -> Array:
    x = image(draw, (1, 3, 4, 4))
    x[0, 0, 1, 1], x[0, 1] = float(value), -float(value)
    return x


def pooling(name: str, *, dilates_since: int, ceils_since: int) -> Op:
    op = Op(name)
    sliding(op, pool, dilates_since=dilates_since, types={"float32", "uint8"})

    @op.cases(grid(ceil_mode=[1, 0], fit=CEILINGS), since=ceils_since, types={"float32", "float64", "uint8"})
    def ceiling(draw: Draw, ceil_mode: int, fit: dict[str, Any]) -> Call:
        """`ceil_mode` adds a last window that overhangs the input, unless it would start in the padding."""
        return pool(draw, (1, 2, 6, 6), (3, 2), ceil_mode=ceil_mode, **fit)

    @op.cases(since=max(dilates_since, ceils_since), types=LEAD)
    def dilated_ceiling(draw: Draw) -> Call:
        """`ceil_mode` reckons with the dilated kernel."""
        return pool(draw, (1, 2, 8, 7), (3, 2), ceil_mode=1, strides=[2, 2], dilations=[2, 3])

    @op.cases(types={"float32", "float16", "uint8"})
    def layer(draw: Draw) -> Call:
        """Every window is pooled in a layer with enough channels and columns for a blocked kernel."""
        return pool(draw, (2, 32, 9, 35), (3, 3), strides=[2, 2], pads=[1] * 4)

    @op.cases(grid(value=["inf", "nan"]), types=FLOATS)
    def nonfinite(draw: Draw, value: str) -> Call:
        """An infinity or NaN reaches the results whose windows hold it, and no others."""
        return call(nonfinite_image(draw, value), kernel_shape=[2, 2], pads=[1, 0, 0, 1])

    @op.cases(types=LEAD)
    def wide_pads(draw: Draw) -> Call:
        """A pad may be wider than the kernel."""
        return pool(draw, (1, 1, 3, 3), (2, 2), pads=[2, 0, 0, 3])

    return op


max_pool = pooling("MaxPool", dilates_since=10, ceils_since=10)


@max_pool.cases(grid(storage_order=[0, 1]), since=8)
def indices(draw: Draw, storage_order: int) -> Call:
    """Indices count from the start of the tensor, not of the channel, in the order that is asked for."""
    # The text says neither which of two ties wins, nor where channels stand in column-major order.
    x = draw.distinct((1, 1, 3, 4) if storage_order else (2, 2, 3, 4))
    return call(x, kernel_shape=[2, 2], storage_order=storage_order, outputs=2)


@max_pool.cases(grid(shape=RANKS, order=[None, 1]), since=8, types=LEAD)
def padded_indices(draw: Draw, shape: tuple[Shape, Shape], order: int | None) -> Call:
    """Indices do not count the padding, whatever the rank, strides and dilations."""
    x, rank = draw.distinct((1, 1, *shape[0][2:]) if order else shape[0]), len(shape[1])
    dilations = [2, 1, 2][:rank] if draw.has("dilations") else None
    placement: dict[str, Any] = {"pads": [1] * 2 * rank, "strides": [2] * rank, "dilations": dilations}
    return call(x, kernel_shape=shape[1], storage_order=order, outputs=2, **placement)


@max_pool.cases(grid(question=["ties", "channels"]), since=8, types=LEAD)
def open_indices(draw: Draw, question: str) -> Call:
    """Indices may be asked of equal maxima, or of several channels in column-major order."""
    x = draw.array(np.ones((1, 1, 3, 4))) if question == "ties" else draw.distinct((2, 2, 3, 4))
    return call(x, kernel_shape=[2, 2], storage_order=int(question == "channels"), outputs=2)


@max_pool.cases(grid(index=Types("I")), since=8)
def least(draw: Draw, index: DType) -> Call:
    """The least value of the type is a maximum like any other, and has its own index."""
    x = draw.array([[[draw.least, 1, draw.least, draw.greatest, draw.least]]])
    return call(x, kernel_shape=[2], strides=[2], pads=[0, 1], outputs=2)


average_pool = pooling("AveragePool", dilates_since=19, ceils_since=10)
PADDINGS: dict[str, dict[str, Any]] = {
    "explicit": {"pads": [2, 0, 1, 1]},
    "same-upper": {"auto_pad": "SAME_UPPER"},
    "same-lower": {"auto_pad": "SAME_LOWER", "strides": [2, 1]},
    "dilated": {"pads": [2, 0, 1, 1], "dilations": [2, 2]},
    "overhang": {"pads": [1, 1, 1, 1], "strides": [2, 2], "ceil_mode": 1},
}


@average_pool.cases(
    grid(count_include_pad=[1, 0], padding=PADDINGS).where(
        lambda padding, version: version >= (19 if "dilations" in padding else 10 * ("ceil_mode" in padding))
    ),
    since=7,
)
def divisor(draw: Draw, count_include_pad: int, padding: dict[str, Any]) -> Call:
    """Padding, be it explicit or automatic, counts in the divisor only with `count_include_pad`."""
    return pool(draw, (1, 2, 6, 6), (3, 2), count_include_pad=count_include_pad, **padding)


def global_pooling(name: str) -> Op:
    op = Op(name)

    @op.cases(
        grid(shape={name: shapes[0] for name, shapes in RANKS.items()}).where(
            lambda shape, version: len(shape) == 4 or (name, version) != ("GlobalLpPool", 1)
        )
    )
    def basic(draw: Draw, shape: Shape) -> Call:
        """Each channel is pooled to one element, and the rank is kept."""
        return call(image(draw, (*shape[:-1], 2)))

    @op.cases(
        grid(shape={"large": (2, 32, 17, 19), "one-pixel": (2, 3, 1, 1), "no-batch": (0, 3, 2, 2)}),
        types=LEAD,
    )
    def sizes(draw: Draw, shape: Shape) -> Call:
        """Every element of an image of any size counts."""
        return call(image(draw, shape))

    @op.cases(grid(value=["inf", "nan"]))
    def nonfinite(draw: Draw, value: str) -> Call:
        """An infinity or NaN reaches the result of its own channel, and no other."""
        return call(nonfinite_image(draw, value))

    return op


global_pooling("GlobalAveragePool")
global_pooling("GlobalMaxPool")

for op in (pooling("LpPool", dilates_since=18, ceils_since=18), global_pooling("GlobalLpPool")):

    @op.cases(grid(p=[1, 2, 3, 1.5]).where(lambda p, version: version == 1 or p != 1.5))
    def powers(draw: Draw, p: float) -> Call:
        """The norm is of the magnitudes, so negative elements count the same for an odd `p`."""
        return call(image(draw, (2, 2, 3, 4)), p=p, kernel_shape=[2, 3] if draw.has("kernel_shape") else None)


max_unpool = Op("MaxUnpool")


def unpool(draw: Draw, x: Shape, y: Shape, **named: Any) -> Call:
    """Each index lies in its own channel, as those of MaxPool do."""
    area, count = prod(y[2:]), prod(x[2:])
    places = [plane * area + np.sort(draw.rng.permutation(area)[:count]) for plane in range(prod(x[:2]))]
    return call(draw.wide(x), np.array(places, np.int64).reshape(x), **named)


@max_unpool.cases(grid(rank=[2, 1, 3], batch=[2, 0]))
def places(draw: Draw, rank: int, batch: int) -> Call:
    """Each element goes to its index in the flattened output, and the rest is zero."""
    x, y = (batch, 2, 2, 3, 2)[: 2 + rank], (batch, 2, 4, 6, 4)[: 2 + rank]
    return unpool(draw, x, y, kernel_shape=[2] * rank, strides=[2] * rank)


@max_unpool.cases(grid(strides=[None, [2, 3]], pads=[None, [1, 0, 1, 1]]), types=LEAD)
def window(draw: Draw, strides: list[int] | None, pads: list[int] | None) -> Call:
    """The output is the smallest image that the same window would pool to the input's shape."""
    size = np.multiply([2, 3], strides or 1) + np.array([3, 2]) - np.reshape(pads or [0] * 4, (2, 2)).sum(0)
    return unpool(draw, (1, 2, 3, 4), (1, 2, *size), kernel_shape=[3, 2], strides=strides, pads=pads)


@max_unpool.cases(grid(const=[True, False], padded=[False, True]))
def output_shape(draw: Draw, const: bool, padded: bool) -> Call:
    """`output_shape` overrides the pads, and the indices count in that shape."""
    y = (2, 2, 5, 7)
    placement = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 0, 0, 1] if padded else None}
    return unpool(draw, (2, 2, 2, 3), y, output_shape=constant(y, const), **placement)
