"""Numeric columns under a Gaussian family: their default prior, and their draws."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesforge_lite.data.scales import Scales, measure_columns
from bayesforge_lite.data.table import Table
from bayesforge_lite.dpmm.families import hyperparameter
from bayesforge_lite.dpmm.families.block import Block
from bayesforge_lite.dpmm.families.interface import Family
from bayesforge_lite.dpmm.families.normal import full_base, full_parameters, tiles  # noqa: F401
from bayesforge_lite.dpmm.families.normal.base import COLUMN, NormalBase, new_cells
from bayesforge_lite.dpmm.families.normal.diagonal import new_diagonal
from bayesforge_lite.dpmm.families.normal.full import new_gaussian
from bayesforge_lite.dpmm.priors import FixedBase, read_base
from bayesforge_lite.results.components import Components
from bayesforge_lite.results.gaussian_components import (
    DiagonalGaussianComponents,
    GaussianComponents,
)
from bayesforge_lite.results.regression_components import RegressionComponents

# The default prior, for standardised columns.
TYPICAL_VARIANCE = 0.5
TARGET_RATE = 0.005
EXCESS_DF = {"median": 5.0, "log_sd": 1.0, "most": 1000.0}
TYPICAL_EXCESS_DF = {"median": 10.0, "log_sd": 2.0, "most": 500.0}
KAPPA_LIMITS = 0.001, 0.1
# Chains start with clusters of much the same shape, which shows faint ones in many dimensions.
START_EXCESS_DF = 50.0
MAX_FULL_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class NormalBlock(Block):
    """Columns that are jointly Gaussian within a cluster, or a regression of the last on the rest.

    Attributes:
        values: Their cells, standardised.
        fixed: The user's base measure, or `None` to learn one.
    """

    is_normal = True

    scales: Scales
    fixed: FixedBase | None

    @classmethod
    def read(cls, table: Table, columns: np.ndarray, base: Any) -> Self:
        if cls.name != "diagonal" and len(columns) > MAX_FULL_COLUMNS:
            is_regression = cls.name == "regression"
            remedy = "fewer predictors" if is_regression else "family='diagonal' or m.models.imifa"
            raise ValueError(
                f"{len(columns)} columns are past the limit of {MAX_FULL_COLUMNS} for a full "
                f"covariance or a regression. Use {remedy}."
            )
        scales = measure_columns(table.values)
        fixed = None if base is None else read_base(base, len(columns), cls.name == "diagonal")
        return cls(columns, scales.standardise(table.values), scales, fixed)

    @property
    def n_predictors(self) -> int:
        return len(self.columns) - 1 if self.name == "regression" else 0

    @property
    def n_parameters(self) -> int:
        return len(self.columns) * (len(self.columns) + 1 if self.name == "gaussian" else 2)

    @property
    def log_constant(self) -> float:
        return -len(self.values) * np.log(self.scales.spread[self.n_predictors :]).sum()

    @property
    def moves_cells(self) -> bool:
        """Whether each update of the parameters moves rounded cells or missing predictors."""
        return bool(self._steps.any() or np.isnan(self.values[:, : self.n_predictors]).any())

    def lacks_cells(self) -> np.ndarray:
        return np.isnan(self.values[:, self.n_predictors :]).any(axis=1)

    def points(self, rows: slice) -> np.ndarray:
        return self.values[rows]

    def new_family(self, rows: slice, start: np.ndarray | None) -> Family:
        cells = new_cells(np.ascontiguousarray(self.values[rows]), self._steps, self.n_predictors)
        if start is not None and cells.n_missing.any():
            is_seen = ~np.isnan(cells.recorded)
            belongs = (start == np.arange(start.max() + 1)[:, None]).astype(float)
            means = belongs @ cells.values / np.maximum(belongs @ is_seen, 1)
            np.copyto(cells.values, means[start], where=~is_seen)
        base = self._learned_base() if self.fixed is None else self._fixed_base(self.fixed)
        if self.name == "diagonal":
            return new_diagonal(cells, base._replace(typical=base.typical.diagonal()[None].copy()))
        return new_gaussian(cells, base, self.n_predictors)

    def drawn(self, family: Family) -> tuple[np.ndarray, ...]:
        slots = family.slots
        return slots.locations, slots.precisions if self.name == "diagonal" else slots.whiteners

    def components(self, *drawn: np.ndarray) -> Components:
        locations, shapes = drawn
        centre, spread = self.scales.centre, self.scales.spread
        if self.name == "diagonal":
            return DiagonalGaussianComponents(centre + spread * locations, spread / np.sqrt(shapes))
        if self.name == "gaussian":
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
        """Entries for `Fit.priors`."""
        if self.fixed is not None:
            return {"a cluster's parameters": str(self.fixed)}
        spread = "a cluster's " + ("covariance" if self.name == "gaussian" else "variance")
        location = "a cluster's " + ("coefficients" if self.name == "regression" else "centre")
        df = f"{self._joint + 1} + {hyperparameter.describe(**EXCESS_DF)}"
        kappa = f"{self._most_kappa:.2g} * Uniform(0, 1)^2"
        return {
            f"{spread} V": f"InvWishart(df, df * C), with C learned and df ~ {df}",
            location: f"N(0, V / kappa) for standardised columns, with kappa ~ {kappa}",
        }

    @property
    def _steps(self) -> np.ndarray:
        """The rounding intervals that the sampler honours."""
        is_response = np.arange(len(self.columns)) >= self.n_predictors
        return self.scales.step * (is_response & (self.fixed is None))

    @property
    def _joint(self) -> int:
        """How many columns share a covariance matrix."""
        return len(self.columns) if self.name == "gaussian" else 1

    @property
    def _most_kappa(self) -> float:
        """A free kappa makes clusters so cheap that they trace every departure from normality.

        More rows show more such departures, and more columns make each cluster costlier.
        """
        return float(np.clip(len(self.columns) / len(self.values), *KAPPA_LIMITS))

    def _learned_base(self) -> NormalBase:
        columns = np.zeros(len(self.columns), COLUMN)
        columns["least_variance"], columns["target"] = self.scales.least_variance, TYPICAL_VARIANCE
        hyperparameters = [
            hyperparameter.log_normal(self._most_kappa, 1.0, self._most_kappa),
            hyperparameter.log_normal(**EXCESS_DF),
            hyperparameter.log_normal(**TYPICAL_EXCESS_DF),
        ]
        hyperparameters[1]["value"] = START_EXCESS_DF
        return NormalBase(
            typical=TYPICAL_VARIANCE * np.eye(len(self.columns) - self.n_predictors),
            columns=columns,
            hyperparameters=np.concatenate(hyperparameters),
            least_df=self._joint + 1.0,
            target_rate=TARGET_RATE,
        )

    def _fixed_base(self, fixed: FixedBase) -> NormalBase:
        columns, spread = np.zeros(len(self.columns), COLUMN), self.scales.spread
        columns["mean"] = self.scales.standardise(fixed.mean)
        values = fixed.kappa, fixed.df, 0.0
        hyperparameters = np.concatenate([hyperparameter.fixed(value) for value in values])
        typical = fixed.scale / spread / spread[:, None] / fixed.df
        return NormalBase(typical, columns, hyperparameters, least_df=0.0, target_rate=0.0)


class GaussianBlock(NormalBlock):
    name, title = "gaussian", "Gaussians with full covariance"


class DiagonalBlock(NormalBlock):
    name, title = "diagonal", "Gaussians with diagonal covariance"


class RegressionBlock(NormalBlock):
    name, title = "regression", "linear regressions"
