"""Cast and CastLike: each type as the source and as the target. suites/dtypes/ crosses them."""

import numpy as np

from onnx_conformance.cases import FLOATS, LEAD, Call, Draw, Op, Types, grid
from onnx_conformance.spec.types import DTYPES, DType

from ..casting import cast_call, common
from ..shapes import SHAPES

FLOAT8 = {name for name in FLOATS if name.startswith(("float8e4", "float8e5"))}
FLOAT32, INT32 = DTYPES["float32"], DTYPES["int32"]

for name in ("Cast", "CastLike"):
    op = Op(name)

    @op.cases(
        grid(to=Types("T2", {"float32", "int32"})).where(
            lambda to, dtype: (to == INT32) == (dtype == FLOAT32)
        )
    )
    def source(draw: Draw, to: DType) -> Call:
        """A number that both types hold keeps its value."""
        return cast_call(draw, common(draw, to), to)

    @op.cases(grid(to=Types("T2")).where(lambda to: to != INT32), types=LEAD)
    def target(draw: Draw, to: DType) -> Call:
        """A number that both types hold keeps its value."""
        return cast_call(draw, common(draw, to), to)

    @op.cases(grid(to=Types("T2", FLOAT8), saturate=[None, 0, 1]), since=19, types={"float32", "float16"})
    def saturation(draw: Draw, to: DType, saturate: int | None) -> Call:
        """Zeros, NaN, the infinities and values out of range become what the two float8 tables say."""
        x = draw.array([0.0, -0.0, np.nan, np.inf, -np.inf, 65000, -65000, 1.3, 460, -250])
        return cast_call(draw, x, to, saturate=saturate)

    @op.cases(
        grid(round_mode=[None, "up", "down", "nearest"]),
        since=24,
        types={"float32", "float16", "bfloat16", "float64"},
    )
    def power_of_two(draw: Draw, round_mode: str | None) -> Call:
        """float8e8m0 is rounded as `round_mode` says, and a tie goes up."""
        x = draw.array([1, 1.25, 1.5, 1.75, 0.375, 0.3, 96, 100, 2**-13, 1000])
        return cast_call(draw, x, DTYPES["float8e8m0"], round_mode=round_mode)

    @op.cases(grid(saturate=[1, 0], round_mode=["up", "nearest"]), since=24, types={"float32", "float64"})
    def power_of_two_limits(draw: Draw, saturate: int, round_mode: str) -> Call:
        """What float8e8m0 cannot hold becomes its limit, or NaN without `saturate`."""
        x = draw.array([0, np.nan, np.inf, 1.75 * 2.0**127, 2.0**-130, 2])
        return cast_call(draw, x, DTYPES["float8e8m0"], saturate=saturate, round_mode=round_mode)

    @op.cases(grid(to=Types("T2", {"float64", "int64"})).where(lambda to, dtype: to == dtype))
    def same(draw: Draw, to: DType) -> Call:
        """A cast to the same type keeps every bit."""
        return cast_call(draw, draw.wide((19,)), to)

    @op.cases(grid(shape=SHAPES), types=LEAD)
    def shapes(draw: Draw, shape: tuple[int, ...]) -> Call:
        """The output has the shape of the input, whatever its rank and size."""
        return cast_call(draw, draw.uniform(shape, 1, 99), INT32)
