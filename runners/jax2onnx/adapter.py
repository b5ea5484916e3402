"""jax2onnx, from a function of arrays."""

from importlib.metadata import version
from typing import Any

import jax
from jax2onnx import to_onnx

REFUSALS = (
    NotImplementedError,
    jax.errors.ConcretizationTypeError,
    jax.errors.InconclusiveDimensionOperation,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerIntegerConversionError,
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("jax2onnx", "jax", "onnx")}


def export(program: Any, example: Any, dynamic: list[dict[int, str]], opset: int) -> bytes:
    arrays, structure = jax.tree.flatten(example)
    specs = [
        jax.ShapeDtypeStruct([axes.get(axis, size) for axis, size in enumerate(array.shape)], array.dtype)
        for array, axes in zip(arrays, dynamic, strict=True)
    ]
    model = to_onnx(
        lambda *flat: program(*jax.tree.unflatten(structure, flat)),  # It takes only flat inputs.
        specs,
        opset=opset,
        enable_double_precision=any(array.dtype.itemsize == 8 for array in arrays),
    )
    return model.SerializeToString()


def declines(error: Exception) -> bool:
    is_untraceable = "must have __dlpack__" in str(error)  # JAX's tracers have no memory to share.
    return isinstance(error, REFUSALS) or is_untraceable
