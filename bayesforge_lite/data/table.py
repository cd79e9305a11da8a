"""A user's `X` as a checked table of floats that remembers its names and its form."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers.

    Attributes:
        values: `(N, D)` floats. NaN is a missing cell; a categorical cell is its level's number.
        columns: The user's column labels, or positions where there were none.
        levels: For each column, its categories, or `None` if it is numeric.
        index: The user's row labels, if any.
        form: What the user gave, and so what they get back.
        unused: The columns that only name rows. New rows need not have them.
        blanks: `(column, low, high)`: values in that range are missing, in new rows too.
        treatments: For each column, how it was treated, and the details.
    """

    values: np.ndarray
    columns: tuple[Any, ...]
    levels: tuple[tuple[Any, ...] | None, ...]
    index: np.ndarray | None = None
    form: Literal["vector", "matrix", "series", "frame"] = "matrix"
    unused: tuple[Any, ...] = ()
    blanks: tuple[tuple[Any, float, float], ...] = ()
    treatments: tuple[tuple[str, str], ...] = ()

    @property
    def names(self) -> list[str]:
        """Column names for reports and figures."""
        return [name if isinstance(name, str) else f"x{name}" for name in self.columns]

    def take(self, positions: np.ndarray) -> "Table":
        """The table of some of the columns."""
        if np.array_equal(positions, np.arange(len(self.columns))):
            return self
        return replace(
            self,
            values=self.values[:, positions],
            columns=tuple(self.columns[j] for j in positions),
            levels=tuple(self.levels[j] for j in positions),
            treatments=tuple(self.treatments[j] for j in positions) if self.treatments else (),
        )

    def match(self, rows: Any) -> np.ndarray:
        """New rows as `(n, D)` floats in this table's column order, by name where both have any."""
        width, rows = len(self.columns), _named_columns(rows)
        if isinstance(rows, pd.Series) and width > 1:
            rows = rows.to_frame().T
        if isinstance(rows, pd.DataFrame) and self.form in ("series", "frame") and width > 1:
            absent = [name for name in self.columns if name not in (*rows.columns, *self.unused)]
            if absent:
                raise ValueError(
                    f"The new rows lack the columns {absent}. Give all of {list(self.columns)}, "
                    "with NaN where a value is unknown."
                )
            rows = rows.reindex(columns=list(self.columns))
        elif isinstance(rows, pd.DataFrame) and width == 1 and self.columns[0] in rows.columns:
            rows = rows[[self.columns[0]]]
        frame = _as_frame(rows, one_row_width=width)
        if frame.shape[1] != width:
            raise ValueError(
                f"The new rows have {frame.shape[1]} columns, but the fitted data have {width}. "
                f"Give an array of shape (rows, {width})."
            )
        frame = frame.set_axis(list(self.columns), axis=1)
        for name in set(self.unused) & set(self.columns):
            frame[name] = np.nan
        values = _encode(frame, self.levels)
        for name, low, high in self.blanks:
            if name in self.columns:
                column = values[:, self.columns.index(name)]
                column[(low <= column) & (column <= high)] = np.nan
        return values

    def treating(self, positions: Any, treatment: str, details: list[str]) -> "Table":
        """The table, noting that these columns are treated so."""
        treatments = list(self.treatments)
        for j, detail in zip(positions, details, strict=True):
            before = treatments[j][1] * (treatments[j][0] == "numeric")
            treatments[j] = treatment, "; ".join(filter(None, [before, detail]))
        return replace(self, treatments=tuple(treatments))

    def without_new_levels(self, rows: Any) -> Any:
        """New rows, with NaN for each category that this table lacks."""
        frame = as_frame(rows).copy()
        is_named = isinstance(rows, pd.DataFrame) and self.form == "frame"
        for name, levels in zip(self.columns if is_named else frame, self.levels, strict=False):
            if levels is not None and name in frame:
                frame[name] = frame[name].astype(object).where(frame[name].isin(levels))
        return frame

    def describe(self, selection: "Selection | None") -> pd.DataFrame:
        """One row a column: its `treatment`, the `detail` of that, and `n_missing`."""
        left_out = () if selection is None else selection.left_out
        treatments = self.treatments or [
            ("left out" if j in left_out else "categorical" if levels else "numeric", "")
            for j, levels in enumerate(self.levels)
        ]
        names = pd.Index(self.columns, name="column", tupleize_cols=False)
        table = pd.DataFrame(list(treatments), names, ["treatment", "detail"])
        return table.assign(n_missing=np.isnan(self.values).sum(axis=0))

    def dress(self, values: np.ndarray, *, same_rows: bool = False) -> Any:
        """`(n, D)` floats in the form that the user gave, with categories by name."""
        is_pandas = self.form in ("series", "frame")
        if is_pandas or any(levels is not None for levels in self.levels):
            index = self.index if same_rows else None
            columns = map(_decode, values.T, self.levels)
            frame = pd.DataFrame(dict(zip(self.columns, columns, strict=True)), index=index)
            if is_pandas:
                return frame if self.form == "frame" else frame.iloc[:, 0]
            values = frame.to_numpy()
        return values[:, 0] if self.form == "vector" else values


