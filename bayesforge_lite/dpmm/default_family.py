"""Whether numeric columns that the user gave no family get full or diagonal covariances."""

import numpy as np

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.data.scales import measure_columns

ALWAYS_FULL = 40  # columns, given twice as many rows
NEVER_FULL = 100

_SAMPLE_ROWS = 2000
_MOST_CELLS = 20
# A column's squared correlations with the others, summed and less their noise, above which
# diagonal clusters would multiply to trace them.
_CORRELATED = 0.3


def suits_full_covariance(values: np.ndarray) -> bool:
    """Between the two limits, only columns that are correlated within groups repay the cost."""
    n_rows, width = values.shape
    if width <= 2 or width <= min(ALWAYS_FULL, n_rows / 2):
        return True
    if width > min(NEVER_FULL, n_rows):
        return False
    sample = values[:: -(-n_rows // _SAMPLE_ROWS)]
    points = measure_columns(sample).standardise(sample)
    n_cells = min(_MOST_CELLS, len(points) // 8 + 1)
    labels, centres = k_means(points, n_cells, np.random.default_rng(0))
    residuals = np.nan_to_num(points - centres[labels])
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), 1e-12)
    squares = 2 * np.sum(np.tril(residuals.T @ residuals, -1) ** 2) / width
    return bool(squares - (width - 1) / (len(points) - len(centres)) > _CORRELATED)
