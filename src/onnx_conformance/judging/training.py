"""The examiners of `training_info`: run through our driver, run by the backend itself, and kept by a transformer.

Each graph is judged from the state that the backend itself reached before it. So errors do not compound, a random
initialization can be followed, and a failure names its step.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, ValueInfoProto, numpy_helper

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.exercises import TrainingCase
from onnx_conformance.cases.folders import within_tolerances
from onnx_conformance.judging import transformers
from onnx_conformance.judging.models import failure, gravest, judge, judge_outputs
from onnx_conformance.oracle import Answer, Arithmetic, Expected, UnknownOperatorError, best_values, evaluate
from onnx_conformance.oracle.arithmetic import AS_DECLARED
from onnx_conformance.results.verdicts import Stage, Status, Verdict
from onnx_conformance.spec.training_info import Feeds, assigned, drive, feeds_of, schedule, with_graph
from onnx_conformance.spec.training_info import Stage as TrainingStage
from onnx_conformance.spec.training_validity import training_info_problems
from onnx_conformance.spec.values import Value, type_of
from onnx_conformance.workers.worker import Reply, Worker

_GOES_ON = (Status.PASS, Status.IMPRECISE)


class StoppedError(Exception):
    """Training cannot go on, and this is the verdict. None means that the case does not apply to the runner."""

    def __init__(self, verdict: Verdict | None) -> None:
        self.verdict = verdict


def judge_graph(case: TrainingCase, plain: ModelProto, feeds: dict[str, Value], reply: Reply) -> Verdict:
    """The verdict on one graph of the training, which was run as a model of its own."""
    if reply.outcome == "inapplicable":
        raise StoppedError(None)
    if reply.outcome != "outputs":
        return failure(reply)
    judged = case.training.spell_out(plain)
    of_graph = replace(
        case,
        model=plain,
        feeds=[feeds],
        answers=[evaluate(judged, feeds, steady_shapes=True)],
        lenient=lambda _, arithmetic: evaluate(judged, feeds, arithmetic),
    )
    return judge(of_graph, reply)


def examine_driven(case: TrainingCase, worker: Worker, timeout: float) -> Verdict | None:
    batches = case.training.batches
    places = [*(stage for stage, _ in schedule(case.model, batches, initialize=True)), "after training"]
    verdicts: list[Verdict] = []

    def run(plain: ModelProto, feeds: dict[str, Value]) -> list[Value]:
        reply = worker.run(plain.SerializeToString(), [feeds], timeout)
        verdicts.append(judge_graph(case, plain, feeds, reply).at(places[0]))
        if verdicts[-1].status not in _GOES_ON:
            raise StoppedError(verdicts[-1])
        return list(reply.outputs[0])

    model = case.model
    try:
        for step in drive(model, batches, run, initialize=True):
            model = step.model
            del places[0]
        run(with_graph(model, model.graph), case.feeds[0])
    except StoppedError as stopped:
        return stopped.verdict
    return gravest(verdicts)


def examine_native(case: TrainingCase, worker: Worker, timeout: float) -> Verdict:
    reply = worker.call("train", [case.model_bytes, list(case.training.batches)], timeout)
    if reply.outcome == "inapplicable":
        return Verdict(
            Status.UNSUPPORTED, "The runner has no way to execute training_info: it defines no `train`."
        )
    if reply.outcome != "outputs":
        return failure(reply)
    return gravest(_judge_checkpoints(case, reply.outputs[0]))


def _judge_checkpoints(case: TrainingCase, saved: object) -> Iterator[Verdict]:
    model, stages = case.model, list(schedule(case.model, case.training.batches, initialize=True))
    if not isinstance(saved, list) or [type(each) for each in saved] != [bytes] * len(stages):
        yield Verdict(Status.WRONG, f"Expected {len(stages)} models as bytes, one after each graph.")
        return
    for (stage, batch), checkpoint in zip(stages, saved, strict=True):
        names = list(stage.initializers(model))
        try:
            found = stage.initializers(onnx.load_from_string(checkpoint))
            values = {name: numpy_helper.to_array(found[name]) for name in names}
        except (DecodeError, LookupError, ValueError, TypeError) as error:
            yield Verdict(Status.WRONG, f"The saved model cannot be read back: {error!r}").at(stage)
            return
        verdict = judge_outputs(_state_case(case, model, stage, batch), [list(values.values())])
        yield verdict.at(stage)
        if verdict.status not in _GOES_ON:
            return
        model = assigned(model, stage, values)


def _state_case(case: TrainingCase, model: ModelProto, stage: TrainingStage, batch: Feeds) -> Case:
    """A case whose outputs are the initializers after the stage. Those that it does not bind must not move."""
    plain, bindings, before = stage.model(model), stage.bindings(model), stage.initializers(model)
    feeds = feeds_of(stage, plain, batch) if bindings else {}

    def state(_: int, arithmetic: Arithmetic) -> Answer:
        answer = evaluate(case.training.spell_out(plain), feeds, arithmetic) if bindings else Answer([])
        outputs = dict(zip((output.name for output in plain.graph.output), answer.outputs, strict=False))
        results = [
            outputs[bindings[name]] if name in bindings else Expected(numpy_helper.to_array(tensor))
            for name, tensor in before.items()
        ]
        return Answer(results, answer.unspecified)

    shown = ModelProto(graph=GraphProto(output=[ValueInfoProto(name=name) for name in before]))
    return replace(case, model=shown, feeds=[{}], answers=[state(0, AS_DECLARED)], lenient=state)


def examine_preserved(case: TrainingCase, worker: Worker, timeout: float) -> Verdict | None:
    narrows = worker.runner.settings.transformer.narrows_to_float16
    reply = worker.run(case.model_bytes, [], timeout)
    inference = transformers.judge_transformed(case, reply, transformers.narrowed(case) if narrows else None)
    if inference is None or inference.status not in _GOES_ON:
        return inference
    training = _judge_training_info(case, onnx.load_from_string(reply.model), 2e-2 if narrows else 1e-4)
    return gravest([inference, replace(training, stage=Stage.TRAINING_INFO, details=inference.details)])


def _judge_training_info(case: TrainingCase, model: ModelProto, share: float) -> Verdict:
    """A transformer may rename and rearrange, so the two models are compared by what training makes of them.

    The predictions may differ by `share` of the largest.
    """
    if not model.training_info:
        return Verdict(Status.WRONG, "it was dropped without a word.")
    if problems := training_info_problems(model) or _lost_functions(case.model, model):
        return Verdict(Status.WRONG, "\n".join(["it is no longer valid.", *problems]))
    try:
        actual = _predictions(case, model)
    except UnknownOperatorError as error:
        return Verdict(Status.HARNESS_ERROR, str(error))
    except Exception as error:
        return Verdict(Status.WRONG, f"it can no longer be run: {error!r}")
    expected = [
        within_tolerances(y, type_of(y), 0, share * float(np.abs(y).max()))
        for y in _predictions(case, case.model)
    ]
    trained = replace(case, answers=[Answer(expected)], lenient=None)
    return judge_outputs(trained, [actual]).at("it trains to another model")


def _predictions(case: TrainingCase, model: ModelProto) -> list[Value]:
    *_, last = drive(model, case.training.batches, case.training.by_oracle, initialize=True)
    return best_values(last.model, case.feeds[0])


def _lost_functions(before: ModelProto, after: ModelProto) -> list[str]:
    return [
        f"training_info[{entry}] {call}"
        for entry, info in enumerate(after.training_info)
        for call in transformers.lost_calls(before, after, (*info.initialization.node, *info.algorithm.node))
    ]
