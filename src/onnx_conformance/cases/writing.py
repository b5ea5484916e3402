"""A sketch written out as a model, with its constants spelled and its nodes wrapped as the sketch says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

from onnx_conformance.cases.programs import Program, make_model
from onnx_conformance.cases.sketches import Dimensions, Sketch, Spelling, Wrapper, copy_of, renamed
from onnx_conformance.spec.checking import check_model
from onnx_conformance.spec.nesting import reads
from onnx_conformance.spec.stamps import FIRST_IR_VERSION_WITH_FUNCTIONS
from onnx_conformance.spec.types import Array
from onnx_conformance.spec.values import Value, type_of

LOCAL_DOMAIN = "local"
_FUNCTIONS = (Wrapper.FUNCTION, Wrapper.FUNCTION_WITH_ATTRIBUTES)


def program_of(sketch: Sketch) -> Program:
    return _Writer(sketch).program()


def require_checked(sketch: Sketch) -> None:
    """ONNX's checker must take the nodes, and infer what the oracle found. Raises one of INVALID."""
    plain = replace(sketch, wrappers={}, dimensions=Dimensions.FIXED, declares_values=True)
    vars(plain)["values"] = sketch.values
    model = program_of(plain).model
    for output in model.graph.output:
        output.type.CopyFrom(type_of(sketch.values[output.name]))
    check_model(model)


