"""The operators that normalise a tensor by statistics of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import DTYPES, Array, DType, number_of

Shape = tuple[int, ...]

IMAGE = (2, 4, 2, 3)
CHANNELLED = {"rank3": (2, 4, 5), "rank5": (2, 4, 2, 1, 3), "one-sample": (1, 4, 3, 3), "empty": (0, 4, 2, 3)}
STASHES = {name: number_of(DTYPES[name]) for name in ("float32", "float64", "float16", "bfloat16")}


def uneven(draw: Draw, shape: Shape) -> Array:
    """Values whose mean is not zero and whose neighbours are never close, so that no slice is nearly flat."""
    steps = np.indices(shape).sum(0) % 3 - 0.75
    return draw.array(steps + draw.rng.uniform(-0.3, 0.3, shape))


def normalizes(op: Op, made: Callable[..., Call], *, two_pass_since: int = 10_000) -> None:
    """The scenarios that any normalisation has. `made` builds a call from an input and attributes."""

    @op.cases(grid(length=[8, 17, 257]), types=LEAD)
    def lengths(draw: Draw, length: int) -> Call:
        """Slices of any length are normalised."""
        return made(draw, uneven(draw, (2, 4, 1, length)))

    @op.cases(types=LEAD)
    def nan(draw: Draw) -> Call:
        """NaN spoils the slice that holds it, and no other."""
        x = uneven(draw, IMAGE)
        x[0, 1, 0, 1] = np.nan
        return made(draw, x)

    @op.cases(since=two_pass_since, types={"float32", "float64"})
    def large_mean(draw: Draw) -> Call:
        """A mean far above the deviation does not cancel the variance away."""
        mean = 2.0**12 if draw.type == "float32" else 2.0**26
        return made(draw, draw.array(mean + uneven(draw, IMAGE).astype(np.float64)))


def has_epsilon(op: Op, made: Callable[..., Call], *, since: int = 1, deviation: float = 2**-8) -> None:
    @op.cases(grid(epsilon=[None, 1e-5, 0.0, 0.01]), since=since, types={"float32", "float64"})
    def tiny_variance(draw: Draw, epsilon: float | None) -> Call:
        """`epsilon` has its default and its place in the formula, which shows where the variance is as small."""
        return made(draw, uneven(draw, IMAGE) * draw.array(deviation), epsilon=epsilon)

    @op.cases(since=since, types=LEAD)
    def zeros(draw: Draw) -> Call:
        """`epsilon` keeps a slice of zeros from being divided by zero."""
        x = uneven(draw, IMAGE)
        x[:, :2] = 0
        return made(draw, x)


def widens(op: Op, made: Callable[..., Call], *, since: int = 1) -> None:
    @op.cases(since=since, types={"float16"})
    def wide_statistics(draw: Draw) -> Call:
        """The statistics are computed in float32, so squares beyond the range of float16 do no harm."""
        return made(draw, uneven(draw, IMAGE) * draw.array(200))


def has_parameters(op: Op, made: Callable[..., Call]) -> None:
    @op.cases(types=LEAD)
    def constant_parameters(draw: Draw) -> Call:
        """Parameters that are initializers mean what fed ones do."""
        fed = made(draw, uneven(draw, IMAGE))
        return call(fed.inputs[0], *map(constant, fed.inputs[1:]), **fed.named)


def batch(draw: Draw, x: Array, *, training: bool = False, shape: Shape = (), **attributes: Any) -> Call:
    shape = shape or x.shape[1:2] or (1,)
    legacy = {
        "consumed_inputs": [0, 0, 0, 1, 1],
        "is_test": None if training else 1,
        "training_mode": 1 if training else None,
    }
    attributes = {name: value for name, value in legacy.items() if draw.has(name)} | attributes
    parameters = (
        draw.nonzero(shape, 0.5, 2),
        draw.tensor(shape),
        draw.tensor(shape),
        draw.uniform(shape, 0.2, 3),
    )
    outputs = 1 if not training else 3 if draw.version >= 14 else 5
    return call(x, *parameters, outputs=outputs, **attributes)


def trained(draw: Draw, x: Array, **attributes: Any) -> Call:
    return batch(draw, x, training=True, **attributes)


batch_norm = Op("BatchNormalization")


@batch_norm.cases(grid(momentum=[None, 0.5]))
def inference(draw: Draw, momentum: float | None) -> Call:
    """In test mode each channel is normalised by the given mean and variance, whatever the momentum."""
    return batch(draw, draw.tensor(IMAGE), momentum=momentum)


@batch_norm.cases(grid(momentum=[None, 0.9, 0.25, 0.0, 1.0]))
def training(draw: Draw, momentum: float | None) -> Call:
    """In training the batch's own statistics normalise it, and are blended into the running ones."""
    return trained(draw, uneven(draw, IMAGE), momentum=momentum)


