"""A small model in a form that is easy to change: its nodes, its values, and apart from those, how it is spelled."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from onnx_conformance.oracle import Answer, UnknownOperatorError, evaluate
from onnx_conformance.oracle.evaluator import DivergedError, value_of
from onnx_conformance.oracle.graphs import opsets_of
from onnx_conformance.spec.nesting import reads, subgraphs
from onnx_conformance.spec.schemas import Schema, in_force, plain_domain
from onnx_conformance.spec.values import Value

INVALID = (
    *(ValueError, LookupError, TypeError, ArithmeticError, AssertionError, AttributeError, MemoryError),
    NotImplementedError,
    *(UnknownOperatorError, DivergedError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError),
)
"""What the oracle and the checker raise for a sketch that a change has left without a meaning."""
ROOM = 1 << 20
"""The elements that a tensor may always have. A change can make a small model ask for billions."""


class Spelling(StrEnum):
    """How a model comes by a value that no node of the sketch makes."""

    FED = "fed"
    INITIALIZER = "an initializer"
    CONSTANT = "a Constant node"
    COMPUTED = "computed from constants"
    FROM_SHAPES = "computed from shapes"


class Wrapper(StrEnum):
    """What some nodes stand inside. None changes their values."""

    FUNCTION = "a function"
    FUNCTION_WITH_ATTRIBUTES = "a function that is passed its attributes"
    CONSTANT_IF = "an If whose condition is constant"
    SHAPE_IF = "an If whose condition follows from a shape"
    FED_IF = "an If whose condition is fed"
    LOOP = "a Loop"


class Dimensions(StrEnum):
    FIXED = "fixed"
    SYMBOLIC = "symbolic"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Sketch:
    """Nothing in it is ever changed in place. Each node has a name of its own."""

    opsets: Mapping[str, int]
    nodes: tuple[NodeProto, ...]
    given: Mapping[str, Value]
    outputs: tuple[str, ...]
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    """Of the given values. The others are fed."""
    wrappers: Mapping[str, Wrapper] = field(default_factory=dict)
    """By the names of nodes. Neighbours with the same wrapper share it."""
    dimensions: Dimensions = Dimensions.FIXED
    declares_values: bool = False
    """The model has `value_info`."""

    @classmethod
    def of(cls, model: ModelProto, feeds: Mapping[str, Value]) -> Sketch | None:
        """None for a model that has more than a graph of dense tensors and sequences."""
        graph = model.graph
        kinds = {value.type.WhichOneof("value") for value in (*graph.input, *graph.output)}
        has_more = model.functions or model.training_info or graph.sparse_initializer
        if has_more or not kinds <= {None, "tensor_type", "sequence_type"}:
            return None
        constants = {t.name: numpy_helper.to_array(t) for t in graph.initializer if t.name not in feeds}
        spellings = dict.fromkeys(constants, Spelling.INITIALIZER)
        outputs = tuple(value.name for value in graph.output)
        nodes = []
        for place, node in enumerate(graph.node):
            is_a_tensor = node.op_type == "Constant" and node.attribute[0].name == "value"
            if is_a_tensor and node.output[0] not in outputs:
                constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
                spellings[node.output[0]] = Spelling.CONSTANT
            else:
                nodes.append(copy_of(node))
                nodes[-1].name = f"{node.op_type.lower()}{place}"
        return cls(opsets_of(model), tuple(nodes), constants | dict(feeds), outputs, spellings)

    @property
    def opset(self) -> int:
        return self.opsets[""]

    def schema(self, node: NodeProto) -> Schema:
        domain = plain_domain(node.domain)
        schema = in_force(domain, node.op_type, self.opsets.get(domain, 0))
        if schema is None:
            raise UnknownOperatorError(node.op_type)
        return schema

    def spelling(self, name: str) -> Spelling:
        return self.spellings.get(name, Spelling.FED)

    @cached_property
    def makers(self) -> dict[str, NodeProto]:
        return {name: node for node in self.nodes for name in node.output if name}

    @cached_property
    def readers(self) -> dict[str, list[NodeProto]]:
        found: dict[str, list[NodeProto]] = {}
        for node in self.nodes:
            for name in dict.fromkeys(reads(node)):
                found.setdefault(name, []).append(node)
        return found

    @cached_property
    def constants(self) -> frozenset[str]:
        """The values that depend on no feed."""
        found = {name for name in self.given if self.spelling(name) is not Spelling.FED}
        for node in self.nodes:
            if found.issuperset(reads(node)):
                found.update(node.output)
        return frozenset(found)

    @cached_property
    def answer(self) -> Answer:
        """The oracle's, for every value that a node makes."""
        graph = GraphProto(node=self.nodes, output=[ValueInfoProto(name=name) for name in self.makers])
        sizes = (x.size for value in self.given.values() for x in arrays_in(value))
        most = max(ROOM, 64 * max(sizes, default=0))
        imports = [helper.make_opsetid(domain, opset) for domain, opset in self.opsets.items()]
        return evaluate(
            ModelProto(opset_import=imports, graph=graph), self.given, steady_shapes=True, most_elements=most
        )

    @cached_property
    def values(self) -> dict[str, Value]:
        """Raises one of INVALID."""
        return dict(self.given) | dict(zip(self.makers, value_of(self.answer.plain), strict=True))

    def pruned(self) -> Sketch:
        """Without what no output needs."""
        needed, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed.update(reads(node))
        names = {node.name for node in nodes}
        domains = {"", *(plain_domain(node.domain) for node in nodes)}
        has_subgraphs = any(any(subgraphs(node)) for node in nodes)
        return replace(
            self,
            opsets={d: opset for d, opset in self.opsets.items() if d in domains or has_subgraphs},
            nodes=tuple(reversed(nodes)),
            given={name: value for name, value in self.given.items() if name in needed},
            spellings={name: how for name, how in self.spellings.items() if name in needed},
            wrappers={name: wrapper for name, wrapper in self.wrappers.items() if name in names},
        )

    def renamed(self, rename: Callable[[str], str]) -> Sketch:
        """`rename` is asked about every value and every node, in subgraphs too."""
        return replace(
            self,
            nodes=tuple(renamed(node, rename) for node in self.nodes),
            given={rename(name): value for name, value in self.given.items()},
            outputs=tuple(map(rename, self.outputs)),
            spellings={rename(name): how for name, how in self.spellings.items()},
            wrappers={rename(name): wrapper for name, wrapper in self.wrappers.items()},
        )

    def unused_name(self, stem: str) -> str:
        taken = {*self.given, *self.makers, *(node.name for node in self.nodes)}
        return next(name for number in range(len(taken) + 1) if (name := f"{stem}{number}") not in taken)


def copy_of(node: NodeProto) -> NodeProto:
    copy = NodeProto()
    copy.CopyFrom(node)
    return copy


def renamed(node: NodeProto, rename: Callable[[str], str]) -> NodeProto:
    copy = copy_of(node)
    _rename_in([copy], rename)
    return copy


def _rename_in(nodes: Iterable[NodeProto], rename: Callable[[str], str]) -> None:
    for node in nodes:
        node.name = node.name and rename(node.name)
        node.input[:] = [name and rename(name) for name in node.input]
        node.output[:] = [name and rename(name) for name in node.output]
        for graph in subgraphs(node):
            for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
                value.name = rename(value.name)
            _rename_in(graph.node, rename)


def arrays_in(value: Value) -> list[np.ndarray]:
    """A tensor, or those of a sequence."""
    return [x for x in (value if isinstance(value, list) else [value]) if isinstance(x, np.ndarray)]
