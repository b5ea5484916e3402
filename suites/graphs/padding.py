"""Pad before a convolution or a pool, which optimizers fold into the `pads` attribute."""

from typing import Any

from onnx_conformance.cases import Draw, Program, Topic, constant, grid, node

from .rewrites import USES, pattern

PADS = {
    "both": [0, 0, 1, 1, 0, 0, 1, 1],
    "end": [0, 0, 0, 0, 0, 0, 1, 1],
    "start": [0, 0, 1, 0, 0, 0, 0, 0],
    "wide": [0, 0, 3, 0, 0, 0, 0, 4],
    "cropping": [0, 0, -1, 0, 0, 0, 1, 1],
    "batch": [1, 0, 1, 1, 0, 0, 1, 1],
}
FILLS = {"zero": ("constant", None), "three": ("constant", 3), "edge": ("edge", None)}
OWN: dict[str, dict[str, Any]] = {
    "plain": {},
    "pads": {"pads": [1, 0, 0, 1]},
    "same": {"auto_pad": "SAME_UPPER"},
    "strided": {"strides": [2, 2]},
}
POOLED = {"ceil": {"strides": [2, 2], "ceil_mode": 1}}
COUNTED = {"counted": {"pads": [1, 0, 0, 1], "count_include_pad": 1}}

for name, own in {"Conv": OWN, "MaxPool": OWN | POOLED, "AveragePool": OWN | POOLED | COUNTED}.items():
    points = grid(pads=PADS, fill={"zero": FILLS["zero"]}, own=own, use=["alone"])
    points += grid(pads={"both": PADS["both"]}, fill=FILLS, own={"plain": {}}, use=USES[1:])
    points += grid(
        pads={"end": PADS["end"]},
        fill={n: FILLS[n] for n in ("three", "edge")},
        own={"plain": {}},
        use=["alone"],
    )

    @Topic(name).cases(points, opsets=(13, 19, 22), types=("float32", "float16"), profile="smoke")
    def after_pad(
        draw: Draw, pads: list[int], fill: tuple[str, int | None], own: dict[str, Any], use: str
    ) -> Program:
        """What Pad adds is data: it can win a maximum and counts in an average, unlike the operator's own padding."""
        mode, value = fill
        x = draw.uniform((1, 2, 5, 4), -4, -1)
        padded = node("Pad", x, pads=pads, mode=mode, constant_value=value and constant(draw.array(value)))
        weights = [constant(draw.tensor((3, 2, 2, 2)))] if draw.schema.name == "Conv" else []
        return pattern(
            draw, padded, node(draw.schema.name, padded, *weights, kernel_shape=[2, 2], **own), use
        )
