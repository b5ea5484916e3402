"""A runner's distinct faults. A fault is a group of failures with one symptom and one trigger."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.analysis import causes, special
from onnx_conformance.analysis.categories import distinct_rows, each
from onnx_conformance.analysis.scores import is_scored
from onnx_conformance.analysis.table import tagged
from onnx_conformance.analysis.tallies import is_beside_its_subject
from onnx_conformance.analysis.triggers import EVERY_CASE, SCENARIO, Cases, Subject, Trigger, cover
from onnx_conformance.analysis.usage import is_in_use, version_at
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import FAILURES, MISMATCHES, Stage, Status, Verdict
from onnx_conformance.spec.special_data import ORDINARY
from onnx_conformance.spec.types import in_type_order

GRAVEST_FIRST = ["wrong", "crash", "timeout", "imprecise", "error", "unsupported", "harness_error"]
_NO_ANSWER = (Status.UNSUPPORTED, Status.ERROR, Status.TIMEOUT)
_AN_OPERATOR = re.compile(r"\w[\w.]*", re.ASCII)


class Symptom(NamedTuple):
    status: Status
    stage: Stage | None
    gist: str
    """An exception, and the checker's complaint about a model, are told by their message."""


def symptom_of(verdict: Verdict, operator: str) -> Symptom:
    is_exception = verdict.status in (Status.ERROR, Status.HARNESS_ERROR) or verdict.stage is Stage.VALIDITY
    return Symptom(
        verdict.status, verdict.stage, causes.gist(verdict.reason, operator) if is_exception else ""
    )


@dataclass(eq=False, slots=True)
class Fault:
    runner: str
    operator: str
    symptom: Symptom
    trigger: Trigger | None = None
    """None where the failures have nothing in common that no pass has."""
    special: str = ""
    """The kinds of special data, if it takes those."""
    is_beside: bool = False
    """It shows only in graphs of several nodes or in a gradient, or in a real model and at no known node."""
    is_of_models: bool = False
    """It is known only from real models."""
    is_scored: bool = True
    number: int = 0
    count: int = 0
    example: int = 0
    """The place in the table of its simplest case."""
    is_in_use: bool = False
    """Real models have the version, the types and the attributes of some case of it."""
    is_on_ordinary_data: bool = False
    """Some case of it is known to have none of the special values."""
    types: list[str] = field(default_factory=list)
    versions: list[int] = field(default_factory=list)
    scenarios: list[str] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    """The real models that fail by it."""

    @property
    def status(self) -> Status:
        return self.symptom.status

    @property
    def shows_its_model(self) -> bool:
        """A refusal's sentence and its case's id say enough."""
        return self.status not in (Status.UNSUPPORTED, Status.HARNESS_ERROR)

    @property
    def place(self) -> tuple[int, ...]:
        """The gravest first."""
        is_remote = bool(self.special) or (self.is_beside and self.status in _NO_ANSWER)
        gravity = GRAVEST_FIRST.index(self.status)
        return -len(self.stops), not self.is_scored, is_remote, not self.is_in_use, gravity, -self.count


@dataclass(frozen=True)
class Faults:
    all: list[Fault]
    """By their numbers."""
    of_row: NDArray[np.int32]
    """For each row of the table the number of its fault, or -1."""

    def add(self, fault: Fault) -> Fault:
        fault.number = len(self.all)
        self.all.append(fault)
        return fault

    @cached_property
    def gravest_first(self) -> list[Fault]:
        return sorted(self.all, key=lambda fault: fault.place)


class _Kind(NamedTuple):
    """Of a result. A pass has no symptom."""

    symptom: Symptom | None
    special: str = ""
    is_scored: bool = True


def find_faults(table: pd.DataFrame, in_use: NDArray[np.bool_] | None = None) -> Faults:
    """Every failure and every `harness_error` is in one. `in_use` is `is_in_use`, for a caller that has it."""
    kinds, kind_of_row = _kinds(table)
    found = Faults([], np.full(len(table), -1, np.int32))
    is_a_model = tagged(table, Tag.REAL_MODELS).to_numpy()
    for operator, runner, cases, rows in _lines(table, np.flatnonzero((kind_of_row >= 0) & ~is_a_model)):
        line = np.where(rows < 0, -1, kind_of_row[rows])
        by_kind = {kinds[kind]: _as_bits(line == kind) for kind in sorted(set(line.tolist()) - {-1})}
        for fault, failures in _of_a_runner(runner, operator, cases, by_kind):
            found.of_row[rows[_as_mask(failures, len(rows))]] = found.add(fault).number
    _add_models(found, table, np.flatnonzero((kind_of_row > 0) & is_a_model))
    _describe(found, table, is_in_use(table) if in_use is None else in_use)
    return found


