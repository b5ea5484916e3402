"""The two neighbouring releases of a runner between which its verdict on a case changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.version import Version

from onnx_conformance.cases.case import Ref
from onnx_conformance.errors import InputError
from onnx_conformance.execution.bench import close_workers, run_batch, start_all
from onnx_conformance.results.verdicts import NO_VERDICT, Status, Verdict
from onnx_conformance.workers.runners import Runner

FORMAT = 1


@dataclass
class Bisection:
    case: str
    runner: str
    verdicts: dict[Version, Verdict] = field(default_factory=dict)
    skipped: dict[Version, str] = field(default_factory=dict)
    """The releases that could not be installed or gave no verdict, with the reason."""
    before: Version | None = None
    after: Version | None = None

    def status(self, release: Version) -> Status:
        """Where the answer is open, what the backend did."""
        return self.verdicts[release].behaviour or self.verdicts[release].status

    def record(self) -> dict[str, Any]:
        tried = [
            {
                "release": str(release),
                "status": self.status(release),
                "message": self.verdicts[release].message,
            }
            for release in sorted(self.verdicts)
        ]
        return {
            "format": FORMAT,
            "case": self.case,
            "runner": self.runner,
            "before": self.before and str(self.before),
            "after": self.after and str(self.after),
            "tried": tried,
            "skipped": [
                {"release": str(release), "reason": why} for release, why in sorted(self.skipped.items())
            ],
        }

    def text(self) -> str:
        if self.before and self.after:
            lines = [f"{self.case} changed between {self.runner} {self.before} and {self.after}."]
            for release in (self.before, self.after):
                message = next(iter(self.verdicts[release].message.splitlines()), "")
                lines.append(f"  {release}: {self.status(release)}  {message}".rstrip())
            if between := [
                str(release) for release in sorted(self.skipped) if self.before < release < self.after
            ]:
                lines.append(f"The change may be in a release that could not be tried: {', '.join(between)}.")
        else:
            tried, status = ", ".join(map(str, sorted(self.verdicts))), self.status(min(self.verdicts))
            lines = [f"No change was found: {self.case} is {status} on {self.runner} {tried}."]
        lines += [f"Skipped {release}: {why[:200]}" for release, why in sorted(self.skipped.items())]
        return "\n".join(lines)


Judge = Callable[[Version], Verdict | str]
"""A release's verdict, or why it has none."""


def judge_at(ref: Ref, runner: Runner, timeout: float) -> Verdict | str:
    try:
        [started] = start_all([runner], timeout)
        if started.problem:
            return started.problem
        [(_, row)] = run_batch([(ref, (0,))], [started], timeout)
    finally:
        close_workers()
    return (row.message or "The case does not apply to it.") if row.status in NO_VERDICT else row.verdict


def bisect(found: Bisection, releases: Sequence[Version], judge: Judge, *, has_both_ends: bool) -> Bisection:
    """Without an old end, it steps back ever further from the new one, and so finds the latest change."""

    def first_judged(candidates: Iterable[Version]) -> Version | None:
        for release in candidates:
            if release not in found.verdicts and release not in found.skipped:
                outcome = judge(release)
                if isinstance(outcome, str):
                    found.skipped[release] = outcome
                else:
                    found.verdicts[release] = outcome
            if release in found.verdicts:
                return release
        return None

    new = first_judged(reversed(releases))
    if new is None:
        reason = next(iter(found.skipped.values()), "there is none in that range")
        raise InputError(f"No release of {found.runner} could be tried: {reason}")
    old, stride = new, len(releases) if has_both_ends else 1
    while found.status(old) == found.status(new):
        earlier = [release for release in releases if release < old]
        further = first_judged(earlier[-stride:])
        if further is None and stride >= len(earlier):
            return found
        new, old, stride = old, further or old, 2 * stride
    while between := [
        release for release in releases if old < release < new and release not in found.skipped
    ]:
        middle = first_judged([between[len(between) // 2]])
        if middle is not None:
            old, new = (old, middle) if found.status(middle) == found.status(new) else (middle, new)
    return replace(found, before=old, after=new)
