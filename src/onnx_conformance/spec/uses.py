"""How each node of a model uses its operator, in words coarse enough that a model's node can be matched to a case's."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    helper,
    numpy_helper,
)

from onnx_conformance.spec.nesting import subgraphs
from onnx_conformance.spec.schemas import Schema, in_force, plain_domain, versions_named
from onnx_conformance.spec.types import declare, describe, dtype_of, is_float, is_integer, name_of

SMALL = 64
"""The most elements of a constant whose values are looked at."""

_FREE_TEXT = {"equation", "pattern", "delimiter", "locale", "default_string", "value_string"}
_NAMES_A_TYPE = {"to", "dtype", "output_dtype", "output_datatype"}
NEUTRAL_ENTRIES = {"pads": 0, "output_padding": 0, "strides": 1, "dilations": 1}


class Use(NamedTuple):
    operator: str
    version: int
    """The schema's, or 0 where there is no schema."""
    types: frozenset[str]
    """Such as `T=float32`."""
    traits: frozenset[str]
    """`name=…` for each attribute and optional part of the node, and `name:…` for what is known of its inputs."""
    sources: tuple[int, ...] = ()
    """The places, in the list of uses, of the nodes that it reads from."""


@dataclass(frozen=True)
class Operand:
    type: TypeProto
    constant: TensorProto | None = None
    is_input: bool = False
    source: int | None = None
    is_derived: bool = False
    """It follows from constants and shapes alone, so a runner can work it out beforehand."""

    @property
    def shape(self) -> list[int | None] | None:
        tensor = self.type.tensor_type
        dims = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
        return dims if tensor.HasField("shape") else None


def uses_in(model: ModelProto) -> list[tuple[NodeProto, Use]]:
    """Every node, in subgraphs too. The model should have been through shape inference."""
    opsets = {plain_domain(o.domain): o.version for o in model.opset_import}
    found: list[tuple[NodeProto, Use]] = []
    _walk(model.graph, ChainMap(), opsets, found, is_main=True)
    return found


def _walk(
    graph: GraphProto,
    outer: ChainMap[str, Operand],
    opsets: Mapping[str, int],
    found: list[tuple[NodeProto, Use]],
    *,
    is_main: bool = False,
) -> None:
    declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
    values = outer.new_child({value.name: Operand(value.type, is_input=is_main) for value in graph.input})
    values.update((tensor.name, _constant(tensor)) for tensor in graph.initializer)
    for node in graph.node:
        domain = plain_domain(node.domain)
        schema = in_force(domain, node.op_type, opsets.get(domain, 0))
        inputs = [values.get(name, Operand(TypeProto())) if name else None for name in node.input]
        reads_shape = not domain and node.op_type in ("Shape", "Size")
        is_derived = reads_shape or (any(inputs) and all(x.constant or x.is_derived for x in inputs if x))
        types = [x.type if x else None for x in inputs]
        outputs = [
            Operand(
                output_type(schema, index, declared.get(name), types), None, False, len(found), is_derived
            )
            for index, name in enumerate(node.output)
        ]
        if not domain and node.op_type == "Constant" and schema and node.attribute:
            outputs = [_constant(constant_of(node))]
        found.append((node, use_of(node, schema, inputs, outputs)))
        for inner in subgraphs(node):
            _walk(inner, values, opsets, found)
        values.update(zip(node.output, outputs, strict=False))


def use_of(
    node: NodeProto, schema: Schema | None, inputs: Sequence[Operand | None], outputs: Sequence[Operand]
) -> Use:
    sources = tuple(sorted({x.source for x in inputs if x and x.source is not None}))
    if schema is None or schema not in versions_named(schema.full_name):
        name = ".".join(filter(None, [plain_domain(node.domain), node.op_type]))
        return Use(name, 0, frozenset(), frozenset(), sources)
    traits = frozenset(_traits(schema, node, inputs))
    return Use(schema.full_name, schema.version, _types(schema, inputs, outputs), traits, sources)


def output_type(
    schema: Schema | None, index: int, declared: TypeProto | None, inputs: Sequence[TypeProto | None]
) -> TypeProto:
    """Some operators have no inference, though their schemas fix the type."""
    if schema is None or (declared is not None and _type_name(declared)):
        return declared or TypeProto()
    parameter = schema.output(index)[1]
    names = [_type_name(x) for i, x in enumerate(inputs) if x and schema.input(i)[1] == parameter]
    names = list(schema.allowed(parameter)) if len(schema.allowed(parameter)) == 1 else names
    return declare(names[0]) if any(names[:1]) and parameter not in schema.heterogeneous else TypeProto()


def _constant(tensor: TensorProto) -> Operand:
    return Operand(helper.make_tensor_type_proto(tensor.data_type, tensor.dims), tensor)


def constant_of(node: NodeProto) -> TensorProto:
    """The value of a Constant node."""
    [attribute, *_] = node.attribute
    if attribute.HasField("t"):
        return attribute.t
    value = helper.get_attribute_value(attribute)
    if attribute.type == AttributeProto.SPARSE_TENSOR:
        return TensorProto(data_type=value.values.data_type, dims=value.dims)
    dtype = np.float32 if "float" in attribute.name else np.int64 if "int" in attribute.name else object
    return numpy_helper.from_array(np.array(value, dtype))


