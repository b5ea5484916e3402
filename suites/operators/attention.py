"""Softmax attention, in its two forms, and the rotary embedding that feeds it."""

from typing import Any, NamedTuple

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, Types, call, constant, grid, subgraph
from onnx_conformance.spec.types import DTYPES, Array, DType, is_integer, number_of


class Sizes(NamedTuple):
    batch: int = 2
    q_heads: int = 2
    kv_heads: int = 2
    queries: int = 3
    keys: int = 5
    head: int = 4
    v_head: int = 3


USUAL = Sizes()
HEADS = {"multi-head": (2, 2), "grouped": (6, 2), "multi-query": (3, 1)}
SIZES = {
    "one-query": Sizes(queries=1),
    "one-key": Sizes(keys=1),
    "all-ones": Sizes(1, 1, 1, 1, 1, 1, 1),
    "blocked": Sizes(1, 2, 1, 33, 67, 17, 9),
    "no-batch": Sizes(batch=0),
    "no-queries": Sizes(queries=0),
}
PRECISIONS = {name: number_of(DTYPES[name]) for name in ("float32", "float64", "float16", "bfloat16")}
WITH_SCORES = (True, False, False, True)


def operands(draw: Draw, s: Sizes = USUAL) -> list[Array]:
    reach = 1.5 if s.head <= 4 else 1
    return [
        draw.uniform((s.batch, s.q_heads, s.queries, s.head), -reach, reach),
        draw.uniform((s.batch, s.kv_heads, s.keys, s.head), -reach, reach),
        draw.terms((s.batch, s.kv_heads, s.keys, s.v_head)),
    ]


