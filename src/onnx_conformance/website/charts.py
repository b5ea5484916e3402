"""The coordinates of a small line chart, which a template draws as SVG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

WIDTH, HEIGHT = 400, 120


@dataclass(frozen=True)
class Chart:
    lines: dict[str, str]
    """The `points` of a polyline for each label."""
    low: float
    high: float
    mark: float | None
    """Where a vertical rule goes."""


def chart(
    series: Mapping[str, Sequence[float]], *, mark: int | None = None, logarithmic: bool = False
) -> Chart:
    values = {
        label: np.nan_to_num(np.array(numbers, float), posinf=0, neginf=0)
        for label, numbers in series.items()
    }
    everything = np.concatenate([[], *values.values()])
    low, high = (float(everything.min()), float(everything.max())) if everything.size else (0.0, 0.0)
    scale = np.log if logarithmic and low > 0 else np.asarray
    span, step = float(scale(high) - scale(low)), WIDTH / max(1, *(len(v) - 1 for v in values.values()))
    lines = {}
    for label, numbers in values.items():
        heights = (scale(numbers) - scale(low)) / span if span else np.full(len(numbers), 0.5)
        lines[label] = " ".join(f"{i * step:.1f},{HEIGHT * (1 - y):.1f}" for i, y in enumerate(heights))
    return Chart(lines, low, high, None if mark is None else mark * step)
