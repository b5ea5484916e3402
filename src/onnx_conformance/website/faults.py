"""Faults as the pages show them: in words, and each with the one example that it opens to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from onnx_conformance.analysis import causes, wording
from onnx_conformance.analysis.faults import Fault
from onnx_conformance.analysis.releases import Timeline
from onnx_conformance.cases.model_texts import model_text
from onnx_conformance.results.sheets import UNBUILT
from onnx_conformance.results.verdicts import MISMATCHES, Status, Verdict
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.texts import listed
from onnx_conformance.workers.roles import TAKE_PROGRAMS

_OF_AN_EXAMPLE = ["case", "digest", "verdict", "requirement", "model", "changed"]
_NAMED_WITNESSES = 3
_IN_ANOTHER_RELEASE = {"pass": "The example passes", "unsupported": "The example is refused"}
_OTHERWISE = "The example fails in another way"


@dataclass
class ShownFault:
    fault: Fault
    case: str
    digest: str
    verdict: Verdict
    requirement: str
    stored_model: str
    broken_in: str
    witnesses: list[str] | None
    """The backends that pass the example, or None for an exporter, whose own framework gives the answer."""
    timeline: Timeline | None

    @cached_property
    def sentence(self) -> str:
        return wording.sentence(self.fault, self.requirement)

    @property
    def gravity(self) -> str:
        return wording.gravity(self.fault)

    @property
    def look(self) -> str:
        return (
            "special"
            if self.fault.special and self.fault.status is not Status.IMPRECISE
            else self.fault.status
        )

    @property
    def extent(self) -> str:
        """Where its cases lie."""
        types = listed(self.fault.types, "and", 8)
        return f"in {types} {wording.at_opsets(self.fault.operator, self.fault.versions)}" if types else ""

    @property
    def model(self) -> str:
        if not self.fault.shows_its_model:
            return ""
        return model_text(self.case, self.digest) if self.stored_model == UNBUILT else self.stored_model

    @property
    def confirmation(self) -> str:
        if self.witnesses is None or self.fault.status not in MISMATCHES:
            return ""
        if self.witnesses:
            return f"Our answer is confirmed by {listed(self.witnesses, 'and', _NAMED_WITNESSES)}."
        return "No other runner here confirms our answer."

    @property
    def releases(self) -> str:
        """What its example does in each release that ran it, if there are several."""
        statuses = self.timeline.of_row(self.fault.example) if self.timeline else {}
        found = defaultdict(list)
        for release, status in statuses.items():
            words = (
                "It is there" if status == self.fault.status else _IN_ANOTHER_RELEASE.get(status, _OTHERWISE)
            )
            found[words].append(release)
        return " ".join(
            f"{words} in {listed(own, 'and')}." for words, own in found.items() if len(statuses) > 1
        )


class Alike(list[ShownFault]):
    """The faults of one or more operators that have one cause, the gravest first."""

    @property
    def cases(self) -> int:
        return sum(shown.fault.count for shown in self)

    @property
    def operators(self) -> list[str]:
        return list(dict.fromkeys(shown.fault.operator for shown in self))

    @property
    def stops(self) -> list[str]:
        return list({case for shown in self for case in shown.fault.stops})

    @property
    def place(self) -> tuple[int, ...]:
        return -len(self.stops), *self[0].fault.place[1:-1], -self.cases


def shown_faults(
    table: pd.DataFrame, faults: Sequence[Fault], roles: Mapping[str, str], timelines: Mapping[str, Timeline]
) -> list[ShownFault]:
    examples = table[_OF_AN_EXAMPLE].iloc[[fault.example for fault in faults]]
    is_a_mismatch = [fault.status in MISMATCHES for fault in faults]
    passes = causes.witnesses(table[table["case"].isin(examples.loc[is_a_mismatch, "case"].unique())])
    confirmed = defaultdict(list)
    for case, digest, runner in zip(
        *(passes[name].tolist() for name in ("case", "digest", "runner")), strict=True
    ):
        confirmed[case, digest].append(runner)
    shown = []
    for fault, (case, digest, verdict, rule, model, changed) in zip(faults, examples.to_numpy(), strict=True):
        witnesses = None if roles[fault.runner] in TAKE_PROGRAMS else confirmed.get((case, digest), [])
        timeline = timelines.get(fault.runner)
        shown.append(ShownFault(fault, case, digest, verdict, rule, model, changed, witnesses, timeline))
    return shown


def by_architecture(cases: Sequence[str]) -> dict[str, str]:
    """Real models, as the forms of each architecture."""
    forms: dict[str, dict[str, None]] = defaultdict(dict)
    for case in map(CaseId.parse, sorted(cases)):
        forms[case.subject][case.scenario] = None
    return {name: ", ".join(own) for name, own in forms.items()}
