"""Where the marks go in the plot of error by depth, whose vertical axis is logarithmic."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 940, 16, 316
_MOST_DECADES = 9


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    tensor: Mapping[str, Any]
    is_a_difference: bool


@dataclass(frozen=True)
class Plot:
    line: list[tuple[float, float]]
    """The greatest error that is carried at each depth."""
    marks: list[Mark]
    """What each node adds."""
    errors: list[tuple[float, float]]
    depths: list[tuple[float, int]]
    """The ticks of the two axes, each with its position."""


def plot_of(tensors: Sequence[Mapping[str, Any]], differences: Sequence[Mapping[str, Any]]) -> Plot | None:
    """None if no tensor differs at all."""
    sizes = [tensor[key] for tensor in tensors for key in ("added", "carried") if tensor[key]]
    if not sizes:
        return None
    finite = [size for size in sizes if size < math.inf] or [1.0]
    high = math.floor(math.log10(max(finite))) + 1
    low = max(math.floor(math.log10(min(finite))), high - _MOST_DECADES)
    deepest = max(tensor["depth"] for tensor in tensors)

    def x_of(depth: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * depth / deepest, 1)

    def y_of(error: float) -> float:
        decade = min(math.log10(max(error, 10.0**low)), high)
        return round(_BOTTOM - (_BOTTOM - _TOP) * (decade - low) / (high - low), 1)

    carried: dict[int, float] = {}
    for tensor in tensors:
        carried[tensor["depth"]] = max(carried.get(tensor["depth"], 0), tensor["carried"])
    differing = {difference["tensor"] for difference in differences}
    step = next(m * 10**e for e in range(7) for m in (1, 2, 5) if deepest <= 10 * m * 10**e)
    return Plot(
        [(x_of(depth), y_of(error)) for depth, error in sorted(carried.items())],
        [
            Mark(x_of(t["depth"]), y_of(t["added"]), t, t["tensor"] in differing)
            for t in tensors
            if t["added"]
        ],
        [(y_of(10.0**decade), 10.0**decade) for decade in range(low, high + 1)],
        [(x_of(depth), depth) for depth in range(0, deepest + 1, step)],
    )
