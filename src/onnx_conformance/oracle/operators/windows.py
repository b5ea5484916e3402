"""Where a sliding window lies, for the convolutions and the pooling operators."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import unspecified
from onnx_conformance.spec.types import Array


@dataclass(frozen=True)
class Window:
    """Each field has an element for each spatial axis."""

    image: Array
    kernel: Array
    strides: Array
    dilations: Array
    begins: Array
    ends: Array
    steps: Array
    """How many places the window takes."""

    @classmethod
    def over(cls, image: Sequence[int], kernel: Sequence[int], attributes: dict[str, Any]) -> Window:
        """The window that `strides`, `dilations` and either `pads` or `auto_pad` describe."""
        rank, auto_pad = len(image), attributes.get("auto_pad", "NOTSET")
        strides, dilations = (
            np.array(attributes.get(name) or [1] * rank) for name in ("strides", "dilations")
        )
        begins, ends = np.reshape(attributes.get("pads") or [0] * 2 * rank, (2, rank))
        unspecified("pads together with auto_pad", auto_pad != "NOTSET" and (begins + ends).any())
        window = cls(np.array(image), np.array(kernel), strides, dilations, begins, ends, np.zeros(rank, int))
        if auto_pad.startswith("SAME"):
            window = replace(window, steps=-(-window.image // strides))
            window = window.sharing(window.reach - window.image, auto_pad)
        return replace(window, steps=np.maximum(window.room // strides + 1, 0))

    @property
    def span(self) -> Array:
        return (self.kernel - 1) * self.dilations + 1

    @property
    def room(self) -> Array:
        """How far the window can move inside the padded image."""
        return self.begins + self.image + self.ends - self.span

    @property
    def reach(self) -> Array:
        """From the start of the first window to the end of the last."""
        return (self.steps - 1) * self.strides + self.span

    def sharing(self, padding: Array, auto_pad: str) -> Window:
        """With the padding split evenly. An odd one goes to the end for SAME_UPPER, and else to the beginning."""
        is_upper = auto_pad == "SAME_UPPER"
        unspecified("a negative amount of automatic padding", padding < -is_upper)
        padding = np.maximum(padding, 0)
        begins = padding // 2 if is_upper else padding - padding // 2
        return replace(self, begins=begins, ends=padding - begins)

    def taps(self) -> Iterator[tuple[Any, ...]]:
        """For each element of the kernel in row-major order, the slice of the padded image that it meets."""
        for tap in np.ndindex(*self.kernel):
            starts = tap * self.dilations
            yield (..., *map(slice, starts, starts + self.steps * self.strides, self.strides))

    def _canvas(self, leading: Sequence[int], fill: Any, dtype: Any) -> tuple[Array, tuple[Any, ...]]:
        """Room for the image and every window, and the slice where the image lies."""
        canvas = np.full((*leading, *np.maximum(self.reach, self.begins + self.image)), fill, dtype)
        return canvas, (..., *map(slice, self.begins, self.begins + self.image))

    def gather(self, x: Array, fill: Any = 0) -> list[Array]:
        """What each element of the kernel meets in the last axes of `x`, with `fill` outside the image."""
        canvas, image = self._canvas(x.shape[: x.ndim - len(self.image)], fill, x.dtype)
        canvas[image] = x
        return [canvas[tap] for tap in self.taps()]

    def scatter(self, parts: Iterable[Array], leading: Sequence[int], dtype: Any, zero: Any = 0) -> Array:
        """The transpose of `gather`: each part is added where its element of the kernel lies."""
        canvas, image = self._canvas(leading, zero, dtype)
        for tap, part in zip(self.taps(), parts, strict=True):
            canvas[tap] += part
        return canvas[image]


def note_early_same(attributes: dict[str, Any]) -> None:
    """For the versions whose only word on SAME is that the output has the size of the input."""
    is_strided = max(attributes.get("strides") or [1]) > 1
    unspecified("SAME padding with a stride before opset 11", is_strided and "SAME" in attributes["auto_pad"])
