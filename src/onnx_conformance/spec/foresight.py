"""What is known of a model's values before it runs: their types and shapes, and the numbers that shapes are made of.

ONNX's inference loses the rank behind a computed Reshape and the type behind a vendor's node, and does not say whether
a size is unknown because it varies or because inference gave up.
"""

from __future__ import annotations

import operator
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, reduce
from itertools import zip_longest
from math import prod
from typing import NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

from onnx_conformance.spec.nesting import reads, subgraphs
from onnx_conformance.spec.schemas import Schema, in_force, plain_domain
from onnx_conformance.spec.types import Array, is_integer, is_named
from onnx_conformance.spec.uses import SMALL, constant_of, output_type

Size = int | str | None
"""A number, a formula in the names of open dimensions, or nothing that is known."""
Sizes = tuple[Size, ...]

_SIZED_BY_DATA = {"NonZero", "Unique", "Compress", "NonMaxSuppression", "StringSplit", "Loop"}
_SIZED_BY_OPERANDS = {
    **dict.fromkeys(["Reshape", "Expand", "Tile", "Slice", "Pad", "Resize", "Upsample", "Split", "TopK"], 1),
    **dict.fromkeys(["ConstantOfShape", "Range"], 0),
}
"""The place of the first input whose values decide the result's shape."""
_KEEPS_ENTRIES = {"Identity", "Cast", "Squeeze", "Unsqueeze", "Reshape", "Flatten"}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Div": lambda a, b: int(a / b),
    "Mod": operator.mod,
}
_RANK_OF_A_VENDORS = {"EmbedLayerNormalization": 3, "QEmbedLayerNormalization": 3}
"""The others' results have the rank of their first input, or nearly always."""
_LONGEST_FORMULA = 200
_UNINFERABLE = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError, RuntimeError)


class Origin(IntEnum):
    """What it takes to know something."""

    CONSTANT = 0
    FOLDED = 1
    """Constants and fixed dimensions."""
    DERIVED = 2
    """The open dimensions of the inputs too."""
    MEASURED = 3
    """A dimension that depends on the data."""
    COMPUTED = 4


@dataclass(frozen=True)
class Known:
    type: TypeProto
    origin: Origin = Origin.COMPUTED
    shape_origin: Origin = Origin.FOLDED
    tensor: TensorProto | None = None
    """Of a constant."""
    worked_out: Sizes | None = None
    is_from_shapes: bool = False
    maker: NodeProto | None = None

    @cached_property
    def shape(self) -> Sizes | None:
        return shape_of(self.type)

    @cached_property
    def array(self) -> Array | None:
        """Of a small constant that has its data."""
        if self.tensor is None or prod(self.tensor.dims) > SMALL or self.tensor.external_data:
            return None
        with suppress(ValueError):
            return numpy_helper.to_array(self.tensor)
        return None

    @cached_property
    def entries(self) -> Sizes | None:
        """Of a short list of whole numbers."""
        if self.array is not None and (is_integer(self.array.dtype) or self.array.dtype == bool):
            return tuple(map(int, self.array.reshape(-1)))
        return self.worked_out


class Step(NamedTuple):
    node: NodeProto
    schema: Schema | None
    inputs: list[Known | None]
    outputs: list[Known]
    graph: GraphProto
    holder: NodeProto | None
    """The node whose subgraph it is in."""


def steps_of(model: ModelProto) -> list[Step]:
    """Every node, each before those of its subgraphs. The model should have been through shape inference."""
    steps: list[Step] = []
    _walk(model, model.graph, None, ChainMap(), steps)
    return steps


def _walk(
    model: ModelProto,
    graph: GraphProto,
    holder: NodeProto | None,
    outer: ChainMap[str, Known],
    steps: list[Step],
) -> None:
    opsets = {plain_domain(o.domain): o.version for o in model.opset_import}
    declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
    values = outer.new_child({value.name: _fed(value.type) for value in graph.input})
    values.update((tensor.name, _stored(tensor)) for tensor in graph.initializer)
    for node in graph.node:
        domain = plain_domain(node.domain)
        schema = in_force(domain, node.op_type, opsets.get(domain, 0))
        inputs = [values.get(name, Known(TypeProto())) if name else None for name in node.input]
        step = Step(node, schema, inputs, [], graph, holder)
        steps.append(step)
        for inner in subgraphs(node):
            _walk(model, inner, node, values, steps)
        if not domain and node.op_type == "Constant" and node.attribute:
            step.outputs.append(replace(_stored(constant_of(node)), maker=node))
        else:
            read = [values[name] for name in reads(node) if name in values]
            types = _types(model, step, [declared.get(name) for name in node.output])
            step.outputs.extend(_result(step, read, each) for each in types)
        values.update(zip(node.output, step.outputs, strict=False))


