"""Conv and ConvTranspose with the neighbours that optimizers fold into them."""

from typing import Any

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node

from .rewrites import (
    ACTIVATIONS,
    ARITHMETIC,
    FLOATS,
    OPSETS,
    USES,
    Step,
    applying,
    batch_normalized,
    combined,
    pattern,
)

Shape = tuple[int, ...]

# Batch, channels, height and width are all 4, so that a constant along any of them looks like a bias.
OPERANDS: dict[str, Shape] = {
    "channels": (4, 1, 1),
    "channels-rank4": (1, 4, 1, 1),
    "scalar": (),
    "one": (1, 1, 1, 1),
    "width": (4,),
    "height": (4, 1),
    "batch": (4, 1, 1, 1),
    "adds-rank": (1, 1, 4, 1, 1),
    "full": (1, 4, 4, 4),
}
FORMS = {"bias": (True, 1), "no-bias": (False, 1), "groups": (True, 2), "depthwise": (False, 4)}


def convolved(draw: Draw, x: Any, form: tuple[bool, int] = (True, 1), *, is_positive: bool = False) -> Any:
    """The topic's operator over 4 channels, keeping the size."""
    has_bias, group = form
    low = 0.25 if is_positive else -1
    weights, bias = (
        draw.uniform((4, 4 // group, 2, 2), low, 1),
        draw.uniform((4,), low, 1) if has_bias else None,
    )
    return node(draw.schema.name, x, constant(weights), constant(bias), group=group, pads=[1, 0, 0, 1])


for name in ("Conv", "ConvTranspose"):
    topic = Topic(name)

    @topic.cases(
        grid(form=FORMS, epsilon=[None, 0.5], use=USES), opsets=OPSETS, types=FLOATS, profile="smoke"
    )
    def then_batch_normalization(
        draw: Draw, form: tuple[bool, int], epsilon: float | None, use: str
    ) -> Program:
        """A normalization that is folded into the weights scales each output channel, in every group."""
        y = convolved(draw, draw.tensor((2, 4, 3, 3)), form)
        return pattern(draw, y, batch_normalized(draw, y, 4, epsilon), use)

    points = grid(
        then=ARITHMETIC, operand=OPERANDS, form={n: FORMS[n] for n in ("bias", "no-bias")}, use=["alone"]
    )
    points += grid(
        then={n: ARITHMETIC[n] for n in ("Add-right", "Mul-right")},
        operand={"channels": OPERANDS["channels"]},
        form={n: FORMS[n] for n in ("groups", "depthwise")},
        use=USES,
    )

    @topic.cases(points, types=FLOATS[:2])
    def then_constant(
        draw: Draw, then: tuple[str, str], operand: Shape, form: tuple[bool, int], use: str
    ) -> Program:
        """A constant broadcasts from the last axis, so only one that runs along the channels is a bias or a scale."""
        is_divisor = then == ARITHMETIC["Div-left"]
        x = draw.uniform((4, 4, 4, 4), 0.5 if is_divisor else -2, 2)
        y = convolved(draw, x, form, is_positive=is_divisor)
        return pattern(draw, y, combined(then, y, constant(draw.nonzero(operand, 0.5, 2))), use)

    points = grid(then=ACTIVATIONS, use=["alone", "not-last"]) + grid(
        then={"Relu": applying("Relu")}, use=USES[1:4]
    )

    @topic.cases(points, opsets=OPSETS, types=FLOATS[:2])
    def then_activation(draw: Draw, then: Step, use: str) -> Program:
        """A fused activation keeps its own parameters and their defaults."""
        y = convolved(draw, draw.tensor((1, 4, 3, 3)))
        return pattern(draw, y, then(draw, y), use)

    @topic.cases(grid(first=["Add", "Mul", "BatchNormalization"], form=FORMS), types=FLOATS[:2])
    def after_affine(draw: Draw, first: str, form: tuple[bool, int]) -> Program:
        """A shift of the input does not reach the padding, so it cannot move into the bias."""
        x, operand = draw.tensor((1, 4, 3, 3)), constant(draw.nonzero((4, 1, 1), 1, 2))
        moved = batch_normalized(draw, x, 4) if first == "BatchNormalization" else node(first, x, operand)
        return graph(draw, convolved(draw, moved, form))


conv = Topic("Conv")
RESIDUALS = {n: OPERANDS[n] for n in ("full", "channels", "scalar", "width", "adds-rank")} | {
    "wider": (3, 4, 4, 4)
}


@conv.cases(grid(residual=RESIDUALS, relu=[True, False], bias=[True, False]), types=FLOATS[:2])
def then_residual(draw: Draw, residual: Shape, relu: bool, bias: bool) -> Program:
    """A fed operand that is summed into the convolution's output broadcasts either way."""
    y = node("Add", convolved(draw, draw.tensor((1, 4, 4, 4)), (bias, 1)), draw.uniform(residual, 0.5, 2))
    return graph(draw, node("Relu", y) if relu else y)


def resized(**attributes: Any) -> Step:
    return lambda draw, x: node("Resize", x, None, constant(draw.array([1, 1, 2, 3])), **attributes)


BLOCKED: dict[str, Step] = {
    "MaxPool": applying("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    "MaxPool-dilated": applying("MaxPool", kernel_shape=[2, 2], dilations=[2, 1], pads=[1, 0, 0, 1]),
    "AveragePool": applying("AveragePool", kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
    "AveragePool-counted": applying(
        "AveragePool", kernel_shape=[2, 2], pads=[1, 0, 0, 1], count_include_pad=1
    ),
    "GlobalAveragePool": applying("GlobalAveragePool"),
    "Resize": resized(),
    "Resize-floor": resized(coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    "Resize-ceil": resized(coordinate_transformation_mode="asymmetric", nearest_mode="ceil"),
    "Resize-linear": resized(mode="linear"),
    "Resize-corners": resized(mode="linear", coordinate_transformation_mode="align_corners"),
    "Transpose": applying("Transpose", perm=[0, 2, 3, 1]),
    "Concat-channels": lambda draw, x: node("Concat", x, node("Relu", x), axis=1),
    "Concat-height": lambda draw, x: node("Concat", x, node("Relu", x), axis=2),
    "Add-pooled": lambda draw, x: node("Add", x, node("GlobalAveragePool", x)),
    "Mul-pooled": lambda draw, x: node("Mul", node("Sigmoid", node("GlobalMaxPool", x)), x),
    "Add-itself": lambda draw, x: node("Add", x, node("Relu", x)),
}


@conv.cases(grid(then=BLOCKED, channels=[16, 20]), opsets=OPSETS)
def in_blocked_layout(draw: Draw, then: Step, channels: int) -> Program:
    """What follows a convolution means the same in whichever layout the backend keeps its channels."""
    weights = constant(draw.integers((channels, 16, 1, 1), -2, 2))
    return graph(draw, then(draw, node("Conv", draw.integers((1, 16, 3, 5), -3, 3), weights)))
