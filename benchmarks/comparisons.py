"""How often `compare` is right, on the zoo's converted models, as they are and with a fault planted in each.

python benchmarks/comparisons.py [--shard 1/4] [--verbose]

A shard has whole architectures. A fault swaps one node's operator or reverses its weights. It counts if it at least
doubles the outputs' error. In every second model with a fault, all the inner tensors are renamed as well.
"""

import argparse
import logging
import random
from collections import Counter, defaultdict
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import ModelProto, numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.diagnosis.comparing import reports
from onnx_conformance.diagnosis.comparing.verdicts import compare
from onnx_conformance.diagnosis.loading import load_stored
from onnx_conformance.diagnosis.validity import label
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.nesting import foreknown, subgraphs

SWAPS = {"Add": "Sub", "Sub": "Add", "Relu": "Abs", "Sigmoid": "Tanh", "Tanh": "Sigmoid", "Erf": "Sin"}
WEIGHTED = ("Conv", "MatMul", "Gemm", "MatMulInteger", "ConvInteger", "MatMulNBits", "DequantizeLinear")
COLUMNS = ("same", "close", "different", "faults", "found", "located")


def with_a_fault(model: ModelProto, rng: random.Random) -> tuple[ModelProto, onnx.NodeProto] | None:
    faulty, known = deepcopy(model), foreknown(model.graph)
    weights = {t.name: t for t in faulty.graph.initializer if len(t.dims) > 1}
    swappable = [node for node in faulty.graph.node if node.op_type in SWAPS and node.output[0] not in known]
    weighted = [n for n in faulty.graph.node if n.op_type in WEIGHTED and weights.keys() & set(n.input)]
    if not (swappable or weighted):
        return None
    node = rng.choice([*swappable, *weighted])
    if node.op_type in SWAPS:
        node.op_type = SWAPS[node.op_type]
    else:
        tensor = next(weights[name] for name in node.input if name in weights)
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor)[::-1], tensor.name))
    return faulty, node


def rename(model: ModelProto) -> None:
    if any(any(subgraphs(node)) for node in model.graph.node):
        return
    outputs = {value.name for value in model.graph.output}
    inner = [name for node in model.graph.node for name in node.output if name and name not in outputs]
    names = {name: f"renamed_{number}" for number, name in enumerate(inner)}
    del model.graph.value_info[:]
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]


def compared(original: Case, model: ModelProto) -> reports.Document:
    with TemporaryDirectory() as folder:
        old, new, inputs = (Path(folder, name) for name in ("old.onnx", "new.onnx", "inputs.npz"))
        old.write_bytes(original.model_bytes)
        new.write_bytes(model.SerializeToString())
        np.savez(inputs, allow_pickle=False, **original.feeds[0])
        comparisons = compare(load_stored(old), load_stored(new), [inputs], None, lambda done, total: None)
    return reports.document(old, new, comparisons, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shard", default="1/1")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    number, count = map(int, arguments.shard.split("/"))
    refs = [(CaseId.parse(ref.id), ref) for ref in Selection.of(["zoo"], "full").refs()]
    chosen = sorted({parts.subject for parts, _ in refs})[number - 1 :: count]
    originals = {
        (parts.subject, parts.version, tuple(parts.values.items())): ref
        for parts, ref in refs
        if parts.scenario == "exported"
    }
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for parts, ref in refs:
        source = originals.get((parts.subject, parts.version, tuple(parts.values.items())))
        if source in (None, ref) or parts.subject not in chosen:
            continue
        assert source is not None
        original, case = source.build(), ref.build()
        if isinstance(original, Case) and isinstance(case, Case):
            tallies[parts.scenario] += tally_of(original, case, arguments.verbose)
    print(f"| Form | {' | '.join(COLUMNS)} |")
    for form, tally in [*sorted(tallies.items()), ("all", sum(tallies.values(), Counter[str]()))]:
        print(f"| {form} | {' | '.join(str(tally[column]) for column in COLUMNS)} |")


def tally_of(original: Case, case: Case, is_verbose: bool) -> Counter[str]:
    sound, rng = compared(original, case.model), random.Random(case.id)
    tally = Counter([sound["verdict"]])
    if sound["first"] and is_verbose:
        print("different", case.id, sound["first"], flush=True)
    if sound["first"] or not (planted := with_a_fault(case.model, rng)):
        return tally
    model, node = planted
    if is_renamed := rng.random() < 0.5:
        rename(model)
    found = compared(original, model)
    if found["sets"][0]["error"] > 2 * sound["sets"][0]["error"] + 1e-5:
        is_located = bool(found["first"]) and label(node) in found["first"]["nodes"]
        tally.update(faults=1, found=int(bool(found["first"])), located=int(is_located))
        if is_verbose and not is_located:
            print("missed", case.id, f"{is_renamed=}", node.op_type, label(node), found["first"], flush=True)
    return tally


if __name__ == "__main__":
    main()
