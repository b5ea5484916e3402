"""Values that may be wanted again. Past a budget of memory, the oldest wait on disk."""

from __future__ import annotations

from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from onnx_conformance.spec.types import DType
from onnx_conformance.spec.values import Value

_BUDGET = 256 << 20
_WORTH_MOVING = 1 << 16


class _Place(NamedTuple):
    offset: int
    dtype: DType
    shape: tuple[int, ...]


class Holding:
    def __init__(self, budget: int = _BUDGET) -> None:
        self._room = budget
        self._in_memory: dict[str, Value] = {}
        self._movable: dict[str, int] = {}
        """The bytes of each large tensor in memory, the oldest first."""
        self._on_disk: dict[str, _Place] = {}
        self._file: IO[bytes] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self._in_memory or name in self._on_disk

    def __getitem__(self, name: str) -> Value:
        if name in self._in_memory:
            return self._in_memory[name]
        place = self._on_disk[name]
        assert self._file is not None
        self._file.seek(place.offset)
        content = self._file.read(place.dtype.itemsize * int(np.prod(place.shape)))
        return np.frombuffer(content, place.dtype).reshape(place.shape)

    def __setitem__(self, name: str, value: Value) -> None:
        self.discard(name)
        self._in_memory[name] = value
        if isinstance(value, np.ndarray) and value.dtype != object and value.nbytes >= _WORTH_MOVING:
            self._movable[name] = value.nbytes
            self._room -= value.nbytes
        while self._room < 0:
            self._move_out(next(iter(self._movable)))

    def discard(self, name: str) -> None:
        self._room += self._movable.pop(name, 0)
        self._in_memory.pop(name, None)
        self._on_disk.pop(name, None)

    def _move_out(self, name: str) -> None:
        tensor = self._in_memory[name]
        self.discard(name)
        self._file = self._file or TemporaryFile()  # noqa: SIM115
        self._on_disk[name] = _Place(self._file.seek(0, 2), tensor.dtype, tensor.shape)
        self._file.write(tensor.tobytes())

    def __del__(self) -> None:
        if self._file:
            self._file.close()
