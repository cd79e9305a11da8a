"""The one way in: any table of the user's becomes pandas', with its names, types and index."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

MAX_CELLS = 200_000_000


def as_pandas(data: Any) -> Any:
    """A table with names as a DataFrame or a Series, and one without as an array or a list."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    if sparse.issparse(data):
        if math.prod(data.shape) > MAX_CELLS:
            raise ValueError(
                f"A sparse matrix of shape {data.shape} is past the limit of {MAX_CELLS:,} cells, "
                "zeros included. Reduce its columns first, as TruncatedSVD does."
            )
        return data.toarray()
    if isinstance(data, Mapping):  # from names to columns, or to the cells of one row
        return pd.DataFrame(dict(data) if any(map(np.ndim, data.values())) else [dict(data)])
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return pd.DataFrame(data)
    data = data.collect() if hasattr(data, "collect_schema") and hasattr(data, "collect") else data
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def as_frame(data: Any) -> pd.DataFrame:
    """Any table of the user's, with at least one cell and no column name twice."""
    frame = any_frame(data)
    if 0 in frame.shape:
        raise ValueError(f"The data are empty: their shape is {frame.shape}. Give some rows.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique().tolist()
        raise ValueError(f"The column names {repeated} occur more than once. Rename them.")
    return frame


def any_frame(data: Any, one_row_width: int = 1) -> pd.DataFrame:
    """A vector of this width is one row."""
    data = as_pandas(data)
    if isinstance(data, pd.DataFrame | pd.Series):
        return data if data.ndim == 2 else data.to_frame()
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data)
    if array.dtype.kind in "US":  # NumPy would write a list's numbers, and its NaN, as text
        array = np.asarray(data, object)
    if array.ndim == 1 and len(array) == one_row_width:
        array = array[None]
    if array.ndim not in (1, 2):
        given = f"one of shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise ValueError(
            "The data must be a DataFrame, a Series, or an array of shape (rows,) or "
            f"(rows, columns), not {given}."
        )
    return pd.DataFrame(array, copy=False).infer_objects()


def own_index(data: Any) -> pd.Index | None:
    """A pandas table's index, unless it only numbers the rows from 0."""
    index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
    is_plain = index is None or (index.names == [None] and index.equals(pd.RangeIndex(len(index))))
    return None if is_plain else index


def by_index(values: np.ndarray, index: pd.Index | None, name: str) -> Any:
    """An answer by row: with the rows' own index if they have one, and else as an array.

    `name` is that of a Series, or of a DataFrame's columns.
    """
    if index is None:
        return values
    if values.ndim == 1:
        return pd.Series(values, index, name=name)
    return pd.DataFrame(values, index).rename_axis(columns=name)
