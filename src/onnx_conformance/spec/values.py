"""Values as adapters see them (arrays, lists, None and dicts), and as ONNX's test folders store them."""

from typing import Any

import numpy as np
from onnx import MapProto, OptionalProto, SequenceProto, TensorProto, TypeProto, ValueInfoProto, numpy_helper

from onnx_conformance.spec.types import declare, describe, element_of, name_of

Value = Any
"""An array, a list of values, None, or a dict from `int` or `str` to Python scalars."""


def type_of(value: Value) -> TypeProto:
    """The type that a tensor, or a sequence of one or more tensors, shows."""
    if isinstance(value, list):
        return declare(f"seq-{name_of(value[0].dtype)}")
    return declare(name_of(value.dtype), value.shape)


def declarations(values: dict[str, Value]) -> list[ValueInfoProto]:
    """With the types that the values show."""
    return [ValueInfoProto(name=name, type=type_of(value)) for name, value in values.items()]


def serialize(value: Value, name: str, declared: TypeProto) -> bytes:
    match declared.WhichOneof("value"):
        case "sequence_type":
            inner = declared.sequence_type.elem_type
            if inner.HasField("map_type"):
                maps = [_map(item, "", inner) for item in value]
                return SequenceProto(
                    name=name, elem_type=SequenceProto.MAP, map_values=maps
                ).SerializeToString()
            return numpy_helper.from_list(value, name).SerializeToString()
        case "optional_type":
            is_sequence = declared.optional_type.elem_type.HasField("sequence_type")
            kind = OptionalProto.SEQUENCE if is_sequence else OptionalProto.TENSOR
            return numpy_helper.from_optional(value, name, kind).SerializeToString()
        case "map_type":
            return _map(value, name, declared).SerializeToString()
    return numpy_helper.from_array(value, name).SerializeToString()


def _map(value: dict[Any, Any], name: str, declared: TypeProto) -> MapProto:
    dtype = element_of(describe(declared))
    proto = MapProto(name=name, key_type=declared.map_type.key_type)
    if proto.key_type == TensorProto.STRING:
        proto.string_keys.extend(key.encode() for key in value)
    else:
        proto.keys.extend(value)
    proto.values.CopyFrom(numpy_helper.from_list([np.array(item, dtype) for item in value.values()]))
    return proto


def deserialize(data: bytes, declared: TypeProto) -> Value:
    match declared.WhichOneof("value"):
        case "sequence_type":
            return _plain(numpy_helper.to_list(SequenceProto.FromString(data)))
        case "optional_type":
            return _plain(numpy_helper.to_optional(OptionalProto.FromString(data)))
        case "map_type":
            return _plain(numpy_helper.to_dict(MapProto.FromString(data)))
    return numpy_helper.to_array(TensorProto.FromString(data))


def _plain(value: Value) -> Value:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {k.decode() if isinstance(k, bytes) else k: item.item() for k, item in value.items()}
    return value
