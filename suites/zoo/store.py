"""The zoo's cache: one file for each thing that was made, under a digest of all that it was made from."""

from __future__ import annotations

import hashlib
import io
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from onnx_conformance.workers import wire
from onnx_conformance.workers.environments import cache_folder

Record = dict[str, Any]
"""Of bytes, arrays, Python's scalars, and lists and dicts of those."""


def folder() -> Path:
    return cache_folder().with_name("zoo")


def key_of(*ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:16]


def has(name: str) -> bool:
    return (folder() / name).exists()


def kept(name: str, make: Callable[[], Record]) -> Record:
    """Makes it unless it is there. A second process waits for the first, and a killed one leaves nothing in the way."""
    path = folder() / name
    if (record := _read(path)) is not None:
        return record
    (folder() / "locks").mkdir(parents=True, exist_ok=True)
    with FileLock(folder() / "locks" / name):
        if (record := _read(path)) is None:
            record = make()
            _write(path, record)
    return record


def _read(path: Path) -> Record | None:
    """None for a damaged file too, which zlib's checksum shows."""
    with suppress(FileNotFoundError, zlib.error, struct.error):
        header, buffers = wire.unpack(io.BytesIO(zlib.decompress(path.read_bytes())).read)
        return wire.decode(header, buffers)
    return None


def _write(path: Path, record: Record) -> None:
    buffers: list[bytes] = []
    header = wire.encode_data(record, buffers)
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_bytes(zlib.compress(wire.pack(header, buffers), 1))
    unfinished.replace(path)
