"""Between the standardised, modelled columns and all the data's columns in their own units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesforge_lite.data.table import Selection
from bayesforge_lite.ibp.ratings import Ratings


@dataclass(frozen=True, eq=False)
class Units:
    """The modelled columns of `selection`, less `centre` and over `spread`.

    A left-out column follows from the others: a constant one has no loadings or noise, a
    dependent one has the combination of theirs, and one that was never seen has NaN. A
    column among `ratings` keeps its answers, and its loadings are those of its latent column.
    """

    selection: Selection
    centre: np.ndarray
    spread: np.ndarray
    ratings: Ratings | None = None

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Full rows as the model sees them."""
        rows = self.selection.pick(values) - self.centre
        rows /= self.spread
        return rows

    def restore(self, standard: np.ndarray) -> np.ndarray:
        """The inverse of `standardise`."""
        return self.selection.restore(standard * self.spread + self.centre)

    def effects(self, standard: np.ndarray) -> np.ndarray:
        """Loadings `(..., modelled, K)` as `(..., D, K)`."""
        effects = np.empty((*standard.shape[:-2], self._width, standard.shape[-1]))
        effects[..., self.selection.kept, :] = standard * self.spread[:, None]
        effects[..., self.selection.left_out, :] = self._slopes.T @ standard
        return effects

    def variances(self, standard: np.ndarray) -> np.ndarray:
        """The `(D,)` variances that independent noise in the modelled columns makes."""
        variances = np.empty(self._width)
        variances[self.selection.kept] = standard * self.spread**2
        variances[self.selection.left_out] = standard @ self._slopes**2
        return variances

    def log_volume(self, rows: np.ndarray) -> np.ndarray:
        """What standardising adds to the log density of each row's observed cells."""
        log_spread = np.broadcast_to(np.log(self.spread), rows.shape)
        return log_spread.sum(axis=1, where=~np.isnan(rows))

    @property
    def _width(self) -> int:
        return len(self.selection.kept) + len(self.selection.left_out)

    @cached_property
    def _slopes(self) -> np.ndarray:
        shape = len(self.selection.kept), len(self.selection.left_out)
        spread = self.spread * (self.ratings.deviations if self.ratings else 1)
        slopes = self.selection.slopes.reshape(shape) * spread[:, None]
        return np.where(np.isnan(self.selection.intercepts), np.nan, slopes)
