"""The data and options of a buffet model, checked, and the table as its samplers take it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesforge_lite.data.columns import select_columns
from bayesforge_lite.data.outliers import gross_cells, gross_notes
from bayesforge_lite.data.scales import check_reach, measure_columns
from bayesforge_lite.data.table import Table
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
        ignored: `(cells, 2)` positions of gross outliers, which `values` holds as missing.
        notes: What the report says of all this.
    """

    values: np.ndarray
    units: Units
    rounding: np.ndarray
    ignored: np.ndarray
    notes: tuple[str, ...]


def prepare(table: Table, is_gaussian: bool) -> FactorData:
    """Choose the columns, set gross outliers aside, and standardise."""
    if len(table.values) < MIN_ROWS:
        raise ValueError(
            f"There are too few rows for a factor model: {len(table.values)}. "
            f"Give at least {MIN_ROWS}."
        )
    selection, notes = select_columns(table)
    modelled = table.take(selection.kept)
    robust = measure_columns(modelled.values)
    check_reach(modelled, robust)
    values = robust.standardise(modelled.values)

    # At sqrt(N) deviations, one cell has as much variance as the rest of its column.
    reach = max(GROSS_FOR_GAUSSIAN, len(values) ** 0.5 / 2) if is_gaussian else GROSS_FOR_SPARSE
    is_gross = gross_cells(values, reach, MOST_GROSS_SHARE * len(values))
    ignored, values[is_gross] = np.argwhere(is_gross), np.nan
    notes += gross_notes(modelled, is_gross, reach)

    centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    values = (values[~np.isnan(values).all(axis=1)] - centre) / spread
    return FactorData(
        np.ascontiguousarray(values),
        Units(selection, robust.centre + robust.spread * centre, robust.spread * spread),
        (robust.step / spread) ** 2 / 12,
        ignored,
        notes,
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
