"""What a suite says of itself: what its cases show, and the pages that present them.

A suite is a package, which may name a `Suite` as `SUITE`. Ours lie in `suites/`, and another package's are named by
entry points. The engine goes by tags, and knows no suite by its name.
"""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag, auto
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from onnx_conformance.cases.queries import Query
from onnx_conformance.cases.views import View
from onnx_conformance.errors import InputError
from onnx_conformance.locations import SUITES
from onnx_conformance.spec.ids import FOLDERS, CaseId
from onnx_conformance.spec.schemas import Schema, history, vendor_history


class Tag(IntFlag):
    NONE = 0
    CELLS = auto()
    """`core` has each version and type of an operator once, and `smoke` has every operator."""
    SCORE = auto()
    """The official score is of these. It has no effect in another package's suite."""
    ONE_NODE = auto()
    """A case shows what a runner does with its subject by itself."""
    IN_GRAPHS = auto()
    """A case shows what a runner does with nodes together."""
    SPELLED_OUT = auto()
    """The graph need not have the operator that it is named after."""
    RANDOM = auto()
    """Nodes that chance put together, which no real model is matched against."""
    NARROWING = auto()
    """A mismatch means that the type is computed in a narrower one."""
    OPEN_SHAPES = auto()
    """The model leaves dimensions or ranks open."""
    FIXED_OPSET = auto()
    """The opset is the point of the case, so it is never stamped with another."""
    DERIVATIVES = auto()
    """A case is about training, so it says nothing of its subject in inference."""
    PROGRAMS = auto()
    """Programs for exporters."""
    COSTLY = auto()
    """A case is large or calls a tool, so a search does not grow its models from it."""
    UNOFFICIAL = auto()
    """From another package. The engine sets this."""
    VENDOR = auto()
    """Its subjects are vendor operators, and not ONNX's of the same names."""
    ON_REQUEST = auto()
    """Building a case takes long or downloads much. Only a query that names the suite selects it."""
    REAL_MODELS = auto()
    """Whole models as people's tools write them. The subject is an architecture, and the scenario a form."""


@dataclass(frozen=True)
class Suite:
    tags: Tag = Tag.CELLS
    """Of all its cases."""
    more_tags: Mapping[str, Tag] = field(default_factory=dict)
    """For those whose subject and scenario match a query."""
    views: Sequence[View] | None = None
    """Its pages. None gives it one, with a line for each scenario."""
    notice: Callable[[Sequence[str]], str] | None = None
    """What to tell the user before the cases with these ids are built, if anything."""


@cache
def packages() -> dict[str, str]:
    """The module of each suite, by the suite's name."""
    found = {
        m.name: f"{SUITES}.{m.name}" for m in pkgutil.iter_modules(import_module(SUITES).__path__) if m.ispkg
    }
    for entry in entry_points(group=SUITES):
        if (
            found.setdefault(entry.name, entry.module) != entry.module
            or entry.name == FOLDERS
            or "/" in entry.name
        ):
            raise InputError(
                f"{entry.module} cannot add a suite called {entry.name!r}. Rename its entry point."
            )
    return found


def is_ours(name: str) -> bool:
    return packages().get(name, "").startswith(f"{SUITES}.")


@cache
def declaration(name: str) -> Suite:
    """Results may be from a suite that is not installed here. It gets the defaults."""
    module = import_module(packages()[name]) if name in packages() else None
    return getattr(module, "SUITE", Suite())


@cache
def tags_of(suite: str, subject: str = "", scenario: str = "") -> Tag:
    if suite == FOLDERS:
        return Tag.FIXED_OPSET  # A user's own model is run as it is.
    declared = declaration(suite)
    tags = declared.tags
    for query, more in declared.more_tags.items():
        if Query(query).matches([subject, scenario]):
            tags |= more
    return tags if is_ours(suite) else tags & ~Tag.SCORE | Tag.UNOFFICIAL


def versions_of(suite: str, subject: str) -> list[Schema]:
    """Those of the operator that a suite means by a bare name. A topic has none."""
    return (vendor_history() if Tag.VENDOR in tags_of(suite) else history()).get(subject, [])


def full_subject(case: CaseId) -> str:
    """What a case is about, as scopes and tables spell it: `vendor/Gelu` is about `com.microsoft.Gelu`."""
    is_vendors = Tag.VENDOR in tags_of(case.suite) and case.subject in vendor_history()
    return vendor_history()[case.subject][0].full_name if is_vendors else case.subject


def origin(asked: str | None = None) -> tuple[str, Path]:
    """The suite and the file that are declaring cases: those of the module that is being imported.

    Another package may ask for a further suite of its own, but cannot add to ours.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    assert frame is not None
    own, file = _declarer(frame.f_globals["__name__"], frame.f_code.co_filename)
    return (own if asked is None or is_ours(asked) or asked == FOLDERS else asked), file


@cache
def _declarer(module: str, file: str) -> tuple[str, Path]:
    owners = [name for name, package in packages().items() if f"{module}.".startswith(f"{package}.")]
    return max(owners, key=lambda name: len(packages()[name]), default=module.partition(".")[0]), Path(file)
