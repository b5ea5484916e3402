"""If, Loop and Scan. Their bodies do as little as they can, so that a failure is the tested operator's."""

from typing import Any

import numpy as np
from onnx import GraphProto

from onnx_conformance.cases import LEAD, WIDTHS, Call, Draw, Op, call, constant, grid, subgraph, typed
from onnx_conformance.spec.schemas import in_force
from onnx_conformance.spec.types import DTYPES, Array

from ..copying import Shape, counts_back_since, of_type

TRUE, FALSE, ZERO = np.array(True), np.array(False), np.array(0, np.int64)
CONTAINERS = {"seq-float32", "optional-float32", "optional-seq-float32"}


def whole(draw: Draw, shape: Shape) -> Array:
    """Numbers whose sums are exact and never zero."""
    return draw.integers(shape, 1, 50)


def identity_takes(draw: Draw, opset: int) -> bool:
    identity = in_force("", "Identity", opset)
    return identity is not None and draw.type in identity.allowed(identity.input(0)[1])


if_else = Op("If", vary="V")


def choice(draw: Draw, cond: Any, a: Any, b: Any, **options: Any) -> Call:
    # If takes sequences one opset before Identity does, and some types that only Loop shares with it.
    opset = 14 if draw.version == 13 and draw.type not in DTYPES else draw.version

    def branch(name: str, value: Any) -> GraphProto:
        if identity_takes(draw, opset):
            return subgraph(f"{name}_copy = Identity({name})", outputs={f"{name}_copy": value})
        passed = {f"{name}_cond": TRUE, f"{name}_carried": value}
        return subgraph(
            f"{name}_copy = Loop<body: graph = @body>({name}_once, {name}_yes, {name})",
            constants={f"{name}_once": ZERO + 1, f"{name}_yes": TRUE},
            outputs={f"{name}_copy": value},
            attributes={"body": subgraph("", inputs={f"{name}_i": ZERO} | passed, outputs=passed)},
        )

    branches = {"then_branch": branch("a", a), "else_branch": branch("b", b)}
    return call(cond, outer={"a": a, "b": b}, opset=opset, **branches, **options)


@if_else.cases()
def basic(draw: Draw) -> Call:
    """The outputs are those of the branch that the condition selects, which reads the enclosing graph's values."""
    return choice(draw, np.array(draw.rng.random() < 0.5), of_type(draw, draw.wide), of_type(draw, draw.wide))


@if_else.cases(grid(cond=[True, False], rank=[0, 1, 2], const=[False, True]), types=LEAD)
def conditions(draw: Draw, cond: bool, rank: int, const: bool) -> Call:
    """The condition is any tensor of one element."""
    return choice(draw, constant(np.full((1,) * rank, cond), const), draw.wide((3,)), draw.wide((3,)))


@if_else.cases(grid(cond=[True, False]), since=11, types=LEAD)
def different_shapes(draw: Draw, cond: bool) -> Call:
    """From opset 11 the branches may give different shapes."""
    return choice(draw, np.array(cond), draw.wide((2, 3)), draw.wide((4, 0)), open_shapes=True)


@if_else.cases(since=13, types=CONTAINERS)
def nothing(draw: Draw) -> Call:
    """A branch may give an empty sequence or an empty optional."""
    empty = typed(None if "optional" in draw.type else [], draw.type)
    return choice(draw, FALSE, of_type(draw, draw.wide), empty)


@if_else.cases(grid(cond=[True, False]), types=LEAD)
def several_outputs(draw: Draw, cond: bool) -> Call:
    """Outputs are matched by position and may differ in type. Each branch has its own initializers."""

    def branch(first: str, second: str) -> GraphProto:
        x, n = draw.wide((2,)), draw.of("int64").wide((3,))
        nodes = f"{first} = Identity(x)  {second} = Identity(n)"
        return subgraph(nodes, outputs={first: x, second: n}, constants={"x": x, "n": n})

    return call(np.array(cond), then_branch=branch("p", "q"), else_branch=branch("q", "p"), outputs=2)


