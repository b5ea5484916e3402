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
    """scikit-learn picks its widths as it goes. Its exporters give int64, and floats as wide as the input's."""
    array = np.asarray(result.toarray() if sparse.issparse(result) else result)
    return array.astype({"f": floats, "i": np.int64, "b": np.int64}.get(array.dtype.kind, object))


def run(arguments: Any) -> list[Any]:
    [table] = arguments
    columns = table.values() if isinstance(table, dict) else [table]
    floats = np.float64 if any(column.dtype == np.float64 for column in columns) else np.float32
    if isinstance(table, dict):
        table = pd.DataFrame({name: column.ravel() for name, column in table.items()})
    results = [getattr(program, method)(table.copy()) for method in methods]
    if "decision_function" in methods and len(getattr(program, "classes_", ())) == 2:
        results[-1] = np.stack([-results[-1], results[-1]], axis=1)  # ONNX has a score for each class.
    parts = [
        part for result in results for part in (result if isinstance(result, (tuple, list)) else [result])
    ]
    return [as_tensor(part, floats) for part in parts]
