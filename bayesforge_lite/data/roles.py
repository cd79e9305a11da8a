"""Tell from a column's type, name and values whether it holds categories, an id, or codes."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

MISSING_CODES = np.array([-9.0, *(sign * (10.0**n - 1) for n in range(2, 9) for sign in (1, -1))])
FEWEST_ROWS_FOR_AN_ID = 10
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])id$|^(index|row[\W_]?(names?|number|num)?|unnamed:.\d+)$)|[a-z]I[dD]$"
)


def is_text(column: pd.Series) -> bool:
    """Numbers with a few words among them are not: those are a slip, which reading them names."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return True
    if column.dtype.kind in "iufmMc":
        return False
    seen = column.dropna().astype(object)
    numbers = pd.to_numeric(seen, errors="coerce").dropna()
    return len(numbers) < len(seen) and not (
        len(numbers) > 0.8 * len(seen) and numbers.nunique() > 10
    )


def is_two_valued(column: pd.Series) -> bool:
    if column.dtype.kind in "mMc" or column.iloc[:1000].nunique() > 2:
        return False
    return (
        column.nunique() == 2 and column.count() >= 5 and not column.isin([np.inf, -np.inf]).any()
    )


def names_rows(name: Hashable, column: pd.Series) -> str:
    """What the column is, if it only tells the rows apart; else nothing."""
    if column.count() < FEWEST_ROWS_FOR_AN_ID or column.dtype.kind in "mMcb":
        return ""
    if is_text(column):
        return "free text or an id" if column.nunique() > column.count() / 2 else ""
    values = pd.to_numeric(column, errors="coerce").dropna().to_numpy(float)
    if not (len(values) and np.isfinite(values).all() and np.array_equal(values, values.round())):
        return ""
    n_distinct, span = len(np.unique(values)), np.ptp(values) + 1
    if _ID_NAME.search(str(name)) and n_distinct > len(values) / 2:
        return "an id"
    # Rows may have been dropped, or else shuffled, since they were numbered.
    is_dense = span == len(values) or (span <= 3 * len(values) and np.all(np.diff(values) > 0))
    return "a row number" if n_distinct == len(values) and is_dense else ""


def missing_codes(column: np.ndarray) -> list[float]:
    """The customary codes that lie far outside the column's other values, whatever their share."""
    held = MISSING_CODES[np.isin(MISSING_CODES, [np.nanmin(column), np.nanmax(column)])]
    if not len(held):
        return []
    held = MISSING_CODES[np.isin(MISSING_CODES, column)]
    others = column[~np.isin(column, held) & ~np.isnan(column)]
    if not len(others) or (low := others.min()) == (high := others.max()):
        return []
    margin = np.subtract(*np.quantile(others, [0.99, 0.01])) / 2 or high - low
    is_far = (held < low - margin) | (held > high + margin)
    return held[
        np.where(held == -9, is_far & (low >= 0), is_far | (held < 0) & (low >= 0))
    ].tolist()
