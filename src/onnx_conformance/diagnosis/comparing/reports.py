"""A comparison as JSON, and that document as text and as a page."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from onnx_conformance.diagnosis.comparing.plot import plot_of
from onnx_conformance.diagnosis.comparing.verdicts import VERDICTS, Comparison
from onnx_conformance.diagnosis.comparing.walking import Difference, Point
from onnx_conformance.diagnosis.distances import as_share
from onnx_conformance.diagnosis.networks import Network
from onnx_conformance.diagnosis.validity import label
from onnx_conformance.errors import InputError

JSON_FORMAT = 1
Document = dict[str, Any]
_RANKED, _SHOWN = 25, 5
_NOTICEABLE = 0.1


def document(old: Path, new: Path, comparisons: Sequence[Comparison], runner: str | None) -> Document:
    """The details are those of the set of inputs on which the models are furthest apart."""
    worst = max(comparisons, key=lambda each: (VERDICTS.index(each.verdict), _error_of(each)))
    network = worst.network
    differences = [_difference(network, difference) for difference in worst.differences]
    points = [*worst.points, *(d.point for d in worst.differences if d.point.depth)]
    points = sorted(set(points), key=lambda point: (point.depth, point.place))
    ranked = sorted((point for point in points if point.added), key=lambda point: -point.added)
    return {
        "format": JSON_FORMAT,
        "old": str(old),
        "new": str(new),
        "runner": runner,
        "verdict": worst.verdict,
        "types": worst.types,
        "first": differences[0] if differences else None,
        "differences": differences,
        "outputs": [
            {
                "name": o.name,
                "error": o.error,
                "largest_difference": o.largest,
                "error_on_runner": o.on_runner,
            }
            for o in worst.outputs
        ],
        "overflows": list(_overflows(comparisons)),
        "notes": list(dict.fromkeys(note for each in comparisons for note in each.notes)),
        "inputs": _name_of(worst),
        "sets": [{"inputs": _name_of(c), "verdict": c.verdict, "error": _error_of(c)} for c in comparisons],
        "ranking": [_point(network, point) for point in ranked[:_RANKED]],
        "tensors": [_point(network, point) for point in points],
    }


def _overflows(comparisons: Sequence[Comparison]) -> Iterator[Document]:
    overflows = {place: words for each in comparisons for place, words in each.overflows.items()}
    blamed = {place for each in comparisons for difference in each.differences for place in difference.places}
    for place, words in sorted(overflows.items()):
        harmless = " No difference starts there on these inputs." * (place not in blamed)
        node = label(comparisons[0].network.nodes[place])
        yield {"node": node, "message": f"The new model {words}.{harmless}"}


def _name_of(comparison: Comparison) -> str | None:
    return str(comparison.inputs) if comparison.inputs else None


def _error_of(comparison: Comparison) -> float:
    return max((output.error for output in comparison.outputs), default=math.inf)


def _point(network: Network, point: Point) -> Document:
    node = network.nodes[point.place]
    return {
        "node": label(node),
        "operator": node.op_type,
        "tensor": point.name,
        "old_tensor": point.old,
        "depth": point.depth,
        "added": point.added,
        "carried": point.carried,
        "clipped": point.is_clipped,
    }


def _difference(network: Network, difference: Difference) -> Document:
    nodes, point = [network.nodes[place] for place in difference.places], difference.point
    words = difference.words or (
        f"Given the old model's values, {point.name!r} is off by {as_share(point.added)}. "
        f"Rounding explains at most {as_share(difference.explained)}"
    )
    return {
        "nodes": [label(node) for node in nodes],
        "operators": [node.op_type for node in nodes],
        "tensor": point.name,
        "old_tensor": point.old or None,
        "added": point.added,
        "explained": difference.explained,
        "message": f"{words}.",
    }


def as_json(found: Document) -> str:
    """JSON has no infinity, so an error without measure is null."""
    return json.dumps(json.loads(json.dumps(found), parse_constant=lambda _: None), indent=1)


def headline(found: Document) -> str:
    if found["verdict"] == "same":
        return "The models agree to within rounding."
    if found["verdict"] == "close":
        types = " and ".join(found["types"])
        explained = f"Rounding{f' to {types}' * bool(types)} explains every difference."
        error = max(output["error"] for output in found["outputs"])
        warning = f" It adds up to {as_share(error)}, so measure the accuracy on your task."
        return explained + warning * (error > _NOTICEABLE)
    return "The models differ by more than rounding."


def text(found: Document) -> str:
    blocks = [
        [f"{found['verdict']}  {headline(found)}"],
        list(_differences(found)),
        [*(overflow["message"] for overflow in found["overflows"][:_SHOWN]), *found["notes"]],
        list(_outputs(found)),
        list(_ranking(found)),
        list(_sets(found)),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _differences(found: Document) -> Iterator[str]:
    for number, difference in enumerate(found["differences"][:_SHOWN]):
        nodes = list(zip(difference["operators"], difference["nodes"], strict=True))
        where = "one node" if len(nodes) == 1 else f"these {len(nodes)} nodes"
        if nodes:
            yield f"{'Another difference' if number else 'It'} starts at {where}:"
        yield from (f"  {operator} {name!r}" for operator, name in nodes[:8])
        yield from [f"  and {len(nodes) - 8} more"] * (len(nodes) > 8)
        yield f"{'  ' * bool(nodes)}{difference['message']}"
    if (more := len(found["differences"]) - _SHOWN) > 0:
        yield f"And {more:,} more, which --format json lists."


def _outputs(found: Document) -> Iterator[str]:
    outputs = sorted(found["outputs"], key=lambda output: -output["error"])
    if outputs:
        yield "Error of the outputs (root mean square, relative to the old model's):"
    for output in outputs[:_SHOWN]:
        remarks = []
        if largest := output["largest_difference"]:
            remarks.append(f"largest difference {largest:.2g}")
        elif output["error"]:
            remarks.append(
                "another shape, or not finite" if output["error"] > 1 else "of its elements differ"
            )
        if output["error_on_runner"] is not None:
            remarks.append(f"{as_share(output['error_on_runner'])} on {found['runner']}")
        yield f"  {as_share(output['error']):>8}  {output['name']}  {'; '.join(remarks)}".rstrip()
    if len(outputs) > _SHOWN:
        yield f"  and {len(outputs) - _SHOWN:,} more, with no greater error"


def _ranking(found: Document) -> Iterator[str]:
    if found["verdict"] == "same":
        return
    greatest = max((point["added"] for point in found["ranking"] if point["added"] < math.inf), default=0)
    shown = [point for point in found["ranking"][:_SHOWN] if point["added"] >= greatest / 1000]
    if shown:
        yield "The nodes that add the most error:"
    for point in shown:
        clips = "  (values exceed its range)" * point["clipped"]
        yield f"  {as_share(point['added']):>8}  {point['operator']} {point['node']!r}{clips}"


def _sets(found: Document) -> Iterator[str]:
    if found["inputs"] is None:
        yield "The inputs were made up. Give real ones with --inputs FILE.npz."
    if len(found["sets"]) > 1:
        yield f"That is on {found['inputs']}, the worst of {len(found['sets'])} sets of inputs:"
        yield from (f"  {s['verdict']:<9} {as_share(s['error']):>8}  {s['inputs']}" for s in found["sets"])


def require_free(folder: Path | None) -> None:
    """An earlier report may be replaced, and nothing else."""
    if folder and (folder / "index.html").exists() and not (folder / "compare.json").exists():
        raise InputError(f"{folder} has an index.html that is no comparison. Choose another --out.")


def write(found: Document, folder: Path) -> Path:
    """Returns the page, which needs no other file."""
    pages = Environment(
        loader=PackageLoader("onnx_conformance.diagnosis"), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["share"] = as_share
    page = pages.get_template("comparison.html.jinja").render(
        found, headline=headline(found), plot=plot_of(found["tensors"], found["differences"])
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "compare.json").write_text(as_json(found) + "\n", "utf-8")
    (folder / "index.html").write_text(page, "utf-8")
    return folder / "index.html"
