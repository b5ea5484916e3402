"""Any few of a model's nodes as a model of their own, fed with the values that the oracle found for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TypeProto, helper, numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.diagnosis import validity
from onnx_conformance.diagnosis.inputs import MOST_ELEMENTS
from onnx_conformance.diagnosis.validity import InvalidModelError, one_line, title
from onnx_conformance.errors import InputError
from onnx_conformance.oracle import UnknownOperatorError, best_values, evaluate
from onnx_conformance.oracle.graphs import with_initializers
from onnx_conformance.spec.nesting import reads, subgraphs
from onnx_conformance.spec.values import Value, type_of
from onnx_conformance.workers.worker import Worker

REQUIREMENT = "Each node means what the specification says, alone and beside its neighbours."
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


@dataclass(frozen=True)
class Piece:
    model: ModelProto
    feeds: dict[str, Value]

    def case(self) -> Case:
        answers = [evaluate(self.model, self.feeds)]
        return Case(
            "diagnosis",
            REQUIREMENT,
            self.model,
            self.model.SerializeToString(),
            [self.feeds],
            answers,
            lambda _, arithmetic: evaluate(self.model, self.feeds, arithmetic),
            digest="",
        )


class Traced:
    """A model with the value of every tensor in its main graph. Nodes go by their places in it."""

    def __init__(self, model: ModelProto, feeds: Mapping[str, Value], worker: Worker, timeout: float) -> None:
        self.model, self.feeds, self.nodes = model, dict(feeds), list(model.graph.node)
        graph = model.graph
        self.values = with_initializers(graph, feeds)
        self.constants = set(self.values) - set(feeds)
        self.reads = [list(dict.fromkeys(reads(node))) for node in self.nodes]
        self.maker = {name: place for place, node in enumerate(self.nodes) for name in node.output if name}
        self.readers: dict[str, set[int]] = defaultdict(set)
        self.foreign: set[int] = set()
        """The nodes that the oracle does not know or that are invalid, whose values are the runner's."""
        self.faults: dict[int, str] = {}
        """What is wrong with each invalid node."""
        self._outputs = {value.name for value in graph.output}
        self._declared = {
            value.name: value.type for value in (*graph.input, *graph.value_info, *graph.output)
        }
        for place, node in enumerate(self.nodes):
            for name in self.reads[place]:
                self.readers[name].add(place)
            self._trace(place, worker, timeout)
            if self.constants.issuperset(self.reads[place]) and not node.op_type.startswith(_RANDOM):
                self.constants.update(node.output)

    def _trace(self, place: int, worker: Worker, timeout: float) -> None:
        node, names = self.nodes[place], [name for name in self.nodes[place].output if name]
        inputs = {name: self.values[name] for name in self.reads[place]}
        model = self._around(
            helper.make_graph([node], "node", [], [onnx.ValueInfoProto(name=n) for n in names])
        )
        try:
            _refuse_huge(node, inputs)
            if fault := self._fault(place):
                self.faults[place] = fault
                outputs = self._from_runner(place, worker, timeout, fault)
            else:
                outputs = best_values(model, inputs)
        except UnknownOperatorError as error:
            outputs = self._from_runner(place, worker, timeout, str(error))
        except InvalidModelError as error:
            raise InputError(f"The model is not valid: {error}.") from error
        except (ValueError, LookupError, TypeError, ArithmeticError, MemoryError, AssertionError) as error:
            raise InputError(
                f"The model cannot be evaluated on these inputs: {title(node)}: {one_line(error)}"
            ) from error
        self.values.update(zip(names, outputs, strict=True))

    def _fault(self, place: int) -> str:
        """What is wrong with a node, now that the shape of everything that it reads is known."""
        names = self.reads[place]
        arrays = {name: x for name in names if isinstance(x := self.values[name], np.ndarray)}
        small = [
            name for name, x in arrays.items() if name in self.constants and x.size <= validity.KEPT_ELEMENTS
        ]
        graph = helper.make_graph(
            [self.nodes[place]],
            "node",
            [helper.make_value_info(name, self._type(name)) for name in names if name not in small],
            [onnx.ValueInfoProto(name=name) for name in self.nodes[place].output if name],
            [numpy_helper.from_array(arrays[name], name) for name in small],
        )
        alone = self._around(graph)
        validity.drop_weights(alone)
        return next((fault.words for fault in validity.faults_in(validity.inferred_afresh(alone))), "")

    def _from_runner(self, place: int, worker: Worker, timeout: float, why: str) -> list[Value]:
        self.foreign.add(place)
        piece = self.piece([place], [name for name in self.nodes[place].output if name])
        reply = worker.run(piece.model.SerializeToString(), [piece.feeds], timeout)
        if reply.outcome == "outputs":
            return reply.outputs[0]
        if place in self.faults:
            raise InputError(f"The model is not valid for these inputs: {why}.")
        raise ForeignNodeError(place, f"{why}, and the runner says: {reply.message}")

    def is_constant(self, place: int) -> bool:
        return self.constants.issuperset(filter(None, self.nodes[place].output))

    def piece(self, places: Collection[int], outputs: Collection[str] | None = None) -> Piece:
        """By default its outputs are what the rest of the model reads, so that a rewrite sees the same uses."""
        places = set(places)
        nodes = [self.nodes[place] for place in sorted(places)]
        made = [name for node in nodes for name in node.output if name]
        if outputs is None:
            outputs = [
                name
                for name in made
                if name in self._outputs or (self.readers[name] - places and name not in self.constants)
            ] or made[-1:]
        needed = dict.fromkeys(
            n for p in sorted(places) for n in self.reads[p] if self.maker.get(n) not in places
        )
        stored = [n for n in needed if n in self.constants and isinstance(self.values[n], np.ndarray)]
        fed = [name for name in needed if name not in stored]
        graph = helper.make_graph(
            nodes,
            "piece",
            [helper.make_value_info(name, self._type(name)) for name in fed],
            [helper.make_value_info(name, self._type(name)) for name in outputs],
            [numpy_helper.from_array(self.values[name], name) for name in stored],
        )
        return Piece(self._around(graph), {name: self.values[name] for name in fed})

    def _type(self, name: str) -> TypeProto:
        value = self.values.get(name)
        shows_it = isinstance(value, np.ndarray) or (
            isinstance(value, list) and value and isinstance(value[0], np.ndarray)
        )
        declared = self._declared.get(name, TypeProto())
        return type_of(value) if shows_it and not declared.HasField("optional_type") else declared

    def _around(self, graph: onnx.GraphProto) -> ModelProto:
        model = ModelProto(
            ir_version=max(self.model.ir_version, 4), opset_import=self.model.opset_import, graph=graph
        )
        domains = {function.domain for function in self.model.functions}
        if any(node.domain in domains or any(subgraphs(node)) for node in graph.node):
            model.functions.extend(self.model.functions)
        return model

    def cone(self, place: int, size: int) -> list[int]:
        """A node and its nearest ancestors, with all the nodes that make their constants."""
        found, count = {place: None}, 1
        queue = [place]
        for reader in queue:
            for maker in (self.maker[name] for name in self.reads[reader] if name in self.maker):
                is_free = self.is_constant(maker)
                if maker not in found and maker not in self.foreign and (is_free or count < size):
                    found[maker] = None
                    queue.append(maker)
                    count += not is_free
        return sorted(found)


class ForeignNodeError(Exception):
    """Neither the oracle nor the runner can run a node."""

    def __init__(self, place: int, words: str) -> None:
        super().__init__(words)
        self.place = place


def _refuse_huge(node: NodeProto, inputs: Mapping[str, Value]) -> None:
    """A few bytes can ask these operators for any size."""
    if node.op_type in ("ConstantOfShape", "Expand", "Tile") and node.input[-1] in inputs:
        count = prod(map(int, inputs[node.input[-1]].reshape(-1)))
        if count * (inputs[node.input[0]].size if node.op_type == "Tile" else 1) > MOST_ELEMENTS:
            raise ValueError(
                f"its result would have more than {MOST_ELEMENTS:,} elements, which is the limit"
            )
