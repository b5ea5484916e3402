"""The adapter behind `--backend MODULE`: any implementation of `onnx.backend`, driven as ONNX's own tests do.

It runs on the backend's interpreter, which may be Python 3.9 with onnx 1.14 and no ml_dtypes.
"""

from __future__ import annotations

import importlib
import pkgutil
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnx

_backend: Any = None
_name = ""


class OverrideError(Exception):
    """`onnx.backend` takes a value for each input that has no initializer, by position, and no other."""


class StandInError(Exception):
    """An old onnx holds bfloat16 and the like in other dtypes, so a backend that follows it is not wrong."""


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
    return {package: str(version or _installed_version(package)), "onnx": onnx.__version__}


def _installed_version(package: str) -> str:
    """Python 3.9 has no `packages_distributions`."""
    for distribution in metadata.distributions():
        declared = (distribution.read_text("top_level.txt") or "").split()
        if package in (declared or {Path(file.parts[0]).stem for file in distribution.files or ()}):
            return distribution.version
    return ""


def load(model: bytes, **_: Any) -> Callable[[dict[str, Any]], Any]:
    proto = onnx.load_from_string(model)
    with _within_the_limits_of_onnx(proto):
        if hasattr(_backend, "is_compatible") and not _backend.is_compatible(proto):
            raise NotImplementedError("is_compatible() is false")
        prepared = _backend.prepare(proto, "CPU")
    defaults = {tensor.name for tensor in proto.graph.initializer}

    def run(feeds: dict[str, Any]) -> Any:
        if defaults & feeds.keys():
            raise OverrideError
        with _within_the_limits_of_onnx(proto):
            outputs = prepared.run([feeds[value.name] for value in proto.graph.input if value.name in feeds])
        if isinstance(outputs, Mapping):
            outputs = [outputs[output.name] for output in proto.graph.output if output.name in outputs]
        if isinstance(outputs, (list, tuple)):
            for declared, output in zip(proto.graph.output, outputs):
                _reject_stand_in(declared.type, output)
        return outputs

    return run


@contextmanager
def _within_the_limits_of_onnx(model: onnx.ModelProto) -> Iterator[None]:
    """When the backend's onnx fails on a model that is newer than itself, that is a limit and not a bug."""
    try:
        yield
    except Exception as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_from_onnx = frame.f_globals.get("__name__", "").partition(".")[0] == "onnx"
        if is_from_onnx and (novelty := _novelty(model)):
            raise NotImplementedError(f"its onnx {onnx.__version__} is older than {novelty}") from error
        raise


def _novelty(model: onnx.ModelProto) -> str:
    newest = {domain: most for domain, (_, most) in onnx.defs.C.schema_version_map().items()}
    for opset in model.opset_import:
        if opset.version > newest.get(opset.domain, opset.version):
            return f"opset {opset.version} of {opset.domain or 'ai.onnx'}"
    return f"IR version {model.ir_version}" if model.ir_version > onnx.IR_VERSION else ""


def _reject_stand_in(declared: onnx.TypeProto, output: Any) -> None:
    if declared.HasField("optional_type"):
        _reject_stand_in(declared.optional_type.elem_type, output)
    elif declared.HasField("sequence_type") and isinstance(output, list):
        for item in output:
            _reject_stand_in(declared.sequence_type.elem_type, item)
    elif isinstance(output, (np.ndarray, np.generic)):
        element = declared.tensor_type.elem_type
        is_beyond_numpy = element >= onnx.TensorProto.BFLOAT16
        if not is_beyond_numpy or output.dtype.type.__module__ != "numpy":
            return
        is_known = element in onnx.helper.get_all_tensor_dtypes()
        # The reference evaluator of those releases labels plain integers with a field's name.
        if is_known and (output.dtype.names or output.dtype == onnx.helper.tensor_dtype_to_np_dtype(element)):
            name = onnx.TensorProto.DataType.Name(element).lower()
            raise StandInError(
                f"onnx {onnx.__version__} has no dtype for {name}, so the output cannot be judged"
            )


def passes_over(error: Exception) -> bool:
    return isinstance(error, OverrideError)


def excuses(error: Exception) -> bool:
    return isinstance(error, StandInError)


def declines(error: Exception) -> bool:
    """`BackendIsNotSupposedToImplementIt` is a `SkipTest`, and a skip is a refusal."""
    refusals = (NotImplementedError, unittest.SkipTest)
    return isinstance(error, refusals) or type(error).__name__ == "NotImplemented"
