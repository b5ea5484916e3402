"""The rules for `training_info`, which ONNX's checker does not look inside."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper

from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.spec.nesting import nodes_in
from onnx_conformance.spec.training_info import DOMAIN, OPTIMIZER_STATES, Stage, with_graph

_REJECTIONS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError, RuntimeError)
_FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.UNDEFINED)
_LARGE = 4096
"""The bytes beyond which a tensor is a weight, and no shape that inference would read."""


def require_valid_training_info(model: ModelProto, name: str = "the model") -> None:
    """Raises InputError with every problem. A model without `training_info` has none."""
    if problems := training_info_problems(model):
        raise InputError("\n  ".join([f"The training_info of {name} is invalid:", *problems]))


def training_info_problems(model: ModelProto) -> list[str]:
    """A sentence for each fault, which names the binding or value. External data need not be loaded."""
    if not model.training_info:
        return []
    # What the checker has against the inference graph alone is no fault of the training graphs.
    can_check = not _objection(_light(with_graph(model, model.graph)))
    problems = list(_repeated_updates(model))
    if model.ir_version < 7:
        problems.append(f"training_info needs IR version 7, but the model declares {model.ir_version}.")
    for entry in range(len(model.training_info)):
        for stage in (Stage(entry), Stage(entry, 0)):
            problems += _stage_problems(model, stage, can_check)
    return list(dict.fromkeys(problems))


def _repeated_updates(model: ModelProto) -> Iterator[str]:
    first: dict[str, int] = {}
    for entry, info in enumerate(model.training_info):
        for pair in info.update_binding:
            if first.setdefault(pair.key, entry) != entry:
                yield (
                    f"training_info[{entry}].update_binding[{pair.key!r}]: training_info[{first[pair.key]}] "
                    "binds the same key, and an iteration may assign a variable only once."
                )


def _stage_problems(model: ModelProto, stage: Stage, can_check: bool) -> Iterator[str]:
    info, where = model.training_info[stage.entry], f"training_info[{stage.entry}]"
    is_update = stage.iteration is not None
    own, before = (info.algorithm, model.graph) if is_update else (info.initialization, GraphProto())
    faults = [*_naming_faults(own, before, model)]
    if not is_update:
        faults += [f"it declares the input {value.name!r}, but may have none." for value in own.input]
    plain = _light(stage.model(model))
    types = _types(plain)
    faults += [
        fault for node in own.node if node.domain == DOMAIN for fault in _node_faults(node, plain, types)
    ]
    if not faults and can_check and (own.node or own.output) and (objection := _objection(plain)):
        faults.append(f"ONNX's checker rejects it{' joined to the inference graph' * is_update}: {objection}")
    yield from (f"{where}.{'algorithm' if is_update else 'initialization'}: {fault}" for fault in faults)

    field = "update_binding" if is_update else "initialization_binding"
    pairs, initializers = getattr(info, field), stage.initializers(model)
    for pair in pairs:
        faults = []
        if (count := sum(other.key == pair.key for other in pairs)) > 1:
            faults.append(f"the key is bound {count} times, but keys must be unique.")
        if pair.key not in initializers:
            faults.append(_unknown_key(pair.key, model, initializers))
        if pair.value not in (output.name for output in plain.graph.output):
            faults.append(_unknown_value(pair.value, plain.graph, is_update))
        elif pair.key in initializers:
            faults += _mismatch(initializers[pair.key], pair.value, types.get(pair.value, TypeProto()))
        yield from (f"{where}.{field}[{pair.key!r}]: {fault}" for fault in faults)


def _unknown_key(key: str, model: ModelProto, initializers: Collection[str]) -> str:
    fault = "the key is no initializer of the inference graph or of this entry's algorithm."
    for entry, info in enumerate(model.training_info):
        if key in (tensor.name for tensor in info.algorithm.initializer):
            return f"{fault} It belongs to training_info[{entry}].algorithm."
    if key in (value.name for value in model.graph.input):
        return f"{fault} It is an input, and only an initializer can be a variable."
    return fault + suggestion(key, initializers)


def _unknown_value(value: str, graph: GraphProto, is_update: bool) -> str:
    owner = "the algorithm or of the inference graph" if is_update else "the initialization graph"
    fault = f"the value {value!r} is no output of {owner}."
    if value in _names(graph):
        return f"{fault} The graph has such a value, but does not list it among its outputs."
    return fault + suggestion(value, [output.name for output in graph.output])


def _mismatch(variable: TensorProto, value: str, given: TypeProto) -> Iterator[str]:
    """What is not known of the value's type cannot be held against it."""
    kind, tensor = given.WhichOneof("value"), given.tensor_type
    sizes = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or "?" for dim in tensor.shape.dim]
    if kind not in (None, "tensor_type"):
        yield f"the variable is a tensor, but the value {value!r} is of {kind.replace('_', ' ')}."
    if tensor.elem_type not in (TensorProto.UNDEFINED, variable.data_type):
        wanted, found = map(_type_name, (variable.data_type, tensor.elem_type))
        yield f"the variable is {wanted}, but the value {value!r} is {found}."
    if tensor.HasField("shape") and (
        len(sizes) != len(variable.dims)
        or any(isinstance(size, int) and size != dim for size, dim in zip(sizes, variable.dims, strict=True))
    ):
        yield f"the variable has the shape {list(variable.dims)}, but the value {value!r} has {sizes}."


