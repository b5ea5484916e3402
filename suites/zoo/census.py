"""Counts what the zoo's models use, and writes the four files that follow from that. It builds the whole zoo.

Usage: python -m onnx_conformance.suites.zoo.census
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, shape_inference

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.traits import write_real_models
from onnx_conformance.oracle.evaluator import named_values
from onnx_conformance.oracle.graphs import with_initializers
from onnx_conformance.spec import census
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.nesting import foreknown
from onnx_conformance.spec.uses import Use, uses_in
from onnx_conformance.suites.graphs import as_used

from . import inventory, specimens


def with_every_type(model: ModelProto, values: Mapping[str, Any]) -> ModelProto:
    """Inference loses ranks behind a computed Reshape, and types behind a vendor's node. A run shows both."""
    model = shape_inference.infer_shapes(model)
    graph = model.graph
    ranked = [value for value in graph.value_info if value.type.tensor_type.HasField("shape")]
    settled = {value.name for value in (*ranked, *graph.output)}
    for name in (name for node in graph.node for name in node.output if name not in settled):
        if isinstance(x := values.get(name), np.ndarray):
            ranked.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
            )
    graph.ClearField("value_info")
    graph.value_info.extend(ranked)
    return model


def nodes_of(case: Case) -> Iterator[tuple[Use, specimens.Sighting | None]]:
    """Each distinct use in a model, and where that can be done its node cut out."""
    graph, parts = case.model.graph, CaseId.parse(case.id)
    made = [name for node in graph.node for name in node.output if name]
    values = with_initializers(graph, case.feeds[0]) | named_values(case.model, case.feeds[0], made)
    stored = [
        *(t.name for t in graph.initializer),
        *(n.output[0] for n in graph.node if n.op_type == "Constant"),
    ]
    origins = dict.fromkeys(foreknown(graph), "derived") | dict.fromkeys(stored, "constant")
    distinct: dict[Use, NodeProto] = {}
    for node, use in uses_in(with_every_type(case.model, values)):
        distinct.setdefault(use._replace(sources=()), node)
    for use, node in distinct.items():
        yield use, specimens.sighting(node, use, parts.version, parts.subject, values, origins)


def text_of(users: Mapping[Use, set[str]], models: int) -> str:
    """JSON with a line for each operator. `users` has the architectures that have each use."""
    tallies: dict[str, dict[str, dict[str, set[str]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(set))
    )
    for use, architectures in users.items():
        for kind, names in {"versions": [str(use.version)], "types": use.types, "traits": use.traits}.items():
            own = tallies[use.operator][kind]
            for name in names:
                own[name] |= architectures
    lines = []
    for operator, kinds in sorted(tallies.items()):
        counts = {kind: {name: len(own[name]) for name in sorted(own)} for kind, own in kinds.items()}
        total = len(set().union(*kinds["versions"].values()))
        lines.append(f"{json.dumps(operator)}: {json.dumps({'architectures': total, **counts})}")
    head = f'"format": 1, "architectures": {len(set().union(*users.values()))}, "models": {models}'
    return "{" + head + ', "operators": {\n' + ",\n".join(lines) + "\n}}\n"


def rebuild(cases: Sequence[Case]) -> None:
    users: dict[Use, set[str]] = defaultdict(set)
    sightings = []
    for case in cases:
        for use, seen in nodes_of(case):
            users[use].add(CaseId.parse(case.id).subject)
            sightings += [seen] if seen else []
    inventory.FILE.write_text(inventory.text_of(cases), encoding="utf-8")
    census.FILE.write_text(text_of(users, len(cases)), encoding="utf-8")
    write_real_models(cases)

    used: set[Hashable] = {found for seen in sightings for found in specimens.combinations(seen.use)}
    lacking = used - specimens.in_cases({(seen.use.operator, seen.use.version) for seen in sightings})
    print(
        f"{len(cases)} models have {len(used):,} combinations, of which {len(lacking):,} are in no other case."
    )
    chosen = sorted(specimens.covering(sightings, lacking), key=as_used.id_of)
    lines = (json.dumps(specimen, separators=(",", ":")) + "\n" for specimen in chosen)
    as_used.FILE.write_text("".join(lines), encoding="utf-8")
    print(f"{len(chosen)} specimens have all but {len(lacking)} of those.")


if __name__ == "__main__":
    built = (ref.build() for ref in Selection.of(["zoo"], "full").refs())
    rebuild([case for case in built if isinstance(case, Case)])
