"""Whether a failure needs special data, such as NaN or huge integers, or happens on ordinary data too."""

from __future__ import annotations

from functools import cache

import pandas as pd

from onnx_conformance.analysis.table import tagged
from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import BY_VALUES
from onnx_conformance.spec.special_data import ORDINARY, WORDS, special_in
from onnx_conformance.texts import listed

_SAME_FAILURE = ["runner", "suite", "operator", "version", "variant", "status"]


def needed(table: pd.DataFrame) -> pd.Series[str]:
    """For each row the kinds of special data that its failure may need, with spaces between, or an empty text.

    What is not known to need them counts as ordinary, since the other mistake would flatter.
    """
    rows = table.loc[table["status"].isin(BY_VALUES), [*_SAME_FAILURE, "special", "tags"]]
    is_ordinary = rows["special"] == ORDINARY
    fails_without = (
        is_ordinary.groupby([rows[key] for key in _SAME_FAILURE], observed=True).transform("any").astype(bool)
    )
    kinds = rows["special"].astype(object).mask(fails_without | tagged(rows, Tag.REAL_MODELS), "")
    return kinds.reindex(table.index, fill_value="")


def in_words(kinds: str, conjunction: str = "or") -> str:
    """Such as `NaN or infinities`."""
    return listed([WORDS.get(kind, kind) for kind in kinds.split()], conjunction)


def filled(table: pd.DataFrame) -> pd.Series[str]:
    """The column `special`, with the case built again where a failure does not record it.

    The digest is not compared: a scenario keeps its kind of data when its values or its bounds change.
    """
    rows = table[table["status"].isin(BY_VALUES) & (table["special"] == "")]
    special = table["special"].copy()
    special[rows.index] = list(map(_of_a_case, rows["case"]))
    return special


@cache
def _of_a_case(case_id: str) -> str:
    case = model_case(case_id)
    return special_in(case.model, case.feeds) if case else ""
