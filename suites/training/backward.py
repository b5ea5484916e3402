"""From a forward model to the two questions about its gradient: `gradient` and `autograd`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, defs, helper, numpy_helper

from onnx_conformance.cases import Call, Draw, Grid, Program, grid
from onnx_conformance.cases.case import Case
from onnx_conformance.cases.exercises import Autograd, TrainingCase
from onnx_conformance.cases.models import program_of
from onnx_conformance.oracle import best_values
from onnx_conformance.spec.nesting import nodes_in
from onnx_conformance.spec.schemas import Schema, history
from onnx_conformance.spec.training_info import DOMAIN, with_graph
from onnx_conformance.spec.types import Array, is_float
from onnx_conformance.spec.values import type_of

from .twins import Twins

COTANGENT, DIRECTION = "cotangent_", "direction_"
OPSET, OLD_OPSET = 13, 11

subject = cache(Twins)


def gradient_node(graph: GraphProto, y: str, xs: Sequence[str], outputs: Sequence[str]) -> NodeProto:
    """`zs` gets the other inputs of the graph on which y depends."""
    needed = {y}
    for node in reversed(graph.node):
        if needed.intersection(node.output).difference(xs):
            needed.update(*(inner.input for inner, _ in nodes_in([node])))
    zs = [value.name for value in graph.input if value.name in needed and value.name not in xs]
    return helper.make_node("Gradient", [*xs, *zs], outputs, domain=DOMAIN, xs=xs, y=y, zs=zs or None)


def _weigh(program: Program, weights: Mapping[str, Array], prefix: str, y: str) -> None:
    """Makes y the sum of the named values' elements, each times its own fed weight."""
    graph, sums = program.model.graph, []
    for name, weight in weights.items():
        graph.input.append(helper.make_value_info(prefix + name, type_of(weight)))
        program.feeds[0][prefix + name] = weight
        sums.append(y if len(weights) == 1 else f"{name}_sum")
        graph.node.append(helper.make_node("Mul", [name, prefix + name], [f"{name}_weighted"]))
        graph.node.append(helper.make_node("ReduceSum", [f"{name}_weighted"], sums[-1:], keepdims=0))
    if len(sums) > 1:
        graph.node.append(helper.make_node("Sum", sums, [y]))


def differentiated(
    draw: Draw,
    program: Program,
    xs: Sequence[str],
    outputs: Collection[str] | None = None,
    directions: Callable[[dict[str, Array]], Mapping[str, Array]] | None = None,
) -> Program:
    """Adds to a model's outputs a scalar, which weighs them by random cotangents, and its gradients by `xs`.

    With `directions`, which is given the first gradients, the scalar weighs those in turn.
    """
    model, graph = program.model, program.model.graph
    values = zip(graph.output, best_values(model, program.feeds[0]), strict=True)
    cotangents = {
        output.name: draw.of(value.dtype).nonzero(value.shape, 0.5, 2)
        for output, value in values
        if outputs is None or output.name in outputs
    }
    _weigh(program, cotangents, COTANGENT, scalar := "objective")
    model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    model.ir_version = max(model.ir_version, 7)
    if directions:
        trial = ModelProto.FromString(model.SerializeToString())
        trial.graph.node.append(gradient_node(graph, scalar, xs, [f"first_{x}" for x in xs]))
        trial.graph.output.extend(ValueInfoProto(name=f"first_{x}") for x in xs)
        chosen = directions(dict(zip(xs, best_values(trial, program.feeds[0])[-len(xs) :], strict=True)))
        graph.node.append(gradient_node(graph, scalar, list(chosen), [f"first_{x}" for x in chosen]))
        graph.value_info.extend(helper.make_value_info(f"first_{x}", type_of(v)) for x, v in chosen.items())
        _weigh(program, {f"first_{x}": v for x, v in chosen.items()}, DIRECTION, scalar := "second_objective")
    gradients = [f"gradient_{x}" for x in xs]
    graph.node.append(gradient_node(graph, scalar, xs, gradients))
    graph.output.extend(ValueInfoProto(name=name) for name in (scalar, *gradients))
    return program


def autograd(case: Case) -> Case:
    """The framework imports the forward nodes alone, and its own differentiation gives the same gradients."""
    graph, feeds = case.model.graph, case.feeds[0]
    names = [x.decode() for x in helper.get_node_attr_value(graph.node[-1], "xs")]
    count = next(i for i, node in enumerate(graph.node) if any(n.startswith(COTANGENT) for n in node.input))
    own = {name: value for name, value in feeds.items() if not name.startswith((COTANGENT, DIRECTION))}
    inputs = [value for value in graph.input if value.name in own]
    forward = helper.make_graph(
        graph.node[:count], graph.name, inputs, graph.output[: -len(names) - 1], graph.initializer
    )

    def fed(prefix: str) -> dict[str, Array]:
        return {name.removeprefix(prefix): value for name, value in feeds.items() if name.startswith(prefix)}

    model = with_graph(case.model, forward).SerializeToString()
    return TrainingCase.of(case, Autograd(model, own, fed(COTANGENT), names, fed(f"{DIRECTION}first_")))


