"""Results that are not passes, grouped by what went wrong, with the best example of each group first."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from onnx_conformance.analysis.table import tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.types import DTYPES

GROUP = ["runner", "operator", "status", "cause"]
ABOUT_VALUES = [Status.WRONG.value, Status.IMPRECISE.value, Status.UNSPECIFIED.value]
"""The statuses whose messages quote a case's values. Their cause is the scenario."""

_LENGTH = 160
_PARTICULARS = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|\b0x[0-9a-f]+|\b(?:b?float|u?int|complex)\d\w*|\b(?:float|double|bool|string)\b"""
    r"""|[\[(][-\d, ]*[\])]|\w*_node\w*|(?<![\w.])-?\d[\d.e+-]*|(?<=[a-z_])\d+(?:_\d+)?\b"""
)
_USUAL_TYPES = ["float32", "int64", "int32", "uint8", "float16", "float64", *DTYPES]


@lru_cache(maxsize=1 << 16)
def gist(message: str, operator: str) -> str:
    """A message without the names, types and numbers that tell one case from the next."""
    text = " ".join(message.split())
    text = re.sub(rf"(?<![A-Za-z]){operator}(?![a-z])", "…", text) if operator else text
    text = re.sub(r"…(?:\W{0,3}…)+", "…", _PARTICULARS.sub("…", text))
    return text if len(text) <= _LENGTH else f"{text[: _LENGTH // 3]}…{text[_LENGTH // 3 - _LENGTH + 1 :]}"


def _cut(verdict: Verdict, operator: str) -> str:
    """What is left of the reason on a result that is not an example."""
    return "" if verdict.status in ABOUT_VALUES else gist(verdict.reason, operator)


def _cause(verdict: Verdict, operator: str) -> str:
    return ": ".join(filter(None, [verdict.stage, gist(verdict.reason, operator)]))


def witnesses(table: pd.DataFrame) -> pd.DataFrame:
    """The passes that confirm our answer. The oracle is ours, and so is what runs a transformer's model."""
    return table[table["is_witness"] & (table["status"] == Status.PASS.value)]


def with_causes(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that need explaining, with a `cause`, and the `rank` of each as an example of its group."""
    rows = table[~table["status"].isin([Status.PASS.value, Status.NOT_RUN.value])]
    columns = (rows[key] for key in ("verdict", "suite", "scenario", "operator"))
    cause = [
        f"{suite}/{scenario}" if verdict.status in ABOUT_VALUES else _cause(verdict, operator)
        for verdict, suite, scenario, operator in zip(*columns, strict=True)
    ]
    is_cut = [
        _cut(verdict, operator) == verdict.reason
        for verdict, operator in zip(rows["verdict"], rows["operator"], strict=True)
    ]
    usual = {name: place for place, name in reversed(list(enumerate(_USUAL_TYPES)))}
    drawbacks = pd.DataFrame(
        {
            "is_cut": pd.Series(is_cut, rows.index, bool),
            "is_alone": ~rows["case"].isin(witnesses(table)["case"].unique()),
            "is_derived": ~tagged(rows, Tag.SCORE),
            "type": rows["type"].map(usual),
            "age": -rows["version"],
        }
    )
    rows = rows.assign(cause=pd.Series(cause, rows.index, object))
    rows = rows.loc[drawbacks.sort_values(list(drawbacks.columns), kind="stable").index]
    return rows.assign(rank=rows.groupby(GROUP, sort=False).cumcount())


def thinned(table: pd.DataFrame, examples: int) -> pd.Series[Any]:
    """The table's verdicts, with whole reasons on only the best examples of each group. The rest keep the gist."""

    @cache
    def thin(verdict: Verdict, operator: str) -> Verdict:
        return replace(verdict, reason=_cut(verdict, operator))

    rest = with_causes(table).query(f"rank >= {examples}")
    verdicts = table["verdict"].copy()
    verdicts[rest.index] = np.array(list(map(thin, rest["verdict"], rest["operator"])), object)
    return verdicts
