"""The gist of a message, and the failures that make the best examples."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.analysis.categories import each
from onnx_conformance.analysis.table import tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import Stage, Status, Verdict
from onnx_conformance.spec.types import DTYPES

_ABOUT_VALUES = (Status.WRONG, Status.IMPRECISE, Status.UNSPECIFIED)
_LENGTH = 160
_PARTICULARS = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|\b0x[0-9a-f]+|\b(?:b?float|u?int|complex)\d\w*|\b(?:float|double|bool|string)\b"""
    r"""|[\[(][-\d, ]*[\])]|\w*_node\w*|(?<![\w.])-?\d[\d.e+-]*|(?<=[a-z_])\d+(?:_\d+)?\b"""
)
_USUAL_TYPES = ["float32", "int64", "int32", "uint8", "float16", "float64", *DTYPES]


@lru_cache(maxsize=1 << 16)
def gist(message: str, operator: str) -> str:
    """A message without the names, types and numbers that tell one case from the next. A gist is its own."""
    if _is_gist(message):
        return message
    text = " ".join(message.split())
    text = re.sub(rf"(?<![A-Za-z]){operator}(?![a-z])", "…", text) if operator else text
    text = re.sub(r"…(?:\W{0,3}…)+", "…", _PARTICULARS.sub("…", text))
    return text if len(text) <= _LENGTH else f"{text[: _LENGTH // 3]}…{text[_LENGTH // 3 - _LENGTH + 1 :]}"


def _is_gist(message: str) -> bool:
    return "…" in message and len(message) <= _LENGTH


def _quotes_values(verdict: Verdict) -> bool:
    """Then its cause is the scenario. The checker's complaint about a model is no such message."""
    return verdict.status in _ABOUT_VALUES and verdict.stage is not Stage.VALIDITY


def _cut(verdict: Verdict, operator: str) -> str:
    """What is left of the reason on a result that is not an example."""
    return "" if _quotes_values(verdict) else gist(verdict.reason, operator)


def _cause(verdict: Verdict, operator: str, suite: str, scenario: str) -> str:
    if _quotes_values(verdict):
        return f"{suite}/{scenario}"
    return ": ".join(filter(None, [verdict.stage, gist(verdict.reason, operator)]))


def witnesses(table: pd.DataFrame) -> pd.DataFrame:
    """The passes that confirm our answer. The oracle is ours, and so is what runs a transformer's model."""
    return table[_confirms(table)]


def _confirms(table: pd.DataFrame) -> pd.Series[bool]:
    return table["is_witness"] & (table["status"] == Status.PASS.value)


def simplest_first(table: pd.DataFrame, places: NDArray[Any]) -> NDArray[Any]:
    """Places in the table, with the best examples first.

    Those have their whole message, one node, another runner that passes, the most usual type and the fewest parameters.
    """
    rows = table[["case", "verdict", "type", "version", "tags", "model"]].iloc[places]
    usual = {name: place for place, name in reversed(list(enumerate(_USUAL_TYPES)))}
    case = pd.factorize(table["case"])[0]
    drawbacks = [
        each(rows, ["verdict"], _is_cut, bool),
        rows["model"] == "",
        tagged(rows, Tag.REAL_MODELS),
        ~tagged(rows, Tag.SCORE),
        ~np.isin(case[places], case[_confirms(table)]),
        each(rows, ["type"], lambda name: usual.get(name, len(_USUAL_TYPES)), np.int8),
        each(rows, ["case"], lambda name: name.count("/"), np.int16),
        -rows["version"],
    ]
    return places[np.lexsort([np.asarray(drawback) for drawback in reversed(drawbacks)])]


def _is_cut(verdict: Verdict) -> bool:
    return not verdict.reason or _is_gist(verdict.reason)


def thinned(table: pd.DataFrame, examples: int, kept: Sequence[int]) -> pd.Series[Any]:
    """The table's verdicts, with whole reasons only at the places `kept` and on the best examples of each cause.

    The rest keep the gist, so the table has the same faults. Real models keep all, as their gist depends on the node.
    """
    has_none = table["status"].isin([Status.PASS.value, Status.NOT_RUN.value])
    places = np.flatnonzero(~has_none & ~tagged(table, Tag.REAL_MODELS))
    places = simplest_first(table, places)
    rows = table.iloc[places]
    rows = rows.assign(cause=each(rows, ["verdict", "operator", "suite", "scenario"], _cause, object))
    rank = (
        rows.groupby(["runner", "operator", "status", "cause"], sort=False, observed=True)
        .cumcount()
        .to_numpy()
    )
    rest = places[(rank >= examples) & ~np.isin(places, kept)]
    verdicts = table["verdict"].to_numpy().copy()
    verdicts[rest] = each(
        table.iloc[rest],
        ["verdict", "operator"],
        lambda v, operator: replace(v, reason=_cut(v, operator)),
        object,
    )
    return pd.Series(verdicts, table.index)
