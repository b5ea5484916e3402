"""One runner's result on one case."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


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


FAILURES = (Status.IMPRECISE, Status.WRONG, Status.UNSUPPORTED, Status.ERROR, Status.CRASH, Status.TIMEOUT)
SCORED = (Status.PASS, *FAILURES)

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


@dataclass(frozen=True)
class Row:
    case: str
    status: Status
    message: str = ""
    requirement: str = ""
    """Kept where a reader needs it: beside every status but `pass` and `unsupported`."""
    digest: str = ""
    types: dict[str, str] = field(default_factory=dict)
    may_refuse: bool = False
    inapplicable: bool = False
    """The case turned out not to concern this runner. The journal notes that, and no table has the row."""
    details: dict[str, Any] = field(default_factory=dict)
    """What was measured besides the verdict, as JSON values."""
    beyond_core: bool = False

    def describe(self, runner: str) -> str:
        """The result as a failure report shows it."""
        lines = [*self.requirement.splitlines(), *self.message.splitlines()]
        return "\n  ".join([f"{self.status}  {self.case}  on {runner}", *lines])
