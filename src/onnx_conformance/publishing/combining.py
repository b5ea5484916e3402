"""Which of the results of one runner at one release count. No verdict gives way but to a newer one of its kind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from onnx_conformance.results.machines import MIXED
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.results.verdicts import MISMATCHES, Status

_WORTH = {Status.NOT_RUN: 0, Status.HARNESS_ERROR: 1}
_VERDICT = 2


@dataclass(frozen=True)
class Combined:
    shown: list[Sheet]
    """One result for each case."""
    of_other_cpus: list[Sheet]
    """For cases whose answer can depend on the CPU, the newest verdict of each other class."""


def combine(sheets: Sequence[Sheet]) -> Combined:
    """Where classes of CPU disagree, the failure is shown, so that a column does not depend on the luck of a night."""
    sheets = sorted(sheets, key=lambda sheet: sheet.latest.started)
    rows = pd.concat([_frame(sheet, place) for place, sheet in enumerate(sheets)], ignore_index=True)
    ranked = rows.sort_values("worth", kind="stable")
    newest = ranked.drop_duplicates("case", keep="last")

    by_cpu = ranked[(ranked["cpu"] != "") & (ranked["worth"] == _VERDICT)].drop_duplicates(
        ["case", "cpu"], keep="last"
    )
    its_newest = newest.set_index("case").loc[by_cpu["case"]].set_index(by_cpu.index)
    is_same_case = (by_cpu["digest"] == its_newest["digest"]) & (its_newest["cpu"] != "")
    rivals = by_cpu[is_same_case & (by_cpu["cpu"] != its_newest["cpu"]) & (by_cpu["cpu"] != MIXED)]

    standing = pd.concat([rivals, newest])
    shown = standing.sort_values("is_mismatch", kind="stable").drop_duplicates("case", keep="last")
    is_shown = rows.index.isin(shown.index) & rows["applies"].to_numpy()
    is_aside = rows.index.isin(standing.index.difference(shown.index))
    return Combined(_needed(_split(sheets, rows, is_shown)), _with_rows(_split(sheets, rows, is_aside)))


def _frame(sheet: Sheet, place: int) -> pd.DataFrame:
    """That a case does not apply to the runner is a verdict too."""
    verdicts = sheet.fields["verdict"]
    texts = {
        "case": sheet.fields["case"],
        "digest": sheet.fields["digest"],
        "cpu": [verdict.cpu if verdict else "" for verdict in verdicts],
    }
    return pd.DataFrame(texts, dtype=object).assign(
        sheet=place,
        worth=np.array([_WORTH.get(v.status, _VERDICT) if v else _VERDICT for v in verdicts], int),
        is_mismatch=np.array([bool(v) and v.status in MISMATCHES for v in verdicts], bool),
        applies=np.array([v is not None for v in verdicts], bool),
    )


def _split(sheets: Sequence[Sheet], rows: pd.DataFrame, kept: np.typing.NDArray[np.bool_]) -> list[Sheet]:
    return [sheet.only(kept[rows["sheet"].to_numpy() == place]) for place, sheet in enumerate(sheets)]


def _with_rows(sheets: Sequence[Sheet]) -> list[Sheet]:
    return [sheet for sheet in sheets if len(sheet.fields["case"])]


def _needed(sheets: Sequence[Sheet]) -> list[Sheet]:
    """A sheet without rows stays if it is the last to show that a whole profile, or a shard of one, was run."""
    last = {
        (header.profile, header.shard): sheet
        for sheet in sheets
        for header in sheet.headers
        if not header.queries and not header.partial
    }
    proofs = {id(sheet) for sheet in last.values()}
    return [sheet for sheet in sheets if len(sheet.fields["case"]) or id(sheet) in proofs] or [sheets[-1]]
