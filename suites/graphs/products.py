"""MatMul and Gemm with the neighbours that optimizers fold into them."""

from itertools import permutations
from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .rewrites import ACTIVATIONS, ARITHMETIC, FLOATS, OPSETS, USES, Step, batch_normalized, combined, pattern

Shape = tuple[int, ...]

# Every dimension is 3, so that a rewrite that takes the wrong axis still finds shapes that fit.
RANKS: dict[str, tuple[Shape, Shape]] = {
    "2x2": ((3, 3), (3, 3)),
    "3x2": ((3, 3, 3), (3, 3)),
    "1x2": ((3,), (3, 3)),
    "2x1": ((3, 3), (3,)),
    "2x3": ((3, 3), (3, 3, 3)),
    "row": ((1, 3), (3, 3)),
}
BIASES: dict[str, Shape] = {
    "row": (3,),
    "scalar": (),
    "row-rank2": (1, 3),
    "column": (3, 1),
    "full": (3, 3),
    "adds-rank": (1, 1, 1, 3),
    "batch": (3, 1, 1),
}
SCALES: dict[str, Shape] = {
    "scalar": (),
    "one": (1,),
    "adds-rank": (1, 1, 1, 1),
    "row": (3,),
    "column": (3, 1),
}
ADD = {n: ARITHMETIC[n] for n in ("Add-right", "Add-left", "Sub-left")}
SCALING = {n: ARITHMETIC[n] for n in ("Mul-right", "Mul-left", "Div-right", "Div-left")}

mat_mul = Topic("MatMul")


@mat_mul.cases(
    grid(then=ADD, ranks=RANKS, bias=BIASES, use=["alone"])
    + grid(
        then={"Add-right": ADD["Add-right"]},
        ranks={n: RANKS[n] for n in ("2x2", "3x2")},
        bias={"row": (3,)},
        use=USES[1:],
    ),
    types=("float32", "float16", "int32"),
    profile="smoke",
)
def then_bias(
    draw: Draw, then: tuple[str, str], ranks: tuple[Shape, Shape], bias: Shape, use: str
) -> Program:
    """Add broadcasts both ways, where Gemm's C is only stretched to the product."""
    y = node("MatMul", draw.tensor(ranks[0]), constant(draw.tensor(ranks[1])))
    return pattern(draw, y, combined(then, y, constant(draw.tensor(bias))), use)


@mat_mul.cases(
    grid(at=["result", "left", "right"], by=SCALING, scale=SCALES, use=["alone"])
    + grid(at=["result", "left"], by={"Mul-right": SCALING["Mul-right"]}, scale={"scalar": ()}, use=USES[1:]),
    types=("float32", "float16", "float64", "int32"),
)
def scaled(draw: Draw, at: str, by: tuple[str, str], scale: Shape, use: str) -> Program:
    """A scale that moves into the product still broadcasts, truncates if it is an integer's, and keeps its bits."""
    a, b = draw.uniform((3, 3), 1, 9), draw.uniform((3, 3), 1, 9)
    factor = constant(draw.uniform(scale, 2, 5) * (99 if by[1] == "left" and draw.is_integer else 1))
    if at == "result":
        y = node("MatMul", a, b)
        return pattern(draw, y, combined(by, y, factor), use)
    side = combined(by, a, factor)
    return pattern(draw, side, node("MatMul", side, b) if at == "left" else node("MatMul", b, side), use)


PERMS: dict[str, tuple[int, Any]] = {f"rank{rank}": (rank, None) for rank in (2, 1, 3)}
PERMS |= {"".join(map(str, perm)): (rank, perm) for rank in (2, 3) for perm in permutations(range(rank))}
PERMS |= {
    "".join(map(str, perm)): (4, perm)
    for perm in [(0, 1, 3, 2), (0, 2, 1, 3), (1, 2, 0, 3), (1, 2, 3, 0), (1, 0, 3, 2)]
}


@mat_mul.cases(
    grid(
        perm=PERMS,
        at=["left", "right", "both", "result"],
        other=["same-rank", "matrix", "vector"],
        use=["alone"],
    ).where(lambda at, other: at in ("left", "right") or other == "same-rank"),
    types=("float32", "float16", "int32"),
)
def transposed(draw: Draw, perm: tuple[int, Any], at: str, other: str, use: str) -> Program:
    """Only a swap of the last two axes is a matrix's transpose."""
    rank, order = perm
    a = draw.tensor((3,) * rank)
    b: Any = draw.tensor((3,) * {"matrix": 2, "vector": 1}.get(other, rank))
    if at == "result":
        y = node("MatMul", a, draw.tensor((3, 3))) if rank == 1 else node("MatMul", a, b)
        return pattern(draw, y, node("Transpose", y, perm=order), use)
    side = node("Transpose", a, perm=order)
    b = node("Transpose", b, perm=order) if at == "both" else b
    return pattern(draw, side, node("MatMul", b, side) if at == "right" else node("MatMul", side, b), use)


