"""A limit on the tensors of an evaluation. A few bytes can ask some operators for any size."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from onnx_conformance.spec.types import Array
from onnx_conformance.spec.values import Value

_SIZED_BY_THEIR_INTEGERS = {
    *(
        "AffineGrid",
        "BlackmanWindow",
        "CenterCropPad",
        "Col2Im",
        "ConstantOfShape",
        "DFT",
        "Expand",
        "HammingWindow",
    ),
    *("HannWindow", "Loop", "MaxUnpool", "MelWeightMatrix", "Resize", "STFT", "Tile", "Upsample"),
}
_BROADCASTING_MANY = {"Max", "Mean", "Min", "Sum", "Where"}


def require_room(operator: str, inputs: Sequence[Value], most: int) -> None:
    """Raises ValueError before a node makes far more than `most` elements. The estimate errs on the large side."""
    tensors = [x for x in inputs if isinstance(x, np.ndarray)]
    if tensors and max(_estimate(operator, tensors), *(x.size for x in tensors)) > most:
        raise ValueError(f"{operator} would have more than {most:,} elements")


def _estimate(operator: str, tensors: Sequence[Array]) -> float:
    first = tensors[0]
    if operator == "Range":
        start, limit, delta = (float(x.reshape(-1)[0]) for x in tensors)
        return abs((limit - start) / delta) if delta else 0
    if operator in _BROADCASTING_MANY:
        return prod(np.broadcast_shapes(*(x.shape for x in tensors)))
    if operator == "OneHot":
        return first.size * float(tensors[1].reshape(-1)[0])
    if operator == "Pad" and len(tensors) > 1:
        return prod(size + 2 * max(tensors[1].reshape(-1).tolist(), default=0) for size in first.shape) / 8
    if operator not in _SIZED_BY_THEIR_INTEGERS:
        return 0
    counts = [x for x in tensors[:1] if operator not in ("Expand", "Tile", "Resize") and x.dtype.kind == "i"]
    counts += [x for x in tensors[1:] if x.dtype.kind == "i" or operator in ("Resize", "Upsample")]
    factor = max((prod(max(abs(float(n)), 1) for n in x.flat) for x in counts if x.ndim <= 1), default=1)
    return max(first.size, 1) * factor if operator in ("Tile", "Resize", "Upsample") else factor
