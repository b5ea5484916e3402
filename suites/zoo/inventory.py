"""The operators and types of each model, kept as text so that a scope can be applied without building any."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from onnx_conformance.cases.case import Case
from onnx_conformance.spec.contents import Contents, operators_in, types_in

FILE = Path(__file__).with_name("inventory.txt")
_NOTHING = Contents(frozenset(), frozenset())


def contents_of(case_id: str) -> Contents:
    """A model that could not be written has nothing, and so is in every scope."""
    return listed().get(short(case_id), _NOTHING)


def short(case_id: str) -> str:
    return "/".join(part for part in case_id.split("/")[1:] if not part.startswith(("source:", "task:")))


@cache
def listed() -> dict[str, Contents]:
    rows = (line.split("\t") for line in FILE.read_text(encoding="utf-8").splitlines())
    return {
        name: Contents(frozenset(operators.split()), frozenset(types.split()))
        for name, types, operators in rows
    }


def text_of(cases: Iterable[Case]) -> str:
    rows = [
        (short(case.id), sorted(types_in(case.model)), sorted(operators_in(case.model))) for case in cases
    ]
    return "".join(
        f"{name}\t{' '.join(types)}\t{' '.join(operators)}\n" for name, types, operators in sorted(rows)
    )
