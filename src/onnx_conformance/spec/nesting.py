"""The graphs that nodes hold as attributes, and the nodes in those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute[:]:  # protobuf ends a loop over its own containers with an exception.
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs[:]


def nodes_in(nodes: Iterable[NodeProto], depth: int = 0) -> Iterator[tuple[NodeProto, int]]:
    """The nodes and those of their subgraphs, each with its depth."""
    for node in nodes:
        yield node, depth
        for graph in subgraphs(node):
            yield from nodes_in(graph.node, depth + 1)


def nodes_of(model: ModelProto) -> list[NodeProto]:
    """At any depth, in functions too."""
    return [node for body in (model.graph, *model.functions[:]) for node, _ in nodes_in(body.node[:])]


def part_of(model: ModelProto, graph: GraphProto) -> ModelProto:
    """A model of some of its nodes. A backend may refuse a domain for being imported, so only those in use are."""
    used = {node.domain for node, _ in nodes_in(graph.node)}
    functions = list(model.functions) if any(f.domain in used for f in model.functions) else []
    used |= {"", "ai.onnx", *(opset.domain for function in functions for opset in function.opset_import)}
    used |= {function.domain for function in functions}
    opsets = [opset for opset in model.opset_import if opset.domain in used]
    return ModelProto(ir_version=model.ir_version, opset_import=opsets, functions=functions, graph=graph)


def reads(node: NodeProto) -> Iterator[str]:
    """Its inputs, and the outer values that its subgraphs capture."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)} | {
            o for n in graph.node for o in n.output
        }
        inner = [
            *(name for each in graph.node for name in reads(each)),
            *(value.name for value in graph.output),
        ]
        yield from (name for name in inner if name not in own)


def foreknown(graph: GraphProto) -> set[str]:
    """The values that follow from constants and shapes alone, which a runner can work out beforehand."""
    known = {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Shape", "Size") or known.issuperset(reads(node)):
            known.update(node.output)
    return known


def tensors_in(model: ModelProto) -> Iterator[TensorProto]:
    nodes = nodes_of(model)
    for graph in (model.graph, *(graph for node in nodes for graph in subgraphs(node))):
        yield from graph.initializer
        yield from (part for sparse in graph.sparse_initializer for part in (sparse.values, sparse.indices))
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
