"""What real models use, as counted in the zoo. docs/zoo.md has the command that rebuilds `census.json`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TypedDict

from onnx import ModelProto, shape_inference

from onnx_conformance.spec.uses import Use, uses_in

FILE = Path(__file__).with_name("census.json")


class Counts(TypedDict):
    """Of one operator. Each number is of the architectures that have it in some model."""

    architectures: int
    versions: dict[str, int]
    types: dict[str, int]
    """Such as `T=float32`."""
    traits: dict[str, int]
    """Attribute values, ranks, and whether each input is constant, derived from shapes or computed."""


@cache
def counts() -> dict[str, Counts]:
    return json.loads(FILE.read_text(encoding="utf-8"))["operators"]


def unused(uses: Iterable[Use]) -> Iterator[str]:
    """What these nodes have that no real model has, such as `ConstantOfShape input:computed`."""
    for use in uses:
        if (own := counts().get(use.operator)) is None:
            yield use.operator
            continue
        if str(use.version) not in own["versions"]:
            yield f"{use.operator} v{use.version}"
        rare = [*(use.types - own["types"].keys()), *(use.traits - own["traits"].keys())]
        yield from (f"{use.operator} {words}" for words in sorted(rare))


def unused_in(model: ModelProto) -> list[str]:
    return list(dict.fromkeys(unused(use for _, use in uses_in(shape_inference.infer_shapes(model)))))


def is_in_use(model: ModelProto) -> bool:
    """Whether real models have all that its nodes have. It says nothing of the values that are fed."""
    return not unused_in(model)
