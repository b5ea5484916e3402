"""Free composition: a graph grows by one fitted call at a time."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.random import Generator

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import INVALID, Sketch, arrays_in, renamed
from onnx_conformance.search import stock
from onnx_conformance.search.conditions import traits_of_attributes
from onnx_conformance.search.fitting import as_in_models, fitted, tamed
from onnx_conformance.search.parameters import in_agreement
from onnx_conformance.search.steering import Steering, ingredients_of_node
from onnx_conformance.search.stock import pick, weighted
from onnx_conformance.search.validity import require_valid
from onnx_conformance.search.values import draw_shape, draw_tensor, draw_type, is_settled
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.schemas import ML, Schema
from onnx_conformance.spec.types import describe, name_of
from onnx_conformance.spec.values import Value, type_of

_TRIES_FOR_A_NODE = 4
_TRIES_FOR_AN_OPERATOR = 4
_SHARE_IN_AGREEMENT = 0.5
_SHARE_OF_TWINS = {True: 0.2, False: 0.07}
"""Two of a kind invite merging. By whether the model keeps to a circle of operators."""


class Composer:
    """Holds the graph so far. Its values are kept beside it, so that only each new node is evaluated."""

    def __init__(self, rng: Generator, steering: Steering, claim: Claim, start: Sketch) -> None:
        self.rng, self.steering, self.claim = rng, steering, claim
        self.sketch, self.values = start, dict(start.values)
        self._numbers = count(len(start.nodes) + len(start.given) + 100 * rng.integers(1, 1000))
        everything, weights = stock.operators(start.opset, claim, "")
        # A model that keeps to a few operators repeats them, and meets each in several surroundings.
        self._theme = [weighted(rng, everything, weights) for _ in range(pick(rng, (1, 2, 2, 3, 4, 6)))]
        along_axes, usual = stock.circles(start.opset, claim)
        self._circle = pick(rng, (along_axes, along_axes, usual, frozenset[str](), frozenset[str]()))
        self._faithfulness = 0 if self._circle else pick(rng, (0, 0.3, 0.7))

    @classmethod
    def anew(cls, rng: Generator, steering: Steering, claim: Claim, opset: int) -> Composer:
        composer = cls(rng, steering, claim, Sketch({"": opset}, (), {}, ()))
        if rng.random() < 0.7 or not composer._start_with_a_call():
            composer._feed()
        return composer

    def grow(self, size: int) -> Sketch:
        """What no node reads is an output."""
        for _ in range(_TRIES_FOR_A_NODE * (size - len(self.sketch.nodes))):
            if len(self.sketch.nodes) < size:
                self._add_to(self._some_value())
        sketch = self.sketch
        ends = [name for name in sketch.makers if name not in sketch.readers or name in sketch.outputs]
        return replace(sketch, outputs=tuple(ends)).pruned()

    def insert(self) -> Sketch:
        """A node comes between a value and some of its readers."""
        name = pick(
            self.rng,
            [
                n
                for n in self.sketch.readers
                if n not in self.sketch.given or not edits.is_a_list(self.sketch, n)
            ],
        )
        before, readers = self.sketch, self.sketch.readers[name]
        for _ in range(_TRIES_FOR_A_NODE):
            if self._add_to(name, alone=True):
                break
        added = self.sketch.nodes[len(before.nodes) :]
        chosen = {reader.name for reader in readers if self.rng.random() < 0.7} or {readers[0].name}
        place = next(i for i, node in enumerate(before.nodes) if node.name in chosen)
        new = added[-1].output[0]
        after = [
            renamed(n, lambda x: new if x == name else x) if n.name in chosen else n
            for n in before.nodes[place:]
        ]
        return replace(self.sketch, nodes=(*before.nodes[:place], *added, *after)).pruned()

    def _feed(self) -> str:
        name = f"x{next(self._numbers)}"
        self.values[name] = draw_tensor(self.rng, draw_type(self.rng, self.claim.types), draw_shape(self.rng))
        self.sketch = edits.with_given(self.sketch, {name: self.values[name]})
        return name

    def _some_value(self) -> str:
        made, style = list(self.sketch.makers), self.rng.random()
        if made and style < 0.7:
            return pick(self.rng, [name for name in self.sketch.nodes[-1].output if name])
        if made and style > 0.95:
            return self._feed()
        return pick(
            self.rng, made + [name for name in self.sketch.given if name not in self.sketch.spellings][:2]
        )

    def _start_with_a_call(self) -> bool:
        """As the suite has it, for the operators whose inputs few other nodes could make."""
        everything, weights = stock.operators(self.sketch.opset, self.claim, "")
        candidates = [weighted(self.rng, everything, weights) for _ in range(pick(self.rng, (1, 2, 4)))]
        schema = min(candidates, key=lambda each: self.steering.times_tried(each.name))
        with suppress(*INVALID):
            call = stock.draw_call(self.rng, schema, name_of(draw_type(self.rng, self.claim.types)))
            if call:
                first = next(iter(call.given), "")
                return self._graft(as_in_models(self.rng, tamed(self.rng, call), first), {})
        return False

    def _operator_for(self, name: str) -> Schema | None:
        schemas, weights = stock.operators(
            self.sketch.opset, self.claim, describe(type_of(self.values[name]))
        )
        maker, style = self.sketch.makers.get(name), self.rng.random()
        own = [schema for schema in self._theme if schema in schemas]
        if not schemas or (own and style < self._faithfulness):
            return pick(self.rng, own) if own else None
        near = [schema for schema in schemas if schema.name in self._circle] * (self.rng.random() < 0.9)
        candidates = [
            pick(self.rng, near) if near else weighted(self.rng, schemas, weights)
            for _ in range(pick(self.rng, (1, 2, 3)))
        ]
        if maker is None:
            return candidates[0]
        if style > 1 - _SHARE_OF_TWINS[bool(self._circle)] and self.sketch.schema(maker) in schemas:
            return self.sketch.schema(maker)
        earlier = self.sketch.makers.get(maker.input[0]) if maker.input else None

        def familiarity(schema: Schema) -> tuple[int, int]:
            pair = f"{maker.op_type}>{schema.name}"
            return self.steering.times_tried(pair), self.steering.times_tried(
                f"{earlier and earlier.op_type}>{pair}"
            )

        return min(candidates, key=familiarity)

    def _add_to(self, name: str, *, alone: bool = False) -> bool:
        schema = self._operator_for(name)
        if (
            schema
            and arrays_in(self.values[name])[0].ndim not in stock.ranks(schema)
            and self.rng.random() < 0.8
        ):
            return False
        for _ in range(_TRIES_FOR_AN_OPERATOR) if schema else ():
            with suppress(*INVALID):
                assert schema is not None
                call, own = self._least_tried(schema, self.values[name])
                if (maker := self.sketch.makers.get(name)) and self.rng.random() < _SHARE_IN_AGREEMENT:
                    theirs = edits.parameters(self.sketch, maker)
                    call = in_agreement(call, stock.main_node(call, schema), theirs)
                bound = {own: name} | ({} if alone else self._shared(call, own))
                call = edits.with_given(
                    as_in_models(self.rng, call, own), {n: self.values[v] for n, v in bound.items()}
                )
                if self._graft(call, bound):
                    return True
        return False

    def _least_tried(self, schema: Schema, x: Value) -> tuple[Sketch, str]:
        """Of two calls, the one with an attribute value that has been tried less."""
        first = fitted(self.rng, schema, x)
        if len(schema.attributes) < 2 or self.rng.random() < 0.6:
            return first
        return min(first, fitted(self.rng, schema, x), key=lambda call: self._familiarity(call[0], schema))

    def _familiarity(self, call: Sketch, schema: Schema) -> int:
        traits = traits_of_attributes(call, stock.main_node(call, schema))
        return min((self.steering.times_tried(str(trait)) for trait in traits), default=255)

    def _shared(self, call: Sketch, own: str) -> dict[str, str]:
        """Values of the graph for the call's other operands, which makes diamonds and shared inputs."""
        bound = {}
        for name, x in call.given.items():
            if (
                name != own
                and isinstance(x, np.ndarray)
                and not edits.is_a_list(call, name)
                and self.rng.random() < 0.4
            ):
                shapes = (x.shape, getattr(call.given[own], "shape", None))
                alike = [
                    n
                    for n, v in self.values.items()
                    if isinstance(v, np.ndarray) and v.dtype == x.dtype and v.shape in shapes
                ]
                if alike:
                    bound[name] = pick(self.rng, alike)
        return bound

    def _graft(self, call: Sketch, bound: dict[str, str]) -> bool:
        """Raises one of INVALID."""
        spellings = {name: how for name, how in call.spellings.items() if name not in bound}
        opsets = {**call.opsets, "": self.sketch.opset} | ({ML: stock.ML_OPSET} if ML in call.opsets else {})
        call = replace(call, opsets=opsets, spellings=spellings)
        if not is_settled(call) or not self._is_wanted(call):
            return False
        require_valid(call)
        prefix = f"n{next(self._numbers)}_"
        rename = {name: bound.get(name, prefix + name) for name in call.values}
        self.values |= {rename[name]: value for name, value in call.values.items()}
        call, sketch = call.renamed(lambda name: rename.get(name, prefix + name)), self.sketch
        self.sketch = replace(
            sketch,
            opsets={**call.opsets, **sketch.opsets},
            nodes=sketch.nodes + call.nodes,
            given={**sketch.given, **{n: x for n, x in call.given.items() if n not in bound.values()}},
            spellings={**sketch.spellings, **call.spellings},
        )
        return True

    def _is_wanted(self, call: Sketch) -> bool:
        tensors = [x for value in call.values.values() for x in arrays_in(value)]
        if self.claim.types and not {name_of(x.dtype) for x in tensors} <= self.claim.types:
            return False
        results = [x for name in call.outputs for x in arrays_in(call.values[name])]
        # A result that is all one value, or empty, hides what went before.
        is_telling = any(x.size == 1 or (x.size and (x != x.flat[0]).any()) for x in results)
        chance = self.steering.chance(key for node in call.nodes for key in ingredients_of_node(call, node))
        return self.rng.random() < chance * (1 if is_telling else 0.25)
