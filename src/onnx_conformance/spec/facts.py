"""All that is true of a node and could be why a runner fails on it: its use, its operands' values, and its neighbours.

A model and a case are described alike, so a failure's cause can be looked for in a model whatever its shapes.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from math import prod

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto

from onnx_conformance.spec.foresight import Known, Origin, Size, Sizes, Step, are_numbers, shape_of, steps_of
from onnx_conformance.spec.special_data import MEANS_NO_LIMIT, kinds_in
from onnx_conformance.spec.types import Array, is_float, is_integer
from onnx_conformance.spec.uses import Operand, Use, encode, use_of

REVISION = "facts:1"
"""Every node has it, so that a description from before a change to this file is told apart and made again."""

SENTINEL = "Neg"
"""The graph suites put it around a pattern, to keep that from the graph's edge."""

_OF_AN_INPUT = """
    foreknown folds varies from-shapes fed constant-node shared
    fixed-shape open-shape two-open-dimensions three-open-dimensions open-last-dimension
    open-inner-dimension dimension-by-formula dimension-unknown sized-by-data
    rank-2-or-more rank-3-or-more rank-4-or-more rank-5-or-more one-element several-elements
    no-elements has-a-dimension-of-1 last-dimension-1 long lower-rank higher-rank broadcast
    negative has-minus-one has-zero all-zero not-zero above-one unsorted huge
    beyond-7-bits beyond-a-dimension any-values
"""
"""An input's are stored as the bits of one number, or they would be most of a snapshot."""
_BITS = {word: 1 << place for place, word in enumerate(_OF_AN_INPUT.split())}
_MAY_BE = ("negative", "has-zero", "not-zero", "above-one", "unsorted")
_BYTES = (TensorProto.UINT8, TensorProto.INT8)
_WIDE = (TensorProto.INT32, TensorProto.INT64)
_LONG = 32
_FEW = 6
_OPEN = ("open-shape", "two-open-dimensions", "three-open-dimensions")


def described(
    model: ModelProto, stated: GraphProto, samples: Mapping[str, object]
) -> list[tuple[NodeProto, Use]]:
    """Every node of a model that has been through shape inference. `stated` is its graph from before that.

    `samples` has what the model does not: a case's feeds, or a part of each weight that was dropped.
    """
    declared = {value.name: shape_of(value.type) for value in (*stated.value_info, *stated.output)}
    bound = {size for value in stated.input for size in shape_of(value.type) or ()}
    steps = steps_of(model)
    is_open = any(x.shape_origin > Origin.FOLDED for step in steps for x in step.inputs if x and not x.maker)
    of_the_model = {REVISION, "model:open-shapes" if is_open else "model:fixed-shapes"}
    of_the_model |= {"model:functions"} if model.functions else set()
    readers: dict[int, list[NodeProto]] = defaultdict(list)
    for step in steps:
        for x in filter(None, step.inputs):
            readers[id(x)].append(step.node)
    places = {id(y): place for place, step in enumerate(steps) for y in step.outputs}
    outputs = _outputs_by_graph(steps)
    found = []
    for step in steps:
        inputs = [_operand(x, places.get(id(x))) if x else None for x in step.inputs]
        use = use_of(step.node, step.schema, inputs, [_operand(y, None) for y in step.outputs])
        if use.version:
            is_fixed = all(x.shape_origin is Origin.FOLDED for x in step.inputs if x)
            traits = {*use.traits, *of_the_model, *_of_inputs(step, samples, readers), *_of_attributes(step)}
            traits.update(_of_neighbours(step, readers, outputs[id(step.graph)]))
            traits.update(_of_declarations(step, declared, bound))
            use = use._replace(traits=frozenset(traits - {"shapes:dynamic"} if is_fixed else traits))
        found.append((step.node, use))
    return found


def _outputs_by_graph(steps: Sequence[Step]) -> dict[int, set[str]]:
    graphs: dict[int, GraphProto] = {id(step.graph): step.graph for step in steps}
    return {key: {value.name for value in graph.output} for key, graph in graphs.items()}


def _operand(x: Known, place: int | None) -> Operand:
    is_derived = Origin.CONSTANT < x.origin < Origin.COMPUTED
    source = None if x.origin is Origin.CONSTANT else place
    return Operand(x.type, x.tensor, x.maker is None and x.tensor is None, source, is_derived)


