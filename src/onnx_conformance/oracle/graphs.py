"""One pass over a graph: each node's meaning applied in turn."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, SparseTensorProto, helper, numpy_helper

from onnx_conformance.oracle.accuracy import Bounded, by_either, carry
from onnx_conformance.oracle.arithmetic import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from onnx_conformance.oracle.expected import Expected, settle
from onnx_conformance.oracle.meanings import Map, Meaning, Node, UnknownOperatorError, meaning_of
from onnx_conformance.oracle.sizes import require_room
from onnx_conformance.oracle.trial import computing_in, current
from onnx_conformance.spec.schemas import Schema, in_force, plain_domain
from onnx_conformance.spec.types import (
    DTYPES,
    Array,
    DType,
    describe,
    element_of,
    is_float,
    is_integer,
    limits,
    round_to,
)
from onnx_conformance.spec.values import Value, type_of

Result = Any
"""A value whose tensors may still be `Expected`, with their bounds."""

_MOST_KNOWN = 1000


def opsets_of(owner: Any) -> dict[str, int]:
    return {plain_domain(opset.domain): opset.version for opset in owner.opset_import}


def with_initializers(graph: GraphProto, inputs: Mapping[str, Value]) -> dict[str, Value]:
    given: dict[str, Value] = {
        t.name: numpy_helper.to_array(t) for t in graph.initializer if t.name not in inputs
    }
    given |= {sparse.values.name: dense(sparse) for sparse in graph.sparse_initializer}
    return given | dict(inputs)


@dataclass
class Scope:
    """The values that a graph or a function body can see."""

    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], FunctionProto]
    results: ChainMap[str, Result] = field(default_factory=ChainMap)
    values: ChainMap[str, Value] = field(default_factory=ChainMap)
    """Results as later nodes read them. Every reader of an inexact result sees the same error."""
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)
    """The attributes of the function call that this is the body of."""
    in_function: bool = False
    nodes: Sequence[NodeProto] = ()

    def read(self, name: str) -> Value:
        if not name:
            return None
        for results, values in zip(self.results.maps, self.values.maps, strict=True):
            if name in results:
                if name not in values:
                    values[name] = (_wide if current().stays_wide else _consume)(results[name])
                return values[name]
        raise ValueError(f"nothing defines the value {name!r}")

    def run_graph(self, graph: GraphProto, inputs: Mapping[str, Value]) -> list[Result]:
        given = with_initializers(graph, inputs)
        for declared in graph.input:
            if declared.type.HasField("map_type") and declared.name in inputs:
                given[declared.name] = Map(inputs[declared.name], element_of(describe(declared.type)))
        if current().arithmetic.held_in:
            given = {name: _held(value) for name, value in given.items()}
        inner = replace(self, results=self.results.new_child(given), values=self.values.new_child())
        return inner.run(graph.node, [output.name for output in graph.output])

    def run(self, nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[Result]:
        self.nodes = nodes
        for node in nodes:
            names, results = node.output[:], self._recalled(node)
            if any(names[len(results) :]):
                raise ValueError(f"{node.op_type} gives {len(results)} outputs, not {len(names)}")
            for name, result in zip(names, results, strict=False):
                if name:
                    self.results[name] = result
        return [self.results[name] for name in outputs]

    def _recalled(self, node: NodeProto) -> list[Result]:
        """Probes and differences repeat a graph many times, and leave the inputs of most of its nodes as they were."""
        trial, inputs = current(), list(map(self.read, node.input[:]))
        if self.in_function or not all(map(_is_plain, inputs)) or self._looks_around(node):
            return self._apply(node, inputs)
        contents = (None if x is None else (x.dtype, x.shape, x.tobytes()) for x in inputs)
        key = (node.SerializeToString(), *contents)
        if key in trial.known:
            return list(trial.known[key])
        needed_probes, trial.needs_probes = trial.needs_probes, False
        results = self._apply(node, inputs)
        # A node that needs probes has inner steps, which each probe disturbs anew.
        if not trial.needs_probes and len(trial.known) < _MOST_KNOWN:
            trial.known[key] = results
        trial.needs_probes |= needed_probes
        return results

    def _looks_around(self, node: NodeProto) -> bool:
        """Whether a node reads more of the graph than its inputs."""
        schema = self.schema_of(node)
        meaning = meaning_of(schema) if schema else None
        has_subgraph = any(attribute.type == AttributeProto.GRAPH for attribute in node.attribute)
        return has_subgraph or (meaning is not None and meaning.reads_scope)

    def schema_of(self, node: NodeProto) -> Schema | None:
        domain = plain_domain(node.domain)
        return in_force(domain, node.op_type, self.opsets.get(domain, 0))

    def _apply(self, node: NodeProto, inputs: list[Value]) -> list[Result]:
        if most := current().most_elements:
            require_room(node.op_type, inputs, most)
        domain = plain_domain(node.domain)
        given = dict(self._attributes(node))
        if local := self.functions.get((domain, node.op_type, node.overload)):
            return self._call(local, inputs, {a.name: a for a in local.attribute_proto} | given)
        schema = self.schema_of(node)
        if schema is None or not schema.reviewed:
            name, opset = f"{domain}.{node.op_type}".lstrip("."), self.opsets.get(domain, 0)
            raise UnknownOperatorError(f"the oracle does not know {name} at opset {opset}")
        meaning = meaning_of(schema)
        if meaning is None or (current().expand_functions and not self.in_function):
            if body := _body(schema, node, given, inputs):
                defaults = {name: default for name, default in schema.attributes.items() if default}
                return self._call(body, inputs, defaults | given)
            if meaning is None:
                raise UnknownOperatorError(f"the oracle has no meaning for {schema}")
        attributes = _defaults(schema) | {name: self._decode(proto) for name, proto in given.items()}
        printed = {name: value for name, value in _printed_defaults(schema).items() if name not in given}
        return self._compute(meaning, schema, node, inputs, attributes, printed)

    def _attributes(self, node: NodeProto) -> Iterable[tuple[str, AttributeProto]]:
        for attribute in node.attribute:
            if not attribute.ref_attr_name:
                yield attribute.name, attribute
            elif attribute.ref_attr_name in self.arguments:
                yield attribute.name, self.arguments[attribute.ref_attr_name]

    def _decode(self, attribute: AttributeProto) -> Any:
        return _Subgraph(attribute.g, self) if attribute.type == AttributeProto.GRAPH else _decode(attribute)

    def _call(
        self, function: FunctionProto, inputs: list[Value], arguments: dict[str, AttributeProto]
    ) -> list[Result]:
        given = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        opsets = {**self.opsets, **opsets_of(function)}
        body = type(self)(opsets, self.functions, ChainMap(given), arguments=arguments, in_function=True)
        body.run(function.node, [])
        # A body that depends on its node leaves out the outputs that the node does not want.
        return [body.results.get(name) for name in function.output if name]

    def _compute(
        self,
        meaning: Meaning,
        schema: Schema,
        node: NodeProto,
        inputs: list[Value],
        attributes: dict[str, Any],
        printed: dict[str, float],
    ) -> list[Result]:
        dtypes = tuple(x.dtype if isinstance(x, np.ndarray) else None for x in inputs)
        outputs = tuple(map(bool, node.output[:]))
        wanted, working = _types(schema, len(outputs), *dtypes)

        def call(attributes: dict[str, Any]) -> Sequence[Any]:
            results = meaning(inputs, attributes, Node(schema.version, outputs, dtypes), self)
            return results if isinstance(results, tuple) else (results,)

        with computing_in(working):
            if printed and (working == FLOAT64 or meaning.magnifies_defaults):
                results = by_either(call, attributes, attributes | printed)
            else:
                results = call(attributes)
            return [_typed(r, dtype, meaning) for r, dtype in zip(results, wanted, strict=False)]


@dataclass(frozen=True)
class _Subgraph:
    proto: GraphProto
    scope: Scope

    def __call__(self, *inputs: Value) -> list[Value]:
        names = [value.name for value in self.proto.input]
        results = self.scope.run_graph(self.proto, dict(zip(names, inputs, strict=False)))
        return [_consume(result) for result in results]


def _is_plain(value: Value) -> bool:
    """Whether its bytes say what it is, and are few enough to keep."""
    return value is None or (
        isinstance(value, np.ndarray) and value.dtype != object and value.nbytes < 1 << 14
    )


def _body(
    schema: Schema, node: NodeProto, given: dict[str, AttributeProto], inputs: list[Value]
) -> FunctionProto | None:
    """The function that the schema defines this node by, if there is one."""
    raw: Any = schema.raw
    if versions := raw.function_opset_versions:
        return FunctionProto.FromString(raw.get_function_with_opset_version(min(versions)))
    if versions := raw.context_dependent_function_opset_versions:
        call = NodeProto(op_type=node.op_type, domain=node.domain, input=node.input, output=node.output)
        for name, attribute in given.items():
            call.attribute.append(attribute)
            call.attribute[-1].name = name
        types = [b"" if x is None else type_of(x).SerializeToString() for x in inputs]
        body = raw.get_context_dependent_function_with_opset_version(
            min(versions), call.SerializeToString(), types
        )
        return FunctionProto.FromString(body) if body else None
    return None


@cache
def _defaults(schema: Schema) -> dict[str, Any]:
    return {name: _decode(default) for name, default in schema.attributes.items() if default}


@cache
def _printed_defaults(schema: Schema) -> dict[str, float]:
    """The defaults that the text prints as a short decimal, such as 0.01, and the schema holds rounded to float32."""
    held = {name: x for name, x in _defaults(schema).items() if isinstance(x, float)}
    printed = {name: float(f"{x:.5g}") for name, x in held.items()}
    return {name: x for name, x in printed.items() if x != held[name] and float(np.float32(x)) == held[name]}


def _decode(attribute: AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    match attribute.type:
        case AttributeProto.STRING:
            return value.decode()
        case AttributeProto.STRINGS:
            return [text.decode() for text in value]
        case AttributeProto.TENSOR:
            return numpy_helper.to_array(value)
        case AttributeProto.SPARSE_TENSOR:
            return dense(value)
    return value


def dense(sparse: SparseTensorProto) -> Array:
    values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    full = np.full(tuple(sparse.dims), "" if values.dtype == object else 0, values.dtype)
    if indices.ndim == 1:
        full.reshape(-1)[indices] = values
    else:
        full[tuple(indices.T)] = values
    return full


@lru_cache(maxsize=1024, typed=True)  # Typed, since numpy holds float64 equal to None.
def _types(schema: Schema, count: int, *inputs: DType | None) -> tuple[list[DType | None], DType]:
    """Those of a node's outputs, where the schema fixes them, and the float type that it computes in."""
    bound = {schema.input(i)[1]: dtype for i, dtype in enumerate(inputs) if dtype is not None}
    outputs = [_output_type(schema, i, bound) for i in range(count)]
    floats = (d for d in (*outputs, *inputs) if d is not None and is_float(d) and d.itemsize > 1)
    return outputs, next(floats, FLOAT32)


