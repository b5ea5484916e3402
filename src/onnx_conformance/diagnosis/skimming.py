"""A model's file without the bytes of its large tensors, each of which says instead where in the file they lie.

protobuf can only parse a message whole, so this steps through the wire format and leaps over the weights.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from google.protobuf.descriptor import Descriptor
from onnx import ModelProto, StringStringEntryProto, TensorProto

IN_MODEL = "in_model"
"""The key of `external_data` that marks a tensor whose bytes are in the model's own file."""

_LARGE = 16 << 10
_LITTLE_ENDIAN_DATA = ("raw_data", "float_data", "double_data")
_VARINT, _DELIMITED = 0, 2
_FIXED_LENGTHS = {1: 8, 5: 4}


class _Field(NamedTuple):
    tag: int
    start: int
    content: int
    end: int

    @property
    def is_large(self) -> bool:
        return self.end - self.content > _LARGE


def skimmed(path: Path) -> bytes:
    """Raises ValueError for a file that is no protobuf message."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        data.madvise(mmap.MADV_RANDOM)
        return _message(data, 0, len(data), ModelProto.DESCRIPTOR)


def _message(data: mmap.mmap, start: int, end: int, kind: Descriptor) -> bytes:
    parts, pointer = [], b""
    for field in _fields(data, start, end):
        declared = kind.fields_by_number.get(field.tag >> 3) if field.is_large else None
        if declared and declared.message_type:
            inner = _message(data, field.content, field.end, declared.message_type)
            parts += [_encoded(field.tag), _encoded(len(inner)), inner]
        elif declared and kind is TensorProto.DESCRIPTOR and declared.name in _LITTLE_ENDIAN_DATA:
            pointer = _pointer_to(field)
        else:
            parts.append(data[field.start : field.end])
    return b"".join([*parts, pointer])


def _pointer_to(field: _Field) -> bytes:
    entries = {IN_MODEL: "", "offset": field.content, "length": field.end - field.content}
    return TensorProto(
        data_location=TensorProto.EXTERNAL,
        external_data=[StringStringEntryProto(key=key, value=str(value)) for key, value in entries.items()],
    ).SerializeToString()


def _fields(data: mmap.mmap, start: int, end: int) -> Iterator[_Field]:
    while start < end:
        tag, content = _varint(data, start, end)
        if tag & 7 == _VARINT:
            _, after = _varint(data, content, end)
        elif tag & 7 == _DELIMITED:
            length, content = _varint(data, content, end)
            after = content + length
        elif tag & 7 in _FIXED_LENGTHS:
            after = content + _FIXED_LENGTHS[tag & 7]
        else:
            raise ValueError("a field is of no known kind")
        if after > end or tag < 8:
            raise ValueError("a field has no number, or runs past the end")
        yield _Field(tag, start, content, after)
        start = after


def _varint(data: mmap.mmap, start: int, end: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for count, byte in enumerate(data[start : min(start + 10, end)]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, start + count + 1
    raise ValueError("a number runs past the end")


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encoded(number >> 7)
