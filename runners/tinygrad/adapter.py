"""tinygrad, through its OnnxRunner."""

import os
import subprocess
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from tinygrad import Tensor, dtypes
from tinygrad.nn.onnx import OnnxRunner

REFUSALS = ("is not a valid OnnxDataType", "is not a valid Domain")


def versions() -> dict[str, str]:
    banner = subprocess.check_output([os.environ.get("CC", "clang"), "--version"], text=True)
    return {"tinygrad": version("tinygrad"), "cc": banner.partition("\n")[0]}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return _runner(OnnxRunner(Tensor(model)))


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return _runner(OnnxRunner(Path(path)))


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in REFUSALS)


def _runner(model: OnnxRunner) -> Callable[[dict[str, Any]], list[Any]]:
    def run(feeds: dict[str, Any]) -> list[Any]:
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
    if not isinstance(value, Tensor):
        return value
    if value.dtype == dtypes.bfloat16:
        return value.bitcast(dtypes.uint16).numpy().view(ml_dtypes.bfloat16)
    return value.numpy()
