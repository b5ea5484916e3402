"""Whether a generated model is beyond doubt valid.

ONNX's checker lets many wrong shapes through, and the oracle may make sense of them as numpy does. A backend that
raises on such a model has no bug. So a node must also keep to what the suite's calls of its operator show to be valid.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from itertools import combinations

import numpy as np
from onnx import AttributeProto, NodeProto

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import INVALID, Sketch, arrays_in
from onnx_conformance.cases.writing import require_checked
from onnx_conformance.oracle.expected import identical
from onnx_conformance.search import stock
from onnx_conformance.search.shape_rules import RULES
from onnx_conformance.spec.nesting import reads, subgraphs
from onnx_conformance.spec.schemas import Schema
from onnx_conformance.spec.values import Value

_RIGID = {
    *("AffineGrid", "Col2Im", "DFT", "ImageDecoder", "MatMulInteger", "MaxRoiPool", "MaxUnpool"),
    *("MelWeightMatrix", "NegativeLogLikelihoodLoss", "NonMaxSuppression", "QLinearConv", "QLinearMatMul"),
    *("RoiAlign", "RotaryEmbedding", "STFT", "SoftmaxCrossEntropyLoss", "TensorScatter", "TfIdfVectorizer"),
}
"""With those of ai.onnx.ml, the operators whose lengths and attributes are tied in ways that nothing checks."""


def require_valid(sketch: Sketch) -> None:
    """Raises one of INVALID."""
    for node in sketch.nodes:
        schema = sketch.schema(node)
        if schema.is_vendors or not node.input or stock.broadcasts(schema):
            continue
        if schema.name == "Loop":
            _require_declared_shapes(sketch, node)
        if schema.domain or schema.name in _RIGID:
            _require_a_known_form(sketch, node, schema)
            continue
        _require_usual_ranks(sketch, node, schema)
        _require_usual_attributes(node, schema)
        _require_inputs_that_go_together(node, schema)
        _require_its_own_rule(sketch, node)
        if _is_empty(sketch, node):
            _require_plain_emptiness(sketch, node, schema)
        _require_no_broadcasting(sketch, node, schema)
    _require_axes_in_range(sketch)
    require_checked(sketch)


def _alone(sketch: Sketch, node: NodeProto) -> Sketch:
    given = {name: sketch.values[name] for name in reads(node)}
    return Sketch(sketch.opsets, (node,), given, tuple(filter(None, node.output)))


def _form(sketch: Sketch, node: NodeProto) -> Hashable:
    """Its attributes, its inputs' types and shapes, and the values of the small ones. A lone input's batch is free."""
    inputs = [
        x
        for name in node.input
        for x in arrays_in(sketch.values.get(name) if name in sketch.makers else sketch.given.get(name))
    ]
    skipped = int(len(inputs) == 1 and inputs[0].ndim > 1 and inputs[0].size > 0)
    parts = [(x.dtype, x.ndim, x.shape[skipped:]) for x in inputs]
    small = [
        x.tobytes()
        for x in inputs[len(inputs) == 1 :]
        if x.size <= 1 or (x.ndim == 1 and x.dtype.kind == "i")
    ]
    attributes = sorted(attribute.SerializeToString() for attribute in node.attribute)
    return *parts, *small, *attributes, tuple(map(bool, node.input))


@cache
def _known_forms(schema: Schema) -> set[Hashable]:
    return {_form(call, stock.main_node(call, schema)) for call in stock.every_call(schema)}


def _require_a_known_form(sketch: Sketch, node: NodeProto, schema: Schema) -> None:
    if _form(sketch, node) not in _known_forms(schema):
        raise ValueError(f"no call of {node.op_type} has this form")


@cache
def _always_stated(schema: Schema) -> set[str]:
    """The attributes that have no default, and that no call leaves out."""
    stated = [{a.name for a in stock.main_node(call, schema).attribute} for call in stock.sample(schema)]
    return {
        name
        for name, default in schema.attributes.items()
        if not default and stated and all(name in own for own in stated)
    }


def _require_usual_attributes(node: NodeProto, schema: Schema) -> None:
    if not _always_stated(schema) <= {attribute.name for attribute in node.attribute}:
        raise ValueError(f"every call of {node.op_type} has more attributes")
    for attribute in node.attribute:
        words = stock.choices(schema).get(attribute.name) if attribute.type == AttributeProto.STRING else None
        default = schema.attributes.get(attribute.name)
        if words and attribute.s not in words and not (default and default.s == attribute.s):
            raise ValueError(f"this version of {node.op_type} has no such {attribute.name}")
        if attribute.name == "num_outputs" and attribute.i != len(node.output):
            raise ValueError("it has another number of outputs")


def _present(node: NodeProto) -> frozenset[int]:
    return frozenset(place for place, name in enumerate(node.input) if name)


@cache
def _go_together(schema: Schema) -> list[frozenset[int]]:
    """The pairs of optional inputs of which no call has just one, such as a cache's keys and its values."""
    calls = [_present(stock.main_node(call, schema)) for call in stock.sample(schema)]
    pairs = map(frozenset, combinations(range(schema.raw.min_input, len(schema.inputs)), 2))
    return [pair for pair in pairs if all(len(pair & present) != 1 for present in calls)]


