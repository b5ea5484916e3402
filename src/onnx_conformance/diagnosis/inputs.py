"""The feeds for a user's model: those in their file, and seeded ones for the rest."""

from __future__ import annotations

from math import prod
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.spec.types import Array, dtype_of, is_float, is_named, name_of, round_to

MOST_ELEMENTS = 1 << 28
"""Of one input, or of any tensor whose size is known beforehand."""
_MOST_BYTES = 2 << 30
_LENGTH = 16
"""Of a dimension that the model leaves open, unless it is the first, which is taken for a batch of one."""


def feeds_for(model: ModelProto, path: Path | None = None) -> dict[str, Array]:
    declared = {value.name: value for value in model.graph.input}
    given = _read(path) if path else {}
    sizes: dict[str, int] = {}
    for name, array in given.items():
        if name not in declared:
            raise InputError(
                f"{path} has an array {name!r}, and the model's inputs are {', '.join(map(repr, declared))}."
                f"{suggestion(name, declared)}"
            )
        given[name] = _fitted(array, declared[name], sizes, f"{path}: {name!r}")
    optional = {tensor.name for tensor in model.graph.initializer}
    rng = np.random.default_rng(0)
    return {
        name: given[name] if name in given else _generated(value, sizes, rng)
        for name, value in declared.items()
        if name in given or name not in optional
    }


def _read(path: Path) -> dict[str, Array]:
    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
                raise ValueError(f"it unpacks to more than {_MOST_BYTES >> 20:,} MB")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except (BadZipFile, ValueError, EOFError, MemoryError) as error:
        raise InputError(
            f"{path} is not an .npz file of plain arrays, as numpy.savez writes: {error}"
        ) from error


def _fitted(array: Array, declared: ValueInfoProto, sizes: dict[str, int], what: str) -> Array:
    tensor, wanted = declared.type.tensor_type, helper.printable_type(declared.type)
    if not tensor.elem_type:
        raise InputError(f"{what} is an array, and the model takes something other than a tensor.")
    dtype = dtype_of(tensor.elem_type)
    if array.dtype.kind == "U" and dtype == object:
        array = array.astype(object)
    elif array.dtype.kind == "V" and array.dtype.itemsize == dtype.itemsize:
        array = array.view(dtype)  # numpy saves the types of ml_dtypes without their names.
    if array.dtype != dtype:
        raise InputError(f"{what} is {array.dtype}, and the model takes {name_of(dtype)}.")
    dims = tensor.shape.dim
    expected = [
        dim.dim_value
        if dim.dim_value > 0
        else sizes.setdefault(dim.dim_param, size)
        if is_named(dim)
        else size
        for dim, size in zip(dims, array.shape, strict=False)
    ]
    if tensor.HasField("shape") and (len(dims) != array.ndim or expected != list(array.shape)):
        shape = ", ".join(map(helper.printable_dim, dims)) or wanted
        known = "".join(f", with {d.dim_param} = {sizes[d.dim_param]}" for d in dims if d.dim_param in sizes)
        raise InputError(f"{what} has the shape {list(array.shape)}, and the model takes [{shape}]{known}.")
    return array


def _generated(declared: ValueInfoProto, sizes: dict[str, int], rng: np.random.Generator) -> Array:
    tensor = declared.type.tensor_type
    if not (tensor.elem_type and tensor.HasField("shape")):
        raise InputError(
            f"The input {declared.name!r} is no tensor of a known rank, so no value can be made up for it."
        )
    shape = []
    for axis, dim in enumerate(tensor.shape.dim):
        usual = _LENGTH if axis else 1
        is_fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        shape.append(
            dim.dim_value if is_fixed else sizes.setdefault(dim.dim_param, usual) if is_named(dim) else usual
        )
    if prod(shape) > MOST_ELEMENTS:
        raise InputError(
            f"The input {declared.name!r} has {prod(shape):,} elements, and the limit is {MOST_ELEMENTS:,}."
        )
    dtype = dtype_of(tensor.elem_type)
    if is_float(dtype):
        return round_to(rng.uniform(-1, 1, shape), dtype)
    if dtype == object:
        return np.asarray(rng.choice(["a", "b c", "The end"], shape), object)
    if dtype in (np.uint8, np.int8):
        return np.asarray(rng.integers(0, 256, shape)).astype(dtype)
    # Wider integers are mostly indices, masks and lengths, for which little else is safe.
    return np.asarray(rng.integers(0, 2, shape) | (len(shape) < 2)).astype(dtype)
