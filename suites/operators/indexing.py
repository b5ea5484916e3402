"""Operators that read the elements that indices or a condition select."""

import numpy as np

from onnx_conformance.cases import FLOATS, LEAD, WIDTHS, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

from ..copying import Data, Shape, copying, counts_back_since
from ..shapes import LARGE, SHAPES


def within(draw: Draw, shape: Shape, size: int, *, negative: bool = True) -> Array:
    """Indices into an axis, which may repeat."""
    return draw.of("int64").integers(shape, -size if negative else 0, size - 1)


@copying("Gather")
def gather(draw: Draw, data: Data) -> Call:
    """Each index selects a slice along the first axis."""
    return call(data((4, 5)), indices=[[3, 0], [1, 3]])


@gather.cases(
    grid(axis=[1, 0, 2, -1, -3], indices={"matrix": (2, 3), "scalar": (), "one": (1,), "empty": (2, 0)}),
    types=WIDTHS,
)
def axes(draw: Draw, axis: int, indices: Shape) -> Call:
    """The dimensions of the indices take the place of `axis`, so a scalar removes it."""
    shape = (3, 4, 5)
    return call(draw.wide(shape), within(draw, indices, shape[axis], negative=False), axis=axis)


@gather.cases(grid(index=Types("Tind"), const=[False, True]), types=WIDTHS)
def index_type(draw: Draw, index: DType, const: bool) -> Call:
    """Indices have either width, and from opset 11 negative ones count back."""
    indices = [4, -1, 0, -5, -2] if draw.version >= 11 else [4, 1, 0, 4]
    return call(draw.wide((2, 5)), constant(np.array(indices, index), const), axis=1)


@gather.cases(
    grid(shapes={"to-scalar": ((5,), ()), "empty-slices": ((3, 0), (2,)), "embedding": ((300, 33), (4, 50))}),
    types=LEAD,
)
def sizes(draw: Draw, shapes: tuple[Shape, Shape]) -> Call:
    """Slices of any size are gathered, from an initializer as from an input."""
    return call(constant(draw.wide(shapes[0])), within(draw, shapes[1], shapes[0][0], negative=False))


@copying("GatherElements")
def gather_elements(draw: Draw, data: Data) -> Call:
    """Each index replaces its own first coordinate."""
    return call(data((3, 5)), indices=[[2, 0, 1, 1, 0], [1, 2, 0, 2, 2]])


@gather_elements.cases(
    grid(axis=[1, 0, 2, -1, -3], index=Types("Tind"), extent=["same", "smaller"]), types=WIDTHS, name="axes"
)
def element_axes(draw: Draw, axis: int, index: DType, extent: str) -> Call:
    """Each index replaces its own coordinate along `axis`. Along the other axes the data may be longer."""
    shape = (3, 4, 5)
    wanted = tuple(6 if i == axis % 3 else n - (extent == "smaller") for i, n in enumerate(shape))
    return call(draw.wide(shape), within(draw, wanted, shape[axis]).astype(index), axis=axis)


@gather_elements.cases(
    grid(
        shapes={
            "vector": ((5,), (7,)),
            "empty": ((2, 3), (2, 0)),
            "long-axis": ((2, 300), (2, 9)),
            "rank6": ((2, 1, 2, 1, 2, 3),) * 2,
        },
        const=[False, True],
    ),
    types=LEAD,
    name="sizes",
)
def element_sizes(draw: Draw, shapes: tuple[Shape, Shape], const: bool) -> Call:
    """The output has the shape of the indices, whatever their rank and size."""
    return call(draw.wide(shapes[0]), constant(within(draw, shapes[1], shapes[0][-1]), const), axis=-1)


@copying("GatherND")
def gather_nd(draw: Draw, data: Data) -> Call:
    """Each tuple along the last axis of the indices selects a slice."""
    return call(data((3, 2, 5)), indices=[[2, 1], [0, 1], [1, 0]])


def tuples(draw: Draw, count: Shape, sizes: Shape) -> Array:
    return np.stack([within(draw, count, size) for size in sizes], -1)


@gather_nd.cases(grid(depth=[2, 1, 3], count={"matrix": (2, 3), "single": (), "empty": (0,)}), types=WIDTHS)
def depths(draw: Draw, depth: int, count: Shape) -> Call:
    """A tuple indexes as many leading axes as it is long, and negative indices count back."""
    return call(draw.wide((3, 4, 5)), tuples(draw, count, (3, 4, 5)[:depth]))


@gather_nd.cases(
    grid(batch_dims=[1, 0, 2], depth=[1, 2], count={"several": (4,), "single": ()}), since=12, types=WIDTHS
)
def batches(draw: Draw, batch_dims: int, depth: int, count: Shape) -> Call:
    """The first `batch_dims` axes are shared, and the tuples index the axes after them."""
    shape = (2, 3, 4, 5)
    indices = tuples(draw, shape[:batch_dims] + count, shape[batch_dims:][:depth])
    return call(draw.wide(shape), indices, batch_dims=batch_dims)


@gather_nd.cases(types=LEAD)
def constant_indices(draw: Draw) -> Call:
    """Indices that are an initializer mean what fed ones do."""
    return call(draw.wide((3, 4)), constant([[-1, 0], [1, -4]]))


@gather_nd.cases(grid(index=Types("Tind")), since=29, types=LEAD, name="index_type")
def tuple_type(draw: Draw, index: DType) -> Call:
    """From opset 29 indices have either width."""
    return call(draw.wide((3, 4, 2)), tuples(draw, (5,), (3, 4)).astype(index))


@copying("Compress")
def compress(draw: Draw, data: Data) -> Call:
    """The slices along `axis` whose condition is true are kept."""
    return call(data((4, 5)), np.array([1, 0, 1, 1], bool), axis=0)


