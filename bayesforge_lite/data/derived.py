"""Find the columns that others fix up to rounding, such as a ratio, an area or a rounded total.

The rows then lie on a thin, bent sheet, which a mixture would trace with many components.
"""

import numpy as np

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.data.scales import measure_columns
from bayesforge_lite.data.ties import MOST_RATINGS

# Of a column's spread among neighbouring rows. Its whole spread would not do: any column of
# groups that lie far apart is nearly fixed by the others.
MOST_RESIDUAL = 0.06
_NEIGHBOURHOODS, _MOST_ROWS, _MOST_COLUMNS, _ROWS_A_TERM, _WILD = 20, 1000, 20, 3, 6


def find_derived(values: np.ndarray) -> dict[int, tuple[float, np.ndarray]]:
    """For each such column, the intercept and slopes of the plane that is nearest to it.

    It is one that a quadratic in the others fixes, in their units or in their logs. Of a dependent
    set, the one that is fixed most closely goes.
    """
    rows = values[~np.isnan(values).any(axis=1)]
    rows = np.unique(rows[:: max(len(rows) // _MOST_ROWS, 1)], axis=0)
    kept = [j for j, column in enumerate(rows.T) if len(np.unique(column)) > MOST_RATINGS]
    if not 1 < len(kept) <= _MOST_COLUMNS:
        return {}
    scales = measure_columns(rows)
    rows = rows[(np.abs(scales.standardise(rows)[:, kept]) < _WILD).all(axis=1)]
    logs = np.log(rows, out=rows.copy(), where=(rows > 0).all(axis=0))
    views = [_Sheet(each) for each in (rows, logs)]
    derived = []
    while len(kept) > 1:
        residuals = np.min([view.residuals(kept) for view in views], axis=0)
        if residuals.min() > MOST_RESIDUAL:
            break
        derived.append(kept.pop(residuals.argmin()))

    found, standard = {}, scales.standardise(rows)
    for j in derived:
        terms = np.c_[np.ones(len(rows)), standard[:, kept]]
        level, *own = np.linalg.lstsq(terms, standard[:, j])[0] * scales.spread[j]
        slopes = np.zeros(rows.shape[1])
        slopes[kept] = own / scales.spread[kept]
        found[j] = scales.centre[j] + level - slopes @ scales.centre, slopes
    return found


class _Sheet:
    """Rows on one set of scales."""

    def __init__(self, rows: np.ndarray) -> None:
        self._cells = measure_columns(rows).standardise(rows)
        count = min(_NEIGHBOURHOODS, len(rows) // 8 + 1)
        labels, centres = k_means(self._cells, count, np.random.default_rng(0))
        self._local_spreads = np.maximum((self._cells - centres[labels]).std(axis=0), 1e-9)

    def residuals(self, columns: list[int]) -> np.ndarray:
        """What the others leave of each column, over its spread among neighbouring rows."""
        cells = np.c_[np.ones(len(self._cells)), self._cells[:, columns]]
        first, second = np.triu_indices(cells.shape[1])
        if len(first) * _ROWS_A_TERM > len(cells):  # too few rows for products
            first, second = first[first == 0], second[first == 0]
        if len(first) * _ROWS_A_TERM > len(cells):
            return np.full(len(columns), np.inf)
        terms = cells[:, first] * cells[:, second]
        products, variances = terms.T @ terms + 1e-9 * np.eye(len(first)), []
        for own in range(1, cells.shape[1]):
            others = np.flatnonzero((first != own) & (second != own))
            shared = products[others, own]
            explained = shared @ np.linalg.solve(products[np.ix_(others, others)], shared)
            variances.append((products[own, own] - explained) / (len(cells) - len(others)))
        return np.sqrt(np.maximum(variances, 0)) / self._local_spreads[columns]
