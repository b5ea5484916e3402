"""Notes that say in a few words where a runner fails an operator, worked out from the ids of the failing cases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.types import Array

_VERBS = {
    "refuses": [Status.UNSUPPORTED],
    "fails on": [Status.ERROR, Status.TIMEOUT],
    "is wrong on": [Status.WRONG],
    "crashes on": [Status.CRASH],
    "is imprecise on": [Status.IMPRECISE],
}
_PASSED = len(_VERBS)
_CODES = {s.value: code for code, statuses in enumerate([*_VERBS.values(), [Status.PASS]]) for s in statuses}
_MOST = 8


class Note(NamedTuple):
    verb: str
    subjects: list[tuple[str, ...]]
    """Each is one or two segments of an id. No case that has them passes. Empty means every case."""
    is_cut: bool


def notes(rows: pd.DataFrame) -> dict[str, list[Note]]:
    """By runner, for the scored rows of one operator."""
    case_codes, cases = pd.factorize(rows["case"])
    runner_codes, runners = pd.factorize(rows["runner"])
    outcomes = np.full((len(runners), len(cases)), -1)
    outcomes[runner_codes, case_codes] = rows["status"].map(_CODES).to_numpy()
    having = defaultdict(list)
    for place, case in enumerate(cases):
        for subject in _subjects(case):
            having[subject].append(place)
    # Of two subjects that explain as much, the one with fewer parts comes first.
    subjects = sorted(having, key=len)
    has = np.zeros((len(subjects), len(cases)), np.float32)
    for place, subject in enumerate(subjects):
        has[place, having[subject]] = 1
    return {runner: list(_explain(own, subjects, has)) for runner, own in zip(runners, outcomes, strict=True)}


def _subjects(case: str) -> Iterator[tuple[str, ...]]:
    _, _, version, type_name, scenario, *parameters = case.split("/")
    yield from ((part,) for part in (version, type_name, *parameters, scenario))
    yield from combinations(parameters, 2)
    yield from ((type_name, version), (scenario, type_name), (scenario, version))
    yield from ((scenario, parameter) for parameter in parameters)


def _explain(outcomes: Array, subjects: list[tuple[str, ...]], has: Array) -> Iterator[Note]:
    passed = outcomes == _PASSED
    never_pass = np.flatnonzero(has @ passed.astype(np.float32) == 0)
    has = has[never_pass]
    # A refused type hides whatever else is the matter with its cases, so only a wrong answer may share its subject.
    answered = has @ np.isin(outcomes, [_CODES[Status.WRONG], _CODES[Status.IMPRECISE]]).astype(np.float32)
    for code, verb in enumerate(_VERBS):
        left = (outcomes == code).astype(np.float32)
        if not left.any():
            continue
        if left.sum() == (outcomes >= 0).sum():
            yield Note(verb, [], False)
            continue
        is_gap = verb in ("refuses", "fails on")
        fits = answered == 0 if is_gap else has @ (outcomes == _CODES[Status.UNSUPPORTED]) <= has @ left
        chosen: list[tuple[str, ...]] = []
        while len(chosen) < _MOST and (explained := (has @ left) * fits).any():
            best = int(explained.argmax())
            chosen.append(subjects[never_pass[best]])
            left *= 1 - has[best]
        if chosen:
            yield Note(verb, chosen, bool(left.any()))
