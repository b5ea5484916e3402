"""A case by way of the cache. What the oracle works out only when a reply needs it is kept when it is first needed.

An entry is JSON followed by the bytes of its tensors, so reading one runs no code. Nothing in it comes from a backend.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from dataclasses import fields
from functools import lru_cache
from typing import Any, Generic, TypeVar

import numpy as np
from onnx import ModelProto

from onnx_conformance.cases import cache
from onnx_conformance.cases.case import AnyCase, Case, Ref
from onnx_conformance.cases.catalogue import Id, is_on_request
from onnx_conformance.cases.suites import is_ours
from onnx_conformance.oracle import Answer, Arithmetic, Expected
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.spec.types import DTYPES

_T = TypeVar("_T")
_LENGTH = struct.Struct("<I")
_ALIGNMENT = 16
_NUMERIC = {name: dtype for name, dtype in DTYPES.items() if name != "string"}
_NAMES = {dtype: name for name, dtype in _NUMERIC.items()}
_OF_A_CASE = [field.name for field in fields(Case) if field.name not in ("model", "answers", "lenient")]
_OF_A_TENSOR = [field.name for field in fields(Expected)]
_words_for = lru_cache(maxsize=32)(repr)


class _UnkeptError(Exception):
    """The value is more than data, as a random operator's test of its output is."""


class _Live(Generic[_T]):
    """What the suite and the oracle themselves give. It is made once, and only if the cache lacks some of it."""

    __slots__ = ("_made", "_make")

    def __init__(self, make: Callable[[], _T]) -> None:
        self._make = make
        self._made: list[_T] = []

    def __call__(self) -> _T:
        if not self._made:
            self._made.append(self._make())
        return self._made[0]


def built(ref: Ref) -> AnyCase:
    """The same as `ref.build()`. Another package's suite may read anything, so its cases are always built."""
    suite = ref.id.partition("/")[0]
    is_keepable = isinstance(ref, Id) and not ref.frameworks and is_ours(suite) and not is_on_request(suite)
    if not (is_keepable and cache.opened()):
        return ref.build()
    live: _Live[Any] = _Live(ref.build)
    try:
        record = _kept(ref.id, lambda: _record_of_case(live()))
    except _UnkeptError:
        return live()

    def answer(index: int, own: dict[str, Any]) -> Answer:
        return _answer(f"{ref.id} {index}", own, lambda: live().answers[index])

    def lenient(index: int, arithmetic: Arithmetic) -> Answer:
        name = f"{ref.id} {index} {_words_for(arithmetic)}"
        narrower = _Live(lambda: live().lenient(index, arithmetic))
        try:
            return _answer(name, _kept(name, lambda: _record_of_answer(narrower())), narrower)
        except _UnkeptError:
            return narrower()

    record["answers"] = [answer(index, own) for index, own in enumerate(record["answers"])]
    record["lenient"] = lenient if record["lenient"] else None
    return Case(model=ModelProto.FromString(record["model_bytes"]), **record)


def _record_of_case(case: AnyCase) -> dict[str, Any]:
    if type(case) is not Case or case.model.SerializeToString() != case.model_bytes:
        raise _UnkeptError
    record = {name: getattr(case, name) for name in _OF_A_CASE}
    return record | {"answers": list(map(_record_of_answer, case.answers)), "lenient": bool(case.lenient)}


def _record_of_answer(answer: Answer) -> list[Any]:
    fused = answer.fused and _record_of_answer(answer.fused)
    return [answer.plain, list(answer.unspecified), bool(answer.probes), fused]


def _answer(name: str, record: Any, live: Callable[[], Any]) -> Answer:
    plain, unspecified, has_probes, fused = record
    probes: Any = _Probes(name, live) if has_probes else None
    return Answer(
        plain, tuple(unspecified), probes, fused and _answer(f"{name} fused", fused, lambda: live().fused)
    )


class _Probes:
    """In place of the oracle's."""

    def __init__(self, name: str, live: Callable[[], Any]) -> None:
        self._name, self._live = name, live
        self._widened: dict[int, list[Result]] = {}

    def widened(self, count: int) -> list[Result]:
        if count not in self._widened:
            made = _Live(lambda: self._live().probes.widened(count))
            try:
                self._widened[count] = _kept(f"{self._name} with {count} probes", made)
            except _UnkeptError:
                return made()
        return self._widened[count]


def _kept(name: str, make: Callable[[], Any]) -> Any:
    """What was just made is read back too, so that a first run judges by the very values that a later one will."""
    store = cache.opened()
    assert store is not None
    entry = store.get(name)
    if entry is None:
        entry = _packed(make())
        store.put(name, entry)
    return _unpacked(entry)


def _packed(value: Any) -> bytes:
    data = bytearray()
    text = json.dumps(_form(value, data), separators=(",", ":")).encode()
    return b"".join([_LENGTH.pack(len(text)), text, data])


def _form(value: Any, data: bytearray) -> Any:
    """JSON's object stands for all but scalars and lists. Its one key says for which. Bytes are added to `data`."""
    kind = type(value)
    if value is None or kind in (str, bool, int, float):
        return value
    if kind is list:
        return [_form(item, data) for item in value]
    if kind is Expected:
        return {"expected": [_form(getattr(value, name), data) for name in _OF_A_TENSOR]}
    if kind is dict:
        return {"dict": [[_form(key, data), _form(item, data)] for key, item in value.items()]}
    if kind is bytes:
        return {"bytes": [_placed(value, data), len(value)]}
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype in _NAMES:
        tensor = [_NAMES[value.dtype], value.shape, _placed(value.tobytes(), data)]
        return {"tensor" if kind is np.ndarray else "scalar": tensor}
    if kind is np.ndarray and value.dtype == object and all(type(item) is str for item in value.flat):
        return {"strings": [value.shape, value.reshape(-1).tolist()]}
    raise _UnkeptError


def _placed(content: bytes, data: bytearray) -> int:
    data.extend(bytes(-len(data) % _ALIGNMENT))
    data.extend(content)
    return len(data) - len(content)


def _unpacked(entry: bytes) -> Any:
    start = _LENGTH.size + _LENGTH.unpack_from(entry)[0]
    data = bytearray(memoryview(entry)[start:])

    def value(form: dict[str, Any]) -> Any:
        [(kind, parts)] = form.items()
        if kind in ("tensor", "scalar"):
            tensor = np.ndarray(parts[1], _NUMERIC[parts[0]], data, parts[2])
            return tensor if kind == "tensor" else tensor[()]
        if kind == "expected":
            return Expected(*parts)
        if kind == "dict":
            return dict(parts)
        if kind == "bytes":
            return entry[start + parts[0] : start + parts[0] + parts[1]]
        return np.array(parts[1], object).reshape(parts[0])

    return json.loads(entry[_LENGTH.size : start].decode(), object_hook=value)
