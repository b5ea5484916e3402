"""Seeded chains of the operator suite's own calls, to reach patterns that nobody thought of."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node, operator_refs, value_of
from onnx_conformance.cases.calls import Input
from onnx_conformance.cases.declarations import GeneratedRef
from onnx_conformance.cases.expressions import Node
from onnx_conformance.cases.programs import build_case
from onnx_conformance.oracle import Expected
from onnx_conformance.spec.schemas import in_force
from onnx_conformance.spec.types import Array

OPERATORS = (
    *("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Neg", "Abs", "Exp", "Floor", "Sign"),
    *("Relu", "LeakyRelu", "Clip", "Sigmoid", "Tanh", "Softmax", "LogSoftmax"),
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Gather"),
    *("Concat", "Expand", "Tile", "Pad", "DepthToSpace", "SpaceToDepth", "Trilu"),
    *("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2", "CumSum", "MatMul", "Gemm"),
    *("Conv", "ConvTranspose", "BatchNormalization", "InstanceNormalization"),
    *("MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"),
)
"""Those that optimizers rewrite, and whose valid inputs the checker and the oracle between them can tell."""

OPSETS = (13, 21)
LARGEST = 600
TRIES = 40


@cache
def calls_of(operator: str, opset: int) -> list[GeneratedRef]:
    schema = in_force("", operator, opset)
    small = (ref for ref in operator_refs(operator, "full") if ref.scenario.name != "real_sizes")
    return [ref for ref in small if ref.schema is schema and ref.type == "float32"]


def is_tame(x: Any) -> bool:
    x = x.value if isinstance(x, Input) else x
    if not isinstance(x, np.ndarray) or x.dtype.kind != "f":
        return True
    return 0 < x.size <= LARGEST and bool((np.abs(x) < 1000).all() and (np.abs(x[x != 0]) > 1e-6).all())


def fits(operator: str, given: Any, own: Any) -> bool:
    """The checker and the oracle let too few axes or channels through, where the text asks for N x C x D."""
    if "Normalization" in operator:
        return bool(given.ndim == own.ndim and given.shape[1:2] == own.shape[1:2])
    return "Pool" not in operator or given.ndim == own.ndim


class Step(NamedTuple):
    node: Node
    value: Array


def applied(draw: Draw, operator: str, x: Step | None) -> Step | None:
    """One of the operator's calls, on `x` unless that is None, if it leaves values for a further step to work on."""
    refs = calls_of(operator, draw.version)
    if not refs:
        return None
    ref = refs[draw.rng.integers(len(refs))]
    call = ref.call()
    if call.outputs != (True,) or not all(map(is_tame, call.inputs)):
        return None
    if x is not None and not fits(operator, x.value, call.inputs[0]):
        return None
    is_fixed = draw.rng.random() < 0.75

    def held(value: Any) -> Any:
        return constant(value, is_fixed) if isinstance(value, np.ndarray) else value

    named = {name: v if name in ref.schema.attributes else held(v) for name, v in call.named.items()}
    others = [held(given) for given in call.inputs[1:]]
    try:
        value = value_of(draw, node(operator, x.value if x else call.inputs[0], *others, **named))
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    if not is_tame(value) or len(np.unique(value)) < 2:
        return None
    return Step(node(operator, x.node if x else call.inputs[0], *others, **named), value)


def is_telling(draw: Draw, y: Any) -> bool:
    """Whether the graph is valid, and has a settled answer that a wrong one would differ from."""
    try:
        case = build_case("", "", graph(draw, y))
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    [result] = case.answers[0].outputs
    assert isinstance(result, Expected)
    is_sharp = result.error is None or result.error.max() < 1e-3 * np.abs(result.value).max()
    return is_sharp and not case.unspecified


@Topic("Compositions").cases(grid(length=[2, 3, 4, 5], seed=range(100)), opsets=OPSETS, profile="full")
def chain(draw: Draw, length: int, seed: int) -> Program:
    """Operators mean the same next to each other as they do alone."""
    y: Step | None = None
    count = 0
    while y is None or count < length or not is_telling(draw, y.node):
        if count == length:
            y, count = None, 0
        tries = (applied(draw, OPERATORS[draw.rng.integers(len(OPERATORS))], y) for _ in range(TRIES))
        y = next(filter(None, tries), None)
        count = 0 if y is None else count + 1
    return graph(draw, y.node)
