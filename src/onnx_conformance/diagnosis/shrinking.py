"""Making a model as small and as plain as will still show a fault.

Whatever is left unusual in it afterwards was tried without, so it is likely to be a condition of the fault.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from onnx import NodeProto, helper

from onnx_conformance.cases import edits
from onnx_conformance.cases.sketches import INVALID, Dimensions, Sketch, Spelling, copy_of
from onnx_conformance.oracle.arithmetic import FLOAT32
from onnx_conformance.spec.types import Array, is_float, is_integer

STAND_IN = "any"
"""The start of the name of a node that stands where another did, and so shows that any node will do."""

Attempt = Callable[[], Sketch]
_SWEEPS = 3
PLAIN_OPSET = 18


def shrink(sketch: Sketch, shows: Callable[[Sketch], bool]) -> Sketch:
    """`shows` must say no to a model that it has seen before, and may say no to all once it has had enough."""
    for _ in range(_SWEEPS):
        before = sketch
        for step in _STEPS:
            sketch = _repeated(step, sketch, shows)
        if sketch is before:
            break
    return _repeated(_tidier, sketch, shows)


def _repeated(
    step: Callable[[Sketch], Iterator[Attempt]], sketch: Sketch, shows: Callable[[Sketch], bool]
) -> Sketch:
    failed = 0
    while True:
        for attempt in islice(step(sketch), failed, None):
            with suppress(*INVALID):
                smaller = attempt()
                if smaller.nodes and smaller.outputs and smaller.values and shows(smaller):
                    sketch = smaller
                    break
            failed += 1
        else:
            return sketch


def _plainer_spelling(sketch: Sketch) -> Iterator[Attempt]:
    spelled = [
        name for name, how in sketch.spellings.items() if how not in (Spelling.FED, Spelling.INITIALIZER)
    ]
    stored = edits.with_spelling(sketch, spelled, Spelling.INITIALIZER)
    yield partial(replace, stored, wrappers={}, dimensions=Dimensions.FIXED, declares_values=False)
    yield partial(replace, sketch, declares_values=False)
    yield partial(replace, sketch, dimensions=Dimensions.FIXED)
    yield lambda: stored
    yield partial(replace, sketch, wrappers={})


def _fewer_nodes(sketch: Sketch) -> Iterator[Attempt]:
    names = [node.name for node in sketch.nodes]
    run = len(names) // 2
    while run:
        for start in reversed(range(0, len(names), run)):
            yield partial(edits.cut, sketch, names[start : start + run])
        run //= 2


def _fewer_outputs(sketch: Sketch) -> Iterator[Attempt]:
    for name in sketch.outputs if len(sketch.outputs) > 1 else ():
        yield replace(sketch, outputs=tuple(other for other in sketch.outputs if other != name)).pruned


def _bypasses(sketch: Sketch) -> Iterator[Attempt]:
    for node in sketch.nodes:
        for source in dict.fromkeys(name for name in node.input if name in sketch.makers and node.output[0]):
            yield partial(edits.bypassed, sketch, node, source)


def _fewer_marks(sketch: Sketch) -> Iterator[Attempt]:
    for name in sketch.wrappers:
        yield partial(replace, sketch, wrappers={n: w for n, w in sketch.wrappers.items() if n != name})
    for name in sketch.given:
        # Real models feed their data, and hold their axes and shapes as initializers.
        plain = Spelling.INITIALIZER if edits.is_a_list(sketch, name) else Spelling.FED
        for spelling in dict.fromkeys([plain, Spelling.INITIALIZER]):
            if sketch.spelling(name) not in (plain, spelling):
                yield partial(edits.with_spelling, sketch, [name], spelling)


def _fewer_parts(sketch: Sketch) -> Iterator[Attempt]:
    for node in sketch.nodes:
        schema = sketch.schema(node)
        for attribute in node.attribute:
            if not schema.raw.attributes[attribute.name].required:
                yield partial(edits.with_parameter, sketch, node, attribute.name, None)
        for place in reversed(range(schema.raw.min_input, len(node.input))):
            yield partial(_without_input, sketch, node, place)
        if len(node.output) > max(schema.raw.min_output, 1) and node.output[-1] not in sketch.readers:
            yield partial(_without_last_output, sketch, node)
    for node, name, axes, rank in edits.axes_of(sketch):
        if (axes < 0).any():
            yield partial(edits.with_parameter, sketch, node, name, np.where(axes < 0, axes + rank, axes))


def _without_input(sketch: Sketch, node: NodeProto, place: int) -> Sketch:
    shorter = copy_of(node)
    is_variadic = sketch.schema(node).raw.max_input > len(sketch.schema(node).inputs)
    if is_variadic or place == len(node.input) - 1:
        del shorter.input[place]
    else:
        shorter.input[place] = ""
    return edits.with_node(sketch, shorter).pruned()


def _without_last_output(sketch: Sketch, node: NodeProto) -> Sketch:
    shorter = copy_of(node)
    gone = shorter.output.pop()
    return replace(
        edits.with_node(sketch, shorter), outputs=tuple(n for n in sketch.outputs if n != gone)
    ).pruned()


def _fewer_edges(sketch: Sketch) -> Iterator[Attempt]:
    """A value that is read in several places gets a twin for one of them."""
    places = [(node, place, name) for node in sketch.nodes for place, name in enumerate(node.input) if name]
    for node, place, name in places:
        if sum(other == name for _, _, other in places) + (name in sketch.outputs) > 1:
            yield partial(_with_twin, sketch, node, place)


def _with_twin(sketch: Sketch, node: NodeProto, place: int) -> Sketch:
    name, twin, apart = node.input[place], sketch.unused_name("twin"), copy_of(node)
    apart.input[place] = twin
    changed = edits.with_given(edits.with_node(sketch, apart), {twin: sketch.values[name]})
    return edits.with_spelling(changed, [twin] * (name in sketch.constants), Spelling.INITIALIZER).pruned()


def _plainer_types(sketch: Sketch) -> Iterator[Attempt]:
    data = edits.data_of(sketch)
    for dtype in dict.fromkeys(x.dtype for x in data.values() if x.dtype not in (FLOAT32, object)):
        yield partial(
            edits.with_given, sketch, {n: x.astype(FLOAT32) for n, x in data.items() if x.dtype == dtype}
        )
    if sketch.opset != PLAIN_OPSET:
        yield partial(edits.at_opset, sketch, PLAIN_OPSET)


def _shapes_of(sketch: Sketch) -> list[tuple[int, ...]]:
    return [x.shape for x in edits.data_of(sketch).values()]


def _lower_ranks(sketch: Sketch) -> Iterator[Attempt]:
    rank = max(map(len, _shapes_of(sketch)), default=0)
    for axis in range(rank) if rank > 1 else ():
        yield partial(edits.without_axis, sketch, rank, axis)
    if not rank:  # A scalar is less usual than a vector.
        yield partial(edits.mapped, sketch, lambda x: x if x.ndim else np.stack([x, x]))


def _shorter_axes(sketch: Sketch) -> Iterator[Attempt]:
    lengths = sorted({size for shape in _shapes_of(sketch) for size in shape}, reverse=True)
    for length in lengths:
        shorter = [size for size in dict.fromkeys((2, 3, 4, 8, 16, 32, length // 2)) if 1 < size < length]
        for size in shorter if length else [2]:
            yield partial(edits.resized, sketch, length, size)
    for name, x in sketch.given.items():
        for axis, length in enumerate(x.shape if isinstance(x, np.ndarray) else ()):
            if length > 2 and not edits.is_a_list(sketch, name):
                yield partial(edits.with_given, sketch, {name: x.take([0, 1], axis)})


def _stand_ins(sketch: Sketch) -> Iterator[Attempt]:
    for node in (node for node in sketch.nodes if not node.name.startswith(STAND_IN) and node.output[0]):
        if node.op_type != "Neg":
            yield partial(_with_stand_in, sketch, node, "Neg")
        if node.op_type != "Sub" and not sketch.constants.isdisjoint(node.input):
            yield partial(_with_stand_in, sketch, node, "Sub")


def _with_stand_in(sketch: Sketch, node: NodeProto, operator: str) -> Sketch:
    """It reads what the node read if another node made that, and otherwise a feed. A Sub takes a constant from that."""
    name = sketch.unused_name(STAND_IN)
    inputs = [read for read in node.input if read in sketch.makers][:1] or [sketch.unused_name("fed")]
    x = sketch.values.get(inputs[0], np.asarray(-sketch.values[node.output[0]]))
    given = {inputs[0]: x} if inputs[0] not in sketch.values else {}
    if operator == "Sub":
        inputs.append(sketch.unused_name("stored"))
        given[inputs[1]] = np.ones((), x.dtype)
    sketch = edits.with_spelling(edits.with_given(sketch, given), inputs[1:], Spelling.INITIALIZER)
    others = [own for own in sketch.outputs if own not in node.output[1:]]
    stand_in = helper.make_node(operator, inputs, node.output[:1], name)
    return replace(
        sketch,
        nodes=tuple(stand_in if own.name == node.name else own for own in sketch.nodes),
        wrappers={name if own == node.name else own: wrapper for own, wrapper in sketch.wrappers.items()},
        outputs=tuple(others),
    ).pruned()


def _tidier(sketch: Sketch) -> Iterator[Attempt]:
    """Values with few digits, and names that say what a value is."""
    for name, x in edits.data_of(sketch).items():
        for plain in _plainer_values(x):
            yield partial(edits.with_given, sketch, {name: plain})
    yield partial(_well_named, sketch)


def _plainer_values(x: Array) -> Iterator[Array]:
    if is_float(x.dtype) and (x.astype(np.float64) * 4 % 1).any():
        quarters = np.rint(x.astype(np.float64) * 4) / 4
        yield np.where(quarters == 0, x, quarters).astype(x.dtype)  # Zero is no plain scale or divisor.
    elif is_integer(x.dtype) and (np.abs(x.astype(np.float64)) > 9).any():
        yield np.asarray(np.fmod(x, 10), x.dtype)


def _well_named(sketch: Sketch) -> Sketch:
    names = {
        name: f"{'x' if name not in sketch.constants else 'c'}{i}" for i, name in enumerate(sketch.given)
    }
    names |= {name: f"{'y' if name in sketch.outputs else 't'}{i}" for i, name in enumerate(sketch.makers)}
    for place, node in enumerate(sketch.nodes):
        names[node.name] = f"{STAND_IN if node.name.startswith(STAND_IN) else node.op_type.lower()}_{place}"
    return sketch.renamed(lambda name: names.get(name, name))


_STEPS = (
    _plainer_spelling,
    _fewer_nodes,
    _fewer_outputs,
    _bypasses,
    _fewer_marks,
    _fewer_edges,
    _fewer_parts,
    _plainer_types,
    _stand_ins,
    _lower_ranks,
    _shorter_axes,
)
