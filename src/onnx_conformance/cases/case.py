"""A case, ready to run, and the reference by which it is listed and selected."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from onnx import ModelProto

from onnx_conformance.oracle import Answer, Arithmetic
from onnx_conformance.results.verdicts import PASSED, Verdict
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.runners import Runner

PROFILES = ("smoke", "core", "full")


@dataclass(frozen=True)
class ProgramCase:
    """A program in a source framework, with its inputs, for an exporter to turn into a model."""

    id: str
    requirement: str
    digest: str
    sources: dict[str, str]
    """The whole script, for each framework that has the program."""
    opset: int
    insists_on_opset: bool
    """An exporter is asked for this opset even if it does not offer it."""


@dataclass(frozen=True)
class Case:
    """A model with its feeds and the right answers."""

    id: str
    requirement: str
    model: ModelProto
    model_bytes: bytes
    feeds: list[dict[str, Value]]
    answers: list[Answer]
    """One for each set of feeds. An output that is not judged is `NotImplemented`."""
    lenient: Callable[[int, Arithmetic], Answer] | None
    """The answer to one set of feeds in another arithmetic, such as those that tell `imprecise` from `wrong`."""
    digest: str
    types: dict[str, str] = field(default_factory=dict)
    """The type that each type parameter of the operator has."""
    files: dict[str, bytes] = field(default_factory=dict)
    """External data, which must lie beside the model."""
    must_refuse: bool = False
    """Any answer is wrong."""
    may_refuse: bool = False
    """A refusal conforms too, so the case stays outside the score."""
    invalidity: str = ""
    """How the model breaks the format, though its meaning is plain. A right answer passes, and no other is a fault."""
    is_rejected: bool = False
    """The checker rejects the model, which is the point of the case."""
    beyond_core: bool = False
    """Only the full profile has it, so it is outside the score on which runners are ranked."""
    is_measured: bool = False
    """An ordinary use of one operator, whose error in ULPs says something about a backend's kernel."""
    precision: str | None = None
    """The reduced precision by which the runner at hand is judged."""

    @property
    def unspecified(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(reason for answer in self.answers for reason in answer.unspecified))

    def attachments(self) -> dict[str, bytes]:
        """More files for its exported folder, by relative path."""
        return {}


@dataclass(frozen=True)
class WrittenCase(Case):
    """A whole network that tools wrote. For its exporter the case is the export, and for other runners the model."""

    export: Verdict = PASSED


@dataclass(frozen=True)
class Unwritten:
    """In place of a `WrittenCase` whose model could not be had. That is a result of its exporter, and of no other."""

    id: str
    requirement: str
    digest: str
    export: Verdict
    script: str
    """The program that was to be exported."""


AnyCase = Case | ProgramCase | Unwritten


class Ref(Protocol):
    """A case that has not been built. It can be sent to another process."""

    @property
    def id(self) -> str: ...

    def build(self) -> AnyCase: ...


def frameworks_of(ref: Ref) -> tuple[str, ...]:
    """The frameworks that have the case's program. A case with a model has none."""
    return getattr(ref, "frameworks", ())


def writer_of(ref: Ref) -> str:
    """The built-in exporter whose pinned release writes the case's model, if one does."""
    return getattr(ref, "writer", "")


def concerns(ref: Ref, runner: Runner) -> bool:
    """Exporters take the programs of their frameworks and the models that they write. Other roles take the models."""
    if runner.takes_programs and writer_of(ref):
        return writer_of(ref) == runner.name and runner.is_built_in and not runner.own_python
    if runner.takes_programs:
        return any(name in runner.settings.exporter.frameworks for name in frameworks_of(ref))
    return not frameworks_of(ref)


class Family(Protocol):
    """Cases that are declared together. Their ids start with the suite and the operator."""

    suite: str
    operator: str
    source: Path

    def refs(self, profile: str) -> Iterator[Ref]: ...
