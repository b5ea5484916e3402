"""The oracle's pass over a user's model, a node at a time, with what it learns about each node on the way.

Weights are read when a node needs them, and are not kept. Nor is anything large that follows from weights alone.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from math import prod

import numpy as np
from onnx import NodeProto, TensorProto

from onnx_conformance.diagnosis import validity
from onnx_conformance.diagnosis.holding import Holding
from onnx_conformance.diagnosis.inputs import MOST_ELEMENTS
from onnx_conformance.diagnosis.networks import Network, Piece
from onnx_conformance.diagnosis.validity import InvalidModelError, one_line, title
from onnx_conformance.errors import InputError
from onnx_conformance.oracle import UnknownOperatorError
from onnx_conformance.oracle.arithmetic import FLOAT16, FLOAT32
from onnx_conformance.oracle.evaluator import one_pass, value_of
from onnx_conformance.oracle.graphs import opsets_of
from onnx_conformance.oracle.trial import Trial
from onnx_conformance.spec.types import DType, limits
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.worker import Reply

MEANINGLESS = (ValueError, LookupError, TypeError, ArithmeticError, MemoryError, AssertionError)
"""What the oracle raises for inputs that a node cannot take."""
_KEPT_CONSTANT_BYTES = 1 << 20

StandIn = Callable[[Piece], Reply]
"""Runs a node to which the oracle can give no meaning."""


@dataclass(frozen=True)
class Overflow:
    node: NodeProto
    reach: float
    """The largest magnitude that float16 was asked to hold."""

    def __str__(self) -> str:
        reach = f"{self.reach:,.0f}" if self.reach < 1e9 else f"{self.reach:.2g}"
        return (
            f"overflows float16 at {title(self.node)}, where values reach {reach} "
            f"and the type ends at {limits(FLOAT16)[1]:,.0f}"
        )


class NoValueError(Exception):
    """Neither the oracle nor a runner gives a node's results."""

    def __init__(self, words: str, reply: Reply | None) -> None:
        super().__init__(words)
        self.reply = reply


