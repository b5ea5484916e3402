"""Apache SINGA's ONNX backend. The interpreter needs SINGA, onnx and ml_dtypes."""

import collections
import collections.abc
import faulthandler
from collections.abc import Callable
from functools import reduce
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnx.utils


def _restore_names() -> None:
    """sonnx imports names that Python, numpy and onnx have since removed."""
    types = {kind: onnx.helper.tensor_dtype_to_np_dtype(kind) for kind in onnx.helper.get_all_tensor_dtypes()}
    mapping = SimpleNamespace(
        TENSOR_TYPE_TO_NP_TYPE=types, NP_TYPE_TO_TENSOR_TYPE={dtype: kind for kind, dtype in types.items()}
    )
    removed: dict[ModuleType, dict[str, Any]] = {
        collections: {"Iterable": collections.abc.Iterable},
        np: {"float": float, "int": int, "bool": bool, "object": object},
        onnx: {"mapping": mapping, "optimizer": None},
        onnx.utils: {"polish_model": onnx.shape_inference.infer_shapes},
    }
    for module, names in removed.items():
        for name, value in names.items():
            vars(module).setdefault(name, value)


_restore_names()

import singa  # noqa: E402
from singa import autograd, sonnx, tensor  # noqa: E402

faulthandler.disable()  # SINGA enables it, and its list of modules would bury the reason for a crash.

REFUSALS = ("not support", "Not implemented", "only support", "Only support", "Only implemented for")


def versions() -> dict[str, str]:
    number = singa.__version__  # 5100 stands for 5.1.0.
    return {"singa": f"{number // 1000}.{number // 100 % 10}.{number % 100}", "onnx": onnx.__version__}


def load(model: bytes) -> Callable[[dict[str, Any]], Any]:
    prepared = sonnx.prepare(onnx.load_from_string(model), device="CPU")
    names = [value.name for value in prepared.inputs]

    def run(feeds: dict[str, Any]) -> Any:
        if feeds.keys() - names:
            raise NotImplementedError("SINGA does not take an input that has an initializer")
        for value in feeds.values():
            if not isinstance(value, np.ndarray):
                raise NotImplementedError("SINGA takes only tensors")
            if sonnx.NP_TYPE_TO_SINGA_SUPPORT_TYPE.get(value.dtype) is None:
                raise NotImplementedError(f"SINGA lists no type of its own for {value.dtype.name}")
        return prepared.run([feeds[name] for name in names])

    return run


def load_file(path: str) -> Callable[[dict[str, Any]], Any]:
    return load(onnx.load(path).SerializeToString())


def gradients(model: bytes, feeds: dict[str, Any], cotangents: dict[str, Any], names: list[str]) -> list[Any]:
    """SINGA records a graph only in training, in which its BatchNormalization and Dropout train too."""
    imported = sonnx.SONNXModel(onnx.load_from_string(model))
    prepared = imported.sg_ir
    sources = {}
    for declared in prepared.inputs:
        value = feeds[declared.name].astype(sonnx.onnx_type_to_singa_type(declared.dtype))
        sources[declared.name] = source = tensor.from_numpy(np.atleast_1d(value))
        source.requires_grad = source.stores_grad = declared.name in names
        source.creator = autograd.Dummy(source, declared.name)
    autograd.training = True
    try:
        outputs = prepared.run(list(sources.values()))
        by_name = {declared.name: y for declared, y in zip(prepared.outputs, outputs, strict=True)}
        # `backward` starts from a single value.
        sums = [
            autograd.matmul(autograd.reshape(by_name[name], (1, seed.size)), _constant(seed.reshape(-1, 1)))
            for name, seed in cotangents.items()
            if by_name[name].size() == seed.size
        ]
        results = [
            tensor.to_numpy(y).astype(onnx.helper.tensor_dtype_to_np_dtype(declared.dtype))
            for declared, y in zip(prepared.outputs, outputs, strict=True)
        ]
        pairs = (
            list(autograd.backward(reduce(autograd.add, sums), _constant(np.ones((1, 1))))) if sums else []
        )
    finally:
        autograd.training = False
    for node, layer in prepared.layers:
        sources |= {name: getattr(layer, own) for name, own in node.weight_inputs.items()}
    found = {id(source): tensor.to_numpy(gradient) for source, gradient in pairs}
    return [results, [found.get(id(sources.get(name))) for name in names]]


def _constant(value: Any) -> Any:
    constant = tensor.from_numpy(value.astype(np.float32))
    constant.requires_grad = False
    constant.creator = autograd.Dummy(constant)
    return constant


def declines(error: Exception) -> bool:
    """Its checker refuses what is newer than its onnx."""
    refusals = (NotImplementedError, onnx.checker.ValidationError)
    return isinstance(error, refusals) or any(words in str(error) for words in REFUSALS)
