"""What each runner does with a type that it may lack, with shapes that are not fixed, and with old operators."""

from __future__ import annotations

import pandas as pd

from onnx_conformance.analysis.scores import is_scored
from onnx_conformance.analysis.table import Results, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.workers.roles import RUN_MODELS

TYPE_VERDICTS = {
    "native": "It takes the type as it is, and every case passes.",
    "in part": "It takes the type, and no answer is wrong, but some cases are imprecise or get none.",
    "exact through autocast": "It refuses the type by default. Asked to cast, it gives the right answers.",
    "lossy through autocast": "It refuses the type by default. Asked to cast, it changes some answers.",
    "refused": "It refuses every case of the type.",
    "fails": "It gives no answer in the type, and some cases end in an error that is no refusal.",
    "crashes": "Some case of the type kills the process.",
    "silently narrowed": "It takes the type, but answers with the precision or the range of a narrower one.",
    "sometimes wrong": "It takes the type, but some answers are wrong.",
    "wrong": "It takes the type, but most answers are wrong.",
}

_MISMATCHES = [Status.WRONG.value, Status.IMPRECISE.value]
_TYPES_GO_BY = ["status", "tags", "variant", "verdict"]
_KEY = ["runner", "operator", "type"]


def type_support(results: Results) -> pd.DataFrame:
    """A `verdict` for each runner, operator and type, how many `cases` it rests on, how many `passed` and were
    `wrong`, and the `cast` that an autocast variant says it made."""
    table = results.table
    is_alone = tagged(table, Tag.ONE_NODE) & ~tagged(table, Tag.IN_GRAPHS | Tag.VENDOR)
    rows = table.loc[is_alone & table["role"].isin(RUN_MODELS) & is_scored(table), [*_KEY, *_TYPES_GO_BY]]
    casting = {column.name: column.latest.casts_for for column in results.columns if column.latest.casts_for}
    rows = rows.assign(
        passed=rows["status"] == Status.PASS.value,
        mismatched=rows["status"].isin(_MISMATCHES),
        imprecise=rows["status"] == Status.IMPRECISE.value,
        wrong=rows["status"] == Status.WRONG.value,
        crashed=rows["status"] == Status.CRASH.value,
        failed=rows["status"].isin([Status.ERROR.value, Status.TIMEOUT.value]),
        cases=1,
        is_cast=rows["runner"].isin(list(casting)),
        runner=rows["runner"].map({c.name: casting.get(c.name, c.name) for c in results.columns}),
    )
    rows["narrowed"] = rows["mismatched"] & tagged(rows, Tag.NARROWING)
    # A cast is not to blame for a mistake that the backend also makes in the types that it has.
    own_mistake = (rows["mismatched"] & ~rows["is_cast"]).groupby(
        [rows[k] for k in ("runner", "operator", "variant")], observed=True
    )
    rows["lost"] = rows["narrowed"] | rows["mismatched"] & ~own_mistake.transform("any").astype(bool)
    rows["cast"] = rows["verdict"][rows["is_cast"]].map(
        lambda verdict: verdict.casts.partition("\n")[0] or None
    )

    counted = ["cases", "passed", "mismatched", "imprecise", "wrong", "crashed", "failed", "narrowed"]
    plain = rows[~rows["is_cast"]].groupby(_KEY, observed=True)[counted].sum()
    cast = (
        rows[rows["is_cast"]]
        .groupby(_KEY, observed=True)
        .agg(exact=("passed", "any"), lossy=("lost", "any"), cast=("cast", "first"))
    )
    # pandas cannot align an empty index that has over 127 categories.
    both = plain.reset_index().merge(cast.reset_index(), "left", _KEY).set_index(_KEY)
    is_answered = both["passed"] + both["mismatched"] > 0
    verdict = pd.Series("refused", both.index).case_when(
        [
            # One imprecise answer may be a flushed subnormal. Most of them being so is a narrower type.
            ((both["narrowed"] > 0) | (both["imprecise"] > both["passed"]), "silently narrowed"),
            (both["wrong"] > both["passed"], "wrong"),
            (both["crashed"] > 0, "crashes"),
            (both["wrong"] > 0, "sometimes wrong"),
            (both["passed"] == both["cases"], "native"),
            (is_answered, "in part"),
            (both["lossy"].eq(True), "lossy through autocast"),
            (both["exact"].eq(True), "exact through autocast"),
            (both["failed"] > 0, "fails"),
        ]
    )
    casts = both["cast"].where(~is_answered).fillna("")
    return both[["cases", "passed", "wrong"]].assign(verdict=verdict, cast=casts).reset_index()


def refusable(table: pd.DataFrame) -> pd.DataFrame:
    """What each runner does where a refusal conforms, by operator and version: deprecated and unknown operators."""
    rows = table[table["may_refuse"] & table["status"].isin([status.value for status in SCORED])]
    rows = rows[~tagged(rows, Tag.OPEN_SHAPES)]

    def behaviour(statuses: pd.Series[str]) -> str:
        seen = set(statuses)
        if faults := sorted(seen - {Status.PASS.value, Status.UNSUPPORTED.value}):
            return ", ".join(faults)
        return "refuses" if Status.PASS.value not in seen else "runs it correctly"

    return (
        rows.groupby(["runner", "operator", "version"], observed=True)["status"]
        .agg(behaviour)
        .reset_index(name="behaviour")
    )
