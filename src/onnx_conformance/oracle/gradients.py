"""Derivatives of a graph, by finite differences of the oracle itself in float64.

Each element of a variable is moved alone and every term of the result is watched, so the whole Jacobian takes part.
"""

from __future__ import annotations

import hashlib
import pickle
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import frexp
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper

from onnx_conformance.oracle.accuracy import unspecified
from onnx_conformance.oracle.arithmetic import FLOAT64
from onnx_conformance.oracle.expected import Expected
from onnx_conformance.oracle.graphs import Result, Scope
from onnx_conformance.oracle.meanings import UnknownOperatorError
from onnx_conformance.oracle.trial import Trial, current, running
from onnx_conformance.spec.schemas import Operator
from onnx_conformance.spec.types import Array, DType, dtype_of, is_float, number_of
from onnx_conformance.spec.values import Value

LONG_STEP = 2.0**-12
"""Balances a five-point formula's truncation against float64's rounding, with room for a second derivative."""
SHORT_STEP = 2.0**-22
"""For a three-point formula, which is half the work and still far finer than float32."""

MOST_ELEMENTS = 4096
"""Each element costs two or four runs of the graph, so a real network's weights would take hours."""

_CAST, _CAST_LIKE = Operator("", "Cast"), Operator("", "CastLike")
_STASHING = {Operator("", f"{kind}Normalization") for kind in ("Layer", "Group", "RMS")}
_REDUCE_SUM = Operator("", "ReduceSum")
_ADDITIONS = (Operator("", "Add"), Operator("", "Sum"))
_NARROW = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)


class Derivative(NamedTuple):
    slope: Array
    size: Array
    """What the slope would be if none of the terms of y cancelled."""
    doubt: float
    """How far off the differences may be."""
    is_smooth: bool
    step_types: frozenset[DType] = frozenset()
    """The floats that steps on the way are taken in, which a backward pass may use too."""


_KNOWN: dict[bytes, Derivative] = {}
"""The evaluator's probes ask for the same derivative many times over."""
_MOST_KNOWN = 256


@dataclass
class _WideScope(Scope):
    """A graph evaluated on demand from some of its values, with every float kept in float64."""

    producers: Mapping[str, NodeProto] = field(default_factory=dict)
    outer: Callable[[str], Value] | None = None

    def read(self, name: str) -> Value:
        if not name:
            return None
        if name not in self.results:
            if node := self.producers.get(name):
                outputs = zip(node.output, self._recalled(node), strict=False)
                self.results.update((n, result) for n, result in outputs if n not in self.results)
            elif self.outer is not None:
                self.results[name] = self.outer(name)
        result = self.results.get(name)
        if isinstance(result, Expected) and is_float(result.value.dtype) and result.truth is not None:
            return result.truth
        value = super().read(name)
        return value.astype(np.float64) if isinstance(value, np.ndarray) and is_float(value.dtype) else value

    def _apply(self, node: NodeProto, inputs: list[Value]) -> list[Result]:
        """Leaves out any rounding to a narrower float, whose steps would swamp a difference, and notes the float."""
        operator = Operator.of(node)
        if operator in (_CAST, _CAST_LIKE):
            is_like = operator == _CAST_LIKE
            to = (
                number_of(super().read(node.input[1]).dtype)
                if is_like
                else dict(self._attributes(node))["to"].i
            )
            if to in _NARROW:
                node = helper.make_node("Cast", node.input[:1], node.output, to=TensorProto.DOUBLE)
                inputs = inputs[:1]
                if inputs[0].dtype == FLOAT64:
                    current().step_types.add(dtype_of(to))
        elif operator in _STASHING:
            schema = self.schema_of(node)
            stated = {**(schema.attributes if schema else {}), **dict(self._attributes(node))}
            if stash := stated.get("stash_type"):
                current().step_types.add(dtype_of(stash.i))
            others = [a for a in node.attribute if a.name != "stash_type"]
            node = helper.make_node(node.op_type, node.input, node.output, stash_type=TensorProto.DOUBLE)
            node.attribute.extend(others)
        return super()._apply(node, inputs)