class _Body:
    """The nodes and the initializers of a graph, as they are written."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []

    def store(self, name: str, value: Any) -> str:
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, operator: str, inputs: Sequence[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [output], f"{output}_node", **attributes))
        return output

    def graph(self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        return helper.make_graph(self.nodes, name, inputs, outputs, self.initializers)


class _Writer:
    def __init__(self, sketch: Sketch) -> None:
        self.sketch, self.main = sketch, _Body()
        self.feeds = {n: value for n, value in sketch.given.items() if sketch.spelling(n) is Spelling.FED}
        self.written = set(self.feeds)
        self.visible = list(self.feeds)
        """The feeds and the nodes' outputs that the main graph has so far."""
        self.functions: list[FunctionProto] = []

    def program(self) -> Program:
        sketch = self.sketch
        for wrapper, group in groupby(sketch.nodes, lambda node: sketch.wrappers.get(node.name)):
            if wrapper is None:
                for node in group:
                    self._write([node], self.main)
                    self.visible += filter(None, node.output)
            else:
                self._wrap(list(group), wrapper)
        for name in sketch.outputs:
            self._define(name, self.main)
        inputs = [self._declared(name, value, is_input=True) for name, value in self.feeds.items()]
        graph = self.main.graph("graph", inputs, [ValueInfoProto(name=name) for name in sketch.outputs])
        if sketch.declares_values:
            inner = [name for name in self.visible if name in sketch.makers and name not in sketch.outputs]
            graph.value_info.extend(self._declared(name, sketch.values[name]) for name in inner)
        model = make_model(graph, dict(sketch.opsets) | ({LOCAL_DOMAIN: 1} if self.functions else {}))
        if self.functions:
            model.functions.extend(self.functions)
            model.ir_version = max(model.ir_version, FIRST_IR_VERSION_WITH_FUNCTIONS)
        return Program(model, [self.feeds], open_shapes=sketch.dimensions is not Dimensions.FIXED)

    def _declared(self, name: str, value: Value, *, is_input: bool = False) -> ValueInfoProto:
        declared = type_of(value)
        for dimension in () if self.sketch.dimensions is Dimensions.FIXED else declared.tensor_type.shape.dim:
            size = dimension.dim_value
            if not is_input:
                dimension.Clear()
            elif size != 1:  # Exporters fix the axes that broadcast.
                dimension.Clear()
                if self.sketch.dimensions is Dimensions.SYMBOLIC:
                    dimension.dim_param = f"n{size}"
        return helper.make_value_info(name, declared)

    def _write(self, nodes: Sequence[NodeProto], body: _Body) -> None:
        for node in nodes:
            for name in reads(node):
                self._define(name, body)
            body.nodes.append(node)

    def _define(self, name: str, body: _Body) -> None:
        if name in self.written or name not in self.sketch.given:
            return
        self.written.add(name)
        value, spelling = self.sketch.given[name], self.sketch.spelling(name)
        if spelling is Spelling.INITIALIZER:
            body.store(name, value)
        elif spelling is Spelling.CONSTANT:
            body.add("Constant", [], name, value=numpy_helper.from_array(value))
        elif spelling is Spelling.FROM_SHAPES and self._is_made_of_sizes(value):
            self._from_shapes(name, value, body)
        else:
            _computed(name, value, body)

    def _place_of(self, size: int) -> tuple[str, int] | None:
        """The latest tensor that has an axis of this size, and the axis."""
        for name in reversed(self.visible):
            if size in (shape := getattr(self.sketch.values.get(name), "shape", ())):
                return name, shape.index(size)
        return None

    def _is_made_of_sizes(self, value: Array) -> bool:
        is_a_list = value.dtype == np.int64 and value.ndim <= 1 and value.size <= 8
        return is_a_list and any(self._place_of(size) for size in value.reshape(-1).tolist())

    def _from_shapes(self, name: str, value: Array, body: _Body) -> None:
        """As exporters write it: Shape, Gather and Concat."""
        parts = []
        for index, size in enumerate(value.reshape(-1).tolist()):
            part = f"{name}_{index}" if value.ndim else name
            if place := self._place_of(size):
                shape = body.add("Shape", [place[0]], f"{part}_shape")
                axis = body.store(f"{part}_axis", np.full((1,) * value.ndim, place[1], np.int64))
                parts.append(body.add("Gather", [shape, axis], part))
            else:
                parts.append(body.store(part, np.array([size], np.int64)))
        if value.ndim:
            body.add("Concat", parts, name, axis=0)

    def _wrap(self, nodes: list[NodeProto], wrapper: Wrapper) -> None:
        sketch, names = self.sketch, {node.name for node in nodes}

        def is_read_outside(name: str) -> bool:
            return name in sketch.outputs or any(r.name not in names for r in sketch.readers.get(name, ()))

        made = [name for node in nodes for name in node.output if name]
        results = list(filter(is_read_outside, made))
        for name in (name for node in nodes for name in reads(node)):
            stays_inside = sketch.spelling(name) is Spelling.CONSTANT or wrapper not in _FUNCTIONS
            if is_read_outside(name) or not stays_inside:
                self._define(name, self.main)
        inside = _Body()
        self._write(nodes, inside)
        if wrapper in _FUNCTIONS:
            self._call(inside.nodes, results, wrapper)
        else:
            inside.nodes = [renamed(n, lambda x: f"{x}_inside" if x in results else x) for n in inside.nodes]
            (self._loop if wrapper is Wrapper.LOOP else self._branch)(inside, results, wrapper)
        self.visible += results

    def _call(self, nodes: list[NodeProto], results: list[str], wrapper: Wrapper) -> None:
        nodes, name = list(map(copy_of, nodes)), f"Function{len(self.functions)}"
        made = {output for node in nodes for output in node.output}
        inputs = list(dict.fromkeys(read for node in nodes for read in reads(node) if read not in made))
        call = helper.make_node(name, inputs, results, f"call_{name}", domain=LOCAL_DOMAIN)
        for node in nodes if wrapper is Wrapper.FUNCTION_WITH_ATTRIBUTES else ():
            for attribute in (each for each in node.attribute if each.type != AttributeProto.GRAPH):
                call.attribute.append(attribute)
                passed = call.attribute[-1].name = f"{attribute.name}_{len(call.attribute)}"
                attribute.CopyFrom(
                    AttributeProto(name=attribute.name, type=attribute.type, ref_attr_name=passed)
                )
        imports = [helper.make_opsetid(domain, opset) for domain, opset in self.sketch.opsets.items()]
        passed_names = [attribute.name for attribute in call.attribute]
        self.functions.append(
            helper.make_function(LOCAL_DOMAIN, name, inputs, results, nodes, imports, passed_names)
        )
        self.main.nodes.append(call)

    def _each(self, results: list[str], suffix: str) -> list[ValueInfoProto]:
        return [self._declared(f"{name}_{suffix}", self.sketch.values[name]) for name in results]

    def _branch(self, inside: _Body, results: list[str], wrapper: Wrapper) -> None:
        """The other branch gives zeros."""
        other, condition = _Body(), f"{results[0]}_condition"
        for name in results:
            other.add(
                "Constant",
                [],
                f"{name}_other",
                value=numpy_helper.from_array(_zeros(self.sketch.values[name])),
            )
        taken = inside.graph("taken", [], self._each(results, "inside"))
        not_taken = other.graph("not_taken", [], self._each(results, "other"))
        holds = len(inside.nodes) % 3 > 0  # So that some take the else branch.
        sized = [name for name in self.feeds if np.ndim(self.feeds[name]) and name in self.sketch.given]
        if wrapper is Wrapper.FED_IF:
            self.feeds[condition] = np.array(holds)
        elif wrapper is Wrapper.SHAPE_IF and sized:
            shape = self.main.add("Shape", sized[:1], f"{condition}_shape")
            first = self.main.store(f"{condition}_axis", np.int64(0))
            size = self.main.add("Gather", [shape, first], f"{condition}_size")
            wanted = self.main.store(f"{condition}_wanted", np.int64(len(self.feeds[sized[0]]) + (not holds)))
            self.main.add("Equal", [size, wanted], condition)
        else:
            self.main.store(condition, holds)
        then, otherwise = (taken, not_taken) if holds else (not_taken, taken)
        self.main.nodes.append(
            helper.make_node(
                "If", [condition], results, f"if_{results[0]}", then_branch=then, else_branch=otherwise
            )
        )

    def _loop(self, inside: _Body, results: list[str], _: Wrapper) -> None:
        """Each of two turns computes the results anew. They start as zeros."""
        stem, flag = results[0], type_of(np.array(True))
        inside.add("Identity", [f"{stem}_goes_on"], f"{stem}_still")
        counters = [
            helper.make_value_info(f"{stem}_turn", type_of(np.array(0, np.int64))),
            helper.make_value_info(f"{stem}_goes_on", flag),
        ]
        outputs = [helper.make_value_info(f"{stem}_still", flag), *self._each(results, "inside")]
        body = inside.graph("body", counters + self._each(results, "before"), outputs)
        limits = [self.main.store(f"{stem}_turns", np.int64(2)), self.main.store(f"{stem}_starts", True)]
        first = [self.main.store(f"{name}_first", _zeros(self.sketch.values[name])) for name in results]
        self.main.nodes.append(helper.make_node("Loop", limits + first, results, f"loop_{stem}", body=body))


def _zeros(like: Array) -> Array:
    return np.full(like.shape, "" if like.dtype == object else 0, like.dtype)


def _computed(name: str, value: Array, body: _Body) -> None:
    """By whichever of three expressions suits its rank."""
    if value.ndim >= 2:
        body.add("Transpose", [body.store(f"{name}_turned", value.T)], name)
    elif value.size > 1:
        halves = [body.store(f"{name}_head", value[:1]), body.store(f"{name}_tail", value[1:])]
        body.add("Concat", halves, name, axis=0)
    else:
        body.add("Identity", [body.store(f"{name}_stored", value)], name)
