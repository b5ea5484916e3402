"""Every operator's most ordinary case again: with its dimensions opened, its rank unknown, or its inputs constant."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import onnx
from onnx import ModelProto, numpy_helper

from onnx_conformance.cases import Draw, Program, Topic, grid, operator_refs
from onnx_conformance.cases.declarations import GeneratedRef
from onnx_conformance.cases.programs import build_case
from onnx_conformance.spec.schemas import history
from onnx_conformance.spec.types import DTYPES, DType
from onnx_conformance.spec.values import Value, type_of

Feeds = dict[str, Value]

TAKES_AN_EMPTY_BATCH = {
    *("Add", "Mul", "Div", "Equal", "Where", "Relu", "Sigmoid", "Cast", "Clip", "Identity", "Shape", "Size"),
    *("Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "BatchNormalization"),
    *("MatMul", "Gemm", "Softmax", "LayerNormalization", "Transpose", "Concat", "NonZero", "QuantizeLinear"),
}
"""No inference can tell whether an operator means anything for an empty input, so these are listed."""

USUAL_TYPES = ("float32", "float16", "int64", "int32", "uint8", "int8", "bool")

TAKES_NO_DATA = {
    *("If", "Loop", "Range", "ConstantOfShape", "Optional", "OptionalGetElement", "OptionalHasElement"),
    *("BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"),
}
"""Their first input is a scalar, a shape or a container."""


def copy_of(model: ModelProto) -> ModelProto:
    return ModelProto.FromString(model.SerializeToString())


def with_constants(program: Program, names: Collection[str]) -> Program:
    model, feeds = copy_of(program.model), dict(program.feeds[0])
    for declared in [declared for declared in model.graph.input if declared.name in names]:
        if declared.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(declared.name), declared.name))
            model.graph.input.remove(declared)
            model.ir_version = max(model.ir_version, 4)
    return replace(program, model=model, feeds=[feeds])


def with_fixed_parameters(program: Program) -> Program:
    """Axes, biases and the like as initializers, so that the data's shape is all that is not known."""
    (_, first), *others = program.feeds[0].items()
    small = [(name, x) for name, x in others if isinstance(x, np.ndarray) and x.ndim <= 1]
    return with_constants(
        program, [name for name, x in small if x.dtype == np.int64 or x.ndim < np.ndim(first)]
    )


def resized(feeds: Feeds, size: int) -> Iterator[Feeds]:
    """With the first input's first dimension changed: in each input that shares it, or else in that one alone."""
    first = next(iter(feeds.values()))
    if not (isinstance(first, np.ndarray) and first.ndim and len(first)):
        return
    sharing = [
        name for name, x in feeds.items() if isinstance(x, np.ndarray) and x.shape[:1] == first.shape[:1]
    ]
    for names in (sharing, sharing[:1]):
        # Backwards, so that an answer left over from the last run is not right for this one.
        yield feeds | {name: feeds[name][(-1 - np.arange(size)) % len(first)] for name in names}


