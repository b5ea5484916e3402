"""What is wrong with a user's model itself, so that no runner is blamed for it.

ONNX's full checker will not do alone. It needs the weights, stops at the first slip that runtimes forgive, and looks
at nothing after a vendor's operator.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import filterfalse
from math import prod
from typing import NamedTuple

import onnx
import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper
from onnx.external_data_helper import uses_external_data

from onnx_conformance.oracle.graphs import opsets_of
from onnx_conformance.spec.checking import hide_from_the_checker
from onnx_conformance.spec.nesting import nodes_of, reads, subgraphs, tensors_in
from onnx_conformance.spec.schemas import REVIEWED, Schema, history, in_force, plain_domain
from onnx_conformance.spec.types import describe

REJECTIONS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)
KEPT_ELEMENTS = 1024
_EARLY_IN_ONNXRUNTIME = {"LayerNormalization"}
"""Its optimizer writes them in the default domain at any opset."""
_IN_MEMORY = "#"
"""The checker does not look on disk for external data whose location starts with this."""


class InvalidModelError(Exception):
    """The model has no meaning at all. The message says why, in a clause."""


class Fault(NamedTuple):
    """A node whose shapes or attributes break its operator's rules. Some runners tolerate some of these."""

    node: NodeProto
    words: str


def label(node: NodeProto) -> str:
    return node.name or next(filter(None, node.output), node.op_type)


def title(node: NodeProto) -> str:
    return f"{node.op_type} {label(node)!r}"


def one_line(error: Exception) -> str:
    first = error.args[0] if error.args else None
    words = first.decode(errors="replace") if isinstance(first, bytes) else str(error)
    return " ".join(words.split())[:300]


def _schema_of(node: NodeProto, opsets: Mapping[str, int]) -> Schema | None:
    """None for a node that the installed onnx cannot speak for: a vendor's, a newer one, or a deprecated one."""
    domain = plain_domain(node.domain)
    opset = opsets.get(domain, 0)
    schema = in_force(domain, node.op_type, opset)
    if schema is None or schema.is_vendors or schema.deprecated:
        return None
    return schema if opset <= REVIEWED.get(domain, 0) else None


def ahead_of_its_opset(operator: str, opset: int) -> str:
    """Empty unless ONNX has an operator of this name, but only from a later opset."""
    versions = history().get(operator, [])
    if not versions or versions[0].domain or versions[0].version <= opset:
        return ""
    words = f"{operator} is ONNX's only from opset {versions[0].version}, and the model has {opset}"
    return words + ". There it is onnxruntime's own operator, which the suite does not test" * (
        operator in _EARLY_IN_ONNXRUNTIME
    )


def has_values(tensor: TensorProto) -> bool:
    """After `drop_weights`."""
    return prod(tensor.dims) <= KEPT_ELEMENTS and not uses_external_data(tensor)


def drop_weights(model: ModelProto) -> None:
    """Small tensors stay, since shapes may follow from their values."""
    for tensor in tensors_in(model):
        if prod(tensor.dims) > KEPT_ELEMENTS:
            kept = {name: getattr(tensor, name) for name in ("name", "data_type", "dims", "data_location")}
            tensor.CopyFrom(TensorProto(**kept))


def rankless(model: ModelProto) -> list[onnx.ValueInfoProto]:
    """The format requires the rank of each input and output, though many runners do without."""
    tensors = (
        value for value in (*model.graph.input, *model.graph.output) if value.type.HasField("tensor_type")
    )
    return [value for value in tensors if not value.type.tensor_type.HasField("shape")]


def require_well_formed(structure: ModelProto) -> None:
    """ONNX's checker, kept from what it cannot judge and what runtimes forgive. Raises one of `REJECTIONS`."""
    model = deepcopy(structure)
    model.ir_version = min(model.ir_version, onnx.IR_VERSION)
    model.graph.name = model.graph.name or "main"
    for value in rankless(model):
        value.type.tensor_type.shape.SetInParent()
    for sparse in model.graph.sparse_initializer:
        model.graph.input.append(
            helper.make_tensor_value_info(sparse.values.name, sparse.values.data_type, [])
        )
    model.graph.ClearField("sparse_initializer")
    for tensor in filterfalse(has_values, tensors_in(model)):
        tensor.data_location = TensorProto.EXTERNAL
        del tensor.external_data[:]
        tensor.external_data.add(key="location", value=_IN_MEMORY)
    opsets = {
        domain: version for body in (*model.functions, model) for domain, version in opsets_of(body).items()
    }
    for node in nodes_of(model):
        node.domain = plain_domain(node.domain)
    standard = REVIEWED.keys() & opsets.keys()
    hide_from_the_checker(model, lambda node: node.domain in standard and _schema_of(node, opsets) is None)
    onnx.checker.check_model(model)


