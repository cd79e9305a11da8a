"""Which columns a model uses, and why each other one is left out."""

from collections.abc import Collection, Hashable

import numpy as np

from bayesforge_lite.columns.dependence import Plane, find_dependences
from bayesforge_lite.columns.derived import find_derived, find_rounded
from bayesforge_lite.data.table import Selection, Table


def select_columns(
    table: Table,
    skipped: dict[Hashable, str],
    not_linear: Collection[Hashable] = (),
    required: Collection[Hashable] = (),
    drops_derived: bool = False,
) -> tuple[Selection, dict[int, str]]:
    """The columns to model, and by position why each other one is left out.

    Args:
        skipped: By name, why a column is none of the model's.
        not_linear: Numeric columns that stay even if others fix them. So do those in `treat=`.
        required: Those that stay whatever they hold.
        drops_derived: Whether a column also goes if a curved function of others nearly fixes it.
    """
    values, width = table.values, len(table.columns)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    reasons = {j: skipped[name] for j, name in enumerate(table.columns) if name in skipped}
    low[list(reasons)] = np.nan
    for j in range(width):
        if j not in reasons and table.columns[j] not in required:
            if np.isnan(low[j]):
                reasons[j] = "wholly missing"
            elif high[j] - low[j] <= 4 * np.spacing(np.abs(low[j])):
                reasons[j] = "constant"
    if len(reasons) == width:
        raise ValueError(
            "There are too few rows: at least 2 are needed."
            if len(values) < 2
            else "No column varies, or those that do are dates or only name the rows. Give rows "
            "that differ, or say with treat= that a column holds numbers or categories."
        )

    # Each column as a function of a constant and of all the columns, the constant first.
    planes: dict[int, np.ndarray] = {j: np.r_[low[j], np.zeros(width)] for j in reasons}
    exempt = {*not_linear, *required}
    searches = {
        "fixed by other columns": find_dependences,
        "fixed by other columns, but for rounding": find_rounded,
    } | ({"nearly fixed by other columns": find_derived} if drops_derived else {})
    for reason, search in searches.items():
        free = [j for j in range(width) if not (j in reasons or table.levels[j])]
        # Past about as many columns as rows, every column is dependent and none is redundant.
        free = [j for j in free if table.columns[j] not in exempt][: 2 * len(values)]
        must_stay = np.array([table.reading(j).kind is not None for j in free], bool)
        for position, plane in search(table.take(np.array(free, int)).values, must_stay).items():
            reasons[free[position]] = reason
            _substitute(planes, free[position], plane, free, width)

    left_out = np.array(sorted(reasons), int)
    kept = np.setdiff1d(np.arange(width), left_out)
    terms = np.reshape([planes[j] for j in left_out], (-1, width + 1)).T
    return Selection(kept, left_out, terms[0], terms[1:][kept]), reasons


def _substitute(
    planes: dict[int, np.ndarray], column: int, plane: Plane, others: list[int], width: int
) -> None:
    """Add a column's plane, and put it in the place of that column in those found before."""
    terms = np.r_[plane[0], np.zeros(width)]
    terms[1:][others] = plane[1]
    for earlier in planes.values():
        earlier += earlier[1 + column] * terms
    planes[column] = terms