@batch_norm.cases(grid(epsilon=[None, 1e-5, 0.0, 0.01]), types={"float32", "float64"})
def tiny_given_variance(draw: Draw, epsilon: float | None) -> Call:
    """`epsilon`, by default 1e-5, is added to the variance under the root."""
    made = batch(draw, draw.tensor(IMAGE), epsilon=epsilon)
    return call(*made.inputs[:4], draw.uniform((4,), 1e-6, 1e-4), **made.named)


@batch_norm.cases(
    grid(shape=CHANNELLED | {"rank2": (5, 3), "vector": (6,)}, training_mode=[0, 1]).where(
        lambda shape, training_mode, version: (
            (len(shape) > 1 or version >= 9) and version >= 14 * training_mode
        )
    ),
    since=6,
    types=LEAD,
)
def ranks(draw: Draw, shape: Shape, training_mode: int) -> Call:
    """Axis 1 holds the channels at any rank, and a vector has one channel."""
    mode: dict[str, Any] = {"training_mode": training_mode} if draw.has("training_mode") else {}
    return batch(draw, uneven(draw, shape), training=bool(training_mode), **mode)


@batch_norm.cases(grid(spatial=[1, 0], training=[False, True]), until=7, types=LEAD)
def per_feature(draw: Draw, spatial: int, training: bool) -> Call:
    """With `spatial=0` each position has its own statistics, and in opset 7 its own parameters."""
    shape = (2, 2, 3) if draw.version == 7 and not spatial else (2,)
    return batch(draw, uneven(draw, (4, 2, 2, 3)), training=training, shape=shape, spatial=spatial)


@batch_norm.cases(until=6, types=LEAD)
def mode_omitted(draw: Draw) -> Call:
    """One output means test mode, and the default of `is_test` means training."""
    return batch(draw, draw.tensor(IMAGE), is_test=None)


def retyped(made: Call, scale: DType, statistics: DType) -> Call:
    x, *parameters = made.inputs
    types = (scale, scale, statistics, statistics)
    cast = (p.astype(np.float64).astype(dtype) for p, dtype in zip(parameters, types, strict=True))
    return call(x, *cast, outputs=made.outputs, **made.named)


@batch_norm.cases(grid(statistics=Types("U"), training=[False, True]), since=14, until=14)
def statistics_type(draw: Draw, statistics: DType, training: bool) -> Call:
    """The mean and the variance may have a type of their own, which the running ones keep."""
    return retyped(batch(draw, uneven(draw, IMAGE), training=training), draw.dtype, statistics)


@batch_norm.cases(grid(scale=Types("T1"), statistics=Types("T2"), training=[False, True]), since=15)
def parameter_types(draw: Draw, scale: DType, statistics: DType, training: bool) -> Call:
    """The scale and the bias may have one type of their own, and the mean and the variance another."""
    return retyped(batch(draw, uneven(draw, IMAGE), training=training), scale, statistics)


