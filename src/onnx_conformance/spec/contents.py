"""The operators and the tensor types that a model has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, inliner, shape_inference

from onnx_conformance.spec.claims import FUNCTIONS
from onnx_conformance.spec.nesting import subgraphs, tensors_in
from onnx_conformance.spec.schemas import REVIEWED
from onnx_conformance.spec.stamps import all_nodes
from onnx_conformance.spec.types import DTYPES, describe, dtype_of, name_of

_STANDARD = {*REVIEWED, "ai.onnx"}


class Contents(NamedTuple):
    operators: frozenset[str]
    types: frozenset[str]


def operator_of(node: NodeProto) -> str:
    """Another domain's have their domain in front."""
    return node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}"


def operators_in(model: ModelProto) -> frozenset[str]:
    local = {(function.domain, function.name) for function in model.functions}
    names = [operator_of(node) for node in all_nodes(model) if (node.domain, node.op_type) not in local]
    return frozenset(names + [FUNCTIONS] * bool(local))


def types_in(model: ModelProto) -> frozenset[str]:
    """Those between nodes too, as far as inference finds them."""
    with suppress(shape_inference.InferenceError, RuntimeError):
        model = shape_inference.infer_shapes(
            inliner.inline_local_functions(model) if model.functions else model
        )
    graphs = [model.graph, *(graph for node in all_nodes(model) for graph in subgraphs(node))]
    graphs += [graph for info in model.training_info for graph in (info.initialization, info.algorithm)]
    names = {name for graph in graphs for name in _declared(graph)}
    return frozenset(names | {name_of(dtype_of(tensor.data_type)) for tensor in tensors_in(model)})


def elements_of(type_name: str) -> set[str]:
    """The tensor types in a type such as `map-string-float32`."""
    return {part for part in type_name.split("-") if part in DTYPES}


def _declared(graph: GraphProto) -> Iterator[str]:
    for value in (*graph.input, *graph.value_info, *graph.output):
        with suppress(KeyError):  # Inference found no type.
            yield from elements_of(describe(value.type))
    yield from (name_of(dtype_of(tensor.data_type)) for tensor in graph.initializer)
