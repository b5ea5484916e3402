"""The pages that a suite asks for. Each part picks results by queries on their suite, subject, type and scenario."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Tallies:
    """A table with a column for each runner."""

    title: str
    cases: Sequence[str]
    by: Sequence[str]
    """What a line has in common: some of `subject`, `scenario` and `type`."""
    heading: str
    """Of the first column."""
    without: Sequence[str] = ()
    note: str = ""
    roles: Sequence[str] = ()
    """Those whose runners it shows, if not all."""


@dataclass(frozen=True)
class Abilities:
    """Which runners can do each of some things, of those that run models."""

    title: str
    cases: Mapping[str, Sequence[str]]
    """By the words for the thing."""


@dataclass(frozen=True)
class Checklist:
    """How each runner does on a model, and on each of its operators alone, in the versions and types that it has."""

    title: str
    cases: Sequence[str]
    """The model is that of the first."""
    note: str = ""


@dataclass(frozen=True)
class Curves:
    """The loss curves that hand-overs measure."""

    cases: Sequence[str]


@dataclass(frozen=True)
class Ranking:
    """The exporters of each framework, best first."""

    cases: Sequence[str]


@dataclass(frozen=True)
class Emitted:
    """The operators and domains that exporters emit."""

    cases: Sequence[str]


@dataclass(frozen=True)
class Translations:
    """What each function becomes in ONNX."""

    cases: Sequence[str]


@dataclass(frozen=True)
class Shares:
    """The share of real models that each runner gets right, in all and for each value of some columns."""

    cases: Sequence[str]
    by: Sequence[str]
    """Some of `form`, `task` and `source`. Each makes a table."""


@dataclass(frozen=True)
class Unlocks:
    """For each runner, the fixes that would let most real models run."""

    cases: Sequence[str]


@dataclass(frozen=True)
class Refusals:
    """What each runner does with the models that it may refuse."""


@dataclass(frozen=True)
class TypePages:
    """Links to each runner's own page of types."""


Part = (
    Tallies
    | Abilities
    | Checklist
    | Curves
    | Ranking
    | Emitted
    | Translations
    | Shares
    | Unlocks
    | Refusals
    | TypePages
)


@dataclass(frozen=True)
class View:
    name: str
    """Its file's, without `.html`."""
    title: str
    lead: str
    parts: Sequence[Part]
    place: int = 100
    """In the site's menu."""