@batch_norm.cases(since=14, types={"float32", "float64"})
def large_batch_mean(draw: Draw) -> Call:
    """The variance is that of the deviations, which a mean far above them does not cancel away."""
    mean = 2.0**12 if draw.type == "float32" else 2.0**26
    return trained(draw, draw.array(mean + uneven(draw, IMAGE).astype(np.float64)))


normalizes(batch_norm, batch)
has_epsilon(batch_norm, trained, since=14)
widens(batch_norm, trained, since=15)
has_parameters(batch_norm, batch)


def scaled(draw: Draw, x: Array, shape: Shape, **attributes: Any) -> Call:
    return call(x, draw.nonzero(shape, 0.5, 2), draw.tensor(shape), **attributes)


def instance(draw: Draw, x: Array, **attributes: Any) -> Call:
    return scaled(draw, x, x.shape[1:2], **attributes)


instance_norm = Op("InstanceNormalization")


@instance_norm.cases()
def channels(draw: Draw) -> Call:
    """Each channel of each sample is normalised by its own statistics, then scaled and shifted."""
    return instance(draw, uneven(draw, IMAGE))


@instance_norm.cases(grid(shape=CHANNELLED | {"one-element": (2, 3, 1)}), since=6, types=LEAD)
def shapes(draw: Draw, shape: Shape) -> Call:
    """The statistics cover every axis after the channels."""
    return instance(draw, uneven(draw, shape))


@instance_norm.cases(until=1, types=LEAD)
def consumed_inputs(draw: Draw) -> Call:
    """The legacy hint changes nothing."""
    return instance(draw, uneven(draw, IMAGE), consumed_inputs=[0, 0, 0])


normalizes(instance_norm, instance, two_pass_since=1)
has_epsilon(instance_norm, instance)
has_parameters(instance_norm, instance)


def group(draw: Draw, x: Array, num_groups: int = 2, **attributes: Any) -> Call:
    shape = x.shape[1:2] if draw.version >= 21 else (num_groups,)
    return scaled(draw, x, shape, num_groups=num_groups, **attributes)


group_norm = Op("GroupNormalization")


@group_norm.cases(grid(num_groups=[2, 1, 3, 6]))
def groups(draw: Draw, num_groups: int) -> Call:
    """Adjacent channels share statistics. The scale and bias are for each channel, or before 21 each group."""
    return group(draw, uneven(draw, (2, 6, 2, 2)), num_groups)


@group_norm.cases(grid(shape=CHANNELLED | {"rank2": (3, 6)}), types=LEAD, name="shapes")
def group_shapes(draw: Draw, shape: Shape) -> Call:
    """The statistics cover a group's channels and every axis after them."""
    return group(draw, uneven(draw, shape))


def layer(draw: Draw, x: Array, axis: int | None = None, **attributes: Any) -> Call:
    return scaled(draw, x, x.shape[-1 if axis is None else axis :], axis=axis, **attributes)


def rms(draw: Draw, x: Array, **attributes: Any) -> Call:
    made = layer(draw, x, **attributes)
    return call(*made.inputs[:2], **made.named)


def over_trailing_axes(op: Op, made: Callable[..., Call]) -> None:
    @op.cases(grid(axis=[None, -1, 0, 1, 2, -2, -3]))
    def axes(draw: Draw, axis: int | None) -> Call:
        """The statistics cover `axis` and every axis after it."""
        return made(draw, uneven(draw, (2, 3, 4)), axis=axis)

    @op.cases(
        grid(shape={"vector": (5,), "rank6": (2, 1, 2, 1, 2, 3), "one-element": (3, 1), "empty": (0, 3)}),
        types=LEAD,
    )
    def shapes(draw: Draw, shape: Shape) -> Call:
        """The output has the shape of the input, whatever its rank and size."""
        return made(draw, uneven(draw, shape))

    parameters = {"last": (4,), "column": (3, 1), "scalar": (), "full-rank": (1, 3, 4), "per-row": (2, 1, 1)}

    @op.cases(grid(shape=parameters), types=LEAD)
    def broadcast(draw: Draw, shape: Shape) -> Call:
        """The parameters are broadcast to the input."""
        inputs = scaled(draw, uneven(draw, (2, 3, 4)), shape).inputs
        return call(*inputs[: len(draw.schema.inputs)], axis=1)


