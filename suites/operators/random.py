"""The random operators. Samples are large, since the tests of a distribution are weak on small ones."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import DType, number_of

from ..shapes import SHAPES

Shape = tuple[int, ...]
SAMPLE = (4, 1024)
FLOAT32 = number_of(np.float32)


def far(draw: Draw) -> float:
    """From here on the next narrower float has steps of 2, where the case's type still has fine ones."""
    return 2.0**11 if draw.type == "float32" else 2.0**24


def generator(name: str, parameters: dict[str, list[float | None]], away_from_zero: dict[str, Any]) -> Op:
    op, is_like = Op(name), name.endswith("Like")

    def sample(draw: Draw, shape: Shape = SAMPLE, **attributes: Any) -> Call:
        if is_like:
            return call(np.resize(draw.tensor((3,)), shape), **attributes)
        return call(shape=list(shape), **attributes)

    @op.cases()
    def standard(draw: Draw) -> Call:
        """By default the distribution is the standard one. An input gives its shape, and never its values."""
        if is_like:
            return sample(draw, dtype=None if draw.is_float else FLOAT32)
        return sample(draw, dtype=None if draw.type == "float32" else number_of(draw.dtype))

    @op.cases(grid(**parameters), types=LEAD)
    def distributions(draw: Draw, **attributes: Any) -> Call:
        """The attributes set the distribution."""
        return sample(draw, **attributes)

    @op.cases(types={"float32", "float64"})
    def narrow(draw: Draw) -> Call:
        """A distribution that is narrower than the steps of a smaller float keeps its shape."""
        centre = far(draw)
        spread: dict[str, Any] = {"mean": centre} if "Normal" in name else {"low": centre, "high": centre + 2}
        return sample(draw, dtype=number_of(draw.dtype), **spread)

    @op.cases(grid(dtype=Types("T2" if is_like else "T"), seed=[None, 7.5]), types=LEAD)
    def output_type(draw: Draw, dtype: DType, seed: float | None) -> Call:
        """`dtype` sets the output's type, and a seed leaves the distribution as it is."""
        return sample(draw, dtype=number_of(dtype), seed=seed, **away_from_zero)

    @op.cases(grid(shape={name: SHAPES[name] for name in ("scalar", "empty-inner", "rank7")}), types=LEAD)
    def shapes(draw: Draw, shape: Shape) -> Call:
        """The output may have any shape."""
        return sample(draw, shape, **away_from_zero)

    return op


for suffix in ("", "Like"):
    generator(f"RandomNormal{suffix}", {"mean": [-3.0, None], "scale": [4.0, None, 0.25]}, {"mean": 12.0})
    generator(
        f"RandomUniform{suffix}", {"low": [-3.0, None, 0.5], "high": [5.0, None]}, {"low": 2.0, "high": 3.0}
    )

bernoulli = Op("Bernoulli")


@bernoulli.cases(grid(seed=[None, 7.5]))
def fair(draw: Draw, seed: float | None) -> Call:
    """At a probability of one half, half the results are 1 and the others 0, in the input's type."""
    return call(draw.array(np.full(SAMPLE, 0.5)), seed=seed)


@bernoulli.cases(grid(dtype=Types("T2")), types=LEAD)
def output_type(draw: Draw, dtype: DType) -> Call:
    """`dtype` sets the output's type."""
    return call(draw.array(np.full(SAMPLE, 0.5)), dtype=number_of(dtype))


@bernoulli.cases(grid(chances={"biased": [0.125, 0.75], "certain": [1, 0]}), types=LEAD)
def biased(draw: Draw, chances: list[float]) -> Call:
    """Each element is 1 with its own probability, and 0 otherwise."""
    return call(np.resize(draw.array(chances), SAMPLE))