class Trace:
    def __init__(self, network: Network, feeds: Mapping[str, Value], stand_in: StandIn | None) -> None:
        self.network, self.feeds, self._stand_in = network, dict(feeds), stand_in
        self.foreign: dict[int, str] = {}
        """Why the oracle has no meaning for each of these nodes, whose values are the runner's."""
        self.invalid: dict[int, str] = {}
        """Those of them that break their operators' rules."""
        self.open: dict[int, str] = {}
        """What the specification leaves open about each of these nodes, on these values."""
        self.overflows: dict[int, Overflow] = {}
        self.dtypes: set[DType] = set()
        """Of the tensors that nodes have read."""
        self._held = Holding()
        self._derived: set[str] = set()
        """Large constants, which are made again when they are wanted."""
        self._read: dict[str, Value] = {}
        """The constants of the node at hand."""

    def has(self, name: str) -> bool:
        stores = (self._held, self._derived, self.feeds, self.network.initializers)
        return any(name in store for store in stores)

    def __getitem__(self, name: str) -> Value:
        for store in (self._held, self.feeds, self._read):
            if name in store:
                return store[name]
        if name not in self._derived:
            return self.network.initializer(name)
        place = self.network.maker[name]
        return self.apply(place, self.of(self.network.reads[place]))[name]

    def of(self, names: Collection[str]) -> dict[str, Value]:
        return {name: self[name] for name in names}

    def step(self, place: int) -> dict[str, Value]:
        """Evaluate a node whose inputs are known. Raises NoValueError."""
        network = self.network
        self._read = {}
        inputs = self.of(network.reads[place])
        self._read = {name: value for name, value in inputs.items() if name in network.constants}
        self.dtypes.update(x.dtype for x in inputs.values() if isinstance(x, np.ndarray))
        results = self._first_results(place, inputs)
        if overflow := self._overflow(place, inputs, results):
            self.overflows[place] = overflow
        for name, value in results.items():
            is_large = isinstance(value, np.ndarray) and value.nbytes > _KEPT_CONSTANT_BYTES
            if is_large and name in network.constants:
                self._derived.add(name)
            else:
                self._held[name] = value
        return results

    def spent_at(self, place: int) -> Iterator[str]:
        """The values that no later node reads."""
        network = self.network
        for name in (*network.reads[place], *network.makes[place]):
            is_last = max(network.readers[name], default=place) == place
            if is_last and name not in network.constants and name not in network.outputs:
                yield name

    def free(self, name: str) -> None:
        self._held.discard(name)

    def apply(self, place: int, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """A node that has been stepped over, on other inputs. Raises one of MEANINGLESS, or NoValueError."""
        if place in self.foreign:
            return self._from_runner(place, inputs)
        return self._by_oracle(self.network.nodes[place], inputs, Trial(wants_bounds=False))

    def _first_results(self, place: int, inputs: Mapping[str, Value]) -> dict[str, Value]:
        node, trial = self.network.nodes[place], Trial(wants_bounds=False)
        _refuse_huge(node, inputs)
        try:
            if not (why := self._broken_rule(place, inputs)):
                results = self._by_oracle(node, inputs, trial)
                if trial.unspecified:
                    self.open[place] = next(iter(trial.unspecified))
                return results
            self.invalid[place] = why
        except UnknownOperatorError as error:
            opset = opsets_of(self.network.model).get("", 0)
            why = (not node.domain and validity.ahead_of_its_opset(node.op_type, opset)) or str(error)
        except InvalidModelError as error:
            raise InputError(f"The model is not valid: {error}.") from error
        except MEANINGLESS as error:
            shapes = ", ".join(str(list(x.shape)) for x in inputs.values() if isinstance(x, np.ndarray))
            why = f"{title(node)} has no specified result for its inputs, of shapes {shapes} ({one_line(error)})"
            self.invalid[place] = why
        self.foreign[place] = why
        return self._from_runner(place, inputs)

    def _by_oracle(self, node: NodeProto, inputs: Mapping[str, Value], trial: Trial) -> dict[str, Value]:
        results = value_of(one_pass(self.network.alone(node), inputs, trial))
        return dict(zip(filter(None, node.output), results, strict=True))

    def _broken_rule(self, place: int, inputs: Mapping[str, Value]) -> str:
        """What is wrong with a node, now that the shape of everything that it reads is known."""
        network = self.network
        if not inputs:
            return ""
        small = [
            name
            for name, x in inputs.items()
            if name in network.constants and isinstance(x, np.ndarray) and x.size <= validity.KEPT_ELEMENTS
        ]
        alone = network.piece([place], inputs, dict.fromkeys(network.makes[place]), small).model
        for output in alone.graph.output:
            output.ClearField("type")
        validity.drop_weights(alone)
        return next((fault.words for fault in validity.faults_in(validity.inferred_afresh(alone))), "")

    def _from_runner(self, place: int, inputs: Mapping[str, Value]) -> dict[str, Value]:
        network, names = self.network, self.network.makes[place]
        piece = network.piece([place], inputs, dict.fromkeys(names), network.constants)
        reply = self._stand_in(piece) if self._stand_in else None
        outputs = reply.outputs[0] if reply and reply.outcome == "outputs" else None
        if not isinstance(outputs, list) or len(outputs) != len(names):
            raise NoValueError(self.foreign[place], reply)
        return dict(zip(names, outputs, strict=True))

    def _overflow(
        self, place: int, inputs: Mapping[str, Value], results: Mapping[str, Value]
    ) -> Overflow | None:
        """An infinity is an overflow if the node gives a finite number there in float32."""
        infinite = {name: np.isinf(x) for name, x in results.items() if _is_float16(x)}
        infinite = {name: where for name, where in infinite.items() if where.any()}
        if not infinite or place in self.foreign:
            return None
        with suppress(*MEANINGLESS):
            wide = self._in_float32(place, inputs)
            lost = np.concatenate([np.abs(wide[name][where]) for name, where in infinite.items()])
            if np.isfinite(lost).any():
                return Overflow(self.network.nodes[place], float(lost[np.isfinite(lost)].max()))
        return None

    def _in_float32(self, place: int, inputs: Mapping[str, Value]) -> dict[str, Value]:
        node = deepcopy(self.network.nodes[place])
        for attribute in node.attribute:
            if (node.op_type, attribute.name, attribute.i) == ("Cast", "to", TensorProto.FLOAT16):
                attribute.i = TensorProto.FLOAT
        wide = {name: x.astype(FLOAT32) if _is_float16(x) else x for name, x in inputs.items()}
        return self._by_oracle(node, wide, Trial(wants_bounds=False))


def _is_float16(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == FLOAT16


def _refuse_huge(node: NodeProto, inputs: Mapping[str, Value]) -> None:
    """A few bytes can ask these operators for any size."""
    if node.op_type in ("ConstantOfShape", "Expand", "Tile") and node.input[-1] in inputs:
        count = prod(map(int, inputs[node.input[-1]].reshape(-1)))
        if count * (inputs[node.input[0]].size if node.op_type == "Tile" else 1) > MOST_ELEMENTS:
            raise InputError(
                f"On these inputs, the result of {title(node)} would have more than {MOST_ELEMENTS:,} elements, "
                "which is the limit."
            )
