"""Frames between the engine and a worker: a length, a JSON header, and the raw buffers that it refers to.

This file also runs in the workers' environments, so it needs only numpy and an old Python.
"""

from __future__ import annotations

import importlib
import json
import math
import re
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

_LENGTHS = struct.Struct("<IQ")
_STRING_OR_INFINITY = re.compile(r'("(?:[^"\\]|\\.)*")|Infinity')
PROTOCOL = 1
MAX_DEPTH = 8


class UnrepresentableError(Exception):
    """This environment has no dtype of that name."""


class Junk:
    """Something that an adapter returned and that is no ONNX value."""

    def __init__(self, text: str) -> None:
        self.text = text


def pack(header: dict[str, Any], buffers: list[bytes]) -> bytes:
    dumped = json.dumps({**header, "sizes": [len(buffer) for buffer in buffers]})
    if "Infinity" in dumped:
        # Only Python reads that word as JSON. A number too large for a double means the same everywhere.
        dumped = _STRING_OR_INFINITY.sub(lambda match: match[1] or "1e999", dumped)
    text = dumped.encode()
    return b"".join([_LENGTHS.pack(len(text), sum(map(len, buffers))), text, *buffers])


def unpack(read: Callable[[int], bytes]) -> tuple[dict[str, Any], list[bytes]]:
    """`read` returns exactly as many bytes as it is asked for, or raises."""
    text_size, data_size = _LENGTHS.unpack(read(_LENGTHS.size))
    body = read(text_size + data_size)
    header = json.loads(body[:text_size])
    buffers, start = [], text_size
    for size in header.pop("sizes"):
        buffers.append(body[start : start + size])
        start += size
    return header, buffers


def encode(value: Any, buffers: list[bytes], depth: int = 0) -> Any:
    """The JSON form of a value. The bytes of its tensors are appended to `buffers`."""
    if value is None:
        return None
    if isinstance(value, (np.ndarray, np.generic)):
        return _encode_tensor(np.asarray(value), buffers)
    if isinstance(value, (list, tuple)) and depth < MAX_DEPTH:
        return {"sequence": [encode(item, buffers, depth + 1) for item in value]}
    if isinstance(value, dict):
        pairs = [[_scalar(key), _scalar(item)] for key, item in value.items()]
        if all(isinstance(key, (str, int)) and isinstance(item, (str, int, float)) for key, item in pairs):
            return {"map": [[key, item if item == item else None] for key, item in pairs]}
    return {"junk": f"a Python {type(value).__name__}"}


def encode_data(value: Any, buffers: list[bytes]) -> Any:
    """The form of a call's arguments or result, which may also hold bytes, Python's scalars and any dict."""
    if isinstance(value, bytes):
        buffers.append(value)
        return {"bytes": len(buffers) - 1}
    if isinstance(value, dict):
        return {"record": [[_scalar(key), encode_data(item, buffers)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        return {"sequence": [encode_data(item, buffers) for item in value]}
    if isinstance(value, (str, int, float)) and not isinstance(value, np.generic):
        return {"plain": value}
    return encode(value, buffers)


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, (np.ndarray, np.generic)) and value.size == 1 else value


def _encode_tensor(array: np.ndarray[Any, Any], buffers: list[bytes]) -> Any:
    if array.dtype.kind in "OUS":
        items = array.reshape(-1).tolist()
        texts = [s.decode(errors="replace") if isinstance(s, bytes) else s for s in items]
        if not all(isinstance(text, str) for text in texts):
            return {"junk": "an object array that holds something other than strings"}
        return {"dtype": "string", "shape": array.shape, "strings": texts}
    dtype = array.dtype
    if dtype.type.__module__ == "numpy":
        if dtype.kind not in "biufc":
            return {"junk": f"an array of {dtype}"}
        array = array if dtype.isnative else array.astype(dtype.newbyteorder("="))
    buffers.append(array.tobytes())
    return {"dtype": _name(dtype.type), "shape": array.shape, "buffer": len(buffers) - 1}


@cache
def _name(element: type) -> str:
    """numpy works it out anew each time, in Python."""
    return np.dtype(element).name


def decode(form: Any, buffers: list[bytes]) -> Any:
    if form is None:
        return None
    if "sequence" in form:
        return [decode(item, buffers) for item in form["sequence"]]
    if "map" in form:
        return {key: math.nan if item is None else item for key, item in form["map"]}
    if "record" in form:
        return {key: decode(item, buffers) for key, item in form["record"]}
    if "plain" in form:
        return form["plain"]
    if "bytes" in form:
        return buffers[form["bytes"]]
    if "junk" in form:
        return Junk(form["junk"])
    if "strings" in form:
        return np.array(form["strings"], object).reshape(form["shape"])
    return np.frombuffer(buffers[form["buffer"]], _dtype(form["dtype"])).reshape(form["shape"]).copy()


@cache
def _dtype(name: str) -> np.dtype[Any]:
    try:
        return np.dtype(name)
    except TypeError:
        try:
            return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
        except (ImportError, AttributeError):
            raise UnrepresentableError(name) from None