def is_valid(program: Program, feeds: Feeds) -> bool:
    """Whether the checker and the oracle both take the feeds, and the text settles the answer."""
    model = copy_of(program.model)
    for declared in model.graph.input:
        if declared.type.HasField("tensor_type"):
            declared.type.CopyFrom(type_of(feeds[declared.name]))
    try:
        return not build_case("", "", replace(program, model=model, feeds=[feeds])).unspecified
    except (ValueError, IndexError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False


def at_sizes(program: Program, sizes: tuple[int, ...], dimensions: str) -> Program:
    """Run as it is, then at each size that it is valid for, then as it was."""
    own = program.feeds[0]
    others = [next((f for f in resized(own, size) if is_valid(program, f)), None) for size in sizes]
    feeds = [own, *filter(None, others)]
    model = copy_of(program.model)
    for declared in model.graph.input:
        for axis, dimension in enumerate(declared.type.tensor_type.shape.dim):
            dimension.Clear()
            if dimensions == "symbolic":
                dimension.dim_param = f"{declared.name}_{axis}"
    for declared in model.graph.output:
        if declared.type.sequence_type.elem_type.HasField("tensor_type"):
            declared.type.sequence_type.elem_type.tensor_type.ClearField("shape")
    return replace(program, model=model, feeds=feeds + [own] * (len(feeds) > 1), open_shapes=True)


def drop_shapes(model: ModelProto) -> None:
    for declared in (*model.graph.input, *model.graph.output):
        if declared.type.HasField("tensor_type"):
            declared.type.tensor_type.ClearField("shape")


def behind_nodes(program: Program, names: Collection[str]) -> Program:
    """The named initializers each pass through an Identity."""
    graph = program.model.graph
    for tensor in (tensor for tensor in graph.initializer if tensor.name in names):
        graph.node.insert(0, onnx.helper.make_node("Identity", [f"{tensor.name}_stored"], [tensor.name]))
        tensor.name += "_stored"
    return program


def declare_parameters(topic: Topic) -> None:
    firsts: dict[tuple[int, str], GeneratedRef] = {}
    for ref in operator_refs(topic.operator, "core"):
        if ref.type in USUAL_TYPES:
            firsts.setdefault((ref.schema.version, ref.type), ref)
    leads = {version: ref for (version, _), ref in reversed(firsts.items())}
    versions = [
        v for v, ref in sorted(leads.items()) if not ref.schema.deprecated and len(ref.program().feeds[0]) > 1
    ]

    def is_tried(made: str, version: int, dtype: DType) -> bool:
        return (version, dtype.name) in firsts and (made == "stored" or leads[version].type == dtype.name)

    points = grid(made=["stored", "derived"]).where(is_tried)

    @topic.cases(points, opsets=versions, types=USUAL_TYPES, profile="full")
    def constant_parameters(draw: Draw, made: str) -> Program:
        """As in most models, all inputs but the first are initializers, or are computed from initializers alone."""
        program = firsts[draw.version, draw.type].program()
        names = list(program.feeds[0])[1:]
        return behind_nodes(with_constants(program, names), names if made == "derived" else ())


def declare(topic: Topic) -> None:
    ordinary = next(iter(operator_refs(topic.operator, "smoke")), None)
    if ordinary is None:
        return
    if not ordinary.schema.domain:
        declare_parameters(topic)
    opsets, types = [ordinary.schema.version], [ordinary.type]

    @topic.cases(grid(dimensions=["symbolic", "unknown"]), opsets=opsets, types=types)
    def dynamic_dimensions(draw: Draw, dimensions: str) -> Program:
        """A model whose dimensions are not fixed is loaded once, and gives the right answer at each size in turn."""
        return at_sizes(with_fixed_parameters(ordinary.program()), (7, 1), dimensions)

    @topic.cases(opsets=opsets, types=types)
    def unknown_rank(draw: Draw) -> Program:
        """The format requires the ranks of a model's inputs, so a backend is free to run or refuse one without."""
        program = with_fixed_parameters(ordinary.program())
        return replace(
            program,
            edit=drop_shapes,
            rejected="'shape' of 'type' is required",
            invalidity="a model that declares no ranks",
        )

    @topic.cases(opsets=opsets, types=types)
    def folded(draw: Draw) -> Program:
        """A node whose inputs are all initializers has the value that it would have if they were fed."""
        program = ordinary.program()
        return with_constants(program, program.feeds[0])

    if topic.operator in TAKES_AN_EMPTY_BATCH:

        @topic.cases(opsets=opsets, types=types)
        def empty_batch(draw: Draw) -> Program:
            """A dimension that is not fixed may be 0 in one run, and the next run is as if it had not been."""
            return at_sizes(with_fixed_parameters(ordinary.program()), (0,), "symbolic")


for name, versions in history().items():
    takes_a_tensor = bool(versions[0].inputs) and versions[0].allowed(versions[0].inputs[0][1])[0] in DTYPES
    if (
        takes_a_tensor
        and name not in TAKES_NO_DATA
        and versions[0].reviewed
        and versions[0].domain in ("", "ai.onnx.ml")
    ):
        Topic(name, declare=declare)