def _of_inputs(
    step: Step, samples: Mapping[str, object], readers: Mapping[int, list[NodeProto]]
) -> Iterator[str]:
    assert step.schema is not None
    bits: dict[str, int] = defaultdict(int)
    given = [(index, x) for index, x in enumerate(step.inputs) if x and step.schema.inputs]
    bounds = range(len(step.inputs))[MEANS_NO_LIMIT.get(step.node.op_type, slice(0))]
    for index, x in given:
        name, parameter = step.schema.input(index)
        peers = [y.shape for i, y in given if i != index and step.schema.input(i)[1] == parameter]
        values = _values(x, samples.get(step.node.input[index]))
        words = [
            *_of_an_origin(x),
            *_of_a_shape(x),
            *_beside(x.shape, peers),
            *["shared"] * (len(readers[id(x)]) > 1),
        ]
        words += _of_values(x, values, given[0][1].shape if index else None)
        bits[name] |= sum({_BITS[word] for word in words})
        if x.maker and x.origin > Origin.CONSTANT and x.maker.op_type != SENTINEL:
            yield f"{name}:from-{_word(x.maker.op_type)}"
        if x.origin is Origin.CONSTANT and values is not None and index not in bounds:
            yield from (f"holds:{kind}" for kind in kinds_in(values))
        if name == "axes" and x.entries:
            yield from _of_axes(x.entries, given[0][1].shape)
    yield from (f"{name}#{number:x}" for name, number in bits.items())
    if len({id(x) for _, x in given}) < len(given):
        yield "inputs:one-twice"
    if given and all(x.origin < Origin.COMPUTED for _, x in given):
        yield "inputs:all-foreknown"
    elif given:
        yield "inputs:data"


def _word(text: str) -> str:
    return re.sub(r"[^\w.>-]", "_", text)


def _of_an_origin(x: Known) -> Iterator[str]:
    holds = {
        "foreknown": x.origin <= Origin.DERIVED,
        "folds": x.origin <= Origin.FOLDED,
        "varies": x.origin > Origin.FOLDED,
        "from-shapes": x.is_from_shapes,
        "fed": x.origin is Origin.COMPUTED and x.maker is None,
        "constant-node": x.origin is Origin.CONSTANT and x.maker is not None,
    }
    return (word for word, is_so in holds.items() if is_so)


def _of_a_shape(x: Known) -> Iterator[str]:
    shape = x.shape or ()
    if x.shape_origin is Origin.FOLDED:
        yield "fixed-shape"
    else:
        open_sizes = [size for size in shape if not isinstance(size, int)]
        yield from _OPEN[: max(len(open_sizes), 1)]
        yield from ["open-last-dimension"] * (not are_numbers(shape[-1:]))
        yield from ["open-inner-dimension"] * (not are_numbers(shape[1:]))
        yield from ["dimension-by-formula"] * any("(" in str(size) or "*" in str(size) for size in open_sizes)
        yield from ["dimension-unknown"] * any(str(size).startswith(("None", "unk__")) for size in open_sizes)
        yield from ["sized-by-data"] * (x.shape_origin is Origin.MEASURED)
    yield from (f"rank-{rank}-or-more" for rank in range(2, min(len(shape), 5) + 1))
    if x.shape is not None:
        count = prod(size if isinstance(size, int) else 2 for size in shape)
        yield "several-elements" if count > 1 else "one-element" if count else "no-elements"
    yield from ["has-a-dimension-of-1"] * (1 in shape)
    yield from ["last-dimension-1"] * (shape[-1:] == (1,))
    yield from ["long"] * any(size >= _LONG if isinstance(size, int) else True for size in shape)


def _beside(shape: Sizes | None, peers: Sequence[Sizes | None]) -> Iterator[str]:
    for peer in (peer for peer in peers if peer is not None and shape is not None):
        assert shape is not None
        if len(shape) != len(peer):
            yield "lower-rank" if len(shape) < len(peer) else "higher-rank"
        if any(
            own == 1 and other != 1
            for own, other in zip((*shape[::-1], *[1] * len(peer)), peer[::-1], strict=False)
        ):
            yield "broadcast"


def _values(x: Known, sample: object) -> Array | None:
    if x.array is not None:
        return x.array if x.array.size else None
    if isinstance(sample, np.ndarray):
        return sample if sample.size else None
    numbers = [entry for entry in x.entries or () if isinstance(entry, int)]
    return np.array(numbers, np.float64).clip(-(2**62), 2**62).astype(np.int64) if numbers else None


def _of_values(x: Known, values: Array | None, data_shape: Sizes | None) -> Iterator[str]:
    """Indices that are not known may be any ordinary ones. Of other data, only the range of bytes says anything."""
    element = x.type.tensor_type.elem_type
    if values is None:
        if element in _BYTES:
            yield from ["beyond-7-bits"] * (x.tensor is None)
        if element in _WIDE and x.origin is Origin.COMPUTED:
            yield from ("any-values", *_MAY_BE)
        return
    if not (is_integer(values.dtype) or (is_float(values.dtype) and x.origin is Origin.CONSTANT)):
        return
    with np.errstate(invalid="ignore"):
        numbers = values.reshape(-1).astype(np.float64)
    least, greatest = numbers.min(), numbers.max()
    half = 64 if values.dtype == np.int8 else 127
    yield from ["beyond-7-bits"] * bool(element in _BYTES and max(greatest, -least) > half)
    if element not in _WIDE and x.origin is Origin.COMPUTED:
        return
    if is_float(values.dtype):
        yield from ["negative"] * bool(greatest < 0)
    else:
        yield from ["negative"] * bool(least < 0)
        yield from ["has-minus-one"] * (element in _WIDE and -1 in numbers[:_LONG])
        yield from ["has-zero"] * (element in _WIDE and 0 in numbers[:_LONG])
        yield from ["above-one"] * bool(element in _WIDE and greatest > 1)
        yield from ["unsorted"] * bool(element in _WIDE and (np.diff(numbers) < 0).any())
        yield from ["huge"] * bool(max(greatest, -least) >= 2**31 - 1)
        sizes = [size for size in data_shape or () if isinstance(size, int) and size > 1]
        yield from ["beyond-a-dimension"] * bool(element in _WIDE and sizes and greatest > max(sizes))
    yield "all-zero" if least == greatest == 0 else "not-zero"


