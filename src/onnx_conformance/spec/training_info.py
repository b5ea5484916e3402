"""What a model's `training_info` means: graphs that run in turn, and whose outputs replace initializers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from onnx import GraphProto, ModelProto, TensorProto, numpy_helper

from onnx_conformance.errors import InputError
from onnx_conformance.spec.nesting import part_of
from onnx_conformance.spec.types import Array, dtype_of
from onnx_conformance.spec.values import Value

DOMAIN = "ai.onnx.preview.training"
OPTIMIZER_STATES = {"Adagrad": "H", "Adam": "VH", "Momentum": "V"}
"""The tensors that each optimizer keeps for each variable, in the order of its inputs."""

Feeds = Mapping[str, Value]
Run = Callable[[ModelProto, dict[str, Value]], Sequence[Value]]
"""Runs an ordinary model, and returns its outputs in order."""


@dataclass(frozen=True)
class Stage:
    """One of the two graphs of one entry."""

    entry: int
    iteration: int | None = None
    """Counts from 0. It is None for the initialization."""

    def __str__(self) -> str:
        if self.iteration is None:
            return f"training_info[{self.entry}].initialization"
        return f"training_info[{self.entry}].algorithm, iteration {self.iteration + 1}"

    def bindings(self, model: ModelProto) -> dict[str, str]:
        """The output that each variable takes."""
        info = model.training_info[self.entry]
        pairs = info.initialization_binding if self.iteration is None else info.update_binding
        return {pair.key: pair.value for pair in pairs}

    def model(self, model: ModelProto) -> ModelProto:
        """The stage as an ordinary model. The variables are its initializers, with their present values."""
        info = model.training_info[self.entry]
        if self.iteration is None:
            return with_graph(model, info.initialization)
        return with_graph(model, combined(model.graph, info.algorithm))

    def initializers(self, model: ModelProto) -> dict[str, TensorProto]:
        """Those that the entry can bind: the inference graph's, and its own algorithm's."""
        own = model.training_info[self.entry].algorithm.initializer
        return {tensor.name: tensor for tensor in (*model.graph.initializer, *own)}


@dataclass(frozen=True)
class Step:
    stage: Stage
    outputs: dict[str, Value]
    model: ModelProto
    """With the stage's bindings applied. Saved, it is a checkpoint."""


def combined(inference: GraphProto, algorithm: GraphProto) -> GraphProto:
    """Merging concatenates the lists, as the specification asks. An output of both is listed once."""
    graph = GraphProto()
    graph.CopyFrom(inference)
    graph.MergeFrom(algorithm)
    shared = {output.name for output in inference.output}
    del graph.output[len(inference.output) :]
    graph.output.extend(output for output in algorithm.output if output.name not in shared)
    return graph


def with_graph(model: ModelProto, graph: GraphProto) -> ModelProto:
    result = part_of(model, graph)
    result.graph.name = graph.name or "training"
    return result


def schedule(
    model: ModelProto, batches: Iterable[Feeds], *, initialize: bool
) -> Iterator[tuple[Stage, Feeds]]:
    """Every entry's initialization, and then for each batch every entry's algorithm."""
    entries = range(len(model.training_info))
    return chain(
        ((Stage(entry), {}) for entry in entries if initialize),
        ((Stage(entry, number), batch) for number, batch in enumerate(batches) for entry in entries),
    )


def feeds_of(stage: Stage, plain: ModelProto, batch: Feeds) -> dict[str, Value]:
    """A batch serves all entries, and each takes the inputs that it declares."""
    defaults = {tensor.name for tensor in plain.graph.initializer}
    names = [value.name for value in plain.graph.input]
    if missing := [name for name in names if name not in batch and name not in defaults]:
        raise InputError(f"{stage}: the batch has no value for the input {missing[0]!r}.")
    return {name: batch[name] for name in names if name in batch}


def assigned(model: ModelProto, stage: Stage, values: Mapping[str, Array]) -> ModelProto:
    """A copy of the model in which some of the stage's initializers have new values."""
    result = ModelProto()
    result.CopyFrom(model)
    initializers = stage.initializers(result)
    for name, value in values.items():
        tensor = initializers[name]
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        if _signature(value) != (dtype, shape):
            found = "{}{}".format(*_signature(value)) if hasattr(value, "dtype") else repr(value)[:40]
            raise InputError(f"{stage}: the variable {name!r} is {dtype}{shape}, and cannot take {found}.")
        tensor.CopyFrom(numpy_helper.from_array(value, name))
    return result


def _signature(value: Any) -> tuple[Any, Any]:
    return getattr(value, "dtype", None), getattr(value, "shape", None)


def drive(model: ModelProto, batches: Iterable[Feeds], run: Run, *, initialize: bool) -> Iterator[Step]:
    """Train a valid model on anything that runs ordinary ones. Without `initialize`, training resumes."""
    for stage, batch in schedule(model, batches, initialize=initialize):
        outputs: dict[str, Value] = {}
        info = model.training_info[stage.entry]
        if (
            info.initialization.output
            if stage.iteration is None
            else info.algorithm.output or info.update_binding
        ):
            plain = stage.model(model)
            names = [output.name for output in plain.graph.output]
            outputs = dict(zip(names, run(plain, feeds_of(stage, plain, batch)), strict=True))
        model = assigned(model, stage, {key: outputs[value] for key, value in stage.bindings(model).items()})
        yield Step(stage, outputs, model)
