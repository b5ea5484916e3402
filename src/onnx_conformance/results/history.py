"""The history: a line of figures for each runner and publication, and what changed at its last."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from onnx_conformance.errors import InputError

FORMAT = 1
NAME = "history.json"


@dataclass(frozen=True)
class Point:
    started: str
    release: str
    profile: str
    is_complete: bool
    score: float
    counts: dict[str, int]


@dataclass(frozen=True)
class Change:
    """How many cases changed in one way, and the first of them as case, old status and new status."""

    count: int
    examples: list[list[str]]


@dataclass
class History:
    points: dict[str, list[Point]] = field(default_factory=dict)
    """By runner, oldest first."""
    changes: dict[str, dict[str, Change]] = field(default_factory=dict)
    """By runner and kind, between its last two points."""


def read_history(folder: Path) -> History:
    """A folder without one has an empty history."""
    path = folder / NAME
    if not path.is_file():
        return History()
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > FORMAT:
            raise InputError(f"{path} has format {document['format']}, which needs a newer onnx-conformance.")
        return History(
            {runner: [Point(**point) for point in points] for runner, points in document["points"].items()},
            {
                runner: {kind: Change(**change) for kind, change in kinds.items()}
                for runner, kinds in document["changes"].items()
            },
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged or is not a history ({error!r}).") from error


def write_history(history: History, folder: Path) -> None:
    draft = (folder / NAME).with_suffix(".draft")
    draft.write_text(json.dumps({"format": FORMAT, **asdict(history)}) + "\n")
    draft.replace(folder / NAME)