def shape_of(declared: TypeProto | None) -> Sizes | None:
    if declared is None or not declared.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param
        if is_named(dim)
        else None
        for dim in declared.tensor_type.shape.dim
    )


def are_numbers(sizes: Sizes | None) -> bool:
    return sizes is not None and all(isinstance(size, int) for size in sizes)


def _fed(declared: TypeProto) -> Known:
    is_open = declared.HasField("tensor_type") and not are_numbers(shape_of(declared))
    return Known(declared, shape_origin=Origin.DERIVED if is_open else Origin.FOLDED)


def _stored(tensor: TensorProto) -> Known:
    return Known(helper.make_tensor_type_proto(tensor.data_type, tensor.dims), Origin.CONSTANT, tensor=tensor)


def _types(model: ModelProto, step: Step, declared: Sequence[TypeProto | None]) -> Iterator[TypeProto]:
    if all(are_numbers(shape_of(each)) for each in declared):
        yield from filter(None, declared)
        return
    inferred, given = _inferred(model, step), [x.type if x else None for x in step.inputs]
    for index, (name, stated) in enumerate(zip(step.node.output, declared, strict=True)):
        found = inferred.get(name)
        has_a_type = stated is not None and (
            stated.tensor_type.elem_type or not stated.HasField("tensor_type")
        )
        kind = output_type(step.schema, index, stated if has_a_type else found, given)
        if not kind.tensor_type.elem_type:
            yield kind
            continue
        shapes = [_shape_from_entries(step) if index == 0 else None, shape_of(found), shape_of(stated)]
        yield helper.make_tensor_type_proto(kind.tensor_type.elem_type, reduce(_best_of, shapes))


def _inferred(model: ModelProto, step: Step) -> Mapping[str, TypeProto]:
    node, schema = step.node, step.schema
    given = {name: x for name, x in zip(node.input, step.inputs, strict=True) if x}
    if schema is None or schema.is_vendors or any(subgraphs(node)):
        return {}
    data = {name: tensor for name, x in given.items() if (tensor := _as_tensor(x)) is not None}
    with suppress(*_UNINFERABLE):
        types = {name: x.type for name, x in given.items()}
        return onnx.shape_inference.infer_node_outputs(
            schema.raw, node, types, data, opset_imports=list(model.opset_import)
        )
    return {}


def _as_tensor(x: Known) -> TensorProto | None:
    if x.array is not None:
        return x.tensor
    is_a_list = x.type.tensor_type.elem_type == TensorProto.INT64 and are_numbers(x.shape)
    if is_a_list and are_numbers(x.worked_out):
        with suppress(OverflowError, ValueError):
            return numpy_helper.from_array(np.array(x.worked_out, np.int64).reshape(x.shape))  # type: ignore[arg-type]
    return None


def _best_of(one: Sizes | None, other: Sizes | None) -> Sizes | None:
    if one is None or other is None or len(one) != len(other):
        return other if one is None else one
    return tuple(
        b if a is None or (isinstance(b, int) and isinstance(a, str)) else a
        for a, b in zip(one, other, strict=True)
    )


def _result(step: Step, read: Sequence[Known], kind: TypeProto) -> Known:
    node, name = step.node, "" if plain_domain(step.node.domain) else step.node.op_type
    operands = filter(None, step.inputs[_SIZED_BY_OPERANDS.get(name, len(step.inputs)) :])
    needs = [*(x.shape_origin for x in read), *(min(x.origin, Origin.MEASURED) for x in operands)]
    shape_origin = Origin.MEASURED if name in _SIZED_BY_DATA else max([Origin.FOLDED, *needs])
    if are_numbers(shape_of(kind)):
        shape_origin = Origin.FOLDED

    entries = None
    with suppress(
        IndexError, TypeError, ValueError, ArithmeticError
    ):  # Some operand is not known, or is absurd.
        is_whole = kind.tensor_type.elem_type in (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL)
        entries = _entries(name, step) if is_whole else None
    if name in ("Shape", "Size"):
        origin = max([Origin.FOLDED, *(x.shape_origin for x in read)])
    elif name.startswith("Random") or not read:
        origin = Origin.COMPUTED
    else:
        origin = max([Origin.FOLDED, *(x.origin for x in read)])
    origin = Origin.FOLDED if are_numbers(entries) else origin
    is_from_shapes = name in ("Shape", "Size") or (
        origin < Origin.COMPUTED and any(x.is_from_shapes for x in read)
    )
    return Known(kind, origin, shape_origin, None, entries, is_from_shapes, node)


def _listed(x: Known | None) -> Sizes:
    """The entries of a scalar or a vector. Raises TypeError if not even their number is known."""
    if x is None or x.shape is None or len(x.shape) > 1:
        raise TypeError
    [count] = x.shape or (1,)
    if not isinstance(count, int) or count > SMALL:
        raise TypeError
    return x.entries if x.entries is not None and len(x.entries) == count else (None,) * count


