"""torch.onnx.export, through torch.export or through TorchScript's tracer."""

import io
import typing
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import torch
from torch.utils import _pytree as pytree

REFUSALS = ("ConversionError", "TorchExportError", "UnsupportedOperatorError", "SymbolicValueError")
LEGACY_REFUSALS = (
    "unsupported",
    "not supported",
    "does not support",
    "not currently supported",
    "by the tracer",
    "with padding_idx",
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("torch", "onnxscript", "onnx")}


def configure_adapter(dynamo: bool) -> None:
    """Most of a small export's time goes to listing the same operators again, so those lists are kept."""
    if not dynamo:
        return
    with suppress(ImportError, AttributeError):  # They are private, and another release may lack them.
        from torch._export import utils
        from torch.onnx._internal.exporter._registration import ONNXRegistry

        ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))
        utils._materialize_cpp_cia_ops = cache(utils._materialize_cpp_cia_ops)
        # An export evaluates one annotation there 10,000 times, and typing's Callable remembers the result.
        torch._ops.Callable = typing.Callable


def export(program: Any, example: Any, dynamic: list[dict[int, str]], opset: int, dynamo: bool) -> bytes:
    names = [f"input_{index}" for index in range(len(dynamic))]
    # A dict in the last place would be taken for keyword arguments.
    arguments = (*example, {}) if example and isinstance(example[-1], dict) else example
    if dynamo:
        axes = iter(dynamic)
        shapes = pytree.tree_map_only(torch.Tensor, lambda _: next(axes), example) if any(dynamic) else None
        exported = torch.onnx.export(
            program, arguments, input_names=names, opset_version=opset, dynamic_shapes=shapes, verbose=False
        )
        return exported.model_proto.SerializeToString()
    named_axes = {name: own for name, own in zip(names, dynamic, strict=True) if own}
    file = io.BytesIO()
    torch.onnx.export(
        program,
        arguments,
        file,
        input_names=names,
        opset_version=opset,
        dynamic_axes=named_axes,
        dynamo=False,
    )
    return file.getvalue()


def declines(error: Exception) -> bool:
    return type(error).__name__ in REFUSALS or any(words in str(error).lower() for words in LEGACY_REFUSALS)
