"""Matrix products, Einsum and Det."""

from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import Array, DType

from ..products import BLOCKED, OPERANDS

Shape = tuple[int, ...]

mat_mul = Op("MatMul")


@mat_mul.cases(grid(const=[False, True]))
def basic(draw: Draw, const: bool) -> Call:
    """Each element is the sum of the products along a row of A and a column of B."""
    return call(draw.tensor((3, 5)), constant(draw.tensor((5, 4)), const))


@mat_mul.cases(grid(operands=OPERANDS, const=[False, True]), types={"float32", "float16", "int32"})
def shapes(draw: Draw, operands: tuple[Shape, Shape], const: bool) -> Call:
    """As in NumPy, a vector gains and loses an axis, leading axes broadcast, and an empty sum is zero."""
    return call(draw.tensor(operands[0]), constant(draw.tensor(operands[1]), const))


@mat_mul.cases(grid(sizes=BLOCKED, const=[False, True]))
def blocked(draw: Draw, sizes: tuple[int, int, int], const: bool) -> Call:
    """Every term counts in matrices that do not fill a kernel's blocks."""
    m, k, n = sizes
    return call(draw.integers((m, k), -1, 1), constant(draw.integers((k, n), -1, 1), const))


gemm = Op("Gemm")


@gemm.cases(grid(transA=[None, 1], transB=[None, 1]) + grid(transA=[0], transB=[0]))
def transposes(draw: Draw, **flags: Any) -> Call:
    """Y is A times B plus C, after the transpositions that the attributes ask for."""
    a, b = (
        draw.tensor((5, 3) if flags["transA"] else (3, 5)),
        draw.tensor((4, 5) if flags["transB"] else (5, 4)),
    )
    return call(a, b, draw.tensor((3, 4)), **flags)


@gemm.cases(
    (grid(alpha=[2, 1], beta=[3, 0]) + grid(alpha=[-0.3], beta=[-0.7, 1]) + grid(alpha=[0], beta=[3])).where(
        lambda alpha, beta, dtype: dtype.kind not in "iu" or min(alpha, beta) >= 0
    )
)
def factors(draw: Draw, alpha: float, beta: float) -> Call:
    """`alpha` scales the product and `beta` scales C."""
    return call(draw.tensor((3, 5)), draw.tensor((5, 4)), draw.tensor((3, 4)), alpha=alpha, beta=beta)


@gemm.cases(types={"int32"})
def fractional_factors(draw: Draw) -> Call:
    """Integers may be scaled by a fraction."""
    return call(draw.tensor((3, 5)), draw.tensor((5, 4)), draw.tensor((3, 4)), alpha=0.5, beta=1.5)


@gemm.cases(
    grid(
        c={"vector": (4,), "row": (1, 4), "column": (4, 1), "scalar": (), "absent": None}, const=[False, True]
    ).where(lambda c, version: version >= 11 or (c is not None and (version >= 7 or c in [(4,), ()]))),
    types={"float32", "float16"},
)
def bias(draw: Draw, c: Shape | None, const: bool) -> Call:
    """C broadcasts to the result, and counts as zero when it is absent."""
    a, b = draw.tensor((4, 5)), constant(draw.tensor((4, 5)), const)
    term = None if c is None else constant(draw.tensor(c), const)
    return call(a, b, term, transB=1, beta=2, broadcast=1 if draw.has("broadcast") else None)


@gemm.cases(
    grid(sizes=BLOCKED | {"empty-inner": (2, 0, 3), "no-rows": (0, 2, 3)}, flipped=[0, 1]),
    types={"float32", "float64"},
)
def sizes(draw: Draw, sizes: tuple[int, int, int], flipped: int) -> Call:
    """Every term counts in matrices of any size, and an empty product leaves C."""
    m, k, n = sizes
    a, b = (draw.integers(shape[:: -1 if flipped else 1], -2, 2) for shape in ((m, k), (k, n)))
    return call(a, b, draw.integers((m, n), 1, 3), transA=flipped, transB=flipped, beta=2)


@gemm.cases(types=FLOATS)
def zero_beta(draw: Draw) -> Call:
    """From opset 29, C does not contribute when `beta` is zero, even if it is not finite."""
    return call(draw.tensor((1, 5)), draw.tensor((5, 3)), draw.array([[np.nan, np.inf, 1]]), beta=0)


@gemm.cases(
    grid(a={"rank3": (2, 3, 5), "vector": (5,), "rank4": (2, 2, 3, 5)}, transA=[0, 1]), since=29, types=LEAD
)
def ranks(draw: Draw, a: Shape, **flags: Any) -> Call:
    """A may have any rank from one up, and `transA` swaps its last two axes if it has two."""
    stored = (*a[:-2], *a[:-3:-1]) if flags["transA"] else a
    return call(draw.tensor(stored), draw.tensor((5, 4)), draw.tensor((*a[-2:-1], 4)), **flags)


grouped = Op("GroupedMatMul")


@grouped.cases(grid(transB=[None, 1, 0], index=Types("Tind"), bias=[False, True]))
def groups(draw: Draw, index: DType, bias: bool, **flags: Any) -> Call:
    """Each token is multiplied by the matrix of each group that it selects, and gets that group's bias."""
    weights = draw.tensor((3, 4, 5) if flags["transB"] else (3, 5, 4))
    selected = draw.of(index).integers((6, 2), 0, 2)
    return call(draw.tensor((6, 5)), weights, selected, draw.tensor((3, 4)) if bias else None, **flags)


