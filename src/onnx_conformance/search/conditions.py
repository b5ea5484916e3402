"""What is true of a model's nodes, in words. A fault is known by the conditions that its smallest model still has."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto, helper

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import Dimensions, Sketch, Spelling, arrays_in
from onnx_conformance.diagnosis.shrinking import PLAIN_OPSET, STAND_IN
from onnx_conformance.spec.nesting import reads
from onnx_conformance.spec.schemas import ML
from onnx_conformance.spec.types import dtype_of, name_of
from onnx_conformance.spec.uses import NEUTRAL_ENTRIES

ANY = "any node"
READS = "reads"
INSIDE = "is inside"
_NAMES_A_TYPE = ("to", "dtype", "output_dtype")
_LENGTHS = (3, 5, 9, 17, 33)


class Condition(NamedTuple):
    operator: str
    """Or ANY, or nothing for the model as a whole."""
    words: str = ""
    other: str = ""
    """The operator at the other end of an edge."""
    is_firm: bool = True
    """Shrinking would have removed it if the fault could do without. Of sizes, ranks and opsets that is less sure."""

    def __str__(self) -> str:
        return " ".join(filter(None, self[:3]))


Conditions = frozenset[Condition]


def conditions_of(sketch: Sketch) -> Conditions:
    found = {condition for node in sketch.nodes for condition in of_node(sketch, node)}
    return frozenset(found | set(_of_the_model(sketch)))


def _of_the_model(sketch: Sketch) -> Iterator[Condition]:
    if sketch.dimensions is not Dimensions.FIXED:
        yield Condition("", "the dimensions are not fixed")
    if sketch.declares_values and sketch.makers.keys() - sketch.outputs:
        yield Condition("", "the model has value_info")
    for name in sketch.given.keys() & sketch.outputs:
        yield Condition("", f"{'a constant' if name in sketch.constants else 'an input'} is an output too")
    if len(set(sketch.outputs)) < len(sketch.outputs):
        yield Condition("", "an output is listed twice")
    for opset in range(sketch.opset, PLAIN_OPSET):
        yield Condition("", f"the opset is {opset} or less", is_firm=False)
    for opset in range(sketch.opset, PLAIN_OPSET, -1):
        yield Condition("", f"the opset is {opset} or more", is_firm=False)


def firm(conditions: Conditions) -> Conditions:
    return frozenset(condition for condition in conditions if condition.is_firm)


def operators_of(conditions: Conditions) -> frozenset[str]:
    return frozenset(condition.operator for condition in conditions if not condition.words)


def of_node(sketch: Sketch, node: NodeProto) -> Iterator[Condition]:
    names = _names(node)
    for words in _of_any_operator(sketch, node):
        yield from (Condition(name, words) for name in names)
    for words in _of_shapes(sketch, node):
        yield from (Condition(name, words, is_firm=False) for name in names)
    for maker in (sketch.makers[name] for name in reads(node) if name in sketch.makers):
        yield from (Condition(name, READS, other) for name in names for other in _names(maker))
    if node.op_type in names:
        yield Condition(node.op_type)
        yield from traits_of_attributes(sketch, node)
        yield from (Condition(node.op_type, words) for words in _of_inputs(sketch, node))


def _names(node: NodeProto) -> list[str]:
    return [ANY] if node.name.startswith(STAND_IN) else [node.op_type, ANY]


def _data(sketch: Sketch, node: NodeProto) -> list[np.ndarray]:
    """The tensors of its first input's type parameter."""
    schema = sketch.schema(node)
    names = [name for i, name in enumerate(node.input) if name and schema.input(i)[1] == schema.input(0)[1]]
    return [x for name in names for x in arrays_in(sketch.values[name])]


def _of_any_operator(sketch: Sketch, node: NodeProto) -> Iterator[str]:
    data, outputs = _data(sketch, node), [name for name in node.output if name]
    if any(isinstance(sketch.values.get(name), list) for name in (*node.input, *outputs)):
        yield "has a sequence"
    if data and name_of(data[0].dtype) != "float32":
        yield f"is given {name_of(data[0].dtype)}"
    if any(not x.size for name in (*node.input, *outputs) if name for x in arrays_in(sketch.values[name])):
        yield "has an empty tensor"
    if data and not any(x.ndim for x in data):
        yield "is given a scalar"
    if node.name in sketch.wrappers:
        yield f"{INSIDE} {sketch.wrappers[node.name]}"
    if any(name in sketch.outputs and name in sketch.readers for name in outputs):
        yield "makes a value that is read and is an output too"
    if any(len(sketch.readers.get(name, ())) > 1 for name in outputs):
        yield "makes a value that two nodes read"
    if any(len(sketch.readers[name]) > 1 for name in node.input if name in sketch.given):
        yield "shares an input with another node"
    if node.name in sketch.wrappers and not sketch.constants.isdisjoint(node.input):
        yield "has a constant in there"
    if outputs and outputs[0] in sketch.constants:
        yield "has only constant inputs"
    for spelling in {sketch.spelling(name) for name in node.input if name in sketch.given}:
        if spelling not in (Spelling.FED, Spelling.INITIALIZER):
            yield f"has an input that is {spelling}"


