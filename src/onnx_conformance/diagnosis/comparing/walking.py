"""One walk along the new model, on one set of inputs, which finds the error that each node adds.

Beside its own run, each node is given the old model's values for every input that has a counterpart. Its result is
then off by what it adds alone, and probes say whether its types explain that. A result that they do not explain is a
suspect. Tools reuse names and move scales, so a suspect is cleared if the models agree again a few nodes later.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from onnx_conformance.diagnosis.comparing.anchors import Anchor, Anchors, Claimed
from onnx_conformance.diagnosis.comparing.counterparts import Counterparts
from onnx_conformance.diagnosis.comparing.grids import Grid, grid_of
from onnx_conformance.diagnosis.comparing.probes import Probes
from onnx_conformance.diagnosis.distances import distance, flat
from onnx_conformance.diagnosis.tracing import MEANINGLESS, NoValueError, Trace
from onnx_conformance.spec.types import epsilon, is_float
from onnx_conformance.spec.values import Value

UNLIKE = 0.5
"""Tensors that are further apart have little in common, whatever explains it."""
_FLOOR_ULPS = 32
_MARGIN = 1.5
"""Times what a probe moves a tensor by."""
_PATIENCE = 6
"""How many counterparts in a row must disagree before a suspect is confirmed."""
_MOST_NAMED, _MOST_PROBED = 12, 200


@dataclass(frozen=True)
class Point:
    """A tensor of the new model that has a counterpart."""

    place: int
    name: str
    old: str
    depth: int
    added: float
    """Its error when the nodes since the last counterparts are given the old model's values."""
    carried: float
    """Its error in the new model's own run."""
    is_clipped: bool = False


@dataclass(frozen=True)
class Difference:
    point: Point
    places: tuple[int, ...]
    explained: float
    """The most error that the types would explain."""
    words: str = ""
    """What differs, where a number does not say it."""


@dataclass(frozen=True)
class _Match:
    old: str
    error: float
    is_trusted: bool
    """It goes by a name or by structure, and not by value alone."""


@dataclass(frozen=True)
class _Doubt:
    suspects: frozenset[Difference] = frozenset()
    streak: int = 0


@dataclass
class Walked:
    points: list[Point] = field(default_factory=list)
    differences: set[Difference] = field(default_factory=set)


def floor_of(reference: Value) -> float:
    """The error that needs no explaining. For narrow floats it is float32's, and probes explain the rest."""
    dtype = flat(reference).dtype
    if dtype.kind == "c" or is_float(dtype):
        return _FLOOR_ULPS * min(epsilon(dtype), epsilon(np.dtype(np.float32)))
    return 0.0


