"""The scope that a run shows a backend to have: what it answers, whether rightly or not."""

from __future__ import annotations

import pandas as pd

from onnx_conformance.analysis.table import Column, Results, tagged
from onnx_conformance.cases.catalogue import Id, is_a_case
from onnx_conformance.cases.scoping import is_in_scope, outline
from onnx_conformance.cases.suites import Tag
from onnx_conformance.errors import InputError
from onnx_conformance.results.verdicts import MISMATCHES, NO_VERDICT, Status
from onnx_conformance.spec.claims import FUNCTIONS, Claim
from onnx_conformance.spec.contents import elements_of, operators_in, types_in
from onnx_conformance.spec.schemas import history

_TRIED_FOR_AN_OPERATOR = 20


def propose(results: Results, column: Column) -> Claim:
    rows = results.of(column)
    rows = rows[~rows["may_refuse"] & ~rows["status"].isin(NO_VERDICT)]
    rows = rows.assign(is_answered=rows["status"].isin([Status.PASS, *MISMATCHES]))
    calls_functions = rows.loc[rows["operator"] == FUNCTIONS, "is_answered"].any()
    rows = rows[tagged(rows, Tag.ONE_NODE | Tag.FIXED_OPSET) & ~tagged(rows, Tag.VENDOR)]
    alone = rows[tagged(rows, Tag.ONE_NODE) & rows["operator"].isin(list(history()))]
    alone = alone[alone["is_answered"].groupby(alone["operator"]).transform("any").astype(bool)]
    if alone.empty:
        raise InputError(
            f"{column.name} answered no case of the operator suite in that run, so it shows no scope."
        )
    operators = frozenset([*alone["operator"], *[FUNCTIONS] * int(calls_functions)])
    claim = Claim(operators, _usual_types(alone), _opsets(rows, column), column.precision or None)
    for _, own in alone[alone["is_answered"]].groupby("operator"):
        claim = _with_what_it_needs(claim, own)
    return claim


def _usual_types(rows: pd.DataFrame) -> frozenset[str]:
    """Those that at least half of the operators answer in, of the operators that have cases in them."""
    shares = rows.groupby(["type", "operator"])["is_answered"].any().groupby("type").mean()
    return frozenset(name for type_name in shares.index[shares >= 0.5] for name in elements_of(type_name))


def _opsets(rows: pd.DataFrame, column: Column) -> range | None:
    of_other_domains = [name for name, versions in history().items() if versions[0].domain]
    versions = rows.loc[rows["is_answered"] & ~rows["operator"].isin(of_other_domains), "version"]
    if versions.empty:
        return None
    if stamps := column.claim.opsets:  # An id has the operator's version, and the model had a claimed opset.
        versions = versions.clip(stamps[0], stamps[-1])
    return range(versions.min(), versions.max() + 1)


def _with_what_it_needs(claim: Claim, answered: pd.DataFrame) -> Claim:
    """An operator may need a type that few have as their data, as Reshape needs int64 and Where bool."""
    assert claim.operators is not None
    assert claim.types is not None
    is_usual = answered["type"].isin(claim.types)
    usual_first = pd.concat([answered[is_usual], answered[~is_usual]])
    refs = [Id(case) for case in usual_first["case"][:_TRIED_FOR_AN_OPERATOR] if is_a_case(case)]
    if not refs or any(is_in_scope(ref, claim) for ref in refs):
        return claim
    needs = [
        (operators_in(model) - claim.operators, types_in(model) - claim.types) for model in map(outline, refs)
    ]
    operators, types = min(needs, key=lambda need: len(need[0]) + len(need[1]))
    return claim.overridden(Claim(claim.operators | operators, claim.types | types))
