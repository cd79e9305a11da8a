"""The normal-inverse-Wishart base measure of the Gaussian families, and their latent cells."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.numerics.steps import inlined_step, section, step
from bayesforge_lite.numerics.variates import accepts, draw_gamma

SUMMARY = np.dtype(
    [
        ("count", float),
        ("mass", float),  # the rows' total weight, which is their count unless tails are t
        ("closeness", float),  # the factor by which the slot's variant multiplies kappa
        ("kappa", float),  # of the posterior, as is df
        ("df", float),
        ("log_root", float),  # half the log determinant of the posterior's scale matrix
        ("log_constant", float),  # of the predictive density of a new row
        ("log_member_constant", float),  # and of a member, given the others
        ("log_peak", float),  # of the likelihood under the drawn parameters
    ],
    align=True,
)
COLUMN = np.dtype(
    [
        ("mean", float),
        ("least_variance", float),  # a floor under `typical`, which ties would drive to zero
        ("target", float),  # the prior mean of its entry in `typical`
    ],
    align=True,
)
# Positions in `NormalBase.hyperparameters`.
KAPPA, EXCESS_DF, TYPICAL_EXCESS_DF = range(3)
TARGET_SHAPE = 0.5


class NormalBase(NamedTuple):
    """Covariance ~ InvWishart(df, df * typical), and centre ~ N(mean, covariance / kappa).

    Attributes:
        typical: A cluster's typical covariance, `(d, d)`; or its variances, `(1, d)`.
        columns: A `COLUMN` record for each column.
        hyperparameters: Kappa; df less `least_df`; and the df of the Wishart prior of `typical`,
            less d. If kappa is fixed, so is `typical`.
        target_rate: Each target's inverse has the prior Gamma(`TARGET_SHAPE`, `target_rate`).
    """

    typical: np.ndarray
    columns: np.ndarray
    hyperparameters: np.ndarray
    least_df: float
    target_rate: float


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
    return Cells(
        values=np.where(missing, 0.0, recorded) if missing.any() or steps.any() else recorded,
        recorded=recorded,
        n_missing=missing[:, n_predictors:].sum(axis=1),
        steps=steps,
        needs_update=bool(steps.any() or missing[:, :n_predictors].any()),
    )


@section
def prior_df(base: NormalBase) -> float:
    return base.least_df + base.hyperparameters[EXCESS_DF].value


@step
def set_student_constants(summary: np.record, joint: int, copies: int) -> None:
    """For `copies` independent groups of `joint` columns, once `log_root` is set."""
    df, kappa = summary.df, summary.kappa
    gammas = math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - joint) / 2)
    each = gammas - joint / 2 * math.log(math.pi * (kappa + 1) / kappa)
    summary.log_constant = copies * each - summary.log_root
    if summary.count > 1:
        gammas = math.lgamma(df / 2) - math.lgamma((df - joint) / 2)
        each = gammas - joint / 2 * math.log(math.pi * kappa / (kappa - 1))
        summary.log_member_constant = copies * each - summary.log_root


@step
def draw_kappa(kappa: np.record, n_offsets: int, squares: float, rng: Generator) -> None:
    """Given the squares of so many whitened offsets. A priori its root is uniform up to `most`."""
    shape, rate = (1 + n_offsets) / 2, squares / 2
    bound = kappa.most * rate
    while bound > shape - math.sqrt(shape) / 2:
        kappa.value = draw_gamma(shape, rate, rng)
        if kappa.value <= kappa.most:
            return
    # In the tail, reject from the tangent to the log density of log kappa at the bound.
    while True:
        depth = rng.standard_exponential() / (shape - bound)
        if accepts(-bound * (math.expm1(-depth) + depth), rng):
            kappa.value = kappa.most * math.exp(-depth)
            return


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
