"""The adapter behind `--backend MODULE`: any implementation of `onnx.backend`, driven as ONNX's own tests do."""

from __future__ import annotations

import importlib
import pkgutil
import sys
import unittest
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

import onnx

_backend: Any = None
_name = ""


class OverrideError(Exception):
    """`onnx.backend` takes a value for each input that has no initializer, by position, and no other."""


def configure_adapter(module: str, paths: list[str]) -> None:
    global _backend, _name
    sys.path[:0] = paths
    _name = module
    try:
        _backend = pkgutil.resolve_name(module)
    except AttributeError:
        importlib.import_module(module)  # Its own error says why it is not there.
        raise
    if not hasattr(_backend, "prepare"):
        # Many modules define their Backend class and do not repeat its methods as functions.
        own = [v for v in vars(_backend).values() if isinstance(v, type) and v.__module__.startswith(module)]
        classes = [candidate for candidate in own if hasattr(candidate, "prepare")]
        if len(classes) != 1:
            raise AttributeError(f"{module} has no prepare(), so it does not implement onnx.backend")
        _backend = classes[0]


def versions() -> dict[str, str]:
    package = _name.replace(":", ".").partition(".")[0]
    version = getattr(sys.modules[package], "__version__", None)
    installed = [] if version else metadata.packages_distributions().get(package, [])
    return {
        package: str(version or (metadata.version(installed[0]) if installed else "")),
        "onnx": onnx.__version__,
    }


def load(model: bytes, **_: Any) -> Callable[[dict[str, Any]], Any]:
    proto = onnx.load_from_string(model)
    if hasattr(_backend, "is_compatible") and not _backend.is_compatible(proto):
        raise NotImplementedError("is_compatible() is false")
    prepared = _backend.prepare(proto, "CPU")
    defaults = {tensor.name for tensor in proto.graph.initializer}

    def run(feeds: dict[str, Any]) -> Any:
        if defaults & feeds.keys():
            raise OverrideError
        outputs = prepared.run([feeds[value.name] for value in proto.graph.input if value.name in feeds])
        if isinstance(outputs, Mapping):
            return [outputs[output.name] for output in proto.graph.output if output.name in outputs]
        return outputs

    return run


def passes_over(error: Exception) -> bool:
    return isinstance(error, OverrideError)


def declines(error: Exception) -> bool:
    """`BackendIsNotSupposedToImplementIt` is a `SkipTest`, and a skip is a refusal."""
    refusals = (NotImplementedError, unittest.SkipTest)
    return isinstance(error, refusals) or type(error).__name__ == "NotImplemented"
