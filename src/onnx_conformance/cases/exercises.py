"""Training cases: a model, and an exercise that asks more of a runner than to run it on its feeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onnx import ModelProto

from onnx_conformance.cases.case import Case
from onnx_conformance.oracle import best_values
from onnx_conformance.spec.training_info import Feeds, drive
from onnx_conformance.spec.types import Array
from onnx_conformance.spec.values import Value, serialize, type_of


@dataclass(frozen=True)
class Training:
    """An exercise of a model's `training_info`."""

    batches: Sequence[Feeds]
    """One for each iteration."""
    spell_out: Callable[[ModelProto], ModelProto] = lambda plain: plain
    """Gives the oracle a model of the same meaning, where it has too many weights to difference."""

    def by_oracle(self, plain: ModelProto, feeds: dict[str, Value]) -> list[Value]:
        return best_values(self.spell_out(plain), feeds)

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
    """Our driver runs each graph on the runner, and applies the bindings."""


class Native(Training):
    """The runner executes `training_info` itself."""


class Preserved(Training):
    """A transformer keeps `training_info`."""


class HandOver(Training):
    """The runner takes over halfway, from the runner that its settings name or else from itself."""


@dataclass(frozen=True)
class Autograd:
    """The runner differentiates `forward`. The case's outputs are that model's, the scalar y, and the gradients."""

    forward: bytes
    feeds: dict[str, Value]
    cotangents: dict[str, Array]
    names: list[str]
    """The inputs that it differentiates by."""
    directions: dict[str, Array]
    """For a second derivative: the cotangents of the first gradients."""


class MaskedAutograd(Autograd):
    """For a case that multiplies its one input by a random mask, which its one output gives away."""


@dataclass(frozen=True, kw_only=True)
class TrainingCase(Case):
    exercise: Training | Autograd

    @classmethod
    def of(cls, case: Case, exercise: Training | Autograd) -> TrainingCase:
        return cls(**vars(case), exercise=exercise)

    @property
    def training(self) -> Training:
        assert isinstance(self.exercise, Training)
        return self.exercise

    @property
    def autograd(self) -> Autograd:
        assert isinstance(self.exercise, Autograd)
        return self.exercise

    def attachments(self) -> dict[str, bytes]:
        return self.exercise.files(self.model) if isinstance(self.exercise, Training) else {}
