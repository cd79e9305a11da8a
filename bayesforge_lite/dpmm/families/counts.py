"""What the families of counts share. The last column of their values is each row's exposure."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesforge_lite.data.table import Table
from bayesforge_lite.dpmm.families.block import Block
from bayesforge_lite.results.components import Components

# The upper limit keeps clusters apart a priori. Without it, data with no groups are fitted as well
# by many identical clusters as by one.
RATE_SHAPE = {"median": 1.0, "log_sd": 1.0, "most": 3.0}
MAX_COUNT = 1e9
LARGEST_RATE = 1e18  # NumPy draws no Poisson count beyond it


def are_counts(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values == np.round(values))


@dataclass(frozen=True, eq=False)
class CountBlock(Block):
    """The sampler's exposures have a mean of 1, and `unit` is what that stands for."""

    unit: float = 1.0

    @classmethod
    def read(cls, table: Table, columns: np.ndarray, base: Any) -> Self:
        values = table.values
        wrong = ~(np.isnan(values) | are_counts(values) & (values <= MAX_COUNT))
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {table.columns[column]!r} holds {values[row, column]:g}, but the family "
                f"{cls.name!r} needs whole numbers from 0 to {MAX_COUNT:g}. Use 'gaussian' for it."
            )
        return cls(columns, np.c_[values, np.ones(len(values))])

    def with_exposure(self, exposure: np.ndarray) -> Self:
        unit = float(exposure.mean())
        return replace(self, values=np.c_[self.values[:, :-1], exposure / unit], unit=unit)

    @property
    def n_parameters(self) -> int:
        return len(self.columns)

    def points(self, rows: slice) -> np.ndarray:
        """Square roots, which have much the same variance at any rate."""
        roots = np.sqrt(self.values[:, :-1] / self.values[:, -1:])
        return roots[rows] / np.maximum(np.nanstd(roots, axis=0), 1e-12)

    def counts_and_exposure(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        return np.ascontiguousarray(self.values[rows, :-1]), self.values[rows, -1].copy()

    @property
    def mean_rates(self) -> np.ndarray:
        counts, exposure = self.values[:, :-1], self.values[:, -1]
        return np.nansum(counts, axis=0) / (exposure @ ~np.isnan(counts))


@dataclass(frozen=True, eq=False)
class CountComponents(Components):
    """`log_rates` is `(components, D)`. Rows may end with one more column, their exposure."""

    log_rates: np.ndarray

    @property
    def is_discrete(self) -> bool:
        return True

    def parameters(self, chosen: np.ndarray, table: Table) -> dict[str, np.ndarray]:
        names = [f"rate_{name}" for name in table.names]
        return dict(zip(names, np.exp(self.log_rates[chosen]).T, strict=True))

    def impute(self, chosen: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        expected = shares.T @ np.exp(self.log_rates[chosen]) * self.exposure(rows)
        return self.with_counts(rows, expected)

    def exposure(self, rows: np.ndarray) -> np.ndarray:
        """`(n, 1)`."""
        return rows[:, -1:] if rows.shape[1] > self.log_rates.shape[1] else np.ones((len(rows), 1))

    def counts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counts and each cell's exposure, both 0 where it is missing."""
        cells = rows[:, : self.log_rates.shape[1]]
        counts = np.nan_to_num(cells)
        if not are_counts(counts).all():
            raise ValueError(
                f"A column of counts holds {counts[~are_counts(counts)][0]:g} in the new rows. "
                "Give whole numbers from 0, or NaN."
            )
        return counts, self.exposure(rows) * ~np.isnan(cells)

    def with_counts(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.c_[counts, rows[:, counts.shape[1] :]]
