"""Numeric columns under a Gaussian family: their default prior, and their draws in the data's units."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayesforge_lite.data.scales import Scales
from bayesforge_lite.mixtures.families import hyperparameter
from bayesforge_lite.mixtures.families.diagonal import new_diagonal
from bayesforge_lite.mixtures.families.gaussian import new_gaussian
from bayesforge_lite.mixtures.families.interface import Family
from bayesforge_lite.mixtures.families.normal_base import NormalBase, new_cells
from bayesforge_lite.models.mixture.fixed_base import FixedBase
from bayesforge_lite.results.components import Components
from bayesforge_lite.results.gaussian_components import (
    DiagonalGaussianComponents,
    GaussianComponents,
)
from bayesforge_lite.results.regression_components import RegressionComponents

X = dict(
    ex=(5.0, 1.0, 1000.0), exd=0.0, ks=0.5, kr=0.5, kd=0.0, tdf=1.0, shrink=None, vol=None, c0=0.5
)


@dataclass(frozen=True, eq=False)
class NormalBlock:
    """Columns that are jointly Gaussian within a cluster, or a regression of the last on the rest.

    Attributes:
        columns: Their positions among the modelled columns.
        values: Their cells, standardised.
        fixed: The user's base measure, or `None` to learn one.
        remoteness: The factor on kappa of each variant of the base measure.
    """

    kind: Literal["gaussian", "diagonal", "regression"]
    columns: np.ndarray
    values: np.ndarray
    scales: Scales
    fixed: FixedBase | None
    remoteness: np.ndarray
    volume: np.ndarray = None

    @property
    def n_predictors(self) -> int:
        return len(self.columns) - 1 if self.kind == "regression" else 0

    @property
    def n_parameters(self) -> int:
        """How many numbers a stored component takes."""
        return len(self.columns) * (len(self.columns) + 1 if self.kind == "gaussian" else 2)

    @property
    def log_constant(self) -> float:
        """What turns the sampler's log density into one in the data's units."""
        return -len(self.values) * np.log(self.scales.spread[self.n_predictors :]).sum()

    def lacks_cells(self) -> np.ndarray:
        """By row, whether the collapsed sweep must impute any cell."""
        return np.isnan(self.values[:, self.n_predictors :]).any(axis=1)

    def points(self, rows: slice) -> np.ndarray:
        return self.values[rows]

    def new_family(self, rows: slice, start: np.ndarray | None) -> Family:
        steps = self.scales.step * (self.fixed is None)
        steps[: self.n_predictors] = 0
        cells = new_cells(np.ascontiguousarray(self.values[rows]), steps, self.n_predictors)
        if start is not None and cells.n_missing.any():
            is_seen = ~np.isnan(cells.recorded)
            belongs = (start == np.arange(start.max() + 1)[:, None]).astype(float)
            means = belongs @ cells.values / np.maximum(belongs @ is_seen, 1)
            np.copyto(cells.values, means[start], where=~is_seen)
        base = self._learned_base() if self.fixed is None else self._fixed_base(self.fixed)
        if self.kind == "diagonal":
            return new_diagonal(cells, base._replace(typical=base.typical.diagonal()[None].copy()))
        return new_gaussian(cells, base, self.n_predictors)

    def drawn(self, family: Family) -> tuple[np.ndarray, ...]:
        slots = family.slots
        return slots.locations, slots.precisions if self.kind == "diagonal" else slots.whiteners

    def components(self, locations: np.ndarray, shapes: np.ndarray) -> Components:
        centre, spread = self.scales.centre, self.scales.spread
        if self.kind == "diagonal":
            return DiagonalGaussianComponents(centre + spread * locations, spread / np.sqrt(shapes))
        if self.kind == "gaussian":
            trils = spread[:, None] * np.linalg.inv(shapes.mT).mT  # upper triangles need no pivots
            return GaussianComponents(centre + spread * locations, trils)
        sds = 1 / shapes[:, 0, -1]
        slopes = -shapes[:, 0, :-1] * sds[:, None]
        levels = locations[:, -1] - (slopes * locations[:, :-1]).sum(axis=1)
        return RegressionComponents(
            levels=centre[-1] + spread[-1] * levels,
            slopes=slopes * spread[-1] / spread[:-1],
            sds=spread[-1] * sds,
            predictor_means=centre[:-1],
            predictor_sds=spread[:-1],
        )

    def describe(self) -> dict[str, str]:
        return {}

    def _learned_base(self) -> NormalBase:
        width = len(self.columns) - self.n_predictors
        joint = 1 if self.kind == "diagonal" else width
        return NormalBase(
            mean=np.zeros(len(self.columns)),
            typical=np.eye(width) / 4,
            kappa=np.array([0.1]),
            excess_df=hyperparameter.log_normal(X["ex"][0] + X["exd"] * joint, *X["ex"][1:]),
            least_df=joint + 1.0,
            remoteness=self.remoteness,
            volume=self.volume,
            least_variance=self.scales.least_variance[self.n_predictors :].copy(),
            kappa_shape=X["ks"],
            kappa_rate=X["kr"] * width + X["kd"],
            typical_df=joint + X["tdf"] - 1,
            typical_rate=(joint + X["tdf"] - 1) / X["c0"],
            shrink=hyperparameter.log_normal(*X["shrink"])
            if X["shrink"]
            else hyperparameter.fixed(0.0),
            targets=np.full(width, X["c0"]),
        )

    def _fixed_base(self, fixed: FixedBase) -> NormalBase:
        centre, spread = self.scales.centre, self.scales.spread
        return self._learned_base()._replace(
            mean=(fixed.mean - centre) / spread,
            typical=fixed.scale / spread / spread[:, None] / fixed.df,
            kappa=np.array([fixed.kappa]),
            excess_df=hyperparameter.fixed(fixed.df),
            least_df=0.0,
            kappa_shape=0.0,
        )
