"""The data and options of a buffet model, checked, and the table as its samplers take it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesforge_lite.data.columns import Columns, Gross, read_columns
from bayesforge_lite.data.table import as_frame
from bayesforge_lite.ibp.matching import ROTATIONS
from bayesforge_lite.ibp.priors import SPARSITIES
from bayesforge_lite.ibp.tuning import GROSS_FOR_GAUSSIAN, GROSS_FOR_SPARSE, MOST_GROSS_SHARE
from bayesforge_lite.ibp.units import Units

MIN_ROWS = 3


@dataclass(frozen=True, eq=False)
class FactorData:
    """The modelled cells.

    Attributes:
        values: The rows with any observed cell, with mean 0 and variance 1 in each column.
        rounding: Each column's variance of rounding, in those units.
    """

    values: np.ndarray
    units: Units
    rounding: np.ndarray
    columns: Columns


def read_data(data: Any, is_gaussian: bool) -> FactorData:
    """Choose the columns, set gross outliers aside, and standardise."""

    def gross(n_rows: int) -> Gross:
        # At sqrt(N) deviations, one cell has as much variance as the rest of its column.
        reach = max(GROSS_FOR_GAUSSIAN, n_rows**0.5 / 2) if is_gaussian else GROSS_FOR_SPARSE
        return Gross(reach, MOST_GROSS_SHARE * n_rows)

    if (n_rows := len(as_frame(data))) < MIN_ROWS:
        raise ValueError(
            f"There are too few rows for a factor model: {n_rows}. Give at least {MIN_ROWS}."
        )
    columns = read_columns(data, text_remedy="Leave it out, or convert it to numbers.", gross=gross)
    values, robust = columns.standardised()
    centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    values = (values[~np.isnan(values).all(axis=1)] - centre) / spread
    return FactorData(
        np.ascontiguousarray(values),
        Units(columns.selection, robust.centre + robust.spread * centre, robust.spread * spread),
        (robust.step / spread) ** 2 / 12,
        columns,
    )


def check_choices(sparsity: Any, rotation: Any) -> None:
    for name, value, known in [
        ("sparsity", sparsity, SPARSITIES),
        ("rotation", rotation, ROTATIONS),
    ]:
        if not isinstance(value, str) or value not in known:
            raise ValueError(f"{name} must be one of {list(known)}, not {value!r}.")
    if rotation == "varimax" and sparsity != "loadings":
        raise ValueError(
            f"With sparsity={sparsity!r} the rows' choices fix the orientation, and a rotation "
            "would undo them. Leave rotation out."
        )
