"""The examiner of a runner that is given a whole network. A failure names the operators that are to blame.

A refusal is put down to the operators that the runner also refuses alone, for themselves. Any other failure is put
down to the node at which it starts: the model is cut short after fewer and fewer nodes, by bisection.
"""

from __future__ import annotations

import re
import time
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.judging.closeness import is_close
from onnx_conformance.judging.controls import Controls, words_of
from onnx_conformance.judging.models import judge
from onnx_conformance.oracle import Expected
from onnx_conformance.oracle.evaluator import named_values
from onnx_conformance.oracle.graphs import opsets_of, with_initializers
from onnx_conformance.oracle.networks import evaluate_network
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.contents import operator_of
from onnx_conformance.spec.nesting import foreknown, part_of, reads
from onnx_conformance.spec.types import Array, is_float
from onnx_conformance.spec.values import Value, declarations
from onnx_conformance.workers.worker import Reply, Worker

_TAKEN: WeakKeyDictionary[Worker, set[Hashable]] = WeakKeyDictionary()
"""The kinds of node that a worker has not refused for themselves. Models have most kinds in common.

A refusal is not kept, since it may be of something that the next node of that kind lacks, such as a dilation.
"""
_TRACED = (Status.WRONG, Status.UNSUPPORTED, Status.ERROR, Status.CRASH)


def examine(case: Case, worker: Worker, timeout: float) -> Verdict | None:
    reply = worker.run(case.model_bytes, case.feeds, timeout)
    if reply.outcome == "inapplicable":
        return None
    verdict = judge(case, reply)
    if verdict.status not in _TRACED:
        return verdict
    try:
        return _with_cause(verdict, _Network(case.model, case.feeds[0], worker, timeout))
    except TimeoutError:
        return verdict


def _with_cause(verdict: Verdict, network: _Network) -> Verdict:
    if verdict.status is not Status.WRONG and network.controls.get_too(verdict.reason, network.feeds):
        return verdict
    if verdict.status is Status.UNSUPPORTED and (missing := network.refused_alone()):
        words, details = f"It refuses {', '.join(missing)} alone too.", {"missing": missing}
    elif (node := network.first_to_fail(verdict)) is not None:
        if verdict.status is not Status.WRONG:
            node = _named_source(network, node, verdict.reason)
        words = f"It first shows at {operator_of(node)} {node.name or node.output[0]!r}."
        details = {"first": [operator_of(node)]}
    else:
        return verdict
    return replace(verdict, remarks=f"{words}\n{verdict.remarks}".strip(), details=details)


def _named_source(network: _Network, found: NodeProto, message: str) -> NodeProto:
    """A node may fail only once its result is read, and is then the one that the message names.

    The suspects make the inputs of the node that was found, or work those out from constants and shapes.
    """
    if re.search(rf"(?i)(?<![a-z]){found.op_type}(?![a-z])", message):
        return found
    makers, known = {name: node for node in network.nodes for name in node.output}, network.known
    waiting = list(dict.fromkeys(reads(found)))
    for name in waiting:
        node = makers.get(name)
        if node is None or node.op_type == "Constant":
            continue
        # Not as a part of a tensor's name, nor as a term of a formula such as Add([a, b]).
        if re.search(rf"(?<![A-Za-z/])({node.op_type}|{node.op_type.upper()})(?![A-Za-z]|\(\[)", message):
            return node
        if name in known:
            waiting += [each for each in reads(node) if each in known and each not in waiting]
    return found


