"""Operators that write updates into a copy of a tensor."""

from collections.abc import Callable
from math import prod

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, WIDTHS, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

from ..copying import Data, Shape, copying

REDUCTIONS_SINCE = {"add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}


def either_way(draw: Draw, indices: Array, sizes: int | Shape) -> Array:
    """The same positions, some counted from the back if the version allows it."""
    return indices - np.multiply(sizes, draw.rng.integers(0, 2, indices.shape) * (draw.version >= 11))


def elementwise(name: str) -> Op:
    @copying(name)
    def op(draw: Draw, data: Data) -> Call:
        """Each update goes to its own position, but for the first coordinate, which its index gives."""
        return call(data((4, 5)), indices=[[2, 0, 1, 3, 0], [1, 3, 0, 2, 2]], updates=data((2, 5)))

    @op.cases(grid(axis=[1, 0, 2, -1, -3], index=Types("Tind"), extent=["same", "smaller"]), types=WIDTHS)
    def axes(draw: Draw, axis: int, index: DType, extent: str) -> Call:
        """The index replaces the coordinate along `axis`. Along the other axes there may be fewer updates than data."""
        shape = (3, 4, 5)
        fewer = [n - (extent == "smaller" and i != axis % 3) for i, n in enumerate(shape)]
        indices = either_way(draw, draw.rng.random(fewer).argsort(axis).take([0, 1], axis), shape[axis])
        return call(draw.wide(shape), indices.astype(index), draw.wide(indices.shape), axis=axis)

    @op.cases(
        grid(shape={"vector": (3,), "empty": (0, 2), "rank6": (3, 1, 2, 1, 2, 2)}, const=[False, True]),
        types=LEAD,
    )
    def sizes(draw: Draw, shape: Shape, const: bool) -> Call:
        """There may be any number of updates, or none."""
        indices = draw.rng.random((4, *shape[1:])).argsort(0)[: shape[0]]
        return call(draw.wide((4, *shape[1:])), constant(indices, const), draw.wide(shape))

    return op


elementwise("Scatter")
scatter_elements = elementwise("ScatterElements")


@copying("ScatterND")
def scatter_nd(draw: Draw, data: Data) -> Call:
    """Each tuple along the last axis of the indices selects a slice to replace."""
    return call(data((3, 2, 5)), indices=[[2, 1], [0, 1], [1, 0]], updates=data((3, 5)))


def scattered(
    draw: Draw, depth: int, count: Shape, index: DType | type = np.int64, const: bool = False
) -> Call:
    shape = (5, 3, 2)
    flat = draw.rng.permutation(prod(shape[:depth]))[: prod(count)].reshape(count)
    indices = either_way(draw, np.stack(np.unravel_index(flat, shape[:depth]), -1), shape[:depth])
    return call(draw.wide(shape), constant(indices.astype(index), const), draw.wide(count + shape[depth:]))


@scatter_nd.cases(grid(depth=[2, 1, 3], count={"matrix": (2, 2), "single": (), "empty": (0,)}), types=WIDTHS)
def depths(draw: Draw, depth: int, count: Shape) -> Call:
    """A tuple indexes as many leading axes as it is long, and negative indices count back."""
    return scattered(draw, depth, count)


@scatter_nd.cases(types=LEAD)
def constant_indices(draw: Draw) -> Call:
    """Indices that are an initializer mean what fed ones do."""
    return scattered(draw, 2, (4,), const=True)


@scatter_nd.cases(grid(index=Types("Tind")), since=29, types=LEAD)
def index_type(draw: Draw, index: DType) -> Call:
    """From opset 29 indices have either width."""
    return scattered(draw, 2, (4,), index)


@scatter_nd.cases(since=29, types=LEAD)
def whole_tensor(draw: Draw) -> Call:
    """An empty tuple addresses the entire tensor."""
    return call(draw.wide((2, 3)), np.zeros((1, 0), np.int64), draw.wide((1, 2, 3)))


def reducing(op: Op, indices_of: Callable[[Array, int], Array]) -> None:
    """`indices_of` spells, for rows of a given length, which row each row of updates goes to."""

    def rows(data: Array, targets: list[int] | Array, updates: Array, reduction: str | None) -> Call:
        return call(
            data, indices_of(np.array(targets, np.int64), data.shape[1]), updates, reduction=reduction
        )

    def is_allowed(version: int, reduction: str) -> bool:
        return version >= REDUCTIONS_SINCE[reduction]

    @op.cases(grid(reduction=REDUCTIONS_SINCE.keys()).where(is_allowed), since=16, types=FLOATS | INTEGERS)
    def reductions(draw: Draw, reduction: str) -> Call:
        """An element is reduced with all of its updates. The mean of integers is rounded down."""
        return rows(draw.nonzero((4, 5), 1, 4), [1, 3, -3, 0, 3], draw.nonzero((5, 5), 1, 5), reduction)

    @op.cases(grid(reduction=["add", "mul"]), since=16, types={"complex64", "complex128", "bool"})
    def unordered_types(draw: Draw, reduction: str) -> Call:
        """Complex numbers are added and multiplied as such."""
        real, imaginary = draw.rng.integers(-3, 4, (2, 6, 2))
        values = (real + 1j * imaginary).astype(draw.dtype) if draw.type != "bool" else real > 0
        return rows(values[:3], [1, 0, 1], values[3:], reduction)

    @op.cases(
        grid(reduction=["add", "max", "min", "mean"]).where(is_allowed), since=16, types={"int64", "uint64"}
    )
    def wide(draw: Draw, reduction: str) -> Call:
        """Integers beyond 2^53 keep every bit."""
        values = draw.integers((5, 3), 2**60, 2**60 + 99)
        return rows(values[:2], [1, 0, 1], values[2:], reduction)

    @op.cases(since=16, types={"float32", "int64"})
    def contended(draw: Draw) -> Call:
        """No update is lost when thousands go to the same few elements."""
        return rows(
            draw.integers((3, 2), 1, 3), draw.rng.integers(0, 3, 4000), draw.integers((4000, 2), 1, 3), "add"
        )

    @op.cases(grid(reduction=REDUCTIONS_SINCE.keys()).where(is_allowed), since=16, types=LEAD)
    def nonfinite(draw: Draw, reduction: str) -> Call:
        """Infinities and NaN go through a reduction as IEEE 754 says, and touch no other element."""
        data = draw.array([[1, np.inf, 2, -np.inf], [np.nan, -0.0, np.inf, 3]])
        updates = draw.array([[np.inf, -np.inf, 2 if reduction in ("max", "min") else np.nan, 4]])
        return rows(data, [0], updates, reduction)

    @op.cases(since=29, types={"float16"})
    def large_mean(draw: Draw) -> Call:
        """A mean is converted to the type after the division, so its sum need not fit."""
        return rows(draw.uniform((2, 3), 4e4, 6e4), [1, 1], draw.uniform((2, 3), 4e4, 6e4), "mean")

    @op.cases(since=16, types=LEAD)
    def no_reduction(draw: Draw) -> Call:
        """With the reduction `none`, updates replace."""
        return rows(draw.wide((3, 2)), [2, 0], draw.wide((2, 2)), "none")

    @op.cases(types=LEAD)
    def duplicates(draw: Draw) -> Call:
        """Two updates may address one element although there is no reduction."""
        return rows(draw.tensor((3, 2)), [1, 1], draw.tensor((2, 2)), None)


reducing(scatter_elements, lambda targets, length: np.repeat(targets[:, None], length, 1))
reducing(scatter_nd, lambda targets, _: targets[:, None])


@copying("TensorScatter")
def tensor_scatter(draw: Draw, data: Data) -> Call:
    """Each batch entry's update is written at its own index, by default along the last axis but one."""
    return call(data((2, 2, 5, 3)), data((2, 2, 2, 3)), write_indices=[3, 1])


@tensor_scatter.cases(grid(axis=[1, 2, 3, -1, -2, -3], mode=["circular", "linear"]), types=WIDTHS)
def modes(draw: Draw, axis: int, mode: str) -> Call:
    """In the circular mode the position along `axis` wraps around, and no other coordinate does."""
    shape = (4, 3, 5, 3)
    size = shape[axis]
    starts = [size - 1, 0, 2 * size + 1, size] if mode == "circular" else [size - 2, 0, 1, 1]
    update = draw.wide([2 if i == axis % 4 else n for i, n in enumerate(shape)])
    return call(draw.wide(shape), update, write_indices=starts, axis=axis, mode=mode)


@tensor_scatter.cases(grid(length=[2, 4, 0], indices=["omitted", "constant"]), types=LEAD)
def prefill(draw: Draw, length: int, indices: str) -> Call:
    """Without `write_indices` the update, of any length up to the cache's, goes to the start."""
    starts = None if indices == "omitted" else constant([0, 4 - length])
    return call(draw.wide((2, 4, 3)), draw.wide((2, length, 3)), starts)