def _require_inputs_that_go_together(node: NodeProto, schema: Schema) -> None:
    if any(len(pair & _present(node)) == 1 for pair in _go_together(schema)):
        raise ValueError(f"no call of {node.op_type} has just one of these inputs")


def _require_its_own_rule(sketch: Sketch, node: NodeProto) -> None:
    if rule := RULES.get(node.op_type):
        inputs = [sketch.values[name].shape for name in node.input if name]
        if not rule(
            inputs, sketch.values[next(filter(None, node.output))].shape, edits.parameters(sketch, node)
        ):
            raise ValueError(f"the shapes of {node.op_type} do not fit together")


def _require_declared_shapes(sketch: Sketch, loop: NodeProto) -> None:
    """Inference ignores the shapes of what a Loop carries, since they may change."""
    (body,) = subgraphs(loop)
    for name, declared in zip(loop.input[2:], body.input[2:], strict=True):
        kind = declared.type.tensor_type
        if kind.HasField("shape") and any(
            dimension.HasField("dim_value") and dimension.dim_value != size
            for dimension, size in zip(kind.shape.dim, sketch.values[name].shape, strict=True)
        ):
            raise ValueError("the body declares another shape")


def _require_axes_in_range(sketch: Sketch) -> None:
    """The checker does not see those that are fed, nor those of an operator that has no shape inference."""
    for node, _, axes, rank in edits.axes_of(sketch):
        if isinstance(sketch.values[node.input[0]], np.ndarray):
            counted = np.where(axes < 0, axes + rank, axes).reshape(-1).tolist()
            places = range(rank + (node.op_type == "Flatten"))  # Its axis is a place between two.
            if len(set(counted)) < len(counted) or not all(axis in places for axis in counted):
                raise ValueError(f"{node.op_type} has no such axes")


@cache
def _rank_pairs(schema: Schema) -> dict[str, set[tuple[int, int]]]:
    """For each input after the first, its rank in the suite's calls, beside that of the first."""
    pairs = defaultdict(set)
    for call in stock.sample(schema):
        node = stock.main_node(call, schema)
        first = arrays_in(call.given.get(node.input[0])) if node.input else []
        for place, name in enumerate(node.input):
            for x in arrays_in(call.given.get(name)) if place and first else ():
                pairs[schema.input(place)[0]].add((first[0].ndim, x.ndim))
    return dict(pairs)


def _require_usual_ranks(sketch: Sketch, node: NodeProto, schema: Schema) -> None:
    first = arrays_in(sketch.values.get(node.input[0]))
    if first and first[0].ndim not in stock.ranks(schema):
        raise ValueError(f"no call of {node.op_type} has rank {first[0].ndim}")
    is_variadic = schema.raw.max_input > len(schema.inputs)
    for place, name in enumerate(node.input) if first and not is_variadic else ():
        formal, x = schema.input(place)[0], sketch.values.get(name)
        pairs = _rank_pairs(schema).get(formal, set())
        if place and isinstance(x, np.ndarray) and not _is_like(pairs, first[0].ndim, x.ndim):
            raise ValueError(f"no call of {node.op_type} has such a {formal}")