@if_else.cases(grid(inner=[True, False]), types=LEAD)
def nested(draw: Draw, inner: bool) -> Call:
    """A branch inside a branch reads values from two graphs out."""
    x = draw.wide((3,))
    leaves = {
        name: subgraph(f"{name}_copy = Identity({name})", outputs={f"{name}_copy": x}) for name in "abc"
    }
    nodes = "y = If<then_branch: graph = @a, else_branch: graph = @b>(inner)"
    outer = {"inner": np.array(inner)} | {name: draw.wide((3,)) for name in "abc"}
    return call(
        TRUE,
        then_branch=subgraph(nodes, outputs={"y": x}, attributes=leaves),
        else_branch=leaves["c"],
        outer=outer,
    )


@if_else.cases(types=LEAD)
def guarded(draw: Draw) -> Call:
    """The other branch is not run, so it does not matter that its index is out of bounds."""
    x = draw.wide((3, 2))
    then_branch, else_branch = (subgraph(f"at_{i} = Gather(x, {i})", outputs={f"at_{i}": x[0]}) for i in "ij")
    outer = {"x": x, "i": ZERO + 1, "j": ZERO + 7}
    return call(TRUE, then_branch=then_branch, else_branch=else_branch, outer=outer)


loop = Op("Loop", vary="V")


def loop_body(nodes: str, inputs: dict[str, Any], outputs: dict[str, Any], **rest: Any) -> GraphProto:
    """The body of a loop that only its trip count ends."""
    return subgraph(
        f"more = Identity(going)  {nodes}",
        inputs={"i": ZERO, "going": TRUE} | inputs,
        outputs={"more": TRUE} | outputs,
        **rest,
    )


def swapping(draw: Draw, trips: int, a: Any, b: Any) -> Call:
    if identity_takes(draw, draw.version):
        body = loop_body(
            "a_next = Identity(b)  b_next = Identity(a)", {"a": a, "b": b}, {"a_next": b, "b_next": a}
        )
    else:
        body = loop_body("", {"a": a, "b": b}, {"b": b, "a": a})
    return call(ZERO + trips, TRUE, a, b, body=body, outputs=2)


@loop.cases(name="basic")
def carried(draw: Draw) -> Call:
    """Each iteration's outputs are the next one's inputs, by position and all at once."""
    return swapping(draw, 3, of_type(draw, draw.wide), of_type(draw, draw.wide))


@loop.cases(grid(trips=[3, 0]), since=13, types=CONTAINERS, name="nothing")
def carried_nothing(draw: Draw, trips: int) -> Call:
    """An empty sequence or an empty optional is carried like any other value."""
    empty = typed(None if "optional" in draw.type else [], draw.type, None if "seq" in draw.type else (3, 5))
    return swapping(draw, trips, empty, of_type(draw, draw.wide))


@loop.cases(
    grid(element={"vector": (3,), "scalar": (), "matrix": (1, 2)}, trips=[4, 1, 0]),
    types=WIDTHS - {"int4", "string"},
)
def scan_outputs(draw: Draw, element: Shape, trips: int) -> Call:
    """A scan output stacks every iteration's value along a new first axis. Iterations count from 0."""
    rows, x = draw.wide((4, *element)), draw.wide(element)
    nodes = "row = Gather(rows, i)  last = Identity(row)  before = Identity(x)  count = Identity(i)"
    body = loop_body(nodes, {"x": x}, {"last": x, "before": x, "count": ZERO})
    return call(ZERO + trips, TRUE, x, body=body, outer={"rows": rows}, outputs=3)


ENDINGS = {
    "count-first": (2, True, 4),
    "condition-first": (5, True, 2),
    "for": (4, None, 6),
    "for-ignores-condition": (4, None, 1),
    "while": (None, True, 3),
    "while-false": (None, False, 3),
    "false-at-once": (3, False, 3),
    "negative-count": (-1, True, 3),
    "greatest-count": (2**63 - 1, True, 2),
}


