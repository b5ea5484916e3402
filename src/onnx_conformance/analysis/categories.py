"""Columns of a million rows with few different values, which are worked out once for each value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def by_identity(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each one's place among the distinct objects, and those. Results share most of their texts and verdicts."""
    codes, ids = pd.factorize(np.frombuffer(values.tobytes(), np.intp))  # Their addresses.
    distinct = np.empty(len(ids), object)
    distinct[codes] = values
    return codes, distinct


def categorical(texts: Sequence[str] | NDArray[Any], places: NDArray[Any]) -> pd.Categorical:
    """`texts[places]`, with the categories in order."""
    numbers = {text: number for number, text in enumerate(sorted(set(texts)))}
    codes = np.array([numbers[text] for text in texts], np.int32)
    return of_codes(codes[places], list(numbers))


def of_codes(codes: NDArray[Any], texts: list[str]) -> pd.Categorical[Any]:
    return pd.Categorical.from_codes(codes, pd.Index(texts, dtype="object"), validate=False)


def distinct_rows(table: pd.DataFrame, names: Sequence[str]) -> tuple[NDArray[Any], pd.DataFrame]:
    """Each row's place among those that differ in these columns, and one of each of those."""
    places = np.zeros(len(table), np.int64)
    for name in names:
        column = table[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.codes.to_numpy()
        else:
            codes = by_identity(column.to_numpy())[0] if name == "verdict" else pd.factorize(column)[0]
        if places.max(initial=0) >= 2**31:
            places = pd.factorize(places)[0]
        places = places * (int(codes.max(initial=0)) + 1) + codes
    places = pd.factorize(places)[0]
    one_of_each = np.empty(places.max(initial=-1) + 1, int)
    one_of_each[places] = np.arange(len(table))
    return places, table[list(names)].iloc[one_of_each]


def each(table: pd.DataFrame, names: Sequence[str], function: Callable[..., Any], dtype: Any) -> NDArray[Any]:
    """The function of the values in these columns, for each row."""
    places, rows = distinct_rows(table, names)
    return np.fromiter(map(function, *(rows[name].tolist() for name in names)), dtype, len(rows))[places]
