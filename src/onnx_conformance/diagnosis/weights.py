"""The weights of a user's model. They stay on disk until they are needed, and are read only from where it lies."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from math import prod
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import onnx
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.external_data_helper import uses_external_data

from onnx_conformance.diagnosis.skimming import IN_MODEL
from onnx_conformance.diagnosis.validity import KEPT_ELEMENTS, InvalidModelError
from onnx_conformance.errors import InputError
from onnx_conformance.spec.nesting import tensors_in
from onnx_conformance.spec.types import Array, dtype_of, is_float, is_integer

MOST_BYTES = onnx.checker.MAXIMUM_PROTOBUF
_SAMPLED_BYTES = 32 << 20
_PAGE = 1 << 16
"""Runtimes map external data into memory where it is aligned to this."""


class _Stored(NamedTuple):
    tensor: TensorProto
    file: Path
    offset: int
    length: int | None

    @property
    def size(self) -> int:
        return self.file.stat().st_size - self.offset if self.length is None else self.length

    def read(self) -> bytes:
        with self.file.open("rb") as data:
            data.seek(self.offset)
            return data.read(self.size)


def _stored(model: ModelProto, path: Path) -> Iterator[_Stored]:
    files: dict[str | None, Path] = {None: path}
    for tensor in filter(uses_external_data, tensors_in(model)):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = None if IN_MODEL in entries else entries.get("location", "")
        offset, length = entries.get("offset", "0"), entries.get("length")
        about = f"{path}: the external data of {tensor.name!r}"
        if location is not None and location not in files:
            if not _lies_beside(path, location):
                raise InputError(f"{about}, {location!r}, is outside the model's folder.")
            files[location] = path.parent / location
        if not (offset.isdecimal() and (length is None or length.isdecimal())):
            raise InputError(f"{about} has an offset or a length that is no count of bytes.")
        yield _Stored(tensor, files[location], int(offset), None if length is None else int(length))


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


def samples(model: ModelProto, path: Path) -> dict[str, Array]:
    """The extremes of the start of each 8-bit initializer, which show whether it has the type's whole range."""
    narrow = [
        tensor
        for tensor in model.graph.initializer
        if tensor.data_type in (TensorProto.INT8, TensorProto.UINT8)
    ]
    on_disk = {stored.tensor.name: stored for stored in _stored(model, path)}
    most, found = _SAMPLED_BYTES // max(len(narrow), 1), {}
    for tensor in narrow:
        stored = on_disk.get(tensor.name)
        if stored and stored.file.is_file():
            start = stored._replace(length=max(min(stored.size, most), 0)).read()
        else:
            start = tensor.raw_data or np.array(tensor.int32_data[:most]).astype(np.uint8).tobytes()
        if start:
            values = np.frombuffer(start, dtype_of(tensor.data_type))
            found[tensor.name] = np.array([values.min(), values.max()])
    return found


def forget_places(model: ModelProto, path: Path) -> None:
    """Of the tensors in the model's own file, which are no external data to whoever is given that file."""
    for stored in _stored(model, path):
        if stored.file == path:
            _hold(stored.tensor, b"")


def _hold(tensor: TensorProto, content: bytes) -> None:
    tensor.raw_data = content
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")


def _bits(tensor: TensorProto) -> int:
    dtype = dtype_of(tensor.data_type)
    if is_float(dtype):
        return ml_dtypes.finfo(dtype).bits
    return ml_dtypes.iinfo(dtype).bits if is_integer(dtype) else 8 * dtype.itemsize


class StoredModel:
    """A model whose main graph's large initializers are on disk. Raises InvalidModelError if one is too short."""

    def __init__(self, model: ModelProto, path: Path, *, is_mended: bool) -> None:
        self.model, self.path = model, path
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self._on_disk: dict[str, _Stored] = {}
        everything = list(_stored(model, path))
        files = {path, *(stored.file for stored in everything)}
        self._can_be_given = not is_mended and path.suffix == ".onnx" and not any(map(Path.is_symlink, files))
        self.size = model.ByteSize() + sum(stored.size for stored in everything)
        """In bytes, with its weights."""
        at_once = []
        for stored in everything:
            tensor, count = stored.tensor, prod(stored.tensor.dims)
            if 8 * stored.size < count * _bits(tensor) or dtype_of(tensor.data_type) == object:
                raise InvalidModelError(f"the data of {tensor.name!r} do not fill its shape")
            if count > KEPT_ELEMENTS and self._initializers.get(tensor.name) is tensor:
                self._on_disk[tensor.name] = stored
            else:
                at_once.append(stored)
        self._require_fit(sum(stored.size for stored in at_once), "the tensors that its nodes hold")
        for stored in at_once:
            _hold(stored.tensor, stored.read())  # onnx's own loader refuses every link.

    def _require_fit(self, size: int, what: str) -> None:
        if size > MOST_BYTES:
            raise InputError(
                f"{self.path}: {what} take {size >> 20:,} MB, and the limit is {MOST_BYTES >> 20:,} MB."
            )

    def bytes_of(self, name: str) -> int:
        """Nothing for a value that is not on disk."""
        return self._on_disk[name].size if name in self._on_disk else 0

    def initializer(self, name: str) -> Array:
        tensor, stored = self._initializers[name], self._on_disk.get(name)
        if stored is None:
            return numpy_helper.to_array(tensor)
        if _bits(tensor) < 8:
            packed = TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=stored.read())
            return numpy_helper.to_array(packed)
        flat = np.fromfile(stored.file, dtype_of(tensor.data_type), prod(tensor.dims), offset=stored.offset)
        return flat.reshape(tuple(tensor.dims))

    def whole(self) -> ModelProto:
        """With its weights in it."""
        self._require_fit(self.size, "the runner needs the model in one message, but it and its weights")
        model = deepcopy(self.model)
        for tensor in model.graph.initializer:
            if tensor.name in self._on_disk:
                _hold(tensor, self._on_disk[tensor.name].read())
        return model

    def as_file(self, spare_folder: Path) -> Path:
        """The user's own file if it says the same as `model`, and otherwise a copy with external data."""
        if self._can_be_given:
            return self.path.absolute()
        model = deepcopy(self.model)
        with (spare_folder / "weights.bin").open("wb") as data:
            for tensor in (tensor for tensor in model.graph.initializer if tensor.name in self._on_disk):
                offset = data.seek(-data.tell() % _PAGE, 1)
                length = data.write(self._on_disk[tensor.name].read())
                del tensor.external_data[:]
                for key, value in {"location": "weights.bin", "offset": offset, "length": length}.items():
                    tensor.external_data.add(key=key, value=str(value))
        (spare_folder / "model.onnx").write_bytes(model.SerializeToString())
        return spare_folder / "model.onnx"