def _of_axes(axes: Sizes, shape: Sizes | None) -> Iterator[str]:
    if shape and are_numbers(axes):
        places = {int(axis or 0) % len(shape) for axis in axes}
        holds = {"first": 0 in places, "last": len(shape) - 1 in places, "every": len(places) == len(shape)}
        yield from (f"axes:{word}" for word, is_so in holds.items() if is_so)


def _of_attributes(step: Step) -> Iterator[str]:
    shape = step.inputs[0].shape if step.inputs and step.inputs[0] else None
    for attribute in step.node.attribute:
        name, numbers = _word(attribute.name), list(attribute.ints)
        if attribute.type == AttributeProto.INT and 1 < attribute.i <= _FEW * 2 and name in ("axis", "bits"):
            yield f"{name}:{attribute.i}"
        elif name == "perm":
            yield f"perm:{'-'.join(map(str, numbers[:_FEW]))}"
        elif name == "equation":
            yield f"equation:{_word(attribute.s.decode(errors='replace'))[:_LONG]}"
            yield from ["equation:ellipsis"] * (b"." in attribute.s)
        elif name == "axes":
            yield from _of_axes(tuple(numbers), shape)
            yield from ["axes:several"] * (len(numbers) > 1)
        elif name == "group" and shape and shape[1:2] == (attribute.i,) and attribute.i > 1:
            yield "group:depthwise"
        elif name in ("kernel_shape", "strides", "dilations") and len(set(numbers)) > 1:
            yield f"{name}:uneven"
        if name == "kernel_shape" and set(numbers) == {1}:
            yield "kernel_shape:ones"


def _of_neighbours(step: Step, readers: Mapping[int, list[NodeProto]], outputs: set[str]) -> Iterator[str]:
    own = [reader for y in step.outputs for reader in readers.get(id(y), ())]
    yield from (f"read-by:{_word(reader.op_type)}" for reader in own if reader.op_type != SENTINEL)
    yield from ("result:read", "result:read-twice")[: len(own)]
    yield "result:output" if outputs.intersection(step.node.output) else "result:inner"
    if step.holder:
        yield from ("inside:subgraph", f"inside:{_word(step.holder.op_type)}")


def _of_declarations(step: Step, declared: Mapping[str, Sizes | None], bound: set[Size]) -> Iterator[str]:
    """A runner that works out shapes for itself may not take the names that the model gives to dimensions."""
    for name, y in zip(step.node.output, step.outputs, strict=False):
        for stated, found in zip(declared.get(name) or (), y.shape or (), strict=False):
            if isinstance(stated, str) and not stated.startswith("unk__"):
                yield "declares:a-name"
                yield from ["declares:a-name-that-no-input-has"] * (stated not in bound)
                yield from ["declares:a-name-for-a-fixed-size"] * isinstance(found, int)
                yield from ["declares:a-second-name"] * (
                    found != stated and found in bound and isinstance(found, str)
                )
                yield from ["declares:a-formula"] * (not stated.isidentifier())


@cache
def spelled_out(trait: str) -> tuple[str, ...]:
    """The facts that a stored trait stands for."""
    name, is_packed, number = trait.partition("#")
    if not is_packed:
        return () if trait.startswith("facts:") else (trait,)
    return tuple(f"{name}:{word}" for word, bit in _BITS.items() if int(number, 16) & bit)


@cache
def guesses_in(facts: frozenset[str]) -> frozenset[str]:
    """Those that are there only because an input's values could be anything."""
    names = [fact.removesuffix("any-values") for fact in facts if fact.endswith(":any-values")]
    return frozenset(name + word for name in names for word in _MAY_BE)


@lru_cache(1 << 12)
def facts_of(use: Use) -> frozenset[str]:
    return frozenset(
        [f"version:{use.version}", *use.types, *(f for trait in use.traits for f in spelled_out(trait))]
    )


def distinct(uses: Sequence[Use]) -> tuple[list[Use], list[int]]:
    """With like nodes as one, which reads from all that they read from. And the place there of each node."""
    firsts: dict[Use, int] = {}
    places = [firsts.setdefault(use._replace(sources=()), len(firsts)) for use in uses]
    sources: list[set[int]] = [set() for _ in firsts]
    for use, place in zip(uses, places, strict=True):
        sources[place].update(places[source] for source in use.sources)
    return [
        use._replace(sources=tuple(sorted(own))) for use, own in zip(firsts, sources, strict=True)
    ], places


def text_of(uses: Sequence[Use]) -> str:
    return encode(distinct(uses)[0])
