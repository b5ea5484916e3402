"""Finding every node, or every few neighbouring nodes, where a runner goes wrong on a model.

The model is tried in stretches, on the oracle's values, so no error is inherited from further up. A fusion still
fires, since nothing becomes an output that the whole model keeps to itself. In a stretch that is not plainly right,
each node is tried alone, and then with its nearest ancestors. A faulty node is left out from then on.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, replace

from onnx_conformance.analysis.causes import gist
from onnx_conformance.diagnosis.networks import Piece
from onnx_conformance.diagnosis.trials import Bench
from onnx_conformance.results.verdicts import MISMATCHES, Stage, Status, Verdict

_NEIGHBOURHOOD, _STRETCH = 8, 32
_MOST_WEIGHT = 64 << 20
"""Of a stretch or a neighbourhood, unless one node has more."""
_NEGLIGIBLE = 1e-5
_NO_ANSWER = (Status.UNSUPPORTED, Status.ERROR, Status.CRASH, Status.TIMEOUT)


@dataclass(frozen=True)
class Finding:
    places: list[int]
    """The fewest nodes that show it. None do where a model that only copies the inputs fails too."""
    verdict: Verdict
    error: float = 0.0
    outputs: list[str] | None = None
    piece: Piece | None = None
    """Where it takes what a piece of those nodes does not keep, such as the model's open dimensions."""


def gives_no_answer(verdict: Verdict) -> bool:
    return verdict.status in _NO_ANSWER or verdict.stage in (Stage.VALIDITY, Stage.SIGNATURE)


def symptom(verdict: Verdict) -> Hashable:
    has_a_cause = gives_no_answer(verdict) and verdict.status is not Status.CRASH
    return verdict.status, verdict.stage, gist(verdict.reason, "") if has_a_cause else ""


