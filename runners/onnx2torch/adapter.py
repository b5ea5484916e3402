"""onnx2torch, which converts a model to a torch.fx module."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from torch_values import admit_torchvision, call, input_names, lacks_torchvision

admit_torchvision()

from onnx2torch import convert  # noqa: E402

# The second is torch.from_numpy, given an initializer of a type that it does not take.
REFUSALS = ("not implemented for", "can't convert np.ndarray of type")


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnx2torch", "torch", "onnx")}


def load(model: bytes) -> Callable[[dict[str, Any]], Any]:
    proto = onnx.load_from_string(model)
    module, names = convert(proto).eval(), input_names(proto)
    producers = {name: node for node in proto.graph.node for name in node.output}
    wanted = [value.name for value in proto.graph.output]

    def run(feeds: dict[str, Any]) -> Any:
        if any(isinstance(value, np.ndarray) and value.dtype == object for value in feeds.values()):
            raise NotImplementedError("PyTorch has no tensors of strings")
        result = call(module, names, feeds)
        # The module returns one result for each node that makes an output, with all of that node's outputs in it.
        nodes = list(dict.fromkeys(tuple(producers[name].output) for name in wanted))
        found: dict[str, Any] = {}
        for outputs, values in zip(nodes, result if len(nodes) > 1 else [result], strict=True):
            is_several = len(outputs) > 1 and isinstance(values, list)
            found.update(zip(outputs, values if is_several else [values], strict=False))
        return [found[name] for name in wanted if name in found]

    return run


def load_file(path: str) -> Callable[[dict[str, Any]], Any]:
    return load(onnx.load(path).SerializeToString())


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in REFUSALS)


excuses = lacks_torchvision
