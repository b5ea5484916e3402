"""The ai.onnx.ml operators that select, rescale and encode features."""

from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, INTEGERS, LEAD, Call, Draw, Op, call, constant, grid
from onnx_conformance.spec.types import epsilon

Shape = tuple[int, ...]
TABLES = {"batch": (3, 4), "vector": (4,), "rank3": (2, 3, 4), "no-rows": (0, 4)}

extractor = Op("ArrayFeatureExtractor")


@extractor.cases(grid(indices=[[3, 0, 3, 1], [2]], const=[False, True]))
def columns(draw: Draw, indices: list[int], const: bool) -> Call:
    """The columns are copied in the order given, repeats included."""
    return call(draw.wide((3, 5)), constant(np.array(indices, np.int64), const))


@extractor.cases(grid(shape=TABLES), types=LEAD)
def ranks(draw: Draw, shape: Shape) -> Call:
    """The indices apply to the last axis."""
    return call(draw.tensor(shape), np.array([2, 0], np.int64))


binarizer = Op("Binarizer")


@binarizer.cases(grid(threshold=[None, 0.0, 1.0, -1.5]))
def above(draw: Draw, threshold: float | None) -> Call:
    """Only values greater than the threshold become 1."""
    return call(draw.array(np.arange(-4, 4).reshape(2, 4)), threshold=threshold)


@binarizer.cases(grid(nan=[False, True]).where(lambda nan, dtype: dtype.kind == "f" or not nan))
def extremes(draw: Draw, nan: bool) -> Call:
    """The comparison is made in the input's type, and NaN is not greater than anything."""
    return call(draw.extremes(nan=nan, subnormal=False), threshold=1)


