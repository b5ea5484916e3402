"""Operators on sequences and optionals."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, WIDTHS, Call, Draw, Op, Types, call, constant, grid, subgraph, typed
from onnx_conformance.spec.types import DTYPES, Array, DType, name_of, number_of

from ..copying import Data, Shape, copying, of_type

SEQUENCE_WIDTHS = LEAD | {f"seq-{name}" for name in WIDTHS - LEAD}


def items(draw: Draw) -> list[Array]:
    """Tensors that differ in shape."""
    return [draw.wide((length, 3)) for length in (2, 1, 3)]


sequence_empty = Op("SequenceEmpty")


@sequence_empty.cases()
def basic(draw: Draw) -> Call:
    """The output is a sequence of `dtype` with nothing in it."""
    return call(dtype=number_of(draw.dtype))


@sequence_empty.cases(types=LEAD)
def default_type(draw: Draw) -> Call:
    """By default it is a sequence of float32."""
    return call()


@copying("SequenceConstruct")
def sequence_construct(draw: Draw, data: Data) -> Call:
    """The sequence holds the inputs in order."""
    return call(data((3, 5)), data((1, 5)), data((2, 5)))


@sequence_construct.cases(grid(shapes={"one": [(2,)], "mixed-ranks": [(), (0, 2), (3,)]}), types=LEAD)
def members(draw: Draw, shapes: list[Shape]) -> Call:
    """There may be a single tensor, and the tensors need not have one rank."""
    return call(*map(draw.wide, shapes))


sequence_length = Op("SequenceLength")


@sequence_length.cases(name="basic")
def count(draw: Draw) -> Call:
    """The output is the number of tensors, as a scalar."""
    return call(items(draw))


@sequence_length.cases(grid(length=[0, 2]), types=LEAD)
def empty(draw: Draw, length: int) -> Call:
    """An empty sequence has no tensors, but an empty tensor counts."""
    return call(typed([draw.wide((0,))] * length, draw.type))


sequence_at, sequence_erase, sequence_insert = Op("SequenceAt"), Op("SequenceErase"), Op("SequenceInsert")


@sequence_at.cases(name="basic")
def selected(draw: Draw) -> Call:
    """The output is the tensor at `position`."""
    return call(items(draw), position=1)


@sequence_erase.cases(name="basic")
def erased(draw: Draw) -> Call:
    """By default the last tensor is removed."""
    return call(items(draw))


@sequence_insert.cases(name="basic")
def appended(draw: Draw) -> Call:
    """By default the tensor goes to the back."""
    return call(items(draw), draw.wide((4, 3)))


for op in (sequence_at, sequence_erase):

    @op.cases(grid(position=[0, 1, 2, -1, -3], index=Types("I"), const=[False, True]), types=LEAD)
    def positions(draw: Draw, position: int, index: DType, const: bool) -> Call:
        """A position goes from -n to n - 1, and counts back if negative."""
        return call(items(draw), constant(np.array(position, index), const))


@sequence_insert.cases(
    grid(position=[0, 1, 3, -1, -3], index=Types("I"), const=[False, True]), types=LEAD, name="positions"
)
def inserted(draw: Draw, position: int, index: DType, const: bool) -> Call:
    """The tensor goes before the one at `position`, which may be n, and counts back if negative."""
    return call(items(draw), draw.wide((4, 3)), constant(np.array(position, index), const))


@sequence_insert.cases(grid(position=[None, 0]), types=SEQUENCE_WIDTHS)
def first(draw: Draw, position: int | None) -> Call:
    """An empty sequence takes a tensor of its type."""
    before = f"empty = SequenceEmpty<dtype = {number_of(draw.dtype)}>()"
    return call("empty", draw.wide((2,)), position=position, before=before)


@sequence_erase.cases(types=LEAD)
def last(draw: Draw) -> Call:
    """Removing the only tensor leaves an empty sequence."""
    return call([draw.wide((2,))])


@copying("ConcatFromSequence")
def concat_from_sequence(draw: Draw, data: Data) -> Call:
    """The tensors follow one another along `axis`."""
    return call([data((3, 5)), data((1, 5))], axis=0)


@concat_from_sequence.cases(
    grid(axis=[1, 0, -1, -2], new_axis=[1, 0]) + grid(axis=[2, -3], new_axis=[1]), types=SEQUENCE_WIDTHS
)
def axes(draw: Draw, axis: int, new_axis: int) -> Call:
    """With `new_axis` the tensors are stacked, and `axis` counts in the output."""
    return call([draw.wide((2, 4)) for _ in range(3)], axis=axis, new_axis=new_axis)


@concat_from_sequence.cases(
    grid(shapes={"scalars": [(), ()], "one": [(2, 3)], "some-empty": [(0, 2), (3, 2), (0, 2)]}), types=LEAD
)
def sizes(draw: Draw, shapes: list[Shape]) -> Call:
    """Scalars can be stacked, one tensor is enough, and an empty one adds nothing."""
    return call([draw.wide(shape) for shape in shapes], axis=0, new_axis=int(shapes[0] == ()))


@copying("SplitToSequence")
def split_to_sequence(draw: Draw, data: Data) -> Call:
    """By default each slice along the first axis becomes a tensor, and keeps that axis."""
    return call(data((3, 5)))


@split_to_sequence.cases(grid(axis=[1, 0, -1, -3], keepdims=[0, 1]), types=WIDTHS)
def slices(draw: Draw, axis: int, keepdims: int) -> Call:
    """Without `split` and `keepdims`, the parts lose `axis` and no other."""
    return call(draw.wide((2, 3, 1)), axis=axis, keepdims=keepdims)


SPLITS = {"lengths": [1, 4, 1], "even": 2, "uneven": 4, "ones": 1, "beyond": 9, "whole": [6], "zero": [0, 6]}


@split_to_sequence.cases(grid(split=SPLITS, index=Types("I"), const=[False, True]), types=LEAD)
def chunks(draw: Draw, split: int | list[int], index: DType, const: bool) -> Call:
    """A vector gives each part's length. A scalar gives that of all but the last, which may be shorter."""
    return call(draw.wide((2, 6)), constant(np.array(split, index), const), axis=1)


