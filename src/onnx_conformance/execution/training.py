"""The verdicts on `training_info`: run through our driver, run by the backend itself, and kept by a transformer.

Each graph is judged from the state that the backend itself reached before it. So errors do not compound, a random
initialization can be followed, and a failure names its step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, ValueInfoProto, numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.folders import within_tolerances
from onnx_conformance.execution import transformers
from onnx_conformance.execution.judge import judge, tidy
from onnx_conformance.oracle import Answer, Arithmetic, Expected, UnknownOperatorError, best_values, evaluate
from onnx_conformance.oracle.arithmetic import AS_DECLARED
from onnx_conformance.results.rows import Row, Status
from onnx_conformance.spec.training_info import Feeds, Stage, assigned, drive, feeds_of, schedule, with_graph
from onnx_conformance.spec.training_validity import training_info_problems
from onnx_conformance.spec.values import Value, serialize, type_of
from onnx_conformance.workers.worker import Reply, Worker

INAPPLICABLE = Reply("inapplicable")


class StoppedError(Exception):
    """Training cannot go on, and this is the case's row."""

    def __init__(self, row: Row) -> None:
        self.row = row


def at(where: object, row: Row) -> Row:
    return replace(row, message=tidy(f"{where}: {row.message}")) if row.status is not Status.PASS else row


@dataclass(frozen=True)
class Training:
    batches: Sequence[Feeds]
    """One for each iteration."""
    spell_out: Callable[[ModelProto], ModelProto] = lambda plain: plain
    """Gives the oracle a model of the same meaning, where it has too many weights to difference."""

    def __call__(self, case: Case, worker: Worker, timeout: float) -> Row:
        raise NotImplementedError

    def by_oracle(self, plain: ModelProto, feeds: dict[str, Value]) -> list[Value]:
        return best_values(self.spell_out(plain), feeds)

    def stage_case(self, case: Case, plain: ModelProto, feeds: dict[str, Value]) -> Case:
        judged = self.spell_out(plain)
        return replace(
            case,
            model=plain,
            feeds=[feeds],
            answers=[evaluate(judged, feeds, steady_shapes=True)],
            lenient=lambda _, arithmetic: evaluate(judged, feeds, arithmetic),
        )

    def files(self, model: ModelProto) -> dict[str, bytes]:
        """Each iteration's batch, and the model as the oracle leaves it after that iteration."""
        files = {}
        for step in drive(model, self.batches, self.by_oracle, initialize=True):
            number = step.stage.iteration
            folder = "training/initialization" if number is None else f"training/iteration_{number}"
            files[f"{folder}/after.onnx"] = step.model.SerializeToString()
            for index, (name, value) in enumerate(() if number is None else self.batches[number].items()):
                files[f"{folder}/input_{index}.pb"] = serialize(value, name, type_of(value))
        return files


class Driven(Training):
    def __call__(self, case: Case, worker: Worker, timeout: float) -> Row:
        if worker.runner.role == "transformer":
            return judge(case, INAPPLICABLE)
        places = [
            *(stage for stage, _ in schedule(case.model, self.batches, initialize=True)),
            "after training",
        ]
        rows: list[Row] = []

        def run(plain: ModelProto, feeds: dict[str, Value]) -> list[Value]:
            reply = worker.run(plain.SerializeToString(), [feeds], timeout)
            judged = self.stage_case(case, plain, feeds) if reply.outcome == "outputs" else case
            rows.append(at(places[0], judge(judged, reply)))
            if rows[-1].status not in (Status.PASS, Status.IMPRECISE):
                raise StoppedError(rows[-1])
            return list(reply.outputs[0])

        model = case.model
        try:
            for step in drive(model, self.batches, run, initialize=True):
                model = step.model
                del places[0]
            run(with_graph(model, model.graph), case.feeds[0])
        except StoppedError as stopped:
            return stopped.row
        return _worst(rows)