@binarizer.cases(grid(shape=TABLES | {"scalar": ()}), types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input."""
    return call(draw.tensor(shape))


vectorizer = Op("FeatureVectorizer")


@vectorizer.cases(grid(widths=[[2, 1, 3], [4]], rows={"batch": (3,), "vector": (), "no-rows": (0,)}))
def concatenated(draw: Draw, widths: list[int], rows: Shape) -> Call:
    """The inputs are laid side by side as float32, and a vector is one row."""
    return call(*(draw.tensor((*rows, width)) for width in widths), inputdimensions=widths)


@vectorizer.cases(grid(inputdimensions=[None, [1, 4]]), types=LEAD)
def stated_sizes(draw: Draw, inputdimensions: list[int] | None) -> Call:
    """The inputs show their own sizes."""
    return call(draw.tensor((2, 2)), draw.tensor((2, 3)), inputdimensions=inputdimensions)


imputer = Op("Imputer")


def imputing(draw: Draw, shape: Shape, missing: float | None, imputed: list[int]) -> Call:
    x = draw.nonzero(shape, 2, 9)
    x.reshape(-1)[::3] = missing or 0
    kind = "float" if draw.is_float else "int64"
    attributes: dict[str, Any] = {
        f"imputed_value_{kind}s": [float(n) for n in imputed] if draw.is_float else imputed,
        f"replaced_value_{kind}": missing,
    }
    return call(x, **attributes)


@imputer.cases(grid(missing=[-1, None, 0], imputed=[[20], [20, -30, 40, 50]]))
def replaced(draw: Draw, missing: int | None, imputed: list[int]) -> Call:
    """Each element that equals the replaced value, by default 0, takes the imputed value of its feature."""
    return imputing(draw, (3, 4), missing, imputed)


@imputer.cases(grid(missing=["nan", "inf"]), types=FLOATS)
def nonfinite(draw: Draw, missing: str) -> Call:
    """NaN or an infinity can be the replaced value, and the others are left alone."""
    return call(draw.extremes()[None], imputed_value_floats=[7.5], replaced_value_float=float(missing))


@imputer.cases(types=INTEGERS)
def wide_integers(draw: Draw) -> Call:
    """Integers are compared and copied with all their bits."""
    return call(
        draw.extremes()[None], imputed_value_int64s=[draw.least + 2], replaced_value_int64=draw.greatest
    )


@imputer.cases(grid(shape=TABLES), types=LEAD, name="ranks")
def imputer_ranks(draw: Draw, shape: Shape) -> Call:
    """The features are the last axis."""
    return imputing(draw, shape, -1, [20, -30, 40, 50])


normalizer = Op("Normalizer")
NORMS = ["MAX", "L1", "L2"]


@normalizer.cases(grid(norm=[None, *NORMS]))
def rows(draw: Draw, norm: str | None) -> Call:
    """Each row is divided by its own maximum or norm."""
    return call(draw.uniform((3, 5), 1, 9), norm=norm)


@normalizer.cases(grid(norm=NORMS))
def signs(draw: Draw, norm: str) -> Call:
    """MAX is of the signed values and L1 of the absolute ones. A divisor of zero leaves a row as it is."""
    return call(draw.array([[-8, 1, 2], [-4, -2, -8], [0, 0, 0], [-3, 0, -1]]), norm=norm)


@normalizer.cases(grid(norm=NORMS), types=INTEGERS)
def large_integers(draw: Draw, norm: str) -> Call:
    """The result is real, even where a sum or a square would overflow the input's type."""
    return call(draw.integers((2, 4), draw.greatest // 2, draw.greatest), norm=norm)


@normalizer.cases(
    grid(shape={"vector": (5,), "one-column": (3, 1), "no-rows": (0, 4)}, norm=NORMS), types=LEAD
)
def tables(draw: Draw, shape: Shape, norm: str) -> Call:
    """A vector is one row, and keeps its shape."""
    return call(draw.uniform(shape, 1, 9), norm=norm)


scaler = Op("Scaler")


@scaler.cases(grid(count=[4, 1], shape=TABLES).where(lambda count, shape: count == 1 or len(shape) == 2))
def rescaled(draw: Draw, count: int, shape: Shape) -> Call:
    """The offset is subtracted first. There is one offset and scale for each feature, or one for all."""
    offset, scale = (draw.of("float32").nonzero((count,)).tolist() for _ in range(2))
    return call(draw.tensor(shape), offset=offset, scale=scale)


one_hot = Op("OneHotEncoder")


def categories(draw: Draw, shape: Shape, *, unknown: bool, **attributes: Any) -> Call:
    known: list[Any] = ["b", "", "naïve"] if draw.type == "string" else [7, -2, 0]
    values = known + ["B" if draw.type == "string" else 1] * unknown
    attributes["cats_strings" if draw.type == "string" else "cats_int64s"] = known
    return call(np.resize(draw.array(values[::-1]), shape), **attributes)


@one_hot.cases(grid(zeros=[None, 1, 0]))
def encoded(draw: Draw, zeros: int | None) -> Call:
    """The 1 is at the category's place in the list. Unless `zeros` is 0, an unknown category has none."""
    return categories(draw, (2, 3), unknown=zeros != 0, zeros=zeros)


@one_hot.cases(grid(shape=TABLES | {"scalar": ()}), types=LEAD, name="ranks")
def one_hot_ranks(draw: Draw, shape: Shape) -> Call:
    """The categories make a new last axis."""
    return categories(draw, shape, unknown=False)


@one_hot.cases(types=FLOATS)
def fractions(draw: Draw) -> Call:
    """Floats are cast to integers, which drops their fractions."""
    return call(draw.array([1.75, -1.75, 1 - epsilon(draw.dtype), 2]), cats_int64s=[-2, -1, 0, 1, 2])


@one_hot.cases(types={"int64"})
def wide_categories(draw: Draw) -> Call:
    """Categories that float64 cannot tell apart are different."""
    return call(draw.array([2**53 + 1, 2**53, 2**32]), cats_int64s=[2**53, 2**53 + 1, 0])


@one_hot.cases(types=LEAD)
def unknown_category(draw: Draw) -> Call:
    """With `zeros=0` an unknown category makes the operator fail."""
    return categories(draw, (4,), unknown=True, zeros=0)