def differentiate(scope: Scope, y: str, point: Mapping[str, Array], name: str) -> Derivative:
    """The derivative of `y` by one of the values in `point`."""
    if point[name].size > MOST_ELEMENTS:
        raise UnknownOperatorError(
            f"the oracle does not difference the {point[name].size:,} elements of {name}"
        )
    producers = {output: node for node in scope.nodes for output in node.output if output not in point}
    constants: dict[str, Value] = {}
    trial = Trial(wants_bounds=False)

    def constant(other: str) -> Value:
        return constants.setdefault(other, scope.read(other))

    def values_at(moved: Array, names: list[str], trial: Trial = trial) -> Array:
        given = ChainMap({**point, name: moved})
        wide = _WideScope(scope.opsets, scope.functions, given, arguments=scope.arguments, nodes=scope.nodes)
        wide.producers, wide.outer = producers, constant
        with running(trial):
            return np.concatenate([wide.read(each).reshape(-1) for each in names])

    x = point[name].astype(np.float64)
    is_scalar = values_at(x, [y]).size == 1
    terms = _terms(y, producers) if is_scalar else [y]
    is_fine = point[name].dtype == FLOAT64 or _is_of_higher_order(y, producers)

    def compute() -> Derivative:
        first = _differences(lambda moved: values_at(moved, terms), x, is_fine)
        first = first._replace(step_types=frozenset(filter(is_float, trial.step_types)))
        if not trial.has_second_reading or point[name].dtype != FLOAT64:
            return first
        # Only float64 can tell the derivative of a function body with float32 constants from the text's.
        other = Trial(wants_bounds=False, takes_second_reading=True)
        second = _differences(lambda moved: values_at(moved, terms, other), x, is_fine)
        return first._replace(doubt=first.doubt + np.abs(second.slope - first.slope).max(initial=0))

    if isinstance(scope, _WideScope):
        derivative = compute()
    else:
        graph = [node.SerializeToString() for node in scope.nodes]
        graph += [function.SerializeToString() for function in scope.functions.values()]
        question = graph, scope.opsets, str(scope.arguments), y, name, point, constants
        derivative = _remembered(hashlib.sha256(pickle.dumps(question)).digest(), compute)
    unspecified("the gradient of a tensor that is not a scalar", not is_scalar)
    unspecified("a gradient at or beside a point where there is none", not derivative.is_smooth)
    return derivative


def _remembered(key: bytes, compute: Callable[[], Derivative]) -> Derivative:
    if key not in _KNOWN:
        if len(_KNOWN) >= _MOST_KNOWN:
            del _KNOWN[next(iter(_KNOWN))]
        _KNOWN[key] = compute()
    return _KNOWN[key]


def _terms(scalar: str, producers: Mapping[str, NodeProto]) -> list[str]:
    """The values whose elements add up to a scalar."""
    node = producers.get(scalar)
    if node is None or Operator.of(node) not in (_REDUCE_SUM, *_ADDITIONS):
        return [scalar]
    if Operator.of(node) == _REDUCE_SUM:
        return [node.input[0]]
    return [term for addend in node.input for term in _terms(addend, producers)]


def _is_of_higher_order(y: str, producers: Mapping[str, NodeProto]) -> bool:
    """Whether y may itself come from differences, whose noise a short step would magnify."""
    waiting, seen = [y], {y}
    while waiting:
        if node := producers.get(waiting.pop()):
            if Operator.of(node).domain or any(a.HasField("g") for a in node.attribute):
                return True
            waiting += set(node.input) - seen
            seen.update(node.input)
    return False


def _differences(terms_at: Callable[[Array], Array], x: Array, is_fine: bool) -> Derivative:
    """Roughness is the highest even difference: near zero for a smooth function, and the break at a kink."""
    centre = terms_at(x)
    slope, size, roughness = np.zeros(x.shape), np.zeros(x.shape), np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        h = (LONG_STEP if is_fine else SHORT_STEP) * 2.0 ** max(frexp(x[index])[1] - 1, 0)
        offset = np.zeros(x.shape)
        offset[index] = h
        left, right, *far = (
            (terms_at(np.asarray(x + k * offset)) - centre) / h for k in (-1, 1, -2, 2)[: 4 if is_fine else 2]
        )
        if far:
            column, even = (8 * (right - left) - (far[1] - far[0])) / 12, sum(far) - 4 * (left + right)
        else:
            column, even = (right - left) / 2, left + right
        slope[index], size[index], roughness[index] = column.sum(), np.abs(column).sum(), abs(even.sum())

    scale = size.max(initial=0) + np.abs(centre).sum()
    doubt = 4 * roughness.max(initial=0) + 2.0 ** (-32 if is_fine else -28) * scale
    return Derivative(slope, size, float(doubt), bool((roughness <= 1e-5 * scale).all()))
