"""Reading results, as evidence about models."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_conformance.analysis import special, table
from onnx_conformance.analysis.categories import by_identity
from onnx_conformance.analysis.table import Column
from onnx_conformance.cases import traits
from onnx_conformance.cases.suites import Tag, full_subject, tags_of, versions_of
from onnx_conformance.diagnosis.locate import gives_no_answer
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import Examples
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.results.verdicts import BY_VALUES, SCORED, Status, Verdict
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.workers.roles import RUN_MODELS, TAKE_PROGRAMS

_ABOUT_NODES = Tag.ONE_NODE | Tag.IN_GRAPHS | Tag.REAL_MODELS


def gather(
    runs: Sequence[Path], runners: Collection[str], operators: Collection[str] | None
) -> list[Evidence]:
    """For the runners that are named, or else for all that run models.

    A journal does not describe its cases, so they are built: those that concern `operators`, or with None all.
    """
    columns = _columns(runs, runners)
    if not columns:
        return []
    sheets = [sheet for own in columns.values() for sheet in own]
    examples = Examples(_traits(sheets, operators))
    places = {case.text: place for place, case in enumerate(examples.ids)}
    needs = _special_needs(sheets)
    return [_evidence(name, own, examples, places, needs[name]) for name, own in columns.items()]


def _columns(runs: Sequence[Path], runners: Collection[str]) -> dict[str, list[Sheet]]:
    """A name may be a column's, which has its release after the runner."""
    if not runners:
        found = table.by_column(list(table.read_sheets(runs, lambda header: header.role in RUN_MODELS)))
        return {name: own for name, own in found.items() if not _is_for_training(own)}
    named = {*runners, *(name.partition(" ")[0] for name in runners)}
    sheets = table.read_sheets(
        runs, lambda header: header.runner in named and header.role not in TAKE_PROGRAMS
    )
    found = table.by_column(list(sheets))
    return {name: own for name, own in found.items() if name in runners or own[-1].latest.runner in runners}


def _is_for_training(sheets: Sequence[Sheet]) -> bool:
    """Whether most of a sample of its cases are."""
    suites = Counter(case.partition("/")[0] for sheet in sheets for case in sheet.fields["case"][::16])
    return 2 * sum(suites[suite] for suite in suites if Tag.DERIVATIVES in tags_of(suite)) > suites.total()


def _traits(sheets: Sequence[Sheet], operators: Collection[str] | None) -> dict[str, str]:
    """Of the cases that say something about a model."""
    texts: dict[str, str] = {}
    digests: dict[str, str] = {}
    for sheet in sorted(sheets, key=lambda sheet: sheet.latest.started):
        cases, own = sheet.fields["case"], sheet.fields["traits"]
        if (has_some := own != "").any():
            texts.update(zip(cases[has_some].tolist(), own[has_some].tolist(), strict=True))
            digests.update(dict.fromkeys(cases[~has_some].tolist(), ""))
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


def _special_needs(sheets: Sequence[Sheet]) -> dict[str, dict[str, str]]:
    """The kinds of special data that failures need, by runner and case.

    Integers are taken apart from the rest: that float64 loses bits on any data says nothing of ordinary int64.
    """
    failures = [sheet.only(_by_verdict(sheet, lambda v: v.status in BY_VALUES) == 1) for sheet in sheets]
    rows = table.merge_compactly(failures).table
    is_whole = np.array(["int" in name for name in rows["type"]], bool)
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for own in (rows[is_whole], rows[~is_whole]):
        for runner, case, kinds in zip(own["runner"], own["case"], special.needed(own), strict=True):
            if kinds:
                found[runner][case] = kinds
    return found


def _by_verdict(sheet: Sheet, function: Callable[[Verdict], int]) -> NDArray[Any]:
    """0 for a case that does not apply."""
    places, verdicts = by_identity(sheet.fields["verdict"])
    return np.array([function(verdict) if verdict else 0 for verdict in verdicts], np.int8)[places]


def _outcome(verdict: Verdict) -> Outcome:
    if verdict.status not in SCORED:
        return Outcome.NONE
    if verdict.status is Status.PASS:
        return Outcome.RIGHT
    return Outcome.NO_ANSWER if gives_no_answer(verdict) else Outcome.WRONG


def _evidence(
    name: str,
    sheets: Sequence[Sheet],
    examples: Examples,
    places: Mapping[str, int],
    needs: Mapping[str, str],
) -> Evidence:
    """Of two results for a case, the later counts."""
    outcomes, verdicts = np.zeros(len(places), np.int8), np.empty(len(places), object)
    for sheet in sheets:
        own = np.fromiter(map(places.get, sheet.fields["case"].tolist(), repeat(-1)), int)
        found = _by_verdict(sheet, _outcome)
        counts = (own >= 0) & (found != Outcome.NONE)
        outcomes[own[counts]], verdicts[own[counts]] = found[counts], sheet.fields["verdict"][counts]
    kinds = {places[case]: kind for case, kind in needs.items() if case in places}
    kinds = {case: kind for case, kind in kinds.items() if _may_be_by_values(verdicts[case])}
    outcomes[list(kinds)] = Outcome.SPECIAL
    outcomes[_passes_on_other_cpus(examples, outcomes, verdicts)] = Outcome.NONE
    column = Column(name, [header for sheet in sheets for header in sheet.headers], True)
    return Evidence(column, examples, outcomes, verdicts, kinds)


def _passes_on_other_cpus(examples: Examples, outcomes: NDArray[Any], verdicts: NDArray[Any]) -> list[int]:
    """Where a scenario goes wrong on one class of CPU, passes on another would excuse a model that has the cause."""
    cpus = defaultdict(set)
    for case in np.flatnonzero(outcomes == Outcome.WRONG):
        if verdicts[case].cpu:
            cpus[examples.scenarios[case]].add(verdicts[case].cpu)
    passes = np.flatnonzero((outcomes == Outcome.RIGHT) & np.isin(examples.scenarios, list(cpus)))
    return [
        case for case in passes.tolist() if verdicts[case].cpu not in ("", *cpus[examples.scenarios[case]])
    ]


def _may_be_by_values(verdict: Verdict) -> bool:
    """No data makes a transformer write an invalid model."""
    return verdict.status is Status.CRASH or _outcome(verdict) is Outcome.WRONG
