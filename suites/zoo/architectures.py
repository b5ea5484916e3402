"""The recipes as families of cases. Nothing here needs a framework until a case is built."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from onnx import ModelProto

from onnx_conformance.cases.case import Unwritten, WrittenCase
from onnx_conformance.cases.declarations import DECLARED
from onnx_conformance.cases.suites import origin
from onnx_conformance.judging.exported_models import feeds_for
from onnx_conformance.spec.contents import Contents
from onnx_conformance.spec.values import Value

from . import answers, inventory, store, writing
from .recipes import EXPORTED, Model, Recipe

_WHOLE = "Bert"
_SAMPLE = {"Llama", "MobileNetV2", "Vae", "LstmTagger", "KerasResNetV2", "FlaxCnn", "TabularPipeline"}
_SAMPLE |= {"XgboostClassifier", "LightGbmRegressor", "ShuffleNetV2"}
"""`smoke` has one architecture whole, and the first export of these: every source, writer and form. `core` has all."""


@dataclass(frozen=True, slots=True)
class ModelRef:
    id: str
    model: Model

    @property
    def writer(self) -> str:
        return self.model.export.writer if self.model.form == EXPORTED else ""

    def contents(self) -> Contents:
        return inventory.contents_of(self.id)

    def build(self) -> WrittenCase | Unwritten:
        return answers.case_of(self.model)

    def is_stored(self) -> bool:
        return store.has(writing.file_of(self.model))

    def stored(self) -> tuple[ModelProto, dict[str, Value]] | None:
        record = writing.written(self.model)
        if "model" not in record:
            return None
        proto = ModelProto.FromString(record["model"])
        return proto, feeds_for(proto, record["inputs"][0])


class Architecture:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.operator = recipe, recipe.architecture
        self.suite, self.source = origin()

    def refs(self, profile: str) -> Iterator[ModelRef]:
        for model in self.recipe.models():
            is_sampled = self.operator == _WHOLE or (
                self.operator in _SAMPLE and model.export == self.recipe.exports[0]
            )
            if is_sampled or profile != "smoke":
                yield ModelRef(model.id, model)


def declare(*recipes: Recipe) -> None:
    DECLARED.extend(map(Architecture, recipes))
