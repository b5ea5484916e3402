"""How a script runs its program in NumPy."""

from typing import Any

import numpy as np

program: Any


def native(arguments: Any) -> Any:
    return arguments


def flattened(result: Any) -> list[Any]:
    if isinstance(result, (tuple, list, dict)):
        items = result.values() if isinstance(result, dict) else result
        return [array for item in items for array in flattened(item)]
    return [np.asarray(result)]


def run(arguments: Any) -> list[Any]:
    with np.errstate(all="ignore"):
        return flattened(program(*arguments))
