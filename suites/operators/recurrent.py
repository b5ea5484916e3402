"""RNN, GRU and LSTM."""

from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import DType

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
DIRECTIONS = ["forward", "reverse", "bidirectional"]
EVERYTHING = ("B", "initial_h", "initial_c", "P")
PARAMETERS: dict[str, tuple[list[float], list[float]]] = {
    "Relu": ([], []),
    "Tanh": ([], []),
    "Sigmoid": ([], []),
    "Affine": ([0.5], [0.25]),
    "LeakyRelu": ([0.25], []),
    "ThresholdedRelu": ([0.25], []),
    "ScaledTanh": ([0.75], [1.5]),
    "HardSigmoid": ([0.375], [0.25]),
    "Elu": ([0.5], []),
    "Softsign": ([], []),
    "Softplus": ([], []),
}
SIZES = {
    "one-step": (1, 2, 3, 4),
    "all-ones": (2, 1, 1, 1),
    "long": (12, 1, 2, 3),
    "wide": (2, 5, 17, 33),
    "no-batch": (3, 0, 2, 4),
    "no-steps": (0, 2, 3, 4),
}


def layer(
    draw: Draw,
    sizes: tuple[int, int, int, int] = (3, 2, 5, 4),
    given: tuple[str, ...] = ("B", "initial_h", "initial_c"),
    *,
    symmetric: bool = True,
    **named: Any,
) -> Call:
    """A layer with every output, and the optional inputs in `given`. Sizes are time, batch, input and hidden."""
    steps, batch, width, hidden = sizes
    gates, directions = GATES[draw.schema.name], 1 + (named.get("direction") == "bidirectional")
    x = draw.tensor((batch, steps, width) if named.get("layout") else (steps, batch, width))
    w = draw.uniform((directions, gates * hidden, width), -2 / (width + 1), 2 / (width + 1))
    r = draw.uniform((directions, gates, hidden, hidden), -2 / (hidden + 1), 2 / (hidden + 1))
    if draw.version < 7 and symmetric:  # These versions' equations leave the transposition of R in doubt.
        r = np.where(np.tri(hidden, dtype=bool), r, r.swapaxes(2, 3))
    state = (batch, directions, hidden) if named.get("layout") else (directions, batch, hidden)
    shapes = {"B": (directions, 2 * gates * hidden), "initial_h": state}
    if gates == 4:
        shapes |= {"initial_c": state, "P": (directions, 3 * hidden)}
    usual: dict[str, Any] = {n: draw.uniform(shape, -0.75, 0.75) for n, shape in shapes.items() if n in given}
    usual |= {"hidden_size": hidden, "outputs": len(draw.schema.outputs)}
    usual |= {"output_sequence": 1} if draw.has("output_sequence") else {}
    return call(x, w, r.reshape(directions, gates * hidden, hidden), **usual | named)


def activated(draw: Draw, names: list[str], **named: Any) -> Call:
    alphas, betas = ([value for name in names for value in PARAMETERS[name][i]] or None for i in (0, 1))
    return layer(draw, activations=names, activation_alpha=alphas, activation_beta=betas, **named)


