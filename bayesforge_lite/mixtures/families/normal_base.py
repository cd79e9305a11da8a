"""The normal-inverse-Wishart base measure of the Gaussian families, and its latent cells."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.numerics.lean import inlined_step, step
from bayesforge_lite.numerics.variates import accepts

LOG_PI = math.log(math.pi)
LOG_2PI = math.log(2 * math.pi)

SUMMARY = np.dtype(
    [
        ("count", float),
        ("variant", int),
        ("kappa", float),  # of the posterior, as is df
        ("df", float),
        ("log_root", float),  # half the log determinant of the posterior's scale matrix
        ("log_constant", float),  # of the predictive density of a new row
        ("log_member_constant", float),  # and of a member, given the others
        ("log_peak", float),  # of the likelihood under the drawn parameters
    ],
    align=True,
)


class NormalBase(NamedTuple):
    """Covariance ~ InvWishart(df, df * typical), and centre ~ N(mean, covariance / kappa).

    Attributes:
        typical: A cluster's typical covariance, `(d, d)`; or its variances, `(1, d)`.
        kappa: One value.
        excess_df: A hyperparameter: df, less `least_df`.
        remoteness: The factor by which each variant of the base measure multiplies kappa.
        least_variance: Floors on the pivots of `typical`, which tied values would drive to zero.
        kappa_shape: With `kappa_rate`, the gamma prior of kappa. At 0, kappa and `typical` are fixed.
        typical_df: With `typical_rate`, the prior Wishart(typical_df, I / typical_rate).
    """

    mean: np.ndarray
    typical: np.ndarray
    kappa: np.ndarray
    excess_df: np.ndarray
    least_df: float
    remoteness: np.ndarray
    volume: np.ndarray
    least_variance: np.ndarray
    kappa_shape: float
    kappa_rate: float
    typical_df: float
    typical_rate: float
    shrink: np.ndarray
    targets: np.ndarray


class Cells(NamedTuple):
    """Numeric columns, standardised.

    Attributes:
        values: The complete rows: each missing or rounded cell holds its latent value.
        recorded: The cells as given, with NaN where missing.
        n_missing: How many cells each row lacks, predictors aside.
        steps: The interval to which each column was rounded, or 0.
        needs_update: Whether any cell is rounded or any predictor is missing.
    """

    values: np.ndarray
    recorded: np.ndarray
    n_missing: np.ndarray
    steps: np.ndarray
    needs_update: bool


def new_cells(recorded: np.ndarray, steps: np.ndarray, n_predictors: int = 0) -> Cells:
    missing = np.isnan(recorded)
    is_latent = missing.any() or steps.any()
    return Cells(
        values=np.where(missing, 0.0, recorded) if is_latent else recorded,
        recorded=recorded,
        n_missing=missing[:, n_predictors:].sum(axis=1, dtype=int)
        if is_latent
        else np.zeros(len(recorded), int),
        steps=steps,
        needs_update=bool(steps.any() or missing[:, :n_predictors].any()),
    )


@inlined_step
def prior_df(base: NormalBase) -> float:
    return base.least_df + base.excess_df[0].value


@step
def log_student_constant(df: float, kappa: float, width: int) -> float:
    """Of the predictive density in `width` dimensions, for an identity scale matrix."""
    gammas = math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - width) / 2)
    return gammas - width / 2 * (LOG_PI + math.log1p(1 / kappa))


@inlined_step
def rounded_move(
    cells: Cells, row: int, column: int, slope: float, curvature: float, rng: Generator
) -> float:
    """Move a rounded cell within its interval, and return by how much.

    `slope` and `curvature` are the derivatives of its negative log density where it now lies.
    """
    proposed = cells.recorded[row, column] + cells.steps[column] * (rng.random() - 0.5)
    change = proposed - cells.values[row, column]
    if not accepts(-change * (slope + change * curvature / 2), rng):  # as for a missing cell's NaN
        return 0.0
    cells.values[row, column] = proposed
    return change
