"""How often the zoo catches one wrong node, in each form. docs/zoo.md has the figures.

Usage: python benchmarks/zoo_mutants.py [QUERY]... [--trials N] [--seed S]

A trial takes a model, picks one of the nodes that compute floats from its inputs, and spoils that node's result in one
of three ways. The oracle runs the spoiled model, and the outputs are held to the case's bounds.
"""

from __future__ import annotations

import argparse
import random
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from onnx import ModelProto, numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.judging.agreement import results
from onnx_conformance.oracle import Expected
from onnx_conformance.oracle.evaluator import best_values, named_values
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.nesting import foreknown
from onnx_conformance.spec.types import Array, is_float
from onnx_conformance.spec.values import Value

FAULTS: dict[str, Callable[[Array], Array]] = {
    "misplaced": lambda y: np.roll(y, 1),  # An index that is off by one.
    "unfinished": lambda y: np.where(np.arange(y.size).reshape(y.shape) < y.size // 2, y, 0),
    "a quarter too large": lambda y: 1.25 * y,
}
NO_EFFECT = 1e-4
"""A fault that moves no output by this share of its size is none, as a factor in front of a normalization is none."""


def spoiled(model: ModelProto, name: str, result: Array) -> ModelProto:
    """The model with `result` in place of what a node gives."""
    mutant = ModelProto.FromString(model.SerializeToString())
    node = next(node for node in mutant.graph.node if name in node.output)
    node.output[list(node.output).index(name)] = "unread"
    mutant.graph.initializer.append(numpy_helper.from_array(result, name))
    return mutant


def trials(case: Case, count: int, chance: random.Random) -> Iterator[tuple[str, str]]:
    """Each fault, and whether it was `caught`, `missed` or of `no effect`."""
    model, feeds, expected = case.model, case.feeds[0], results(case.answers[0].plain)
    known = foreknown(model.graph)
    names = [node.output[0] for node in model.graph.node if node.output[0] not in known]
    values = named_values(model, feeds, names)
    floats = [name for name, y in values.items() if isinstance(y, np.ndarray) and is_float(y.dtype)]
    for _ in range(count if floats else 0):
        for fault, spoil in FAULTS.items():
            name = chance.choice(floats)
            with np.errstate(all="ignore"):
                mutant = spoiled(model, name, np.asarray(spoil(values[name]), values[name].dtype))
            yield fault, _end_of(mutant, feeds, expected)


def _end_of(mutant: ModelProto, feeds: dict[str, Value], expected: list[Expected]) -> str:
    try:
        pairs = list(zip(expected, results(best_values(mutant, feeds)), strict=True))
    except (ValueError, IndexError):  # The node computed a size, and a backend would raise too.
        return "caught"
    if any(y.shape != own.value.shape or own.rejects(y).any() for own, y in pairs):
        return "caught"
    return "missed" if any(_has_moved(own.value, y) for own, y in pairs) else "no effect"


def _has_moved(right: Array, y: Array) -> bool:
    return is_float(y.dtype) and bool(np.abs(y - right).max() > NO_EFFECT * np.abs(right).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", default=["zoo"])
    parser.add_argument("--trials", type=int, default=2, help="for each model and fault")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    tally: Counter[tuple[str, str, str]] = Counter()
    for ref in Selection.of(asked.queries, "full").refs():
        case = ref.build()
        if isinstance(case, Case) and not case.unspecified:
            form, chance = CaseId.parse(ref.id).scenario, random.Random(f"{asked.seed} {ref.id}")
            tally.update((form, *trial) for trial in trials(case, asked.trials, chance))

    def share(form: str, *faults: str) -> str:
        caught, missed = (sum(tally[form, fault, end] for fault in faults) for end in ("caught", "missed"))
        return f"{caught / max(caught + missed, 1):.1%}"

    print(f"| Form | Trials | No effect | Caught | {' | '.join(FAULTS)} |\n|---|{'--:|' * (3 + len(FAULTS))}")
    for form in sorted({form for form, _, _ in tally}):
        total = sum(count for key, count in tally.items() if key[0] == form)
        idle = sum(tally[form, fault, "no effect"] for fault in FAULTS)
        shares = [share(form, *FAULTS), *(share(form, fault) for fault in FAULTS)]
        print(f"| `{form}` | {total:,} | {idle} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
