"""Each runner's results, laid beside the examples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_conformance.analysis.causes import gist
from onnx_conformance.analysis.table import Column
from onnx_conformance.cases.suites import Tag
from onnx_conformance.diagnosis.answers import Cited
from onnx_conformance.diagnosis.locate import gives_no_answer
from onnx_conformance.diagnosis.predicting.examples import Examples, Flags, members
from onnx_conformance.diagnosis.predicting.plausibility import is_unusual
from onnx_conformance.results.verdicts import MISMATCHES, Verdict
from onnx_conformance.spec.uses import Use


class Outcome(IntEnum):
    NONE = 0
    RIGHT = 1
    WRONG = 2
    """Or imprecise, on ordinary data."""
    SPECIAL = 3
    """A mismatch or a crash that needs special data."""
    NO_ANSWER = 4


@dataclass(frozen=True)
class Evidence:
    """The arrays have an item for each case of `examples`."""

    column: Column
    examples: Examples
    outcomes: NDArray[Any]
    verdicts: NDArray[Any]
    needs: Mapping[int, str]
    """The kinds of special data, for each case whose outcome is SPECIAL."""

    def without(self, cases: Flags) -> Evidence:
        return replace(self, outcomes=np.where(cases, Outcome.NONE, self.outcomes))

    def where(self, *outcomes: Outcome) -> Flags:
        return np.logical_or.reduce([self.outcomes == outcome.value for outcome in outcomes])

    @cached_property
    def answered(self) -> Flags:
        return self.where(Outcome.RIGHT, Outcome.WRONG, Outcome.SPECIAL)

    @cached_property
    def is_real(self) -> Flags:
        return self.examples.tagged(Tag.REAL_MODELS)

    @cached_property
    def is_of_one_node(self) -> Flags:
        return self.examples.tagged(Tag.ONE_NODE)

    @cached_property
    def _blamed(self) -> dict[str | None, Flags]:
        found: dict[str | None, Flags] = defaultdict(lambda: np.zeros(len(self.outcomes), bool))
        for case in np.flatnonzero(self.is_real & self.where(Outcome.WRONG, Outcome.NO_ANSWER)):
            details = self.verdicts[case].details
            for name in details.get("missing") or details.get("first") or [None]:
                found[name][case] = True
        return found

    def is_blamed_on(self, operator: str | None) -> Flags:
        """The real models whose failure was traced to this operator, or to none."""
        return self._blamed[operator]

    @cached_property
    def answered_cells(self) -> dict[str, set[tuple[int, str]]]:
        """For each operator, the versions in which it gave some answer, each with an empty text and with each type."""
        found: dict[str, set[tuple[int, str]]] = defaultdict(set)
        for name in self.examples.operators:
            own = self.examples.table((name,))
            numbers, cells = own.cells
            found[name].update(
                *(cells[n] for n in np.flatnonzero(np.bincount(numbers[self.answered[own.cases]])))
            )
        return found

    @cached_property
    def is_explained(self) -> Flags:
        """The cases whose failure shows nothing of their nodes' other facts.

        They have a version or a type in which the runner never answers, or are about something besides the nodes.
        """
        flags = self.examples.is_beside_its_nodes.copy()
        for name in self.examples.operators:
            own, answered = self.examples.table((name,)), self.answered_cells[name]
            numbers, cells = own.cells
            flags[own.cases[np.array([not each <= answered for each in cells], bool)[numbers]]] = True
        return flags

    def symptom(self, case: int) -> Hashable:
        """The same for the failures that may have one cause."""
        return _symptom(self.verdicts[case])

    def having(self, operator: str, facts: Iterable[str], cases: Flags) -> int:
        """The operator's examples in these cases that have the facts."""
        own = self.examples.table((operator,))
        return own.having_all(facts, own.of_cases(cases))

    def cases_like(self, use: Use, *outcomes: Outcome) -> list[int]:
        """Those of one node in its version and types that have nothing unusual besides."""
        own, cell = self.examples.table((use.operator,)), [f"version:{use.version}", *use.types]
        found = members(self.having(use.operator, cell, self.is_of_one_node & self.where(*outcomes)))
        return [
            int(own.cases[e]) for e in found if not any(map(is_unusual, own.uses(e)[0].traits - use.traits))
        ]

    def cited(self, cases: Iterable[int], most: int = 3) -> list[Cited]:
        """The plainest first."""

        def intricacy(case: int) -> tuple[Any, ...]:
            parts, nodes = self.examples.ids[case], self.examples.texts[case].count(";")
            is_derived = not self.examples.tags[case] & Tag.CELLS
            is_cut = not self.verdicts[case].reason
            return nodes, is_derived, parts.type != "float32", len(parts.parameters), is_cut, len(parts.text)

        chosen = sorted(cases, key=intricacy)[:most]
        return [
            Cited(self.examples.ids[c].text, self.verdicts[c].status, self.verdicts[c].message)
            for c in chosen
        ]


@lru_cache(1 << 14)
def _symptom(verdict: Verdict) -> Hashable:
    """A message's last plain words, since its start tells where the backend was and its end what was amiss."""
    words = gist(verdict.reason, "").split() if verdict.status not in MISMATCHES else []
    plain = [word for word in words if word.isalpha() and word.islower()]
    return verdict.status, gives_no_answer(verdict), *plain[-3:]
