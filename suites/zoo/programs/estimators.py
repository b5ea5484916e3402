"""An estimator with scikit-learn's interface as a program of the zoo, fitted to a seeded table."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from .seeds import normal, rng

methods: list[str] = []


def estimator(path: str, *arguments: Any, **configuration: Any) -> Any:
    module, _, name = path.rpartition(".")
    made = getattr(import_module(module), name)(*arguments, **configuration)
    return made.set_params(random_state=0) if "random_state" in made.get_params(deep=False) else made


def pipeline(*steps: Any) -> Any:
    return import_module("sklearn.pipeline").make_pipeline(*steps)


def table(rows: int) -> Any:
    """In eighths, and so never within rounding of a tree's threshold, unless it is on it."""
    return np.round(8 * normal(rows, 6)) / 8


def columns(rows: int) -> dict[str, Any]:
    """Numbers of which some are missing, and a category."""
    age, fare = np.hsplit(table(rows)[:, :2], 2)
    age[::5] = np.nan
    return {
        "age": age,
        "fare": fare,
        "port": rng.choice(["north", "south", "west"], (rows, 1)).astype(object),
    }


def program_of(network: Any, call: str, example: Any) -> Any:
    """`call` has the methods whose results the model gives."""
    methods[:] = call.split()
    if isinstance(example[0], dict):
        x = pd.DataFrame({name: column.ravel() for name, column in columns(200).items()})
        y = x["fare"] + x["age"].fillna(0) + (x["port"] == "west")
    else:
        x = table(200)
        y = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + x[:, 4:].sum(1) / 2
    return network.fit(x, np.digitize(y, [-0.7, 0.7]) if "predict_proba" in methods else y)