@bernoulli.cases(grid(shape={"empty": (2, 0), "rank5": (4, 1, 4, 8, 8)}), types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input."""
    return call(draw.array(np.full(shape, 0.5)))


multinomial = Op("Multinomial")
LOGITS = np.array([[0, 1, 2, -1], [2, -2, 0, 1]])


@multinomial.cases(grid(dtype=Types("T2"), seed=[None, 7.5]))
def classes(draw: Draw, dtype: DType, seed: float | None) -> Call:
    """Each row's classes are drawn by the softmax of its log-probabilities."""
    return call(draw.array(LOGITS), sample_size=2048, dtype=number_of(dtype), seed=seed)


@multinomial.cases(types=LEAD)
def defaults(draw: Draw) -> Call:
    """By default each row has one sample, of type int32."""
    return call(draw.array(np.tile(LOGITS, (1024, 1))))


@multinomial.cases(grid(sign=[1, -1]), types={"float32", "float64"})
def unnormalized(draw: Draw, sign: int) -> Call:
    """Adding a constant to a row changes nothing, even where its exponentials would overflow."""
    return call(draw.array(LOGITS + sign * far(draw)), sample_size=2048)


@multinomial.cases(types=LEAD)
def impossible(draw: Draw) -> Call:
    """A class of log-probability -inf is never drawn."""
    return call(draw.array([[-np.inf, 0, -np.inf, 0], [-np.inf, -np.inf, 3, -np.inf]]), sample_size=512)


dropout = Op("Dropout")


def dropping(draw: Draw, x: Any, training: bool | None, ratio: Any = None, **named: Any) -> Call:
    """A call in the form of the version at hand. A float `ratio` becomes float32."""
    if draw.version < 12:
        return call(x, ratio=ratio, is_test=1 if draw.has("is_test") and not training else None, **named)
    ratio = np.array(ratio, np.float32) if isinstance(ratio, float) else ratio
    return call(x, ratio, None if training is None else np.array(training), **named)


@dropout.cases(grid(ratio=[None, 0.75]))
def inference(draw: Draw, ratio: float | None) -> Call:
    """Outside training the input is copied, whatever the ratio."""
    return dropping(draw, draw.extremes(), None, ratio)


@dropout.cases(since=7, until=11, types=LEAD)
def unfilled_mask(draw: Draw) -> Call:
    """The mask has the input's shape. It has the input's type too, until opset 10 makes it boolean."""
    return call(draw.tensor((3, 4)), outputs=2)


@dropout.cases(grid(training=[None, False]), since=12, types=LEAD)
def inference_mask(draw: Draw, training: bool | None) -> Call:
    """Outside training the mask is all true."""
    return dropping(draw, draw.tensor((3, 4)), training, 0.75, outputs=2)


@dropout.cases(
    grid(ratio=[0.75, None, 0.0], outputs=[1, 2]).where(
        lambda version, ratio, dtype: (
            version < 7 or (version >= 12 and (ratio is not None or dtype == np.float32))
        )
    )
)
def training(draw: Draw, ratio: float | None, outputs: int) -> Call:
    """In training a share `ratio` of the elements is zeroed, as the mask says, and the rest divided by 1 - ratio."""
    return dropping(draw, draw.nonzero(SAMPLE), True, ratio, outputs=outputs)


@dropout.cases(grid(ratio=Types("T1"), seed=[None, 7]), since=12, types=LEAD)
def ratio_type(draw: Draw, ratio: DType, seed: int | None) -> Call:
    """The ratio may have any float type, and a seed leaves the distribution as it is."""
    return dropping(draw, draw.nonzero(SAMPLE), True, draw.of(ratio).array(0.75), seed=seed)


@dropout.cases(grid(training=[False, True]), since=12, types=LEAD)
def constant_mode(draw: Draw, training: bool) -> Call:
    """A ratio and a mode that are initializers mean what fed ones do."""
    return call(draw.nonzero(SAMPLE), constant(draw.array(0.25)), constant(np.array(training)))


@dropout.cases(grid(shape=SHAPES), types=LEAD, name="shapes")
def dropout_shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input."""
    return dropping(draw, draw.tensor(shape), None)


@dropout.cases(until=1, types=LEAD)
def consumed_inputs(draw: Draw) -> Call:
    """The legacy hint changes nothing."""
    return dropping(draw, draw.tensor((3, 4)), None, consumed_inputs=[0])
