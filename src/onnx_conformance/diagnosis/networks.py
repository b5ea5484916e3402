"""A user's model as nodes that go by their places in its main graph, and any few of them as a model of their own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto, helper, numpy_helper

from onnx_conformance.diagnosis.weights import StoredModel
from onnx_conformance.oracle.graphs import dense, opsets_of
from onnx_conformance.spec.nesting import part_of, reads
from onnx_conformance.spec.schemas import in_force, plain_domain
from onnx_conformance.spec.values import Value, type_of

_RANDOM = ("Random", "Bernoulli", "Multinomial")


@dataclass(frozen=True)
class Piece:
    model: ModelProto
    feeds: dict[str, Value]


class Network:
    def __init__(self, stored: StoredModel, fed: Collection[str]) -> None:
        self.stored, self.model = stored, stored.model
        graph = self.model.graph
        self.nodes = list(graph.node)
        self.inputs = {value.name: value for value in graph.input if value.name in fed}
        self.outputs = [value.name for value in graph.output]
        self.reads = [list(dict.fromkeys(reads(node))) for node in self.nodes]
        self.makes = [[name for name in node.output if name] for node in self.nodes]
        self.maker = {name: place for place, names in enumerate(self.makes) for name in names}
        self.readers: dict[str, list[int]] = defaultdict(list)
        self._sparse = {sparse.values.name: sparse for sparse in graph.sparse_initializer}
        self.initializers = {*(tensor.name for tensor in graph.initializer), *self._sparse} - set(fed)
        self.constants = set(self.initializers)
        """The values that depend on no input."""
        self.foreknown = set(self.initializers)
        """Those, and the values that depend only on shapes."""
        for place, node in enumerate(self.nodes):
            for name in self.reads[place]:
                self.readers[name].append(place)
            if not self.is_random(place):
                if self.constants.issuperset(self.reads[place]):
                    self.constants.update(self.makes[place])
                if node.op_type in ("Shape", "Size") or self.foreknown.issuperset(self.reads[place]):
                    self.foreknown.update(self.makes[place])
        self._declared = {v.name: v.type for v in (*graph.input, *graph.value_info, *graph.output)}
        self._opsets = opsets_of(self.model)

    def initializer(self, name: str) -> Value:
        return dense(self._sparse[name]) if name in self._sparse else self.stored.initializer(name)

    def is_random(self, place: int) -> bool:
        node = self.nodes[place]
        may_train = node.op_type == "Dropout" and any(node.input[2:])
        return may_train or node.op_type.startswith(_RANDOM)

    def is_constant(self, place: int) -> bool:
        return self.constants.issuperset(self.makes[place])

    def formal_inputs(self, place: int) -> dict[str, str]:
        """The values that a node reads, by the names that its schema gives its inputs, in lower case."""
        node = self.nodes[place]
        domain = plain_domain(node.domain)
        schema = in_force(domain, node.op_type, self._opsets.get(domain, 0))
        if schema is None or not schema.inputs:
            return {}
        return {schema.input(index)[0].lower(): name for index, name in enumerate(node.input) if name}

    def behind(self, names: Iterable[str], is_at_hand: Callable[[str], bool]) -> list[int]:
        """The nodes that it takes to make some values from those at hand, in order."""
        found: set[int] = set()
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if name in self.maker and self.maker[name] not in found and not is_at_hand(name):
                found.add(self.maker[name])
                waiting += self.reads[self.maker[name]]
        return sorted(found)

    def weight_of(self, places: Iterable[int]) -> int:
        """The bytes of the large initializers that some nodes read."""
        return sum(map(self.stored.bytes_of, {name for place in places for name in self.reads[place]}))

    def alone(self, node: NodeProto) -> ModelProto:
        """For the oracle, which needs no declarations."""
        outputs = [ValueInfoProto(name=name) for name in node.output if name]
        return self._around(GraphProto(name="node", node=[node], output=outputs))

    def results_of(self, places: Collection[int]) -> list[str]:
        """What the rest of the model reads of some nodes, so that a rewrite sees the same uses."""
        inside = set(places)
        made = [name for place in sorted(inside) for name in self.makes[place]]

        def is_read_outside(name: str) -> bool:
            return name not in self.constants and not inside.issuperset(self.readers[name])

        return [name for name in made if name in self.outputs or is_read_outside(name)] or made[-1:]

    def needs_of(self, places: Collection[int]) -> list[str]:
        inside = set(places)
        names = (name for place in sorted(inside) for name in self.reads[place])
        return list(dict.fromkeys(name for name in names if self.maker.get(name) not in inside))

    def piece(
        self,
        places: Collection[int],
        given: Mapping[str, Value],
        results: Mapping[str, Value],
        stored: Collection[str],
    ) -> Piece:
        """`given` has what the nodes need, of which those in `stored` become initializers. `results` show types."""
        held = {name: x for name, x in given.items() if name in stored and isinstance(x, np.ndarray)}
        fed = {name: value for name, value in given.items() if name not in held}
        graph = helper.make_graph(
            [self.nodes[place] for place in sorted(places)],
            "piece",
            self._declarations(fed),
            self._declarations(results),
            [numpy_helper.from_array(tensor, name) for name, tensor in held.items()],
        )
        return Piece(self._around(graph), fed)

    def _declarations(self, values: Mapping[str, Value]) -> Sequence[ValueInfoProto]:
        return [helper.make_value_info(name, self._type(name, value)) for name, value in values.items()]

    def _type(self, name: str, value: Value) -> TypeProto:
        first = value[0] if isinstance(value, list) and value else value
        declared = self._declared.get(name, TypeProto())
        shows_it = isinstance(first, np.ndarray) and not declared.HasField("optional_type")
        return type_of(value) if shows_it else declared

    def _around(self, graph: GraphProto) -> ModelProto:
        model = part_of(self.model, graph)
        model.ir_version = max(model.ir_version, 4)
        return model
