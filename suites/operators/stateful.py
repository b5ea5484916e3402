"""LinearAttention and CausalConvWithState, which carry a state from one call to the next."""

from typing import Any

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid
from onnx_conformance.spec.types import DType

RULES = ["gated_delta", "linear", "gated", "delta"]

linear_attention = Op("LinearAttention")


def recurrence(
    draw: Draw,
    update_rule: str | None = None,
    *,
    heads: tuple[int, int] = (2, 2),
    length: int = 3,
    past: Draw | None = None,
    decay_width: int = 1,
    shares_beta: bool = False,
    outputs: int = 2,
    **named: Any,
) -> Call:
    """Keys are shorter than 1, which keeps the delta rule stable. `past` draws the past state."""
    (q_heads, kv_heads), d_k, d_v, rule = heads, 4, 3, update_rule or RULES[0]
    v_heads, tokens = named.get("v_num_heads") or kv_heads, (2, length)
    return call(
        draw.tensor((*tokens, q_heads * d_k)),
        draw.uniform((*tokens, kv_heads * d_k), -0.5, 0.5),
        draw.tensor((*tokens, v_heads * d_v)),
        past.tensor((2, v_heads, d_k, d_v)) if past else None,
        draw.uniform((*tokens, v_heads * decay_width), -1, 0) if "gated" in rule else None,
        draw.uniform((*tokens, 1 if shares_beta else v_heads), 0.25, 1) if "delta" in rule else None,
        q_num_heads=q_heads,
        kv_num_heads=kv_heads,
        update_rule=update_rule,
        outputs=outputs,
        **named,
    )


@linear_attention.cases(grid(update_rule=[None, *RULES], past=[False, True]))
def rules(draw: Draw, update_rule: str | None, past: bool) -> Call:
    """The state decays, is updated by the rule, and is then read by the query. It starts from zero."""
    return recurrence(draw, update_rule, past=draw if past else None)


@linear_attention.cases(grid(state=Types("S")))
def state_type(draw: Draw, state: DType) -> Call:
    """The present state has the type of the past one, and the output that of the query."""
    return recurrence(draw, past=draw.of(state))


@linear_attention.cases(
    grid(heads=[(4, 2), (3, 1)], decay_width=[1, 4], shares_beta=[False, True]), types=LEAD
)
def sharing(draw: Draw, heads: tuple[int, int], decay_width: int, shares_beta: bool) -> Call:
    """Adjacent query heads share a state. Decay is by head or by key element, and beta by head or for all."""
    return recurrence(draw, heads=heads, past=draw, decay_width=decay_width, shares_beta=shares_beta)


@linear_attention.cases(grid(scale=[2.0, 0.0, -0.25]), types=LEAD)
def scaled(draw: Draw, scale: float) -> Call:
    """`scale` multiplies the output and not the state, and zero stands for 1 / sqrt(d_k)."""
    return recurrence(draw, scale=scale)


@linear_attention.cases(
    grid(length=[1, 5], chunk_size=[None, 2]) + grid(length=[67], chunk_size=[None]), types=LEAD
)
def chunks(draw: Draw, length: int, chunk_size: int | None) -> Call:
    """The result is that of one token at a time, whatever the chunks."""
    return recurrence(draw, length=length, past=draw, chunk_size=chunk_size)


@linear_attention.cases(grid(v_num_heads=[6, 2, 0], decay_width=[1, 4]), since=29, types=LEAD)
def value_heads(draw: Draw, v_num_heads: int, decay_width: int) -> Call:
    """Adjacent value heads share a query head and a key head."""
    return recurrence(draw, past=draw, v_num_heads=v_num_heads, decay_width=decay_width)


@linear_attention.cases(grid(length=[3, 0], past=[True, False]), since=29)
def trajectory(draw: Draw, length: int, past: bool) -> Call:
    """`states` holds the state after each token. With no tokens, the present state is the initial one."""
    return recurrence(draw, length=length, past=draw if past else None, outputs=3)


conv = Op("CausalConvWithState")


def convolution(
    draw: Draw,
    length: int = 6,
    kernel: int = 3,
    *,
    bias: bool = True,
    past: bool = True,
    const: bool = False,
    **named: Any,
) -> Call:
    return call(
        draw.tensor((2, 3, length)),
        constant(draw.tensor((3, 1, kernel)), const),
        constant(draw.tensor((3,)), const) if bias else None,
        draw.tensor((2, 3, (kernel - 1) * (named.get("dilation") or 1))) if past else None,
        outputs=2,
        **named,
    )


@conv.cases(grid(activation=[None, "none", "silu", "swish"]))
def activations(draw: Draw, activation: str | None) -> Call:
    """Each channel is convolved over its past and the input. The state holds raw samples, not activated ones."""
    return convolution(draw, activation=activation)


@conv.cases(grid(bias=[False, True], past=[False, True], const=[False, True]), types=LEAD)
def optional_inputs(draw: Draw, bias: bool, past: bool, const: bool) -> Call:
    """An absent bias or past is zero."""
    return convolution(draw, bias=bias, past=past, const=const)


@conv.cases(
    grid(length=[1, 2, 33, 0], kernel=[4, 1], past=[True, False]).where(
        lambda length, version: length or version >= 29
    ),
    types=LEAD,
)
def lengths(draw: Draw, length: int, kernel: int, past: bool) -> Call:
    """After an input shorter than the state, the state keeps some of the past."""
    return convolution(draw, length, kernel, past=past)


@conv.cases(grid(dilation=[2, 1, 5], length=[7, 1], past=[True, False]), since=29, types=LEAD)
def dilated(draw: Draw, dilation: int, length: int, past: bool) -> Call:
    """The taps are `dilation` apart, and the state holds every sample that they span."""
    return convolution(draw, length, past=past, dilation=dilation)
