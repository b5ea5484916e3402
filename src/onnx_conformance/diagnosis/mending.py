"""Slips that common tools leave in a model and that runtimes forgive. Each is put right in memory, and reported."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorShapeProto, TypeProto, helper

from onnx_conformance.diagnosis.validity import InvalidModelError, title
from onnx_conformance.spec.nesting import nodes_in, reads, subgraphs
from onnx_conformance.spec.schemas import REVIEWED

_UNSORTED = (
    "Its nodes are out of order, which ONNX forbids and many runners refuse. The answer is for the sorted model. "
    "To sort it, call topological_sort() on an onnxruntime.transformers.onnx_model.OnnxModel, and save that."
)


def mend(model: ModelProto) -> list[str]:
    """What was wrong. Raises InvalidModelError if no order of the nodes will do."""
    were_unsorted = [_sort(body, frozenset()) for body in (model.graph, *model.functions)]
    notes = [_UNSORTED] if any(were_unsorted) else []
    for domain in _unimported_domains(model):
        model.opset_import.append(helper.make_opsetid(domain, 1))
        notes.append(
            f"It uses the domain {domain!r} and does not import it. The answer is for a model that does."
        )
    return notes


def correct_shapes(model: ModelProto, afresh: ModelProto) -> list[str]:
    """Replace the declared shapes that contradict the inferred ones, and say so."""
    inferred = {
        value.name: value.type.tensor_type for value in (*afresh.graph.value_info, *afresh.graph.output)
    }
    notes = []
    for value in (*model.graph.output, *model.graph.value_info):
        declared, found = value.type.tensor_type, inferred.get(value.name, TypeProto.Tensor())
        if (
            declared.HasField("shape")
            and found.HasField("shape")
            and _contradict(declared.shape, found.shape)
        ):
            notes.append(
                f"It declares {value.name!r} as {_printed(declared.shape)}, but its nodes give "
                f"{_printed(found.shape)}. The answer is for the shapes that they give."
            )
            declared.shape.CopyFrom(found.shape)
    return notes[:1]


def _contradict(one: TensorShapeProto, other: TensorShapeProto) -> bool:
    if len(one.dim) != len(other.dim):
        return True
    sizes = [(a.dim_value, b.dim_value) for a, b in zip(one.dim, other.dim, strict=True)]
    return any(a > 0 and b > 0 and a != b for a, b in sizes)


def _printed(shape: TensorShapeProto) -> str:
    return f"[{', '.join(str(dim.dim_value) if dim.HasField('dim_value') else '?' for dim in shape.dim)}]"


def _unimported_domains(model: ModelProto) -> list[str]:
    """Of vendors. A standard domain has several versions, and there is no telling which is meant."""
    known = {"ai.onnx", *REVIEWED, *(opset.domain for opset in model.opset_import)}
    return sorted({node.domain for node, _ in nodes_in(model.graph.node)} - known)


def _given(body: GraphProto | FunctionProto) -> Iterator[str]:
    if isinstance(body, FunctionProto):
        yield from body.input
    else:
        yield from (value.name for value in (*body.input, *body.initializer))
        yield from (sparse.values.name for sparse in body.sparse_initializer)


def _sort(body: GraphProto | FunctionProto, outer: frozenset[str]) -> bool:
    """Whether any node had to move, here or in a subgraph."""
    nodes = list(body.node)
    given = outer.union(_given(body))
    visible = given.union(*(node.output for node in nodes))
    for node in nodes:
        if missing := [name for name in node.input if name and name not in visible]:
            raise InvalidModelError(f"{title(node)} reads {missing[0]!r}, which nothing produces")
    outputs = body.output if isinstance(body, FunctionProto) else [value.name for value in body.output]
    if missing := [name for name in outputs if name not in visible]:
        raise InvalidModelError(f"nothing produces the output {missing[0]!r}")

    moved_within = [_sort(graph, visible) for node in nodes for graph in subgraphs(node)]
    order = _order(nodes, given)
    if order == list(range(len(nodes))):
        return any(moved_within)
    in_order = GraphProto(node=[nodes[place] for place in order])
    del body.node[:]
    body.node.extend(in_order.node)
    return True


def _order(nodes: list[NodeProto], given: frozenset[str]) -> list[int]:
    """The places of the nodes, each after those that it reads from, and otherwise as they were."""
    waits_for = [set(reads(node)) - given for node in nodes]
    readers: dict[str, list[int]] = {}
    for place, names in enumerate(waits_for):
        for name in names:
            readers.setdefault(name, []).append(place)
    ready = [place for place, names in enumerate(waits_for) if not names]
    order = []
    while ready:
        order.append(heappop(ready))
        for name in nodes[order[-1]].output:
            for reader in readers.pop(name, []):
                waits_for[reader].remove(name)
                if not waits_for[reader]:
                    heappush(ready, reader)
    if stuck := [node for node, names in zip(nodes, waits_for, strict=True) if names]:
        raise InvalidModelError(f"{title(stuck[0])} is in a cycle of nodes, or reads from one")
    return order