@loop.cases(grid(ending=ENDINGS, const=[False, True]), types=LEAD)
def endings(draw: Draw, ending: tuple[int | None, bool | None, int], const: bool) -> Call:
    """The trip count and the condition each end the loop. Without a `cond` input, the body's is ignored."""
    trips, cond, last = ending
    x = whole(draw, (2,))
    body = subgraph(
        "more = Gather(flags, i)  row = Gather(rows, i)  total = Add(x, row)",
        inputs={"i": ZERO, "going": TRUE, "x": x},
        outputs={"more": TRUE, "total": x},
    )
    limits = (None if limit is None else constant(np.array(limit), const) for limit in (trips, cond))
    return call(*limits, x, body=body, outer={"flags": np.arange(7) < last, "rows": whole(draw, (7, 2))})


@loop.cases(types=LEAD)
def growing(draw: Draw) -> Call:
    """A carried value may change its shape from one iteration to the next."""
    x = typed(draw.wide((0, 2)), draw.type, (None, 2))
    body = loop_body(
        "longer = Concat<axis = 0>(x, row)", {"x": x}, {"longer": x}, constants={"row": draw.wide((1, 2))}
    )
    return call(ZERO + 3, TRUE, x, body=body)


@loop.cases(since=13, types={"seq-float32", "seq-int64"})
def appending(draw: Draw) -> Call:
    """A carried sequence may grow."""
    items = typed([], draw.type)
    body = loop_body(
        "row = Gather(rows, i)  longer = SequenceInsert(items, row)", {"items": items}, {"longer": items}
    )
    return call(ZERO + 3, TRUE, items, body=body, outer={"rows": draw.wide((3, 2))})


@loop.cases(since=11, types=LEAD)
def nothing_carried(draw: Draw) -> Call:
    """From opset 11 a loop may have scan outputs alone."""
    rows = draw.wide((4, 2))
    return call(
        ZERO + 3, TRUE, body=loop_body("row = Gather(rows, i)", {}, {"row": rows[0]}), outer={"rows": rows}
    )


@loop.cases(types=LEAD, name="nested")
def nested_loops(draw: Draw) -> Call:
    """An inner loop starts afresh each time, and reads the values of both graphs around it."""
    x = whole(draw, (2,))
    inner = subgraph(
        "again = Identity(running)  total = Add(y, row)",
        inputs={"j": ZERO, "running": TRUE, "y": x},
        outputs={"again": TRUE, "total": x},
    )
    nodes = "row = Gather(rows, i)  x_next = Loop<body: graph = @inner>(i, going, x)"
    body = loop_body(nodes, {"x": x}, {"x_next": x}, attributes={"inner": inner})
    return call(ZERO + 4, TRUE, x, body=body, outer={"rows": whole(draw, (4, 2))})


scan = Op("Scan", vary="V")


def scanning(
    draw: Draw, states: list[Array], scanned: list[Array], body: GraphProto, **attributes: Any
) -> Call:
    """Opset 8 takes the sequences' lengths first, and a batch axis before every other."""
    inputs: list[Any] = [*states, *scanned]
    if draw.version == 8:
        inputs = [None, *(np.stack([x, np.flip(x)]) for x in inputs)]
    return call(*inputs, body=body, num_scan_inputs=len(scanned), outputs=len(body.output), **attributes)


def delay(x: Array) -> GraphProto:
    nodes = "state_next = Identity(element)  delayed = Identity(state)"
    return subgraph(nodes, inputs={"state": x, "element": x}, outputs={"state_next": x, "delayed": x})


@scan.cases(name="basic")
def delayed(draw: Draw) -> Call:
    """The body gets the state and one slice at a time. The outputs are the last state and the stacked results."""
    state = draw.wide((3,))
    return scanning(draw, [state], [draw.wide((5, 3))], delay(state))


