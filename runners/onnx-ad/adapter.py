"""onnx-ad, which differentiates a graph into ordinary operators. onnxruntime runs the result."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import onnx.compose
import onnxruntime as ort
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper
from onnx_ad import UnsupportedOperator, reverse

ort.set_default_logger_severity(4)

Arrays = dict[str, Any]
DOMAIN = "ai.onnx.preview.training"
# What onnxruntime and its Python API lack. Its other refusals can be of an invalid node that onnx-ad wrote.
LIMITS = (
    "Current official support for domain",
    "is not a registered function/op",
    "is not currently registered or supported",
    "can't be converted to MLDataType",
    "No corresponding Numpy type",
)


class ForwardError(Exception):
    """onnxruntime cannot load the model even before it is differentiated."""


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnx-ad", "onnxruntime", "onnx")}


def load(model: bytes) -> Callable[[Arrays], list[Any]]:
    """onnx-ad takes whole models, so it is given the part of the graph that each Gradient node names."""
    proto = onnx.load_from_string(model)
    has_gradient = any(node.op_type == "Gradient" for node in proto.graph.node)
    while places := [index for index, node in enumerate(proto.graph.node) if node.op_type == "Gradient"]:
        _replace_gradient(proto, places[0])
    return _loaded(proto) if has_gradient else _forward(proto)


def gradients(model: bytes, feeds: Arrays, cotangents: Arrays, names: list[str]) -> list[Any]:
    proto = onnx.load_from_string(model)
    feeds = feeds | _release(proto.graph, names)
    adjoint = reverse(proto, names, list(cotangents), prefix="adj_", layout="onnx")
    # The last axis of an adjoint runs over the cotangents, of which there is one.
    results = _loaded(adjoint)(feeds | {f"adj_{y}": seed[..., None] for y, seed in cotangents.items()})
    count = len(proto.graph.output)
    return [results[:count], [gradient[..., 0] for gradient in results[count:]]]


def second_gradients(
    model: bytes, feeds: Arrays, cotangents: Arrays, directions: Arrays, names: list[str]
) -> list[Any]:
    proto = onnx.load_from_string(model)
    feeds = (
        feeds
        | _release(proto.graph, names)
        | {f"first_{y}": seed[..., None] for y, seed in cotangents.items()}
    )
    first = _with_one_seed(
        reverse(proto, list(directions), list(cotangents), prefix="first_", dim="seeds", layout="onnx")
    )
    seeds = {f"first_{x}": direction[..., None] for x, direction in directions.items()}
    outputs, found = gradients(first.SerializeToString(), feeds, seeds, names)
    return [outputs[: len(proto.graph.output)], found]


def declines(error: Exception) -> bool:
    return isinstance(error, UnsupportedOperator)


def passes_over(error: Exception) -> bool:
    """What onnxruntime cannot run says nothing of onnx-ad."""
    is_missing_kernel = type(error).__name__ == "NotImplemented"
    return isinstance(error, ForwardError) or is_missing_kernel or any(w in str(error) for w in LIMITS)


def _forward(model: ModelProto) -> Callable[[Arrays], list[Any]]:
    try:
        return _loaded(model)
    except Exception as error:
        raise ForwardError(str(error)) from error


def _loaded(model: ModelProto) -> Callable[[Arrays], list[Any]]:
    """Unoptimized, so that onnxruntime's rewrites are not held against onnx-ad."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def _release(graph: GraphProto, names: list[str]) -> Arrays:
    """Turns these initializers into inputs, which are all that onnx-ad differentiates by, and gives their values."""
    values = {}
    for tensor in [tensor for tensor in graph.initializer if tensor.name in names]:
        values[tensor.name] = numpy_helper.to_array(tensor)
        graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        graph.initializer.remove(tensor)
    return values


def _with_one_seed(adjoint: ModelProto) -> ModelProto:
    for value in (*adjoint.graph.input, *adjoint.graph.output, *adjoint.graph.value_info):
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_param == "seeds":
                dimension.dim_value = 1
    return adjoint


def _reads(node: NodeProto) -> set[str]:
    inner = (child for attribute in node.attribute for child in attribute.g.node)
    return set(node.input).union(*map(_reads, inner))


def _part(model: ModelProto, names: list[str], y: str) -> ModelProto:
    """The model of y as a function of the named values."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    types = {value.name: value for value in (*graph.value_info, *graph.output, *graph.input)}
    types |= {t.name: helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer}
    needed, nodes = {y}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output).difference(names):
            nodes.append(node)
            needed |= _reads(node)
    constants = [tensor for tensor in graph.initializer if tensor.name in needed and tensor.name not in names]
    part = helper.make_graph(nodes[::-1], "part", [types[name] for name in names], [types[y]], constants)
    opsets = [opset for opset in model.opset_import if opset.domain != DOMAIN]
    return ModelProto(ir_version=model.ir_version, opset_import=opsets, functions=model.functions, graph=part)


def _replace_gradient(model: ModelProto, place: int) -> None:
    graph, node = model.graph, model.graph.node[place]
    named = {a.name: [text.decode() for text in a.strings or [a.s]] for a in node.attribute}
    xs, [y] = named["xs"], named["y"]
    names = xs + named.get("zs", [])
    part = _part(model, names, y)
    _forward(part)  # Its nodes stay in the graph, so onnxruntime must have them.
    adjoint = _with_one_seed(reverse(part, xs, [y], prefix="adj_", dim="seeds", layout="onnx"))
    prefix = f"{next(filter(None, node.output))}_by_ad_"
    added = onnx.compose.add_prefix_graph(adjoint.graph, prefix)

    kind = part.graph.output[0].type.tensor_type
    one = np.ones(
        [dim.dim_value for dim in kind.shape.dim] + [1], helper.tensor_dtype_to_np_dtype(kind.elem_type)
    )
    graph.initializer.extend([*added.initializer, numpy_helper.from_array(one, f"{prefix}adj_{y}")])
    # As onnx-ad declares it, the seed is an input whose last dimension is open. The one is only its default.
    seed = [*one.shape[:-1], "seeds"]
    graph.input.append(helper.make_tensor_value_info(f"{prefix}adj_{y}", kind.elem_type, seed))
    nodes = [
        helper.make_node("Identity", [value], [prefix + name])
        for name, value in zip(names, node.input, strict=True)
    ]
    nodes += added.node
    for x, output in zip(xs, node.output, strict=False):
        if output:
            nodes.append(helper.make_node("Shape", [prefix + x], [f"{output}_shape_by_ad"]))
            nodes.append(helper.make_node("Reshape", [f"{prefix}adj_{x}", f"{output}_shape_by_ad"], [output]))
    nodes = [*graph.node[:place], *nodes, *graph.node[place + 1 :]]
    graph.ClearField("node")
    graph.node.extend(nodes)
    del model.opset_import[:]
    model.opset_import.extend([*adjoint.opset_import, helper.make_opsetid(DOMAIN, 1)])