def packed(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def imports(draw: Draw) -> dict[str, Any]:
    """FlexAttention's function body and graphs are made of the default domain's operators."""
    return {"opset": 26} if draw.schema.domain else {}


def attend(draw: Draw, s: Sizes = USUAL, *, rank: int = 4, past: int | None = None, **named: Any) -> Call:
    inputs, named = operands(draw, s), named | imports(draw)
    if past is not None:
        _, key, value = operands(draw, s._replace(keys=past))
        named = {"past_key": key, "past_value": value, "outputs": 3} | named
    if rank == 3:
        return call(*map(packed, inputs), q_num_heads=s.q_heads, kv_num_heads=s.kv_heads, **named)
    return call(*inputs, **named)


def mask_of(draw: Draw, kind: str, shape: tuple[int, ...]) -> Array:
    """A mask that leaves every query its first key."""
    allowed = draw.rng.random(shape) < 0.6
    allowed[..., 0] = True
    return (
        allowed if kind == "bool" else draw.array(np.where(allowed, draw.rng.uniform(-2, 2, shape), -np.inf))
    )


attention, flex = Op("Attention"), Op("FlexAttention")

for op in (attention, flex):

    @op.cases(grid(heads=HEADS))
    def head_groups(draw: Draw, heads: tuple[int, int]) -> Call:
        """The result is softmax(Q K' / sqrt(head_size)) V, and adjacent query heads share a key head."""
        # The root of this size's scale is exact, so the function body's float32 does not blur float64.
        return attend(draw, Sizes(1, *heads, head=16))

    @op.cases(grid(scale=[0.25, 2.0, 0.0, -1.0]), types=LEAD)
    def scaled(draw: Draw, scale: float) -> Call:
        """`scale` multiplies the scores once, in place of the default."""
        return attend(draw, scale=scale)

    @op.cases(grid(sizes=SIZES), types=LEAD)
    def shapes(draw: Draw, sizes: Sizes) -> Call:
        """The batch, the sequences and the heads may have any size."""
        return attend(draw, sizes)

    @op.cases(grid(softmax_precision=PRECISIONS))
    def precisions(draw: Draw, softmax_precision: int) -> Call:
        """The softmax is at least as accurate as `softmax_precision`, and the output keeps its type."""
        return attend(draw, Sizes(batch=1), softmax_precision=softmax_precision)

    @op.cases(types={"float32", "float64"})
    def large_scores(draw: Draw) -> Call:
        """Scores whose exponentials would overflow still give a softmax."""
        q, k, v = operands(draw)
        q[..., 0] = k[..., 0] = 64
        return call(q, k, v, scale=0.25, **imports(draw))


@attention.cases(grid(heads=HEADS, past=[None, 2]), types=LEAD)
def packed_heads(draw: Draw, heads: tuple[int, int], past: int | None) -> Call:
    """In 3-D inputs and Y the heads lie side by side in the last axis. The caches are always 4-D."""
    return attend(draw, Sizes(2, *heads), rank=3, past=past)


@attention.cases(grid(past=[2, 0], heads=HEADS), types={"float32", "float16"})
def cache(draw: Draw, past: int, heads: tuple[int, int]) -> Call:
    """The past keys and values come before the new ones, and the present ones are not repeated for groups."""
    return attend(draw, Sizes(2, *heads), past=past)


@attention.cases(grid(rank=[4, 3]), until=23, types=LEAD)
def first_step(draw: Draw, rank: int) -> Call:
    """Without a past, the present keys and values are the new ones."""
    return attend(draw, rank=rank, outputs=3)


@attention.cases(grid(value=Types("T2")))
def value_type(draw: Draw, value: DType) -> Call:
    """V may have a type of its own, and Y has that of Q."""
    return call(*operands(draw)[:2], operands(draw.of(value))[2])


@attention.cases(grid(mask=Types("U")), types=LEAD)
def mask_type(draw: Draw, mask: DType) -> Call:
    """A boolean mask selects and a float one is added. Either way, a mask of ones changes nothing."""
    values = np.ones((3, 5)) if is_integer(mask) else draw.rng.integers(0, 3, (3, 5))
    values[:, 0] = 1
    return attend(draw, attn_mask=values.astype(mask))


@attention.cases(types=LEAD)
def integer_mask(draw: Draw) -> Call:
    """The types allow an integer mask, which the text does not describe."""
    return attend(draw, attn_mask=mask_of(draw, "bool", (3, 5)).astype(np.int64))


MASKS = {
    "matrix": (3, 5),
    "full": (2, 2, 3, 5),
    "by-head": (2, 3, 5),
    "by-sample": (2, 1, 3, 5),
    "by-key": (2, 1, 1, 5),
    "vector": (5,),
    "by-query": (3, 1),
}


@attention.cases(grid(shape=MASKS, kind=["bool", "float"], is_causal=[None, 1]), types=LEAD)
def masks(draw: Draw, shape: tuple[int, ...], kind: str, is_causal: int | None) -> Call:
    """The mask is broadcast from the right, and combines with causal masking."""
    return attend(draw, attn_mask=mask_of(draw, kind, shape), is_causal=is_causal)


@attention.cases(grid(kind=["bool", "float"], mode=[None, 3]))
def fully_masked(draw: Draw, kind: str, mode: int | None) -> Call:
    """A query that may see no key gives a row of zeros, in Y and in the probabilities."""
    mask = mask_of(draw, kind, (3, 5))
    mask[1] = False if kind == "bool" else -np.inf
    return attend(draw, attn_mask=mask, qk_matmul_output_mode=mode, outputs=WITH_SCORES if mode else 1)


@attention.cases(grid(is_causal=[1, 0], lengths=[(3, 3), (2, 5), (5, 2), (1, 1)], past=[None, 2]), types=LEAD)
def causal(draw: Draw, is_causal: int, lengths: tuple[int, int], past: int | None) -> Call:
    """Query i sees the keys up to i plus the length of the past."""
    return attend(draw, Sizes(queries=lengths[0], keys=lengths[1]), past=past, is_causal=is_causal)


@attention.cases(grid(softcap=[0.5, 0.0, 30.0], masked=[False, True]), types={"float32", "float16"})
def capped(draw: Draw, softcap: float, masked: bool) -> Call:
    """The scores are capped before the mask is added, so a masked key stays masked."""
    return attend(draw, softcap=softcap, attn_mask=mask_of(draw, "float", (3, 5)) if masked else None)


@attention.cases(
    grid(qk_matmul_output_mode=[None, 0, 1, 2, 3], softcap=[0.5, None], mask=["float", "bool"]), types=LEAD
)
def scores(draw: Draw, qk_matmul_output_mode: int | None, softcap: float | None, mask: str) -> Call:
    """The fourth output holds the scores as scaled, as capped, as masked, or after the softmax."""
    named: dict[str, Any] = {"qk_matmul_output_mode": qk_matmul_output_mode, "softcap": softcap, "outputs": 4}
    return attend(draw, Sizes(q_heads=4), past=1, attn_mask=mask_of(draw, mask, (3, 6)), **named)


@attention.cases(
    grid(lengths=[(5, 3), (4, 1), (0, 5)], is_causal=[0, 1], const=[False, True]), since=24, types=LEAD
)
def padded_keys(draw: Draw, lengths: tuple[int, int], is_causal: int, const: bool) -> Call:
    """Keys beyond a sample's length are unseen, and causal masking aligns the last query with the last key."""
    return attend(draw, nonpad_kv_seqlen=constant(np.array(lengths, np.int64), const), is_causal=is_causal)


@attention.cases(grid(kind=["bool", "float"], lengths=[None, (3, 2)]), since=24, types=LEAD)
def short_mask(draw: Draw, kind: str, lengths: tuple[int, int] | None) -> Call:
    """A mask that is shorter than the keys hides the rest."""
    return attend(draw, attn_mask=mask_of(draw, kind, (3, 3)), nonpad_kv_seqlen=lengths)


@attention.cases(
    grid(
        left_window_size=[1, None, -1, 0, 9],
        right_window_size=[None, 0, 1],
        offset=["none", "past", "nonpad"],
    ),
    since=25,
    types=LEAD,
)
def window(draw: Draw, left_window_size: int | None, right_window_size: int | None, offset: str) -> Call:
    """Each side of the window is measured from the query's position among all the keys."""
    options: dict[str, dict[str, Any]] = {
        "none": {},
        "past": {"past": 2},
        "nonpad": {"nonpad_kv_seqlen": [5, 2]},
    }
    return attend(
        draw, left_window_size=left_window_size, right_window_size=right_window_size, **options[offset]
    )


@attention.cases(grid(kind=["bool", "float"]), since=25)
def causal_window(draw: Draw, kind: str) -> Call:
    """The window, causal masking and the mask all apply, even where together they leave a query nothing."""
    return attend(
        draw, Sizes(queries=5), left_window_size=1, is_causal=1, attn_mask=mask_of(draw, kind, (5, 5))
    )


@flex.cases(
    grid(score_mod=["Add", None, "Mul"], prob_mod=[None, "Mul"]).where(
        lambda score_mod, prob_mod: score_mod or prob_mod
    )
)
def modifiers(draw: Draw, score_mod: str | None, prob_mod: str | None) -> Call:
    """The scaled scores, and then the probabilities, pass through their graphs in the softmax's type."""
    wide, shape = draw.of("float64" if draw.type == "float64" else "float32"), (2, 4, 3, 5)

    def modifier(op_type: str | None) -> Any:
        if op_type is None:
            return None
        x = mask_of(wide, "float", shape) if op_type == "Add" else wide.uniform(shape, 0, 2)
        return subgraph(f"y = {op_type} (x, c)", inputs={"x": x}, outputs={"y": x}, constants={"c": x})

    return attend(draw, Sizes(q_heads=4), score_mod=modifier(score_mod), prob_mod=modifier(prob_mod))


rotary = Op("RotaryEmbedding")


def rotating(
    draw: Draw,
    shape: tuple[int, int, int, int] = (2, 3, 4, 8),
    *,
    rank: int = 4,
    positions: bool = True,
    const: bool = False,
    **attributes: Any,
) -> Call:
    batch, heads, length, size = shape
    half = (attributes.get("rotary_embedding_dim") or size) // 2
    caches = (draw.uniform((7, half) if positions else (batch, length, half), -1, 1) for _ in range(2))
    ids = draw.of("int64").integers((batch, length), 0, 6) if positions else None
    x = draw.tensor(shape)
    x, attributes = (packed(x), attributes | {"num_heads": heads}) if rank == 3 else (x, attributes)
    return call(x, *(constant(value, const) for value in (*caches, ids)), **attributes)


@rotary.cases(grid(interleaved=[None, 0, 1], rotary_embedding_dim=[None, 0, 4, 8], rank=[4, 3]))
def pairs(draw: Draw, interleaved: int | None, rotary_embedding_dim: int | None, rank: int) -> Call:
    """Neighbours, or the two halves, of the rotated part of each head are turned, and the rest is copied."""
    return rotating(draw, rank=rank, interleaved=interleaved, rotary_embedding_dim=rotary_embedding_dim)


@rotary.cases(grid(positions=[False, True], const=[False, True], rank=[4, 3]), types=LEAD)
def caches(draw: Draw, positions: bool, const: bool, rank: int) -> Call:
    """The caches have a row for each position id, or without ids for each token."""
    return rotating(draw, rank=rank, positions=positions, const=const)


@rotary.cases(
    grid(
        shape={
            "one-pair": (1, 1, 1, 2),
            "wide": (1, 2, 3, 34),
            "long": (1, 1, 9, 4),
            "no-tokens": (2, 2, 0, 4),
        },
        interleaved=[0, 1],
    ),
    types={"float32", "float16"},
)
def sizes(draw: Draw, shape: tuple[int, int, int, int], interleaved: int) -> Call:
    """Heads may have any even size, and there may be more tokens than positions."""
    return rotating(draw, shape, interleaved=interleaved)
