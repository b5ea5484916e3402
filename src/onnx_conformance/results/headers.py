"""What a journal says of its runner, its machine and its plan."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from onnx_conformance.results.machines import cpu_class


@dataclass(frozen=True)
class Header:
    format: int
    started: str
    suite: str
    """The version of this package."""
    onnx: str
    machine: dict[str, Any]
    runner: str
    role: str
    ranked: bool
    versions: dict[str, str]
    """What the adapter reports, with the backend itself first."""
    options: dict[str, Any]
    """Without the values that may be secret."""
    problem: str
    """Why the runner could not be started, if it could not."""
    profile: str
    queries: list[str]
    shard: str
    cases: list[str]
    """The plan. A case that is here and has no row was not run."""
    options_digest: str = ""
    """Enough to tell that the options have changed, and too little to find them from."""
    witness: bool = True
    """Its passes confirm the suite's answers, which those of the suite's own oracle do not."""
    casts_for: str = ""
    """The runner that this one is a variant of, if it casts the types which that one refuses."""
    claim: dict[str, Any] = field(default_factory=dict)
    """The operators, types, opsets and precision that the runner claimed."""
    scoped: bool = False
    """The plan left out the cases outside that claim."""
    invocation: dict[str, str] = field(default_factory=dict)
    """How to name the runner again, from where the run was made."""
    partial: bool = False
    """The run did not finish, and only what it reached was published."""

    @property
    def release(self) -> str:
        return next(iter(self.versions.values()), "")

    @property
    def precision(self) -> str:
        return str(self.claim.get("precision", ""))

    @property
    def build(self) -> str:
        """The release and any reduced precision. Results of two builds never share a column."""
        return f"{self.release} {self.precision}".strip()

    @cached_property
    def cpu(self) -> str:
        return cpu_class(self.machine)