class Walk:
    def __init__(self, old: Trace, new: Trace, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
        """`inputs` and `outputs` give the old name for each new one."""
        self._old, self._new, self._network, self._outputs = old, new, new.network, outputs
        self._counterparts = Counterparts(old.network, new.network, inputs)
        self._anchors, self._claimed = Anchors(old), Claimed(old)
        self._probes, self._old_probes = Probes(new, old, self._anchors), Probes(old, new, self._claimed)
        self._local = dict(new.feeds)
        """What each tensor is when its node is given the old model's values."""
        self._doubts: dict[str, _Doubt] = {}
        self._depths: dict[str, int] = {}
        self._resembling: set[str] = set()
        self._walked = Walked()
        for name, value in new.feeds.items():
            self._anchors.by_name[name] = Anchor(inputs[name], value.dtype, value.shape)

    def along_the_old(self, on_step: Callable[[], None]) -> None:
        """Raises NoValueError."""
        for place in range(len(self._old.network.nodes)):
            for name, value in self._old.step(place).items():
                self._counterparts.note(name, value)
            on_step()

    def along_the_new(self, on_step: Callable[[], None]) -> Walked:
        """Raises NoValueError for an operator that is not known."""
        for name in self._outputs.keys() - self._network.maker.keys():
            self._compare_as_given(name)
        for place in range(len(self._network.nodes)):
            try:
                self._step(place)
            except NoValueError as error:
                if place not in self._new.invalid:
                    raise
                point = Point(place, self._network.makes[place][0], "", 0, math.inf, math.inf)
                stop = Difference(point, (place,), 0.0, f"The new model stops there: {error}")
                self._walked.differences |= {stop, *self._doubt_before(place).suspects}
                break
            on_step()
        return self._walked

    def _compare_as_given(self, name: str) -> None:
        """An output that is an initializer or an input."""
        value, reference = self._new[name], self._old[self._outputs[name]]
        error, allowed = distance(value, reference), max(floor_of(reference), _resolution(value))
        if error > allowed:
            point = Point(-1, name, self._outputs[name], 0, error, error)
            self._walked.differences.add(Difference(point, (), allowed))

    def _step(self, place: int) -> None:
        network = self._network
        own = self._new.step(place)
        depth = 1 + max((self._depths.get(name, 0) for name in network.reads[place]), default=0)
        doubt = self._doubt_before(place)
        for name, value in self._on_old_values(place, own).items():
            if name not in network.constants:
                self._local[name], self._doubts[name] = value, doubt
            if name in network.foreknown and name not in self._outputs:
                self._anchor_if_equal(name, value)
            else:
                self._depths[name] = depth
                self._compare(place, name, value, own[name])
        for name in self._new.spent_at(place):
            self._new.free(name)
            self._local.pop(name, None)
        self._probes.forget(lambda name: name not in self._local)

    def _doubt_before(self, place: int) -> _Doubt:
        doubts = [self._doubts[name] for name in self._network.reads[place] if name in self._doubts]
        suspects = frozenset(chain.from_iterable(doubt.suspects for doubt in doubts))
        return _Doubt(suspects, max((doubt.streak for doubt in doubts), default=0))

    def _on_old_values(self, place: int, own: dict[str, Value]) -> dict[str, Value]:
        names = self._network.reads[place]
        local = {name: self._local[name] for name in names if name in self._local}
        if not all(_are_equal(value, self._new[name]) for name, value in local.items()):
            with suppress(*MEANINGLESS, NoValueError):
                return self._new.apply(place, self._new.of(set(names) - local.keys()) | local)
        return own

    def _anchor_if_equal(self, name: str, value: Value) -> None:
        """A shape may be spelled in many ways, so one that differs shows only in the tensors that it shapes."""
        if name not in self._network.constants:
            self._doubts[name] = _Doubt()
            if self._counterparts.by_name(name) and _are_equal(value, self._old[name]):
                self._anchor(name, Anchor(name, value.dtype, value.shape))

    def _compare(self, place: int, name: str, value: Value, own: Value) -> None:
        if not isinstance(value, np.ndarray) and name not in self._outputs:
            return
        grid = None if name in self._outputs else grid_of(self._new, place, value)
        real = grid.real(value) if grid else value
        matches = self._matches(place, name, real)
        if not matches:
            return
        trusted = next((match for match in matches if match.is_trusted), None)
        best = min(matches, key=lambda match: match.error)
        if trusted and trusted.error <= 2 * best.error + floor_of(self._old[trusted.old]):
            best = trusted
        is_explained, allowed = self._explain(name, real, best, grid)
        match = best if is_explained else trusted or best
        if is_explained or match.is_trusted or match.error < UNLIKE:
            self._counterparts.paired[name] = match.old
        if not is_explained and not match.is_trusted:
            self._resembling.update([name] * (match.error < UNLIKE))
            return

        reference = self._old[match.old]
        carried = distance(grid.real(own) if grid else own, reference)
        clipping = distance(grid.clipped(reference), reference) if grid and match.error < math.inf else 0.0
        added = 0.0 if is_explained and self._only_dequantizes(place, match) else match.error
        is_clipped = 0 < added < 2 * clipping
        point = Point(place, name, match.old, self._depths[name], added, carried, is_clipped)
        is_settled = self._agreed(point) if is_explained else self._disagreed(point, allowed, real)
        if is_settled and _can_stand_for(real, reference):
            if is_explained and not match.is_trusted and match.error > floor_of(reference):
                self._anchors.doubt(name, value)
            self._anchor(name, Anchor(match.old, value.dtype, value.shape, grid, clipping))

    def _matches(self, place: int, name: str, value: Value) -> list[_Match]:
        """A name comes before structure, and structure before value."""
        if name in self._outputs:
            reference = self._old[self._outputs[name]]
            is_of_its_shape = getattr(value, "shape", ()) == getattr(reference, "shape", ())
            return [
                _Match(self._outputs[name], distance(value, reference) if is_of_its_shape else math.inf, True)
            ]

        def measured(names: Iterable[str], is_trusted: bool) -> list[_Match]:
            names = (old for old in names if _is_of_its_kind(value, self._old[old]))
            found = [_Match(old, distance(value, self._old[old]), is_trusted) for old in names]
            return sorted(found, key=lambda match: match.error)

        named = measured(self._counterparts.by_name(name), True)
        if named and named[0].error <= floor_of(value):
            return named
        alike = [old for old in self._counterparts.by_structure(place, name) if old != name]
        near = [old for old in self._counterparts.by_value(value) if old not in (name, *alike)]
        return [*named, *measured(alike, True), *measured(near, False)]

    def _explain(self, name: str, value: Value, match: _Match, grid: Grid | None) -> tuple[bool, float]:
        """Whether the types explain an error, and the most that they were seen to explain."""
        reference = self._old[match.old]
        floor = floor_of(reference)
        if match.error <= floor or math.isinf(match.error) or (match.error > UNLIKE and not match.is_trusted):
            return match.error <= floor, floor
        if grid and match.error > UNLIKE:
            return False, UNLIKE
        error = distance(value, grid.clipped(reference)) if grid else match.error
        starts = self._network.needs_of(self._region(name))
        floor += 2 * max((self._anchors.by_name[n].clipping for n in starts if n in self._anchors), default=0)

        moves = (distance(grid.real(x) if grid else x, value) for x in self._probes.of(name, value))
        allowed = _enough_for(error, floor, moves)
        if error > allowed and self._is_worth_probing_the_old(match):
            self._old_probes.forget(lambda _: True)
            old_moves = (distance(x, reference) for x in self._old_probes.of(match.old, reference))
            allowed = _enough_for(error, allowed, old_moves)
        return error <= allowed, allowed

    def _is_worth_probing_the_old(self, match: _Match) -> bool:
        """Its nodes round too, and it may be the one with the narrower types."""
        network = self._old.network
        region = network.behind([match.old], lambda name: name in self._claimed or name in network.foreknown)
        return 0 < len(region) <= (_MOST_PROBED if match.is_trusted else _MOST_NAMED)

    def _only_dequantizes(self, place: int, match: _Match) -> bool:
        """Its error is the rounding of the node before it, and is counted there."""
        node = self._network.nodes[place]
        before = self._anchors.by_name.get(node.input[0]) if node.op_type == "DequantizeLinear" else None
        return before is not None and before.old == match.old

    def _agreed(self, point: Point) -> bool:
        """A clear error that has only been diluted, and not undone, is confirmed."""
        suspects = self._doubts.pop(point.name, _Doubt()).suspects
        for suspect in suspects:
            is_clear = suspect.point.added > 2 * suspect.explained
            is_undone = point.added <= max(suspect.point.added / 10, floor_of(self._old[point.old]))
            if is_clear and not is_undone:
                self._walked.differences.add(suspect)
        if suspects.isdisjoint(self._walked.differences):  # Otherwise its error is theirs.
            self._walked.points.append(point)
        return True

    def _disagreed(self, point: Point, allowed: float, value: Value) -> bool:
        """Whether the matter is settled."""
        doubt = self._doubts.pop(point.name, _Doubt())
        suspects = doubt.suspects or frozenset([self._suspect(point, allowed, value)])
        is_known = not suspects.isdisjoint(self._walked.differences)
        if is_known or point.name in self._outputs or doubt.streak + 1 >= _PATIENCE:
            self._walked.differences |= suspects
            return True
        self._doubts[point.name] = _Doubt(suspects, doubt.streak + 1)
        return False

    def _suspect(self, point: Point, allowed: float, value: Value) -> Difference:
        """Where nothing has matched for long, the first tensor that is only like an old one ends the search."""
        network, places = self._network, self._region(point.name)
        working = [p for p in places if not network.foreknown.issuperset(network.makes[p])]
        if len(working) > _MOST_NAMED:
            like = (name for p in working for name in network.makes[p] if name in self._resembling)
            places = self._region(next(like, point.name))
        places.sort(key=lambda p: (network.is_constant(p), p not in working))
        named = [p for p in places if network.nodes[p].op_type != "Constant"] or places
        return Difference(
            point, tuple(named[: 4 * _MOST_NAMED]), allowed, _mismatch(value, self._old[point.old])
        )

    def _region(self, name: str) -> list[int]:
        return self._network.behind([name], self._anchors.__contains__)

    def _anchor(self, name: str, anchor: Anchor) -> None:
        self._anchors.by_name[name] = anchor
        self._claimed.names.add(anchor.old)
        self._local[name] = self._anchors.value(name)


def _enough_for(error: float, floor: float, moves: Iterable[float]) -> float:
    """Probes are made only until one explains the error. One that overflows or changes a shape explains nothing."""
    allowed = floor
    for move in moves if error > floor else ():
        allowed = max(allowed, floor + _MARGIN * move) if math.isfinite(move) else allowed
        if error <= allowed:
            break
    return allowed


def _resolution(value: Value) -> float:
    dtype = flat(value).dtype
    return epsilon(dtype) if is_float(dtype) else 0.0


def _are_equal(one: Value, other: Value) -> bool:
    are_tensors = isinstance(one, np.ndarray) and isinstance(other, np.ndarray)
    return are_tensors and (one is other or np.array_equal(one, other))


def _is_of_its_kind(value: Value, reference: Value) -> bool:
    return isinstance(reference, np.ndarray) and is_float(value.dtype) == is_float(reference.dtype)


def _can_stand_for(value: Value, reference: Value) -> bool:
    return (
        isinstance(value, np.ndarray) and _is_of_its_kind(value, reference) and value.size == reference.size
    )


def _mismatch(value: Value, reference: Value) -> str:
    shapes = [list(getattr(x, "shape", flat(x).shape)) for x in (value, reference)]
    if shapes[0] != shapes[1]:
        return f"Its result has the shape {shapes[0]}, and the old model's has {shapes[1]}"
    if math.isinf(distance(value, reference)):
        return "Its result has infinities or NaN in other places than the old model's"
    return ""