def _numbers(x: Known | None) -> list[int]:
    return [operator.index(entry) for entry in _listed(x)]  # type: ignore[arg-type]


def _entries(name: str, step: Step) -> Sizes | None:
    inputs, attributes = step.inputs, {a.name: a for a in step.node.attribute}
    if name == "Shape":
        start, end = (attributes[key].i if key in attributes else None for key in ("start", "end"))
        return inputs[0].shape[start:end] if inputs[0] and inputs[0].shape is not None else None
    if name in _KEEPS_ENTRIES:
        return inputs[0].entries if inputs[0] else None
    if name == "Gather":
        return tuple(_listed(inputs[0])[index] for index in _numbers(inputs[1]))
    if name == "Slice":
        bounds = [attributes[key].ints for key in ("starts", "ends") if key in attributes]
        bounds = bounds or [_numbers(x) for x in (*inputs[1:3], *filter(None, inputs[4:]))]
        return _listed(inputs[0])[slice(*(bound[0] for bound in bounds))]
    if name == "Concat":
        return tuple(entry for x in inputs for entry in _listed(x))[: SMALL + 1]
    if name == "ConstantOfShape":
        [count] = _numbers(inputs[0])
        fill = numpy_helper.to_array(attributes["value"].t).item() if attributes else 0
        return (int(fill),) * count if count <= SMALL else None
    if name in ("Mul", "Equal", "Where", *_ARITHMETIC):
        lists = [_listed(x) for x in inputs]
        rows = zip(*(own * max(map(len, lists)) if len(own) == 1 else own for own in lists), strict=True)
        return tuple(_entry(name, *row) for row in rows)
    return None


def _entry(name: str, a: Size, b: Size, c: Size = None) -> Size:
    if name == "Where":
        return None if not isinstance(a, int) else b if a else c
    if name == "Equal":  # Exporters ask whether a dimension is -1.
        is_settled = are_numbers((a, b)) or (-1 in (a, b) and None not in (a, b))
        return int(a == b) if is_settled else None
    if name == "Mul":
        return _quotient((a, b), ())
    if isinstance(a, int) and isinstance(b, int):
        number = _ARITHMETIC[name](a, b)
        return number if abs(number) < 2**63 else None
    formula = f"{name}({a} {b})".replace("*", "×")
    return formula if None not in (a, b) and len(formula) < _LONGEST_FORMULA else None


def _quotient(above: Sizes, below: Sizes) -> Size:
    """Of two products."""
    if None in (*above, *below):
        return None
    factors = [[f for size in side for f in str(size).split("*")] for side in (above, below)]
    top, bottom = (prod(int(f) for f in side if f.lstrip("-").isdecimal()) for side in factors)
    names, divisors = (Counter(f for f in side if not f.lstrip("-").isdecimal()) for side in factors)
    if not bottom or top % bottom or divisors - names or abs(top) >= 2**63:
        return None
    left, number = sorted((names - divisors).elements()), top // bottom
    formula = "*".join([str(number)] * (number != 1) + left)
    return number if not left else formula if len(formula) < _LONGEST_FORMULA else None


def _shape_from_entries(step: Step) -> Sizes | None:
    """Where ONNX's inference would need every entry as a number."""
    name, first = step.node.op_type, step.inputs[0] if step.inputs else None
    shape = first.shape if first else None
    if step.schema and step.schema.is_vendors:
        rank = _RANK_OF_A_VENDORS.get(name, None if shape is None else len(shape))
        return None if rank is None or name == "GatherBlockQuantized" else (None,) * rank
    with suppress(TypeError, IndexError):
        if name == "ConstantOfShape":
            return _listed(first)
        if name == "Reshape":
            keeps_zeros = any(a.name == "allowzero" and a.i for a in step.node.attribute)
            return _reshaped(shape, _listed(step.inputs[1]), keeps_zeros=keeps_zeros)
        if name == "Expand" and shape is not None:
            pairs = zip_longest(shape[::-1], _listed(step.inputs[1])[::-1], fillvalue=1)
            return tuple(b if a == 1 or (isinstance(b, int) and b != 1) else a for a, b in pairs)[::-1]
        if name == "Slice" and shape is not None:
            axes = {axis % max(len(shape), 1) for axis in _numbers(step.inputs[3])}
            return tuple(None if axis in axes else size for axis, size in enumerate(shape))
    return None


def _reshaped(shape: Sizes | None, target: Sizes, *, keeps_zeros: bool) -> Sizes:
    sizes = [
        size if size != 0 or keeps_zeros else shape[axis] if shape else None
        for axis, size in enumerate(target)
    ]
    rest = _quotient(shape, tuple(size for size in sizes if size != -1)) if shape is not None else None
    return tuple(rest if size == -1 else size for size in sizes)