@mat_mul.cases(
    grid(ranks={n: RANKS[n] for n in ("2x2", "3x2")}, via=["nothing", "Transpose", "Reshape"], use=USES)
)
def then_batch_normalization(draw: Draw, ranks: tuple[Shape, Shape], via: str, use: str) -> Program:
    """The normalization runs along axis 1 of what it is given, which need not be the product's columns."""
    y = node("MatMul", draw.tensor(ranks[0]), constant(draw.tensor(ranks[1])))
    moved = {"Transpose": node("Transpose", y), "Reshape": node("Reshape", y, shape=[1, 3, -1])}.get(via, y)
    return pattern(draw, y, batch_normalized(draw, moved, 3), use)


gemm = Topic("Gemm")
GEMMS: dict[str, dict[str, Any]] = {
    "plain": {},
    "transA": {"transA": 1},
    "transB": {"transB": 1},
    "scaled": {"alpha": 0.5, "beta": -2.0},
    "beta0": {"beta": 0.0},
}
C = {"row": (3,), "omitted": None, "column": (3, 1), "full": (3, 3)}


def bias_of(draw: Draw, shape: Shape | None) -> Any:
    return None if shape is None else constant(draw.tensor(shape))


@gemm.cases(
    grid(at=["A", "B", "result"], perm=[(1, 0), (0, 1), None], own=GEMMS, c=C, use=["alone"])
    + grid(at=["A", "result"], perm=[(1, 0)], own={"plain": {}}, c={"omitted": None}, use=USES[1:]),
    profile="smoke",
)
def with_transpose(draw: Draw, at: str, perm: Any, own: dict[str, Any], c: Shape | None, use: str) -> Program:
    """A Transpose toggles transA or transB only if it swaps the axes, and one after the product turns C too."""
    a, b = draw.tensor((3, 3)), draw.tensor((3, 3))
    if at == "result":
        y = node("Gemm", a, b, bias_of(draw, c), **own)
        return pattern(draw, y, node("Transpose", y, perm=perm), use)
    side = node("Transpose", a, perm=perm)
    return pattern(
        draw, side, node("Gemm", *((side, b) if at == "A" else (b, side)), bias_of(draw, c), **own), use
    )


@gemm.cases(
    grid(then=["Add", "Sum", "Mul"], operand=BIASES, own=GEMMS, c={n: C[n] for n in ("omitted", "row")})
)
def then_operand(draw: Draw, then: str, operand: Shape, own: dict[str, Any], c: Shape | None) -> Program:
    """What is added after the product is not scaled by beta, and may broadcast the result."""
    y = node("Gemm", draw.tensor((3, 3)), constant(draw.tensor((3, 3))), bias_of(draw, c), **own)
    return graph(draw, node(then, y, constant(draw.tensor(operand))))


@gemm.cases(grid(own=GEMMS, c=C), opsets=OPSETS, name="then_batch_normalization")
def normalized(draw: Draw, own: dict[str, Any], c: Shape | None) -> Program:
    """A normalization that is folded into B and C allows for alpha, beta and transB."""
    y = node("Gemm", draw.tensor((3, 3)), constant(draw.tensor((3, 3))), bias_of(draw, c), **own)
    return graph(draw, batch_normalized(draw, y, 3))


for topic in (gemm, mat_mul):

    @topic.cases(grid(then=ACTIVATIONS, use=["alone", "not-last"]), types=FLOATS)
    def then_activation(draw: Draw, then: Step, use: str) -> Program:
        """A fused activation keeps its own parameters and their defaults."""
        a, b, bias = draw.uniform((3, 4), -1, 1), constant(draw.tensor((4, 5))), constant(draw.tensor((5,)))
        y = (
            node("Gemm", a, b, bias)
            if draw.schema.name == "Gemm"
            else node("Add", node("MatMul", a, b), bias)
        )
        return pattern(draw, y, then(draw, y), use)


@mat_mul.cases(
    grid(lead={"2,3": (2, 3), "1,6": (1, 6), "0,3": (0, 3)}, back=[(2, 3), (3, 2), (6,)]).where(
        lambda lead, back: all(lead) or back == (2, 3)
    )
)
def flattened(draw: Draw, lead: Shape, back: Shape) -> Program:
    """A product of rows between two Reshapes has the shape that the second one asks for."""
    rows = node("Reshape", draw.tensor((*lead, 4)), shape=[-1, 4])
    y = node("Add", node("MatMul", rows, constant(draw.tensor((4, 5)))), constant(draw.tensor((5,))))
    return graph(draw, node("Reshape", y, shape=[*back, 5] if np.prod(lead) else [-1, 3, 5]))