def _of_shapes(sketch: Sketch, node: NodeProto) -> Iterator[str]:
    shapes = [x.shape for x in _data(sketch, node)]
    longest = max((size for shape in shapes for size in shape), default=0)
    yield from (f"has rank {rank} or more" for rank in range(2, max(map(len, shapes), default=0) + 1))
    yield from (f"has an axis of {length} or more" for length in _LENGTHS if longest >= length)
    if len(set(shapes)) > 1:
        yield "has inputs of different shapes"


def traits_of_attributes(sketch: Sketch, node: NodeProto) -> Iterator[Condition]:
    schema = sketch.schema(node)
    defaults = [attribute.name for attribute in edits.stated_defaults(schema, node)]
    for attribute in node.attribute:
        name, value = attribute.name, helper.get_attribute_value(attribute)
        is_neutral = (
            name in NEUTRAL_ENTRIES
            and attribute.type == AttributeProto.INTS
            and set(value) <= {NEUTRAL_ENTRIES[name]}
        )
        if name in defaults or is_neutral:
            yield Condition(node.op_type, f"states the default of {name}")
        elif words := _in_words(attribute, value):
            yield Condition(node.op_type, f"has {name} = {words}")
        elif not (schema.raw.attributes[name].required or schema.domain == ML):  # Those hold its weights.
            yield Condition(node.op_type, f"has {name}")
        if attribute.type in (AttributeProto.INT, AttributeProto.INTS) and (np.asarray(value) < 0).any():
            yield Condition(node.op_type, f"has negative {name}")


def _in_words(attribute: AttributeProto, value: Any) -> str:
    """The value of an attribute that chooses among a few behaviours."""
    if attribute.name in _NAMES_A_TYPE:
        return name_of(dtype_of(value)) if value else ""
    if (
        attribute.type == AttributeProto.STRING
        and value.isalnum() | (b"_" in value)
        and attribute.name != "equation"
    ):
        return str(value.decode())
    is_a_flag = attribute.type == AttributeProto.INT and attribute.name != "axis" and value in (0, 1)
    return str(value) if is_a_flag else ""


def _of_inputs(sketch: Sketch, node: NodeProto) -> Iterator[str]:
    schema, given = sketch.schema(node), [name for name in node.input if name]
    for place, name in enumerate(node.input):
        formal = schema.input(place)[0]
        if not name:
            yield from ["ends with a blank input"] * (place == len(node.input) - 1)
            continue
        if schema.raw.min_input <= place < len(schema.inputs):
            yield f"has {formal}"
        if name in sketch.given and edits.is_a_list(sketch, name):
            yield from [f"is fed its {formal}"] * (name not in sketch.constants)
            yield from [f"has negative {formal}"] * bool((sketch.given[name] < 0).any())
        elif name in sketch.constants:
            yield f"has a constant {formal}"
    if len(set(given)) < len(given):
        yield "reads one value twice"
    if len(given) > max(len(schema.inputs), 2):
        yield "has more than two inputs"
    if sum(map(bool, node.output)) > max(schema.raw.min_output, 1):
        yield "has several outputs"


def described(conditions: Conditions) -> list[str]:
    """Without those that others imply."""
    particular = {(c.words, c.other) for c in conditions if c.operator not in (ANY, "")}
    sources = {(c.operator, c.words) for c in conditions if c.other not in (ANY, "")}

    def is_implied(c: Condition) -> bool:
        is_of_any = c.operator == ANY and (c.words, c.other) in particular
        is_constant = Condition(c.operator, c.words.replace("has ", "has a constant ", 1)) in conditions - {c}
        return (
            not c.words or is_of_any or is_constant or (c.other == ANY and (c.operator, c.words) in sources)
        )

    return sorted(str(c) for c in conditions if c.is_firm and not is_implied(c))
