"""What `check` says of models that are no part of its evidence, beside what happens. docs/models.md has the figures.

python benchmarks/real_models.py [--results RUN]... [--runner R]... [--family NAME]...
python benchmarks/real_models.py [--results RUN]... [--runner R]... MODEL.onnx...

The first answers for each family of the zoo without that family's results, and without any node that was cut out of the
zoo. It runs nothing. The second runs the models, each on the MODEL.npz beside it if there is one. A model runs right if
its outputs are within 1% of their size of those of onnxruntime without optimizations.
"""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from zoo_twins import RUNNERS, SECONDS, nudged, status_of

from onnx_conformance.cases.catalogue import find
from onnx_conformance.diagnosis.answers import Answer
from onnx_conformance.diagnosis.check import Question
from onnx_conformance.diagnosis.inputs import feeds_for
from onnx_conformance.diagnosis.loading import load_structure, load_whole
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.forecast import Forecast
from onnx_conformance.diagnosis.predicting.gathering import gather
from onnx_conformance.diagnosis.predicting.needs import Needs
from onnx_conformance.locations import shipped
from onnx_conformance.spec.uses import decode
from onnx_conformance.suites.zoo.architectures import ModelRef
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.worker import Worker

_CUT_OUT = ("as_used", "as_derived")
_OUTCOMES = {"pass": Outcome.RIGHT, "wrong": Outcome.WRONG}


class Pair(NamedTuple):
    model: str
    runner: str
    answer: Answer
    outcome: Outcome

    @property
    def grade(self) -> str:
        """A `no` is mistaken for a model that gives any answer, even a wrong one."""
        foretold = {"yes": Outcome.RIGHT, "no": Outcome.NO_ANSWER}.get(self.answer.verdict)
        verdict = self.answer.verdict
        return (
            verdict
            if foretold is None
            else f"{verdict}, {'right' if foretold == self.outcome else 'mistaken'}"
        )


def left_out(everyone: Sequence[Evidence], wanted: Sequence[str]) -> Iterator[Pair]:
    examples = everyone[0].examples
    is_cut_out = np.array([case.scenario in _CUT_OUT for case in examples.ids])
    families: dict[str, dict[int, Question]] = defaultdict(dict)
    for case in np.flatnonzero(everyone[0].is_real).tolist():
        ref, uses = find(examples.ids[case].text), decode(examples.texts[case])
        assert isinstance(ref, ModelRef)
        if uses and (ref.model.recipe.family in wanted or not wanted) and (stored := ref.stored()):
            labels = [use.operator for use in uses]
            families[ref.model.recipe.family][case] = Question(uses, labels, Needs(stored[0]))
    for evidence in everyone:
        for questions in families.values():
            hidden = is_cut_out.copy()
            hidden[list(questions)] = True
            forecast = Forecast(evidence.without(hidden))
            for case, question in questions.items():
                if outcome := Outcome(evidence.outcomes[case]):
                    yield Pair(
                        examples.ids[case].text, evidence.column.name, question.answer(forecast), outcome
                    )


def outcomes_of(paths: Sequence[Path], names: Sequence[str]) -> Iterator[tuple[Path, str, Outcome]]:
    reference, *workers = (Worker(r, prepare(r)) for r in map(resolve, ("onnxruntime:unoptimized", *names)))
    for path in paths:
        model, inputs = load_whole(path), path.with_suffix(".npz")
        data, feeds = model.SerializeToString(), feeds_for(model, inputs if inputs.exists() else None)
        truth = reference.run(data, [feeds, nudged(feeds)], SECONDS)
        if truth.outcome != "outputs":
            raise SystemExit(f"{path} needs other inputs: {truth.message}")
        for name, worker in zip(names, workers, strict=True):
            status = status_of(worker.run(data, [feeds], SECONDS), *truth.outputs)
            yield path, name, _OUTCOMES.get(status, Outcome.NO_ANSWER)
    for worker in (reference, *workers):
        worker.close()


def tried(everyone: Sequence[Evidence], outcomes: Iterable[tuple[Path, str, Outcome]]) -> Iterator[Pair]:
    forecasts = {evidence.column.name: Forecast(evidence) for evidence in everyone}
    questions: dict[Path, Question] = {}
    for path, name, outcome in outcomes:
        if path not in questions:
            questions[path] = Question.about(load_structure(path))
        yield Pair(str(path), name, questions[path].answer(forecasts[name]), outcome)


def table(pairs: Iterable[Pair]) -> str:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for pair in pairs:
        tallies[pair.runner][pair.grade] += 1
    tallies["all"] = sum(tallies.values(), Counter())
    grades = ("yes, right", "no, right", "yes, mistaken", "no, mistaken", "risky", "unknown")
    lines = [f"| Runner | Pairs | {' | '.join(grades)} | Committed | Mistaken |", f"|---|{'--:|' * 9}"]
    for name, tally in tallies.items():
        counts, total = [tally[grade] for grade in grades], tally.total()
        shares = f"{sum(counts[:4]) / total:.1%} | {sum(counts[2:4]) / total:.1%}"
        lines.append(f"| {name} | {total} | {' | '.join(map(str, counts))} | {shares} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--results", action="append", type=Path)
    parser.add_argument("--runner", action="append")
    parser.add_argument("--family", action="append", default=[])
    arguments = parser.parse_args()
    everyone = gather(arguments.results or [shipped("reports")], arguments.runner or RUNNERS, None)
    if arguments.models:
        names = [evidence.column.name for evidence in everyone]
        print(table(tried(everyone, outcomes_of(arguments.models, names))))
    else:
        print(table(left_out(everyone, arguments.family)))


if __name__ == "__main__":
    main()
