"""The published failures that are read against the specification, in search of false accusations.

Prints a line for each: the runner, the case, the status, how many other backends pass the case, and the message.
"""

from hashlib import sha256
from pathlib import Path

import click
import pandas as pd

from onnx_conformance.analysis.causes import witnesses
from onnx_conformance.analysis.scores import unwitnessed
from onnx_conformance.analysis.table import load
from onnx_conformance.workers.roles import RUN_MODELS

SAMPLE = 200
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


def sample(accused: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The runners take turns. Drawing by a hash leaves a runner's share as it is when another's results change."""
    lots = [sha256(f"{seed} {key}".encode()).digest() for key in accused["runner"] + " " + accused["case"]]
    rows = accused.assign(lot=lots).sort_values("lot")
    return rows.assign(turn=rows.groupby("runner").cumcount()).sort_values(["turn", "lot"]).head(SAMPLE)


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
        rows = sample(accused, seed).sort_values(["runner", "case"])
    else:
        rows = examples(unwitnessed(table) if search == "unwitnessed" else outvoted(accused)).sort_values(
            "case"
        )
    for row in rows.itertuples():
        print(row.runner, row.case, row.status, row.witnesses, *str(row.message).split())


if __name__ == "__main__":
    main()
