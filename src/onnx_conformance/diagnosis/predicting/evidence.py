"""Each runner's results, laid beside the examples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_conformance.analysis import special, table
from onnx_conformance.analysis.causes import gist
from onnx_conformance.analysis.table import Column
from onnx_conformance.cases import traits
from onnx_conformance.cases.suites import Tag, full_subject, tags_of, versions_of
from onnx_conformance.diagnosis.answers import Cited
from onnx_conformance.diagnosis.locate import gives_no_answer
from onnx_conformance.diagnosis.predicting.examples import Examples, Flags, is_unusual, members
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.results.verdicts import BY_VALUES, MISMATCHES, SCORED, Status, Verdict
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.uses import Use
from onnx_conformance.workers.roles import RUN_MODELS, TAKE_PROGRAMS

_ABOUT_NODES = Tag.ONE_NODE | Tag.IN_GRAPHS | Tag.REAL_MODELS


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

    @cached_property
    def symptoms(self) -> NDArray[Any]:
        """The same number for the failures that may have one cause."""
        numbers: dict[Hashable, int] = {}
        found = np.zeros(len(self.outcomes), int)
        failing = self.where(Outcome.WRONG, Outcome.NO_ANSWER) & ~self.is_explained
        found[failing] = [numbers.setdefault(_symptom(v), len(numbers) + 1) for v in self.verdicts[failing]]
        return found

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
    return (
        verdict.status,
        gives_no_answer(verdict),
        *[word for word in words if word.isalpha() and word.islower()][-3:],
    )


def gather(
    runs: Sequence[Path], runners: Collection[str], operators: Collection[str] | None
) -> list[Evidence]:
    """For the runners that are named, or else for all that run models.

    A journal does not describe its cases, so they are built: those that concern `operators`, or with None all.
    """
    everyone = table.by_column(list(table.read_sheets(runs)))
    columns = {name: own for name, own in everyone.items() if _is_wanted(name, own, runners)}
    sheets = [sheet for own in columns.values() for sheet in own]
    examples = Examples(_traits(sheets, operators))
    places = {case.text: place for place, case in enumerate(examples.ids)}
    needs = _special_needs(sheets)
    return [_evidence(name, own, examples, places, needs) for name, own in columns.items()]


def _is_wanted(name: str, sheets: Sequence[Sheet], runners: Collection[str]) -> bool:
    header = sheets[-1].latest
    if runners:
        return (header.runner in runners or name in runners) and header.role not in TAKE_PROGRAMS
    suites = [case.partition("/")[0] for sheet in sheets for case in sheet.fields["case"][::16]]
    is_for_training = 2 * sum(Tag.DERIVATIVES in tags_of(suite) for suite in suites) > len(suites)
    return header.role in RUN_MODELS and not is_for_training


def _traits(sheets: Sequence[Sheet], operators: Collection[str] | None) -> dict[str, str]:
    """Of the cases that say something about a model."""
    texts: dict[str, str] = {}
    digests: dict[str, str] = {}
    for sheet in sorted(sheets, key=lambda sheet: sheet.latest.started):
        cases, own = sheet.fields["case"], sheet.fields["traits"]
        if (has_some := own != "").any():
            texts.update(zip(cases[has_some], own[has_some], strict=True))
            digests.update(dict.fromkeys(cases[~has_some], ""))
        else:
            digests.update(zip(cases, sheet.fields["digest"], strict=True))
    for case, digest in digests.items():
        parts = CaseId.parse(case)
        tags = tags_of(parts.suite, parts.subject, parts.scenario)
        is_topic = not versions_of(parts.suite, parts.subject) or Tag.SPELLED_OUT in tags
        if Tag.REAL_MODELS in tags:
            texts[case] = traits.of_real_models().get(case, "")
        elif case not in texts and tags & _ABOUT_NODES:
            concerns = operators is None or is_topic or full_subject(parts) in operators
            texts[case] = traits.traits_of(case, digest) if concerns else ""
    return texts


def _special_needs(sheets: Sequence[Sheet]) -> dict[tuple[str, str], str]:
    """By runner and case."""
    failures = [
        sheet.only(_by_verdict(sheet, lambda v: v.status in BY_VALUES).astype(bool)) for sheet in sheets
    ]
    if not failures:
        return {}
    rows = table.merge(failures).table
    kinds = special.needed(rows)
    rows = rows[kinds != ""]
    return dict(zip(zip(rows["runner"], rows["case"], strict=True), kinds[kinds != ""], strict=True))


def _by_verdict(sheet: Sheet, function: Any) -> NDArray[Any]:
    """Equal verdicts are mostly one object, which is read once."""
    verdicts = sheet.fields["verdict"]
    _, firsts, codes = np.unique(
        np.fromiter(map(id, verdicts), np.int64), return_index=True, return_inverse=True
    )
    return np.array([function(verdict) if verdict else 0 for verdict in verdicts[firsts]], np.int8)[codes]


def _outcome(verdict: Verdict) -> Outcome:
    if verdict.status not in SCORED:
        return Outcome.NONE
    return (
        Outcome.RIGHT
        if verdict.status is Status.PASS
        else Outcome.NO_ANSWER
        if gives_no_answer(verdict)
        else Outcome.WRONG
    )


def _evidence(
    name: str,
    sheets: Sequence[Sheet],
    examples: Examples,
    places: Mapping[str, int],
    needs: Mapping[tuple[str, str], str],
) -> Evidence:
    """Of two results for a case, the later counts."""
    outcomes, verdicts = np.zeros(len(places), np.int8), np.empty(len(places), object)
    for sheet in sheets:
        own = np.array([places.get(case, -1) for case in sheet.fields["case"]], int)
        found = _by_verdict(sheet, _outcome)
        counts = (own >= 0) & (found != Outcome.NONE)
        outcomes[own[counts]], verdicts[own[counts]] = found[counts], sheet.fields["verdict"][counts]
    kinds = {
        places[case]: kind for (runner, case), kind in needs.items() if runner == name and case in places
    }
    kinds = {case: kind for case, kind in kinds.items() if _may_be_by_values(verdicts[case])}
    outcomes[list(kinds)] = Outcome.SPECIAL
    column = Column(name, [header for sheet in sheets for header in sheet.headers], True)
    return Evidence(column, examples, outcomes, verdicts, kinds)


def _may_be_by_values(verdict: Verdict) -> bool:
    """No data makes a transformer write an invalid model."""
    return verdict.status is Status.CRASH or _outcome(verdict) is Outcome.WRONG