layer_norm, rms_norm = Op("LayerNormalization"), Op("RMSNormalization")
over_trailing_axes(layer_norm, layer)
over_trailing_axes(rms_norm, rms)


@layer_norm.cases(grid(stash_type=Types("U"), axis=[-1, 1]))
def statistics(draw: Draw, stash_type: DType, axis: int) -> Call:
    """Mean and InvStdDev have the stash type, and size 1 along the normalised axes."""
    return layer(draw, uneven(draw, (2, 2, 4)), axis, stash_type=number_of(stash_type), outputs=3)


@layer_norm.cases(
    grid(bias=[False, True], outputs={"Y": (True,), "Mean": (True, True), "InvStdDev": (True, False, True)}),
    types=LEAD,
)
def optional(draw: Draw, bias: bool, outputs: tuple[bool, ...]) -> Call:
    """The bias and each of the statistics may be left out."""
    return call(*layer(draw, uneven(draw, (3, 5))).inputs[: 2 + bias], outputs=outputs)


@layer_norm.cases(types={"float64"})
def second_stage(draw: Draw) -> Call:
    """The scale and the bias are applied in the input's type, whatever the stash type."""
    return call(uneven(draw, (3, 5)), draw.nonzero((5,)) * 2.0**-30, draw.tensor((5,)))


@rms_norm.cases(grid(scale=Types("V")))
def scale_type(draw: Draw, scale: DType) -> Call:
    """The output has the type of the scale."""
    return call(uneven(draw, (3, 5)), draw.of(scale).nonzero((5,)))


for op, made, since in ((group_norm, group, 21), (layer_norm, layer, 1), (rms_norm, rms, 1)):
    normalizes(op, made)
    has_epsilon(op, made)
    widens(op, made, since=since)
    has_parameters(op, made)


def has_stash(op: Op, made: Callable[..., Call]) -> None:
    @op.cases(grid(stash_type=STASHES), since=21)
    def stash(draw: Draw, stash_type: int) -> Call:
        """The first stage is at least as accurate as `stash_type`."""
        return made(draw, uneven(draw, (2, 4, 3)), stash_type=stash_type)


has_stash(group_norm, group)
has_stash(rms_norm, rms)


def plain(draw: Draw, x: Array, axes: Sequence[int] | None = (0, 2, 3), **attributes: Any) -> Call:
    """Before opset 29 the checker infers through a function body that suits only float32 and given axes."""
    is_rejected = draw.version < 29 and (draw.type != "float32" or (axes is None and draw.version == 13))
    return call(x, axes=axes, rejected="ShapeInferenceError" if is_rejected else None, **attributes)


mvn = Op("MeanVarianceNormalization")


@mvn.cases(
    grid(axes=[[0, 2, 3], None, [1], [2, 3], [3, 0], [0, 1, 2, 3], [-1, -3], []]).where(
        lambda axes, version: version >= 29 or axes is None or min(axes, default=-1) >= 0
    )
)
def over_axes(draw: Draw, axes: list[int] | None) -> Call:
    """The statistics cover `axes`: by default all but the channels, and all when the list is empty."""
    return plain(draw, uneven(draw, (2, 3, 2, 3)), axes)


@mvn.cases(
    grid(shape={"vector": (5,), "matrix": (4, 3), "rank5": (3, 1, 2, 1, 2), "empty": (3, 0)}), types=LEAD
)
def any_rank(draw: Draw, shape: Shape) -> Call:
    """The input need not be a batch of images."""
    return call(uneven(draw, shape), axes=[0])


normalizes(mvn, plain, two_pass_since=29)
has_epsilon(mvn, plain, since=29, deviation=2**-30)
widens(mvn, plain, since=29)
