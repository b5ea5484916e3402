"""Operators that read a tensor's shape, or give the same elements another one."""

from itertools import permutations

from onnx_conformance.cases import LEAD, WIDTHS, Call, Draw, Op, call, constant, grid, typed

from ..copying import Data, Shape, copying, counts_back_since, of_type
from ..shapes import SHAPES


@copying("Identity")
def identity(draw: Draw, data: Data) -> Call:
    """The output is the input."""
    return call(of_type(draw, data))


@identity.cases(grid(shape=SHAPES), types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input, whatever its rank and size."""
    return call(draw.wide(shape))


@identity.cases(since=14, types={"seq-float32", "optional-float32", "optional-seq-float32"})
def nothing(draw: Draw) -> Call:
    """An empty sequence and an empty optional stay empty."""
    return call(typed(None if "optional" in draw.type else [], draw.type))


shape_of, size_of = Op("Shape"), Op("Size")

for measure in (shape_of, size_of):

    @measure.cases()
    def basic(draw: Draw) -> Call:
        """Shape is a vector of the dimensions and Size a scalar, their product. Both count elements, not bytes."""
        return call(draw.tensor((3, 1, 5)))

    @measure.cases(grid(shape=SHAPES), types=LEAD, name="shapes")
    def measured_shapes(draw: Draw, shape: Shape) -> Call:
        """A scalar has no dimensions and one element."""
        return call(draw.tensor(shape))

    @measure.cases(types=LEAD)
    def symbolic(draw: Draw) -> Call:
        """Dimensions that the model leaves open are those of the tensor that is fed."""
        return call(typed(draw.tensor((2, 3, 4)), draw.type, ("N", 3, None)))


@shape_of.cases(grid(start=[None, 0, 1, -1, -9, 9], end=[None, 0, 2, -1, -9, 9]), since=15, types=LEAD)
def part(draw: Draw, start: int | None, end: int | None) -> Call:
    """The dimensions from `start` up to `end`, which count back if negative and are clamped to the rank."""
    return call(draw.tensor((2, 3, 4, 5)), start=start, end=end)


@copying("Reshape")
def reshape(draw: Draw, data: Data) -> Call:
    """The elements keep their row-major order."""
    return call(data((3, 1, 5)), shape=[5, 3])


TARGETS = {
    "inferred": ((2, 3, 4), [4, -1]),
    "copied": ((2, 3, 4), [0, 4, 3]),
    "copied-and-inferred": ((2, 3, 4), [-1, 0, 2, 2]),
    "to-scalar": ((1, 1), []),
    "from-scalar": ((), [1, -1]),
    "rank7": ((4, 6), [2, 1, 2, 1, 2, 1, 3]),
    "empty-copied": ((2, 0, 3), [6, 0]),
    "empty-inferred": ((2, 0, 3), [-1, 3]),
}


@reshape.cases(
    grid(target=TARGETS, const=[False, True]).where(lambda const, version: version >= 5 or not const),
    types=LEAD,
)
def targets(draw: Draw, target: tuple[Shape, list[int]], const: bool) -> Call:
    """A 0 copies the input's dimension at that position, and a -1 takes what is left."""
    return call(draw.wide(target[0]), shape=constant(target[1], const))


@reshape.cases(grid(allowzero=[1, 0, None], const=[False, True]), since=14, types=LEAD)
def zeros(draw: Draw, allowzero: int | None, const: bool) -> Call:
    """With `allowzero`, a 0 is a dimension of zero."""
    return call(draw.wide((0, 3, 4)), shape=constant([0, 0, 2], const), allowzero=allowzero)


@reshape.cases(since=14, types=LEAD)
def inferred_with_allowzero(draw: Draw) -> Call:
    """`allowzero` does not change what -1 means."""
    return call(draw.wide((2, 3, 4)), shape=[-1, 6], allowzero=1)


@reshape.cases(until=4, types=LEAD)
def legacy_hint(draw: Draw) -> Call:
    """`consumed_inputs` is a hint that changes nothing."""
    return call(draw.wide((2, 3)), shape=[3, 2], consumed_inputs=[0])


@copying("Flatten")
def flatten(draw: Draw, data: Data) -> Call:
    """By default the first dimension stays, and the others become one."""
    return call(data((3, 5, 3)))


@flatten.cases(
    grid(axis=[2, 0, 1, 4, -1, -4], shape={"full": (2, 3, 4, 5), "empty": (2, 0, 4, 5)}).where(
        counts_back_since(11)
    ),
    types=LEAD,
)
def axes(draw: Draw, axis: int, shape: Shape) -> Call:
    """The dimensions before `axis` make the rows and the rest the columns. No dimensions make 1."""
    return call(draw.wide(shape), axis=axis)


@flatten.cases(grid(rank=[0, 1]), types=LEAD)
def low_rank(draw: Draw, rank: int) -> Call:
    """A scalar and a vector become matrices too."""
    return call(draw.wide((5,) * rank), axis=rank)


@copying("Squeeze")
def squeeze(draw: Draw, data: Data) -> Call:
    """The dimensions in `axes` are removed, and other dimensions of 1 stay."""
    return call(data((3, 1, 5, 1)), axes=[1])


@copying("Unsqueeze")
def unsqueeze(draw: Draw, data: Data) -> Call:
    """A dimension of 1 is inserted at each position of the output that `axes` names."""
    return call(data((3, 5)), axes=[1])


def is_expressible(version: int, axes: list[int] | None, const: bool) -> bool:
    """Negative axes came with opset 11. With 13 they became an input, which may be constant or empty."""
    if version < 13:
        return counts_back_since(11)(version, axes) and axes != [] and not const
    return axes is not None or not const


@squeeze.cases(
    grid(axes=[[0, 2], None, [4], [-1], [-3, 0, 4], []], const=[False, True]).where(is_expressible),
    types=LEAD,
    name="axes",
)
def squeezed_axes(draw: Draw, axes: list[int] | None, const: bool) -> Call:
    """Axes come in any order and count in the input. Only if `axes` is absent are all dimensions of 1 removed."""
    return call(draw.wide((1, 3, 1, 2, 1)), axes=constant(axes, const))


@squeeze.cases(
    grid(shape={"ones": (1, 1), "scalar": (), "no-ones": (2, 3), "empty": (1, 0, 1, 2)}),
    types=LEAD,
    name="shapes",
)
def squeezed_shapes(draw: Draw, shape: Shape) -> Call:
    """Without `axes`, every dimension of 1 is removed, and no other."""
    return call(draw.wide(shape))


@unsqueeze.cases(
    grid(axes=[[0, 3], [2], [4, 0, 2], [-1], [-2, 0, -4], [2, 3, 4, 5, 6]], const=[False, True]).where(
        is_expressible
    ),
    types=LEAD,
    name="axes",
)
def inserted_axes(draw: Draw, axes: list[int], const: bool) -> Call:
    """Axes come in any order and count in the output, even when negative."""
    return call(draw.wide((3, 2)), axes=constant(axes, const))


@unsqueeze.cases(grid(shape={"scalar": (), "empty": (0, 2)}), types=LEAD, name="shapes")
def unsqueezed_shapes(draw: Draw, shape: Shape) -> Call:
    """A scalar and an empty tensor gain dimensions like any other."""
    return call(draw.wide(shape), axes=[0, 1])


@copying("Transpose")
def transpose(draw: Draw, data: Data) -> Call:
    """Axis i of the output is axis `perm[i]` of the input."""
    return call(data((3, 5, 3)), perm=[1, 2, 0])


@transpose.cases(
    grid(perm=[None, *permutations(range(3)), (0, 2, 3, 1), (0, 3, 1, 2), (2, 0, 3, 1)]), types=WIDTHS
)
def orders(draw: Draw, perm: Shape | None) -> Call:
    """Every order of the axes is allowed. By default they are reversed."""
    return call(draw.wide((3, 2, 5, 3)[: len(perm) if perm else 4]), perm=perm)


@transpose.cases(grid(shape=SHAPES), types=LEAD, name="shapes")
def transposed_shapes(draw: Draw, shape: Shape) -> Call:
    """The axes are reversed, whatever their number and size."""
    return call(draw.wide(shape))


@transpose.cases(
    grid(layout={"ones-move": ((1, 4, 1, 3), (2, 1, 3, 0)), "blocked": ((2, 37, 67), (0, 2, 1))}),
    types=WIDTHS,
)
def kernels(draw: Draw, layout: tuple[Shape, Shape]) -> Call:
    """A transpose that moves no element, and one that is larger than a block, mean what any other does."""
    return call(draw.wide(layout[0]), perm=layout[1])


@copying("DepthToSpace")
def depth_to_space(draw: Draw, data: Data) -> Call:
    """By default, channel (i * blocksize + j) * C + c goes to row i and column j of a block of channel c."""
    return call(data((2, 8, 2, 3)), blocksize=2)


@copying("SpaceToDepth")
def space_to_depth(draw: Draw, data: Data) -> Call:
    """By default, row i and column j of a block of channel c go to channel (i * blocksize + j) * C + c."""
    return call(data((2, 2, 4, 6)), blocksize=2)


def blocks(draw: Draw, n: int, c: int, h: int, w: int, blocksize: int, mode: str | None = None) -> Call:
    deep, spread = (n, c * blocksize**2, h, w), (n, c, h * blocksize, w * blocksize)
    return call(
        draw.wide(deep if draw.schema.name == "DepthToSpace" else spread), blocksize=blocksize, mode=mode
    )


for op, modes_since in ((depth_to_space, 11), (space_to_depth, 28)):

    @op.cases(grid(mode=["CRD", "DCR"], blocksize=[2, 3]), since=modes_since, types=WIDTHS)
    def modes(draw: Draw, mode: str, blocksize: int) -> Call:
        """Among the channels, the position in the block varies slowest in DCR and fastest in CRD."""
        return blocks(draw, 2, 2, 2, 3, blocksize, mode)

    @op.cases(
        grid(
            blocksize=[3, 1, 4],
            shape={"full": (1, 3, 2, 1), "one-block": (1, 1, 1, 1), "empty": (0, 2, 2, 2)},
        ),
        types=LEAD,
    )
    def sizes(draw: Draw, blocksize: int, shape: tuple[int, int, int, int]) -> Call:
        """Blocks of any size are moved, however few there are."""
        return blocks(draw, *shape, blocksize)
