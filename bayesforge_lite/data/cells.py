"""Between a column as the user holds it and floats, in the same way for fitted and new rows."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesforge_lite.data import written

NUMBERS_ONLY = "Leave it out, or convert it to numbers."


class Reading(NamedTuple):
    """How a column's cells are read. Its fields stand in saved files, in this order.

    Attributes:
        kind: What `treat=` said that it is.
        missing: The values that mean no answer.
        order: Its ordered answers, which count from 1.
        decimal: The decimal mark of numbers that are text.
        is_date: Whether its dates count in days.
        period: For one that wraps round: its length, where it is cut, and its least value.
    """

    kind: str | None = None
    missing: tuple[Any, ...] = ()
    order: tuple[Any, ...] | None = None
    decimal: str = "."
    is_date: bool = False
    period: tuple[float, float, float] | None = None


def without(column: pd.Series, missing: tuple[Any, ...]) -> pd.Series:
    if not missing:
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(column.cat.categories.intersection(list(missing)))
    return column.mask(column.isin(missing))


def levels_of(column: pd.Series, missing: tuple[Any, ...] = ()) -> tuple[Any, ...]:
    """Those that its type declares, or else those that it holds, in order."""
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    levels = pd.Categorical(column if is_declared else column.drop_duplicates()).categories
    return tuple(levels[~levels.isin(missing)].tolist())


def as_numbers(
    name: Hashable, column: pd.Series, reading: Reading, remedy: str = NUMBERS_ONLY
) -> np.ndarray:
    column = without(column, reading.missing)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind in "Mc" and not reading.is_date:
        raise ValueError(f"Column {name!r} holds {column.dtype} values. {NUMBERS_ONLY}")
    if column.dtype.kind in "biuf" and not reading.is_date:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        numbers = _parsed(name, column, reading, remedy)
        numbers[pd.Series(numbers).isin(reading.missing)] = np.nan
    if reading.period:
        length, start, _ = reading.period
        numbers = numbers - length * np.floor((numbers - start) / length)
    return numbers


def _parsed(name: Hashable, column: pd.Series, reading: Reading, remedy: str) -> np.ndarray:
    which, distinct = pd.factorize(column)
    cells = pd.Series(distinct)
    if reading.is_date:
        numbers = written.read_days(cells)
        remedy = "Its day and its month could be swapped. Convert it with pandas.to_datetime."
    else:
        numbers = written.read_numbers(cells.astype(object), reading.decimal)
    if len(text := cells[np.isnan(numbers) & ~written.is_blank(cells)]):
        raise ValueError(f"Column {name!r} holds text, such as {text.iloc[0]!r}. {remedy}")
    return np.r_[numbers, np.nan][which]


def as_positions(
    column: pd.Series, levels: tuple[Any, ...], missing: tuple[Any, ...]
) -> tuple[np.ndarray, list[Any]]:
    """Each cell's place among the levels, or NaN; and the values that are none of them."""
    which, distinct = pd.factorize(column)
    distinct = pd.Index(distinct.astype(object), dtype=object, tupleize_cols=False)
    places = pd.Index(levels, dtype=object, tupleize_cols=False).get_indexer(distinct)
    unseen = distinct[(places < 0) & ~distinct.isin(missing)].tolist()
    return np.r_[np.where(places < 0, np.nan, places), np.nan][which], unseen


def as_given(numbers: np.ndarray, levels: tuple[Any, ...] | None, reading: Reading) -> Any:
    """The inverse: levels and ordered answers by name, and a period's values in their range."""
    if reading.order:
        numbers, levels = np.round(numbers - 1).clip(0, len(reading.order) - 1), reading.order
    if levels is not None:
        codes = np.nan_to_num(numbers, nan=-1).astype(int)
        return np.asarray(pd.Categorical.from_codes(codes, list(levels)))
    if reading.period:
        length, _, least = reading.period
        return numbers - length * np.floor((numbers - least) / length)
    return numbers
