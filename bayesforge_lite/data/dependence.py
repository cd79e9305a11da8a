"""Find the columns that earlier ones fix exactly."""

import numpy as np

from bayesforge_lite.data.scales import measure_columns

# A column is dependent if the earlier ones leave less than this share of its variance.
_DEPENDENT = 1e-11
# Any k + 1 points lie in k dimensions, so a dependence needs this many distinct rows to spare.
_SPARE_ROWS = 5


def find_dependences(values: np.ndarray) -> dict[int, tuple[float, np.ndarray]]:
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