def _is_like(pairs: set[tuple[int, int]], first: int, rank: int) -> bool:
    """A rank may be fixed, as a bias's is, or follow the first input's, as a kernel's does, or be free."""
    ranks, gaps = {own for _, own in pairs}, {own - theirs for theirs, own in pairs}
    if len(ranks) == 1 and len(gaps) == 1:
        return rank in ranks if max(ranks) <= 1 else rank - first in gaps
    if len(gaps) == 1:
        return rank - first in gaps
    return rank in ranks or (len(ranks) > 2 and rank > min(ranks))


def _is_empty(sketch: Sketch, node: NodeProto) -> bool:
    data = [name for name in node.input if name not in sketch.given or not edits.is_a_list(sketch, name)]
    return any(not x.size for name in (*data, *node.output) for x in arrays_in(sketch.values.get(name)))


def _empty_axes(sketch: Sketch, node: NodeProto) -> frozenset[tuple[int, int]]:
    """Each as the place of the input, or -1 for any output, and the axis."""
    named = [*enumerate(node.input), *((-1, name) for name in node.output)]
    tensors = [(place, x) for place, name in named for x in arrays_in(sketch.values.get(name))]
    return frozenset((place, axis) for place, x in tensors for axis, size in enumerate(x.shape) if not size)


@cache
def _empty_axes_in_calls(schema: Schema) -> set[frozenset[tuple[int, int]]]:
    found = set()
    for call in stock.sample(schema):
        with suppress(*INVALID):
            found.add(_empty_axes(call, stock.main_node(call, schema)))
    return found


def _require_plain_emptiness(sketch: Sketch, node: NodeProto, schema: Schema) -> None:
    """The text seldom speaks of it. A batch of nothing is plain enough, and so is what the suite has a case for."""
    empty = _empty_axes(sketch, node)
    is_an_empty_batch = {(0, 0), (-1, 0)} <= empty and all(axis == 0 for _, axis in empty)
    has_rows = is_an_empty_batch and arrays_in(sketch.values[node.input[0]])[0].ndim > 1
    if not has_rows and empty not in _empty_axes_in_calls(schema):
        raise ValueError(f"no call of {node.op_type} has such an empty tensor")
    # Any lengths fit together where there are no elements, so they must also fit where there are some.
    if node.op_type != "Reshape" and not edits.resized(_alone(sketch, node), 0, 2).values:
        raise ValueError("it makes nothing")


@cache
def _may_broadcast(schema: Schema) -> set[str]:
    """The inputs whose own text says so, or else all of them if the operator's does."""
    own = {formal.name for formal in schema.raw.inputs if "broadcast" in formal.description.lower()}
    text = (schema.raw.doc or "").lower()
    return own or {name for name, _ in schema.inputs if "broadcast" in text or "numpy.matmul" in text}


def _require_no_broadcasting(sketch: Sketch, node: NodeProto, schema: Schema) -> None:
    """The oracle has broadcast an axis of length 1 if it gives the same for that axis repeated."""
    tensors = {name: x for name in node.input if isinstance(x := sketch.values.get(name), np.ndarray)}
    lengths = sorted({size for x in tensors.values() for size in x.shape} - {1})
    exempt = {*_may_broadcast(schema), "indices"}  # Scattering to one place twice changes nothing either.
    rigid = [name for i, name in enumerate(node.input) if i and schema.input(i)[0] not in exempt]
    suspects = [name for name in rigid if name in tensors and 1 in tensors[name].shape]
    if not (suspects and lengths):
        return
    alone = _alone(sketch, node)
    for name in (name for name in suspects if not edits.is_a_list(alone, name)):
        x = tensors[name]
        for axis, length in (
            (axis, length) for axis in range(x.ndim) if x.shape[axis] == 1 for length in lengths
        ):
            is_the_same = False
            with suppress(*INVALID):
                repeated = edits.with_given(alone, {name: x.repeat(length, axis)}).values
                is_the_same = all(_are_alike(repeated[each], sketch.values[each]) for each in alone.outputs)
            if is_the_same:
                raise ValueError(f"{node.op_type} does not broadcast")


def _are_alike(one: Value, other: Value) -> bool:
    are_tensors = isinstance(one, np.ndarray) and isinstance(other, np.ndarray)
    return are_tensors and one.shape == other.shape and bool(identical(one, other, False).all())