def _kinds(table: pd.DataFrame) -> tuple[list[_Kind], NDArray[np.int32]]:
    """And each row's place among them, where the first is a pass and -1 says nothing."""
    places = {_Kind(None): 0}
    counts = is_scored(table)
    of_row = np.where(counts, 0, -1).astype(np.int32)
    fails = table["status"].isin([*FAILURES, Status.HARNESS_ERROR]).to_numpy()
    rows = table.loc[fails, ["verdict", "operator"]].assign(
        needs=special.needed(table)[fails], counts=counts[fails]
    )

    def place(verdict: Verdict, operator: str, needs: str, counts: bool) -> int:
        return places.setdefault(_Kind(symptom_of(verdict, operator), needs * counts, counts), len(places))

    of_row[fails] = each(rows, list(rows.columns), place, np.int32)
    return list(places), of_row


def _lines(table: pd.DataFrame, places: NDArray[Any]) -> Iterator[tuple[str, str, Cases, NDArray[Any]]]:
    """For each operator and runner: the operator's cases, and the runner's row of each, or -1."""
    case, all_cases = pd.factorize(table["case"])
    runner, all_runners = pd.factorize(table["runner"])
    operator, operators = pd.factorize(table["operator"])
    ids, runners, is_beside = (
        np.asarray(all_cases, object),
        list(all_runners),
        is_beside_its_subject(table).to_numpy(),
    )
    places = places[np.argsort(operator[places], kind="stable")]
    for own in np.split(places, np.flatnonzero(np.diff(operator[places])) + 1) if len(places) else ():
        distinct, firsts, local = np.unique(case[own], return_index=True, return_inverse=True)
        rows = np.full((len(runners), len(distinct)), -1)
        rows[runner[own], local] = own
        cases, name = (
            Cases(ids[distinct].tolist(), is_beside[own[firsts]].tolist()),
            operators[operator[own[0]]],
        )
        yield from ((name, runners[place], cases, rows[place]) for place in np.unique(runner[own]))