@grouped.cases(
    grid(
        sizes={
            "large": (33, 3, 67, 17),
            "idle-groups": (1, 1, 4, 3),
            "no-tokens": (0, 2, 4, 3),
            "no-selections": (2, 0, 4, 3),
            "empty-inner": (2, 2, 0, 3),
        },
        const=[False, True],
    ),
    types=LEAD,
    name="sizes",
)
def grouped_sizes(draw: Draw, sizes: Shape, const: bool) -> Call:
    """The result has shape [M, S, N], whatever the sizes and however many groups go unselected."""
    m, s, k, n = sizes
    weights, bias = (constant(draw.integers(shape, -3, 3), const) for shape in ((5, k, n), (5, n)))
    return call(draw.integers((m, k), -3, 3), weights, draw.of("int64").integers((m, s), 0, 4), bias)


einsum = Op("Einsum")
Contraction = tuple[str, list[Shape]]

USUAL: dict[str, Contraction] = {
    "matmul": ("ij,jk->ik", [(3, 5), (5, 4)]),
    "transpose": ("ijk->kij", [(2, 3, 4)]),
    "sum": ("ij->j", [(3, 4)]),
    "diagonal": ("...ii->...i", [(2, 3, 3)]),
}
RARE: dict[str, Contraction] = {
    "attention": ("bhqd,bhkd->bhqk", [(2, 2, 3, 5), (2, 2, 4, 5)]),
    "trace": ("ii", [(4, 4)]),
    "dot": ("i,i->", [(7,), (7,)]),
    "outer": ("i,j", [(3,), (4,)]),
    "implicit-order": ("ca,ab", [(3, 5), (5, 4)]),
    "upper-case": ("aK,KA", [(3, 5), (5, 4)]),
    "spaces": (" i j , j k -> k i ", [(3, 5), (5, 4)]),
    "three-operands": ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
    "scalar-operand": (",ij->ji", [(), (2, 3)]),
    "ellipsis-broadcast": ("...ij,...jk->...ik", [(2, 1, 3, 4), (1, 3, 4, 2)]),
    "ellipsis-implicit": ("j...i", [(2, 3, 4, 5)]),
    "ellipsis-of-nothing": ("i...,i...->...", [(3,), (3,)]),
    "diagonal-apart": ("iji,jk->ki", [(3, 2, 3), (2, 4)]),
    "summed-in-one": ("ij,k->ki", [(2, 3), (4,)]),
    "empty-inner": ("ij,jk->ik", [(2, 0), (0, 3)]),
}


def contract(draw: Draw, equation: str, shapes: list[Shape]) -> Call:
    """Integers are so small that int8 holds the result."""
    operands = (
        draw.uniform(shape, -1, 3) if draw.is_float else draw.integers(shape, -2, 4) for shape in shapes
    )
    return call(*operands, equation=equation)


@einsum.cases(grid(form=USUAL), name="basic")
def usual_equations(draw: Draw, form: Contraction) -> Call:
    """The operands' product is summed over the indices that the output does not have."""
    return contract(draw, *form)


@einsum.cases(grid(form=RARE), types={"float32", "int64"})
def equations(draw: Draw, form: Contraction) -> Call:
    """Without an arrow, the output has the ellipsis and then the unrepeated indices in ASCII order."""
    return contract(draw, *form)


def wide_operands(draw: Draw) -> list[Array]:
    return [draw.array([[draw.greatest // 4 - 2, 1], [5, 7]]), draw.array([[3, 1], [2, 4]])]


def nonfinite_operands(draw: Draw) -> list[Array]:
    return [draw.array([[np.inf, 1.0], [np.nan, 0.0], [1.0, 2.0]]), draw.array([[1, 0, -2], [1, 1, 3]])]


for op, attributes in ((mat_mul, {}), (gemm, {}), (einsum, {"equation": "ij,jk->ik"})):

    @op.cases(types=INTEGERS)
    def wide(draw: Draw, attributes: Any = attributes) -> Call:
        """Integers keep every bit, up to the limits of their type."""
        c = [draw.array([[1, 0], [0, 1]])] * draw.has("beta")
        return call(*wide_operands(draw), *c, **attributes)

    @op.cases(types=FLOATS)
    def nonfinite(draw: Draw, attributes: Any = attributes) -> Call:
        """An infinity or NaN reaches each result of its row, even by way of a zero, and no other row."""
        c = [draw.tensor((3, 3))] * draw.has("beta")
        return call(*nonfinite_operands(draw), *c, **attributes)


det = Op("Det")


def well_conditioned(draw: Draw, batch: Shape, order: int) -> Array:
    """A dominant diagonal with its rows shuffled, so that elimination must pivot."""
    diagonal = np.eye(order) * draw.of("float64").nonzero((*batch, order, 1), 1, 1.5)
    x = diagonal + draw.rng.uniform(-1, 1, diagonal.shape) / max(order, 2)
    return draw.array(x[..., draw.rng.permutation(order), :])


@det.cases(grid(order=[3, 1, 2, 4, 5]))
def orders(draw: Draw, order: int) -> Call:
    """Each matrix of a batch gives its determinant, sign included."""
    return call(well_conditioned(draw, (4,), order))


@det.cases(grid(batch=[(), (2, 3), (0,)], order=[3, 17]), types={"float32", "float64"})
def batches(draw: Draw, batch: Shape, order: int) -> Call:
    """The result has the shape of the batch, which for one matrix is a scalar."""
    return call(well_conditioned(draw, batch, order))


@det.cases()
def zero_pivots(draw: Draw) -> Call:
    """A zero on the diagonal is no obstacle, and a singular matrix gives zero."""
    swapped, repeated = [[0, 2, 0], [1, 0, 0], [0, 0, 1]], [[1, 2, 1], [1, 2, 1], [0, 1, 1]]
    return call(draw.array([swapped, repeated, [[0] * 3] * 3]))