def recurrent(name: str) -> Op:
    op, usual = Op(name), USUAL[name]

    @op.cases(grid(direction=[None, *DIRECTIONS]))
    def directions(draw: Draw, direction: str | None) -> Call:
        """Y holds each step at its input's time, and Y_h the step that each direction takes last."""
        return layer(draw, direction=direction)

    @op.cases(grid(direction=DIRECTIONS, lens=Types("T1"), const=[False, True]), types=LEAD)
    def sequence_lens(draw: Draw, direction: str, lens: DType, const: bool) -> Call:
        """Each sequence runs over its own length, in reverse too, and its last state is taken there."""
        lengths = constant(np.array([2, 4, 1], lens), const)
        return layer(draw, (4, 3, 2, 5), direction=direction, sequence_lens=lengths)

    @op.cases(grid(lengths=[[3, 3], [2, 1], [3, 0]]), types=LEAD)
    def padding(draw: Draw, lengths: list[int]) -> Call:
        """Y is as long as X, and what X holds beyond a sequence's length is never read."""
        made = layer(draw, sequence_lens=np.array(lengths, np.int32))
        made.inputs[0][np.arange(3)[:, None] >= lengths] = np.nan
        return made

    optional = EVERYTHING if name == "LSTM" else EVERYTHING[:2]

    @op.cases(grid(given={"none": (), "all": optional} | {n: (n,) for n in optional}), types=LEAD)
    def optional_inputs(draw: Draw, given: tuple[str, ...]) -> Call:
        """An optional input that is left out is zero."""
        return layer(draw, given=given, direction="bidirectional")

    wanted = {"Y_h": (False, True), "Y": (True,)} | ({"Y_c": (False, False, True)} if name == "LSTM" else {})

    @op.cases(
        grid(outputs=wanted).where(lambda outputs, version: (name, version, outputs) != ("GRU", 1, (True,))),
        types=LEAD,
    )
    def optional_outputs(draw: Draw, outputs: tuple[bool, ...]) -> Call:
        """Each output can be had without the others."""
        sequence: dict[str, Any] = {"output_sequence": int(outputs[0])} if draw.has("output_sequence") else {}
        return layer(draw, outputs=outputs, **sequence)

    @op.cases(grid(direction=["forward", "bidirectional"]), types=LEAD)
    def constant_weights(draw: Draw, direction: str) -> Call:
        """Weights that are initializers, which a backend may repack, mean what fed ones do."""
        made = layer(draw, direction=direction)
        inputs = made.inputs[0], *map(constant, made.inputs[1:])
        return replace(made, inputs=inputs, named=made.named | {"B": constant(made.named["B"])})

    @op.cases(grid(layout=[1, 0], direction=DIRECTIONS, ragged=[False, True]), since=14, types=LEAD)
    def layouts(draw: Draw, layout: int, direction: str, ragged: bool) -> Call:
        """With `layout=1` the batch is the first axis of X, Y and the states."""
        lengths = np.array([2, 4, 1], np.int32) if ragged else None
        return layer(draw, (4, 3, 2, 5), layout=layout, direction=direction, sequence_lens=lengths)

    @op.cases(grid(sizes=SIZES), types=LEAD)
    def shapes(draw: Draw, sizes: tuple[int, int, int, int]) -> Call:
        """The layer may have any length, batch and widths."""
        return layer(draw, sizes)

    @op.cases(types=LEAD)
    def hidden_size_omitted(draw: Draw) -> Call:
        """`hidden_size` is optional, since R shows it."""
        return layer(draw, hidden_size=None)

    @op.cases(grid(function=list(PARAMETERS), slot=range(len(usual))), since=14, types=LEAD)
    def activations(draw: Draw, function: str, slot: int) -> Call:
        """Each listed activation takes its place in the equations, with the alpha and beta that it consumes."""
        return activated(draw, [*usual[:slot], function, *usual[slot + 1 :]], sizes=(2, 3, 5, 4))

    @op.cases(
        grid(function=["LeakyRelu", "HardSigmoid", "Elu", "ThresholdedRelu", "Affine"]),
        since=3 if name == "GRU" else 1,
        types=LEAD,
    )
    def default_parameters(draw: Draw, function: str) -> Call:
        """An activation's alpha and beta default to those of the operator of that name."""
        return layer(draw, activations=[*usual[:-1], function])

    @op.cases(grid(first=["HardSigmoid", "Sigmoid"]), types=LEAD)
    def activations_by_direction(draw: Draw, first: str) -> Call:
        """The reverse direction has activations of its own, which go on consuming the alphas and betas."""
        names = [first, "LeakyRelu", "Softsign"][: len(usual)] + ["ScaledTanh", "Elu", "Affine"][: len(usual)]
        return activated(draw, names, direction="bidirectional")

    @op.cases(grid(clip=[1.0, 100.0], direction=["forward", "bidirectional"]))
    def clipped(draw: Draw, clip: float, direction: str) -> Call:
        """The input of each activation, with its bias, is clamped to [-clip, clip]."""
        # Two steps from zero keep an LSTM's cell state within the threshold.
        return layer(draw, (2, 3, 2, 4), ("B", "initial_h", "P"), clip=clip, direction=direction)

    @op.cases(types=LEAD)
    def saturated(draw: Draw) -> Call:
        """Gates saturate where their exponentials would overflow."""
        made = layer(draw)
        made.inputs[0][1] *= 1000
        return made

    @op.cases(until=6, types=LEAD)
    def asymmetric_recurrence(draw: Draw) -> Call:
        """The equations of these versions multiply by R, where later ones multiply by its transpose."""
        return layer(draw, symmetric=False)

    return op


recurrent("RNN")
gru, lstm = recurrent("GRU"), recurrent("LSTM")


@gru.cases(grid(linear_before_reset=[1, 0, 2], bias=[True, False], clip=[None, 0.5]), since=3)
def reset_order(draw: Draw, linear_before_reset: int, bias: bool, clip: float | None) -> Call:
    """Any nonzero `linear_before_reset` applies the reset gate after R and its bias."""
    given = ("B", "initial_h") if bias else ("initial_h",)
    return layer(draw, given=given, linear_before_reset=linear_before_reset, clip=clip)


@lstm.cases(grid(direction=["forward", "bidirectional"]))
def peepholes(draw: Draw, direction: str) -> Call:
    """P is in the order i, o, f. The output gate sees the new cell state, and the others the old."""
    return layer(draw, given=EVERYTHING, direction=direction)


@lstm.cases(grid(input_forget=[0, 1]), types=LEAD)
def coupled_gates(draw: Draw, input_forget: int) -> Call:
    """The input and forget gates are independent unless `input_forget` is 1."""
    return layer(draw, input_forget=input_forget)


@lstm.cases(types=LEAD)
def clipped_cell(draw: Draw) -> Call:
    """The cell state is the input of an activation, which `clip` may or may not cover."""
    return layer(draw, clip=0.125)