class Search:
    def __init__(
        self, bench: Bench, whole: Verdict | None, findings: list[Finding], judged: set[int]
    ) -> None:
        """`whole` is the verdict on the whole model, if it has one. It adds to `findings` and `judged` as it goes."""
        self._bench, self._network, self._whole = bench, bench.network, whole
        self.findings, self.judged = findings, judged
        self._left_out: set[int] = set()
        self._tried_alone: set[int] = set()
        self._by_kind: dict[Hashable, Verdict] = {}

    def sweep(
        self, left_out: Collection[int], loners: Collection[int], on_progress: Callable[[int], None]
    ) -> None:
        """`loners` would leave any piece that they are in without a settled answer."""
        self._left_out = {*left_out, *loners}
        for place in sorted(set(loners) - set(left_out)):
            self._alone(place)
        for stretch in self._stretches():
            self._examine(stretch)
            on_progress(stretch[-1] + 1)

    def _counts(self, verdict: Verdict, places: Collection[int], error: float = 0.0) -> bool:
        """A piece may be refused for reasons of its own, and an imprecision counts only if it can matter."""
        whole = self._whole
        if not gives_no_answer(verdict):
            status = whole.status if whole else None
            can_matter = status in MISMATCHES or (status is not Status.PASS and error > _NEGLIGIBLE)
            return verdict.status is Status.WRONG or (verdict.status is Status.IMPRECISE and can_matter)
        if whole is None or not gives_no_answer(whole):
            return False
        if symptom(verdict) == symptom(whole):
            return True
        fed = [name for name in self._network.needs_of(places) if name not in self._network.foreknown]
        if verdict.status is not Status.UNSUPPORTED or not fed:
            return False
        return not self._bench.controls.get_too(verdict.reason, self._bench.trace.of(fed))

    def _stretches(self) -> Iterator[list[int]]:
        """Nodes that make constants go with those that read them."""
        network, stretch = self._network, list[int]()
        for place, names in enumerate(network.makes):
            is_read = any(network.readers[name] for name in names) and set(names).isdisjoint(network.outputs)
            if place in self._left_out or (network.is_constant(place) and is_read):
                continue
            is_heavy = network.weight_of(self._cones([*stretch, place], 1)) > _MOST_WEIGHT
            if stretch and (len(stretch) == _STRETCH or is_heavy):
                yield stretch
                stretch = []
            stretch.append(place)
        yield from [stretch] * bool(stretch)

    def _examine(self, stretch: list[int]) -> None:
        verdict, tried = None, list[int]()
        for step in (self._by_their_kinds, self._each_alone, self._each_with_ancestors, self._together):
            places = self._cones(stretch, _NEIGHBOURHOOD)
            if not places:
                return
            if places != tried:
                verdict, tried = self._bench.glance(places), places
            if verdict and verdict.status is Status.PASS:
                self.judged.update(places)
                return
            step(stretch, verdict)

    def _working(self, stretch: list[int]) -> list[int]:
        places = self._cones(stretch, 1)
        return [p for p in places if self._network.nodes[p].op_type != "Constant" or p in stretch]

    def _by_their_kinds(self, stretch: list[int], verdict: Verdict | None) -> None:
        """Whether a runner takes a node seldom depends on its values, so one of each kind speaks for the rest."""
        for place in self._working(stretch) if verdict else ():
            kind = self._kind_of(place)
            if kind not in self._by_kind:
                self._by_kind[kind] = self._alone(place)
            elif gives_no_answer(own := self._by_kind[kind]) and self._counts(own, [place]):
                self._add(Finding([place], own))

    def _kind_of(self, place: int) -> Hashable:
        network, node = self._network, self._network.nodes[place]
        values = self._bench.trace.of(network.reads[place])
        inputs = [
            (
                getattr(values.get(name), "dtype", None),
                getattr(values.get(name), "shape", None),
                name in network.foreknown,
            )
            for name in node.input
        ]
        return node.domain, node.op_type, *(a.SerializeToString() for a in node.attribute), *map(str, inputs)

    def _each_alone(self, stretch: list[int], _: Verdict | None) -> None:
        for place in self._working(stretch):
            if place not in self._tried_alone:
                self._alone(place)

    def _alone(self, place: int) -> Verdict:
        self._tried_alone.add(place)
        verdict, error = self._bench.on([place])
        if self._counts(verdict, [place], error):
            self._add(Finding([place], verdict, error))
        elif verdict.status in (Status.PASS, Status.IMPRECISE):
            self.judged.add(place)
        return verdict

    def _each_with_ancestors(self, stretch: list[int], _: Verdict | None) -> None:
        for place in stretch:
            if len(cone := self._cones([place], _NEIGHBOURHOOD)) > 1:
                self.narrow(cone)

    def _together(self, stretch: list[int], verdict: Verdict | None) -> None:
        if verdict and self._counts(verdict, places := self._cones(stretch, _NEIGHBOURHOOD)):
            self.narrow(places)

    def _add(self, finding: Finding) -> None:
        self.findings.append(finding)
        self.judged.update(finding.places)
        self._left_out.update(p for p in finding.places if self._network.nodes[p].op_type != "Constant")

    def _cones(self, places: Collection[int], size: int) -> list[int]:
        return sorted({near for p in places if p not in self._left_out for near in self._cone(p, size)})

    def _cone(self, place: int, size: int) -> list[int]:
        """A node and its nearest ancestors, with all the nodes that make their constants."""
        network, found, count = self._network, [place], 1
        for reader in found:
            for maker in (network.maker[name] for name in network.reads[reader] if name in network.maker):
                if maker in found or maker in self._left_out:
                    continue
                is_free = network.is_constant(maker)
                if is_free or (count < size and network.weight_of([*found, maker]) <= _MOST_WEIGHT):
                    found.append(maker)
                    count += not is_free
        return found

    def narrow(self, places: list[int]) -> bool:
        """Whether these nodes show a fault. If so, drop ever shorter runs of them, and then outputs, while it stays."""
        verdict, error = self._bench.on(places)
        if not self._counts(verdict, places, error):
            self.judged.update(places if verdict.status in (Status.PASS, Status.IMPRECISE) else ())
            return False
        found = Finding(places, verdict, error)

        def smaller(places: list[int], outputs: list[str] | None = None) -> Finding:
            own, error = self._bench.on(places, outputs)
            return Finding(places, own, error, outputs) if symptom(own) == symptom(verdict) else found

        run = max(len(places) // 2, 1)
        while run:
            before = found.places
            for start in reversed(range(0, len(before), run)):
                dropped = set(before[start : start + run])
                if rest := [place for place in found.places if place not in dropped]:
                    found = smaller(rest)
            run = run // 2 if run > 1 or found.places == before else 1
        found = replace(found, outputs=self._network.results_of(found.places))
        for name in found.outputs or ():
            if others := [other for other in found.outputs or () if other != name]:
                found = smaller(found.places, others)
        self._add(found)
        return True

    def from_the_inputs(self, places: list[int]) -> bool:
        """Whether the model fails as the whole does when it is cut short, with its inputs declared as they are.

        Bisection finds the node at which that starts.
        """
        assert self._whole is not None
        sound, failing, found = -1, len(places), None
        while failing - sound > 1:
            middle = (sound + failing) // 2 if found else len(places) - 1
            piece = self._bench.opening(places[: middle + 1])
            verdict = self._bench.failure(piece.model, self._bench.sender.piece(piece))
            if verdict and symptom(verdict) == symptom(self._whole):
                failing, found = middle, Finding([places[middle]], verdict, piece=piece)
            else:
                sound = middle
        if found and not self.narrow(
            self._network.behind(self._network.makes[found.places[0]], lambda _: False)
        ):
            self._add(found)
        return found is not None