def excuse_inherited(original: ModelProto, transformed: ModelProto) -> None:
    """An operator ahead of its opset is not the transformer's fault if it was given one. Any other is."""
    opset = opsets_of(original).get("", 0)
    given = {
        node.op_type
        for node in nodes_of(original)
        if not node.domain and ahead_of_its_opset(node.op_type, opset)
    }
    if given:
        hide_from_the_checker(transformed, lambda node: not node.domain and node.op_type in given)


def inlined(structure: ModelProto) -> ModelProto:
    return onnx.inliner.inline_local_functions(structure) if structure.functions else structure


def inferred_afresh(structure: ModelProto) -> ModelProto:
    """With its functions inlined, and with the shapes that follow from its inputs alone."""
    model = deepcopy(inlined(structure))
    _forget_declared_shapes(model.graph)
    return onnx.shape_inference.infer_shapes(model)


def faults_in(afresh: ModelProto) -> list[Fault]:
    """Raises InvalidModelError for a wrong type, which nothing tolerates."""
    return list(_Scope(afresh, ChainMap(), ChainMap()).faults(afresh.graph))


def _forget_declared_shapes(graph: GraphProto) -> None:
    """Those of results are often stale, after a change of batch size for example, and would mislead inference."""
    given = {value.name for value in (*graph.input, *graph.initializer)}
    for value in (*graph.value_info, *graph.output):
        if value.name not in given and value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    for inner in (inner for node in graph.node for inner in subgraphs(node)):
        _forget_declared_shapes(inner)


@dataclass(frozen=True)
class _Scope:
    model: ModelProto
    types: ChainMap[str, TypeProto]
    constants: ChainMap[str, TensorProto]

    def faults(self, graph: GraphProto) -> Iterator[Fault]:
        scope = _Scope(self.model, self.types.new_child(), self.constants.new_child())
        inputs = {value.name for value in graph.input}
        for tensor in graph.initializer:
            scope.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            if tensor.name not in inputs and has_values(tensor):
                scope.constants[tensor.name] = tensor
        stored = set(scope.types.maps[0]) - inputs
        for value in (*graph.value_info, *graph.output, *graph.input):
            if value.name not in stored and _name(value.type):
                scope.types[value.name] = value.type

        opsets = opsets_of(self.model)
        for node in graph.node:
            inner_faults = [fault for inner in subgraphs(node) for fault in scope.faults(inner)]
            yield from inner_faults
            if (schema := _schema_of(node, opsets)) and not inner_faults:
                scope._require_types(node, schema)
                yield from scope._infer(node, schema)

    def _require_types(self, node: NodeProto, schema: Schema) -> None:
        formals = [(*schema.input(i), name) for i, name in enumerate(node.input)]
        formals += [(*schema.output(i), name) for i, name in enumerate(node.output)]
        bound: dict[str, tuple[str, str]] = {}
        for formal, parameter, name in formals:
            if name not in self.types:
                continue
            actual = _name(self.types[name])
            if actual not in schema.allowed(parameter):
                raise InvalidModelError(
                    f"{title(node)} has {actual} as its {formal}, which {schema} does not allow"
                )
            first, wanted = bound.setdefault(parameter, (name, actual))
            if actual != wanted and parameter not in schema.heterogeneous:
                raise InvalidModelError(
                    f"{title(node)} mixes {wanted} ({first!r}) and {actual} ({name!r}), which must be of one type"
                )

    def _infer(self, node: NodeProto, schema: Schema) -> Iterator[Fault]:
        if not all(name in self.types for name in reads(node)):
            return
        types = {name: self.types[name] for name in reads(node)}
        constants = {name: self.constants[name] for name in node.input if name in self.constants}
        opsets = list(self.model.opset_import)
        try:
            results = onnx.shape_inference.infer_node_outputs(
                schema.raw, node, types, constants, opset_imports=opsets
            )
        except (*REJECTIONS, ValueError, RuntimeError) as error:
            reason = one_line(error).removeprefix("[ShapeInferenceError] ").rstrip(".")
            yield Fault(node, f"{title(node)} breaks the rules of {schema}: {reason}")
            return
        for name, result in results.items():
            if name in self.types and _name(result) not in ("", _name(self.types[name])):
                raise InvalidModelError(
                    f"{title(node)} gives {_name(result)}, and {name!r} is declared as {_name(self.types[name])}"
                )
        if node.op_type == "Constant" and node.attribute[0].HasField("t") and has_values(node.attribute[0].t):
            self.constants[node.output[0]] = node.attribute[0].t


def _name(declared: TypeProto) -> str:
    try:
        return describe(declared)
    except KeyError:  # It is not known, or not wholly.
        return ""
