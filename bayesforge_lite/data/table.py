"""A user's `X` as a checked table of floats that remembers its names and its form."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesforge_lite.data import cells
from bayesforge_lite.data.cells import Reading
from bayesforge_lite.data.intake import any_frame, as_frame, as_pandas, own_index
from bayesforge_lite.data.wording import listed


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers.

    Attributes:
        values: `(N, D)` floats. NaN is a missing cell; a categorical cell is its level's number.
        columns: The user's column labels, or positions where there were none.
        levels: For each column, its categories, or `None` if it is numeric.
        index: The user's row labels, if they are more than row numbers.
        form: What the user gave, and so what they get back.
        unused: The columns that are left out whatever they hold. New rows need not have them.
        blanks: `(column, low, high)`: values in that range are missing, in new rows too.
        treatments: For each column, how it was treated, and the details.
        readings: For each column, how its cells are read.
        checks: What a user should check of that, in words.
    """

    values: np.ndarray
    columns: tuple[Any, ...]
    levels: tuple[tuple[Any, ...] | None, ...]
    index: pd.Index | None = None
    form: Literal["vector", "matrix", "series", "frame"] = "matrix"
    unused: tuple[Any, ...] = ()
    blanks: tuple[tuple[Any, float, float], ...] = ()
    treatments: tuple[tuple[str, str], ...] = ()
    readings: tuple[Reading, ...] = ()
    checks: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """Column names for reports and figures."""
        return [name if isinstance(name, str) else f"x{name}" for name in self.columns]

    def reading(self, position: int) -> Reading:
        return self.readings[position] if self.readings else Reading()

    def is_ordinal(self, position: int) -> bool:
        """Whether its type, or the user, says that only its order counts."""
        return self.reading(position).kind == "ordinal" or self.reading(position).order is not None

    def by_rows(self) -> "Table":
        """With its values laid out as a loaded one has them. Sums round differently otherwise."""
        return replace(self, values=np.ascontiguousarray(self.values))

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
            readings=tuple(map(self.reading, positions)),
        )

    def match(self, rows: Any, warn: Callable[[list[str]], None] | None = None) -> np.ndarray:
        """New rows as `(n, D)` floats in this table's column order, by name where both have any.

        A level that this table lacks counts as missing, and `warn` is told.
        """
        width, rows = len(self.columns), as_pandas(rows)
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
        frame = any_frame(rows, one_row_width=width)
        if frame.shape[1] != width:
            raise ValueError(
                f"The new rows have {frame.shape[1]} columns, but the fitted data have {width}. "
                f"Give an array of shape (rows, {width})."
            )
        values, unseen = np.full(frame.shape, np.nan), []
        for j, name in enumerate(self.columns):
            reading, column = self.reading(j), frame.iloc[:, j]
            if name in self.unused:
                continue
            if (levels := reading.order or self.levels[j]) is None:
                values[:, j] = cells.as_numbers(name, column, reading)
                continue
            places, new = cells.as_positions(column, levels, reading.missing)
            values[:, j] = places + (reading.order is not None)
            unseen += [f"{listed([*map(repr, new)], 5)} in column {name!r}"] if new else []
        _check_finite(values, frame.index, self.columns)
        if warn and unseen:
            lacking = listed(unseen, separator="; ")
            warn([f"The fitted data lack {lacking}. Those cells count as missing."])
        for name, low, high in self.blanks:
            if name in self.columns:
                column = values[:, self.columns.index(name)]
                column[(low <= column) & (column <= high)] = np.nan
        return values

    def treating(self, positions: Any, treatment: str | None, details: list[str]) -> "Table":
        """The table, with details added to some columns, and any new treatment of them."""
        treatments = list(self.treatments)
        for j, detail in zip(positions, details, strict=True):
            kind, before = treatments[j]
            treatments[j] = treatment or kind, "; ".join(filter(None, [before, detail]))
        return replace(self, treatments=tuple(treatments))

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
        readings = [*map(self.reading, range(len(self.columns)))]
        if is_pandas or any(self.levels) or any(each.order or each.period for each in readings):
            index = self.index if same_rows else None
            columns = map(cells.as_given, values.T, self.levels, readings)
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


def read_table(data: Any, categorical: Collection[Hashable] = ()) -> Table:
    """A table as it stands, with nothing guessed. `categorical` names columns of categories."""
    data = as_pandas(data)
    frame = as_frame(data)
    levels = [
        cells.levels_of(each) if name in categorical else None for name, each in frame.items()
    ]
    columns = [
        cells.as_numbers(name, each, Reading())
        if own is None
        else cells.as_positions(each, own, ())[0]
        for (name, each), own in zip(frame.items(), levels, strict=True)
    ]
    return table_of(data, frame, columns, levels).by_rows()


def table_of(
    data: Any, frame: pd.DataFrame, columns: Sequence[np.ndarray], levels: Sequence
) -> Table:
    """From the floats of each column of a `frame`, which the user gave as `data`.

    Its values lie column by column, which is quick to search.
    """
    values, names = np.array(columns).T, tuple(frame.columns.tolist())
    _check_finite(values, frame.index, names)
    if not isinstance(data, pd.DataFrame | pd.Series):
        return Table(
            values, names, tuple(levels), form="vector" if np.ndim(data) == 1 else "matrix"
        )
    return Table(
        values, names, tuple(levels), own_index(frame), "frame" if data.ndim == 2 else "series"
    )


def _check_finite(values: np.ndarray, index: pd.Index, names: tuple[Any, ...]) -> None:
    if np.isinf(values).any():
        row, j = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"The cell in row {index[row]}, column {names[j]!r} is infinite. Correct it, or set it "
            "to NaN to treat it as missing."
        )