class _Network:
    """A model whose main graph can be put to a worker in parts, for as long again as the whole was allowed."""

    def __init__(self, model: ModelProto, feeds: dict[str, Value], worker: Worker, timeout: float) -> None:
        self.model, self.feeds, self.worker, self.timeout = model, feeds, worker, timeout
        self.deadline = time.monotonic() + timeout
        self.nodes = list(model.graph.node)
        self.made = [name for node in self.nodes for name in node.output if name]
        self.values = with_initializers(model.graph, feeds) | named_values(model, feeds, self.made)
        self.known = foreknown(model.graph)
        self.controls = Controls(model, self._send)

    def refused_alone(self) -> list[str]:
        taken = _TAKEN.setdefault(self.worker, set())
        refused: set[str] = set()
        for node in self.nodes:
            is_settled = node.op_type == "Constant" or operator_of(node) in refused
            if is_settled or not all(map(self._is_tensor, reads(node))) or self._kind_of(node) in taken:
                continue
            if self._is_refused(node):
                refused.add(operator_of(node))
            else:
                taken.add(self._kind_of(node))
        return sorted(refused)

    def _kind_of(self, node: NodeProto) -> Hashable:
        inputs = [
            (self.values[name].dtype, self.values[name].ndim, name in self.known) for name in reads(node)
        ]
        attributes = [
            (a.name, a.s, a.i if node.op_type == "Cast" else np.clip(a.i, -1, 2)) for a in node.attribute
        ]
        return node.op_type, opsets_of(self.model).get(node.domain), tuple(inputs), tuple(attributes)

    def _is_refused(self, node: NodeProto) -> bool:
        """Some runners refuse a graph without inputs, so a node that reads only what is known is left to bisection."""
        names = list(dict.fromkeys(reads(node)))
        fed = {name: self.values[name] for name in names if name not in self.known}
        outputs = [name for name in node.output if name]
        if not fed or not all(map(self._is_tensor, outputs)):
            return False
        stored = [name for name in names if name in self.known]
        alone = self._run([node], declarations(fed), stored, outputs, fed)
        return alone.outcome == Status.UNSUPPORTED and not self.controls.get_too(alone.message, fed)

    def first_to_fail(self, whole: Verdict) -> NodeProto | None:
        """None if no part shows the failure, as where it takes a second run or concerns an output's type."""
        places = [
            p for p, node in enumerate(self.nodes) if any(map(self._is_tensor, filter(None, node.output)))
        ]
        ends = [place for place in places if not self.known.issuperset(self.nodes[place].output)]
        if not ends or not self._fails(self._live_after(ends[-1]), whole.status):
            return None
        index = bisect_left(ends[:-1], True, key=lambda end: self._fails(self._live_after(end), whole.status))
        if whole.status is Status.WRONG or not index:
            return self.nodes[ends[index]]

        # The node may only be the first to read what a failing node works out from constants and shapes.
        sound = self._live_after(ends[index - 1])
        added = sorted({*self._ancestors(self._live_after(ends[index]))} - {*self._ancestors(sound)})
        suspects = [place for place in added if place in places and self.nodes[place].op_type != "Constant"]

        def fails_alike(count: int) -> bool:
            outputs = [self.nodes[place].output[0] for place in suspects[: count + 1]]
            return words_of(self._run_as_far_as([*sound, *outputs]).message) == words_of(whole.reason)

        return self.nodes[suspects[bisect_left(range(len(suspects) - 1), True, key=fails_alike)]]

    def _live_after(self, end: int) -> list[str]:
        """What the rest of the model reads of the nodes up to one, so that a rewrite sees the same uses."""
        later = {name for node in self.nodes[end + 1 :] for name in reads(node)}
        later |= {*self.nodes[end].output, *(value.name for value in self.model.graph.output)}
        made = (name for node in self.nodes[: end + 1] for name in node.output if name)
        return [name for name in made if name in later and name not in self.known and self._is_tensor(name)]

    def _ancestors(self, outputs: Sequence[str]) -> list[int]:
        needed, places = set(outputs), []
        for place, node in reversed(list(enumerate(self.nodes))):
            if needed.intersection(node.output):
                places.append(place)
                needed.update(reads(node))
        return places[::-1]

    def _run_as_far_as(self, outputs: Sequence[str]) -> Reply:
        graph, nodes = self.model.graph, [self.nodes[place] for place in self._ancestors(outputs)]
        needed = {name for node in nodes for name in reads(node)}
        inputs = [value for value in graph.input if value.name in needed and value.name in self.feeds]
        stored = [tensor.name for tensor in graph.initializer if tensor.name in needed]
        return self._run(
            nodes, inputs, stored, outputs, {value.name: self.feeds[value.name] for value in inputs}
        )

    def _fails(self, outputs: Sequence[str], status: Status) -> bool:
        reply = self._run_as_far_as(outputs)
        if reply.outcome != "outputs":
            return reply.outcome == status
        return status is Status.WRONG and any(self._are_wrong(outputs, reply.outputs[0]))

    def _are_wrong(self, names: Sequence[str], outputs: Value) -> Iterator[bool]:
        """Types are not compared: a runner may hold in another type what the whole model never shows."""
        for name, actual in zip(names, outputs if isinstance(outputs, list) else (), strict=False):
            expected = self._bounded[name]
            if not isinstance(actual, np.ndarray) or actual.size != expected.value.size:
                yield True
            elif expected.value.dtype != object:
                yield _is_far(actual.astype(expected.value.dtype).reshape(expected.value.shape), expected)

    @cached_property
    def _bounded(self) -> dict[str, Expected]:
        names = [name for name in self.made if name not in self.known and self._is_tensor(name)]
        opened = ModelProto.FromString(self.model.SerializeToString())
        del opened.graph.output[:]
        opened.graph.output.extend(ValueInfoProto(name=name) for name in names)
        return dict(zip(names, evaluate_network(opened, self.feeds).plain, strict=True))

    def _is_tensor(self, name: str) -> bool:
        return isinstance(self.values[name], np.ndarray)

    def _run(
        self,
        nodes: Sequence[NodeProto],
        inputs: Sequence[ValueInfoProto],
        stored: Sequence[str],
        outputs: Sequence[str],
        feeds: dict[str, Value],
    ) -> Reply:
        declared = declarations({name: self.values[name] for name in outputs})
        constants = [numpy_helper.from_array(self.values[name], name) for name in stored]
        part = part_of(self.model, helper.make_graph(nodes, "part", inputs, declared, constants))
        part.ir_version = max(part.ir_version, 4)
        return self._send(part, feeds)

    def _send(self, part: ModelProto, feeds: dict[str, Value]) -> Reply:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        return self.worker.run(part.SerializeToString(), [feeds], self.timeout)


def _is_far(actual: Array, expected: Expected) -> bool:
    rejected = expected.rejects(actual)
    if is_float(actual.dtype):
        rejected &= ~is_close(actual, expected.value, 0.0 if expected.error is None else expected.error)
    return bool(rejected.any())
