"""The names of cases and of runners. Both are stored and typed as text, and only this module takes them apart."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

FOLDERS = "cases"
"""The suite of a user's own test folders, whose ids are their paths."""

_GENERATED = re.compile(r"([^/]+)/([A-Z]\w*)/v(\d+)/([^/]+)/([^/]+)(?:/(.*))?")


class CaseId(NamedTuple):
    """`SUITE/SUBJECT/vVERSION/TYPE/SCENARIO/PARAMETER...`. A test folder's has only a suite and a scenario."""

    text: str
    suite: str
    subject: str = ""
    """An operator, or a capitalised topic such as `Functions`."""
    version: int = 0
    type: str = ""
    scenario: str = ""
    parameters: tuple[str, ...] = ()
    """Each is `name:value`."""

    @classmethod
    def parse(cls, text: str) -> CaseId:
        match = _GENERATED.fullmatch(text)
        if match is None or match[1] == FOLDERS:
            return cls(text, text.partition("/")[0], scenario=text.rpartition("/")[2])
        suite, subject, version, type_name, scenario, rest = match.groups()
        parameters = tuple(rest.split("/")) if rest else ()
        return cls(text, suite, subject, int(version), type_name, scenario, parameters)

    def __str__(self) -> str:
        return self.text

    @property
    def is_folder(self) -> bool:
        return self.suite == FOLDERS

    @property
    def values(self) -> dict[str, str]:
        """The parameters by name."""
        pairs = (parameter.partition(":") for parameter in self.parameters)
        return {name: value for name, _, value in pairs}

    @property
    def through_type(self) -> str:
        """The query for all scenarios of this subject, version and type."""
        return f"{self.suite}/{self.subject}/v{self.version}/{self.type}"

    @property
    def through_scenario(self) -> str:
        return f"{self.through_type}/{self.scenario}"


@dataclass(frozen=True, slots=True)
class RunnerName:
    """`BASE[:VARIANT|:OPTION=VALUE]...[==RELEASE]`."""

    base: str
    modifiers: tuple[str, ...] = ()
    release: str | None = None

    @classmethod
    def parse(cls, text: str) -> RunnerName:
        rest, equals, release = text.partition("==")
        base, *modifiers = rest.split(":")
        return cls(base, tuple(modifiers), release if equals else None)

    def __str__(self) -> str:
        return self.unpinned if self.release is None else f"{self.unpinned}=={self.release}"

    @property
    def unpinned(self) -> str:
        """What all releases of the runner have in common."""
        return ":".join([self.base, *self.modifiers])

    def label(self, release: str) -> str:
        """For a reader, with the release that the backend reports."""
        name = self.unpinned if self.release == release else str(self)
        return f"{name} {release}".strip()
