"""Columns of categories or of counts: their default priors, and their draws."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bayesforge_lite.dpmm.families import hyperparameter
from bayesforge_lite.dpmm.families.categorical import Categorical, new_categorical
from bayesforge_lite.dpmm.families.discrete_components import (
    CategoricalComponents,
    PoissonComponents,
)
from bayesforge_lite.dpmm.families.poisson import Poisson, new_poisson

# The upper limits keep clusters apart a priori. Without them, data with no groups are fitted as
# well by many identical clusters as by one.
CONCENTRATION = {"median": 0.7, "log_sd": 1.0, "most": 1.5}
RATE_SHAPE = {"median": 1.0, "log_sd": 1.0, "most": 3.0}


@dataclass(frozen=True, eq=False)
class _DiscreteBlock:
    """`values` holds the cells of the modelled columns at the positions `columns`."""

    columns: np.ndarray
    values: np.ndarray

    def lacks_cells(self) -> np.ndarray:
        """Nothing is imputed: a missing cell drops out of an independent column's likelihood."""
        return np.zeros(len(self.values), bool)


@dataclass(frozen=True, eq=False)
class CategoricalBlock(_DiscreteBlock):
    n_levels: np.ndarray
    kind = "categorical"
    log_constant = 0.0

    @property
    def n_parameters(self) -> int:
        return int(self.n_levels.sum())

    def points(self, rows: slice) -> np.ndarray:
        """Indicators of each column's first few levels."""
        shown = np.minimum(self.n_levels, 4)
        codes = np.repeat(self.values[rows], shown, axis=1)
        levels = np.concatenate([np.arange(count) for count in shown])
        return np.where(np.isnan(codes), np.nan, np.sqrt(2) * (codes == levels))

    def new_family(self, rows: slice, start: np.ndarray | None) -> Categorical:
        concentration = hyperparameter.log_normal(**CONCENTRATION)
        return new_categorical(self.values[rows], self.n_levels, concentration)

    def drawn(self, family: Categorical) -> tuple[np.ndarray, ...]:
        return (family.slots.log_probabilities,)

    def components(self, log_probabilities: np.ndarray) -> CategoricalComponents:
        return CategoricalComponents(log_probabilities, np.r_[0, np.cumsum(self.n_levels)])

    def describe(self) -> dict[str, str]:
        prior = f"Dirichlet(c, ..., c), with c ~ {hyperparameter.describe(**CONCENTRATION)}"
        return {"a cluster's category probabilities": prior}


@dataclass(frozen=True, eq=False)
class PoissonBlock(_DiscreteBlock):
    kind = "poisson"

    @property
    def n_parameters(self) -> int:
        return len(self.columns)

    @property
    def log_constant(self) -> float:
        return -np.nansum(gammaln(self.values + 1))

    def points(self, rows: slice) -> np.ndarray:
        """Square roots, which have much the same variance at any rate."""
        roots = np.sqrt(self.values[rows])
        return roots / np.nanstd(np.sqrt(self.values), axis=0)

    def new_family(self, rows: slice, start: np.ndarray | None) -> Poisson:
        counts, means = np.ascontiguousarray(self.values[rows]), np.nanmean(self.values, axis=0)
        return new_poisson(counts, means, hyperparameter.log_normal(**RATE_SHAPE))

    def drawn(self, family: Poisson) -> tuple[np.ndarray, ...]:
        return (family.slots.log_rates,)

    def components(self, log_rates: np.ndarray) -> PoissonComponents:
        return PoissonComponents(log_rates)

    def describe(self) -> dict[str, str]:
        prior = f"Gamma(s, s / the column's mean), with s ~ {hyperparameter.describe(**RATE_SHAPE)}"
        return {"a cluster's Poisson rates": prior}
