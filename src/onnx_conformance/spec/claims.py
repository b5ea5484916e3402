"""What a backend claims: the operators, types and opsets of its scope, and the precision that it computes in."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.spec.schemas import REVIEWED, history, vendor_operators
from onnx_conformance.spec.types import DTYPES

KEYS = ("operators", "types", "opsets", "precision")
PRECISIONS = ("tf32", "bfloat16", "float16")
FUNCTIONS = "Functions"
"""Among the operators, this stands for calls of a model's own functions."""

_RANGE = re.compile(r"(\d{1,4})(?:\s*(?:[-–]|\.\.)\s*(\d{1,4})?)?")
_OTHER_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
"""ONNX's own, and the usual one."""


@dataclass(frozen=True)
class Claim:
    """None means no limit."""

    operators: frozenset[str] | None = None
    types: frozenset[str] | None = None
    opsets: range | None = None
    precision: str | None = None
    tries_other_opsets: bool = False
    """A case that no opset of the range can express is run as it is, and not left out."""

    @classmethod
    def read(cls, given: Mapping[str, Any], place: str) -> Claim:
        """From flags or a TOML table. `place` names a key for the user, with `{}` standing for it."""
        readers = {"operators": _operators, "types": _types, "opsets": _opsets, "precision": _precision}
        found: dict[str, Any] = {}
        for key, reader in readers.items():
            if given.get(key) is not None:
                try:
                    found[key] = reader(given[key])
                except ValueError as error:
                    raise InputError(f"{place.replace('{}', key)} {error}") from None
        return cls(**found)

    def overridden(self, by: Claim) -> Claim:
        changes = {key: getattr(by, key) for key in KEYS if getattr(by, key) is not None}
        return replace(self, **changes, tries_other_opsets=self.tries_other_opsets and by.opsets is None)

    @property
    def limits_opsets(self) -> bool:
        return self.opsets is not None and not self.tries_other_opsets

    @property
    def is_scoped(self) -> bool:
        """Whether it leaves cases out."""
        return self.operators is not None or self.types is not None or self.limits_opsets

    def record(self) -> dict[str, Any]:
        """As the values of a TOML table or of JSON."""
        values = {
            "operators": self.operators and sorted(self.operators),
            "types": self.types and [name for name in DTYPES if name in self.types],
            "opsets": self.opsets and range_text(self.opsets),
            "precision": self.precision,
        }
        return {key: value for key, value in values.items() if value}


def range_text(opsets: range) -> str:
    return str(opsets[0]) if len(opsets) == 1 else f"{opsets[0]}-{opsets[-1]}"


def _words(given: Any, example: str) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"must be a list of names, such as {example}, not {given!r}.")
    if not (words := re.findall(r"[^\s,]+", " ".join(texts))):
        raise ValueError(f"names nothing. Give some, such as {example}, or leave it out to allow all.")
    return words


def _require_known(word: str, known: Collection[str], choice: str) -> None:
    if word not in known:
        raise ValueError(f"has {word!r}, which is none of {choice}.{suggestion(word, known)}")


def _operators(given: Any) -> frozenset[str]:
    """Another domain's operator is written with its domain, as in `com.microsoft.Gelu`."""
    standard = {f"{versions[0].domain or 'ai.onnx'}.{name}": name for name, versions in history().items()}
    names = [standard.get(word, word) for word in _words(given, '["Add", "Conv"]')]
    for name in (name for name in names if "." not in name):
        _require_known(
            name, [*history(), *vendor_operators(), FUNCTIONS], "ONNX's operators, such as Add and Conv"
        )
    return frozenset(names)


def _types(given: Any) -> frozenset[str]:
    names = [_OTHER_NAMES.get(word, word) for word in _words(given, '["float32", "int64"]')]
    for name in names:
        _require_known(name, DTYPES, ", ".join(DTYPES))
    return frozenset(names)


def _opsets(given: Any) -> range:
    newest, text = REVIEWED[""], str(given).strip()
    if isinstance(given, Mapping) and given.keys() == {"least", "most"}:
        text = f"{given['least']!r}-{given['most']!r}"
    if match := _RANGE.fullmatch(text):
        least = int(match[1])
        most = int(match[2] or (least if text.isdecimal() else newest))
        if 1 <= least <= min(most, newest):
            return range(least, min(most, newest) + 1)
    raise ValueError(
        f'must be a range of opsets from 1 to {newest}, such as "13-21", "13-" or "17", not {given!r}.'
    )


def _precision(given: Any) -> str:
    name = str(given).strip().lower()
    _require_known(name, PRECISIONS, ", ".join(PRECISIONS))
    return name
