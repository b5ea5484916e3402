"""A page for each runner: its failures by cause, the fixes that would gain most, its trend and its changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from onnx_conformance.analysis import capabilities, changes, scores
from onnx_conformance.analysis.causes import ABOUT_VALUES
from onnx_conformance.analysis.table import counts
from onnx_conformance.results.history import Point
from onnx_conformance.spec.types import in_type_order
from onnx_conformance.website.charts import chart
from onnx_conformance.website.examples import GRAVEST_FIRST, Finding
from onnx_conformance.website.overview import Overview, Page

_SHOWN_FIXES = 10
_SHOWN_CAUSES = 25


@dataclass(frozen=True)
class Cause:
    """The findings of several operators that have one cause."""

    findings: Sequence[Finding]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def count(self) -> int:
        return sum(finding.count for finding in self.findings)

    @property
    def operators(self) -> list[str]:
        return sorted({finding.operator for finding in self.findings})


@dataclass
class Fix:
    status: str
    cause: str
    operators: list[str] = field(default_factory=list)
    gain: float = 0


def _fixes(site: Overview) -> dict[str, list[Fix]]:
    found: dict[str, dict[tuple[str, str], Fix]] = defaultdict(dict)
    gains = scores.gains(site.blamed, site.explained["status"] + " " + site.explained["cause"])
    for (runner, operator, words), gain in zip(gains.index.tolist(), gains, strict=True):
        status, cause = words.split(" ", 1)
        fix = found[runner].setdefault((words, operator * (status in ABOUT_VALUES)), Fix(status, cause))
        fix.operators.append(operator)
        fix.gain += gain
    return {
        runner: sorted(own.values(), key=lambda fix: -fix.gain)[:_SHOWN_FIXES]
        for runner, own in found.items()
    }


def _on_the_same_cases(points: Sequence[Point]) -> list[Point]:
    """The complete runs that have the last one's profile and number of cases. A trend joins no others."""
    kinds = [(point.profile, sum(point.counts.values())) for point in points]
    return [
        point for point, kind in zip(points, kinds, strict=True) if kind == kinds[-1] and point.is_complete
    ]


def runner_pages(site: Overview) -> Iterator[Page]:
    grouped: dict[str, dict[tuple[str, str], list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for finding in (finding for own in site.findings.values() for finding in own):
        # A wrong answer has no message to go by, so its operator stands for its cause.
        cause = finding.operator if finding.status in ABOUT_VALUES else finding.cause
        grouped[finding.runner][finding.status, cause].append(finding)
    refusable = counts(site.table[site.table["may_refuse"]], ["runner"]).to_dict("index")
    fixes, types = _fixes(site), site.type_support

    for name, listed in site.columns.items():
        causes = sorted(map(Cause, grouped[name].values()), key=lambda cause: -cause.count)
        points = site.history.points.get(name, [])
        alike = _on_the_same_cases(points)
        given = {
            "listed": listed,
            "causes": {status: [c for c in causes if c.first.status == status] for status in GRAVEST_FIRST},
            "refusable": refusable.get(name, {}),
            "most": _SHOWN_CAUSES,
            "fixes": fixes.get(name, []),
            "points": points,
            "alike": alike,
            "trend": chart({"share, in percent": [100 * p.score for p in alike]}) if alike[1:] else None,
            "changes": site.history.changes.get(name, {}),
            "kinds": changes.KINDS,
            "has_types": name in types,
        }
        yield listed.page, "runner.html", given
        if name in types:
            tensors = types[name][~types[name]["type"].str.contains("-")]
            operators: dict[str, dict[str, object]] = defaultdict(dict)
            for record in tensors.to_dict("records"):
                operators[record["operator"]][record["type"]] = record
            given = {"listed": listed, "operators": operators, "types": in_type_order(tensors["type"])}
            yield f"types/{listed.slug}.html", "types.html", given | {"meanings": capabilities.TYPE_VERDICTS}
