"""The fixes that would gain a runner most: first by the real models that they unlock, and then by its score."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from onnx_conformance.analysis import scores
from onnx_conformance.analysis.categories import each
from onnx_conformance.analysis.faults import Fault, Faults, type_of_most_nodes
from onnx_conformance.analysis.wording import task
from onnx_conformance.spec.ids import CaseId


@dataclass
class Fix:
    task: str
    faults: dict[Fault, None] = field(default_factory=dict)
    stops: dict[str, None] = field(default_factory=dict)
    """The real models that wait for it."""
    unlocks: int = 0
    """How many of those wait for nothing else that is known, once the fixes before it are made."""
    gain: float = 0
    """The score of the cells that fail for it alone."""


def fixes(table: pd.DataFrame, faults: Faults, blamed: pd.DataFrame, most: int) -> dict[str, list[Fix]]:
    """For each runner, in the order to make them. `blamed` is from `scores.blamed`."""
    found: dict[str, dict[tuple[str, str], Fix]] = defaultdict(dict)

    def fix_of(number: int, type_name: str) -> Fix:
        fault = faults.all[number]
        words = task(fault, type_name)
        message = fault.symptom.gist * (fault.is_of_models and fault.is_beside)  # All that tells those apart.
        fix = found[fault.runner].setdefault((words, message), Fix(words))
        fix.faults[fault] = None
        return fix

    for fault in faults.all:
        for case in fault.stops:
            fix_of(fault.number, type_of_most_nodes(CaseId.parse(case).type)).stops[case] = None
    failing = blamed[~blamed["passed"]]
    places = table.index.get_indexer(pd.Index(failing["row"]))
    rows = table[["type"]].iloc[places].assign(fault=faults.of_row[places])
    of_line = each(rows, ["fault", "type"], fix_of, object)
    by_id = {id(fix): fix for own in found.values() for fix in own.values()}
    for key, gain in scores.gains(failing, np.fromiter(map(id, of_line), np.int64)).items():
        by_id[key].gain = gain
    return {runner: _in_order(list(own.values()), most) for runner, own in found.items()}


def _in_order(candidates: list[Fix], most: int) -> list[Fix]:
    """A model's worth is shared among what it still needs, so that two fixes which only help together are found."""
    candidates.sort(key=lambda fix: (-fix.gain, fix.task))
    waiting: dict[str, set[int]] = defaultdict(set)
    for place, fix in enumerate(candidates):
        for case in fix.stops:
            waiting[case].add(place)
    ordered: list[Fix] = []
    while waiting and len(ordered) < most:
        worth: Counter[int] = Counter()
        for needs in waiting.values():
            worth.update(dict.fromkeys(needs, 1 / len(needs)))
        best = max(sorted(worth), key=worth.__getitem__)
        left = {case: needs - {best} for case, needs in waiting.items() if needs != {best}}
        candidates[best].unlocks, waiting = len(waiting) - len(left), left
        ordered.append(candidates[best])
    return [*ordered, *(fix for fix in candidates if fix.gain and not fix.stops)][:most]