def _types(schema: Schema, inputs: Sequence[Operand | None], outputs: Sequence[Operand]) -> frozenset[str]:
    formals = [(schema.input(i)[1], x) for i, x in enumerate(inputs) if x and schema.inputs]
    formals += [(schema.output(i)[1], y) for i, y in enumerate(outputs)]
    return frozenset(
        f"{parameter}={name}"
        for parameter, value in formals
        if parameter in schema.types and (name := _type_name(value.type))
    )


def _type_name(declared: TypeProto) -> str:
    try:
        return describe(declared)
    except KeyError:  # Inference did not reach it.
        return ""


def _traits(schema: Schema, node: NodeProto, inputs: Sequence[Operand | None]) -> Iterator[str]:
    shapes = [x.shape for x in inputs if x and x.type.HasField("tensor_type")]
    rank = len(shapes[0]) if shapes and shapes[0] is not None else None
    given = {attribute.name: attribute for attribute in node.attribute}
    for name, default in schema.attributes.items():
        if name in given and name not in _NAMES_A_TYPE:
            yield from _attribute(name, given[name], default, rank)
        elif name not in given:
            yield from (f"{name}=default", f"{name}:omitted")
    for index, (name, _) in enumerate(schema.inputs):
        value = inputs[index] if index < len(inputs) else None
        if index >= schema.raw.min_input:
            yield f"{name}={'given' if value else 'absent'}"
        if value:
            yield from _input(name, value)
    if len(schema.outputs) > 1:
        yield f"outputs={'one' if sum(map(bool, node.output)) == 1 else 'several'}"
    if len(inputs) > len(schema.inputs):
        yield "inputs:several"
    if any(shape and None in shape for shape in shapes):
        yield "shapes:dynamic"
    if any(shape and 0 in shape for shape in shapes):
        yield "shapes:empty"
    if any(x and x.is_input and x.type.HasField("tensor_type") and x.shape is None for x in inputs):
        yield "shapes:unknown-rank"
    if inputs and all(x.constant for x in inputs if x):
        yield "inputs:all-constant"


def _attribute(
    name: str, attribute: AttributeProto, default: AttributeProto | None, rank: int | None
) -> Iterator[str]:
    value: Any = None if attribute.ref_attr_name else helper.get_attribute_value(attribute)
    is_neutral = (
        name in NEUTRAL_ENTRIES
        and attribute.type == AttributeProto.INTS
        and set(value) <= {NEUTRAL_ENTRIES[name]}
    )
    if is_neutral or (default is not None and value == helper.get_attribute_value(default)):
        yield from (f"{name}=default", f"{name}:stated")
    elif attribute.type == AttributeProto.STRING and name not in _FREE_TEXT and value:
        yield f"{name}={''.join(c for c in value.decode(errors='replace') if c.isalnum() or c == '_')}"
    elif attribute.type == AttributeProto.INT and name != "axis" and value in (0, 1):
        yield f"{name}={value}"
    else:
        yield f"{name}=other"
    if name == "axis" and attribute.type == AttributeProto.INT and rank and value is not None:
        yield f"axis:{'last' if value % rank == rank - 1 else 'inner' if value % rank else 'first'}"
    if attribute.type in (AttributeProto.INT, AttributeProto.INTS) and value is not None:
        yield from _whole_numbers(name, np.array(value, np.int64).reshape(-1))


def _whole_numbers(name: str, numbers: Any) -> Iterator[str]:
    if (numbers < 0).any():
        yield f"{name}:negative"
    if (np.abs(numbers.astype(np.float64)) >= 2**31 - 1).any():
        yield f"{name}:huge"
    if name == "pads" and numbers[: len(numbers) // 2].tolist() != numbers[len(numbers) // 2 :].tolist():
        yield "pads:uneven"


def _input(name: str, value: Operand) -> Iterator[str]:
    yield f"{name}:{'constant' if value.constant else 'derived' if value.is_derived else 'computed'}"
    if (shape := value.shape) is not None:
        yield f"{name}:rank-{min(len(shape), 6)}"
    tensor = value.constant
    if tensor and prod(tensor.dims) <= SMALL and tensor.data_location != TensorProto.EXTERNAL:
        dtype = dtype_of(tensor.data_type)
        if not (is_float(dtype) or is_integer(dtype)) or tensor.ByteSize() < 1 or not prod(tensor.dims):
            return
        try:
            numbers = numpy_helper.to_array(tensor).astype(np.float64).reshape(-1)
        except ValueError:  # It has no data.
            return
        if name_of(dtype) == "int64":
            yield from _whole_numbers(name, numbers)
        elif (numbers < 0).all():
            yield f"{name}:negative"
        if is_float(dtype) and numbers.size == 1:
            near = {0: "zero", 1: "one"}.get(round(float(np.nan_to_num(numbers[0]).clip(-9, 9)), 4))  # type: ignore[call-overload]
            yield f"{name}:{near or 'single'}"


def encode(uses: Sequence[Use]) -> str:
    return ";".join(
        "|".join(
            [
                u.operator,
                str(u.version),
                *(",".join(sorted(map(str, part))) for part in (u.types, u.traits, u.sources)),
            ]
        )
        for u in uses
    )


@cache
def decode(text: str) -> tuple[Use, ...]:
    return tuple(map(_decoded, text.split(";"))) if text else ()


@cache
def _decoded(text: str) -> Use:
    operator, version, *lists = text.split("|")
    types, traits, sources = (part.split(",") if part else [] for part in lists)
    return Use(operator, int(version), frozenset(types), frozenset(traits), tuple(map(int, sources)))
