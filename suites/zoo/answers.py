"""A written model as a case: the oracle's answers, which for an export the source framework must confirm."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto

from onnx_conformance import oracle
from onnx_conformance.cases.case import Unwritten, WrittenCase
from onnx_conformance.judging import agreement, exported_models
from onnx_conformance.oracle import Answer, Expected, UnknownOperatorError
from onnx_conformance.oracle.accuracy import REVISION
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.oracle.networks import evaluate_network, looseness
from onnx_conformance.results.verdicts import Stage, Status, Verdict
from onnx_conformance.spec.types import is_float

from . import store, writing
from .recipes import EXPORTED, FORMS, Model
from .scripts import script

LOOSEST = 0.5
"""A model is not scored if rounding alone could move every output by this share of its size."""
_FRAMEWORK = 1e-5
"""Of an output's size: a framework may keep in float64 the parameters that its exporter rounds."""
_BOUNDS = ("value", "rule", "truth", "error", "signed_zero", "flush_below")


def file_of(model: Model) -> str:
    return f"{writing.file_of(model)}-{_key_of_the_oracle()}"


@cache
def _key_of_the_oracle() -> str:
    """A change to a meaning or a rule makes the answers anew, and keeps the models."""
    sources = [*sorted(Path(oracle.__file__).parent.rglob("*.py")), Path(__file__)]
    return store.key_of([path.read_bytes() for path in sources], onnx.__version__)


def case_of(model: Model) -> WrittenCase | Unwritten:
    if model.form != EXPORTED and isinstance(original := case_of(replace(model, form=EXPORTED)), Unwritten):
        return replace(original, id=model.id)
    recipe, record = model.recipe, writing.written(model)
    about = f"{recipe.architecture} from {recipe.source.name}"
    requirement = f"{about}, {FORMS[model.form].words}, computes what its nodes say."
    digest = store.key_of(writing.key_of(model), REVISION)
    if "model" not in record:
        refusal = Verdict(Status(record["outcome"]), record["message"], Stage.EXPORT)
        return Unwritten(model.id, requirement, digest, refusal, script(recipe, model.export))
    proto = onnx.load_from_string(record["model"])
    judged = store.kept(file_of(model), partial(_judged, model, proto, record))
    export = Verdict.of_record(judged["export"])
    if export.status is not Status.PASS:
        return Unwritten(model.id, requirement, digest, export, script(recipe, model.export))
    feeds = [exported_models.feeds_for(proto, arrays) for arrays in record["inputs"]]
    return WrittenCase(
        id=model.id,
        requirement=requirement,
        model=proto,
        model_bytes=record["model"],
        feeds=feeds,
        answers=[Answer(_restored(own["outputs"]), tuple(own["unspecified"])) for own in judged["answers"]],
        lenient=lambda index, arithmetic: evaluate_network(proto, feeds[index], arithmetic),
        digest=digest,
        export=export,
    )


def _judged(model: Model, proto: ModelProto, record: store.Record) -> store.Record:
    is_ceiling = writing.workshop(model.export.writer).settings.exporter.opset_is_ceiling
    invalidity = exported_models.invalidity(proto, model.export.opset, is_ceiling)
    if invalidity:
        return _failed(Stage.VALIDITY, invalidity)
    try:
        answers = [evaluate_network(proto, exported_models.feeds_for(proto, own)) for own in record["inputs"]]
    except exported_models.SignatureError as error:
        return _failed(Stage.SIGNATURE, str(error))
    except UnknownOperatorError:
        raise
    except (ValueError, IndexError) as error:
        return _failed(Stage.VALUES, f"the model cannot be evaluated: {error!r}")
    for index, answer in enumerate(answers):
        values = agreement.results(value_of(answer.plain))
        if change := exported_models.misdeclared_outputs(proto, values):
            return _failed(Stage.SIGNATURE, change)
        if (
            model.form == EXPORTED
            and not answer.unspecified
            and (words := _disagreement(answer, record["answers"][index]))
        ):
            return _failed(Stage.VALUES, f"on {'other' if index else 'the traced'} inputs, {words}")
    passed = Verdict(Status.PASS, details=exported_models.contents(proto))
    stored = [
        {"outputs": _stored(own.plain), "unspecified": own.unspecified} for own in map(_unless_blind, answers)
    ]
    return {"export": passed.record(), "answers": stored}


def _failed(stage: Stage, reason: str) -> store.Record:
    return {"export": Verdict(Status.WRONG, reason, stage).record()}


def _disagreement(answer: Answer, framework: list[Any]) -> str:
    expected = agreement.results(answer.plain)
    if len(expected) != len(framework):
        return f"the program has {len(framework)} outputs, and the model {len(expected)}"
    for index, (own, theirs) in enumerate(zip(expected, framework, strict=True)):
        if theirs.squeeze().shape != own.value.squeeze().shape:  # An estimator's vector becomes a column.
            return f"output {index} has the shape {theirs.shape} in the program, and {own.value.shape} in the model"
        theirs = theirs.reshape(own.value.shape).astype(own.value.dtype)
        differs = own.rejects(theirs)
        if is_float(theirs.dtype):
            differs &= ~(np.abs(theirs - own.value) <= _FRAMEWORK * np.abs(theirs).max(initial=0))
        if differs.any():
            at = tuple(np.argwhere(differs)[0].tolist())
            return (
                f"output {index}{list(at)} is {theirs[at]} in the program, and {own.value[at]} in the model"
            )
    return ""


def _unless_blind(answer: Answer) -> Answer:
    floats = [own for own in agreement.results(answer.plain) if is_float(own.value.dtype)]
    if floats and min(map(looseness, floats)) > LOOSEST:
        return replace(answer, unspecified=("rounding alone could move the answer by half its size",))
    return answer


def _stored(result: Result) -> Any:
    if isinstance(result, Expected):
        return {"bounds": {name: getattr(result, name) for name in _BOUNDS}}
    if isinstance(result, dict):
        return {"map": {key: _stored(item) for key, item in result.items()}}
    return list(map(_stored, result))


def _restored(stored: Any) -> Result:
    if isinstance(stored, list):
        return list(map(_restored, stored))
    if "map" in stored:
        return {key: _restored(item) for key, item in stored["map"].items()}
    return Expected(**stored["bounds"])
