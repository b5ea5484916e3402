"""The published results that are read against the specification, in search of false accusations and of flattery.

Prints a line for each: the runner, the case, the status, how many other backends pass the case, and the message.
"""

from hashlib import sha256
from pathlib import Path

import click
import pandas as pd

from onnx_conformance.analysis.causes import witnesses
from onnx_conformance.analysis.faults import find_faults
from onnx_conformance.analysis.scores import unwitnessed
from onnx_conformance.analysis.table import load, tagged
from onnx_conformance.cases.suites import Tag
from onnx_conformance.workers.roles import RUN_MODELS

SAMPLE = {"mismatch": 80, "error": 50, "refusal": 40, "real model": 15, "reduced precision": 15}
KINDS = {
    "wrong": "mismatch",
    "imprecise": "mismatch",
    "error": "error",
    "crash": "error",
    "timeout": "error",
    "unsupported": "refusal",
}
SCENARIO = ["suite", "operator", "scenario"]


def backends(rows: pd.DataFrame) -> pd.Series:
    """How many backends the rows have for each case. Variants and builds of one backend count once."""
    family = rows["runner"].str.replace(r":.*|(?<=^onnxruntime)-.*", "", regex=True)
    return family.groupby(rows["case"]).nunique()


def outvoted(accused: pd.DataFrame) -> pd.DataFrame:
    """The answers in cases where at least two backends differ from ours, and more than agree with it."""
    rows = accused[accused["role"].isin(RUN_MODELS)]
    against = rows["case"].map(backends(rows))
    return rows[(against >= 2) & (against > rows["witnesses"])]


def causes(table: pd.DataFrame) -> pd.DataFrame:
    """The example of each scored fault, and the passes whose bounds are the widest."""
    faults = table.iloc[[fault.example for fault in find_faults(table).all if fault.is_scored]]
    passes = table[table["status"] == "pass"]
    is_real = tagged(passes, Tag.REAL_MODELS)
    is_reduced = passes["runner"].str.startswith("float16") | passes["type"].isin(["float16", "bfloat16"])
    return pd.concat(
        [
            faults.assign(kind=faults["status"].map(KINDS)),
            passes[is_real].assign(kind="real model"),
            passes[is_reduced & ~is_real].assign(kind="reduced precision"),
        ]
    )


def sample(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """In each kind the runners take turns. Drawing by a hash keeps a runner's share when another's results change."""
    rows = causes(table).dropna(subset="kind")
    lots = [sha256(f"{seed} {key}".encode()).digest() for key in rows["runner"] + " " + rows["case"]]
    rows = rows.assign(lot=lots).sort_values("lot").drop_duplicates(["runner", "case"])
    rows = rows.assign(turn=rows.groupby(["kind", "runner"]).cumcount()).sort_values(["turn", "lot"])
    return rows[rows.groupby("kind").cumcount() < rows["kind"].map(SAMPLE)]


def examples(rows: pd.DataFrame) -> pd.DataFrame:
    """One for each scenario, with a message if any has one."""
    return rows.sort_values("message", key=lambda text: text == "", kind="stable").drop_duplicates(SCENARIO)


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True, path_type=Path))
@click.argument("search", type=click.Choice(["unwitnessed", "outvoted", "sample"]))
@click.option("--seed", default=1, help="Of the sample.")
def main(results: Path, search: str, seed: int) -> None:
    table = load([results]).table
    table["witnesses"] = table["case"].map(backends(witnesses(table))).fillna(0).astype(int)
    accused = table[table["status"].isin(["wrong", "imprecise"])]
    if search == "sample":
        rows = sample(table, seed).sort_values(["kind", "runner", "case"])
    else:
        rows = examples(unwitnessed(table) if search == "unwitnessed" else outvoted(accused)).sort_values(
            "case"
        )
    for row in rows.itertuples():
        print(row.runner, row.case, row.status, row.witnesses, *str(row.message).split())


if __name__ == "__main__":
    main()
