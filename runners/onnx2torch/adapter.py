"""onnx2torch, which converts a model to a torch.fx module."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import torch_training
from torch_training import Arrays
from torch_values import admit_torchvision, call, input_names, lacks_torchvision

admit_torchvision()

from onnx2torch import convert  # noqa: E402

REFUSALS = (
    "not implemented for",
    "can't convert np.ndarray of type",  # An initializer of a type that torch does not take from numpy.
    "is not supported",
    "Expected a floating point or complex tensor",
    "must be either a floating point or complex dtype",
    "padding is implemented for",
    "step must be greater than zero",
    "alpha parameter must be",
    "gamma parameter must be",
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnx2torch", "torch", "onnx")}


def load(model: bytes) -> Callable[[dict[str, Any]], Any]:
    proto = onnx.load_from_string(model)
    module, names = convert(proto).eval(), input_names(proto)

    def run(feeds: dict[str, Any]) -> Any:
        if any(isinstance(value, np.ndarray) and value.dtype == object for value in feeds.values()):
            raise NotImplementedError("PyTorch has no tensors of strings")
        return _outputs(proto, call(module, names, feeds))

    return run


def load_file(path: str) -> Callable[[dict[str, Any]], Any]:
    return load(onnx.load(path).SerializeToString())


def _outputs(proto: onnx.ModelProto, result: Any) -> list[Any]:
    """The module returns one result for each node that makes an output, with all of that node's outputs in it."""
    producers = {name: node for node in proto.graph.node for name in node.output}
    wanted = [value.name for value in proto.graph.output]
    nodes = list(dict.fromkeys(tuple(producers[name].output) for name in wanted))
    found: dict[str, Any] = {}
    for outputs, values in zip(nodes, result if len(nodes) > 1 else [result], strict=True):
        is_several = len(outputs) > 1 and isinstance(values, list | tuple)
        found.update(zip(outputs, values if is_several else [values], strict=False))
    return [found[name] for name in wanted if name in found]


def _imported(proto: onnx.ModelProto) -> tuple[Any, torch_training.Forward]:
    module, names = convert(proto).eval(), input_names(proto)
    return module, lambda inputs: _outputs(proto, module(*(inputs[name] for name in names)))


def gradients(model: bytes, feeds: Arrays, cotangents: Arrays, names: list[str]) -> list[Any]:
    return torch_training.gradients(_imported, model, feeds, cotangents, {}, names)


second_gradients = partial(torch_training.gradients, _imported)
optimize = partial(torch_training.optimize, _imported)


def declines(error: Exception) -> bool:
    refusals = (*REFUSALS, *torch_training.REFUSALS)
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in refusals)


def excuses(error: Exception) -> bool:
    return lacks_torchvision(error) or isinstance(error, torch_training.LostWeightError)
