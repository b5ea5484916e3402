"""tinygrad, through its OnnxRunner."""

import os
import re
import subprocess
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import ml_dtypes
import numpy as np
from tinygrad import Tensor, dtypes
from tinygrad.nn.onnx import OnnxRunner

REFUSALS = re.compile(
    r"is not a valid (OnnxDataType|Domain|AttributeType)|sequence must be homogeneous"
    r"|not supported(?! between)|only float32 is supported"
    r"|^\{\}$"  # Its assertion that a type holds tensors shows what it has parsed of a map: nothing.
)


CC = os.environ.get("CC", "clang")


def versions() -> dict[str, str]:
    banner = subprocess.check_output([CC, "--version"], text=True)
    return {"tinygrad": version("tinygrad"), "cc": banner.partition("\n")[0]}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    if b"ai.onnx.preview.training" not in model:
        return _runner(Tensor(model))
    # Its optimizers assign to their initializers, which works only if those were copied out of a file.
    with NamedTemporaryFile(suffix=".onnx", dir=".", delete=False) as file:
        file.write(model)
    return _runner(Path(file.name))


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return _runner(Path(path))


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or bool(REFUSALS.search(str(error)))


def excuses(error: Exception) -> bool:
    """tinygrad writes bfloat16 as `__bf16`, which an old clang lacks. The error does not say what was compiled."""
    return isinstance(error, subprocess.CalledProcessError) and not _compiler_has_bfloat16()


@cache
def _compiler_has_bfloat16() -> bool:
    probe = subprocess.run([CC, "-fsyntax-only", "-x", "c", "-"], input=b"__bf16 x;", capture_output=True)
    return probe.returncode == 0


def _runner(source: Tensor | Path) -> Callable[[dict[str, Any]], list[Any]]:
    # An OnnxRunner holds each named dimension to the size that it saw first.
    for_shapes = cache(lambda *_: OnnxRunner(source))

    def run(feeds: dict[str, Any]) -> list[Any]:
        model = for_shapes(*(getattr(value, "shape", None) for value in feeds.values()))
        if feeds.keys() - model.graph_inputs:
            raise NotImplementedError("tinygrad makes a constant of an input that has an initializer")
        outputs = model({name: _to_tinygrad(value) for name, value in feeds.items()})
        return [_to_numpy(outputs[name]) for name in model.graph_outputs]

    return run


def _to_tinygrad(value: Any) -> Any:
    """bfloat16 travels as bits, because tinygrad knows it only as float32 in numpy."""
    if isinstance(value, list):
        return list(map(_to_tinygrad, value))
    if isinstance(value, np.ndarray) and value.dtype == ml_dtypes.bfloat16:
        return Tensor(value.view(np.uint16)).bitcast(dtypes.bfloat16)
    return value


def _to_numpy(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_to_numpy, value))
    if isinstance(value, int):  # It keeps a size as a number.
        return np.array(value)
    if not isinstance(value, Tensor):
        return value
    if value.dtype == dtypes.bfloat16:
        return value.bitcast(dtypes.uint16).numpy().view(ml_dtypes.bfloat16)
    return value.numpy()
