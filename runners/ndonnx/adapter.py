"""ndonnx: the program is called with lazy arrays, which record a model."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import ndonnx as ndx

OPSET = 21


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("ndonnx", "spox", "onnx")}


def arrays_in(nest: Any) -> Iterator[Any]:
    if isinstance(nest, (tuple, list, dict)):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from arrays_in(item)
    else:
        yield nest


def export(program: Any, example: Any, dynamic: list[dict[int, str]], opset: int) -> bytes:
    if opset < OPSET:
        raise NotImplementedError(f"ndonnx takes no opset, and may use any up to {OPSET}")
    arguments: dict[str, Any] = {}

    def lazy(nest: Any) -> Any:
        if isinstance(nest, dict):
            return {key: lazy(item) for key, item in nest.items()}
        if isinstance(nest, (tuple, list)):
            return type(nest)(map(lazy, nest))
        if nest is None:
            return None
        axes, name = dynamic[len(arguments)], f"input_{len(arguments)}"
        shape = tuple(axes.get(axis, size) for axis, size in enumerate(nest.shape))
        arguments[name] = ndx.argument(shape=shape, dtype=ndx.from_numpy_dtype(nest.dtype))
        return arguments[name]

    results = arrays_in(program(*lazy(example)))
    return ndx.build(arguments, {f"output_{i}": array for i, array in enumerate(results)}).SerializeToString()


def declines(error: Exception) -> bool:
    refusals = (
        "module 'ndonnx' has no attribute",
        "no propagated value",
        "not supported",
        "does not (yet) support",
    )
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in refusals)