@split_to_sequence.cases(grid(split={"scalar": 1, "vector": [1, 1]}), types=LEAD)
def keepdims_ignored(draw: Draw, split: int | list[int]) -> Call:
    """With `split`, the axis stays whatever `keepdims` says."""
    return call(draw.wide((2, 3)), split=split, keepdims=0)


@split_to_sequence.cases(
    grid(shape={"vector": (3,), "empty-axis": (0, 2), "empty-slices": (2, 0)}), types=LEAD
)
def shapes(draw: Draw, shape: Shape) -> Call:
    """A vector gives scalars, and an empty axis an empty sequence."""
    return call(draw.wide(shape), keepdims=0)


sequence_map = Op("SequenceMap")


def mapped(*inputs: Any, **samples: Any) -> Call:
    """A body that copies each of its inputs, the last first."""
    nodes = " ".join(f"{name}_copy = Identity({name})" for name in samples)
    body = subgraph(
        nodes, inputs=samples, outputs={f"{name}_copy": samples[name] for name in reversed(samples)}
    )
    return call(*inputs, body=body, outputs=len(samples))


def sample(draw: Draw) -> Any:
    return typed(None, name_of(draw.dtype), (None, 3))


@sequence_map.cases(name="basic")
def each(draw: Draw) -> Call:
    """The body is applied to each tensor, and the results keep their order."""
    return mapped(items(draw), x=sample(draw))


@sequence_map.cases(vary="V")
def additional(draw: Draw) -> Call:
    """A further sequence is read in step with the first, and a tensor is given whole to every sample."""
    floats = draw.of("float32")
    other = draw.wide((2, 3)) if draw.type in DTYPES else items(draw)
    return mapped(items(floats), other, x=sample(floats), other=sample(draw))


@sequence_map.cases(grid(length=[3, 1, 0]), types=LEAD)
def outer_values(draw: Draw, length: int) -> Call:
    """The body reads the enclosing graph's values. There are as many results as samples, even none."""
    body = subgraph("y = Concat<axis = 0>(x, tail)", inputs={"x": sample(draw)}, outputs={"y": sample(draw)})
    return call(typed(items(draw)[:length], draw.type), body=body, outer={"tail": draw.wide((1, 3))})


optional = Op("Optional", vary="O")
OPTIONALS = {"optional-float32", "optional-int64", "optional-string", "optional-seq-float32"}


def content(draw: Draw) -> Draw:
    return draw.of(draw.type.removeprefix("optional-"))


@optional.cases(name="basic")
def wrapped(draw: Draw) -> Call:
    """The optional holds the input."""
    return call(of_type(content(draw), draw.wide))


@optional.cases(grid(present=[False, True]), types=OPTIONALS)
def declared(draw: Draw, present: bool) -> Call:
    """Without an input the optional is empty, and `type` says of what."""
    element = of_type(content(draw), draw.wide)
    return call(element if present else None, type=element.type)


optional_get_element, optional_has_element = Op("OptionalGetElement"), Op("OptionalHasElement")


@optional_get_element.cases(name="basic")
def unwrapped(draw: Draw) -> Call:
    """The output is what the optional holds. From opset 18 a tensor or a sequence is returned as it is."""
    return call(of_type(draw, draw.wide))


@optional_has_element.cases(name="basic")
def holds(draw: Draw) -> Call:
    """An optional that holds a value gives true, as from opset 18 a tensor or a sequence does."""
    return call(of_type(draw, draw.wide))


for op in (optional_get_element, optional_has_element):

    @op.cases(types={"optional-float32", "optional-seq-float32"})
    def empty_element(draw: Draw) -> Call:
        """An empty tensor or an empty sequence is an element all the same."""
        return call(typed([] if "seq" in draw.type else draw.wide((0, 2)), draw.type))

    @op.cases(types=OPTIONALS)
    def constructed(draw: Draw) -> Call:
        """An optional that the graph makes holds what it was made of."""
        return call("made", before="made = Optional(x)", outer={"x": of_type(content(draw), draw.wide)})


@optional_has_element.cases(grid(source=["fed", "constructed"]), types=OPTIONALS)
def absent(draw: Draw, source: str) -> Call:
    """An empty optional gives false."""
    if source == "fed":
        return call(typed(None, draw.type))
    tensor = f"{draw.type.rpartition('-')[2].replace('float32', 'float')}[3]"
    element = f"seq({tensor})" if "seq" in draw.type else tensor
    return call("made", before=f"made = Optional<type: type_proto = {element}>()")


@optional_has_element.cases(since=18, types=LEAD)
def omitted(draw: Draw) -> Call:
    """From opset 18, no input at all gives false."""
    return call()
