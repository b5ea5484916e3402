"""Real activations and narrow weights, as language models have them."""

from dataclasses import replace
from typing import Any

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .steps import Shape, operand, usual

BLOCKS: dict[str, tuple[int, int | str]] = {
    "32": (64, 32),
    "16": (48, 16),
    "128": (128, 128),
    "short-last": (41, 16),
    "oversized": (20, 32),
    "odd": (21, 7),
    "across": (32, "across"),
    "channel": (33, "channel"),
    "tensor": (33, "tensor"),
}
"""The length of the axis that blocks lie along, and their size or another granularity."""
STORED = {21: ("int4", "uint4", "int8", "uint8"), 25: ("int2", "uint2")}
FLOATS = {21: ("float8e4m3fn",), 23: ("float4e2m1",)}
USUAL = {"32": BLOCKS["32"]}


def table(draw: Draw, shape: Shape, axis: int, block: int | str, zero_point: bool, real: str) -> Any:
    """A dequantized matrix whose blocks lie along `axis`."""
    if block == "across":
        axis, block = 1 - axis, 16
    if isinstance(block, int):
        blocks = tuple(-(-n // block) if i == axis else n for i, n in enumerate(shape))
        steps = replace(usual(draw, 2, blocks, real), axis=axis, block_size=block)
    elif block == "channel":
        steps = replace(usual(draw, 2, (shape[1 - axis],), real), axis=1 - axis)
    else:
        steps = usual(draw, 2, (), real)
    if not draw.is_float:
        steps = steps.at(draw.wide(steps.scale.shape))
    return replace(steps, is_implicit=not zero_point).dequantize(constant(operand(draw, steps, shape)))


def product(draw: Draw, blocks: tuple[int, int | str], zero_point: bool, real: str, form: str) -> Program:
    """Only the weights are quantized: each block has its own steps, and the activations keep their precision."""
    (depth, block), reals = blocks, draw.of(real)
    columns = 19 if form == "odd" else 32 if block == "across" else 8
    x = reals.tensor({"row": (1, depth), "vector": (depth,), "batched": (2, 3, depth)}.get(form, (3, depth)))
    if form == "outlier":
        x[:, 1] = 150
    if form == "transposed":
        w = table(draw, (columns, depth), 1, block, zero_point, real)
    else:
        w = table(draw, (depth, columns), 0, block, zero_point, real)
    bias = constant(reals.tensor((columns,)))
    if draw.schema.name == "Gemm":
        factors: dict[str, Any] = {"alpha": 0.5, "beta": -2} if form == "scaled" else {}
        return graph(draw, node("Gemm", x, w, bias, transB=int(form == "transposed"), **factors))
    y = node("MatMul", x, node("Transpose", w) if form == "transposed" else w)
    return graph(draw, node("Add", y, bias) if form == "bias" else y, *([w] if form == "output" else []))


def rows(draw: Draw, blocks: tuple[int, int | str], zero_point: bool, real: str, form: str) -> Program:
    """A row that is gathered from a quantized table is dequantized by that row's own steps."""
    shape, axis = (19, blocks[0]), int(form == "columns")
    indices = draw.of("int64").integers((2, 3), -shape[axis] if form == "negative" else 0, shape[axis] - 1)
    return graph(draw, node("Gather", table(draw, shape, 1, blocks[1], zero_point, real), indices, axis=axis))


for operator, scenario, forms in (
    (
        "MatMul",
        product,
        ["plain", "row", "vector", "batched", "odd", "outlier", "transposed", "bias", "output"],
    ),
    ("Gemm", product, ["plain", "transposed", "scaled"]),
    ("Gather", rows, ["plain", "negative", "columns"]),
):
    topic = Topic(operator)
    points = grid(blocks=BLOCKS, zero_point=[True, False], real=["float32"], form=forms[:1])
    points += grid(blocks=USUAL, zero_point=[True], real=["float32"], form=forms[1:])
    points += grid(blocks=USUAL, zero_point=[True, False], real=["float16"], form=forms[:1])
    for opset, types in STORED.items():
        profile = "core" if opset == 21 else "full"
        topic.cases(points, opsets=(opset,), types=types, name="weight_only", profile=profile)(scenario)
    for opset, types in FLOATS.items():
        few = grid(blocks=USUAL, zero_point=[False], real=["float32", "float16"], form=forms[:1])
        topic.cases(few, opsets=(opset,), types=types, name="weight_only")(scenario)
