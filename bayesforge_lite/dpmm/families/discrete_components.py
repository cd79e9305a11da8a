"""Components for categories and for counts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bayesforge_lite.data.table import Table
from bayesforge_lite.results.components import Components, blocks

_LARGEST_RATE = 1e18  # NumPy draws no Poisson count beyond it


@dataclass(frozen=True, eq=False)
class CategoricalComponents(Components):
    """Independent categorical columns.

    Attributes:
        log_probabilities: `(components, levels)`, with the columns' levels end to end.
        bounds: Where each column's levels begin, and where the last one's end.
    """

    log_probabilities: np.ndarray
    bounds: np.ndarray

    @property
    def is_discrete(self) -> bool:
        return True

    def log_density(self, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        row, column = np.nonzero(~np.isnan(rows))
        indicators = np.zeros((self.bounds[-1], len(rows)))
        indicators[self.bounds[column] + rows[row, column].astype(int), row] = 1
        return self.log_probabilities[chosen] @ indicators

    def parameters(self, chosen: np.ndarray, table: Table) -> dict[str, np.ndarray]:
        names = [
            f"p_{name}={level}"
            for name, levels in zip(table.names, table.levels, strict=True)
            for level in levels or ()
        ]
        return dict(zip(names, np.exp(self.log_probabilities[chosen]).T, strict=True))

    def simulate(
        self, chosen: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        rows = np.empty(given.shape)
        for block in blocks(len(chosen), self.bounds[-1]):
            scores = self.log_probabilities[chosen[block]]
            rows[block] = self.best_guesses(scores + rng.gumbel(size=scores.shape))
        return rows

    def impute(self, chosen: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return shares.T @ np.exp(self.log_probabilities[chosen])

    def imputed_width(self, n_columns: int) -> int:
        return self.bounds[-1]

    def best_guesses(self, expected: np.ndarray) -> np.ndarray:
        columns = np.split(expected, self.bounds[1:-1], axis=1)
        return np.stack([column.argmax(axis=1) for column in columns], axis=1).astype(float)


@dataclass(frozen=True, eq=False)
class PoissonComponents(Components):
    """Independent Poisson columns. `log_rates` is `(components, D)`."""

    log_rates: np.ndarray

    @property
    def is_discrete(self) -> bool:
        return True

    def log_density(self, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        counts, log_rates = np.nan_to_num(rows), self.log_rates[chosen]
        if not are_counts(counts).all():
            raise ValueError(
                f"A Poisson column holds {counts[~are_counts(counts)][0]:g} in the new rows. "
                "Give whole numbers from 0, or NaN."
            )
        expected = np.exp(log_rates) @ ~np.isnan(rows.T)
        return log_rates @ counts.T - expected - gammaln(counts + 1).sum(axis=1)

    def parameters(self, chosen: np.ndarray, table: Table) -> dict[str, np.ndarray]:
        names = [f"rate_{name}" for name in table.names]
        return dict(zip(names, np.exp(self.log_rates[chosen]).T, strict=True))

    def simulate(
        self, chosen: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.poisson(np.minimum(np.exp(self.log_rates[chosen]), _LARGEST_RATE)).astype(float)

    def impute(self, chosen: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return shares.T @ np.exp(self.log_rates[chosen])


def are_counts(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values == np.round(values))
