"""The graphs that nodes hold as attributes, and the nodes in those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnx import GraphProto, ModelProto, NodeProto


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nodes_in(nodes: Iterable[NodeProto], depth: int = 0) -> Iterator[tuple[NodeProto, int]]:
    """The nodes and those of their subgraphs, each with its depth."""
    for node in nodes:
        yield node, depth
        for graph in subgraphs(node):
            yield from nodes_in(graph.node, depth + 1)


def nodes_of(model: ModelProto) -> list[NodeProto]:
    """At any depth, in functions too."""
    return [node for body in (model.graph, *model.functions) for node, _ in nodes_in(body.node)]
