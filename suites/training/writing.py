"""Models and their `training_info`, written in ONNX's text syntax."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ModelProto, TrainingInfoProto, ValueInfoProto, helper, numpy_helper, parser

from onnx_conformance.cases import Draw, Grid, Program
from onnx_conformance.cases.calls import parse_nodes
from onnx_conformance.cases.case import Case
from onnx_conformance.cases.exercises import Driven, Native, Preserved, Training, TrainingCase
from onnx_conformance.cases.programs import make_model
from onnx_conformance.spec.training_info import DOMAIN, OPTIMIZER_STATES, Stage
from onnx_conformance.spec.training_validity import undeclared_gradients
from onnx_conformance.spec.types import Array
from onnx_conformance.spec.values import type_of

from .backward import subject

Arrays = Mapping[str, Array]
LOCAL = "local"


def _declared(values: Arrays) -> list[ValueInfoProto]:
    return [helper.make_value_info(name, type_of(value)) for name, value in values.items()]


def _stored(values: Arrays) -> list[Any]:
    return [numpy_helper.from_array(np.asarray(value), name) for name, value in values.items()]


def written(
    draw: Draw,
    nodes: str,
    outputs: str,
    feeds: Arrays,
    stored: Arrays | None = None,
    functions: Sequence[str] = (),
) -> Program:
    """`outputs` are names with spaces between. The functions are in the domain `local`."""
    results = [ValueInfoProto(name=name) for name in outputs.split()]
    graph = helper.make_graph(parse_nodes(nodes), "graph", _declared(feeds), results, _stored(stored or {}))
    opsets = {"": draw.version} | ({DOMAIN: 1} if DOMAIN in nodes else {}) | ({LOCAL: 1} if functions else {})
    model = make_model(graph, opsets)
    header = f'<domain: "{LOCAL}", opset_import: ["": {draw.version}, "{LOCAL}": 1]>'
    model.functions.extend(parser.parse_function(f"{header} {function}") for function in functions)
    model.ir_version = max(model.ir_version, 8 if functions else 7)
    model.graph.value_info.extend(undeclared_gradients(model))
    return Program(model, [dict(feeds)])


def gradient(y: str, xs: Sequence[str], zs: Sequence[str] = (), prefix: str = "d_") -> str:
    """A Gradient node whose outputs are the names in `xs` after a prefix."""

    def listed(names: Sequence[str]) -> str:
        return ", ".join(f'"{name}"' for name in names)

    attributes = f'y = "{y}", xs = [{listed(xs)}]' + f", zs = [{listed(zs)}]" * bool(zs)
    return f"\n{', '.join(prefix + x for x in xs)} = {DOMAIN}.Gradient <{attributes}> ({', '.join([*xs, *zs])})\n"


def optimizer_node(
    name: str, attributes: Mapping[str, Any], inputs: Sequence[str], outputs: Sequence[str]
) -> str:
    settings = ", ".join(
        f'{key} = "{v}"' if isinstance(v, str) else f"{key} = {v:.9f}" for key, v in attributes.items()
    )
    return (
        f"\n{', '.join(outputs)} = {DOMAIN}.{name} {f'<{settings}>' * bool(settings)} ({', '.join(inputs)})\n"
    )


def descent(
    weights: Arrays, rate: float, name: str = "plain", **attributes: Any
) -> tuple[str, dict[str, Array]]:
    """The nodes from each `d_W` to its `new_W`, and their initializers. Each of those has a `new_` value too.

    `plain` is gradient descent in ordinary operators.
    """
    dtype = next(iter(weights.values())).dtype
    if name == "plain":
        steps = (f"step_{w} = Mul (rate, d_{w})\nnew_{w} = Sub ({w}, step_{w})\n" for w in weights)
        return "\n" + "".join(steps), {"rate": np.array(rate, dtype)}
    states = {f"{kind}_{w}": np.zeros_like(x) for kind in OPTIMIZER_STATES[name] for w, x in weights.items()}
    inputs = ["rate", "count", *weights, *(f"d_{w}" for w in weights), *states]
    nodes = optimizer_node(name, attributes, inputs, [f"new_{each}" for each in (*weights, *states)])
    # Adam corrects its bias by the number of the step that it is taking, and the others count those taken.
    scalars = {"rate": np.array(rate, dtype), "count": np.array(int(name == "Adam")), "one": np.array(1)}
    return f"{nodes}new_count = Add (count, one)\n", scalars | states


def add_entry(
    program: Program,
    nodes: str,
    inputs: Arrays | None = None,
    stored: Arrays | None = None,
    *,
    initialization: str = "",
    updates: Mapping[str, str] | None = None,
) -> TrainingInfoProto:
    """A value `new_X` updates the initializer X, and `first_X` initializes it. A value `loss` is an output too."""
    model, info = program.model, program.model.training_info.add()
    info.algorithm.CopyFrom(
        helper.make_graph(parse_nodes(nodes), "algorithm", _declared(inputs or {}), [], _stored(stored or {}))
    )
    variables = {tensor.name: tensor for tensor in (*model.graph.initializer, *info.algorithm.initializer)}
    graphs = [(info.algorithm, info.update_binding, "new_")]
    if initialization:
        info.initialization.CopyFrom(helper.make_graph(parse_nodes(initialization), "initialization", [], []))
        graphs.append((info.initialization, info.initialization_binding, "first_"))
    for graph, bindings, prefix in graphs:
        for name in (name for node in graph.node for name in node.output):
            if name == "loss":
                number = model.graph.initializer[0].data_type
                graph.output.append(helper.make_tensor_value_info(name, number, ()))
            elif name.startswith(prefix):
                tensor = variables[name.removeprefix(prefix)]
                graph.output.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
                bindings.add(key=tensor.name, value=name)
    for key, value in (updates or {}).items():
        info.update_binding.add(key=key, value=value)
    if DOMAIN in nodes and all(opset.domain != DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    info.algorithm.value_info.extend(
        undeclared_gradients(Stage(len(model.training_info) - 1, 0).model(model))
    )
    return info


def filled(name: str, like: Array, value: float = 0) -> str:
    """A node for an initialization graph."""
    kind = {"float32": "float", "float64": "double"}.get(like.dtype.name, like.dtype.name)
    fill = f"{kind}[1] {{{value}}}"
    if not like.ndim:
        return f"first_{name} = Constant <value = {kind} {{{value}}}> ()\n"
    shape = f"shape_{name} = Constant <value = int64[{like.ndim}] {{{', '.join(map(str, like.shape))}}}> ()"
    return f"{shape}\nfirst_{name} = ConstantOfShape <value = {fill}> (shape_{name})\n"


def trained(program: Program, exercise: Training) -> Program:
    """The program's own feeds are for inference. The exercise has the batches."""

    def finish(case: Case) -> Case:
        data = [np.asarray(value).tobytes() for batch in exercise.batches for value in batch.values()]
        digest = hashlib.sha256(b"".join([case.digest.encode(), *data])).hexdigest()[:16]
        return TrainingCase.of(replace(case, digest=digest), exercise)

    return replace(program, finish=finish)


def native(case: Case) -> Case:
    """The backend executes `training_info` itself: each graph in its turn, and then its bindings."""
    assert isinstance(case, TrainingCase)
    return replace(case, exercise=Native(**vars(case.exercise)))


def preserved(case: Case) -> Case:
    """A transformer keeps `training_info` valid, and the model still trains to the same predictions."""
    assert isinstance(case, TrainingCase)
    return replace(case, exercise=Preserved(**vars(case.exercise)))


def training_info(
    name: str, points: Grid | None = None, *, transformed: bool = False, **options: Any
) -> Callable[[Callable[..., Program]], Any]:
    """Declares a scenario that returns `driven(...)`, with the twins `native` and perhaps `preserved`."""

    def register(function: Callable[..., Program]) -> Any:
        subject(name).twins[function] = {"native": native} | ({"preserved": preserved} if transformed else {})
        return subject(name).topic.cases(points, name="driven", **options)(function)

    return register


def driven(
    program: Program, batches: Sequence[Arrays], **options: Callable[[ModelProto], ModelProto]
) -> Program:
    return trained(program, Driven(batches, **options))
