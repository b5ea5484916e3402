"""Which cases are of what real models use, by the census of the zoo."""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from onnx_conformance.analysis.categories import distinct_rows, each
from onnx_conformance.spec import census
from onnx_conformance.spec.schemas import versions_named
from onnx_conformance.spec.uses import decode

_CELL = ["operator", "version", "types"]


def is_in_use(table: pd.DataFrame) -> NDArray[np.bool_]:
    """For each row. Where no case of a version and type has the attributes that models have, all of them stand in."""
    case, cases = pd.factorize(table["case"])
    best_known = np.empty(len(cases), int)
    for knows in (np.ones(len(table), bool), table["types"] != "", table["traits"] != ""):
        best_known[case[knows]] = np.flatnonzero(knows)
    known = table[[*_CELL, "type", "traits"]].iloc[best_known]
    is_typical = each(known, _CELL, _is_used, bool)
    is_usual = is_typical.copy()
    is_usual[is_typical] = each(known[is_typical], ["operator", "traits"], _has_usual_attributes, bool)
    cell = distinct_rows(known, ["operator", "version", "type"])[0]
    return np.where(np.isin(cell, cell[is_usual]), is_usual, is_typical)[case]


def _has_usual_attributes(name: str, traits: str) -> bool:
    """Only published results record traits. Those with `=` are of attributes and optional parts."""
    own = {trait for use in decode(traits) if use.operator == name for trait in use.traits}
    return {trait for trait in own if "=" in trait} <= census.counts()[name]["traits"].keys()


def _is_used(name: str, opset: int, types: str) -> bool:
    """Whether the census has the operator in the version that is in force, and in each of the types."""
    counted = census.counts().get(name)
    if counted is None:
        return False
    return (
        str(version_at(name, opset)) in counted["versions"] and set(types.split()) <= counted["types"].keys()
    )


@cache
def version_at(name: str, opset: int) -> int:
    """The version of an operator that is in force. Any other subject has a version for each opset."""
    return max((schema.version for schema in versions_named(name) if schema.version <= opset), default=opset)
