"""Runs a model through ONNX Runtime's Python package, in every type that it can be made to carry."""

import ctypes
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import onnxruntime as ort
import providers
from ort_errors import BindingError, OptimizerError, declines

ort.set_default_logger_severity(4)

# The types that `run` does not convert: the runtime's name, ONNX's number, the dtype's name, and the bits.
RAW_TYPES = [
    ("bfloat16", 16, "bfloat16", 16),
    ("float8e4m3fn", 17, "float8_e4m3fn", 8),
    ("float8e4m3fnuz", 18, "float8_e4m3fnuz", 8),
    ("float8e5m2", 19, "float8_e5m2", 8),
    ("float8e5m2fnuz", 20, "float8_e5m2fnuz", 8),
    ("uint4", 21, "uint4", 4),
    ("int4", 22, "int4", 4),
    ("float4e2m1", 23, "float4_e2m1fn", 4),
    ("float8e8m0", 24, "float8_e8m0fnu", 8),
    ("uint2", 25, "uint2", 2),
    ("int2", 26, "int2", 2),
]
STRING = 8
BY_DTYPE = {dtype: (number, bits) for _, number, dtype, bits in RAW_TYPES}
BY_NAME = {f"tensor({name})": (dtype, bits) for name, _, dtype, bits in RAW_TYPES}

# A node does not fit its schema. The vendor's schemas gain types, inputs and attributes without a new version.
BREACH = re.compile(r'invalid model\. (?:Type Error: .* of operator \((\w+)\)|In Node, \("[^"]*", (\w+),)')
NO_KERNEL = re.compile(r"Could not find an implementation for \S+ node with name '(.*)'")


def load(model: bytes | str, **options: Any) -> Callable[[dict[str, Any]], list[Any]]:
    """Only a run tells a refusal of the model from one of what the optimizer made of it, so loading waits for one."""
    loaded = cache(lambda: _load(model, **options))

    def run(feeds: dict[str, Any]) -> list[Any]:
        try:
            return loaded()(feeds)
        except Exception as error:
            if _may_be_of_the_optimizer(error, model, options) and _runs_unoptimized(model, feeds, options):
                raise OptimizerError(f"It runs the model only without its optimizer. {error}") from None
            raise

    return run


def _may_be_of_the_optimizer(error: Exception, model: bytes | str, options: dict[str, Any]) -> bool:
    node = NO_KERNEL.search(str(error))
    is_of_the_model = node is not None and isinstance(model, bytes) and node[1].encode() in model
    return (
        options["provider"] == providers.CPU
        and options["optimize"]
        and declines(error)
        and not is_of_the_model
    )


def _runs_unoptimized(model: bytes | str, feeds: dict[str, Any], options: dict[str, Any]) -> bool:
    try:
        _load(model, **options | {"optimize": False})(feeds)
    except Exception:
        return False
    return True


def _load(model: bytes | str, **options: Any) -> Callable[[dict[str, Any]], list[Any]]:
    with providers.isolated(**options):
        session = _session_of(model, **options)
    types = {output.name: output.type for output in session.get_outputs()}
    raw = [name for name, kind in types.items() if any(raw_type in kind for raw_type in BY_NAME)]
    plain = [name for name in types if name not in raw]

    @providers.isolated(**options)
    def run(feeds: dict[str, Any]) -> list[Any]:
        feeds = {name: _to_runtime(value) for name, value in feeds.items()}
        if not raw:
            return session.run(None, feeds)
        values = session.run_with_ort_values(
            raw, {n: _ort_value(v) for n, v in feeds.items() if v is not None}
        )
        outputs = dict(zip(raw, map(_from_runtime, values), strict=True))
        if plain:
            outputs.update(zip(plain, session.run(plain, feeds), strict=True))
        return [outputs[name] for name in types]

    return run


def _session_of(model: bytes | str, **options: Any) -> Any:
    try:
        return providers.session_of(model, **options)
    except Exception as error:
        if (found := BREACH.search(str(error))) and _has_vendor_node(model, found[1] or found[2]):
            raise NotImplementedError(f"This release has an earlier form of the operator. {error}") from None
        raise


def _has_vendor_node(model: bytes | str, op_type: str) -> bool:
    """A node that an optimizer has made is not in the model."""
    import onnx

    proto = (
        onnx.load(model, load_external_data=False) if isinstance(model, str) else onnx.load_from_string(model)
    )
    return any((node.domain, node.op_type) == ("com.microsoft", op_type) for node in proto.graph.node)


def _to_runtime(value: Any) -> Any:
    if isinstance(value, list) and any(item.dtype.name in BY_DTYPE for item in value):
        raise BindingError(f"a sequence of {value[0].dtype.name} cannot be fed from Python")
    if not isinstance(value, np.ndarray) or value.dtype.type.__name__ not in BY_DTYPE:
        return value
    number, bits = BY_DTYPE[value.dtype.name]
    data = np.frombuffer(value.tobytes(), np.uint8)
    if bits < 8:
        data = np.packbits(np.unpackbits(data[:, None], 1, bits, "little"), bitorder="little")
    try:
        tensor = ort.OrtValue.ortvalue_from_shape_and_type(list(value.shape), number)
    except (RuntimeError, TypeError):  # Older releases take only numpy's own types here.
        return _returned_by_a_model(data_type=number, dims=value.shape, raw_data=data.tobytes())
    if data.size:
        ctypes.memmove(tensor.data_ptr(), data.tobytes(), data.size)
    return tensor


def _from_runtime(tensor: Any) -> Any:
    if not tensor.has_value():
        return None
    if not tensor.is_tensor():
        raise BindingError(f"{tensor.data_type()} cannot be read from Python")
    if tensor.data_type() not in BY_NAME:
        return tensor.numpy()
    name, bits = BY_NAME[tensor.data_type()]
    count = int(np.prod(tensor.shape()))
    data = np.frombuffer(
        ctypes.string_at(tensor.data_ptr(), -(-count * bits // 8)) if count else b"", np.uint8
    )
    if bits < 8:
        data = np.packbits(
            np.unpackbits(data, None, count * bits, "little").reshape(count, bits), 1, "little"
        )
    return data.view(getattr(ml_dtypes, name)).reshape(tensor.shape())


def _ort_value(value: Any) -> Any:
    if isinstance(value, ort.OrtValue):
        return value
    if not isinstance(value, np.ndarray):
        raise BindingError("a sequence or a map cannot be fed from Python beside an output of this type")
    if value.dtype != object:
        return ort.OrtValue.ortvalue_from_numpy(value)
    return _returned_by_a_model(
        data_type=STRING, dims=value.shape, string_data=[s.encode() for s in value.flat]
    )


def _returned_by_a_model(**tensor: Any) -> Any:
    """The only way from Python to an OrtValue of some types. The arguments are a TensorProto's."""
    from onnx import TensorProto, ValueInfoProto, helper

    graph = helper.make_graph([], "value", [], [ValueInfoProto(name="y")], [TensorProto(name="y", **tensor)])
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
    try:
        session = ort.InferenceSession(model.SerializeToString(), None, ["CPUExecutionProvider"])
        return session.run_with_ort_values(["y"], {})[0]
    except Exception as error:
        raise BindingError(f"a tensor of this type cannot be fed from Python: {error}") from error
