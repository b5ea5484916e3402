"""A page for each runner: the fixes that would gain most, its faults, its releases, its trend and its changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from onnx_conformance.analysis import capabilities, changes, wording
from onnx_conformance.analysis.faults import GRAVEST_FIRST, Fault
from onnx_conformance.analysis.table import counts
from onnx_conformance.results.history import Point
from onnx_conformance.results.verdicts import MISMATCHES
from onnx_conformance.spec.types import in_type_order
from onnx_conformance.website.charts import chart
from onnx_conformance.website.faults import Alike
from onnx_conformance.website.overview import Overview, Page
from onnx_conformance.website.release_pages import releases_of

_SHOWN_FAULTS = 25


def _on_the_same_cases(points: Sequence[Point]) -> list[Point]:
    """The complete runs that have the last one's profile and number of cases. A trend joins no others."""
    kinds = [(point.profile, sum(point.counts.values())) for point in points]
    return [
        point for point, kind in zip(points, kinds, strict=True) if kind == kinds[-1] and point.is_complete
    ]


def _across_operators(fault: Fault) -> object:
    """What the faults of several operators share if they have one cause."""
    if fault.symptom.gist:
        return fault.symptom
    if fault.is_of_models:
        return fault.symptom, "" if fault.is_beside else fault.operator
    is_of_its_operator = fault.status in MISMATCHES and not fault.special
    return fault.symptom, wording.circumstances(fault), fault.operator * is_of_its_operator


def runner_pages(site: Overview) -> Iterator[Page]:
    grouped: dict[str, dict[object, Alike]] = defaultdict(lambda: defaultdict(Alike))
    for fault in site.faults.gravest_first:
        grouped[fault.runner][_across_operators(fault)].append(site.shown_faults[fault.number])
    refusable = counts(site.table[site.table["may_refuse"]], ["runner"]).to_dict("index")
    types = site.type_support

    for name, listed in site.columns.items():
        faults = sorted(grouped[name].values(), key=lambda alike: alike.place)
        points = site.history.points.get(name, [])
        alike = _on_the_same_cases(points)
        given = {
            "listed": listed,
            "faults": {
                status: [f for f in faults if f[0].fault.status == status] for status in GRAVEST_FIRST
            },
            "refusable": refusable.get(name, {}),
            "most": _SHOWN_FAULTS,
            "fixes": site.fixes.get(name, []),
            "releases": releases_of(site, site.timelines[name]) if name in site.timelines else [],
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
            for record in tensors.itertuples():
                operators[str(record.operator)][str(record.type)] = record
            given = {"listed": listed, "operators": operators, "types": in_type_order(tensors["type"])}
            yield f"types/{listed.slug}.html", "types.html", given | {"meanings": capabilities.TYPE_VERDICTS}
