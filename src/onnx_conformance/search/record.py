"""What a search keeps in its folder: `search.json` for readers, and `state.json` to resume from."""

from __future__ import annotations

import base64
import json
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onnx_conformance.errors import InputError
from onnx_conformance.results.verdicts import Verdict
from onnx_conformance.search.conditions import Condition, Conditions, described
from onnx_conformance.search.faults import Fault
from onnx_conformance.search.steering import Steering

FORMAT = 1
SUMMARY, STATE, FINDINGS = "search.json", "state.json", "findings"


@dataclass
class Record:
    about: dict[str, Any]
    """The runner, its versions, its claim and the seed, none of which may change when a search is resumed."""
    models: int = 0
    seconds: float = 0.0
    last_round: int = 0
    """The number of its first model."""
    counts: Counter[str] = field(default_factory=Counter)
    """Of the models by status, of `discarded` drafts, and of failures that were `not_shrunk`."""
    sources: Counter[str] = field(default_factory=Counter)
    operators: set[str] = field(default_factory=set)
    pairs: set[str] = field(default_factory=set)
    """Like the operators, of the models that were answered."""
    steering: Steering = field(default_factory=Steering)

    @property
    def findings(self) -> list[Fault]:
        return [fault for fault in self.steering.faults if not fault.doubt]

    def summary(self) -> dict[str, Any]:
        faults = self.findings
        return {
            "format": FORMAT,
            **self.about,
            "models": self.models,
            "seconds": round(self.seconds, 1),
            "counts": dict(sorted(self.counts.items())),
            "sources": dict(sorted(self.sources.items())),
            "operators": len(self.operators),
            "pairs": len(self.pairs),
            "findings": [_line(fault) for fault in sorted(faults, key=lambda f: (bool(f.shown_by), f.model))],
        }

    def save(self, folder: Path) -> None:
        steering = self.steering
        state = self.summary() | {
            "about": self.about,
            "last_round": self.last_round,
            "operators": sorted(self.operators),
            "pairs": sorted(self.pairs),
            "tried": base64.b64encode(zlib.compress(steering.tried, 1)).decode(),
            "answered": steering.answered,
            "blamed": steering.blamed,
            "findings": [_stored(fault) for fault in steering.faults],
        }
        _replace(folder / STATE, json.dumps(state))
        _replace(folder / SUMMARY, json.dumps(self.summary(), indent=1) + "\n")

    @classmethod
    def read(cls, folder: Path) -> Record:
        try:
            state = json.loads((folder / STATE).read_bytes())
            if state["format"] != FORMAT:
                raise ValueError(f"it has format {state['format']}, which a later release wrote")
            tried = bytearray(zlib.decompress(base64.b64decode(state["tried"])))
            steering = Steering(
                tried, state["answered"], state["blamed"], list(map(_fault, state["findings"]))
            )
            counts = Counter(state["counts"]), Counter(state["sources"])
            reached = set(state["operators"]), set(state["pairs"])
            progress = state["models"], state["seconds"], state["last_round"]
            return cls(state["about"], *progress, *counts, *reached, steering)
        except (ValueError, LookupError, TypeError, zlib.error) as error:
            raise InputError(f"Cannot resume from {folder / STATE}: {error}.") from error


def _replace(path: Path, text: str) -> None:
    draft = path.with_suffix(".partial")
    draft.write_text(text, "utf-8")
    draft.replace(path)


def _line(fault: Fault) -> dict[str, Any]:
    return {
        "name": fault.name,
        "folder": f"{FINDINGS}/{fault.name}",
        "status": fault.verdict.status,
        "new": not fault.shown_by,
        "shown_by": fault.shown_by or None,
        "expected": fault.is_expected,
        "confirmed": fault.confirmed or None,
        "operators": sorted(fault.operators),
        "nodes": fault.nodes,
        "conditions": described(fault.conditions),
        "message": fault.verdict.message,
        "model": fault.model,
        "repeats": len(fault.repeats),
    }


def _stored(fault: Fault) -> dict[str, Any]:
    repeats = [(sorted(each), model) for each, model in fault.repeats.items()]
    conditions = {"conditions": sorted(fault.conditions), "repeats": repeats}
    return vars(fault) | conditions | {"verdict": fault.verdict.record()}


def _conditions(stored: list[list[Any]]) -> Conditions:
    return frozenset(Condition(*each) for each in stored)


def _fault(stored: dict[str, Any]) -> Fault:
    fault = Fault(**stored)
    fault.verdict, fault.conditions = Verdict.of_record(stored["verdict"]), _conditions(stored["conditions"])
    fault.repeats = {_conditions(each): model for each, model in stored["repeats"]}
    return fault