class Native(Training):
    def __call__(self, case: Case, worker: Worker, timeout: float) -> Row:
        if worker.runner.role == "transformer":
            return judge(case, INAPPLICABLE)
        reply = worker.call("train", [case.model_bytes, list(self.batches)], timeout)
        if reply.outcome == "inapplicable":
            reply = Reply(
                "unsupported", "The runner has no way to execute training_info: it defines no `train`."
            )
        return _worst(list(self._rows(case, reply.outputs[0]))) if reply.outputs else judge(case, reply)

    def _rows(self, case: Case, saved: object) -> Iterator[Row]:
        model, stages = case.model, list(schedule(case.model, self.batches, initialize=True))
        if not isinstance(saved, list) or [type(each) for each in saved] != [bytes] * len(stages):
            yield judge(
                case, Reply("wrong", f"Expected {len(stages)} models as bytes, one after each graph.")
            )
            return
        for (stage, batch), checkpoint in zip(stages, saved, strict=True):
            names = list(stage.initializers(model))
            try:
                found = stage.initializers(onnx.load_from_string(checkpoint))
                values = {name: numpy_helper.to_array(found[name]) for name in names}
            except (DecodeError, LookupError, ValueError, TypeError) as error:
                yield at(
                    stage, judge(case, Reply("wrong", f"The saved model cannot be read back: {error!r}"))
                )
                return
            reply = Reply("outputs", outputs=[list(values.values())])
            yield (row := at(stage, judge(self._state_case(case, model, stage, batch), reply)))
            if row.status not in (Status.PASS, Status.IMPRECISE):
                return
            model = assigned(model, stage, values)

    def _state_case(self, case: Case, model: ModelProto, stage: Stage, batch: Feeds) -> Case:
        """A case whose outputs are the initializers after the stage. Those that it does not bind must not move."""
        plain, bindings, before = stage.model(model), stage.bindings(model), stage.initializers(model)
        feeds = feeds_of(stage, plain, batch) if bindings else {}

        def state(_: int, arithmetic: Arithmetic) -> Answer:
            answer = evaluate(self.spell_out(plain), feeds, arithmetic) if bindings else Answer([])
            outputs = dict(zip((output.name for output in plain.graph.output), answer.outputs, strict=False))
            results = [
                outputs[bindings[name]] if name in bindings else Expected(numpy_helper.to_array(tensor))
                for name, tensor in before.items()
            ]
            return Answer(results, answer.unspecified)

        shown = ModelProto(graph=GraphProto(output=[ValueInfoProto(name=name) for name in before]))
        return replace(case, model=shown, feeds=[{}], answers=[state(0, AS_DECLARED)], lenient=state)


class Preserved(Training):
    """A transformer may rename and rearrange, so the two models are compared by what training makes of them."""

    def __call__(self, case: Case, worker: Worker, timeout: float) -> Row:
        if worker.runner.role != "transformer":
            return judge(case, INAPPLICABLE)
        narrows = worker.runner.settings.transformer.narrows_to_float16
        reply = worker.run(case.model_bytes, [], timeout)
        row = transformers.judge_transformed(case, reply, transformers.narrowed(case) if narrows else None)
        if row.status not in (Status.PASS, Status.IMPRECISE):
            return row
        model = onnx.load_from_string(reply.model)
        if not model.training_info:
            return judge(case, Reply("wrong", "training_info: it was dropped without a word."))
        if problems := training_info_problems(model) or _lost_functions(case.model, model):
            return judge(
                case, Reply("wrong", "\n".join(["training_info: it is no longer valid.", *problems]))
            )
        try:
            actual = self._predictions(model, case.feeds[0])
        except UnknownOperatorError as error:
            return judge(case, Reply("harness_error", f"training_info: {error}"))
        except Exception as error:
            return judge(case, Reply("wrong", f"training_info: it can no longer be run: {error!r}"))
        share = 2e-2 if narrows else 1e-4
        expected = [
            within_tolerances(y, type_of(y), 0, share * float(np.abs(y).max()))
            for y in self._predictions(case.model, case.feeds[0])
        ]
        trained = replace(case, answers=[Answer(expected)], lenient=None)
        verdict = judge(trained, Reply("outputs", outputs=[actual]))
        return _worst([row, at("training_info: it trains to another model", verdict)])

    def _predictions(self, model: ModelProto, feeds: dict[str, Value]) -> list[Value]:
        *_, last = drive(model, self.batches, self.by_oracle, initialize=True)
        return best_values(last.model, feeds)


def _lost_functions(before: ModelProto, after: ModelProto) -> list[str]:
    return [
        f"training_info[{entry}] {call}"
        for entry, info in enumerate(after.training_info)
        for call in transformers.lost_calls(before, after, (*info.initialization.node, *info.algorithm.node))
    ]


def _worst(rows: Sequence[Row]) -> Row:
    return max(rows, key=lambda row: list(Status).index(row.status))