CONDITIONS = {"mixed": [0, 1, 0, 1], "short": [1, 0, 1], "all": [1] * 4, "none": [0] * 4, "empty": []}


@compress.cases(
    grid(axis=[None, 0, 1, 2, -1, -3], condition=CONDITIONS, const=[False, True]).where(
        counts_back_since(11)
    ),
    types=LEAD,
)
def conditions(draw: Draw, axis: int | None, condition: list[int], const: bool) -> Call:
    """Without `axis` the input is flattened. What lies beyond a short condition is dropped."""
    return call(draw.wide((4, 4, 4)), constant(np.array(condition, bool), const), axis=axis)


non_zero = Op("NonZero")


def sparse(draw: Draw, shape: Shape) -> Array:
    zero = draw.array("" if draw.type == "string" else 0)
    return np.where(draw.rng.random(shape) < 0.4, zero, draw.wide(shape))


@non_zero.cases()
def basic(draw: Draw) -> Call:
    """Row d lists coordinate d of each element that is not zero, in row-major order."""
    return call(sparse(draw, (2, 3, 4)))


@non_zero.cases(types={"float32", "float16", "float64", "int64", "uint8"})
def extremes(draw: Draw) -> Call:
    """Both zeros are zero. NaN is not, nor is a value whose low bits alone are zero."""
    more = [2**32, -(2**40)] if draw.type == "int64" else []
    return call(np.concatenate([draw.extremes(subnormal=False), draw.array(more)]))


@non_zero.cases(grid(shape=SHAPES, zero=[False, True]), types=LEAD)
def shapes(draw: Draw, shape: Shape, zero: bool) -> Call:
    """The output has a row for each axis, and so none for a scalar."""
    return call(np.zeros(shape, draw.dtype) if zero else draw.nonzero(shape))


@non_zero.cases(types={"bool"})
def large(draw: Draw) -> Call:
    """The coordinates of a large tensor stay in order."""
    return call(draw.rng.random(LARGE) < 0.05)


@non_zero.cases(types={"complex64", "complex128"})
def imaginary(draw: Draw) -> Call:
    """A complex number is zero only if both of its parts are."""
    return call(draw.array([0, 1j, 2, 0]))


unique = Op("Unique")


def repeating(draw: Draw, shape: Shape, axis: int = 0) -> Array:
    """Slices that come again, and whose few values leave the order to more than their first elements."""
    slices = draw.rng.choice(draw.wide((3,)), shape)
    return slices.take(draw.rng.integers(0, min(shape[axis], 4), shape[axis]), axis)


@unique.cases(name="basic")
def values(draw: Draw) -> Call:
    """The distinct values come with their first positions, each element's place among them, and their counts."""
    x = draw.wide((5,))[[2, 0, 0, 4, 1, 2, 3, 0]].reshape(2, 4)
    return call(x, sorted=0 if draw.dtype.kind == "c" else None, outputs=4)


@unique.cases(grid(axis=[None, 0, 1, 2, -1, -3], sorted=[0, 1]), types=WIDTHS)
def slices(draw: Draw, axis: int | None, sorted: int) -> Call:
    """Along `axis` whole slices are compared. They come in ascending order, or else in that of first occurrence."""
    return call(repeating(draw, (6, 5, 7), axis or 0), axis=axis, sorted=sorted, outputs=4)


OUTPUTS = {
    "values": (True,),
    "indices": (True, True),
    "inverse": (True, False, True),
    "counts": (True, False, False, True),
}


@unique.cases(grid(outputs=OUTPUTS), types=LEAD)
def optional_outputs(draw: Draw, outputs: tuple[bool, ...]) -> Call:
    """Any of the last three outputs may be left out."""
    return call(draw.array([3, -1, 3, 2, -1, 3]), outputs=outputs)


@unique.cases(types={"float32", "float64", "int64", "uint64", "int8", "string"}, name="extremes")
def neighbours(draw: Draw) -> Call:
    """Neighbours at the ends of the type are told apart and put in order."""
    x = draw.extremes(nan=False, subnormal=False)
    return call(draw.rng.permutation(np.tile(x[x != 0], 2)), outputs=4)


@unique.cases(
    grid(shape={"scalar": (), "one": (1,), "empty": (0,), "empty-inner": (2, 0)}), types=LEAD, name="shapes"
)
def flattened(draw: Draw, shape: Shape) -> Call:
    """Without `axis` every output is a vector, whatever the input's rank and size."""
    return call(draw.wide(shape), outputs=4)


@unique.cases(grid(pair={"nan": (np.nan, np.nan), "zeros": (0.0, -0.0)}), types=FLOATS)
def equality(draw: Draw, pair: tuple[float, float]) -> Call:
    """Two NaNs, or the two zeros, may be one value or two."""
    return call(draw.array([pair[0], 1, pair[1]]), outputs=4)


@copying("ReverseSequence")
def reverse_sequence(draw: Draw, data: Data) -> Call:
    """In each batch entry the first `sequence_lens` steps are reversed. By default time is the first axis."""
    return call(data((4, 3, 2)), sequence_lens=[4, 2, 3])


@reverse_sequence.cases(
    grid(
        batch_axis=[0, 1],
        shape={"matrix": (4, 4), "rank4": (4, 4, 2, 3), "empty-steps": (4, 4, 0)},
        const=[False, True],
    ),
    types=WIDTHS,
)
def layouts(draw: Draw, batch_axis: int, shape: Shape, const: bool) -> Call:
    """Either of the first two axes is the batch. Steps beyond a length, which may be 0, are copied."""
    lengths = constant([3, 0, 4, 1], const)
    return call(draw.wide(shape), sequence_lens=lengths, batch_axis=batch_axis, time_axis=1 - batch_axis)
