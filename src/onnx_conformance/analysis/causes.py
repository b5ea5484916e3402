"""Results that are not passes, grouped by what went wrong, with the best example of each group first."""

from __future__ import annotations

import re
from functools import lru_cache

import pandas as pd

from onnx_conformance.results.rows import Status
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


def witnesses(table: pd.DataFrame) -> pd.DataFrame:
    """The passes that confirm our answer. The oracle is ours, and so is what runs a transformer's model."""
    is_backend = table["role"].isin(["runtime", "importer"]) & (table["runner"] != "oracle")
    return table[is_backend & (table["status"] == Status.PASS.value)]


def with_causes(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that need explaining, with a `cause`, and the `rank` of each as an example of its group."""
    rows = table[~table["status"].isin([Status.PASS.value, Status.NOT_RUN.value])]
    texts = zip(*(rows[key] for key in ("status", "suite", "scenario", "message", "operator")), strict=True)
    cause = [
        f"{suite}/{scenario}" if status in ABOUT_VALUES else gist(message, operator)
        for status, suite, scenario, message, operator in texts
    ]
    usual = {name: place for place, name in reversed(list(enumerate(_USUAL_TYPES)))}
    drawbacks = pd.DataFrame(
        {
            "is_cut": (rows["message"] == "") | (rows["message"] == cause),
            "is_alone": ~rows["case"].isin(witnesses(table)["case"].unique()),
            "is_derived": rows["suite"] != "operators",
            "type": rows["type"].map(usual),
            "age": -rows["version"],
        }
    )
    rows = rows.assign(cause=pd.Series(cause, rows.index, object))
    rows = rows.loc[drawbacks.sort_values(list(drawbacks.columns), kind="stable").index]
    return rows.assign(rank=rows.groupby(GROUP, sort=False).cumcount())


def thinned(table: pd.DataFrame, examples: int) -> pd.DataFrame:
    """The table with whole messages on only the best examples of each group. The rest keep their cause."""
    rest = with_causes(table).query(f"rank >= {examples}")
    rest = rest[~rest["message"].str.contains("Flaky:", regex=False)]
    short = rest["cause"].mask(rest["status"].isin(ABOUT_VALUES), "")
    is_open = rest["status"] == Status.UNSPECIFIED.value
    short[is_open] = [message.partition("\n")[0] for message in rest["message"][is_open]]
    return table.assign(message=short.reindex(table.index).fillna(table["message"]))