def _output_type(schema: Schema, index: int, bound: dict[str, DType]) -> DType | None:
    type_str = schema.output(index)[1]
    if type_str in bound and type_str not in schema.heterogeneous:
        return bound[type_str]
    allowed = schema.allowed(type_str)
    return DTYPES.get(allowed[0]) if len(allowed) == 1 else None


def _typed(result: Any, dtype: DType | None, meaning: Meaning) -> Result:
    """A meaning's result in the output's type."""
    if isinstance(result, list):
        return [_typed(item, None, meaning) for item in result]
    if isinstance(result, dict):
        return {key: _typed(item, None, meaning) for key, item in result.items()}
    if result is None:
        return None
    if not isinstance(result, Bounded):
        array = np.asarray(result, object if isinstance(result, str) else None)
        assert not (meaning.computes and array.dtype == np.float64), f"{meaning.function} names no rule"
        if dtype is None or dtype == array.dtype:
            return current().arithmetic.held(array)
        result = Bounded(array, 0.0, "exact", signed_zero=True)
    chosen = next(d for d in (result.dtype, dtype, result.truth.dtype) if d is not None)
    return settle(result, chosen)


def _consume(result: Result) -> Value:
    """A result as the next node reads it: in a probe, as far off as its rule allows."""
    if isinstance(result, list):
        return [_consume(item) for item in result]
    if isinstance(result, dict) and not isinstance(result, Map):
        return {key: _consume(item) for key, item in result.items()}
    if not isinstance(result, Expected):
        return result
    trial, value = current(), result.value
    if result.accepts is not None:
        return carry(Bounded(value, np.inf, result.rule, accepts=result.accepts))
    if result.truth is not None and result.error is not None:
        trial.needs_probes = True
        trial.rounds_to_16_bits |= value.dtype in (FLOAT16, BFLOAT16)
        if trial.noise is not None:
            value = _disturbed(result.value, result.truth, result.error, trial.noise)
    if is_float(value.dtype) and np.count_nonzero(free := (value == 0) & ~np.asarray(result.signed_zero)):
        trial.needs_probes = True
        if trial.noise is not None:
            value = np.where(free & (trial.noise.random(value.shape) < 0.75), -value, value)
    return value


def _wide(result: Result) -> Value:
    value = _consume(result)
    if not (isinstance(value, np.ndarray) and value.dtype in (FLOAT16, BFLOAT16)):
        return value
    is_rounded = isinstance(result, Expected) and result.truth is not None and np.any(result.error)
    return np.asarray(result.truth if is_rounded else value).astype(FLOAT32)


def _disturbed(value: Array, truth: Array, error: Array, noise: np.random.Generator) -> Array:
    if is_float(value.dtype):
        with computing_in(value.dtype):
            return round_to(carry(Bounded(truth, error, "")), value.dtype)
    if is_integer(value.dtype) or value.dtype == bool:
        moved = np.rint(truth + np.minimum(error, 100) * (2 * noise.integers(2, size=value.shape) - 1))
        return np.where(error > 0, np.clip(moved, *limits(value.dtype)).astype(value.dtype), value)
    return value


def _held(value: Value) -> Value:
    if isinstance(value, list):
        return [_held(item) for item in value]
    return current().arithmetic.held(value) if isinstance(value, np.ndarray) else value
