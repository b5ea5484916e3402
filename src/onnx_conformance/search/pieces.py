"""A few neighbouring nodes of a real model, as a sketch. Only models that are built already are used."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, lru_cache
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from onnx import ModelProto

from onnx_conformance.cases import edits
from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.sketches import INVALID, Sketch, arrays_in
from onnx_conformance.cases.suites import Tag, tags_of
from onnx_conformance.search.stock import LARGEST, pick
from onnx_conformance.spec.nesting import reads
from onnx_conformance.spec.values import Value

_MODELS_ON_END = 256
"""So many of a search's models take their pieces from one real model, which is slow to evaluate."""
_SIZES = (2, 3, 4, 6, 8, 12, 20)


@runtime_checkable
class Stored(Protocol):
    """A ref whose model is kept somewhere, once it has been built."""

    def is_stored(self) -> bool: ...

    def stored(self) -> tuple[ModelProto, dict[str, Value]] | None:
        """The model and a set of feeds, or None if the tools could not write it."""


@cache
def _stored() -> list[Stored]:
    own = (family for family in families() if Tag.REAL_MODELS in tags_of(family.suite))
    return [
        ref for family in own for ref in family.refs("full") if isinstance(ref, Stored) and ref.is_stored()
    ]


@lru_cache(maxsize=1)
def _whole(seed: int, turn: int) -> Sketch | None:
    found = pick(np.random.default_rng([seed, turn, 0]), _stored()).stored() if _stored() else None
    with suppress(*INVALID):
        sketch = Sketch.of(*found) if found else None
        if sketch and sketch.values:
            return sketch
    return None


def draw_piece(rng: Generator, seed: int, number: int) -> Sketch | None:
    """A node and its nearest ancestors, with axes cut short where they are long."""
    whole = _whole(seed, number // _MODELS_ON_END)
    if whole is None:
        return None
    chosen, size = [pick(rng, whole.nodes)], pick(rng, _SIZES)
    for node in chosen:
        makers = {name: whole.makers[name] for name in reads(node) if name in whole.makers}
        chosen += [
            maker for maker in makers.values() if len(chosen) < size and not any(maker is n for n in chosen)
        ]
    if any(node.domain or whole.schema(node).is_vendors for node in chosen):
        return None
    others = {node.name for node in whole.nodes} - {node.name for node in chosen}
    piece = edits.cut(whole, others)
    for _ in range(3):
        largest = max((x for value in piece.given.values() for x in arrays_in(value)), key=np.size)
        if largest.size > LARGEST:
            piece = edits.resized(piece, max(largest.shape), 16)
    return piece.renamed(_Numbering())


class _Numbering:
    """An exporter's names are long, and say nothing here."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        return self._names.setdefault(name, f"p{len(self._names)}")
