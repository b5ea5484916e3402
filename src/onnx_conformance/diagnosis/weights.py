"""The external data of a user's model, which is read only from where the model lies."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto, TensorProto
from onnx.external_data_helper import uses_external_data

from onnx_conformance.errors import InputError
from onnx_conformance.spec.nesting import tensors_in


class _Stored(NamedTuple):
    tensor: TensorProto
    file: Path
    offset: int
    length: int | None


def _stored(model: ModelProto, path: Path) -> Iterator[_Stored]:
    files: dict[str, Path] = {}
    for tensor in filter(uses_external_data, tensors_in(model)):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset, length = (
            entries.get("location", ""),
            entries.get("offset", "0"),
            entries.get("length"),
        )
        about = f"{path}: the external data of {tensor.name!r}"
        if location not in files and not _lies_beside(path, location):
            raise InputError(f"{about}, {location!r}, is outside the model's folder.")
        if not (offset.isdecimal() and (length is None or length.isdecimal())):
            raise InputError(f"{about} has an offset or a length that is no count of bytes.")
        file = files.setdefault(location, path.parent / location)
        yield _Stored(tensor, file, int(offset), None if length is None else int(length))


def _lies_beside(path: Path, location: str) -> bool:
    """In a cache such as Hugging Face's, the model and its data are both links into one folder of contents."""
    if "\0" in location:
        return False
    file = (path.parent / location).resolve()
    is_in_the_folder = file.is_relative_to(path.parent.resolve())
    is_named_there = not Path(location).is_absolute() and ".." not in Path(location).parts
    is_beside_the_content = file.is_relative_to(path.resolve().parent)
    return is_in_the_folder or (is_named_there and is_beside_the_content)


def missing(model: ModelProto, path: Path) -> str:
    """A sentence on the first data that is not there, or nothing."""
    for _, file, offset, length in _stored(model, path):
        if not file.is_file():
            return f"Its external data file {file.name!r} is missing."
        if file.stat().st_size < offset + (length or 0):
            return f"Its external data file {file.name!r} is truncated."
    return ""


def size(model: ModelProto, path: Path) -> int:
    """In bytes, once loaded."""
    return sum(
        file.stat().st_size - offset if length is None else length
        for _, file, offset, length in _stored(model, path)
    )


def load(model: ModelProto, path: Path) -> None:
    """onnx's own loader refuses every link."""
    for tensor, file, offset, length in _stored(model, path):
        with file.open("rb") as data:
            data.seek(offset)
            tensor.raw_data = data.read(length)
        tensor.data_location = TensorProto.DEFAULT
        tensor.ClearField("external_data")