def _type_name(number: int) -> str:
    names = {value: name.lower() for name, value in TensorProto.DataType.items()}
    return (names | {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}).get(
        number, f"type {number}"
    )


def _initializers(graph: GraphProto) -> list[str]:
    return [tensor.name for tensor in (*graph.initializer, *(s.values for s in graph.sparse_initializer))]


def _computed(graph: GraphProto) -> list[str]:
    return [name for node in graph.node for name in node.output if name]


def _names(graph: GraphProto) -> set[str]:
    return {*(value.name for value in graph.input), *_initializers(graph), *_computed(graph)}


def _label(node: NodeProto) -> str:
    if node.name:
        return f"the {node.op_type} node {node.name!r}"
    return f"the {node.op_type} node that computes {next(filter(None, node.output), '')!r}"


def _naming_faults(own: GraphProto, before: GraphProto, model: ModelProto) -> Iterator[str]:
    """`before` is the graph that `own` is appended to."""

    def definitions(graph: GraphProto) -> Iterator[list[str]]:
        # An input may have an initializer, and nothing else may share a name.
        yield [*(value.name for value in graph.input), *_computed(graph)]
        yield [*_initializers(graph), *_computed(graph)]

    for mine, theirs in zip(definitions(own), definitions(before), strict=True):
        for name, count in Counter(mine).items():
            if name in theirs:
                yield f"it defines {name!r}, which the inference graph defines too."
            elif count > 1:
                yield f"it defines {name!r} {count} times."

    everything, imported = _names(own) | _names(before), {opset.domain for opset in model.opset_import}
    for name in sorted({name for node in before.node for name in node.input} & _names(own) - _names(before)):
        yield f"the inference graph reads its value {name!r}, but must be able to run alone."
    known = _names(before) | {value.name for value in own.input} | set(_initializers(own))
    for node in own.node:
        for name in (name for name in node.input if name and name not in known):
            if name in everything:
                yield f"{_label(node)} reads {name!r} before the node that computes it."
            elif name in _names(model.graph):
                yield f"{_label(node)} reads {name!r}, but this graph cannot see the inference graph's values."
            else:
                yield f"{_label(node)} reads {name!r}, which nothing defines.{suggestion(name, everything)}"
        known.update(node.output)
    for node, _ in nodes_in(own.node):
        if node.domain not in imported and not {node.domain, *imported} >= {"", "ai.onnx"}:
            yield f"{_label(node)} is of the domain {node.domain!r}, which the model does not import."
    for name in (output.name for output in own.output if output.name not in everything):
        yield f"nothing defines its output {name!r}.{suggestion(name, everything)}"


def _texts(node: NodeProto, name: str) -> list[str]:
    found = [
        text for a in node.attribute if a.name == name for text in (a.strings or [a.s] * a.HasField("s"))
    ]
    return [text.decode(errors="replace") for text in found]