@scan.cases(
    grid(shape={"scalars": (4,), "one-step": (1, 2), "no-steps": (0, 2), "empty-slices": (3, 0)}), types=LEAD
)
def shapes(draw: Draw, shape: Shape) -> Call:
    """A slice has one axis fewer than its input. With no steps, the state stays as it was."""
    state = draw.wide(shape[1:])
    return scanning(draw, [state], [draw.wide(shape)], delay(state))


def zipped(x: Array) -> GraphProto:
    """A running sum of one input, beside a copy of another."""
    return subgraph(
        "total = Add(state, a)  running = Identity(total)  copy = Identity(b)",
        inputs=dict.fromkeys(("state", "a", "b"), x),
        outputs=dict.fromkeys(("total", "running", "copy"), x),
    )


@scan.cases(grid(directions=[[0, 1], [1, 0], [0, 0]]), until=8, types=LEAD)
def batch_directions(draw: Draw, directions: list[int]) -> Call:
    """Each input is read in its own direction, and the outputs are always appended."""
    state = whole(draw, (2,))
    return scanning(
        draw, [state], [whole(draw, (4, 2)), whole(draw, (4, 2))], zipped(state), directions=directions
    )


@scan.cases(grid(direction=[0, 1], const=[False, True]), until=8, types=LEAD)
def lengths(draw: Draw, direction: int, const: bool) -> Call:
    """Each batch entry runs for its own length. What lies beyond it in a scan output is undefined."""
    inputs = constant(np.array([2, 4, 1]), const), draw.wide((3, 2)), draw.wide((3, 4, 2))
    return call(*inputs, body=delay(draw.wide((2,))), num_scan_inputs=1, directions=[direction], outputs=2)


@scan.cases(
    grid(scan_input_directions=[[0, 1], [1, 0], None], scan_output_directions=[[1, 0], [0, 1], None]),
    since=9,
    types=LEAD,
)
def directions(draw: Draw, **flags: list[int] | None) -> Call:
    """Each input is read, and each output built, in its own direction."""
    state = whole(draw, (2,))
    return scanning(draw, [state], [whole(draw, (4, 2)), whole(draw, (4, 2))], zipped(state), **flags)


@scan.cases(
    grid(
        scan_input_axes=[[1, 2], [0, 0], [-1, -3]],
        scan_output_axes=[[2, 1], [0, 0], [-2, -1]],
        reverse=[False, True],
    ).where(
        lambda version, scan_input_axes, scan_output_axes: counts_back_since(11)(
            version, scan_input_axes + scan_output_axes
        )
    ),
    since=9,
    types=LEAD,
)
def axes(draw: Draw, reverse: bool, **chosen: list[int]) -> Call:
    """Each input is sliced, and each output stacked, along its own axis, which is the one that is reversed."""
    state = whole(draw, (2, 3))
    scanned = [np.moveaxis(whole(draw, (4, 2, 3)), 0, axis).copy() for axis in chosen["scan_input_axes"]]
    flags = {"scan_input_directions": [1, 0], "scan_output_directions": [0, 1]} if reverse else {}
    return scanning(draw, [state], scanned, zipped(state), **chosen, **flags)


@scan.cases(grid(kind=["map", "fold"]), since=9, types=LEAD)
def partial(draw: Draw, kind: str) -> Call:
    """There may be no state, or no scan output. The body reads the enclosing graph's values."""
    x = whole(draw, (2,))
    states = {"state": x} if kind == "fold" else {}
    nodes = "y = Sum(state, element, bias)" if states else "y = Add(element, bias)"
    body = subgraph(nodes, inputs=states | {"element": x}, outputs={"y": x})
    return scanning(draw, [*states.values()], [whole(draw, (4, 2))], body, outer={"bias": whole(draw, (2,))})
