"""What an examiner decides about one case. Its text is rendered from its fields, and is never parsed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from onnx_conformance.texts import tidy


class Status(StrEnum):
    PASS = "pass"
    IMPRECISE = "imprecise"
    WRONG = "wrong"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNSPECIFIED = "unspecified"
    HARNESS_ERROR = "harness_error"
    NOT_RUN = "not_run"


MISMATCHES = (Status.IMPRECISE, Status.WRONG)
FAILURES = (*MISMATCHES, Status.UNSUPPORTED, Status.ERROR, Status.CRASH, Status.TIMEOUT)
BY_VALUES = (*MISMATCHES, Status.CRASH)
"""The failures that a case's values can bring about, where the same model works on others."""
SCORED = (Status.PASS, *FAILURES)
NO_VERDICT = (Status.HARNESS_ERROR, Status.NOT_RUN)
"""These say nothing about the backend."""

MEANINGS = {
    Status.PASS: "The right count, types, shapes and values.",
    Status.IMPRECISE: "Outside the accuracy rule, but close and explained by a narrower float or one step.",
    Status.WRONG: "The answer differs from the specified one by more than an imprecision.",
    Status.UNSUPPORTED: "The backend refused the model.",
    Status.ERROR: "The backend raised an exception that is not a refusal.",
    Status.CRASH: "The backend's process died, or took too much memory.",
    Status.TIMEOUT: "The time limit passed.",
    Status.UNSPECIFIED: "The specification leaves the answer open. The behaviour is recorded, not scored.",
    Status.HARNESS_ERROR: "The suite's fault or the environment's. Not held against the backend.",
    Status.NOT_RUN: "Planned but not reached. Not held against the backend.",
}


class Stage(StrEnum):
    """Where a transformer or an exporter fails. Running a model has only the one stage, which has no name."""

    PROGRAM = "program"
    EXPORT = "export"
    TRANSFORM = "transform"
    VALIDITY = "validity"
    SIGNATURE = "signature"
    VALUES = "values"
    TRAINING_INFO = "training_info"


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    """The mismatch or the exception. Where the answer is open, it may be the answer."""
    stage: Stage | None = None
    open_points: str = ""
    """What the specification leaves open in the case, which keeps it out of every score."""
    behaviour: Status | None = None
    """Beside `unspecified`: the status that the case would otherwise have, with `pass` for any answer."""
    remarks: str = ""
    """What else is known of the run, such as that the backend changed an input."""
    casts: str = ""
    """The casts that the backend says it made, a line each, such as `uint64 to int64`."""
    flaky: Status | None = None
    """The other status that the case had at first, in a worker that had run other cases."""
    flaky_reason: str = ""
    cpu: str = ""
    """The class of the CPU, on a case whose answer may depend on it."""
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """What was measured besides, as JSON values."""

    @cached_property
    def message(self) -> str:
        shown_behaviour = None if self.behaviour is Status.PASS else self.behaviour
        lines = [f"Open: {self.open_points}."] if self.open_points else []
        if self.reason:
            lines.append(": ".join(filter(None, [shown_behaviour, self.stage, self.reason])))
        lines += [f"Casts {cast}." for cast in self.casts.splitlines()]
        lines.append(self.remarks)
        if self.flaky_reason:
            lines.append(f"Flaky: a worker that had run other cases crashed here ({self.flaky_reason}).")
        elif self.flaky:
            lines.append(f"Flaky: it was {self.flaky} the first time.")
        return "\n".join(filter(None, lines))

    @property
    def cpu_note(self) -> str:
        return f"Such a result can depend on the CPU. This one is from: {self.cpu}." if self.cpu else ""

    def at(self, place: object) -> Verdict:
        """Names the step of a longer procedure, unless all is well."""
        return self if self.status is Status.PASS else replace(self, reason=f"{place}: {self.reason}")

    def tidied(self) -> Verdict:
        """With the texts that may come from a backend made short and plain."""
        texts: dict[str, Any] = {name: tidy(text) for name in _FOREIGN_TEXTS if (text := getattr(self, name))}
        return replace(self, **texts) if texts else self

    def record(self) -> dict[str, Any]:
        """As JSON values, without what is empty."""
        return {name: value for name in FIELDS if (value := getattr(self, name))}

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> Verdict:
        """Raises ValueError for a status or a stage that does not exist."""
        given = {name: record[name] for name in FIELDS if name in record}
        given |= {name: kind(given[name]) for name, kind in _ENUMS.items() if name in given}
        return cls(**given)


FIELDS = tuple(Verdict.__dataclass_fields__)
_FOREIGN_TEXTS = ("reason", "open_points", "remarks", "casts", "flaky_reason")
_ENUMS = {"status": Status, "behaviour": Status, "flaky": Status, "stage": Stage}

PASSED = Verdict(Status.PASS)
UNREACHED = Verdict(Status.NOT_RUN)
