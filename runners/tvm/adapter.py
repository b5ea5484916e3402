"""Apache TVM, through its Relax frontend and virtual machine."""

import re
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

REFUSALS = re.compile(
    r"[Uu]nsupported|not (yet |currently )?(supported|implemented)|[Oo]nly (supports?|constant)|is deprecated"
    r"|unknown dtype|dtype.bits % 8 == 0|[Oo]nly .+ (is|are) supported|datatype should be one of"
    r"|must be a constant|for Relax frontend|requires a statically known|requires the input indices to have"
    r"|requires the input tensor to have float dtype|only applies to float|cannot handle ShapeExpr inputs"
    r"|only statically known|requires the input new shape to be Shape|requires dimensions names to match"
)


def versions() -> dict[str, str]:
    return {"tvm": version("apache-tvm"), "onnx": onnx.__version__}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return _compile(onnx.load_from_string(model))


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return _compile(onnx.load(path))


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or bool(REFUSALS.search(str(error)))


def _compile(model: onnx.ModelProto) -> Callable[[dict[str, Any]], list[Any]]:
    module = from_onnx(model)
    # TVM leaves this pass to the caller. It would turn a node that trains into one that does not.
    if not any(a.name == "training_mode" and a.i for node in model.graph.node for a in node.attribute):
        module = relax.transform.DecomposeOpsForInference()(module)
    main = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())["main"]
    constants = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in constants]

    def run(feeds: dict[str, Any]) -> list[Any]:
        if feeds.keys() - names:
            raise NotImplementedError("TVM makes a constant of an input that has an initializer")
        result = _to_numpy(main(*(_to_tvm(feeds[name]) for name in names)))
        return [result] if len(model.graph.output) == 1 else result

    return run


def _check_width(dtype: Any) -> None:
    if re.match(r"u?int[24]$|float6_", str(dtype)):
        raise NotImplementedError(f"TVM's API exchanges no array of {dtype}")


def _to_tvm(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        raise NotImplementedError("TVM's frontend takes only tensors")
    _check_width(value.dtype)
    return tvm.runtime.tensor(value)


def _to_numpy(value: Any) -> Any:
    if isinstance(value, tvm.runtime.Tensor):
        _check_width(value.dtype)
        return value.numpy()
    if isinstance(value, tvm.runtime.ShapeTuple):  # Relax has a kind of value for shapes.
        return np.array(value, np.int64)
    if isinstance(value, (bool, int, float)):
        return np.array(value)
    return list(map(_to_numpy, value))
