"""How a script runs an estimator with scikit-learn's interface, which XGBoost and LightGBM have too."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

program: Any
methods: list[str]
has_columns = True


def native(arguments: Any) -> Any:
    return arguments


def as_tensor(result: Any, floats: Any) -> Any:
    """scikit-learn picks its widths as it goes. Its exporters give int64, and floats no wider than the input's."""
    array = np.asarray(result.toarray() if sparse.issparse(result) else result)
    if array.dtype == np.float32:
        return array
    return array.astype({"f": floats, "i": np.int64, "b": np.int64}.get(array.dtype.kind, object))


def run(arguments: Any) -> list[Any]:
    [table] = arguments
    columns = table.values() if isinstance(table, dict) else [table]
    floats = np.float64 if any(column.dtype == np.float64 for column in columns) else np.float32
    if isinstance(table, dict):
        table = pd.DataFrame({name: column.ravel() for name, column in table.items()})
    results = [getattr(program, method)(table.copy()) for method in methods]
    parts = [
        part for result in results for part in (result if isinstance(result, (tuple, list)) else [result])
    ]
    return [as_tensor(part, floats) for part in parts]
