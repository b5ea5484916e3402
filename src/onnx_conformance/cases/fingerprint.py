"""Everything that a built-in case and its answers are made from, as one key.

A case's id seeds its data, so the rest is code: ours, that of other packages' suites, and that of the libraries below.
"""

from __future__ import annotations

import hashlib
import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
from onnx import onnx_cpp2py_export

import onnx_conformance
from onnx_conformance.cases.suites import is_ours, packages
from onnx_conformance.locations import shipped
from onnx_conformance.results.machines import this_machine

LIBRARIES = ("numpy", "ml_dtypes", "onnx", "google.protobuf", "PIL", "re2")
"""All that the suites and the oracle compute with. Each has its version in a file at its top."""

_PACKAGES = ("cases", "oracle", "spec", "workers", "results")
"""The engine's, from `cases` down. Nothing that builds a kept case may import another."""
_State = dict[str, tuple[int, int, int]]


@dataclass(frozen=True)
class Fingerprint:
    key: str
    state: _State

    def still_holds(self) -> bool:
        """Code is imported as it is needed, so what is built after an edit may be of neither version."""
        try:
            return _state() == self.state
        except OSError:
            return False


def fingerprint() -> Fingerprint | None:
    """None if a file has changed since this process began to import them, for it may run code that is gone."""
    state = _state()
    # The last bits of a float64 may differ with the CPU's instructions and with the C library.
    about = sys.version, np.__version__, onnx.__version__, platform.libc_ver(), this_machine(), packages()
    digest = hashlib.sha256(repr(about).encode())
    for name, path in _files():
        with open(path, "rb") as file:  # noqa: PTH123
            content = file.read()
            if os.fstat(file.fileno()).st_ctime_ns >= onnx_conformance.IMPORTED_NS:
                return None
        digest.update(f"{name!r} {len(content)}".encode())
        digest.update(content)
    return Fingerprint(digest.hexdigest()[:24], state)


def _state() -> _State:
    found = ((path, os.stat(path)) for _, path in _files())  # noqa: PTH116
    return {path: (status.st_ino, status.st_size, status.st_mtime_ns) for path, status in found}


def _files() -> Iterator[tuple[str, str]]:
    """Each under a name that is the same wherever it is installed, and then its path."""
    engine = Path(onnx_conformance.__file__).parent
    yield from _below("engine", str(engine), is_deep=False)
    for package in _PACKAGES:
        yield from _below(package, str(engine / package))
    yield from _below("suites", str(shipped("suites")))
    yield from _below("runners", str(shipped("runners")), ".py")  # One writes the quantized networks.
    yield "schemas", onnx_cpp2py_export.__file__  # They change without a version for one who works on onnx.
    foreign = [module for suite, module in packages().items() if not is_ours(suite)]
    for module in (*LIBRARIES, *foreign):
        spec = find_spec(module)
        if spec and spec.submodule_search_locations:
            for folder in spec.submodule_search_locations:
                yield from _below(module, folder, ".py", is_deep=module in foreign)
        elif spec and spec.origin:
            yield module, spec.origin


def _below(name: str, folder: str, suffix: str = "", *, is_deep: bool = True) -> Iterator[tuple[str, str]]:
    """pathlib would take five times as long, and this is done every second."""
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        if not entry.is_dir():
            yield from [(f"{name}/{entry.name}", entry.path)] * entry.name.endswith(suffix)
        elif is_deep:
            yield from _below(f"{name}/{entry.name}", entry.path, suffix)