def _node_faults(node: NodeProto, plain: ModelProto, types: dict[str, TypeProto]) -> Iterator[str]:
    if node.op_type == "Gradient":
        yield from _gradient_faults(node, plain.graph, types)
    elif states := OPTIMIZER_STATES.get(node.op_type):
        count, extra = divmod(len(node.input) - 2, 2 + len(states))
        if extra or count < 1:
            kinds = ", ".join(f"XG{states}")
            yield f"{_label(node)} has {len(node.input)} inputs, but takes R, T and as many of each of {kinds}."
            return
        if len(node.output) != (wanted := count * (1 + len(states))):
            yield f"{_label(node)} has {len(node.output)} outputs, but its inputs call for {wanted}."
        for mode in set(_texts(node, "mode")) - {"standard", "nesterov"}:
            yield f"{_label(node)} has the mode {mode!r}, which is neither 'standard' nor 'nesterov'."


def _gradient_faults(node: NodeProto, graph: GraphProto, types: dict[str, TypeProto]) -> Iterator[str]:
    xs, zs, y = (_texts(node, attribute) for attribute in ("xs", "zs", "y"))
    names = _names(graph)
    for attribute, values in (("xs", xs), ("zs", zs), ("y", y)):
        for name in (name for name in values if name not in names):
            yield f"{_label(node)} has {name!r} in `{attribute}`, which nothing defines.{suggestion(name, names)}"
    for name in (name for name, count in Counter([*xs, *zs]).items() if count > 1):
        yield f"{_label(node)} has {name!r} more than once in `xs` and `zs`."
    for name in xs:
        if (number := types.get(name, TypeProto()).tensor_type.elem_type) not in _FLOATS:
            yield f"{_label(node)} has {name!r} in `xs`, but a gradient cannot be {_type_name(number)}."
    if len(node.input) != len(xs) + len(zs):
        yield f"{_label(node)} has {len(node.input)} inputs, but `xs` and `zs` name {[*xs, *zs]}."
    if len(node.output) > len(xs):
        yield f"{_label(node)} has {len(node.output)} outputs, but `xs` names only {xs}."


def _light(plain: ModelProto) -> ModelProto:
    """Edits a stage's model for the checker: weights become inputs, and gradients get their variables' types."""
    graph = plain.graph
    inputs = {value.name for value in graph.input}
    for index, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.data_location == TensorProto.EXTERNAL or tensor.ByteSize() > _LARGE:
            if tensor.name not in inputs:
                graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
            del graph.initializer[index]
    graph.value_info.extend(undeclared_gradients(plain))
    return plain


def undeclared_gradients(plain: ModelProto) -> list[ValueInfoProto]:
    """ONNX infers no type for a gradient, so its checker rejects any node that reads one which is not declared."""
    model = ModelProto()
    model.CopyFrom(plain)
    graph, count = model.graph, len(model.graph.value_info)
    for node in (node for node in graph.node if (node.domain, node.op_type) == (DOMAIN, "Gradient")):
        types, declared = _types(model), {value.name for value in (*graph.output, *graph.value_info)}
        for x, gradient in zip(_texts(node, "xs"), node.output, strict=False):
            if x in types and gradient and gradient not in declared:
                graph.value_info.append(helper.make_value_info(gradient, types[x]))
    return list(graph.value_info[count:])


def _types(plain: ModelProto) -> dict[str, TypeProto]:
    """As inferred, and else as declared. An output's declaration could hide what its node really gives."""
    bare = ModelProto()
    bare.CopyFrom(plain)
    del bare.graph.output[:]
    try:
        inferred: Any = onnx.shape_inference.infer_shapes(bare).graph.value_info
    except _REJECTIONS:
        inferred = []
    graph = plain.graph
    types = {value.name: value.type for value in (*graph.output, *graph.input)}
    types |= {t.name: helper.make_tensor_type_proto(t.data_type, t.dims) for t in graph.initializer}
    for value in inferred:
        if value.type.WhichOneof("value") and (
            value.name not in types or value.type.tensor_type.HasField("shape")
        ):
            types[value.name] = value.type
    for node in (node for node in graph.node if (node.domain, node.op_type) == (DOMAIN, "Gradient")):
        types |= {g: types[x] for x, g in zip(_texts(node, "xs"), node.output, strict=False) if x in types}
    return types


def _objection(plain: ModelProto) -> str:
    try:
        onnx.checker.check_model(plain, full_check=True)
    except _REJECTIONS as error:
        return " ".join(str(error).split())
    return ""
