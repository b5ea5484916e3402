"""The two kinds of work that a search hands to an executor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx_conformance.execution.bench import StartedRunner
from onnx_conformance.results.verdicts import Verdict
from onnx_conformance.search.conditions import Conditions
from onnx_conformance.search.faults import FOUND, Fault
from onnx_conformance.search.generating import generate
from onnx_conformance.search.reducing import Failure, Reduced, reduce
from onnx_conformance.search.steering import Steering, chains_of, ingredients_of
from onnx_conformance.search.trials import verdict_on


@dataclass(frozen=True)
class Outcome:
    model: int
    verdict: Verdict
    source: str
    discarded: int
    operators: set[str]
    pairs: set[str]
    triples: set[str]
    ingredients: list[str]
    conditions: Conditions
    patterns: list[Conditions]
    """Those of known faults that it has all the same."""
    failure: Failure | None


def try_models(
    tasks: Sequence[tuple[int, int, Steering]], started_runners: Sequence[StartedRunner], timeout: float
) -> list[tuple[int, Outcome | None]]:
    """A task is the seed, the model's number, and what to steer by. It has no outcome if no draft would do."""
    started, _ = started_runners
    drawn = [generate(seed, number, steering, started.runner.claim) for seed, number, steering in tasks]
    outcomes: list[tuple[int, Outcome | None]] = []
    for (_seed, number, steering), model in zip(tasks, drawn, strict=True):
        if model is None:
            outcomes.append((number, None))
            continue
        sketch, verdict = model.sketch, verdict_on(model.case, started, timeout)
        failure = Failure(number, replace(sketch), verdict) if verdict.status in FOUND else None
        reached = ({node.op_type for node in sketch.nodes}, *chains_of(sketch))
        ingredients = ingredients_of(sketch, model.conditions)
        conditions = model.conditions if failure else frozenset()
        patterns = steering.patterns_in(model.conditions)
        outcome = Outcome(
            number,
            verdict,
            model.source,
            model.discarded,
            *reached,
            ingredients,
            conditions,
            patterns,
            failure,
        )
        outcomes.append((number, outcome))
    return outcomes


def reduce_failures(
    tasks: Sequence[tuple[Failure, list[Fault]]], started_runners: Sequence[StartedRunner], timeout: float
) -> list[Reduced]:
    started, witness = started_runners
    return [reduce(failure, earlier, started, witness, timeout) for failure, earlier in tasks]
