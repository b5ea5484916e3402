"""One runner's result on one case: the verdict, and what analysis needs to know of the case."""

from __future__ import annotations

from dataclasses import dataclass, field

from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.texts import plain


@dataclass(frozen=True)
class Row:
    case: str
    verdict: Verdict
    requirement: str = ""
    """Kept where a reader needs it: beside every status but `pass` and `unsupported`."""
    digest: str = ""
    types: dict[str, str] = field(default_factory=dict)
    may_refuse: bool = False
    beyond_core: bool = False
    inapplicable: bool = False
    """The case turned out not to concern this runner. The journal notes that, and no table has the row."""
    special: str = ""
    """The `spec.special_data` of the case, beside a status that its values can cause."""

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def message(self) -> str:
        return self.verdict.message

    def describe(self, runner: str) -> str:
        """The result as a failure report shows it."""
        lines = f"{self.requirement}\n{self.message}\n{self.verdict.cpu_note}".splitlines()
        return plain("\n  ".join([f"{self.status}  {self.case}  on {runner}", *filter(None, lines)]))
