"""The gradients of operators that move elements. Each cotangent goes back to where its element came from."""

from typing import Any

import numpy as np

from onnx_conformance.cases import Call, Draw, call, constant, grid

from .backward import differentiable


def parameters(draw: Draw, **named: Any) -> dict[str, Any]:
    """Each as an attribute, or else as a constant input, which every importer takes."""
    return {name: value if draw.has(name) else constant(value) for name, value in named.items()}


def moved(name: str, size: tuple[int, ...], since: int = 1, **axes: Any) -> None:
    @differentiable(name, grid(**axes), since=since)
    def rearranged(draw: Draw, **named: Any) -> Call:
        """Each element gets the sum of the cotangents of its copies, and zero if it has none."""
        return call(draw.tensor(size), **parameters(draw, **named))


moved("Reshape", (2, 3, 2), shape=[[3, 4], [0, -1]])
moved("Flatten", (2, 3, 2), axis=[None, 2])
moved("Squeeze", (1, 3, 1, 2), axes=[[0], [-2, 0]])
moved("Unsqueeze", (3, 2), axes=[[1], [-1, 0]])
moved("Transpose", (2, 3, 2), perm=[[1, 2, 0], None])
moved("Expand", (3, 1), shape=[[2, 1, 4]])
moved("Tile", (2, 3), repeats=[[2, 3]])
moved("DepthToSpace", (1, 8, 1, 2), blocksize=[2], mode=[None, "CRD"])
moved("SpaceToDepth", (1, 2, 2, 4), blocksize=[2])
moved("Trilu", (3, 4), upper=[None, 0], k=[None, 1])
moved("CenterCropPad", (5, 2), shape=[[2, 5]])
moved("Pad", (3, 4), pads=[[0, 2, 0, 1], [1, 0, 2, 1]], mode=[None, "reflect", "edge"])
moved("Pad", (3, 4), pads=[[0, -1, 1, 2]])
moved("Pad", (3, 4), since=19, pads=[[1, 0, 2, 1]], mode=["wrap"])
moved("Slice", (3, 5), starts=[[1]], ends=[[4]], axes=[[1]], steps=[None, [2]])
moved("Slice", (3, 5), starts=[[-1]], ends=[[0]], axes=[[-1]], steps=[[-2]])


@differentiable("Concat", grid(axis=[0, -1]))
def joined(draw: Draw, axis: int) -> Call:
    """Each input gets its own part of the cotangent."""
    return call(*(draw.tensor((n, 2) if axis == 0 else (2, n)) for n in (1, 3, 2)), axis=axis)


@differentiable("Split", grid(axis=[1, -2]))
def parted(draw: Draw, axis: int) -> Call:
    """The parts' cotangents are joined in order."""
    return call(draw.tensor((3, 3)), outputs=2, **parameters(draw, axis=axis, split=[1, 2]))


@differentiable("Compress", grid(axis=[1, None]))
def compressed(draw: Draw, axis: int | None) -> Call:
    """What the condition leaves out has no gradient."""
    return call(draw.tensor((2, 3)), constant(np.array([True, False, True])), axis=axis, open_shapes=True)


@differentiable("Gather", grid(axis=[None], stored=[True]), since=17)  # Its gradient is a scatter that adds.
@differentiable("Gather", grid(axis=[None, 1], stored=[False, True]))
def gathered(draw: Draw, axis: int | None, stored: bool) -> Call:
    """A row that is gathered twice gets both cotangents, in a stored table of embeddings too."""
    indices = constant(np.array([[2, 0], [2, 3]]), not stored)
    return call(constant(draw.tensor((4, 4)), stored), indices, axis=axis)


@differentiable("GatherElements", grid(axis=[None, 1]))
def gathered_elements(draw: Draw, axis: int | None) -> Call:
    """An element that is gathered twice gets both cotangents."""
    return call(draw.tensor((3, 3)), constant([[2, 0, 2], [2, 1, 1], [0, 1, 0]]), axis=axis)


@differentiable("GatherND", grid(batch_dims=[None, 1]), since=12)
def gathered_slices(draw: Draw, batch_dims: int | None) -> Call:
    """A slice that is gathered twice gets both cotangents."""
    indices = [[[1], [1]], [[0], [2]]] if batch_dims else [[1, 2], [0, 0], [1, 2]]
    return call(draw.tensor((2, 3, 2)), constant(indices), batch_dims=batch_dims)


@differentiable("Scatter ScatterElements", grid(axis=[None, 1]))
def scattered(draw: Draw, axis: int | None) -> Call:
    """An element that is overwritten has no gradient, and its update has."""
    return call(draw.tensor((3, 3)), constant([[2, 0], [1, 2]]), draw.tensor((2, 2)), axis=axis)


@differentiable("ScatterND", grid(indices=["rows"]))
def scattered_slices(draw: Draw, indices: str) -> Call:
    """A slice that is overwritten has no gradient, and its update has."""
    return call(draw.tensor((4, 2)), constant([[3], [1]]), draw.tensor((2, 2)))


@differentiable("ScatterElements ScatterND", grid(reduction=["add", "mul"]), since=16)
@differentiable("ScatterElements ScatterND", grid(reduction=["max"]), since=18)
def reduced(draw: Draw, reduction: str) -> Call:
    """Under a reduction, the old element and each of its updates take part."""
    indices = [[2], [0], [2]] if draw.schema.name == "ScatterND" else [[2, 1], [0, 1], [2, 3]]
    values = draw.distinct((7, 2)) + draw.array(0.125)
    return call(values[:4], constant(indices), values[4:], reduction=reduction)


@differentiable("TensorScatter", grid(mode=[None, "circular"]))
def cached(draw: Draw, mode: str | None) -> Call:
    """The cache has no gradient where the update lands."""
    return call(draw.tensor((2, 3, 1)), draw.tensor((2, 2, 1)), constant([2 if mode else 1, 0]), mode=mode)


@differentiable("ReverseSequence")
def reversed_steps(draw: Draw) -> Call:
    """The cotangent is reversed over the same lengths."""
    return call(draw.tensor((4, 2)), constant([3, 4]))


@differentiable("TopK", grid(axis=[None, 0], largest=[None, 0]))
def top(draw: Draw, **attributes: Any) -> Call:
    """Only the chosen elements have a gradient, each from its own rank."""
    return call(draw.distinct((3, 4)), constant([2]), outputs=2, **attributes)


@differentiable("Col2Im", grid(strides=[None], pads=[None]) + grid(strides=[[2, 1]], pads=[[1, 0, 0, 0]]))
def columns(draw: Draw, **attributes: Any) -> Call:
    """Each element of a block gets the cotangent of the pixel that it was added to."""
    return call(draw.tensor((1, 4, 4)), constant([3, 3]), constant([2, 2]), **attributes)