def both_ways(
    name: str, points: Grid | None = None, **options: Any
) -> Callable[[Callable[..., Program]], Any]:
    """Declares a scenario that returns `differentiated(...)` as `gradient`, with its twin `autograd`."""

    def register(function: Callable[..., Program]) -> Any:
        subject(name).twins[function] = {"autograd": autograd}
        return subject(name).topic.cases(points, name="gradient", **options)(function)

    return register


def _is_differentiable(formals: Sequence[Any], index: int) -> bool:
    """Newer operators often leave the category unknown."""
    category = formals[min(index, len(formals) - 1)].differentiation_category
    return bool(category != defs.OpSchema.DifferentiationCategory.NonDifferentiable)


def of_call(draw: Draw, made: Call, fixed: Collection[str] = ()) -> Program:
    """The gradient of one node by each float input that the newest schema does not exclude."""
    program = program_of(draw.schema, replace(made, opset=draw.version))
    graph, newest = program.model.graph, history()[draw.schema.name][-1].raw
    values = program.feeds[0] | {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    [node] = graph.node
    xs = [
        name
        for index, name in enumerate(node.input)
        if name
        and is_float(values[name].dtype)
        and _is_differentiable(newest.inputs, index)
        and name not in fixed
    ]
    outputs = [name for index, name in enumerate(node.output) if _is_differentiable(newest.outputs, index)]
    return differentiated(draw, program, xs, outputs)


def differentiable(
    names: str,
    points: Grid | None = None,
    *,
    fixed: Collection[str] = (),
    since: int = 1,
    smoke: bool = False,
) -> Callable[[Callable[..., Call]], Callable[..., Call]]:
    """Declares a call of each named operator, on few elements: each costs two runs of the oracle.

    `core` has it in float32 at the usual opset. `full` adds float64, and an old and the newest opset.
    """

    def register(function: Callable[..., Call]) -> Callable[..., Call]:
        def gradient(draw: Draw, **arguments: Any) -> Program:
            return of_call(draw, function(draw, **arguments), fixed)

        gradient.__doc__ = function.__doc__
        for name in names.split():
            versions = [schema for schema in history()[name] if schema.reviewed]
            first = max(versions[0].version, since)
            last = min(
                [s.version - 1 for s in versions if s.deprecated and s is versions[-1]], default=10_000
            )
            usual = min(max(first, OPSET), last)
            while any(s.deprecated and s.version == usual for s in versions):
                usual = next(s.version for s in versions if s.version > usual)
            others = (
                {OLD_OPSET} if first <= OLD_OPSET <= last and _changes(versions, OLD_OPSET, usual) else set()
            )
            others |= {versions[-1].version} if usual < versions[-1].version <= last else set()
            both_ways(name, points, opsets=[usual], profile="smoke" if smoke else "core")(gradient)
            if _has_float64([schema for schema in versions if schema.version <= usual][-1]):
                both_ways(name, points, opsets=[usual], types=["float64"], profile="full")(gradient)
            both_ways(name, points, opsets=sorted(others), profile="full")(gradient)
        return function

    return register


def _has_float64(schema: Schema) -> bool:
    """The checker rejects MeanVarianceNormalization in it, for the float32 constants of its function body."""
    return "float64" in schema.allowed(schema.inputs[0][1]) + schema.types.get("T", ()) and (
        schema.name != "MeanVarianceNormalization"
    )


def _changes(versions: Sequence[Any], old: int, new: int) -> bool:
    return any(old < schema.version <= new for schema in versions)


def stored_and_fed(**axes: Any) -> Grid:
    """Stored weights with each value, and fed ones with the first, since some importers take only the former."""
    first = {n: dict([next(iter(v.items()))]) if isinstance(v, dict) else v[:1] for n, v in axes.items()}
    return grid(**axes, stored=[True]) + grid(**first, stored=[False])


def apart(draw: Draw, shape: tuple[int, ...], low: float, high: float, kinks: Sequence[float] = ()) -> Array:
    """Values spread evenly over a range, in random order, with none within 0.05 of a kink."""
    count = int(np.prod(shape))
    x = low + (high - low) * (draw.rng.permutation(count) + draw.rng.random(count)) / count
    for kink in kinks:
        x = np.where(np.abs(x - kink) < 0.05, kink + np.copysign(0.05, x - kink), x)
    return draw.array(x.reshape(shape))
