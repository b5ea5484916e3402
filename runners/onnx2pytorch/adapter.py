"""onnx2pytorch, which converts a model to a PyTorch module. It takes strings as numpy arrays."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx

sys.path.append(str(Path(__file__).parents[1] / "onnx2torch"))

import torch_training
from torch_training import Arrays
from torch_values import admit_torchvision, call, input_names, lacks_torchvision

admit_torchvision()

from onnx2pytorch import ConvertModel  # noqa: E402

REFUSALS = (
    "not implemented for",
    "is not supported",
    "only supports",
    "are currently supported",
    "doesn't support tensors of type",
    "Unsupported dtype",
    "Got unsupported ScalarType",
    "can't convert np.ndarray of type",  # An initializer of a type that torch does not take from numpy.
    "does not import the default ONNX domain",
    "Expected both inputs to be Half, Float or Double",
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnx2pytorch", "torch", "onnx")}


def _convert(proto: onnx.ModelProto) -> Any:
    """For an operator that it lacks, it warns and tries torch's function of that name, which may not fit the call."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        module = ConvertModel(proto).eval()
    guesses = [str(warning.message) for warning in caught if "No explicit conversion" in str(warning.message)]
    forward = module.forward

    def guessing(*inputs: Any) -> Any:
        try:
            return forward(*inputs)
        except TypeError as error:
            raise NotImplementedError(" ".join(dict.fromkeys(guesses))) from error

    if guesses:
        module.forward = guessing
    return module


def load(model: bytes) -> Callable[[dict[str, Any]], Any]:
    proto = onnx.load_from_string(model)
    module, names = _convert(proto), input_names(proto)
    if len(proto.graph.output) == 1:
        return lambda feeds: [call(module, names, feeds)]
    return lambda feeds: call(module, names, feeds)


def load_file(path: str) -> Callable[[dict[str, Any]], Any]:
    return load(onnx.load(path).SerializeToString())


def _imported(proto: onnx.ModelProto) -> tuple[Any, torch_training.Forward]:
    module, names = _convert(proto), input_names(proto)

    def forward(inputs: Arrays) -> list[Any]:
        result = module(*(inputs[name] for name in names))
        return [result] if len(proto.graph.output) == 1 else list(result)

    return module, forward


def gradients(model: bytes, feeds: Arrays, cotangents: Arrays, names: list[str]) -> list[Any]:
    return torch_training.gradients(_imported, model, feeds, cotangents, {}, names)


second_gradients = partial(torch_training.gradients, _imported)
optimize = partial(torch_training.optimize, _imported)


def declines(error: Exception) -> bool:
    refusals = (*REFUSALS, *torch_training.REFUSALS)
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in refusals)


def excuses(error: Exception) -> bool:
    return lacks_torchvision(error) or isinstance(error, torch_training.LostWeightError)
