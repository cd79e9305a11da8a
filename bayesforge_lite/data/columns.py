"""The one step that says what each column is. Every prebuilt model reads its data through it."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayesforge_lite.data import roles
from bayesforge_lite.data.dependence import find_dependences
from bayesforge_lite.data.derived import find_derived
from bayesforge_lite.data.scales import Scales, check_reach, measure_columns
from bayesforge_lite.data.table import Selection, Table, as_frame, read_table
from bayesforge_lite.data.wording import counted

NAMED_CELLS = 5
LEFT_OUT = "left out"


class Gross(NamedTuple):
    """Cells beyond `reach` spreads are missing, in a column that has one or at most `most`."""

    reach: float
    most: float


@dataclass(frozen=True, eq=False)
class Columns:
    """The data, the columns that are modelled, and what the report says of them."""

    table: Table
    selection: Selection
    notes: tuple[str, ...]

    @property
    def modelled(self) -> Table:
        return self.table.take(self.selection.kept)

    def standardised(self) -> tuple[np.ndarray, Scales]:
        """The modelled cells of a table of numbers, and their scales."""
        scales = measure_columns(self.modelled.values)
        return scales.standardise(self.modelled.values), scales


def read_columns(
    data: Any,
    *,
    categorical: Collection[Hashable] = (),
    stated: Collection[Hashable] = (),
    text_remedy: str | None = None,
    gross: Callable[[int], Gross] | None = None,
    **choices: Any,
) -> Columns:
    """Say what each column is, blank the cells that are no values, and choose the columns.

    Args:
        categorical: The columns that the user said hold categories.
        stated: All those whose family the user gave. Nothing is guessed of them.
        text_remedy: For a model that takes no categories, what the error for text suggests.
        gross: For a model that has no place for outliers, its limit for so many rows.
        **choices: Those of `select_columns`.
    """
    frame = as_frame(data)
    free = {name: column for name, column in frame.items() if name not in stated}
    ids = {name: role for name in free if (role := roles.names_rows(name, free[name]))}
    ids = {} if len(ids) == frame.shape[1] == 1 and not roles.is_text(frame.iloc[:, 0]) else ids
    found = [name for name in ids if roles.is_text(free[name])]
    if text_remedy is None:
        found += [n for n, each in free.items() if roles.is_text(each) or roles.is_two_valued(each)]
    remedy = (
        text_remedy or "Correct it, or set it to NaN. If it is a category, say so with family=."
    )
    table = replace(read_table(data, {*categorical, *found}, remedy), unused=tuple(ids))
    return screen_columns(table, ids, gross, **choices)


def screen_columns(
    table: Table, ids: dict[Any, str], gross: Callable[[int], Gross] | None = None, **choices: Any
) -> Columns:
    """The rest of that step, for a table of our own. `ids` are the columns that name rows."""
    numeric = [j for j, name in enumerate(table.columns) if not (table.levels[j] or name in ids)]
    blanks, notes = [], []
    details: list[list[str]] = [[] for _ in table.columns]
    for j in numeric:
        column = table.values[:, j]
        for code in [] if np.isnan(column).all() else roles.missing_codes(column):
            details[j].append(f"{code:.0f} is missing ({counted(np.sum(column == code), 'cell')})")
            blanks.append((table.columns[j], code, code))
            column[column == code] = np.nan
    if coded := [
        f"{name}: {', '.join(each)}"
        for name, each in zip(table.names, details, strict=True)
        if each
    ]:
        notes.append(f"Codes for missing values: {'; '.join(coded)}.")

    selection, reasons = select_columns(table, ids, **choices)
    kept = np.intersect1d(selection.kept, numeric).astype(int)
    scales = measure_columns(table.take(kept).values)
    check_reach(table.take(kept), scales)
    if gross is not None:
        notes += _blank_gross_cells(table, kept, scales, gross(len(table.values)), blanks, details)
    for reason in dict.fromkeys(reasons.values()):
        names = [table.names[j] for j in reasons if reasons[j] == reason]
        notes.append(f"Left out as {reason}: {', '.join(names)}.")
    treatments = tuple(
        (LEFT_OUT, reasons[j])
        if j in reasons
        else ("categorical", counted(len(levels), "level"))
        if levels
        else ("numeric", "; ".join(details[j]))
        for j, levels in enumerate(table.levels)
    )
    table = replace(table, blanks=tuple(blanks), treatments=treatments)
    return Columns(table, selection, tuple(notes))


def _blank_gross_cells(
    table: Table, kept: np.ndarray, scales: Scales, gross: Gross, blanks: list, details: list
) -> list[str]:
    named: list[tuple[int, str]] = []
    far = f"over {gross.reach:.0f} standard deviations from the rest"
    for j, centre, spread in zip(kept, scales.centre, scales.spread, strict=True):
        low, high = centre - gross.reach * spread, centre + gross.reach * spread
        rows = np.flatnonzero((table.values[:, j] <= low) | (table.values[:, j] >= high))
        if 0 < len(rows) <= max(1, gross.most):
            table.values[rows, j] = np.nan
            blanks += [(table.columns[j], -np.inf, low), (table.columns[j], high, np.inf)]
            details[j].append(f"values {far} are missing ({counted(len(rows), 'cell')})")
            labels = rows if table.index is None else table.index[rows]
            cells = (f"{table.names[j]} in row {label}" for label in labels)
            named += zip(rows, cells, strict=True)
    some = ", ".join(cell for _, cell in sorted(named)[:NAMED_CELLS])
    some += ", ..." * (len(named) > NAMED_CELLS)
    return [f"Treated as missing: {counted(len(named), 'cell')} {far} ({some})."] * bool(named)


def select_columns(
    table: Table,
    ids: dict[Any, str],
    not_linear: Collection[Hashable] = (),
    required: Collection[Hashable] = (),
    drops_derived: bool = False,
) -> tuple[Selection, dict[int, str]]:
    """The columns to model, and by position why each other one is left out.

    Args:
        not_linear: Numeric columns that stay even if earlier ones fix them.
        required: Those that stay whatever they hold.
        drops_derived: Whether a column also goes if others fix it only up to rounding.
    """
    values, width = table.values, len(table.columns)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    reasons = {j: ids[name] for j, name in enumerate(table.columns) if name in ids}
    low[list(reasons)] = np.nan
    for j in range(width):
        if j not in reasons and table.columns[j] not in required:
            if np.isnan(low[j]):
                reasons[j] = "wholly missing"
            elif high[j] - low[j] <= 4 * np.spacing(np.abs(low[j])):
                reasons[j] = "constant"
    exempt = {*not_linear, *required}
    linear = [
        j
        for j in range(width)
        if not (j in reasons or table.levels[j] or table.columns[j] in exempt)
    ]
    # Past about as many columns as rows, every column is dependent and none is redundant.
    searched = np.array(linear[: 2 * len(values)], int)
    dependences = find_dependences(table.take(searched).values)
    reasons |= {int(searched[position]): "fixed by other columns" for position in dependences}
    free = np.array([j for j in linear if j not in reasons], int)
    derived = find_derived(table.take(free).values) if drops_derived else {}
    reasons |= {int(free[position]): "nearly fixed by other columns" for position in derived}

    if len(reasons) == width:
        raise ValueError(
            "There are too few rows: at least 2 are needed."
            if len(values) < 2
            else "No column varies, or those that do only name the rows. Give rows that differ."
        )
    left_out = np.array(sorted(reasons), int)
    kept = np.setdiff1d(np.arange(width), left_out)
    intercepts, slopes = low[left_out], np.zeros((width, len(left_out)))
    for position, (intercept, coefficients) in dependences.items():
        place = np.searchsorted(left_out, searched[position])
        intercepts[place], slopes[searched, place] = intercept, coefficients
    for position, (intercept, coefficients) in derived.items():
        shares = np.where(left_out == free[position], 1, slopes[free[position]])
        intercepts = np.where(left_out == free[position], 0, intercepts) + shares * intercept
        slopes[free] += np.outer(coefficients, shares)
    return Selection(kept, left_out, intercepts, slopes[kept]), reasons
