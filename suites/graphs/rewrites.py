"""What every rewrite pattern shares: the surroundings in which a rewrite must take care, and its neighbours."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onnx import helper

from onnx_conformance.cases import Draw, Program, constant, graph, node

Step = Callable[[Draw, Any], Any]

USES = ("alone", "output", "shared", "behind-identity", "not-last")
OPSETS = (13, 21)
HAS_EVERY_FUSED_OPERATOR = 24
FLOATS = ("float32", "float16", "float64")


def pattern(draw: Draw, middle: Any, result: Any, use: str = "alone") -> Program:
    """The graph of `result`, in which a rewrite would swallow `middle`.

    output: `middle` is an output too. shared: a second node reads it.
    behind-identity: each input comes through a node that an earlier rewrite removes.
    not-last: `result` is no output, which some rewrites wait for.
    """
    if use == "not-last":
        return graph(draw, node("Concat", node("Flatten", result, axis=0), axis=0), node("Shape", result))
    extra = {"output": [middle], "shared": [node("Flatten", middle, axis=0)]}.get(use, [])
    program = graph(draw, result, *extra)
    if use == "behind-identity":
        proto = program.model.graph
        for name in (value.name for value in proto.input):
            for reader in proto.node:
                reader.input[:] = [f"{name}_copy" if read == name else read for read in reader.input]
            proto.node.insert(0, helper.make_node("Identity", [name], [f"{name}_copy"]))
    return program


def spelling(draw: Draw, middle: Any, result: Any, use: str, fused: Any | None) -> Program:
    """The `pattern` of a result that one operator gives too, as `fused`. That is None for a near miss."""
    program = pattern(draw, middle, result, use)
    if fused is None:
        return program
    later = Draw(draw.schema, draw.type, draw.rng, HAS_EVERY_FUSED_OPERATOR)
    return replace(program, fused=pattern(later, middle, fused, use))


def scalar(draw: Draw, value: float) -> Any:
    return constant(draw.array(value))


def clip(low: float | None, high: float | None) -> Step:
    def step(draw: Draw, x: Any) -> Any:
        return node("Clip", x, *(None if limit is None else scalar(draw, limit) for limit in (low, high)))

    return step


def applying(operator: str, **attributes: Any) -> Step:
    return lambda draw, x: node(operator, x, **attributes)


ACTIVATIONS: dict[str, Step] = {
    "Relu": applying("Relu"),
    "LeakyRelu": applying("LeakyRelu"),
    "LeakyRelu-steep": applying("LeakyRelu", alpha=2.5),
    "Sigmoid": applying("Sigmoid"),
    "Tanh": applying("Tanh"),
    "HardSigmoid": applying("HardSigmoid"),
    "HardSigmoid-own": applying("HardSigmoid", alpha=0.5, beta=0.25),
    "Elu": applying("Elu"),
    "Selu": applying("Selu"),
    "Softplus": applying("Softplus"),
    "ThresholdedRelu": applying("ThresholdedRelu"),
    "Clip": clip(0, 6),
    "Clip-min": clip(-0.5, None),
    "Clip-max": clip(None, 0.5),
    "Clip-crossed": clip(1, 0.5),
    "Clip-fed": lambda draw, x: node("Clip", x, draw.array(-0.5), draw.array(0.75)),
    "PRelu": lambda draw, x: node("PRelu", x, constant(draw.array([-1.5]))),
}

ARITHMETIC = {
    f"{name}-{side}": (name, side) for name in ("Add", "Mul", "Sub", "Div") for side in ("right", "left")
}
"""Each operation with its other operand on each side, since only two of them commute."""


def combined(how: tuple[str, str], x: Any, other: Any) -> Any:
    return node(how[0], x, other) if how[1] == "right" else node(how[0], other, x)


def batch_normalized(draw: Draw, x: Any, channels: int, epsilon: float | None = None) -> Any:
    parameters = [draw.nonzero((channels,), 0.5, 2), draw.tensor((channels,)), draw.tensor((channels,))]
    variance = draw.uniform((channels,), 0.25, 2)
    return node("BatchNormalization", x, *map(constant, [*parameters, variance]), epsilon=epsilon)
