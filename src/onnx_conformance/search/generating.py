"""A search's next model, which follows from the seed, its number, and what the search has learned."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from onnx_conformance.cases import edits
from onnx_conformance.cases.case import Case
from onnx_conformance.cases.respellings import RESPELLINGS
from onnx_conformance.cases.sketches import INVALID, Sketch
from onnx_conformance.search import stock
from onnx_conformance.search.composing import Composer
from onnx_conformance.search.conditions import Conditions, conditions_of, operators_of
from onnx_conformance.search.mutations import MUTATIONS, one_more_output
from onnx_conformance.search.pieces import draw_piece
from onnx_conformance.search.steering import Steering, ingredients_of
from onnx_conformance.search.stock import MOST_NODES, pick, weighted
from onnx_conformance.search.trials import case_of
from onnx_conformance.search.validity import require_valid
from onnx_conformance.search.values import is_settled
from onnx_conformance.spec.claims import Claim

_SIZES = (1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 8, 10, 12, 16)
_SHARE_OF_LARGE = 0.02
_SHARE_OF_PATTERNS = 0.35
_SHARE_OF_PIECES = 0.1
_RESPELLINGS = (*RESPELLINGS.values(), *[RESPELLINGS["swapped"]] * 5, *[RESPELLINGS["other-end"]] * 3)
"""Those that leave a pattern in plain sight come up more often."""
_DRAFTS = 25


@dataclass(frozen=True)
class Drawn:
    sketch: Sketch
    case: Case
    conditions: Conditions
    source: str
    discarded: int
    """The drafts before it, which were not settled, not in scope, or met a known fault."""


def generate(seed: int, number: int, steering: Steering, claim: Claim) -> Drawn | None:
    rng = np.random.default_rng([seed, number])
    for discarded in range(_DRAFTS):
        with suppress(*INVALID):
            source, sketch = _draft(rng, steering, claim, partial(draw_piece, rng, seed, number))
            sketch, conditions = _clear_of_faults(rng, sketch, steering)
            is_wanted = rng.random() < steering.chance(ingredients_of(sketch, conditions)) ** 0.5
            if is_wanted and (case := case_of(sketch, claim)):
                return Drawn(sketch, case, conditions, source, discarded)
    return None


def _draft(
    rng: Generator, steering: Steering, claim: Claim, a_piece: Callable[[], Sketch | None]
) -> tuple[str, Sketch]:
    style = rng.random()
    if style < _SHARE_OF_PATTERNS and (pattern := _claimed(partial(stock.draw_pattern, rng), claim)):
        return "patterns", _varied(rng, pattern, steering, claim, changes=pick(rng, (1, 2, 2, 3, 4)))
    if style > 1 - _SHARE_OF_PIECES and (piece := _claimed(a_piece, claim)):
        return "zoo", _varied(rng, piece, steering, claim, changes=pick(rng, (1, 2, 3)))
    size = pick(rng, range(17, MOST_NODES + 1)) if rng.random() < _SHARE_OF_LARGE else pick(rng, _SIZES)
    sketch = Composer.anew(rng, steering, claim, _opset(rng, steering, claim)).grow(size)
    if rng.random() < 0.2:
        sketch = _tried(sketch, Composer(rng, steering, claim, sketch).insert)
    if rng.random() < 0.3:
        sketch = _tried(sketch, partial(one_more_output, sketch, rng, claim))
    return "composed", _varied(rng, sketch, steering, claim, changes=pick(rng, (0, 0, 1, 1, 2)))


def _opset(rng: Generator, steering: Steering, claim: Claim) -> int:
    candidates = [weighted(rng, *stock.opsets(claim)) for _ in range(4)]
    return next(
        (opset for opset in candidates if rng.random() < steering.chance([f"opset {opset}"])), candidates[0]
    )


def _claimed(draw: Callable[[], Sketch | None], claim: Claim) -> Sketch | None:
    """One of a few draws that has only claimed operators and settled values, at an opset that is searched."""
    opsets, _ = stock.opsets(claim)
    for sketch in filter(None, (draw() for _ in range(3))):
        with suppress(*INVALID):
            if claim.operators is None or {node.op_type for node in sketch.nodes} <= claim.operators:
                nearest = min(opsets, key=lambda opset: abs(opset - sketch.opset))
                moved = sketch if nearest == sketch.opset else edits.at_opset(sketch, nearest)
                if is_settled(moved):
                    require_valid(moved)
                    return moved
    return None


def _varied(rng: Generator, sketch: Sketch, steering: Steering, claim: Claim, changes: int) -> Sketch:
    """What changes the meaning comes first, so that the spellings apply to the nodes that stay."""
    kinds = sorted(rng.random() for _ in range(changes))
    change: Callable[[], Sketch]
    for kind in kinds:
        if kind < 0.35:
            change = partial(pick(rng, MUTATIONS), sketch, rng, claim)
        elif kind < 0.42:
            change = Composer(rng, steering, claim, sketch).insert
        elif kind < 0.47:
            change = partial(
                Composer(rng, steering, claim, sketch).grow, len(sketch.nodes) + pick(rng, (1, 2))
            )
        elif kind < 0.55:
            change = partial(edits.at_opset, sketch, _opset(rng, steering, claim))
        else:
            change = partial(pick(rng, _RESPELLINGS), sketch, rng, pick(rng, (0.3, 0.6, 1.0)))
        sketch = _tried(sketch, change)
    return sketch


def _tried(sketch: Sketch, change: Callable[[], Sketch]) -> Sketch:
    """The changed sketch if it is valid and settled, or else the old one."""
    with suppress(*INVALID):
        changed = change()
        if 0 < len(changed.nodes) <= MOST_NODES and changed.outputs and is_settled(changed):
            require_valid(changed)
            return changed
    return sketch


def _clear_of_faults(rng: Generator, sketch: Sketch, steering: Steering) -> tuple[Sketch, Conditions]:
    """A known fault would mask any other, so one of its operators is cut out. Raises ValueError if that is no use."""
    boldness = rng.random()
    while sketch.nodes and sketch.outputs:
        conditions = conditions_of(sketch)
        met = next((p for p in steering.patterns_in(conditions) if steering.wariness(p) > boldness), None)
        if met is None:
            return sketch, conditions
        operator = min(operators_of(met))
        sketch = edits.cut(sketch, [node.name for node in sketch.nodes if node.op_type == operator])
    raise ValueError("nothing is left")
