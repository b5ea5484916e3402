"""The answer to "will it run?" for each runner, predicted or found by running, as text and as JSON."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

from onnx_conformance.workers.runners import built_in_settings

JSON_FORMAT = 1
VERDICTS = ("no", "unknown", "risky", "yes")
"""The first that any reason has is the answer."""
CAVEAT = "caveat"
"""In place of a verdict, for what goes wrong only on special data."""
LIVE = "live"
"""In place of a profile."""
_SHOWN_NODES, _WIDTH = 3, 100


class Cited(NamedTuple):
    case: str
    status: str
    message: str


@dataclass(frozen=True)
class Reason:
    verdict: str
    words: str
    evidence: Sequence[Cited] = ()
    way_out: str = ""
    nodes: list[str] = field(default_factory=list)


Finding = tuple[Reason, Sequence[int]]
"""With the places of the nodes that it is about."""


@dataclass(frozen=True)
class Answer:
    reasons: Sequence[Reason]
    release: str = ""
    date: str = ""
    profile: str = ""
    caveats: Sequence[Reason] = ()

    @property
    def verdict(self) -> str:
        return min((reason.verdict for reason in self.reasons), key=VERDICTS.index, default="yes")

    @property
    def is_doubtful(self) -> bool:
        return self.verdict in ("unknown", "risky") and self.profile != LIVE

    def gravest_first(self) -> list[Reason]:
        return sorted(self.reasons, key=lambda reason: VERDICTS.index(reason.verdict))


def as_json(answers: Mapping[str, Answer], notes: Sequence[str]) -> str:
    runners = {
        name: {
            "verdict": answer.verdict,
            "release": answer.release,
            "date": answer.date,
            "profile": answer.profile,
            "reasons": list(map(_record, answer.gravest_first())),
            "caveats": list(map(_record, answer.caveats)),
            "understated": _understated(name, answer),
            "to_be_sure": f"--live --runner {_runner_of(name)}" if answer.is_doubtful else "",
        }
        for name, answer in answers.items()
    }
    return json.dumps({"format": JSON_FORMAT, "notes": notes, "runners": runners}, indent=1)


def _record(reason: Reason) -> dict[str, Any]:
    return {
        "verdict": reason.verdict,
        "reason": reason.words,
        "nodes": reason.nodes,
        "evidence": [cited._asdict() for cited in reason.evidence],
        "way_out": reason.way_out,
    }


def _understated(column: str, answer: Answer) -> str:
    """Why a model that does not run here may yet run for the backend's users."""
    return built_in_settings(column.partition(" ")[0]).understated if answer.verdict == "no" else ""


def _runner_of(column: str) -> str:
    """A column has its release in its name where the results have several."""
    return shlex.quote(column.partition(" ")[0])


def text(answers: Mapping[str, Answer], path: Path, *, are_named: bool) -> str:
    """A line for each runner. Every reason follows for those that were named or were run."""
    ordered = dict(sorted(answers.items(), key=lambda item: (-VERDICTS.index(item[1].verdict), item[0])))
    parts = ["\n".join(_table(ordered))]
    is_whole = are_named or any(answer.profile == LIVE for answer in ordered.values())
    told = {name: answer for name, answer in ordered.items() if answer.reasons or answer.caveats}
    parts += ["\n".join(_details(name, answer)) for name, answer in told.items() if is_whole]
    hints = [f"{name}: {words}" for name, answer in ordered.items() if (words := _understated(name, answer))]
    if told and not is_whole:
        example = next((name for name, answer in told.items() if answer.reasons), next(iter(told)))
        hints.append(f"--runner {_runner_of(example)} shows every reason, with its nodes and its evidence.")
    if doubtful := [_runner_of(name) for name, answer in ordered.items() if answer.is_doubtful]:
        runners = " ".join(f"--runner {name}" for name in (doubtful if are_named else doubtful[:1]))
        command = f"onnx-conformance check {shlex.quote(str(path))} --live {runners}"
        hints.append(f"To settle a `risky` or an `unknown`, run the model: {command}")
    return "\n\n".join([*parts, *["\n".join(hints)] * bool(hints)])


def _table(answers: Mapping[str, Answer]) -> Iterator[str]:
    labels = {name: f"{name} {a.release * (a.release not in name)}".strip() for name, a in answers.items()}
    width = max(map(len, labels.values()))
    for name, answer in answers.items():
        yield f"{answer.verdict:<8} {labels[name]:<{width}}  {_summary(answer)}".rstrip()


def _summary(answer: Answer) -> str:
    if not answer.reasons:
        return "; ".join(
            f"but {shorten(caveat.words, _WIDTH, placeholder=' …')}" for caveat in answer.caveats[:1]
        )
    first, *others = answer.gravest_first()
    return f"{shorten(first.words, _WIDTH, placeholder=' …')}{f' (and {len(others)} more)' * bool(others)}"


def _details(name: str, answer: Answer) -> Iterator[str]:
    yield f"{name}{f' ({answer.profile}, {answer.date})' * bool(answer.date)}"
    for reason in (*answer.gravest_first(), *answer.caveats):
        yield f"  {reason.verdict}: {reason.words}{f'; it {reason.way_out}' * bool(reason.way_out)}."
        if reason.nodes:
            more = len(reason.nodes) - _SHOWN_NODES
            yield f"    at {', '.join(map(repr, reason.nodes[:_SHOWN_NODES]))}{f' and {more:,} more' * (more > 0)}"
        for cited in reason.evidence[:1]:
            yield f"    {cited.status}  {cited.case}  {shorten(cited.message, _WIDTH)}".rstrip()