def _as_bits(mask: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _as_mask(bits: int, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(bits.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(bool)


def _of_a_runner(
    runner: str, operator: str, cases: Cases, by_kind: Mapping[_Kind, int]
) -> Iterator[tuple[Fault, int]]:
    """Each with its cases. Refusals go first, so that what is refused anyway does not hide another trigger."""
    symptoms: dict[Symptom, dict[str, int]] = defaultdict(dict)
    for (symptom, needs, counts), own in by_kind.items():
        if symptom and counts:
            symptoms[symptom][needs] = own
        elif symptom:
            yield Fault(runner, operator, symptom, is_scored=False), own
    failing = {symptom: sum(by_data.values()) for symptom, by_data in symptoms.items()}
    answered = sum(own for symptom, own in failing.items() if symptom.status in MISMATCHES)
    passed, unexplained = by_kind.get(_Kind(None), 0), sum(failing.values())
    subjects = cases.never_passing(passed, unexplained) if unexplained else {}
    for symptom in sorted(symptoms, key=lambda symptom: -GRAVEST_FIRST.index(symptom.status)):
        left, ordinary = failing[symptom], symptoms[symptom].get("", 0)
        # "Refuses float16" would be false if some case of float16 got an answer.
        contrary = passed | answered * (symptom.status in _NO_ANSWER)
        for is_beside in (False, True):
            pool = ~cases.own if is_beside else cases.own
            evidence = _Evidence(left & pool, ordinary & left & pool, contrary & pool, unexplained & pool)
            for trigger, own in evidence.triggers(subjects, is_beside):
                if own := own & left:
                    yield Fault(runner, operator, symptom, trigger, is_beside=is_beside), own
                    left, unexplained = left & ~own, unexplained & ~own
        for needs, own in _by_special_data(symptoms[symptom], left):
            yield Fault(runner, operator, symptom, special=needs, is_beside=not own & cases.own), own
        for own in _without_a_trigger(symptom, cases, left & ordinary):
            yield Fault(runner, operator, symptom, is_beside=not own & cases.own), own


class _Evidence(NamedTuple):
    """For the triggers of one symptom. Each is a set of cases."""

    failures: int
    on_ordinary_data: int
    contrary: int
    unexplained: int
    """The failures of any symptom that have no trigger yet."""

    def triggers(self, subjects: Mapping[Subject, int], is_beside: bool) -> Iterator[tuple[Trigger, int]]:
        if not self.on_ordinary_data:
            return
        if not is_beside and not self.contrary and self.failures == self.unexplained:
            yield EVERY_CASE, -1
            return
        fitting = {
            subject: own
            for subject, own in subjects.items()
            if own & self.on_ordinary_data
            and self._supports(own)
            and (not is_beside or subject[-1][0] == SCENARIO)
        }
        yield from cover(self.on_ordinary_data, fitting)

    def _supports(self, cases: int) -> bool:
        """To say that float16 crashes would mislead if it mostly failed in another way."""
        are_most = 2 * (cases & self.failures).bit_count() > (cases & self.unexplained).bit_count()
        return are_most and not cases & self.contrary


def _by_special_data(by_data: Mapping[str, int], failures: int) -> Iterator[tuple[str, int]]:
    """A case with NaN and −0 joins those that fail with NaN alone."""
    groups: dict[str, int] = defaultdict(int)
    for needs in sorted(filter(None, by_data), key=lambda needs: (needs.count(" "), needs)):
        if own := by_data[needs] & failures:
            groups[next((fewer for fewer in groups if set(fewer.split()) <= set(needs.split())), needs)] |= (
                own
            )
    yield from groups.items()


def _without_a_trigger(symptom: Symptom, cases: Cases, failures: int) -> Iterator[int]:
    """A wrong answer has no message to go by, so its scenario stands for its cause."""
    for own in cases.scenarios if failures and symptom.status in MISMATCHES else ():
        if own & failures:
            yield own & failures
            failures &= ~own
    yield from filter(None, [failures & cases.own, failures & ~cases.own])


def culprits(verdict: Verdict) -> list[str]:
    """The operators that a real model's failure is put down to. There may be more behind them, which they hide."""
    named = verdict.details.get("missing") or verdict.details.get("first") or []
    return [name for name in named if _AN_OPERATOR.fullmatch(name)]


def type_of_most_nodes(model_type: str) -> str:
    """A quantized model is named after the type of its weights, and computes in float32 between its products."""
    return model_type if "float" in model_type else "float32"


def _add_models(found: Faults, table: pd.DataFrame, places: NDArray[Any]) -> None:
    """A model joins its culprit's fault only where the trigger plainly holds for it. Otherwise it shows another."""
    broad = defaultdict(list)
    for known in found.all:
        if known.trigger and known.trigger.is_broad:
            broad[known.runner, known.operator, known.status].append(known)
    others: dict[tuple[str, str, Symptom, bool], Fault] = {}
    rows = table.iloc[places]
    columns = (
        rows[name].tolist()
        for name in ("runner", "operator", "scenario", "case", "type", "version", "verdict")
    )
    for place, counts, runner, architecture, form, case, type_name, opset, verdict in zip(
        places, is_scored(rows).tolist(), *columns, strict=True
    ):
        for operator in reversed(culprits(verdict) or [architecture]):
            version = version_at(operator, opset)
            fitting = (
                known
                for known in broad[runner, operator, verdict.status]
                if counts
                and known.trigger
                and known.trigger.holds_for(type_of_most_nodes(type_name), version)
            )
            key = runner, operator, symptom_of(verdict, operator), counts
            fault = next(fitting, None) or others.get(key)
            if fault is None:
                fault = others[key] = found.add(
                    Fault(
                        *key[:3],
                        is_of_models=True,
                        is_beside=operator == architecture,
                        is_scored=counts,
                        example=place,
                    )
                )
            fault.stops += [case] * counts
            fault.scenarios += [form] * (fault.is_of_models and form not in fault.scenarios)
            found.of_row[place] = fault.number


def _describe(found: Faults, table: pd.DataFrame, is_used: NDArray[np.bool_]) -> None:
    places = causes.simplest_first(table, np.flatnonzero(found.of_row >= 0))
    numbers = found.of_row[places]
    counts = np.bincount(numbers, minlength=len(found.all)).tolist()
    in_use = set(numbers[is_used[places]].tolist())
    for number, first in zip(*(own.tolist() for own in np.unique(numbers, return_index=True)), strict=True):
        found.all[number].example = places[first]
    for number, fault in enumerate(found.all):
        fault.count, fault.is_in_use = counts[number], number in in_use or bool(fault.stops)
    for number in set(numbers[(table["special"] == ORDINARY).to_numpy()[places]].tolist()):
        found.all[number].is_on_ordinary_data = True
    of_cases = ~tagged(table, Tag.REAL_MODELS).to_numpy()[places]
    rows = table[["type", "version", "scenario"]].iloc[places[of_cases]].assign(number=numbers[of_cases])
    for name in ("type", "version", "scenario"):
        pairs = distinct_rows(rows, ["number", name])[1]
        for number, value in zip(pairs["number"].tolist(), pairs[name].tolist(), strict=True):
            if value:
                getattr(found.all[number], f"{name}s").append(value)
    for fault in found.all:
        fault.types, fault.versions = in_type_order(fault.types), sorted(fault.versions)
