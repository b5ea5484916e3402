"""The figures about real models: the share that runs right.

Architectures weigh alike, however many forms and writers each has.
"""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from onnx_conformance.analysis.peers import Peers
from onnx_conformance.analysis.scores import scored
from onnx_conformance.analysis.table import tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.results.verdicts import NO_VERDICT, Status
from onnx_conformance.spec.ids import CaseId


def models(table: pd.DataFrame) -> pd.DataFrame:
    """The scored rows of real models, with their `architecture`, `form`, `task` and `source`, and `is_right`."""
    rows = scored(table[tagged(table, Tag.REAL_MODELS)])
    parameters = [CaseId.parse(case).values for case in rows["case"]]
    named = {name: [own.get(name, "") for own in parameters] for name in ("task", "source")}
    return rows.assign(
        architecture=rows["operator"],
        form=rows["scenario"],
        is_right=rows["status"] == Status.PASS.value,
        **{name: pd.Series(values, rows.index, object) for name, values in named.items()},
    )


def compared(table: pd.DataFrame, peers: Peers) -> pd.DataFrame:
    """The rows of the real models that peers share. A runner with under half the architectures of a peer has none.

    Nor has an exporter, since each is given only the models that it was chosen to write.
    """
    rows = table[tagged(table, Tag.REAL_MODELS) & ~tagged(table, Tag.UNOFFICIAL)]
    rows = rows[~rows["status"].isin(NO_VERDICT) & (rows["role"] != "exporter")]
    architectures = rows.groupby("runner", observed=True)["operator"].nunique()
    most = architectures.groupby(architectures.index.map(peers.group), observed=True).transform("max")
    breadth = {str(name): 1 + int(is_wide) for name, is_wide in (2 * architectures >= most).items()}
    return rows[peers.shared(rows, breadth=breadth)]


def shares(table: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """By runner and `by`: the `share` that is right, and the `architectures` and `models` that it is over."""
    keys = ["runner", *by]
    each = (
        models(table).groupby([*keys, "architecture"], observed=True)["is_right"].agg(["mean", "size", "sum"])
    )
    return each.groupby(keys, observed=True).agg(
        share=("mean", "mean"), architectures=("mean", "size"), models=("size", "sum"), right=("sum", "sum")
    )
