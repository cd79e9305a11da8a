"""Find the columns that tell a model nothing: empty, constant, or fixed by the others."""

import numpy as np

from bayesforge_lite.data.scales import measure_columns
from bayesforge_lite.data.table import Selection, Table

# A column is dependent if the earlier ones leave less than this share of its variance.
_DEPENDENT = 1e-11
# Any k + 1 points lie in k dimensions, so a dependence needs this many distinct rows to spare.
_SPARE_ROWS = 5


def select_columns(
    table: Table, linear: np.ndarray | bool = True
) -> tuple[Selection, tuple[str, ...]]:
    """The columns to model, and notes for the fit's report that name the others.

    Args:
        table: The data.
        linear: Which columns to search for one that is a linear function of earlier ones.
    """
    values, width = table.values, len(table.columns)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    empty = np.isnan(low)
    constant = high - low <= 4 * np.spacing(np.abs(low))
    # Past about as many columns as rows, every column is dependent and none is redundant.
    searched = np.flatnonzero(linear & ~empty & ~constant)[: 2 * len(values)]
    dependences = _dependences(table.take(searched).values)
    dependent = np.isin(np.arange(width), searched[list(dependences)])

    unused = empty | constant | dependent
    if unused.all():
        raise ValueError(
            "There are too few rows: at least 2 are needed."
            if len(values) < 2
            else "No column varies: each is constant or wholly missing. Give rows that differ."
        )
    kept, left_out = np.flatnonzero(~unused), np.flatnonzero(unused)
    intercepts, slopes = low[left_out], np.zeros((width, len(left_out)))
    for position, (intercept, coefficients) in dependences.items():
        place = np.searchsorted(left_out, searched[position])
        intercepts[place], slopes[searched, place] = intercept, coefficients
    reasons = {"wholly missing": empty, "constant": constant, "fixed by other columns": dependent}
    notes = tuple(
        f"Left out as {reason}: {', '.join(np.array(table.names)[chosen])}."
        for reason, chosen in reasons.items()
        if chosen.any()
    )
    return Selection(kept, left_out, intercepts, slopes[kept]), notes


def _dependences(values: np.ndarray) -> dict[int, tuple[float, np.ndarray]]:
    """The intercept and slopes of each column that earlier ones fix, on the complete rows."""
    complete = ~np.isnan(values).any(axis=1)
    if values.shape[1] < 2 or not complete.any():
        return {}
    values = values if complete.all() else values[complete]
    sample = values[:: -(-len(values) // 5000)]
    scales, n_distinct = measure_columns(sample), len(np.unique(sample, axis=0))

    products = np.zeros((values.shape[1] + 1,) * 2)
    for part in np.array_split(values, -(-len(values) // 20_000)):
        rows = np.c_[np.ones(len(part)), scales.standardise(part)]
        # Shrinking a row keeps any exact relation, and stops a wild one from faking one.
        rows /= np.abs(rows).max(axis=1, keepdims=True)
        products += rows.T @ rows

    found = {}
    basis, whitener = [0], np.zeros_like(products)
    whitener[0, 0] = products[0, 0] ** -0.5
    for column in range(1, len(products)):
        if len(basis) + _SPARE_ROWS > n_distinct:
            break
        projection = whitener[:column] @ products[column]
        coefficients = projection @ whitener[:column]
        residual = products[column, column] - projection @ projection
        if residual > _DEPENDENT * products[column, column]:
            basis.append(column)
            coefficients[column] = -1
            whitener[column] = -coefficients / np.sqrt(residual)
        elif np.ptp(values[:, column - 1]) > 0:  # else it varies in the incomplete rows alone
            centre, spread = scales.centre[column - 1], scales.spread[column - 1]
            slopes = spread * coefficients[1:] / scales.spread
            found[column - 1] = centre + spread * coefficients[0] - slopes @ scales.centre, slopes
    return found