@dataclass(frozen=True, eq=False)
class Selection:
    """The columns that a model uses, and how the rest follow from them.

    Attributes:
        kept: Positions of the modelled columns.
        left_out: Positions of the others.
        intercepts: With `slopes`, gives the others as `modelled @ slopes + intercepts`.
        slopes: `(kept, left_out)`.
    """

    kept: np.ndarray
    left_out: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    intercepts: np.ndarray = field(default_factory=lambda: np.empty(0))
    slopes: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def pick(self, values: np.ndarray) -> np.ndarray:
        """The modelled columns of full rows."""
        return values[:, self.kept] if len(self.left_out) else values

    def restore(self, modelled: np.ndarray) -> np.ndarray:
        """Full rows from their modelled columns."""
        if not len(self.left_out):
            return modelled
        values = np.empty((len(modelled), len(self.kept) + len(self.left_out)))
        values[:, self.kept] = modelled
        values[:, self.left_out] = modelled @ self.slopes + self.intercepts
        return values


_NUMBERS_ONLY = "Leave it out, or convert it to numbers."


def read_table(
    data: Any, categorical: Collection[Hashable] | bool = False, text_remedy: str = _NUMBERS_ONLY
) -> Table:
    """Check an array, Series or DataFrame, and copy it into a `Table`.

    Args:
        data: `(N,)` or `(N, D)`.
        categorical: The labels of the columns that hold categories, or `True` for all of them.
        text_remedy: What the error suggests when any other column holds text.
    """
    data = _named_columns(data)
    frame = as_frame(data)
    columns = tuple(frame.columns.tolist())
    chosen = (columns if categorical else ()) if isinstance(categorical, bool) else categorical
    levels = tuple(
        tuple(pd.Categorical(column).categories.tolist()) if name in chosen else None
        for name, column in frame.items()
    )
    values = _encode(frame, levels, text_remedy)
    if not isinstance(data, pd.DataFrame | pd.Series):
        return Table(values, columns, levels, form="vector" if np.ndim(data) == 1 else "matrix")
    index = None if frame.index.equals(pd.RangeIndex(len(frame))) else frame.index.to_numpy()
    return Table(values, columns, levels, index, "frame" if data.ndim == 2 else "series")


def as_frame(data: Any) -> pd.DataFrame:
    """Any table of the user's, with at least one cell and no column name twice."""
    frame = _as_frame(_named_columns(data))
    if 0 in frame.shape:
        raise ValueError(f"The data are empty: their shape is {frame.shape}. Give some rows.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique().tolist()
        raise ValueError(f"The column names {repeated} occur more than once. Rename them.")
    return frame


def _named_columns(data: Any) -> Any:
    """A mapping from names to columns is a DataFrame; one from names to cells is its one row."""
    if not isinstance(data, Mapping):
        return data
    return pd.DataFrame(dict(data) if any(map(np.ndim, data.values())) else [dict(data)])


def _as_frame(data: Any, one_row_width: int = 1) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame | pd.Series):
        return pd.DataFrame(data)
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data)
    if array.ndim == 1 and len(array) == one_row_width:
        array = array[None]
    if array.ndim not in (1, 2):
        given = f"one of shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise ValueError(
            "The data must be a DataFrame, a Series, or an array of shape (rows,) or "
            f"(rows, columns), not {given}."
        )
    return pd.DataFrame(array, copy=False)


def _encode(frame: pd.DataFrame, levels: tuple, text_remedy: str = _NUMBERS_ONLY) -> np.ndarray:
    values = np.empty(frame.shape)
    for j, (name, column) in enumerate(frame.items()):
        if levels[j] is None:
            values[:, j] = _numbers(name, column, text_remedy)
        else:
            values[:, j] = _level_numbers(name, column, levels[j])
    if np.isinf(values).any():
        row, j = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"The cell in row {frame.index[row]}, column {frame.columns.tolist()[j]!r} is "
            "infinite. Correct it, or set it to NaN to treat it as missing."
        )
    return values


def _numbers(name: Hashable, column: pd.Series, text_remedy: str) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise ValueError(f"Column {name!r} holds {column.dtype} values. {_NUMBERS_ONLY}")
    if column.dtype.kind not in "biuf":
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        text = column[numbers.isna() & column.notna()]
        if len(text):
            raise ValueError(f"Column {name!r} holds text, such as {text.iloc[0]!r}. {text_remedy}")
        column = numbers
    return column.to_numpy(dtype=float, na_value=np.nan)


def _level_numbers(name: Hashable, column: pd.Series, levels: tuple) -> np.ndarray:
    codes = pd.Index(levels, dtype=object).get_indexer(column.astype(object))
    unseen = column[(codes < 0) & column.notna()]
    if len(unseen):
        raise ValueError(
            f"Column {name!r} holds {unseen.tolist()[0]!r}, which the fitted data lack. "
            f"Use one of {list(levels)}, or NaN."
        )
    return np.where(codes < 0, np.nan, codes)


def _decode(column: np.ndarray, levels: tuple | None) -> Any:
    if levels is None:
        return column
    codes = np.nan_to_num(column, nan=-1).astype(int)
    return np.asarray(pd.Categorical.from_codes(codes, list(levels)))
